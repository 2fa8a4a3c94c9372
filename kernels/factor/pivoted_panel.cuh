// LDL or LU factorization of one column of tiles of a large panel, with pivoting inside its diagonal tile.
#pragma once
#include "factor/pivoted_tile.cuh"
#include "factor/tile_product.cuh"

// Factorizes and inverts a diagonal tile, and records its pivots. A block owns a tile, on both sides. Launch: 256
// threads.
KERNEL(256) factor_diagonal(Plan plan, const Tile* tiles) {
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int corner = tile.col * TILE;
    const int size = min(TILE, int(front.pivots + front.updates) - corner);
    const int pivots = min(TILE, int(front.pivots) - corner);
    const Offset stride = front.panel_stride;
    T* left = plan.arena + front.panel + corner + corner * stride;
    T* right = left + plan.right;

    T a[4][4];
#pragma unroll
    for (int q = 0; q < 4; q++)
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const int i = threadIdx.x % 16 + 16 * p, j = threadIdx.x / 16 + 16 * q;
            const bool stored = min(i, j) < pivots && max(i, j) < size;
            a[p][q] = !stored ? T{} : i >= j ? left[i + j * stride] : mirror(right[j + i * stride]);
        }
    eliminate_pivoted<16>(plan, a, size, pivots, {left, right, stride, front.first + corner});
}

// X = X G, for a tile X and the inverse G in the diagonal tile of its column. Multiplying by the inverse is safe here:
// complete pivoting leaves the diagonal tile's conditioning in the scale of G's columns, where it does no harm. A block
// owns a tile. Launch: as in factor/tile_product.cuh, with a row of the grid for each side.
RESIDENT_KERNEL(128, 4) divide_tiles(Plan both, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int top = tile.row * TILE, corner = tile.col * TILE;
    const int rows = front.pivots + front.updates - top, cols = min(TILE, int(front.pivots) - corner);
    const Offset stride = front.panel_stride;
    T* columns = plan.arena + front.panel + corner * stride;
    T c[4][8];
    tile_product<false>(c, {columns + top, columns + corner, nullptr, stride, rows, cols, cols, false});
    store_product(c, columns + top, stride, rows, cols);
}
