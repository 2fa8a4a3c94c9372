// The matrix's values on their way into a factorization, and the verdict on them after it.
#pragma once
#include "front.cuh"
#include "kind.cuh"

constexpr Index MIRRORED = 0x80000000u;

// Sums the caller's values into their slots, in the caller's order. A thread owns a slot.
// A mirrored value's real and imaginary parts are multiplied by the two signs.
KERNEL(256) gather_values(const Index* offsets, const Index* sources, const T* given, T* values, Index slots,
                          int real_sign, int imaginary_sign) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot >= slots) return;
    T sum{};
    for (Index s = offsets[slot]; s < offsets[slot + 1]; s++) {
        T value = given[sources[s] & ~MIRRORED];
        if (sources[s] & MIRRORED) value = (real_sign == imaginary_sign ? value : conj(value)) * Real(real_sign);
        sum = sum + value;
    }
    values[slot] = sum;
}

// Each field is a minimum, and all ones if there is nothing to report. It mirrors src/cuda/factors.rs.
struct Findings {
    Offset weakest;  // magnitude_bits of the relative pivot, above the column
    Index not_finite, not_symmetric;  // slots
    Index breakdown;                  // a column
    Index inexact;                    // a column
};

// Finds what `Findings` lists, by the rules of src/cpu/inspect.rs. Four lanes own a pivot column.
// The plan's values are the unscaled ones here.
KERNEL(256) inspect(Plan plan, Index size, double rounding, double asymmetry, Findings* findings) {
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j >= size) return;
    const Index begin = plan.entry_offsets[j], end = plan.entry_offsets[j + 1];
    const double diagonal = modulus(widen(value_at(plan, plan.entries[begin].lower)));
    for (Index e = begin + threadIdx.x % 4; e < end; e += 4) {
        const Entry entry = plan.entries[e];
        const Wide lower = widen(value_at(plan, entry.lower)), upper = widen(value_at(plan, entry.upper));
        if (magnitude_bits(modulus(lower)) >= INFINITE_BITS) atomicMin(&findings->not_finite, entry.lower);
        if (magnitude_bits(modulus(upper)) >= INFINITE_BITS) atomicMin(&findings->not_finite, entry.upper);
        if (KIND == LU) continue;
        const double difference = modulus(lower - (KIND == SYMMETRIC ? upper : conj(upper)));
        const double scale = fmax(diagonal, modulus(lower));
        if (difference > rounding * scale && j < findings->inexact) atomicMin(&findings->inexact, j);
        if (difference > asymmetry * scale) atomicMin(&findings->not_symmetric, min(entry.lower, entry.upper));
    }
    if (threadIdx.x % 4 != 0) return;
    const double pivot = KIND == CHOLESKY ? real(plan.pivots[j]) : size_of(plan.pivots[j]);
    if (KIND == CHOLESKY && !(pivot > 0)) {
        atomicMin(&findings->breakdown, j);
        return;
    }
    const unsigned bits = magnitude_bits(KIND == CHOLESKY ? pivot / diagonal : pivot);
    const Offset weakness = Offset(bits < INFINITE_BITS ? bits : 0) << 32 | j;
    // A stale read costs only a needless atomic.
    if (weakness < findings->weakest) atomicMin(&findings->weakest, weakness);
}
