// The inspection that follows each factorization.
#pragma once
#include "common/findings.cuh"
#include "factor/kind.cuh"

// Fills in the findings about the values and the pivots, by the rules of src/cpu/fronts/inspect.rs. The plan must point
// to the unscaled values. Only the first `untorn` columns have values of the caller's. Four lanes own a pivot column.
// Launch: 256 threads.
KERNEL(256) inspect(Plan plan, Index size, Index untorn, double rounding, double asymmetry, Findings* findings) {
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j >= size) return;
    if (j < untorn) inspect_column(plan, j, {KIND == LU, KIND != SYMMETRIC}, rounding, asymmetry, findings);
    if (threadIdx.x % 4 != 0) return;
    const double pivot = KIND == CHOLESKY ? real(plan.pivots[j]) : size_of(plan.pivots[j]);
    if (KIND == CHOLESKY && !(pivot > 0)) {
        atomicMin(&findings->breakdown, j);
        return;
    }
    if (pivot < Real(plan.floor.tiny)) atomicAdd(&findings->replaced, 1u);
    const unsigned bits = magnitude_bits(KIND == CHOLESKY ? pivot / diagonal_size(plan, j) : pivot);
    const Offset weakness = Offset(bits < INFINITE_BITS ? bits : 0) << 32 | j;
    // A stale read costs only a needless atomic.
    if (weakness < findings->weakest) atomicMin(&findings->weakest, weakness);
}

// Looks for values that are not finite, where the fronts do not hold them all. A thread owns a slot. Launch: 256 threads.
KERNEL(256) inspect_slots(const T* values, Index slots, Findings* findings) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot >= slots) return;
    if (magnitude_bits(modulus(widen(values[slot]))) >= INFINITE_BITS) atomicMin(&findings->not_finite, slot);
}
