// The inspection that follows each factorization.
#pragma once
#include "common/findings.cuh"
#include "factor/kind.cuh"

// Reports a pivot that broke down or was replaced, and gives its candidate for the findings' `weakest`.
DEVICE Offset inspect_pivot(const Plan& plan, Index j, Findings* findings) {
    const double pivot = KIND == CHOLESKY ? real(plan.pivots[j]) : size_of(plan.pivots[j]);
    if (KIND == CHOLESKY && !(pivot > 0)) {
        atomicMin(&findings->breakdown, j);
        return ~0ull;
    }
    if (pivot < Real(plan.floor.tiny)) atomicAdd(&findings->replaced, 1u);
    const unsigned bits = magnitude_bits(KIND == CHOLESKY ? pivot / diagonal_size(plan, j) : pivot);
    return Offset(bits < INFINITE_BITS ? bits : 0) << 32 | j;
}

// Fills in the findings about the values and the pivots, by the rules of src/cpu/fronts/inspect.rs. The plan must point
// to the unscaled values. Only the first `untorn` columns have values of the caller's. Four lanes own a pivot column.
// Launch: 256 threads.
KERNEL(256) inspect(Plan plan, Index size, Index untorn, double rounding, double asymmetry, Findings* findings) {
    // All blocks lower the same minimum, so each finds its own first.
    __shared__ Offset weakest;
    if (threadIdx.x == 0) weakest = ~0ull;
    __syncthreads();
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j < min(size, untorn)) inspect_column(plan, j, {KIND == LU, KIND != SYMMETRIC}, rounding, asymmetry, findings);
    const Offset weakness = j < size && threadIdx.x % 4 == 0 ? inspect_pivot(plan, j, findings) : ~0ull;
    // A stale read costs only a needless atomic.
    if (weakness < findings->weakest) atomicMin(&weakest, weakness);
    __syncthreads();
    if (threadIdx.x == 0 && weakest != ~0ull) atomicMin(&findings->weakest, weakest);
}

// Looks for values that are not finite, where the fronts do not hold them all. A thread owns a slot. Launch: 256
// threads.
KERNEL(256) inspect_slots(const T* values, Index slots, Findings* findings) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot >= slots) return;
    if (magnitude_bits(modulus(widen(values[slot]))) >= INFINITE_BITS) atomicMin(&findings->not_finite, slot);
}
