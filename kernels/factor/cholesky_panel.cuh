// Finishes the tiles of a large panel by Cholesky, once they have had their updates. A block of 128 threads owns a
// tile.
#pragma once
#include "factor/cholesky_tile.cuh"
#include "factor/tile_task.cuh"

// Factorizes and inverts a diagonal tile, and records its pivots.
DEVICE void factor_diagonal(Work& work, Findings*) {
    const int rows = work.rows(), cols = work.cols();
    const Index stride = work.front.panel_stride;
    T* tile = work.tile();
    Cyclic<TILE, 16, 8> a{};
    a.each_place<true>(
        tile, stride, [&](T& entry, int i, int j, T* place) { entry = i >= j && i < rows && j < cols ? *place : T{}; });
    const Real pivot = eliminate(a, cols);
    if (int(threadIdx.x) < cols) work.plan.pivots[work.front.first + work.task.col * TILE + threadIdx.x] = T{pivot};
    a.each_place(tile, stride, [&](T entry, int i, int j, T* place) {
        if (i < rows && j < cols) *place = entry;
    });
}

// In shared memory a diagonal tile is strips of STRIP columns, each stored from its own diagonal down. This gives the
// place that row 0 of one of a strip's columns would have.
constexpr int STRIP = 8;
DEVICE T* packed_column(int strip, int within) {
    const int top = strip * STRIP;
    return reinterpret_cast<T*>(shared_memory) + (top * (2 * TILE + STRIP - top) / 2 + within * (TILE - top) - top);
}

// X = X / Lᴴ, for a tile X and the diagonal tile L of its column. It uses substitution, because multiplying by the
// inverse would lose the definiteness of ill-conditioned matrices. A warp owns 16 rows, of which lane 4g + t has rows g
// and g + 8, and in each strip the columns 2t and 2t + 1.
DEVICE void divide_tile(Work& work) {
    __shared__ T reciprocals[TILE];
    const int rows = work.rows(), cols = work.cols(), t = threadIdx.x % 4,
              top = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
    const Offset stride = work.front.panel_stride;
    T* own = work.tile() + top + 2 * t * stride;
    const auto col = [](int e) { return e / 2 * STRIP + e % 2; };
    const auto is_within = [&](int p, int e) { return top + 8 * p < rows && col(e) < cols - 2 * t; };
    T x[2][2 * TILE / STRIP];
#pragma unroll
    for (int k = 0; k < 4 * TILE / STRIP; k++)
        x[k % 2][k / 2] = is_within(k % 2, k / 2) ? (own + col(k / 2) * stride)[k % 2 * 8] : T{};

    work.await(work.counter(0, work.task.col), finished(work.task.col));
    const T* diagonal = work.panel_at(work.task.col * TILE, work.task.col * TILE);
    const int i = threadIdx.x % TILE;
    const T* from = diagonal + i + threadIdx.x / TILE * stride;
#pragma unroll 4
    for (int j = threadIdx.x / TILE; j < i / STRIP * STRIP + STRIP; j += 2, from += 2 * stride)
        copy_async(packed_column(j / STRIP, j % STRIP) + i, from, i > j && i < cols);
    // The tile's diagonal is that of the inverse.
    if (threadIdx.x < TILE) copy_async(reciprocals + i, diagonal + i + i * stride, i < cols);
    commit_copies();
    await_copies<0>();
    __syncthreads();

#pragma unroll
    for (int s = 0; s < TILE / STRIP; s++) {
#pragma unroll 1
        for (int owner = 0; owner < 4 && s * STRIP + 2 * owner < cols; owner++) {
#pragma unroll
            for (int half = 0; half < 2; half++) {
                const int within = 2 * owner + half;
                const T* l = packed_column(s, within) + 2 * t;
                const Real scale = -real(reciprocals[s * STRIP + within]);
                const T solved[2] = {from_lane(x[0][2 * s + half], owner, 4) * scale,
                                     from_lane(x[1][2 * s + half], owner, 4) * scale};
#pragma unroll
                for (int e = 2 * s; e < 2 * TILE / STRIP; e += 2) {
                    const Pair factors = *reinterpret_cast<const Pair*>(l + e / 2 * STRIP);
#pragma unroll
                    for (int k = 0; k < 4; k++)
                        add_product(x[k % 2][e + k / 2], solved[k % 2], conj(factors.at[k / 2]));
                }
            }
        }
    }
#pragma unroll
    for (int k = 0; k < 4 * TILE / STRIP; k++)
        x[k % 2][k / 2] = x[k % 2][k / 2] * real(reciprocals[2 * t + col(k / 2)]);
#pragma unroll
    for (int k = 0; k < 4 * TILE / STRIP; k++)
        if (is_within(k % 2, k / 2)) (own + col(k / 2) * stride)[k % 2 * 8] = x[k % 2][k / 2];
}
