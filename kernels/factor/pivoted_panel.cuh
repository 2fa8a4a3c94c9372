// LDL or LU factorization of one column of tiles of a large panel, with pivoting inside its diagonal tile.
#pragma once
#include "factor/pivoted_tile.cuh"
#include "factor/tile_product.cuh"

// A diagonal tile of a front's panels. `rows` counts the front's rows from the tile's corner down.
struct DiagonalTile {
    int corner, rows, size, pivots;
    PanelTarget at;

    DEVICE DiagonalTile(const Plan& plan, const Front& front, Tile tile)
        : corner(tile.col * TILE), rows(int(front.pivots + front.updates) - corner), size(min(TILE, rows)),
          pivots(min(TILE, int(front.pivots) - corner)) {
        T* left = plan.arena + front.panel + corner + corner * Offset(front.panel_stride);
        at = {left, left + plan.right, front.panel_stride, front.first + corner};
    }

    DEVICE void load(T (&a)[4][4]) const {
#pragma unroll
        for (int q = 0; q < 4; q++)
#pragma unroll
            for (int p = 0; p < 4; p++) {
                const int i = threadIdx.x % 16 + 16 * p, j = threadIdx.x / 16 + 16 * q;
                const bool stored = min(i, j) < pivots && max(i, j) < size;
                a[p][q] = !stored ? T{} : i >= j ? at.left[i + j * at.stride] : mirror(at.right[j + i * at.stride]);
            }
    }
};

// Factorizes and inverts a diagonal tile, and records its pivots. A block owns a tile, on both sides. Launch: 256
// threads.
KERNEL(256) factor_diagonal(Plan plan, const Tile* tiles) {
    const Tile tile = tiles[blockIdx.x];
    const DiagonalTile own(plan, plan.fronts[tile.front], tile);
    await_earlier_kernels();
    T a[4][4];
    own.load(a);
    eliminate_pivoted<16>(plan, a, own.size, own.pivots, own.at);
}

// As factor_diagonal, for a plan with slack. It delays the pivots that fail their test, and counts them.
KERNEL(256) factor_diagonal_delaying(Plan plan, const Tile* tiles, Findings* findings) {
    __shared__ unsigned under[TILE];
    const Tile tile = tiles[blockIdx.x];
    const DiagonalTile own(plan, plan.fronts[tile.front], tile);
    await_earlier_kernels();
    const FrontSlack slack = plan.slack[tile.front];
    measure_under_tile(own.at.left, own.at.stride, own.rows, own.pivots, under);
    T a[4][4];
    own.load(a);
    // The spare unknowns get their diagonal entries of 1.
#pragma unroll
    for (int p = 0; p < 4; p++) {
        const int i = threadIdx.x % 16 + 16 * p;
        if (threadIdx.x % 16 == threadIdx.x / 16 && i < own.pivots && own.corner + i >= int(slack.own_pivots))
            a[p][p] = a[p][p] + from_real(1);
    }
    const int first_row = int(slack.first_row) - own.corner, earlier = tile.col == 0 ? 0 : slack.failures;
    Delays delays{own.at.left, own.at.right,    own.at.stride, under,
                  first_row,   int(slack.rows), earlier,       plan.floor.tiny,
                  findings,    Index(plan.fronts[tile.front].first + own.corner)};
    eliminate_pivoted<16>(plan, a, own.size, own.pivots, own.at, delays);
    if (threadIdx.x == 0) plan.slack[tile.front].failures = delays.failures;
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
