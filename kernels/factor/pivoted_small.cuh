// Assembles a small front of at most 64 pivots and factorizes it with pivoting. A block owns a front, which it holds in
// registers as factor/cholesky_tile.cuh describes. Launch: SIDE² threads, and shared memory for the largest panel (for
// LU, two), through which the matrix's entries are scattered.
#pragma once
#include "factor/assemble_small.cuh"
#include "factor/pivoted_tile.cuh"

template <int SIDE, int SPAN>
DEVICE void factor_small(const Plan& plan, const Tile* tiles) {
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates;
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    __shared__ Children<SIDE * SPAN> children;
    children.load(plan, front);
    T* lower = reinterpret_cast<T*>(shared_memory);
    T* upper = lower + (KIND == LU ? size * pivots : 0);
    scatter_entries(plan, front, lower);
    __syncthreads();

    T a[SPAN][SPAN] = {};
    await_earlier_kernels();
#pragma unroll(SPAN < 4 ? 4 : 1)
    for (Index c = 0; c < front.children; c++) {
#pragma unroll
        for (int q = 0; q < SPAN; q++)
#pragma unroll
            for (int p = 0; p < SPAN; p++) {
                const int from_row = children.source[c][x + SIDE * p], from_col = children.source[c][y + SIDE * q];
                const int i = max(from_row, from_col), j = min(from_row, from_col);
                const bool below = p > q || (p == q && x >= y);
                const T* block = plan.arena + children.block[c] + (below ? 0 : plan.right);
                const T entry = j >= 0 ? block[i + j * children.stride[c]] : T{};
                a[p][q] = a[p][q] + (below ? entry : mirror(entry));
            }
    }
#pragma unroll
    for (int q = 0; q < SPAN; q++)
#pragma unroll
        for (int p = 0; p < SPAN; p++) {
            const int i = x + SIDE * p, j = y + SIDE * q;
            if (min(i, j) < pivots && max(i, j) < size)
                a[p][q] = a[p][q] + (i >= j ? lower[i + j * size] : mirror(upper[j + i * size]));
        }

    T* panel = plan.arena + front.panel;
    eliminate_pivoted<SIDE>(plan, a, size, pivots, {panel, panel + plan.right, front.panel_stride, front.first});

    T* block = plan.arena + front.block;
#pragma unroll
    for (int q = 0; q < SPAN; q++)
#pragma unroll
        for (int p = 0; p < SPAN; p++) {
            const int i = x + SIDE * p - pivots, j = y + SIDE * q - pivots;
            if (min(i, j) < 0 || max(i, j) >= int(front.updates)) continue;
            if (i >= j) block[i + j * front.block_stride] = a[p][q];
            if (KIND == LU && i <= j) block[plan.right + j + i * front.block_stride] = conj(a[p][q]);
        }
}
