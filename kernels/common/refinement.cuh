// The rule for when iterative refinement goes on. The host has the same rule in src/numeric/accuracy.rs.
#pragma once
#include "common/element.cuh"

struct RefinementRule {
    double target;     // an error of at most this needs no further step
    double tolerance;  // an error of at most this is acceptable, so the first stall ends refinement
    Index least_steps, most_steps;
    Index patience;  // the number of stalls in a row that ends refinement while the error is above the tolerance
};

// The state of one refinement. A pass stalls if it fails to halve the smallest error so far.
struct Refinement {
    Index stalls = 0;
    double best = magnitude_of(INFINITE_BITS);

    // Records the backward error after `step` corrections, and says whether to make another. With `insist`, the first
    // answer is corrected however small its error. With `rough`, reaching the target is no reason to stop.
    DEVICE bool goes_on(const RefinementRule& rule, Index step, double error, bool insist = false, bool rough = false) {
        stalls = error <= best / 2 ? 0 : stalls + 1;
        // Errors are measured as magnitude_bits, so this minimum is exact. With fmin the batch kernel spills more.
        best = magnitude_of(min(magnitude_bits(best), magnitude_bits(error)));
        if (step == rule.most_steps || magnitude_bits(error) >= INFINITE_BITS) return false;
        if (step < rule.least_steps || (step == 0 && insist)) return true;
        const bool reached = error <= rule.target && !rough;
        return !reached && stalls < (error <= rule.tolerance ? 1 : rule.patience);
    }
};
