// The vectors of a solve, and a panel's products with them.
//
// The right-hand sides of a group are interleaved, so that a row of a vector is WIDTH adjacent elements. A group's
// rows are x (b on the way up the tree, the solution on the way down), then y = L \ b, then the fronts' update rows.
#pragma once
#include "front.cuh"

struct alignas(WIDTH * sizeof(T) < 16 ? sizeof(T) : 16) Row {
    T at[WIDTH];
};

struct Vectors {
    Row* rows;
    Index size;    // of x and of y
    Index stride;  // from one group to the next
    const Index* idle;
};

// The two factors of A = L Rᴴ, or those of Aᴴ. Plain products read L's panels, and adjoint products R's.
struct Sides {
    const T *left, *right;
    const T* signs;  // if not null, R's columns are those of `right` times the signs of these pivots
    int conjugate;   // R is the conjugate of `right`
    int grain;       // the diagonal is made of blocks of this size, a power of two
};

DEVICE Row* group_rows(const Vectors& vectors) { return vectors.rows + Offset(blockIdx.y) * vectors.stride; }

DEVICE Row operator+(Row a, const Row& b) {
#pragma unroll
    for (int r = 0; r < WIDTH; r++) a.at[r] = a.at[r] + b.at[r];
    return a;
}

DEVICE Row operator-(Row a, const Row& b) {
#pragma unroll
    for (int r = 0; r < WIDTH; r++) a.at[r] = a.at[r] - b.at[r];
    return a;
}

DEVICE Row from_lane_xor(Row row, int mask) {
#pragma unroll
    for (int r = 0; r < WIDTH; r++) row.at[r] = from_lane_xor(row.at[r], mask);
    return row;
}

// The sum of a[e × stride] × in[e] over e = begin, begin + step, … below end. Loads go out in batches, since these
// products wait on memory and not on arithmetic.
DEVICE Row strided_dot(const T* a, Offset stride, bool conjugate, const Row* in, int begin, int end, int step) {
    constexpr int BATCH = 8;
    Row sum{};
    for (int e = begin; e < end; e += BATCH * step) {
        T factor[BATCH];
#pragma unroll
        for (int u = 0; u < BATCH; u++) factor[u] = e + u * step < end ? a[(e + u * step) * stride] : T{};
#pragma unroll
        for (int u = 0; u < BATCH; u++) {
            const Row row = e + u * step < end ? in[e + u * step] : Row{};
#pragma unroll
            for (int r = 0; r < WIDTH; r++) add_product(sum.at[r], conjugate ? conj(factor[u]) : factor[u], row.at[r]);
        }
    }
    return sum;
}

// This thread's share of (R's column of unknown j)ᴴ in, over `length` rows from offset `at`, among `lanes` threads.
DEVICE Row column_dot(const Sides& sides, Index j, Offset at, const Row* in, int length, int lanes) {
    const bool negative = sides.signs && length > 0 && real(sides.signs[j]) < 0;
    const Row sum = strided_dot(sides.right + at, 1, !sides.conjugate, in, threadIdx.x % lanes, length, lanes);
    return negative ? Row{} - sum : sum;
}

// Row i of a front's right-hand side: b, if it is a pivot row, plus what the children pass up.
DEVICE Row gather_row(const Plan& plan, const Front& front, const Row* rows, Index i) {
    Row sum = i < front.pivots ? rows[front.first + i] : Row{};
    for (Index c = 0; c < front.children; c++) {
        const Front& child = plan.fronts[front.first_child + c];
        const int source = plan.sources[child.sources_at + i];
        if (source >= 0) sum = sum + rows[child.work + source];
    }
    return sum;
}
