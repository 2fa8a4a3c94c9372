// The plan of a QR factorization as kernels see it. src/symbolic/qr/plan.rs explains its lists.
#pragma once
#include "common/ptx.cuh"

// A large front's reflectors go in panels of this many, each I − V T Vᴴ.
constexpr int PANEL = 32;

struct Front {
    Offset offset, rows_at, cols_at;
    Index rows, cols, pivots;
    Index parent, first_child, children;
};

// One block's task. It mirrors src/cuda/qr/schedule.rs.
struct Task {
    Index front;
    Index col;       // the first column that the block owns
    Index triangle;  // the number of the panel's T, or of the front's first
};

// It mirrors src/cuda/qr/fronts.rs.
struct Plan {
    const Front* fronts;
    const Index *row_ids, *parent_rows;
    const Index *columns, *parent_columns, *stairs;
    T* arena;
    Real* taus;
    T* triangles;
};

// A vector for each right-hand side, and so for each row of the grid.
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
