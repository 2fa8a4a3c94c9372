// The solves of every instance of a batch, with their checks and iterative refinement.
#pragma once
#include "batch/residual.cuh"
#include "common/refinement.cuh"

// The worst errors and the most refinement steps among an instance's right-hand sides.
struct Verdict {
    double componentwise, normwise, relative_residual, steps;
};

struct Limits {
    double refine_above;
    int most_steps;  // negative for no check
    Index each;      // the number of right-hand sides of each instance
};

// The larger magnitude, or NaN.
DEVICE double worse(double a, double b) { return magnitude_bits(a) > magnitude_bits(b) ? a : b; }

// Solves, checks and refines. An instance stops changing once it is accurate or has stalled, so that its answer does
// not depend on the others in its group. A block owns a group of instances, as batch/replay.cuh describes. Launch:
// BATCH_THREADS threads.
RESIDENT_KERNEL(BATCH_THREADS, 2)
batch_solve(Batch batch, Steps steps, Rows a, Columns b, Columns x, Limits limits, Verdict* verdicts) {
    __shared__ unsigned measures[MEASURES][WIDTH];
    __shared__ unsigned unfinished;
    const Tape tape = own_tape(batch);
    const Index lane = threadIdx.x % WIDTH, place = blockIdx.x * WIDTH + lane;
    const Index solution = batch.slots + 1, residual = solution + a.size, correction = residual + a.size;
    // With a patience of one stall, the tolerance plays no part.
    const RefinementRule rule{limits.refine_above, 0, 0, Index(limits.most_steps), 1};
    Verdict verdict{};

    for (Index r = 0; r < limits.each; r++) {
        const Offset column = Offset(own_instance(batch)) * limits.each + r;
        const T* given = b.data + column * b.stride;
        for (Index i = tape.worker; i < a.size; i += WORKERS) tape[residual + i] = given[i];
        bool active = true;
        Refinement refinement;
        for (int step = 0;; step++) {
            replay(tape, steps);
            for (Index e = threadIdx.x; e < MEASURES * WIDTH; e += BATCH_THREADS) measures[e / WIDTH][e % WIDTH] = 0;
            if (threadIdx.x == 0) unfinished = 0;
            __syncthreads();
            unsigned norm = 0;
#pragma unroll 4
            for (Index i = tape.worker; i < a.size; i += WORKERS) {
                const T value = (step > 0 ? tape[solution + i] : T{}) + (active ? tape[correction + i] : T{});
                tape[solution + i] = value;
                if (active && place < batch.count) x.data[i + column * x.stride] = value;
                norm = max(norm, magnitude_bits(modulus(widen(value))));
            }
            atomicMax(&measures[SOLUTION][lane], norm);
            __syncthreads();
            if (limits.most_steps < 0) {
                // Even without a check, a solution that is not finite is reported, so that the instance gets new
                // pivots.
                if (measures[SOLUTION][lane] >= INFINITE_BITS) verdict.componentwise = magnitude_of(NAN_BITS);
                break;
            }

            measure_rows(tape, a, given, solution, residual, measures);
            const auto measure = [&](int m) { return magnitude_of(measures[m][lane]); };
            const double error = measure(STRICT);
            // An active instance has never stalled. Telling the compiler so frees a register.
            refinement.stalls = 0;
            if (active && !refinement.goes_on(rule, step, error)) {
                const bool exact = measures[RESIDUAL][lane] == 0;
                const double bound = measure(MATRIX) * measure(SOLUTION) + measure(RIGHT_SIDE);
                const double relative = exact ? 0 : measure(SCALED_RESIDUAL) / measure(SCALED_RIGHT_SIDE);
                verdict = {worse(verdict.componentwise, error),
                           worse(verdict.normwise, exact ? 0 : measure(RESIDUAL) / bound),
                           worse(verdict.relative_residual, relative),
                           worse(verdict.steps, step)};
                active = false;
            }
            if (active && tape.worker == 0) atomicOr(&unfinished, 1u);
            __syncthreads();
            if (unfinished == 0) break;
        }
    }
    if (tape.worker == 0 && place < batch.count) verdicts[place] = verdict;
}
