// The triangular solves for many right-hand sides, as products of matrices, which in double precision run on the tensor
// cores. A front is solved one inverted diagonal block at a time.
//
// A task is 32 rows of one step of one front, from 32 × tile.row on, counted from the step's first row. `warps` warps
// take turns at the terms of its sum, and the first of them finishes it. Each row of the grid owns SLAB groups of
// right-hand sides. Launch: 256 threads and, unless `warps` is 1, shared memory for 8 × SLAB elements for each thread.
#pragma once
#include "common/tensor_cores.cuh"
#include "solve/vectors.cuh"

constexpr int SLAB = sizeof(T) == 16 ? 2 : 4;
#define WIDE_KERNEL extern "C" __global__ void __launch_bounds__(256, 2)

// The tasks of one launch.
struct Tasks {
    const Tile* tiles;
    int count, warps;
    int from, inverse;  // the first pivot of the step's inverted block, and the most pivots in one
};

// A warp's share of a task. Lane 4g + t has rows g + 8p, and of each group q the right-hand sides 2t and 2t + 1.
struct WarpShare {
    T* vectors;
    Offset pitch;
    int groups, turn, warps, g, t;
    bool has_task;
    int top;     // the task's first row
    int to;      // the end of the inverted block
    Front front;
    Pair sum[4][SLAB] = {};

    DEVICE WarpShare(const Plan& plan, const Vectors& all, const Tasks& tasks)
        : vectors(reinterpret_cast<T*>(all.rows + blockIdx.y * SLAB)), pitch(all.pitch * WIDTH),
          groups(all.pitch - blockIdx.y * SLAB), turn(threadIdx.x / 32 % tasks.warps), warps(tasks.warps),
          g(threadIdx.x % 32 / 4), t(threadIdx.x % 4) {
        const int task = (blockIdx.x * 8 + threadIdx.x / 32) / warps;
        const Tile tile = tasks.tiles[min(task, tasks.count - 1)];
        has_task = task < tasks.count;
        front = plan.fronts[tile.front];
        top = tile.row * 32;
        to = min(int(front.pivots), tasks.from + tasks.inverse);
        await_earlier_kernels();
    }

    DEVICE Pair& at(Index row, int q) const { return reinterpret_cast<Pair*>(vectors + row * pitch)[4 * q + t]; }

    // sum += Σ entry(m, k) × (row row_of(k) of the vectors) over begin..end, for the rows m < `rows` of the task.
    template <class Entry, class RowOf>
    DEVICE void accumulate(int rows, int begin, int end, Entry entry, RowOf row_of) {
        for (int first = begin + 8 * turn; first < (has_task ? end : 0); first += 8 * warps) {
            if constexpr (HAS_DOUBLE_MMA && sizeof(Real) == 8) {
                T left[2][4], right[SLAB][2];
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    const int k = first + t + 4 * half;
                    const T* in = vectors + (k < end ? row_of(k) : 0) * pitch + g;
#pragma unroll
                    for (int p = 0; p < 4; p++)
                        left[p / 2][p % 2 + 2 * half] = k < end && g + 8 * p < rows ? entry(g + 8 * p, k) : T{};
#pragma unroll
                    for (int q = 0; q < SLAB; q++) right[q][half] = k < end && q < groups ? conj(in[8 * q]) : T{};
                }
                multiply_fragments(left, right, rows);
            } else {
#pragma unroll 2
                for (int k = first; k < min(first + 8, end); k++) {
                    T left[4];
#pragma unroll
                    for (int p = 0; p < 4; p++) left[p] = g + 8 * p < rows ? entry(g + 8 * p, k) : T{};
#pragma unroll
                    for (int q = 0; q < SLAB; q++) {
                        const Pair right = q < groups ? at(row_of(k), q) : Pair{};
#pragma unroll
                        for (int e = 0; e < 8; e++) add_product(sum[e / 2][q].at[e % 2], left[e / 2], right.at[e % 2]);
                    }
                }
            }
        }
    }

    template <class V>
    DEVICE void multiply_fragments(const V (&left)[2][4], const V (&right)[SLAB][2], int rows) {
#pragma unroll
        for (int p = 0; p < 4; p += 2) {
            if (8 * p >= rows) continue;
#pragma unroll
            for (int q = 0; q < SLAB; q++)
                multiply_fragment(sum[p][q].at[0], sum[p][q].at[1], sum[p + 1][q].at[0], sum[p + 1][q].at[1],
                                  left[p / 2], right[q]);
        }
    }

    // Gives the first warp the whole sum, and says whether this is that warp. The whole block calls it.
    DEVICE bool merge() {
        if (warps == 1) return has_task;
        Pair* shares = reinterpret_cast<Pair*>(shared_memory) + threadIdx.x;
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++)
            if (turn > 0) shares[256 * e] = sum[e / SLAB][e % SLAB];
        __syncthreads();
        for (int other = 1; other < (turn == 0 ? warps : 0); other++)
