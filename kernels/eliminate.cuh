// Cholesky elimination of a matrix that a block holds in registers.
//
// SIDE × SIDE threads own it cyclically: thread (x, y) has a[p][q] = A(x + SIDE p, y + SIDE q). Once row j has been
// a pivot row it is replaced by row j of the identity and eliminated further like the rows below, which leaves
// inverse(L)ᴴ in the upper triangle at no cost in time.
#pragma once
#include "element.cuh"

// Eliminates the first `pivots` columns. These become L below the diagonal and inverse(L)ᴴ on and above it, and the
// lower triangle of the other columns becomes the Schur complement. `record` gets the pivots, the squares of L's
// diagonal; after one that is not positive, later columns are meaningless.
template <int SIDE, int SPAN>
DEVICE void eliminate(T (&a)[SPAN][SPAN], int pivots, Real* record) {
    __shared__ T columns[2][SIDE * SPAN];
    __shared__ Real diagonal[SIDE * SPAN];
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

#pragma unroll
    for (int s = 0; s < SPAN; s++) {
        const int count = min(SIDE, pivots - s * SIDE);
#pragma unroll 1
        for (int owner = 0; owner < count; owner++) {
            // Columns alternate between two buffers, so that one barrier a pivot is enough.
            T* column = columns[owner & 1];
            if (y == owner) {
#pragma unroll
                for (int p = 0; p < SPAN; p++) column[x + SIDE * p] = a[p][s];
                if (x == owner) diagonal[s * SIDE + owner] = real(a[s][s]);
            }
            __syncthreads();
            const Real scale = Real(-1) / real(column[s * SIDE + owner]);
            T left[SPAN];
#pragma unroll
            for (int p = 0; p < SPAN; p++) left[p] = column[x + SIDE * p];
            if (x == owner) left[s] = T{1};
#pragma unroll
            for (int q = s; q < SPAN; q++) {
                if (q == s && y <= owner) continue;
                if (x == owner) a[s][q] = T{};
                const T right = conj(column[y + SIDE * q]) * scale;
#pragma unroll
                for (int p = 0; p < SPAN; p++)
                    if (p <= s || p >= q) add_product(a[p][q], left[p], right);
            }
        }
    }

#pragma unroll
    for (int q = 0; q < SPAN; q++) {
        const int j = y + SIDE * q;
        if (j >= pivots) continue;
        const Real scale = inverse_root(diagonal[j]);
        if (x == y) {
            record[j] = diagonal[j];
            a[q][q] = T{1};
        }
#pragma unroll
        for (int p = 0; p < SPAN; p++) a[p][q] = a[p][q] * scale;
    }
}
