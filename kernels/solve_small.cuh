// The triangular solves of small fronts, one a block.
// Launch: any whole number of warps up to 256 threads, and shared memory for (size + pivots) rows.
#pragma once
#include "dots.cuh"
#include "ptx.cuh"

// The lanes that share a column of a small panel.
constexpr int COLUMN_LANES = 4;

// With few fronts a launch waits on one chain of loads, so the panels' loads start beside the others.
DEVICE void preload_panels(const Sides& sides, const Front& front) {
    if (gridDim.x * gridDim.y > 2048) return;
    preload(sides.left + front.panel, front.panel_stride * front.pivots);
    if (sides.right != sides.left) preload(sides.right + front.panel, front.panel_stride * front.pivots);
}

// y = L₁ \ w₁, then pass up w₂ − L₂ y.
KERNEL(256) forward_small(Plan plan, Sides sides, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates;
    const T* panel = sides.left + front.panel;
    preload_panels(sides, front);
    T* rows = own_rows(vectors);
    T* w = reinterpret_cast<T*>(shared_memory);
    T* y = w + size;

    for (int i = threadIdx.x; i < size; i += blockDim.x) w[i] = gather_row(plan, front, rows, i);
    __syncthreads();
    for (int first = 0; first < pivots; first += blockDim.x / COLUMN_LANES) {
        const int j = first + threadIdx.x / COLUMN_LANES;
        const int length = j < pivots ? min(pivots, (j | (sides.grain - 1)) + 1) : 0;
        const Offset column = front.panel + j * front.panel_stride;
        const T sum = sum_over_lanes(column_dot(sides, front.first + j, column, w, length, COLUMN_LANES), COLUMN_LANES);
        if (j < pivots && threadIdx.x % COLUMN_LANES == 0) rows[vectors.size + front.first + j] = y[j] = sum;
    }
    __syncthreads();
    for (int i = pivots + threadIdx.x; i < size; i += blockDim.x)
        rows[front.work + i - pivots] = w[i] - strided_dot(panel + i, front.panel_stride, false, y, 0, pivots, 1);
}

// x₁ = R₁ᴴ \ (y − R₂ᴴ x₂).
KERNEL(256) backward_small(Plan plan, Sides sides, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, updates = front.updates;
    const T* panel = sides.left + front.panel;
    preload_panels(sides, front);
    T* rows = own_rows(vectors);
    T* y = reinterpret_cast<T*>(shared_memory);
    T* known = y + pivots;

    for (int i = threadIdx.x; i < pivots + updates; i += blockDim.x)
        y[i] = rows[i < pivots ? vectors.size + front.first + i : plan.rows[front.rows_at + i - pivots]];
    __syncthreads();
    for (int first = 0; first < pivots; first += blockDim.x / COLUMN_LANES) {
        const int j = first + threadIdx.x / COLUMN_LANES;
        const Offset column = front.panel + pivots + j * front.panel_stride;
        const T share = column_dot(sides, front.first + j, column, known, j < pivots ? updates : 0, COLUMN_LANES);
        const T sum = sum_over_lanes(share, COLUMN_LANES);
        if (j < pivots && threadIdx.x % COLUMN_LANES == 0) y[j] = y[j] - sum;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < pivots; i += blockDim.x)
        rows[front.first + i] = strided_dot(panel + i, front.panel_stride, false, y, i & -sides.grain, pivots, 1);
}
