// The residual of an answer on the caller's matrix, and its measures.
#pragma once
#include "check/measures.cuh"

// Raises to[r × MEASURES + m] to the block's maximum of bits[r][m].
template <int COUNT>
DEVICE void raise_maxima(unsigned (&bits)[WIDTH][COUNT], unsigned* to) {
    __shared__ unsigned of_warp[8][WIDTH * COUNT];
#pragma unroll
    for (int e = 0; e < WIDTH * COUNT; e++) {
        const unsigned most = most_over_warp(bits[e / COUNT][e % COUNT]);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32][e] = most;
    }
    __syncthreads();
    if (threadIdx.x >= WIDTH * COUNT) return;
    unsigned most = 0;
    for (int warp = 0; warp < 8; warp++) most = max(most, of_warp[warp][threadIdx.x]);
    atomicMax(to + (blockIdx.y * WIDTH + threadIdx.x / COUNT) * MEASURES + threadIdx.x % COUNT, most);
}

// Part of a row's sums: A x and |A| |x| for each right-hand side, and the row's own norms.
struct RowSums {
    Wide product[WIDTH];
    double bound[WIDTH], sum, largest, diagonal;
};

// A long row is divided into `parts` equal parts, of which this is number `part`. The parts of one row are adjacent in
// their list.
struct RowPart {
    Index row, part, parts;
};

// The matrix, or its transpose, in CSR, with the check's work space.
struct Matrix {
    const Index *offsets, *indices;
    const Index* slots;  // the slot of each entry of the transpose, or null for the matrix itself
    const T* values;
    const double* row_scale;   // null stands for 1 / √|diagonal entry|, or 1 / √(the row's sum) if that is zero
    const RowPart* long_rows;  // the parts of the rows with more than `longest_short` entries
    RowSums* partial;          // the sums of each part of a divided row, for each group of right-hand sides
    Index* arrived;            // counters of finished parts, indexed like `partial`, and zero between launches
    const Index* idle;
    double nearly_empty;  // the threshold under which a row takes the relaxed measure's denominator
    Index size, long_count, longest_short, lanes;
    int conjugate, unused;
};

DEVICE void merge(RowSums& sums, const RowSums& other) {
#pragma unroll
    for (int r = 0; r < WIDTH; r++) {
        sums.product[r] = sums.product[r] + other.product[r];
        sums.bound[r] += other.bound[r];
    }
    sums.sum += other.sum;
    sums.diagonal += other.diagonal;
    sums.largest = fmax(sums.largest, other.largest);
}

// The sums over slots begin..end of row i, split over `threads` threads and merged within each warp. The whole warp
// must call it.
DEVICE RowSums sum_row(const Matrix& a, Index i, Index begin, Index end, Index threads, Columns x, Index count) {
    RowSums sums{};
#pragma unroll(WIDTH == 1 ? 4 : 1)
    for (Index slot = begin + threadIdx.x % threads; slot < end; slot += threads) {
        const Wide stored = widen(a.values[a.slots ? a.slots[slot] : slot]);
        const Wide value = a.conjugate ? conj(stored) : stored;
        const double size = modulus(value);
        const T* row = x.data + a.indices[slot];
        sums.sum += size;
        if (a.indices[slot] == i) sums.diagonal = size;
        sums.largest = fmax(sums.largest, size);
#pragma unroll
        for (int r = 0; r < WIDTH; r++) {
            const Wide known = widen(row[min(blockIdx.y * WIDTH + r, count - 1) * x.stride]);
            add_product(sums.product[r], value, known);
            sums.bound[r] += size * modulus(known);
        }
    }
    for (int mask = min(threads, 32u) / 2; mask > 0; mask /= 2) {
        RowSums other;
#pragma unroll
        for (int r = 0; r < WIDTH; r++) {
            other.product[r] = from_lane_xor(sums.product[r], mask);
            other.bound[r] = from_lane_xor(sums.bound[r], mask);
        }
        other.diagonal = from_lane_xor(sums.diagonal, mask);
        other.sum = from_lane_xor(sums.sum, mask);
        other.largest = from_lane_xor(sums.largest, mask);
        merge(sums, other);
    }
    return sums;
}

// Stores the sums of this block's part of a long row. In the last of the row's blocks to arrive, it replaces `sums` by
// those of the whole row, merged in a fixed order, and returns true.
DEVICE bool completes_row(const Matrix& a, RowPart own, RowSums& sums) {
    if (own.parts == 1) return true;
    const Offset first = Offset(blockIdx.x - own.part) * gridDim.y + blockIdx.y;
    a.partial[first + own.part * gridDim.y] = sums;
    __threadfence();
    if (atomicAdd(a.arrived + first, 1u) + 1 < own.parts) return false;
    __threadfence();
    a.arrived[first] = 0;
    sums = a.partial[first];
#pragma unroll 1
    for (Index part = 1; part < own.parts; part++) merge(sums, a.partial[first + part * gridDim.y]);
    return true;
}

// Computes residual = b − A x and raises its measures, which must already hold ‖x‖. Each of the first `long_count`
// blocks owns a part of a long row. The other blocks stride over the short rows, with `lanes` lanes to a row. Launch:
// 256 threads, at least one block for the short rows, and a row of the grid for each WIDTH right-hand sides.
KERNEL(256) measure_residual(Matrix a, Columns b, Columns x, Columns residual, Index count, unsigned* measures) {
    if (is_idle(a.idle)) return;
    unsigned bits[WIDTH][SOLUTION] = {};
    const auto finish_row = [&](Index i, const RowSums& sums) {
        const double row_scale = a.row_scale ? a.row_scale[i] : inverse_root(sums.diagonal > 0 ? sums.diagonal : sums.sum);
#pragma unroll
        for (int r = 0; r < WIDTH; r++) {
            const Index column = blockIdx.y * WIDTH + r;
            if (column >= count) continue;
            const Wide given = widen(b.data[i + column * b.stride]), left = given - sums.product[r];
            residual.data[i + column * residual.stride] = narrow(left);
            const double reach = sums.largest * magnitude_of(measures[column * MEASURES + SOLUTION]);
            raise_row(bits[r], modulus(left), modulus(given), sums.bound[r], reach, sums.sum, row_scale,
                      a.nearly_empty);
        }
    };

    if (blockIdx.x < a.long_count) {
        __shared__ RowSums of_warp[8];
        const RowPart own = a.long_rows[blockIdx.x];
        const Index start = a.offsets[own.row], length = a.offsets[own.row + 1] - start;
        const auto edge = [&](Index part) { return start + Index(Offset(length) * part / own.parts); };
        RowSums sums = sum_row(a, own.row, edge(own.part), edge(own.part + 1), 256, x, count);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sums;
        __syncthreads();
        if (threadIdx.x == 0) {
            for (int warp = 1; warp < 8; warp++) merge(sums, of_warp[warp]);
            if (completes_row(a, own, sums)) finish_row(own.row, sums);
        }
    } else {
        const Index each = 256 / a.lanes, step = (gridDim.x - a.long_count) * each;
        for (Index first = (blockIdx.x - a.long_count) * each; first < a.size; first += step) {
            const Index i = first + threadIdx.x / a.lanes;
            const Index begin = i < a.size ? a.offsets[i] : 0, end = i < a.size ? a.offsets[i + 1] : 0;
            const bool owned = i < a.size && end - begin <= a.longest_short;
            const RowSums sums = sum_row(a, i, begin, owned ? end : begin, a.lanes, x, count);
            if (owned && threadIdx.x % a.lanes == 0) finish_row(i, sums);
        }
    }
    raise_maxima(bits, measures);
}
