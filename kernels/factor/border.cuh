// The kernels that get a Schur complement from a factorization with a border, the unknowns that are left uneliminated.
// `Border` in src/backend explains the method. Launch: 256 threads.
#pragma once
#include "common/findings.cuh"

// The place of a matrix entry that couples an interior unknown with one of the border.
struct Coupling {
    Index slot, row, col;
};

// Writes the couplings into the matrix's values, scaled unless `rows` is null. If `given` is null it writes zeros. A
// thread owns a coupling.
KERNEL(256)
place_couplings(const Coupling* couplings, const T* given, const double* rows, const double* cols, T* values,
                Index count) {
    const Index e = blockIdx.x * 256 + threadIdx.x;
    if (e >= count) return;
    const Coupling at = couplings[e];
    const T value = given ? given[e] : T{};
    values[at.slot] = rows ? narrow(widen(value) * rows[at.row] * cols[at.col]) : value;
}

// Sums the contribution blocks of the border front's children into the square matrix `update`, and sets the border
// front to the factor of an identity matrix. A block owns a column.
KERNEL(256) take_update(Plan plan, Index border, Mirror mirror, T* update) {
    const Front front = plan.fronts[border];
    const int size = front.pivots, col = blockIdx.x;
    Plan other = plan;
    other.arena += plan.right;
    for (int i = threadIdx.x; i < size; i += 256) {
        const Offset at = front.panel + i + Offset(col) * front.panel_stride;
        plan.arena[at] = other.arena[at] = from_real(i == col);
        if (i < col) continue;
        const T lower = children_sum(plan, front, i, col), upper = children_sum(other, front, i, col);
        update[col + Offset(i) * size] = mirror.conjugate ? conj(upper) : upper;
        update[i + Offset(col) * size] = lower;
    }
    if (threadIdx.x == 0) plan.pivots[front.first + col] = from_real(1);
}

// Zeroes the panels' rows for the border, whose unknowns are those from `first` on. A block owns one column of tiles of
// a panel, and a row of the grid owns a side.
KERNEL(256) clear_border_rows(Plan both, const Tile* tiles, Index first) {
    const Plan plan = own_side(both);
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    const Index left = tile.col * TILE, right = min(left + TILE, front.pivots);
    for (Index i = threadIdx.x; i < front.updates; i += 256) {
        if (plan.rows[front.rows_at + i] < first) continue;
        T* row = plan.arena + front.panel + front.pivots + i;
        for (Index j = left; j < right; j++) row[Offset(j) * front.panel_stride] = T{};
    }
}
