// The faults of a matrix's values.
#pragma once
#include "common/front.cuh"
#include "common/gather.cuh"

// Each field is a minimum, and all ones if there is nothing to report. It mirrors src/cuda/factors.rs.
struct Findings {
    Offset weakest;  // magnitude_bits of the relative pivot, above the column
    Index not_finite, not_symmetric;  // slots
    Index breakdown;                  // a column
    Index inexact;                    // a column
    Index imprecise, unused;
};

// How a kind of factorization relates the two triangles, for the kernels that are not compiled for one kind.
struct Mirror {
    int none, conjugate;
};

DEVICE double diagonal_size(const Plan& plan, Index j) {
    return modulus(widen(value_at(plan, plan.entries[plan.entry_offsets[j]].lower)));
}

// Finds the faults of the values in a pivot column, which four lanes own, by the rules of src/cpu/inspect.rs.
DEVICE void inspect_column(const Plan& plan, Index j, Mirror mirror, double rounding, double asymmetry,
                           Findings* findings) {
    const double diagonal = diagonal_size(plan, j);
    for (Index e = plan.entry_offsets[j] + threadIdx.x % 4; e < plan.entry_offsets[j + 1]; e += 4) {
        const Entry entry = plan.entries[e];
        const Wide lower = widen(value_at(plan, entry.lower)), upper = widen(value_at(plan, entry.upper));
        if (magnitude_bits(modulus(lower)) >= INFINITE_BITS) atomicMin(&findings->not_finite, entry.lower);
        if (magnitude_bits(modulus(upper)) >= INFINITE_BITS) atomicMin(&findings->not_finite, entry.upper);
        if (mirror.none) continue;
        const double difference = modulus(lower - (mirror.conjugate ? conj(upper) : upper));
        const double scale = fmax(diagonal, modulus(lower));
        if (difference > rounding * scale && j < findings->inexact) atomicMin(&findings->inexact, j);
        if (difference > asymmetry * scale) atomicMin(&findings->not_symmetric, min(entry.lower, entry.upper));
    }
}
