// The decisions of enqueued calls, which the device takes so that the host need not wait: when to stop refining, and
// which call failed first. They go into a call log, by the rules of src/backend/call_log.rs. The structures mirror
// src/cuda/check/call_log.rs. Launch: one warp.
#pragma once
#include "check/measures.cuh"
#include "common/findings.cuh"
#include "common/refinement.cuh"

enum { NO_FAULT, FACTORS, RIGHT_SIDE_NOT_FINITE, OUT_OF_RANGE, INACCURATE, LARGE_RESIDUAL };

// What is kept of enqueued calls until the host reads it. All zeros is an empty log, so calls count from 1.
struct CallLog {
    // The first call that failed, the first after which the factors need a probe, and the last factorization.
    Offset failed, needs_probe, refactored;
    Findings refused, latest;  // the findings of the factorization that failed, and those of the last one
    double error, worst, worst_normwise;
    Index fault, row, col, relaxed;
    Index most_steps, least_steps_inverted;  // the least is kept as its complement, so that zero means none
};

// The state of the refinement under way. Its later passes do nothing once `idle` is set.
struct Steering {
    Index idle, stalls;
    double best;
};

// How one set of right-hand sides is refined and judged. `Rule` in src/backend says what the fields mean.
struct Rule {
    Offset call;
    double tolerance, refine_above, limit, large_residual;
    Index size, first_col, count, least_steps, most_steps;
    unsigned short pivoted, mixed;
};

// The number of stalls in a row after which a solver stops refining an answer that is above the tolerance.
constexpr Index PATIENCE = 2;

// ‖r‖ / ‖b‖, with the rows scaled as in the equilibrated matrix.
DEVICE double relative_residual(const unsigned* measures) {
    const double residual = magnitude_of(measures[SCALED_RESIDUAL]);
    return residual == 0 ? 0 : residual / magnitude_of(measures[SCALED_RIGHT_SIDE]);
}

// Logs a factorization's findings. After a pivot of at most `weak`, the factors need a probe. Thread 0 does it all.
KERNEL(32) record_factors(Offset call, double weak, const Findings* findings, CallLog* log) {
    if (threadIdx.x != 0) return;
    const Findings found = *findings;
    log->latest = found;
    log->refactored = call;
    if ((found.not_finite & found.not_symmetric & found.breakdown & found.imprecise) != NONE) {
        if (!log->failed) log->failed = call, log->fault = FACTORS, log->refused = found;
    } else if (magnitude_of(unsigned(found.weakest >> 32)) <= weak && !log->needs_probe) {
        log->needs_probe = call;
    }
}

// Runs after each pass of the test solve with single-precision factors, and ends it once the relative residual reaches
// the target. If it never does, or a pivot is under `tiny`, the factors are marked as imprecise. Thread 0 does it all.
KERNEL(32) steer_test_solve(Index step, Index most_steps, double target, double tiny, const unsigned* measures,
                            Findings* findings, Steering* steering) {
    if (threadIdx.x != 0 || (step > 0 && steering->idle)) return;
    const double residual = relative_residual(measures);
    const bool hopeless = !(residual < 1e300) || magnitude_of(unsigned(findings->weakest >> 32)) < tiny;
    steering->idle = hopeless || residual <= target || step == most_steps;
    if (steering->idle && (hopeless || residual > target)) findings->imprecise = 0;
}

// Runs after each pass of a solve, decides whether refinement goes on, and logs the last pass. A lane owns a column.
KERNEL(32) steer_solve(Rule rule, Index step, const unsigned* all, Columns b, const Findings* findings,
                       Steering* steering, CallLog* log) {
    if (step > 0 && steering->idle) return;
    Refinement refinement = step > 0 ? Refinement{steering->stalls, steering->best} : Refinement{};
    const Index col = min(threadIdx.x, rule.count - 1);
    const unsigned* own = all + col * MEASURES;
    const auto measure = [own](int which) { return magnitude_of(own[which]); };
    const bool unstable = rule.pivoted || rule.mixed || findings->inexact != NONE, first_failure = !log->failed;

    const double error = magnitude_of(most_over_warp(own[COMPONENTWISE]));
    // Whether an answer from factors that may be unstable passes only by the relaxed measure.
    const bool relaxed = most_over_warp(unstable && measure(STRICT) > rule.limit);
    const bool large_residual = most_over_warp(relative_residual(own) > rule.large_residual);
    const RefinementRule when{rule.refine_above, rule.tolerance, rule.least_steps, rule.most_steps, PATIENCE};
    const bool done = !refinement.goes_on(when, step, error, relaxed, rule.mixed && (large_residual || relaxed));

    const bool out_of_range = max(own[SOLUTION], own[RESIDUAL]) >= INFINITE_BITS || (!own[SOLUTION] && own[RIGHT_SIDE]);
    const Index fault = own[RIGHT_SIDE] >= INFINITE_BITS                ? RIGHT_SIDE_NOT_FINITE
                        : out_of_range                                  ? OUT_OF_RANGE
                        : !(measure(COMPONENTWISE) <= rule.tolerance)   ? INACCURATE
                        : relative_residual(own) >= 1                   ? LARGE_RESIDUAL
                                                                        : NO_FAULT;
    const Index first_faulty = ~most_over_warp(fault ? ~col : 0u);
    const double bound = measure(MATRIX) * measure(SOLUTION) + measure(RIGHT_SIDE);
    const unsigned normwise = most_over_warp(own[RESIDUAL] ? magnitude_bits(measure(RESIDUAL) / bound) : 0u);
    __syncthreads();

    if (threadIdx.x == 0) *steering = {done, refinement.stalls, refinement.best};
    if (done && threadIdx.x == 0) {
        log->worst = magnitude_of(max(magnitude_bits(log->worst), magnitude_bits(error)));
        log->worst_normwise = magnitude_of(max(magnitude_bits(log->worst_normwise), normwise));
        log->most_steps = max(log->most_steps, step);
        if (error > 0) log->least_steps_inverted = max(log->least_steps_inverted, ~step);
        if ((large_residual || relaxed) && !log->needs_probe) log->needs_probe = rule.call;
        log->relaxed |= relaxed;
    }
    if (!done || !first_failure || threadIdx.x != first_faulty) return;
    Index row = 0;
    if (fault == RIGHT_SIDE_NOT_FINITE)
        while (row + 1 < rule.size && magnitude_bits(modulus(widen(b.data[row + col * b.stride]))) < INFINITE_BITS)
            row++;
    log->failed = rule.call, log->fault = fault, log->error = measure(COMPONENTWISE);
    log->row = row, log->col = rule.first_col + col;
}
