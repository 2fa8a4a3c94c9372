// The dot products of a narrow solve, between a panel and the vectors of one right-hand side. Each row of the grid has
// its own right-hand side.
//
// Each structure loads what it can of the factors and the plan when it is constructed, and reads the vectors only
// later. A kernel constructs them before await_earlier_kernels, so that those loads overlap with the kernel before it.
#pragma once
#include "solve/vectors.cuh"

DEVICE T* own_rows(const Vectors& vectors) { return group_rows(vectors)->at; }

// The sum of a[e × stride] × in[e] over e = begin, begin + step, … below end. Loads go out in batches, since these
// products wait on memory and not on arithmetic.
struct Dot {
    static constexpr int BATCH = 8;
    const T* a;
    Index stride;
    int begin, end, step;
    T first[BATCH];

    DEVICE Dot(const T* a, Index stride, int begin, int end, int step)
        : a(a), stride(stride), begin(begin), end(end), step(step) {
        fetch(first, begin);
    }

    DEVICE void fetch(T (&factor)[BATCH], int e) const {
#pragma unroll
        for (int u = 0; u < BATCH; u++) factor[u] = e + u * step < end ? a[(e + u * step) * Offset(stride)] : T{};
    }

    DEVICE T times(const T* in, bool conjugate = false) const {
        T sum{};
        const auto add = [&](const T (&factor)[BATCH], int e) {
#pragma unroll
            for (int u = 0; u < BATCH; u++)
                add_product(sum, conjugate ? conj(factor[u]) : factor[u], e + u * step < end ? in[e + u * step] : T{});
        };
        add(first, begin);
#pragma unroll 1
        for (int e = begin + BATCH * step; e < end; e += BATCH * step) {
            T factor[BATCH];
            fetch(factor, e);
            add(factor, e);
        }
        return sum;
    }
};

// This thread's share of the product of `in` with the adjoint of R's column j. The product covers `length` rows from
// offset `at` in the arena, and `lanes` threads share it.
struct ColumnDot {
    Dot dot;
    bool negative;

    DEVICE ColumnDot(const Sides& sides, Index j, Offset at, int length, int lanes)
        : dot(sides.right + at, 1, threadIdx.x % lanes, length, lanes),
          negative(sides.signs && length > 0 && real(sides.signs[j]) < 0) {}

    DEVICE T times(const Sides& sides, const T* in) const {
        const T sum = dot.times(in, !sides.conjugate);
        return negative ? T{} - sum : sum;
    }
};

// Row i of a front's right-hand side: b, if it is a pivot row, plus what the children pass up.
struct GatheredRow {
    Index own, from[MAX_CHILDREN];

    DEVICE GatheredRow(const Plan& plan, const Front& front, Index i) : own(i < front.pivots ? front.first + i : NONE) {
        const Index size = front.pivots + front.updates, children = i < size ? front.children : 0;
        const Front* child = plan.fronts + front.first_child;
        const int* sources = plan.sources + front.sources_at + i;
#pragma unroll
        for (Index c = 0; c < MAX_CHILDREN; c++) {
            const Index work = c < children ? child[c].work : 0;
            const int source = c < children ? sources[Offset(c) * size] : -1;
            from[c] = source < 0 ? NONE : work + source;
        }
    }

    DEVICE T sum(const T* rows) const {
        T sum = own != NONE ? rows[own] : T{};
#pragma unroll
        for (Index c = 0; c < MAX_CHILDREN; c++) sum = sum + (from[c] != NONE ? rows[from[c]] : T{});
        return sum;
    }
};
