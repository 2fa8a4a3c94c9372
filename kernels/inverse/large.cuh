// The inversion of large fronts, one diagonal block of the factor at a time, from a front's last to its first. A block of
// threads owns a tile, and a row of the grid owns a side. A front's rows are cut into tiles twice: its pivots from the
// first, and then its update rows.
#pragma once
#include "factor/tile_product.cuh"
#include "inverse/level.cuh"

DEVICE int tiles_of(int rows) { return (rows + TILE - 1) / TILE; }

// The rows of a front that one tile covers.
struct Span {
    int first, length;
};

DEVICE Span span_of(const Front& front, int tile) {
    const int p = front.pivots, beyond = tile - tiles_of(p);
    const int first = beyond < 0 ? tile * TILE : p + beyond * TILE;
    return {first, min(TILE, (beyond < 0 ? p : p + int(front.updates)) - first)};
}

// The first tile after the diagonal block that has this tile of pivots.
DEVICE int tile_after_block(const Inverse& inverse, const Front& front, int tile) {
    const int tiles = inverse.width / TILE;
    return min((tile / tiles + 1) * tiles, tiles_of(front.pivots));
}

// Copies a tile of the block from the parent's Z. Launch: 256 threads.
KERNEL(256) gather_blocks(Plan plan, Inverse whole, const Tile* tiles) {
    const Inverse inverse = own_side(whole);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front], parent = plan.fronts[inverse.parents[tile.front]];
    const Index* rows = inverse.parent_rows + front.rows_at;
    const Index i = tile.row * TILE + threadIdx.x % TILE, first = tile.col * TILE + threadIdx.x / TILE;
    if (i >= front.updates) return;
    const Index row = rows[i];
    T values[TILE / 4];
#pragma unroll
    for (int e = 0; e < TILE / 4; e++) {
        if (first + 4 * e <= i) values[e] = z_column(inverse, inverse.parent, parent, rows[first + 4 * e])[row];
    }
#pragma unroll
    for (int e = 0; e < TILE / 4; e++) {
        if (first + 4 * e <= i) z_column(inverse, inverse.own, front, front.pivots + first + 4 * e)[front.pivots + i] = values[e];
    }
}

// One thread's share of DEPTH columns of an operand, on its way to shared memory. Unlike the factorization's operands,
// these may be transposed, mirrored or triangular, so they pass through registers.
struct Share {
    static constexpr int COUNT = TILE * DEPTH / 128;
    T values[COUNT];
    bool transposed;  // neighbouring threads take neighbouring columns, not rows

    DEVICE int row(int e) const { return transposed ? threadIdx.x / DEPTH + e * (128 / DEPTH) : threadIdx.x % TILE; }
    DEVICE int col(int e) const { return transposed ? threadIdx.x % DEPTH : threadIdx.x / TILE + 2 * e; }

    // Takes entry(i, k), with zeros beyond the operand's rows and columns.
    template <class Entry>
    DEVICE void fetch(bool is_transposed, int rows, int cols, Entry entry) {
        transposed = is_transposed;
#pragma unroll
        for (int e = 0; e < COUNT; e++) values[e] = row(e) < rows && col(e) < cols ? entry(row(e), col(e)) : T{};
    }

    DEVICE void store(T* to) const {
#pragma unroll
        for (int e = 0; e < COUNT; e++) to[row(e) + col(e) * PITCH] = values[e];
    }
};

