// Assembly of large fronts, which are cut into tiles. Launch: 256 threads, and a row of the grid for each side.
#pragma once
#include "common/front.cuh"

// Sets a tile of the rows × cols matrix that starts at (corner, corner) of the front to the children's sum.
// `to` is row 0 of the tile's first column.
DEVICE void assemble_tile(const Plan& plan, const Front& front, Tile tile, int corner, T* to, Offset stride, int rows,
                          int cols) {
    int row[2], col[8];
#pragma unroll
    for (int p = 0; p < 2; p++) row[p] = corner + tile.row * TILE + threadIdx.x % 32 + 32 * p;
#pragma unroll
    for (int q = 0; q < 8; q++) col[q] = corner + tile.col * TILE + threadIdx.x / 32 * 8 + q;
    T a[2][8] = {};
    add_children(plan, front, row, col, a);
#pragma unroll
    for (int q = 0; q < 8; q++)
#pragma unroll
        for (int p = 0; p < 2; p++) {
            const int i = row[p] - corner, j = col[q] - corner;
            if (i < rows && j < cols) to[i + j % TILE * stride] = a[p][q];
        }
}

// Sets the panels to the sums of the children's contribution blocks. A block owns a tile.
KERNEL(256) assemble_panels(Plan both, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const Offset stride = front.panel_stride;
    assemble_tile(plan, front, tile, 0, plan.arena + front.panel + tile.col * TILE * stride, stride,
                  front.pivots + front.updates, front.pivots);
}

// Sets contribution blocks to the sums of the children's. A block owns a tile. It runs only for the fronts that cuBLAS
// updates, since update_blocks assembles the others as it goes.
KERNEL(256) assemble_blocks(Plan both, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const Index left = tile.col * TILE;
    assemble_tile(plan, front, tile, front.pivots, block_column(plan, front, left),
                  front.block_stride - strip_top(front, left), front.updates, front.updates);
}

// Adds the matrix's entries to assembled panels. A block owns 16 columns, which are quarter tile.row of the column of
// tiles tile.col, and 16 lanes share a column.
KERNEL(256) add_entries(Plan both, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const Index j = tile.col * TILE + tile.row * 16 + threadIdx.x / 16;
    if (j >= front.pivots) return;
    T* column = plan.arena + front.panel + Offset(j) * front.panel_stride;
    const Index* offsets = plan.entry_offsets + front.first + j;
    for (Index e = offsets[0] + threadIdx.x % 16; e < offsets[1]; e += 16) {
        const Entry entry = plan.entries[e];
        const T value = blockIdx.y == 0 ? value_at(plan, entry.lower) : conj(value_at(plan, entry.upper));
        column[entry.row] = column[entry.row] + value;
    }
}
