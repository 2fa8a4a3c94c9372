// Assembly of one tile of a large front, by a block of 128 threads.
#pragma once
#include "factor/tile_product.cuh"
#include "factor/tile_task.cuh"

// Where the children keep the entries of one tile of their parent.
struct TileSources {
    struct alignas(16) Column {
        Offset at;  // the offset in the arena that row 0 of the child's column would have
        int first;  // the first row of it that counts, which is past all rows if the child has no such column
    };
    Column cols[MAX_CHILDREN][TILE];
    int rows[MAX_CHILDREN][TILE];  // as in Plan::sources
};

// c += what the children hold for the tile whose corner is at (top, left) of the front, on and below its diagonal. The
// children are added one by one, in their order. The block must have passed a barrier since it last used its dynamic
// shared memory.
DEVICE void add_children_to_tile(const Work& work, int top, int left, T (&c)[4][8]) {
    TileSources& from = *reinterpret_cast<TileSources*>(shared_memory);
    const int size = work.size(), children = work.front.children, k = threadIdx.x % TILE;
#pragma unroll 2
    for (int child = threadIdx.x / TILE; child < children; child += 2) {
        const int* sources = work.plan.sources + work.front.sources_at + Offset(child) * size;
        const int row = top + k < size ? sources[top + k] : -1, col = left + k < size ? sources[left + k] : -1;
        const Offset at = block_offset(work.plan.fronts[work.front.first_child + child], max(col, 0));
        from.rows[child][k] = row;
        from.cols[child][k] = {at, col < 0 ? 0x7fffffff : col};
    }
    __syncthreads();

    const T* arena = work.plan.arena;
#pragma unroll 1
    for (int child = 0; child < children; child++) {
        // A child often has nothing for a warp's quarter of the tile.
        const int lane = threadIdx.x % 32, lowest = from.cols[child][threadIdx.x / 64 * 32 + lane].first;
        if (!__any_sync(ALL_LANES, lowest < int(warp_maximum(from.rows[child][k] + 1)))) continue;
        int rows[4];
#pragma unroll
        for (int p = 0; p < 4; p++) rows[p] = from.rows[child][product_row(p)];
#pragma unroll
        for (int q = 0; q < 8; q++) {
            const TileSources::Column col = from.cols[child][product_col(q)];
            const T* column = arena + col.at;
#pragma unroll
            for (int p = 0; p < 4; p++) c[p][q] = c[p][q] + (rows[p] >= col.first ? column[rows[p]] : T{});
        }
    }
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
            if (work.plan.entries[middle].row < Index(work.task.row * TILE))
                next = middle + 1;
            else
                high = middle;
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
            for (int e = 0; e < BATCH; e++)
                entry[e] = next + 2 * e < end ? work.plan.entries[next + 2 * e] : Entry{NONE};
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

// Sets a tile of the contribution block, on and below the diagonal, to the sum of the children's blocks minus c.
DEVICE void assemble_block_tile(const Work& work, T (&c)[4][8]) {
    __shared__ Offset column_at[TILE];
    const Front& front = work.front;
    const int top = work.task.row * TILE - front.overhang, left = work.task.col * TILE - front.overhang,
              updates = front.updates;
#pragma unroll
    for (int e = 0; e < 32; e++) c[e / 8][e % 8] = negated_if(true, c[e / 8][e % 8]);
    if (threadIdx.x < TILE) column_at[threadIdx.x] = block_offset(front, max(left + int(threadIdx.x), 0));
    __syncthreads();
    add_children_to_tile(work, front.pivots + top, front.pivots + left, c);

    const int first = top + product_row(0);
    T* rows = work.plan.arena + first;
#pragma unroll
    for (int q = 0; q < 8; q++) {
        // The rows from the diagonal to the last are those that are less than `stored` below the diagonal.
        const int col = left + product_col(q);
        const unsigned stored = col < 0 ? 0 : max(updates - col, 0);
        T* column = rows + column_at[product_col(q)];
#pragma unroll
        for (int p = 0; p < 4; p++)
            if (unsigned(first + 8 * p - col) < stored) column[8 * p] = c[p][q];
    }
}