// sum = A Bᵀ, over the columns of A and B that the front's tiles from `begin` to `end` cover. fetch(a, b, tile, columns)
// takes the shares of some of one tile's columns. Launch: 128 threads, and shared memory for 4 × DEPTH × PITCH elements.
template <class Fetch>
DEVICE void sum_products(T (&sum)[4][8], const Front& front, int begin, int end, Fetch fetch) {
#pragma unroll
    for (int e = 0; e < 32; e++) sum[e / 8][e % 8] = T{};
    Share a, b;
    int tile = begin;
    Span left = span_of(front, tile);
    // Each round fetches one stage while it multiplies the one before.
    for (int stage = 0; begin < end; stage++) {
        const T* last = reinterpret_cast<T*>(shared_memory) + (stage + 1) % 2 * 2 * DEPTH * PITCH;
        if (tile < end) fetch(a, b, tile, left);
        if (stage > 0) multiply_stage<false>(sum, last, last + DEPTH * PITCH);
        if (tile == end) return;
        T* next = reinterpret_cast<T*>(shared_memory) + stage % 2 * 2 * DEPTH * PITCH;
        a.store(next);
        b.store(next + DEPTH * PITCH);
        __syncthreads();
        left = left.length > DEPTH ? Span{left.first + DEPTH, left.length - DEPTH} : span_of(front, ++tile);
    }
}

// What a block knows about its tile.
struct Work {
    Plan plan;
    Inverse inverse;
    Tile tile;
    Front front;
    Span rows, cols;
    int after;  // the first tile after the diagonal block

    DEVICE Work(Plan both, Inverse whole, Tile tile)
        : plan(own_side(both)), inverse(own_side(whole)), tile(tile), front(plan.fronts[tile.front]),
          rows(span_of(front, tile.row)), cols(span_of(front, tile.col)), after(tile_after_block(inverse, front, tile.col)) {}

    DEVICE int end() const { return tiles_of(front.pivots) + tiles_of(front.updates); }

    // An entry of a panel in the work space.
    DEVICE T* at(long long shift, int row, int col) const {
        return inverse.work + (shift + (long long)(front.panel + row + Offset(col) * front.panel_stride));
    }

    DEVICE void fetch_left_inverse(Share& b, Span depth) const {
        b.fetch(false, cols.length, depth.length,
                [&](int j, int k) { return left_inverse(plan, front, depth.first + k, cols.first + j); });
    }

    // Takes the transpose of the tile's columns of a panel in the work space.
    DEVICE void fetch_columns(Share& b, long long shift, Span depth) const {
        const T* from = at(shift, depth.first, cols.first);
        b.fetch(true, cols.length, depth.length, [&](int j, int k) { return from[k + j * front.panel_stride]; });
    }

    DEVICE void store_negated(T (&sum)[4][8]) const {
#pragma unroll
        for (int e = 0; e < 32; e++) sum[e / 8][e % 8] = -sum[e / 8][e % 8];
        store_product(sum, at(inverse.own.panels, rows.first, cols.first), front.panel_stride, rows.length, cols.length);
    }
};

// A tile of Y = L₂₁ L₁₁⁻¹. Launch: as for sum_products.
KERNEL(128) find_multipliers(Plan both, Inverse whole, const Tile* tiles) {
    const Work work(both, whole, tiles[blockIdx.x]);
    const Index stride = work.front.panel_stride;
    T sum[4][8];
    sum_products(sum, work.front, work.tile.col, work.after, [&](Share& a, Share& b, int, Span depth) {
        const T* l21 = work.plan.arena + work.front.panel + work.rows.first + Offset(depth.first) * stride;
        a.fetch(false, work.rows.length, depth.length, [&](int i, int k) { return l21[i + k * stride]; });
        work.fetch_left_inverse(b, depth);
    });
    T* to = work.at(work.inverse.multipliers, work.rows.first, work.cols.first);
    store_product(sum, to, stride, work.rows.length, work.cols.length);
}

// The address of a thread's part of a sum that several blocks share.
DEVICE T* part_of_sum(T* partial, Index blocks, Index block) {
    return partial + (Offset(blockIdx.y) * blocks + block) * (TILE * TILE) + threadIdx.x;
}

