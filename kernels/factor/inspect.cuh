// The inspection that follows each factorization.
#pragma once
#include "common/findings.cuh"
#include "factor/kind.cuh"

// Fills in the findings about the values and the pivots, by the rules of src/cpu/fronts/inspect.rs. The plan must point
// to the unscaled values. Four lanes own a pivot column. Launch: 256 threads.
KERNEL(256) inspect(Plan plan, Index size, double rounding, double asymmetry, Findings* findings) {
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j >= size) return;
    inspect_column(plan, j, {KIND == LU, KIND != SYMMETRIC}, rounding, asymmetry, findings);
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
