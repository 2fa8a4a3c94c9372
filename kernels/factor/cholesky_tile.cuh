// Cholesky elimination of a matrix that a block holds in registers.
//
// SIDE × SIDE threads own it cyclically: thread (x, y) has a[p][q] = A(x + SIDE p, y + SIDE q). Once row j has been
// a pivot row it is replaced by row j of the identity and eliminated further like the rows below, which leaves
// inverse(L)ᴴ in the upper triangle at no cost in time.
#pragma once
#include "common/ptx.cuh"

// Eliminates the first `pivots` columns. These become L below the diagonal and inverse(L)ᴴ on and above it, and the
// lower triangle of the other columns becomes the Schur complement. It returns the pivots, the squares of L's diagonal,
// in shared memory; after one that is not positive, later columns are meaningless.
template <int SIDE, int SPAN>
DEVICE const Real* eliminate(T (&a)[SPAN][SPAN], int pivots) {
    __shared__ T columns[2][SIDE * SPAN];
    __shared__ Real diagonal[SIDE * SPAN];
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

#pragma unroll
    for (int s = 0; s < SPAN; s++) {
        const int count = min(SIDE, pivots - s * SIDE);
#pragma unroll 1
        for (int owner = 0; owner < count; owner++) {
            // Columns alternate between two buffers, so that one barrier for each pivot is enough.
            T* column = columns[owner & 1];
            if (y == owner) {
#pragma unroll
                for (int p = 0; p < SPAN; p++) column[x + SIDE * p] = a[p][s];
            }
            __syncthreads();
            const Real pivot = real(column[s * SIDE + owner]), scale = -reciprocal(pivot);
            T left[SPAN];
#pragma unroll
            for (int p = 0; p < SPAN; p++) left[p] = column[x + SIDE * p];
            if (x == owner) left[s] = T{1};
#pragma unroll
            for (int q = s; q < SPAN; q++) {
                const bool later = q > s || y > owner;
                const T right = (later ? conj(column[y + SIDE * q]) : T{}) * scale;
                if (later && x == owner) a[s][q] = T{};
#pragma unroll
                for (int p = 0; p < SPAN; p++)
                    if (p <= s || p >= q) add_product(a[p][q], left[p], right);
            }
            if (threadIdx.x == 0) diagonal[s * SIDE + owner] = pivot;
        }
    }
    __syncthreads();

#pragma unroll
    for (int q = 0; q < SPAN; q++) {
        const int j = y + SIDE * q;
        if (j >= pivots) continue;
        const Real scale = inverse_root(diagonal[j]);
        if (x == y) a[q][q] = T{1};
#pragma unroll
        for (int p = 0; p < SPAN; p++) a[p][q] = a[p][q] * scale;
    }
    return diagonal;
}
