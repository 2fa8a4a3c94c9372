// Schur complement updates of large fronts. A block owns one tile; the launch shape is that of tile_product.cuh.
#pragma once
#include "tile_product.cuh"

DEVICE void store_product(const T (&c)[4][8], T* to, Offset stride, int rows, int cols) {
#pragma unroll
    for (int q = 0; q < 8; q++)
#pragma unroll
        for (int p = 0; p < 4; p++)
            if (product_row(p) < rows && product_col(q) < cols) to[product_row(p) + product_col(q) * stride] = c[p][q];
}

// Updates a tile of a panel by the panel's finished columns from..to.
//
// A tile above the diagonal is part of the inverse U, whose rows are eliminated like those of L but start from zero
// at their own diagonal. So its first update, the one that includes that diagonal, overwrites it.
RESIDENT_KERNEL(128, 4) update_panels(Plan plan, const Tile* tiles, int from, int to) {
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    const int top = tile.row * TILE, left = tile.col * TILE;
    const int rows = front.pivots + front.updates - top, cols = front.pivots - left;
    const bool fresh = top < left && top >= from;
    if (fresh) from = top;
    const Offset stride = front.panel_stride;
    T* panel = plan.arena + front.panel;
    const Operands operands{panel + top + from * stride, panel + left + from * stride, stride, rows, cols, to - from,
                            fresh};
    T c[4][8];
    negative_product(c, operands);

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

// Sets a tile of a contribution block to the children's sum minus L Lᴴ, so that it is written once and never read.
RESIDENT_KERNEL(128, 4) update_blocks(Plan plan, const Tile* tiles) {
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    const int top = tile.row * TILE, left = tile.col * TILE;
    const int rows = front.updates - top, cols = front.updates - left;
    const T* below = plan.arena + front.panel + front.pivots;
    const Operands operands{below + top, below + left, front.panel_stride, rows, cols, int(front.pivots), false};
    T c[4][8];
    negative_product(c, operands);

    int row[4], col[8];
#pragma unroll
    for (int p = 0; p < 4; p++) row[p] = front.pivots + top + product_row(p);
#pragma unroll
    for (int q = 0; q < 8; q++) col[q] = front.pivots + left + product_col(q);
    add_children(plan, front, row, col, c);
    store_product(c, block_column(plan, front, left) + top, front.block_stride - strip_top(front, left), rows, cols);
}
