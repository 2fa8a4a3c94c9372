// Keeps the residual vector r of the augmented system for cuSOLVER's QR, which gives only x. src/cuda/cusolver/qr.rs
// explains how. Launch: 256 threads, and a row of the grid for each right-hand side.
#pragma once
#include "qr/check.cuh"

// Adds r to the rows' part of the step, which turns f into b − M x, and clears r. It also copies the result, since
// cuSOLVER overwrites its input. A thread owns a row.
KERNEL(256) restore_residual(Matrix m, System system, Vectors copies) {
    const Index i = first_place();
    if (i >= m.rows.count) return;
    own(copies)[i] = own(system.step)[i] = own(system.step)[i] + own(system.solution)[i];
    own(system.solution)[i] = T{};
}

// Subtracts M times the columns' part of the step from its rows' part, which leaves the new r there. Threads own the
// rows as sum_lines assigns them.
KERNEL(256) update_residual(Matrix m, System system) {
    T* step = own(system.step);
    sum_lines<false>(
        m.rows,
        [&](Sums<false>& sums, Index entry, Index j) {
            sums.add(widen(m.values[entry]) * widen(step[m.rows.count + j]), 0);
        },
        [&](Index i, const Sums<false>& sums) { step[i] = narrow(widen(step[i]) - sums.product); });
}
