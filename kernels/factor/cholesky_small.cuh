// Assembles a small front and factorizes it by Cholesky. A block owns a front, which it holds in registers as
// factor/cholesky_tile.cuh describes. Launch: SIDE² threads, and shared memory for the largest panel, through which the
// matrix's entries are scattered.
#pragma once
#include "factor/assemble_small.cuh"
#include "factor/cholesky_tile.cuh"

template <int SIDE, int SPAN>
DEVICE void factor_small(const Plan& plan, const Tile* tiles) {
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates;
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;

    __shared__ Children<SIDE * SPAN> children;
    children.load(plan, front);
    T* scattered = reinterpret_cast<T*>(shared_memory);
    scatter_entries(plan, front, scattered);
    __syncthreads();

    int row[SPAN], col[SPAN];
#pragma unroll
    for (int p = 0; p < SPAN; p++) row[p] = x + SIDE * p, col[p] = y + SIDE * p;
    T a[SPAN][SPAN] = {};
    await_earlier_kernels();
#pragma unroll(SPAN < 4 ? 4 : 1)
    for (Index c = 0; c < front.children; c++) {
        const T* block = plan.arena + children.block[c];
#pragma unroll
        for (int q = 0; q < SPAN; q++)
#pragma unroll
            for (int p = q; p < SPAN; p++) {
                const int i = children.source[c][row[p]], j = children.source[c][col[q]];
                a[p][q] = a[p][q] + (j >= 0 && i >= j ? block[i + j * children.stride[c]] : T{});
            }
    }
#pragma unroll
    for (int q = 0; q < SPAN; q++)
#pragma unroll
        for (int p = q; p < SPAN; p++)
            if (col[q] < pivots && row[p] < size) a[p][q] = a[p][q] + scattered[row[p] + col[q] * size];

    const Real* diagonal = eliminate<SIDE>(a, pivots);
    for (int j = threadIdx.x; j < pivots; j += SIDE * SIDE) plan.pivots[front.first + j] = T{diagonal[j]};

    T* panel = plan.arena + front.panel;
    T* block = plan.arena + front.block;
#pragma unroll
    for (int q = 0; q < SPAN; q++)
#pragma unroll
        for (int p = 0; p < SPAN; p++) {
            if (row[p] >= size) continue;
            if (col[q] < pivots)
                panel[row[p] + col[q] * front.panel_stride] = a[p][q];
            else if (p >= q && row[p] >= col[q])
                block[row[p] - pivots + (col[q] - pivots) * front.block_stride] = a[p][q];
        }
}
