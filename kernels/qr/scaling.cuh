// Scales the caller's values into M and scatters M into its fronts, by the rules of src/cpu/qr/scale.rs. The kernels
// run in the order written. Launch: 256 threads.
#pragma once
#include "qr/lines.cuh"

// The values of `Equilibration` in src/backend/qr.
enum { UNIFORM, COLUMNS, BOTH };

// What scaling finds. Both fields start as zero.
struct Inspection {
    unsigned not_finite;  // the complement of the first slot that holds NaN or infinity
    unsigned largest;     // the largest norm of a column, as magnitude_bits
};

// The power of two that brings a norm to between 1 and 2, as far as that is in range.
DEVICE double power_below(double norm) {
    const int exponent = min(max(int(magnitude_bits(norm) >> 20), 1), 2045);
    return norm == 0 ? 1 : magnitude_of(unsigned(2046 - exponent) << 20);
}

// Copies the caller's values from their slots into M, and looks for any that is not finite. A thread owns an entry.
KERNEL(256) take_values(Matrix m, const T* given, const Index* slots, Index count, int adjoint, Inspection* found) {
    const Index entry = blockIdx.x * 256 + threadIdx.x;
    if (entry >= count) return;
    const T value = given[slots[entry]];
    m.values[entry] = adjoint ? conj(value) : value;
    if (magnitude_bits(modulus(widen(value))) >= INFINITE_BITS) atomicMax(&found->not_finite, ~slots[entry]);
}

// Chooses the rows' scales and stores their scaled norms. Threads own the rows as sum_lines assigns them.
KERNEL(256) scale_rows(Matrix m, int equilibration) {
    sum_lines<true>(
        m.rows, [&](Sums<true>& sums, Index entry, Index) { sums.add(Wide{}, modulus(widen(m.values[entry]))); },
        [&](Index i, const Sums<true>& sums) {
            m.scales[i] = equilibration == BOTH ? power_below(sums.size) : 1;
            m.norms[i] = sums.size * m.scales[i];
        });
}

// Finds the columns' norms under the rows' scales, and the largest. Threads own the columns as sum_lines assigns them.
KERNEL(256) size_columns(Matrix m, Inspection* found) {
    Maximum largest;
    sum_lines<true>(
        m.cols,
        [&](Sums<true>& sums, Index entry, Index i) {
            sums.add(Wide{}, modulus(widen(m.values[entry])) * m.scales[i]);
        },
        [&](Index j, const Sums<true>& sums) { largest.raise(m.norms[m.rows.count + j] = sums.size); });
    largest.publish(&found->largest);
}

// Chooses the columns' scales and scales their norms. A thread owns a column.
KERNEL(256) scale_columns(Matrix m, int equilibration, const Inspection* found) {
    const Index j = blockIdx.x * 256 + threadIdx.x, at = m.rows.count + j;
    if (j >= m.cols.count) return;
    m.scales[at] = power_below(equilibration == UNIFORM ? magnitude_of(found->largest) : m.norms[at]);
    m.norms[at] *= m.scales[at];
}

// Scales M's values and, unless `arena` is null, copies them to their targets in the fronts. A thread owns an entry of
// the transpose.
KERNEL(256) scale_entries(Matrix m, Index count, const Offset* targets, T* arena) {
    const Index at = blockIdx.x * 256 + threadIdx.x;
    if (at >= count) return;
    const Index entry = m.cols.entries[at];
    const Wide by_row = widen(m.values[entry]) * m.scales[m.cols.indices[at]];
    m.values[entry] = narrow(by_row * m.scales[m.rows.count + m.rows.indices[entry]]);
    if (arena) arena[targets[entry]] = m.values[entry];
}
