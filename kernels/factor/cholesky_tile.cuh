// Cholesky elimination of a matrix that a block holds in registers.
//
// Once row j has been a pivot row it is replaced by row j of the identity and eliminated further like the rows below,
// which leaves inverse(L)ᴴ in the upper triangle at no cost in time.
#pragma once
#include "factor/cyclic.cuh"

// Eliminates the first `pivots` columns. These become L below the diagonal and inverse(L)ᴴ on and above it, and the
// lower triangle of the other columns becomes the Schur complement. Thread j gets pivot j, the square of L's diagonal
// entry. After one that is not positive, later columns are meaningless.
template <class A>
DEVICE Real eliminate(A& a, int pivots) {
    __shared__ T columns[2][A::SIZE];
    Real own_pivot = 1;

#pragma unroll
    for (int s = 0; s < A::Q; s++) {
        const int r = A::diagonal_of(s), end = min(pivots, (s + 1) * A::Y);
#pragma unroll 1
        for (int j = s * A::Y; j < end; j++) {
            // Columns alternate between two buffers, so that one barrier for each pivot is enough.
            T* column = columns[j & 1];
            a.publish_column(s, j, column);
            __syncthreads();
            const Real pivot = real(column[j]), scale = -reciprocal(pivot);
            const bool has_row = A::row(r) == j;
            T left[A::P];
#pragma unroll
            for (int p = 0; p < A::P; p++) left[p] = (p == r && has_row ? from_real(1) : column[A::row(p)]) * scale;
#pragma unroll
            for (int q = s; q < A::Q; q++) {
                const bool later = q > s || A::col(q) > j;
                const T right = later ? conj(column[A::col(q)]) : T{};
                if (later && has_row) a.at[r][q] = T{};
#pragma unroll
                for (int p = 0; p < A::P; p++)
                    if (p <= r || p >= A::diagonal_of(q)) add_product(a.at[p][q], left[p], right);
            }
            if (int(threadIdx.x) == j) own_pivot = pivot;
        }
    }

    __shared__ Real scales[A::SIZE];
    if (int(threadIdx.x) < A::SIZE) scales[threadIdx.x] = int(threadIdx.x) < pivots ? inverse_root(own_pivot) : 1;
    __syncthreads();
    a.each([&](T& entry, int i, int j) { entry = (i == j && j < pivots ? from_real(1) : entry) * scales[j]; });
    return own_pivot;
}
