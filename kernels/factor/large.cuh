// Factorizes the large fronts of a level, tile by tile, in one launch. Launch: a block for each task and side, with
// threads and shared memory as in factor/tile_product.cuh.
//
// The method is left-looking: a block subtracts from its tile the terms of all earlier columns of tiles, each as soon
// as that column has the two tiles that it needs, and then finishes the tile. So the factorization of a diagonal tile
// overlaps with the updates of all later tiles, and no launch waits for the last block of another.
#pragma once
#include "factor/assemble_large.cuh"

// Each method finishes the tiles of a panel in its own way, and the program defines these two for it.
DEVICE void factor_diagonal(Work& work, Findings* findings);
DEVICE void divide_tile(Work& work);

// c += L Rᴴ, for the tile whose corner is at (top, left) of the front, over the panel's columns from..to. With
// `from_diagonal`, L's first tile is a Cholesky factor's diagonal tile, of which only the inverse counts.
DEVICE void add_terms(Work& work, T (&c)[4][8], int top, int left, int from, int to, bool from_diagonal) {
    while (from < to) {
        // A contribution block starts within a tile of the panel, so each of its operands may lie in two rows of tiles.
        const auto counter = [&](int k) {
            const int row = min((k < 2 ? top : left) + k % 2 * (TILE - 1), work.size() - 1);
            return work.counter(k < 2 ? work.side : work.other_side(), row / TILE);
        };
        const int ready = work.await(4, counter, finished(from / TILE)) / 2 * TILE;
        const int end = from_diagonal ? from + TILE : min(to, ready);
        add_tile_product<true>(c,
                               {work.panel_at(top, from), work.panel_at(left, from) + work.plan.right,
                                work.plan.pivots + work.front.first + from, work.front.panel_stride, work.size() - top,
                                work.size() - left, end - from, from_diagonal, work.splits_products != 0});
        from = end, from_diagonal = false;
    }
}

// Assembles a tile and subtracts the terms of the finished columns from it.
//
// A tile above the panel's diagonal is part of the inverse G, whose rows are eliminated like those of L but start from
// zero at their own diagonal. A tile of the contribution block is written once and never read.
DEVICE void update_tile(Work& work, bool is_assembled) {
    const bool in_block = work.task.job >= BLOCK, in_inverse = work.task.row < work.task.col;
    const int origin = in_block ? work.front.pivots - work.front.overhang : 0;
    const int top = origin + work.task.row * TILE, left = origin + work.task.col * TILE;
    if (in_block || in_inverse)
        await_earlier_kernels();
    else
        assemble_panel_tile(work, is_assembled);

    T c[4][8] = {};
    const int to = work.task.job == ASSEMBLE_BLOCK ? 0 : in_block ? work.front.pivots : left;
    add_terms(work, c, top, left, in_inverse ? top : 0, to, in_inverse && KIND == CHOLESKY);

    if (work.task.job >= BLOCK)
        assemble_block_tile(work, c);
    else if (work.task.col > 0)
        subtract_product(c, work.tile(), work.front.panel_stride, work.rows(), work.cols(),
                         work.task.row < work.task.col);
}

TILE_KERNEL factor_large(Plan plan, TileTasks tasks) {
    __shared__ Work work;
    work.draw(plan, tasks);
    if (work.task.job == FINISH_PANEL)
        await_earlier_kernels();
    else
        update_tile(work, tasks.is_assembled);
    if (work.task.job >= BLOCK) return;

    const bool on_diagonal = work.task.row == work.task.col;
    if (work.task.job == UPDATE_PANEL || (on_diagonal && work.side == 1)) return work.announce(updated(work.task.col));
    __syncthreads();
    if (on_diagonal)
        factor_diagonal(work, tasks.findings);
    else
        divide_tile(work);
    work.announce(finished(work.task.col), on_diagonal ? SIDES : 1);
}