#pragma unroll
            for (int e = 0; e < 4 * SLAB; e++) add(sum[e / SLAB][e % SLAB], shares[256 * e + 32 * other]);
        return has_task && turn == 0;
    }

    static DEVICE void add(Pair& to, Pair more) { to = {to.at[0] + more.at[0], to.at[1] + more.at[1]}; }

    // Adds row row_of(m) of the vectors to row m of the sum, unless that is NONE.
    template <class RowOf>
    DEVICE void add_rows(int rows, RowOf row_of) {
        Index from[4];
#pragma unroll
        for (int p = 0; p < 4; p++) from[p] = g + 8 * p < rows ? row_of(g + 8 * p) : NONE;
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++)
            add(sum[e / SLAB][e % SLAB],
                from[e / SLAB] != NONE && e % SLAB < groups ? at(from[e / SLAB], e % SLAB) : Pair{});
    }

    template <class RowOf>
    DEVICE void store(int rows, RowOf row_of) const {
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++)
            if (g + 8 * (e / SLAB) < rows && e % SLAB < groups)
                at(row_of(g + 8 * (e / SLAB)), e % SLAB) = sum[e / SLAB][e % SLAB];
    }

    // Negates the rows of the sum whose pivots are negative. Row m belongs to R's column first + m.
    DEVICE void apply_signs(const Sides& sides, int rows, int first) {
#pragma unroll
        for (int p = 0; p < 4; p++)
            if (sides.signs && g + 8 * p < rows && real(sides.signs[front.first + first + g + 8 * p]) < 0)
#pragma unroll
                for (int q = 0; q < SLAB; q++) sum[p][q] = {-sum[p][q].at[0], -sum[p][q].at[1]};
    }

    DEVICE T left(const Sides& sides, int i,
                  int j) const { return sides.left[front.panel + i + Offset(j) * front.panel_stride]; }

    // The conjugate of R's entry, without the sign of its pivot.
    DEVICE T right(const Sides& sides, int i, int j) const {
        const T stored = sides.right[front.panel + i + Offset(j) * front.panel_stride];
        return sides.conjugate ? stored : conj(stored);
    }
};

// Subtracts L y, for the y of the inverted block, from the rows after that block. The front's first such step also adds
// what the children pass up. With `gather` it only adds what the children pass up, to the rows of the first block.
WIDE_KERNEL forward_update(Plan plan, Sides sides, Vectors vectors, Tasks tasks, int gather) {
    if (is_idle(vectors.idle)) return;
    WarpShare share(plan, vectors, tasks);
    const Front& front = share.front;
    const int pivots = front.pivots, top = share.top + (gather ? 0 : share.to);
    const int rows = (gather ? share.to : pivots + int(front.updates)) - top;
    share.accumulate(
        rows, tasks.from, gather ? 0 : share.to, [&](int m, int j) { return -share.left(sides, top + m, j); },
        [&](int j) { return vectors.size + front.first + j; });
    if (!share.merge()) return;
    const auto own = [&](int m) { return top + m < pivots ? front.first + top + m : front.work + top + m - pivots; };
    share.add_rows(rows, [&](int m) { return tasks.from > 0 || top + m < pivots ? own(m) : NONE; });
    for (Index c = 0; c < (tasks.from == 0 ? front.children : 0); c++) {
        const Front& child = plan.fronts[front.first_child + c];
        share.add_rows(rows, [&, sources = plan.sources + front.sources_at + Offset(c) * (pivots + front.updates) + top, work = child.work](int m) {
            return sources[m] < 0 ? NONE : work + sources[m];
        });
    }
    share.store(rows, own);
}

// y = L₁ \ x, for the inverted block.
WIDE_KERNEL forward_inverse(Plan plan, Sides sides, Vectors vectors, Tasks tasks) {
    if (is_idle(vectors.idle)) return;
    WarpShare share(plan, vectors, tasks);
    const int top = tasks.from + share.top, rows = share.to - top, first = share.front.first;
    share.accumulate(
        rows, tasks.from, min(share.to, ((top + 31) | (sides.grain - 1)) + 1),
        [&](int m, int i) { return (i & -sides.grain) <= top + m ? share.right(sides, i, top + m) : T{}; },
        [&](int i) { return first + i; });
    if (!share.merge()) return;
    share.apply_signs(sides, rows, top);
    share.store(rows, [&](int m) { return vectors.size + first + top + m; });
}

// Subtracts Rᴴ x, for the x of the inverted block, from the rows of y before that block. With `updates` it instead
// subtracts Rᴴ x, for the x of the update rows, from all the front's rows of y.
WIDE_KERNEL backward_update(Plan plan, Sides sides, Vectors vectors, Tasks tasks, int updates) {
    if (is_idle(vectors.idle)) return;
    WarpShare share(plan, vectors, tasks);
    const Front& front = share.front;
    const int begin = updates ? front.pivots : tasks.from, top = share.top, rows = begin - top;
    const Index* known = plan.rows + front.rows_at;
    share.accumulate(
        rows, begin, updates ? begin + front.updates : share.to,
        [&](int m, int i) { return -share.right(sides, i, top + m); },
        [&](int i) { return updates ? known[i - begin] : front.first + i; });
    if (!share.merge()) return;
    const auto own = [&](int m) { return vectors.size + front.first + top + m; };
    share.apply_signs(sides, rows, top);
    share.add_rows(rows, own);
    share.store(rows, own);
}

// x = R₁ᴴ \ y, for the inverted block.
WIDE_KERNEL backward_inverse(Plan plan, Sides sides, Vectors vectors, Tasks tasks) {
    if (is_idle(vectors.idle)) return;
    WarpShare share(plan, vectors, tasks);
    const int top = tasks.from + share.top, rows = share.to - top, first = share.front.first;
    share.accumulate(
        rows, top & -sides.grain, share.to,
        [&](int m, int j) { return ((top + m) & -sides.grain) <= j ? share.left(sides, top + m, j) : T{}; },
        [&](int j) { return vectors.size + first + j; });
    if (share.merge()) share.store(rows, [&](int m) { return first + top + m; });
}
