// Assembly of one tile of a large front, by a block of 128 threads.
#pragma once
#include "factor/tile_product.cuh"
#include "factor/tile_task.cuh"

// c += what the children hold for the tile whose corner is at (top, left) of the front.
DEVICE void add_children_to_tile(const Work& work, int top, int left, T (&c)[4][8]) {
    int row[4], col[8];
#pragma unroll
    for (int p = 0; p < 4; p++) row[p] = top + product_row(p);
#pragma unroll
    for (int q = 0; q < 8; q++) col[q] = left + product_col(q);
    add_children(work.plan, work.front, row, col, c);
}

// The matrix's entries in a tile of a panel. Two threads share a column, whose entries ascend by row.
struct TileEntries {
    Index next = 0, end = 0;

    DEVICE explicit TileEntries(const Work& work) {
        const int j = threadIdx.x / 2;
        if (j >= work.cols()) return;
        const Index* offsets = work.plan.entry_offsets + work.front.first + work.task.col * TILE + j;
        next = offsets[0], end = offsets[1];
        for (Index high = work.task.row == work.task.col ? next : end; next < high;) {
            const Index middle = next + (high - next) / 2;
            if (work.plan.entries[middle].row < Index(work.task.row * TILE)) next = middle + 1;
            else high = middle;
        }
        next += threadIdx.x % 2;
    }

    // Adds them to the panel, in batches so that their loads overlap.
    DEVICE void add(const Work& work) {
        constexpr int BATCH = 4;
        const Index bottom = (work.task.row + 1) * TILE;
        T* column = work.panel_at(0, work.task.col * TILE + threadIdx.x / 2);
        for (Index last = 0; next < end && last < bottom; next += 2 * BATCH) {
            Entry entry[BATCH];
            T sum[BATCH];
#pragma unroll
            for (int e = 0; e < BATCH; e++) entry[e] = next + 2 * e < end ? work.plan.entries[next + 2 * e] : Entry{NONE};
#pragma unroll
            for (int e = 0; e < BATCH; e++) {
                if (entry[e].row >= bottom) continue;
                const T value = value_at(work.plan, work.side == 0 ? entry[e].lower : entry[e].upper);
                sum[e] = column[entry[e].row] + (work.side == 0 ? value : conj(value));
            }
#pragma unroll
            for (int e = 0; e < BATCH; e++)
                if (entry[e].row < bottom) column[entry[e].row] = sum[e];
            last = entry[BATCH - 1].row;
        }
    }
};

// Sets a tile of the panel, on or below the diagonal, to the sum of the children's blocks and the matrix's entries.
DEVICE void assemble_panel_tile(const Work& work, bool has_children_sum) {
    TileEntries entries(work);
    await_earlier_kernels();
    if (!has_children_sum) {
        T c[4][8] = {};
        add_children_to_tile(work, work.task.row * TILE, work.task.col * TILE, c);
        store_product(c, work.tile(), work.front.panel_stride, work.rows(), work.cols());
        __syncthreads();
    }
    entries.add(work);
}
