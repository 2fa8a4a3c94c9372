// Decisions on the device: when to stop refining, and what went wrong first, by the rules of src/cpu/ledger.rs.
// Launch: one warp. The structures mirror src/cuda/ledger.rs.
#pragma once
#include "check/measures.cuh"
#include "common/findings.cuh"
#include "common/refinement.cuh"

enum { NO_FAULT, FACTORS, RIGHT_SIDE_NOT_FINITE, OUT_OF_RANGE, INACCURATE, UNEXPLAINED };

// All zeros is an empty ledger. Calls count from 1 here.
struct Ledger {
    Offset failed, doubted, refactored;
    Findings refused, latest;
    double error, worst, worst_normwise;
    Index fault, row, col, excused;
    Index most_steps, least_steps_inverted;
};

// The state of the refinement under way. Its later passes do nothing once `idle` is set.
struct Steering {
    Index idle, stalls;
    double best;
};

struct Rule {
    Offset call;
    double tolerance, refine_above, limit, leftover;
    Index size, first_col, count, least_steps, most_steps;
    unsigned short pivoted, mixed;
};

// The number of stalls in a row after which a solver stops refining an answer that is above the tolerance.
constexpr Index PATIENCE = 2;

DEVICE double unexplained(const unsigned* measures) {
    const double residual = magnitude_of(measures[SCALED_RESIDUAL]);
    return residual == 0 ? 0 : residual / magnitude_of(measures[SCALED_RIGHT_SIDE]);
}

KERNEL(32) record_factors(Offset call, double weak, const Findings* findings, Ledger* ledger) {
    if (threadIdx.x != 0) return;
    const Findings found = *findings;
    ledger->latest = found;
    ledger->refactored = call;
    if ((found.not_finite & found.not_symmetric & found.breakdown & found.imprecise) != NONE) {
        if (!ledger->failed) ledger->failed = call, ledger->fault = FACTORS, ledger->refused = found;
    } else if (magnitude_of(unsigned(found.weakest >> 32)) <= weak && !ledger->doubted) {
        ledger->doubted = call;
    }
}

// Follows each pass of the trial of factors in single precision.
KERNEL(32) steer_trial(Index step, Index most_steps, double leftover, double tiny, const unsigned* measures,
                       Findings* findings, Steering* steering) {
    if (threadIdx.x != 0 || (step > 0 && steering->idle)) return;
    const double left = unexplained(measures);
    const bool hopeless = !(left < 1e300) || magnitude_of(unsigned(findings->weakest >> 32)) < tiny;
    steering->idle = hopeless || left <= leftover || step == most_steps;
    if (steering->idle && (hopeless || left > leftover)) findings->imprecise = 0;
}

// Follows each pass of a solve, and records the last. A lane owns a column.
KERNEL(32) steer_solve(Rule rule, Index step, const unsigned* all, Columns b, const Findings* findings,
                       Steering* steering, Ledger* ledger) {
    if (step > 0 && steering->idle) return;
    Refinement refinement = step > 0 ? Refinement{steering->stalls, steering->best} : Refinement{};
    const Index col = min(threadIdx.x, rule.count - 1);
    const unsigned* own = all + col * MEASURES;
    const auto measure = [own](int which) { return magnitude_of(own[which]); };
    const bool unstable = rule.pivoted || rule.mixed || findings->inexact != NONE, first_failure = !ledger->failed;

    const double error = magnitude_of(most_over_warp(own[COMPONENTWISE]));
    const bool excused = most_over_warp(unstable && measure(STRICT) > rule.limit);
    const bool loose = most_over_warp(unexplained(own) > rule.leftover);
    const RefinementRule when{rule.refine_above, rule.tolerance, rule.least_steps, rule.most_steps, PATIENCE};
    const bool done = !refinement.goes_on(when, step, error, excused, rule.mixed && (loose || excused));

    const bool out_of_range = max(own[SOLUTION], own[RESIDUAL]) >= INFINITE_BITS || (!own[SOLUTION] && own[RIGHT_SIDE]);
    const Index fault = own[RIGHT_SIDE] >= INFINITE_BITS                ? RIGHT_SIDE_NOT_FINITE
                        : out_of_range                                  ? OUT_OF_RANGE
                        : !(measure(COMPONENTWISE) <= rule.tolerance)   ? INACCURATE
                        : unexplained(own) >= 1                         ? UNEXPLAINED
                                                                        : NO_FAULT;
    const Index first_faulty = ~most_over_warp(fault ? ~col : 0u);
    const double bound = measure(MATRIX) * measure(SOLUTION) + measure(RIGHT_SIDE);
    const unsigned normwise = most_over_warp(own[RESIDUAL] ? magnitude_bits(measure(RESIDUAL) / bound) : 0u);
    __syncthreads();

    if (threadIdx.x == 0) *steering = {done, refinement.stalls, refinement.best};
    if (done && threadIdx.x == 0) {
        ledger->worst = magnitude_of(max(magnitude_bits(ledger->worst), magnitude_bits(error)));
        ledger->worst_normwise = magnitude_of(max(magnitude_bits(ledger->worst_normwise), normwise));
        ledger->most_steps = max(ledger->most_steps, step);
        if (error > 0) ledger->least_steps_inverted = max(ledger->least_steps_inverted, ~step);
        if ((loose || excused) && !ledger->doubted) ledger->doubted = rule.call;
        ledger->excused |= excused;
    }
    if (!done || !first_failure || threadIdx.x != first_faulty) return;
    Index row = 0;
    if (fault == RIGHT_SIDE_NOT_FINITE)
        while (row + 1 < rule.size && magnitude_bits(modulus(widen(b.data[row + col * b.stride]))) < INFINITE_BITS) row++;
    ledger->failed = rule.call, ledger->fault = fault, ledger->error = measure(COMPONENTWISE);
    ledger->row = row, ledger->col = rule.first_col + col;
}
