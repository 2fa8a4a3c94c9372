// The threshold test of each pivot of a diagonal tile, and the delay of those that fail it to the front's parent.
//
// A failed pivot has δ = c² added to it, for a δ about as large as its column, and c is put in one of the front's spare
// rows. The spare unknown's diagonal entry is 1, so eliminating that would take δ off again: the system is unchanged.
// The host defines LEAST_RAISE, the least c. docs/internals/delayed-pivots.md has the rest.
#pragma once
#include "common/findings.cuh"
#include "factor/kind.cuh"

// A pivot must be at least this share of the largest entry in its column. It is the usual default of solvers that
// delay.
constexpr double THRESHOLD = 0.01;

// The state of one block, of which every thread has a copy. Rows and columns are counted from the tile's corner.
//
// The rows under the tile are not updated until the whole tile is done. But the rows of earlier pivots hold the
// inverse, which says how much of each earlier column is in the present one, so the entries under the tile can be
// estimated.
struct Delays {
    T *left, *right;
    Offset stride;
    const unsigned* under;  // for each column, the magnitude_bits of its largest entry under the tile
    int first_row, rows;    // of the slack
    int failures;
    double tiny;
    Findings* findings;
    Index first_column;         // the place of the tile's first pivot in the order of elimination
    double weight[2] = {1, 1};  // what an entry in row lane + 32 k of a column is multiplied by
    double raised = 0;          // the c that the last test put under the tile

    // An estimate of the largest entry of column j, whose part within the tile is `column`.
    DEVICE double column_size(const T* column, int j) const {
        unsigned most = under[j];
#pragma unroll
        for (int k = 0; k < 2; k++)
            most = max(most, magnitude_bits(size_of(column[threadIdx.x % 32 + 32 * k]) * weight[k]));
        return magnitude_of(warp_maximum(most));
    }

    // Tests the pivot in row i of column j, which is `first`. For LU `second` is row i, and otherwise it is column i if
    // the pivot is a pair. A pivot that fails is raised, and of a pair only the one with the larger column stays
    // chosen.
    DEVICE void test(T* first, T* second, int& i, int& j) {
        const bool pair = KIND != LU && i != j;
        const double own = column_size(first, j), other = pair ? column_size(second, i) : 0, size = fmax(own, other);
        raised = 0;
        if (size_of(first[i]) >= THRESHOLD * size || !(size >= tiny && isfinite(size))) return;
        const int spare = first_row + failures;
        if (failures++ >= rows) return;

        const int exponent = int(magnitude_bits(size) >> 20) - 1023;
        const Real c = Real(fmax(magnitude_of(unsigned(1023 + ((exponent + 1) >> 1)) << 20), LEAST_RAISE));
        const bool exchange = other > own;
        if (pair) i = j = exchange ? i : j;
        if (spare >= TILE) raised = c;
        __syncthreads();
        const int me = threadIdx.x;
        if (me < TILE) {
            const T entry = exchange ? second[me] : first[me];
            first[me] = me == spare ? from_real(c) : me == i ? entry + from_real(c * c) : entry;
            if (KIND == LU && me == spare) second[me] = from_real(c);
        }
        // Neither the raised pivot nor the spare unknown's shows how small the column was.
        if (me == 0) atomicMin(&findings->weakest, Offset(magnitude_bits(size)) << 32 | (first_column + j));
        if (me == 0 && spare >= TILE) {
            left[spare + j * stride] = from_real(c);
            if (KIND == LU) right[spare + i * stride] = from_real(c);
        }
        __syncthreads();
    }

    // Notes that row i holds the shares of column j from now on.
    DEVICE void retire(int i, int j) {
#pragma unroll
        for (int k = 0; k < 2; k++)
            if (int(threadIdx.x % 32) + 32 * k == i) weight[k] = fmax(magnitude_of(under[j]), raised);
    }
};

// Sets under[j] for the first `pivots` columns of a panel that starts at `corner` and has `rows` rows from there down.
// A warp owns every fourth column. The block must have 128 threads, and must pass a barrier before it reads the result.
DEVICE void measure_under_tile(const T* corner, Offset stride, int rows, int pivots, unsigned (&under)[TILE]) {
    for (int j = threadIdx.x / 32; j < pivots; j += 4) {
        unsigned most = 0;
        for (int i = TILE + threadIdx.x % 32; i < rows; i += 32)
            most = max(most, magnitude_bits(size_of(corner[i + j * stride])));
        most = warp_maximum(most);
        if (threadIdx.x % 32 == 0) under[j] = most;
    }
}
