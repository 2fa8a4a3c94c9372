// The tasks of a narrow solve, and the vectors of one right-hand side as they see them.
#pragma once
#include "solve/pending.cuh"

constexpr int THREADS = 128;

// What a task does. `Job` in src/cuda/solve/narrow_schedule.rs describes each.
enum Job : Index { SMALL_FRONTS, UPDATE, INVERSE, PASS_ZEROS };

struct NarrowTask {
    Index front;
    Index first;  // for a large front, the first of the task's rows; for small fronts, how many follow each other
    unsigned short job;
    unsigned short threads;  // how many share a row of a large front, or a whole small front
};

struct NarrowTasks {
    const NarrowTask* tasks;
    Index* ticket;  // the block with the last ticket resets it, and a launch of mark_pending comes before the next draw
    Index groups;
    int inverse;  // the most pivots in an inverted block
};

// A block's task. As in the factorization, the block draws a ticket when it starts, and the host lists each task after
// those that it waits for. The whole block constructs it.
struct Work {
    const Plan& plan;
    const Sides& sides;
    NarrowTask task;
    T *x, *y, *z, *passed;  // `passed` has the rows that fronts pass to their parents, in the order of Plan::rows

    DEVICE Work(const Plan& plan, const Sides& sides, const Vectors& vectors, const NarrowTasks& all)
        : plan(plan), sides(sides) {
        __shared__ Index ticket;
        if (threadIdx.x == 0) {
            ticket = atomicAdd(all.ticket, 1u);
            if (ticket == gridDim.x - 1) *all.ticket = 0;
        }
        __syncthreads();
        task = all.tasks[ticket / all.groups];
        x = vectors.rows[Offset(ticket % all.groups) * vectors.stride].at;
        y = x + vectors.size, z = y + vectors.size, passed = z + vectors.size;
    }

    // Whether R's column for this pivot is the negative of the stored one.
    DEVICE bool is_negative(Index pivot) const { return sides.signs && real(sides.signs[pivot]) < 0; }

    // The conjugate of an entry of R, but for that sign.
    DEVICE T conjugate_of(T stored) const { return sides.conjugate ? stored : conj(stored); }

    // Where the solution is for row i of a front.
    DEVICE const T* unknown(const Front& front, Index i) const {
        return x + (i < front.pivots ? front.first + i : plan.rows[front.rows_at + i - front.pivots]);
    }
};

// Row i of a front's right-hand side: b, if it is a pivot row, plus what the children pass up. It reads the plan when
// it is constructed, and the vectors only later.
struct GatheredRow {
    static constexpr int BATCH = 4;
    Index own, from[MAX_CHILDREN];

    DEVICE GatheredRow(const Plan& plan, const Front& front, Index i) : own(i < front.pivots ? front.first + i : NONE) {
        const Index size = front.pivots + front.updates, children = i < size ? front.children : 0;
        const Front* child = plan.fronts + front.first_child;
        const int* sources = plan.sources + front.sources_at + i;
#pragma unroll
        for (Index first = 0; first < MAX_CHILDREN; first += BATCH) {
#pragma unroll
            for (Index c = first; c < first + BATCH; c++) from[c] = NONE;
            if (first >= children) continue;
#pragma unroll
            for (Index c = first; c < first + BATCH; c++) {
                const Index rows_at = c < children ? child[c].rows_at : 0;
                const int source = c < children ? sources[Offset(c) * size] : -1;
                from[c] = source < 0 ? NONE : rows_at + source;
            }
        }
    }

    template <int CHILDREN>
    DEVICE T sum_of(const Work& work) const {
        T sum = own != NONE ? work.x[own] : T{}, terms[CHILDREN];
        const T* places[CHILDREN];
#pragma unroll
        for (int c = 0; c < CHILDREN; c++) places[c] = from[c] != NONE ? work.passed + from[c] : nullptr;
        await_entries(places, terms);
#pragma unroll
        for (int c = 0; c < CHILDREN; c++) sum = sum + terms[c];
        return sum;
    }

    DEVICE T sum(const Work& work, const Front& front) const {
        return front.children <= BATCH ? sum_of<BATCH>(work) : sum_of<MAX_CHILDREN>(work);
    }
};
