// The witness r for factors that give only x. src/cuda/qr/library.rs explains it. Launch: as in qr/check.cuh.
#pragma once
#include "qr/check.cuh"

// Moves r back into the step, which makes that b − M x, and copies it for a solver that overwrites its input.
// A thread owns a row.
KERNEL(256) recall_witness(Matrix m, System system, Vectors copies) {
    const Index i = first_place();
    if (i >= m.rows.count) return;
    own(copies)[i] = own(system.step)[i] = own(system.step)[i] + own(system.solution)[i];
    own(system.solution)[i] = T{};
}

// Takes M times the columns' part of the step out of its rows' part.
KERNEL(256) leave_witness(Matrix m, System system) {
    T* step = own(system.step);
    sum_lines<false>(
        m.rows,
        [&](Sums<false>& sums, Index entry, Index j) { sums.add(widen(m.values[entry]) * widen(step[m.rows.count + j]), 0); },
        [&](Index i, const Sums<false>& sums) { step[i] = narrow(widen(step[i]) - sums.product); });
}
