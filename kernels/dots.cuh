// A panel's products with the vectors of one right-hand side. Each row of the grid has its own.
#pragma once
#include "vectors.cuh"

DEVICE T* own_rows(const Vectors& vectors) { return group_rows(vectors)->at; }

// The sum of a[e × stride] × in[e] over e = begin, begin + step, … below end. Loads go out in batches, since these
// products wait on memory and not on arithmetic.
DEVICE T strided_dot(const T* a, Offset stride, bool conjugate, const T* in, int begin, int end, int step) {
    constexpr int BATCH = 8;
    T sum{};
    for (int e = begin; e < end; e += BATCH * step) {
        T factor[BATCH];
#pragma unroll
        for (int u = 0; u < BATCH; u++) factor[u] = e + u * step < end ? a[(e + u * step) * stride] : T{};
#pragma unroll
        for (int u = 0; u < BATCH; u++)
            add_product(sum, conjugate ? conj(factor[u]) : factor[u], e + u * step < end ? in[e + u * step] : T{});
    }
    return sum;
}

// This thread's share of (R's column of unknown j)ᴴ in, over `length` rows from offset `at`, among `lanes` threads.
DEVICE T column_dot(const Sides& sides, Index j, Offset at, const T* in, int length, int lanes) {
    const bool negative = sides.signs && length > 0 && real(sides.signs[j]) < 0;
    const T sum = strided_dot(sides.right + at, 1, !sides.conjugate, in, threadIdx.x % lanes, length, lanes);
    return negative ? T{} - sum : sum;
}

// Row i of a front's right-hand side: b, if it is a pivot row, plus what the children pass up.
DEVICE T gather_row(const Plan& plan, const Front& front, const T* rows, Index i) {
    T sum = i < front.pivots ? rows[front.first + i] : T{};
    for (Index c = 0; c < front.children; c++) {
        const Front& child = plan.fronts[front.first_child + c];
        const int source = plan.sources[child.sources_at + i];
        if (source >= 0) sum = sum + rows[child.work + source];
    }
    return sum;
}
