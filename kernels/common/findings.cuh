// What a factorization finds out about the matrix, and the checks of its values for NaN, infinity and asymmetry.
#pragma once
#include "common/front.cuh"
#include "common/gather.cuh"

// Each field is a minimum that threads lower atomically, and is all ones if there is nothing to report. `Findings` in
// src/backend says what the fields mean.
struct Findings {
    Offset weakest;  // the magnitude_bits of the smallest relative pivot in the upper half, and its column in the lower
    Index not_finite, not_symmetric;  // slots
    Index breakdown;                  // a column
    Index inexact;                    // a column
    Index imprecise;
    Index replaced;  // not a minimum: one less than the number of replaced pivots
};

// How a kind of factorization relates the two triangles, for the kernels that are not compiled for one kind.
struct Mirror {
    int none;       // the triangles are unrelated, as for LU
    int conjugate;  // each is the conjugate transpose of the other, and not the plain transpose
};

DEVICE double diagonal_size(const Plan& plan, Index j) {
    return modulus(widen(value_at(plan, plan.entries[plan.entry_offsets[j]].lower)));
}

// Looks for values of pivot column j that are not finite or not symmetric, by the rules of src/cpu/fronts/inspect.rs.
// Four adjacent lanes share the column.
DEVICE void inspect_column(const Plan& plan, Index j, Mirror mirror, double rounding, double asymmetry,
                           Findings* findings) {
    const double diagonal = diagonal_size(plan, j);
    const Index end = plan.entry_offsets[j + 1];
    // The loop has no side effects, so the loads of several rounds overlap.
    Index not_finite = NONE, not_symmetric = NONE;
    bool inexact = false;
#pragma unroll 4
    for (Index e = plan.entry_offsets[j] + threadIdx.x % 4; e < end; e += 4) {
        const Entry entry = plan.entries[e];
        const Wide lower = widen(value_at(plan, entry.lower)), upper = widen(value_at(plan, entry.upper));
        if (magnitude_bits(modulus(lower)) >= INFINITE_BITS) not_finite = min(not_finite, entry.lower);
        if (magnitude_bits(modulus(upper)) >= INFINITE_BITS) not_finite = min(not_finite, entry.upper);
        const double difference = mirror.none ? 0 : modulus(lower - (mirror.conjugate ? conj(upper) : upper));
        const double scale = fmax(diagonal, modulus(lower));
        inexact |= difference > rounding * scale;
        if (difference > asymmetry * scale) not_symmetric = min(not_symmetric, min(entry.lower, entry.upper));
    }
    if (not_finite != NONE) atomicMin(&findings->not_finite, not_finite);
    if (inexact && j < findings->inexact) atomicMin(&findings->inexact, j);
    if (not_symmetric != NONE) atomicMin(&findings->not_symmetric, not_symmetric);
}
