// The triangular solves of small fronts for one right-hand side in each row of the grid. A block owns a front.
// Subscript 1 stands for its pivot rows, and 2 for its update rows. Launch: whole warps, up to 256 threads, and shared
// memory for as many elements as the front has rows and pivots together.
#pragma once
#include "solve/dot_products.cuh"

// The lanes that share a column of a small panel.
constexpr int COLUMN_LANES = 4;

// Gathers the front's right-hand side w, solves y = L₁ \ w₁, and leaves w₂ − L₂ y for the parent.
RESIDENT_KERNEL(256, 4) forward_small(Plan plan, Sides sides, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates, me = threadIdx.x;
    T* rows = own_rows(vectors);
    T* w = reinterpret_cast<T*>(shared_memory);
    T* y = w + size;
    const auto inverse_column = [&](int j) {
        const int length = j < pivots ? min(pivots, (j | (sides.grain - 1)) + 1) : 0;
        return ColumnDot(sides, front.first + j, front.panel + j * front.panel_stride, length, COLUMN_LANES);
    };
    const auto update_row = [&](int i) {
        return Dot(sides.left + front.panel + i, front.panel_stride, 0, i < size ? pivots : 0, 1);
    };
    ColumnDot column = inverse_column(me / COLUMN_LANES);
    Dot row = update_row(pivots + me);
    GatheredRow gathered(plan, front, me);
    await_earlier_kernels();

    for (int i = me; i < size; i += blockDim.x) {
        if (i > me) gathered = GatheredRow(plan, front, i);
        w[i] = gathered.sum(rows);
    }
    __syncthreads();
    for (int first = 0; first < pivots; first += blockDim.x / COLUMN_LANES) {
        const int j = first + me / COLUMN_LANES;
        if (first > 0) column = inverse_column(j);
        const T sum = sum_over_lanes(column.times(sides, w), COLUMN_LANES);
        if (j < pivots && me % COLUMN_LANES == 0) rows[vectors.size + front.first + j] = y[j] = sum;
    }
    __syncthreads();
    for (int i = pivots + me; i < size; i += blockDim.x) {
        if (i > pivots + me) row = update_row(i);
        rows[front.work + i - pivots] = w[i] - row.times(y);
    }
}

// x₁ = R₁ᴴ \ (y − R₂ᴴ x₂).
RESIDENT_KERNEL(256, 4) backward_small(Plan plan, Sides sides, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates, me = threadIdx.x;
    T* rows = own_rows(vectors);
    T* y = reinterpret_cast<T*>(shared_memory);
    const auto source = [&](int i) {
        return i < pivots ? vectors.size + front.first + i : i < size ? plan.rows[front.rows_at + i - pivots] : NONE;
    };
    const auto update_column = [&](int j) {
        const Offset at = front.panel + pivots + j * front.panel_stride;
        return ColumnDot(sides, front.first + j, at, j < pivots ? front.updates : 0, COLUMN_LANES);
    };
    const auto inverse_row = [&](int i) {
        return Dot(sides.left + front.panel + i, front.panel_stride, i & -sides.grain, i < pivots ? pivots : 0, 1);
    };
    const Index from = source(me);
    Dot row = inverse_row(me);
    ColumnDot column = update_column(me / COLUMN_LANES);
    await_earlier_kernels();

    for (int i = me; i < size; i += blockDim.x) y[i] = rows[i > me ? source(i) : from];
    __syncthreads();
    for (int first = 0; first < pivots; first += blockDim.x / COLUMN_LANES) {
        const int j = first + me / COLUMN_LANES;
        if (first > 0) column = update_column(j);
        const T sum = sum_over_lanes(column.times(sides, y + pivots), COLUMN_LANES);
        if (j < pivots && me % COLUMN_LANES == 0) y[j] = y[j] - sum;
    }
    __syncthreads();
    for (int i = me; i < pivots; i += blockDim.x) {
        if (i > me) row = inverse_row(i);
        rows[front.first + i] = row.times(y);
    }
}
