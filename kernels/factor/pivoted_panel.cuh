// Finishes the tiles of a large panel by LDL or LU, with pivoting inside the diagonal tiles, once they have had their
// updates. A block of 128 threads owns a tile.
#pragma once
#include "factor/elimination.cuh"
#include "factor/tile_product.cuh"
#include "factor/tile_task.cuh"

// A diagonal tile of a front's panels, on both sides.
struct DiagonalTile {
    int size, pivots;
    PanelTarget at;
    Cyclic<TILE, 16, 8> a;

    // It waits for R's side of the tile, and loads both.
    DEVICE explicit DiagonalTile(Work& work)
        : size(min(TILE, work.rows())),
          pivots(work.cols()),
          at{work.tile(), work.tile() + work.plan.right, work.front.panel_stride,
             work.front.first + work.task.col * TILE} {
        if (KIND == LU) work.await(work.counter(1, work.task.col), updated(work.task.col));
        const T* across = at.right + a.col(0) + a.row(0) * Offset(at.stride);
        a.each_place(at.left, at.stride, [&](T& entry, int i, int j, const T* below) {
            const T* above = across + (i - a.row(0)) * Offset(at.stride) + (j - a.col(0));
            entry = min(i, j) < pivots && max(i, j) < size ? *(i >= j ? below : above) : T{};
            if (i < j) entry = mirror(entry);
        });
    }
};

// X = X G, for a tile X and the inverse G in the diagonal tile of its column. Multiplying by the inverse is safe here:
// pivoting leaves the diagonal tile's conditioning in the scale of G's columns, where it does no harm.
DEVICE void divide_tile(Work& work) {
    const int corner = work.task.col * TILE, cols = work.cols();
    work.await(work.counter(work.side, work.task.col), finished(work.task.col));
    T c[4][8] = {};
    add_tile_product<false>(c, {work.tile(), work.panel_at(corner, corner), nullptr, work.front.panel_stride,
                                work.rows(), cols, cols, false, work.splits_products != 0});
    store_product(c, work.tile(), work.front.panel_stride, work.rows(), cols);
}
