// The plan as kernels see it, and assembly from a front's children. The structures mirror src/cuda/tables.rs.
#pragma once
#include "common/ptx.cuh"

// The side of the tiles that large fronts are cut into.
constexpr int TILE = 64;

// It mirrors src/symbolic/plan.rs.
constexpr Index MAX_CHILDREN = 8;

// For A = L Rᴴ, a factorized panel holds L below the diagonal. On and above it, within each diagonal block that is
// inverted, it holds G = inverse(R)ᴴ, which turns the triangular solves into products. With pivoting the diagonal is
// one of whole tiles, since their permutations are part of G. R's panels are the same with L and R exchanged.
struct Front {
    Offset panel, block;  // in the arena
    Offset rows_at;       // in Plan::rows
    Offset sources_at;    // in Plan::sources, where those of siblings adjoin
    Index first, pivots, updates;
    Index panel_stride, block_stride, strip_width;
    Index first_child, children;
    Index work;  // the row of the solve's vectors where this front's update rows are kept
    Index unused;
};

struct Entry {
    Index row, lower, upper;
};

// One block's task: a front and, for a large one, a tile of it.
struct Tile {
    Index front;
    unsigned short row, col;
};

struct Plan {
    const Front* fronts;
    const Index* rows;   // each front's update rows
    const int* sources;  // for each row of a front's parent, the row of its block that lands there, or -1
    const Index* entry_offsets;
    const Entry* entries;
    const T* values;
    T* arena;
    T* pivots;
    long long right;  // from the arena to that of R and of the blocks' upper triangles: 0 except for LU
};

// The plan as the block's row of the grid sees it. LU has a second row, which does for Aᴴ = R Lᴴ what the first does.
DEVICE Plan own_side(Plan plan) {
    if (blockIdx.y == 1) plan.arena += plan.right, plan.right = -plan.right;
    return plan;
}

DEVICE T value_at(const Plan& plan, Index slot) { return slot == NONE ? T{} : plan.values[slot]; }

// A contribution block is up to four strips, each stored from its first diagonal entry down.
DEVICE Index strip_top(const Front& front, Index col) {
    const Index width = front.strip_width;
    return width * ((col >= width) + (col >= 2 * width) + (col >= 3 * width));
}

// Where row 0 of a column of the block would be.
DEVICE T* block_column(const Plan& plan, const Front& front, Index col) {
    const Index top = strip_top(front, col);
    return plan.arena + front.block + Offset(col) * front.block_stride -
           Offset(top) * (col + 1 - (top + front.strip_width) / 2);
}

// a[p][q] += what the children's blocks hold for (row[p], col[q]) of the front, on and below its diagonal.
// Gathering child by child needs no atomics and always adds in the same order.
template <int ROWS, int COLS>
DEVICE void add_children(const Plan& plan, const Front& front, const int (&row)[ROWS], const int (&col)[COLS],
                         T (&a)[ROWS][COLS]) {
    const int size = front.pivots + front.updates;
    for (Index c = 0; c < front.children; c++) {
        const Front child = plan.fronts[front.first_child + c];
        const int* sources = plan.sources + child.sources_at;
        int from_row[ROWS], from_col[COLS];
#pragma unroll
        for (int p = 0; p < ROWS; p++) from_row[p] = row[p] < size ? sources[row[p]] : -1;
#pragma unroll
        for (int q = 0; q < COLS; q++) from_col[q] = col[q] < size ? sources[col[q]] : -1;
#pragma unroll
        for (int q = 0; q < COLS; q++) {
            const T* column = block_column(plan, child, max(from_col[q], 0));
#pragma unroll
            for (int p = 0; p < ROWS; p++) {
                const bool stored = from_col[q] >= 0 && from_row[p] >= from_col[q];
                a[p][q] = a[p][q] + (stored ? column[from_row[p]] : T{});
            }
        }
    }
}
