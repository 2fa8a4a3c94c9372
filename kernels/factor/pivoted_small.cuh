// Assembles a small front of at most 64 pivots and factorizes it with pivoting. A block owns a front, which it holds in
// registers as A describes. Launch: A's threads, and shared memory for the largest panel (for LU, two), through which
// the matrix's entries are scattered.
#pragma once
#include "factor/assemble_small.cuh"
#include "factor/pivoted_tile.cuh"

template <class A>
DEVICE void factor_small(const Plan& plan, const Tile* tiles) {
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates;

    __shared__ Children<A::SIZE> children;
    children.load(plan, front);
    T* lower = reinterpret_cast<T*>(shared_memory);
    T* upper = lower + (KIND == LU ? size * pivots : 0);
    scatter_entries(plan, front, lower);
    __syncthreads();

    A a{};
    await_earlier_kernels();
#pragma unroll(A::P < 4 ? 4 : 1)
    for (Index c = 0; c < front.children; c++) {
        const T* block = plan.arena + children.block[c];
        a.each([&](T& entry, int row, int col) {
            const int from_row = children.source[c][row], from_col = children.source[c][col];
            const int i = max(from_row, from_col), j = min(from_row, from_col);
            const T stored = j >= 0 ? block[(row >= col ? 0 : plan.right) + (i + j * int(children.stride[c]))] : T{};
            entry = entry + (row >= col ? stored : mirror(stored));
        });
    }
    a.each([&](T& entry, int i, int j) {
        if (min(i, j) < pivots && max(i, j) < size)
            entry = entry + (i >= j ? lower[i + j * size] : mirror(upper[j + i * size]));
    });

    T* panel = plan.arena + front.panel;
    eliminate_pivoted(plan, a, size, pivots, {panel, panel + plan.right, front.panel_stride, front.first});
    T* block = plan.arena + front.block;
    a.template each<KIND != LU>([&](T entry, int row, int col) {
        const int i = row - pivots, j = col - pivots;
        if (min(i, j) < 0 || max(i, j) >= int(front.updates)) return;
        if (i >= j) block[i + j * front.block_stride] = entry;
        if (KIND == LU && i <= j) block[plan.right + j + i * front.block_stride] = conj(entry);
    });
}
