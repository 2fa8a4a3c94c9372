// The triangular solves of large fronts for one right-hand side in each row of the grid, as gathers and batches of
// matrix-vector products.
#pragma once
#include "solve/dot_products.cuh"

// Assembles a front's right-hand side from b and from what its children pass up. A block owns the 256 rows from 256 ×
// tile.row on, and a thread one of them. Launch: 256 threads.
KERNEL(256) forward_gather(Plan plan, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    const Index i = tile.row * 256 + threadIdx.x;
    const GatheredRow gathered(plan, front, i);
    await_earlier_kernels();
    if (i >= front.pivots + front.updates) return;
    T* rows = own_rows(vectors);
    rows[i < front.pivots ? front.first + i : front.work + i - front.pivots] = gathered.sum(rows);
}

// Copies the known unknowns of a front's update rows into its work rows. A block owns the 256 update rows from 256 ×
// tile.row on, and a thread one of them. Launch: 256 threads.
KERNEL(256) backward_gather(Plan plan, Vectors vectors, const Tile* tiles) {
    if (is_idle(vectors.idle)) return;
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    const Index i = tile.row * 256 + threadIdx.x;
    T* rows = own_rows(vectors);
    const Index from = i < front.updates ? plan.rows[front.rows_at + i] : NONE;
    await_earlier_kernels();
    if (from != NONE) rows[front.work + i] = rows[from];
}

// One block's task: a product with a rows × cols piece M of a panel.
struct Product {
    Offset matrix;  // the offset of M in the arena
    Index stride, rows, cols;
    Index input, output;  // the first rows of the vectors `in` and `out`
    Index inverse;        // if set, M is a piece of G that is cut off by the diagonal, and its product replaces `out`
};

// out −= M in, or out = M in for a piece of G, which must start on the diagonal. A block owns a product of at most 32
// rows: lanes own the rows, and the warps share the columns. Launch: whole warps, and shared memory for one element for
// each thread.
KERNEL(1024) multiply(Sides sides, Vectors vectors, const Product* products) {
    if (is_idle(vectors.idle)) return;
    const Product product = products[blockIdx.x];
    const int i = threadIdx.x % 32, warp = threadIdx.x / 32, warps = blockDim.x / 32;
    const bool owned = i < int(product.rows);
    T* rows = own_rows(vectors);
    T* partial = reinterpret_cast<T*>(shared_memory);

    // In a triangular G, a row starts at the first of the warp's columns that is not left of the diagonal.
    const bool triangular = product.inverse && sides.grain == 1;
    const int begin = triangular && i > warp ? warp + (i - warp + warps - 1) / warps * warps : warp;
    Dot dot(sides.left + product.matrix + i, product.stride, begin, owned ? product.cols : 0, warps);
    await_earlier_kernels();
    const T result = warp == 0 && owned && !product.inverse ? rows[product.output + i] : T{};
    partial[threadIdx.x] = dot.times(rows + product.input);
    __syncthreads();
    if (warp != 0 || !owned) return;
    T sum{};
    for (int w = 0; w < warps; w++) sum = sum + partial[i + 32 * w];
    rows[product.output + i] = product.inverse ? sum : result - sum;
}

// out −= Mᴴ in, or out = Mᴴ in for a piece of G, which must end on the diagonal. `out` is part of y. A block owns a
// product of at most 256 / lanes columns, and `lanes` threads, a power of two, share a column. Launch: 256 threads.
KERNEL(256) multiply_adjoint(Sides sides, Vectors vectors, const Product* products, int lanes) {
    __shared__ T partial[8];
    if (is_idle(vectors.idle)) return;
    const Product product = products[blockIdx.x];
    const Index j = threadIdx.x / lanes;
    const bool owned = j < product.cols, writes = owned && threadIdx.x % lanes == 0;
    const bool triangular = product.inverse && sides.grain == 1;
    const int length = !owned ? 0 : triangular ? product.rows - (product.cols - 1 - j) : product.rows;
    T* rows = own_rows(vectors);

    ColumnDot dot(sides, product.output + j - vectors.size, product.matrix + Offset(j) * product.stride, length, lanes);
    await_earlier_kernels();
    const T result = writes && !product.inverse ? rows[product.output + j] : T{};
    T sum = sum_over_lanes(dot.times(sides, rows + product.input), min(lanes, 32));
    if (lanes > 32) {
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
        __syncthreads();
        if (writes)
            for (int w = 1; w < lanes / 32; w++) sum = sum + partial[threadIdx.x / 32 + w];
    }
    if (writes) rows[product.output + j] = product.inverse ? sum : result - sum;
}
