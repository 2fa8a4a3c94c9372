// Adding what one piece of a divided tree passes on to another.
#pragma once
#include "common/front.cuh"

// Some columns of a child's contribution block, and the block column of its parent that they are added to.
struct Addition {
    Offset from, to;           // offsets in the arena
    const Index* parent_rows;  // the parent's row for each row of the contribution block
    Index first, count;        // the columns
    Index top, end;            // the rows that are stored of each
    Index stride;
    Index target_top, target_stride;
    Index unused;
};

// Adds the columns on and below the diagonal. A block owns 256 rows of 8 columns, and a thread one of those rows. The
// blocks for the same rows are adjacent. Launch: 256 threads, and a row of the grid for each side.
KERNEL(256) add_columns(Plan both, Addition addition) {
    const Plan plan = own_side(both);
    const Index across = (addition.count + 7) / 8, left = blockIdx.x % across * 8;
    const Index i = addition.first + blockIdx.x / across * 256 + threadIdx.x;
    if (i >= addition.end) return;
    const T* from = plan.arena + addition.from + (i - addition.top);
    T* row = plan.arena + addition.to + (addition.parent_rows[i] - addition.target_top);
    T* to[8];
    T sum[8];
#pragma unroll
    for (Index q = 0; q < 8; q++) {
        const Index j = addition.first + left + q;
        const bool stored = left + q < addition.count && j <= i;
        to[q] = stored ? row + Offset(addition.parent_rows[j] - addition.target_top) * addition.target_stride : nullptr;
        sum[q] = stored ? *to[q] + from[Offset(left + q) * addition.stride] : T{};
    }
#pragma unroll
    for (Index q = 0; q < 8; q++)
        if (to[q]) *to[q] = sum[q];
}

// Adds `count` rows of a solve's vectors, from row `from` on, to the rows that `rows` lists or, if that is null, to those
// from `to` on. A row has `width` elements, and a thread owns one of them. Launch: 256 threads.
KERNEL(256) add_rows(T* vectors, const Index* rows, Index from, Index to, Index count, Index width) {
    const Offset e = Offset(blockIdx.x) * 256 + threadIdx.x, i = e / width;
    if (i >= count) return;
    T& sum = vectors[(rows ? rows[i] : to + i) * width + e % width];
    sum = sum + vectors[Offset(from) * width + e];
}