// Sets a tile of Z to minus the sum over the tiles from `begin` on. If a launch has too few tiles to fill the GPU, each
// sum is cut into `parts` for as many blocks, which leave their results in `partial` for add_parts.
template <class Fetch>
DEVICE void finish_tile(const Work& work, int begin, int parts, T* partial, Fetch fetch) {
    const int part = blockIdx.x % parts, count = work.end() - begin;
    T sum[4][8];
    sum_products(sum, work.front, begin + count * part / parts, begin + count * (part + 1) / parts, fetch);
    if (parts == 1) return work.store_negated(sum);
    T* to = part_of_sum(partial, gridDim.x, blockIdx.x);
#pragma unroll
    for (int e = 0; e < 32; e++) to[e * 128] = sum[e / 8][e % 8];
}

// A tile of Z₂₁ = −Z₂₂ Y. Launch: as for sum_products, with `parts` blocks for each tile.
RESIDENT_KERNEL(128, 3) invert_below(Plan both, Inverse whole, const Tile* tiles, int parts, T* partial) {
    const Work work(both, whole, tiles[blockIdx.x / parts]);
    const Span rows = work.rows;
    finish_tile(work, work.after, parts, partial, [&](Share& a, Share& b, int tile, Span depth) {
        // A tile above the diagonal is the mirror image of one of the other side's.
        const bool above = work.tile.row < tile;
        const Index col = above ? rows.first : depth.first, pivots = work.front.pivots;
        const Index stride =
            col < pivots ? work.front.panel_stride : work.front.block_stride - strip_top(work.front, col - pivots);
        const T* lower = z_column(work.inverse, work.inverse.own, work.front, col) + (above ? depth.first : rows.first);
        const T* upper = lower + work.inverse.other;
        if (above) {
            a.fetch(true, rows.length, depth.length, [&](int i, int k) { return mirror(upper[k + i * stride]); });
        } else if (work.tile.row > tile) {
            a.fetch(false, rows.length, depth.length, [&](int i, int k) { return lower[i + k * stride]; });
        } else {
            const int skipped = depth.first - rows.first;
            a.fetch(false, rows.length, depth.length, [&](int i, int k) {
                return i >= skipped + k ? lower[i + k * stride] : mirror(upper[skipped + k + (i - skipped) * int(stride)]);
            });
        }
        work.fetch_columns(b, work.inverse.multipliers, depth);
    });
}

// A tile of Z₁₁ = R₁₁⁻ᴴ L₁₁⁻¹ − Xᴴ Z₂₁. Launch: as for invert_below.
RESIDENT_KERNEL(128, 3) invert_diagonal(Plan both, Inverse whole, const Tile* tiles, int parts, T* partial) {
    const Work work(both, whole, tiles[blockIdx.x / parts]);
    const Span rows = work.rows;
    finish_tile(work, work.tile.row, parts, partial, [&](Share& a, Share& b, int tile, Span depth) {
        if (tile < work.after) {
            a.fetch(false, rows.length, depth.length,
                    [&](int i, int k) { return -right_inverse(work.plan, work.front, rows.first + i, depth.first + k); });
            work.fetch_left_inverse(b, depth);
        } else {
            // X is the other side's Y, or its conjugate for the symmetric kind.
            const T* x = work.at(work.inverse.multipliers + work.inverse.other, depth.first, rows.first);
            a.fetch(true, rows.length, depth.length, [&](int i, int k) { return mirror(x[k + i * work.front.panel_stride]); });
            work.fetch_columns(b, work.inverse.own.panels, depth);
        }
    });
}

// Adds up the parts of a tile's sum, in their order. Launch: 128 threads.
KERNEL(128) add_parts(Plan both, Inverse whole, const Tile* tiles, int parts, T* partial) {
    T sum[4][8] = {};
    for (int part = 0; part < parts; part++) {
        const T* from = part_of_sum(partial, gridDim.x * parts, blockIdx.x * parts + part);
#pragma unroll
        for (int e = 0; e < 32; e++) sum[e / 8][e % 8] = sum[e / 8][e % 8] + from[e * 128];
    }
    Work(both, whole, tiles[blockIdx.x]).store_negated(sum);
}
