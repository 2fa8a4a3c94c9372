// Schur complement updates of large fronts. A block owns one tile. Launch: as in factor/tile_product.cuh, with a row of
// the grid for each side.
#pragma once
#include "factor/tile_product.cuh"

// Updates a tile of a panel by the panel's finished columns from..to.
//
// A tile above the diagonal is part of the inverse G, whose rows are eliminated like those of L but start from zero
// at their own diagonal. So its first update, the one that includes that diagonal, overwrites it.
RESIDENT_KERNEL(128, 4) update_panels(Plan both, const Tile* tiles, int from, int to) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int top = tile.row * TILE, left = tile.col * TILE;
    const int rows = front.pivots + front.updates - top, cols = front.pivots - left;
    const bool fresh = top < left && top >= from;
    if (fresh) from = top;
    const Offset stride = front.panel_stride;
    T* panel = plan.arena + front.panel;
    const T* done = panel + from * stride;
    const Operands operands{done + top, done + plan.right + left, plan.pivots + front.first + from, stride, rows, cols,
                            to - from, fresh && KIND == CHOLESKY};
    T c[4][8];
    tile_product<true>(c, operands);

    T* target = panel + top + left * stride;
#pragma unroll
    for (int q = 0; q < 8; q++)
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const int i = product_row(p), j = product_col(q);
            c[p][q] = c[p][q] + (!fresh && i < rows && j < cols ? target[i + j * stride] : T{});
        }
    store_product(c, target, stride, rows, cols);
}

// Sets a tile of a contribution block to the children's sum minus L Rᴴ, so that it is written once and never read.
RESIDENT_KERNEL(128, 4) update_blocks(Plan both, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int top = tile.row * TILE, left = tile.col * TILE;
    const int rows = front.updates - top, cols = front.updates - left;
    const T* below = plan.arena + front.panel + front.pivots;
    const Operands operands{below + top, below + plan.right + left, plan.pivots + front.first, front.panel_stride, rows,
                            cols, int(front.pivots), false};
    T c[4][8];
    tile_product<true>(c, operands);

    int row[4], col[8];
#pragma unroll
    for (int p = 0; p < 4; p++) row[p] = front.pivots + top + product_row(p);
#pragma unroll
    for (int q = 0; q < 8; q++) col[q] = front.pivots + left + product_col(q);
    add_children(plan, front, row, col, c);
    store_product(c, block_column(plan, front, left) + top, front.block_stride - strip_top(front, left), rows, cols);
}
