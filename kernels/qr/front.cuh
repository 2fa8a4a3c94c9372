// The fronts of a QR factorization as kernels see them. src/symbolic/qr/plan.rs explains the lists.
#pragma once
#include "common/ptx.cuh"

// A large front's Householder reflectors are grouped in panels of this many. A panel's product is I − V T Vᴴ, with a
// triangular matrix T.
constexpr int PANEL = 32;

struct Front {
    Offset offset, rows_at, cols_at;
    Index rows, cols, pivots;
    Index parent, first_child, children;
};

// One block's task: a front and, for a large one, some of its columns.
struct Task {
    Index front;
    Index col;       // the first column that the block owns
    Index triangle;  // the index of the panel's T, or of the front's first T if the task is a whole front
};

// The first argument of the kernels that work on fronts.
struct Plan {
    const Front* fronts;
    const Index *row_ids, *parent_rows;
    const Index *columns, *parent_columns, *stairs;
    T* arena;
    Real* taus;
    T* triangles;
};

// One vector for each right-hand side. A row of the grid owns one.
struct Vectors {
    T* data;
    Offset stride;
};

DEVICE T* own(const Vectors& vectors) { return vectors.data + blockIdx.y * vectors.stride; }

DEVICE int reflectors(const Front& front) { return min(front.rows, front.cols); }

DEVICE T* column(const Plan& plan, const Front& front, int j) {
    return plan.arena + front.offset + Offset(j) * front.rows;
}

// The reflectors of the panel that starts at column `first`.
struct Panel {
    const T* corner;
    Offset stride;
    int width, height;

    DEVICE Panel(const Plan& plan, const Front& front, int first)
        : corner(column(plan, front, first) + first), stride(front.rows), width(min(PANEL, reflectors(front) - first)) {
        height = max(int(plan.stairs[front.cols_at + first + width - 1]) - first, width);
    }

    // V(i, k), which is zero outside the panel.
    DEVICE T at(int i, int k) const {
        if (k >= width || i >= height || i < k) return T{};
        return i == k ? from_real(1) : corner[i + k * stride];
    }
};

template <class R> DEVICE R from_lane(R x, int lane) { return __shfl_sync(ALL_LANES, x, lane); }
template <class R> DEVICE Complex<R> from_lane(Complex<R> z, int lane) {
    return {from_lane(z.re, lane), from_lane(z.im, lane)};
}
