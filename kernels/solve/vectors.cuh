// The vectors of a solve.
//
// The right-hand sides of a group are interleaved, so that a row of a vector is WIDTH adjacent elements. A group's
// rows are x (b on the way up the tree, the solution on the way down), then y = L \ b, then in a narrow solve z, which
// is what the inverse of a diagonal block is multiplied by, and then the rows that fronts pass to their parents. A
// solve in tiers keeps b after those.
#pragma once
#include "common/front.cuh"

struct alignas(WIDTH * sizeof(T) < 16 ? sizeof(T) : 16) Row {
    T at[WIDTH];
};

struct Vectors {
    Row* rows;
    Index size;    // the number of rows in x, and in y
    Index stride;  // the distance in Rows from one group to the next
    const Index* idle;
    Index pitch;  // the distance in Rows from one row of a group to the next
    Index unused;
};

// The two factors of A = L Rᴴ, or those of Aᴴ. Plain products read L's panels, and adjoint products R's.
struct Sides {
    const T *left, *right;
    const T* signs;  // if not null, R's columns are those of `right` times the signs of these pivots
    int conjugate;   // R is the conjugate of `right`
    int grain;       // G is block triangular with diagonal blocks of this size: 1, or TILE with pivoting
};

DEVICE Row* group_rows(const Vectors& vectors) { return vectors.rows + Offset(blockIdx.y) * vectors.stride; }
