// One warp's share of a task of a wide solve, which is 32 rows of a product of a panel with the vectors.
//
// `warps` warps take turns at the terms of a task's sum, and the first of them finishes it. Each row of the grid owns
// SLAB groups of right-hand sides. Launch: 256 threads, and shared memory for WARP_ELEMENTS elements for each warp.
#pragma once
#include "common/tensor_cores.cuh"
#include "solve/vectors.cuh"

constexpr int SLAB = sizeof(T) == 16 ? 2 : 4;
#define WIDE_KERNEL extern "C" __global__ void __launch_bounds__(256, 2)

// A warp's shared memory holds its sums when they are merged, and before that its entries for ROUNDS rounds of 8 terms.
constexpr int WARP_ELEMENTS = 32 * 8 * SLAB, ROUNDS = SLAB;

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
    int top;       // the task's first row
    int from, to;  // the inverted block
    Front front;
    Pair sum[4][SLAB] = {};

    DEVICE WarpShare(const Plan& plan, const Vectors& all, const Tasks& tasks)
        : vectors(reinterpret_cast<T*>(all.rows + blockIdx.y * SLAB)),
          pitch(all.pitch * WIDTH),
          groups(all.pitch - blockIdx.y * SLAB),
          turn(threadIdx.x / 32 % tasks.warps),
          warps(tasks.warps),
          g(threadIdx.x % 32 / 4),
          t(threadIdx.x % 4) {
        const int task = (blockIdx.x * 8 + threadIdx.x / 32) / warps;
        const Tile tile = tasks.tiles[min(task, tasks.count - 1)];
        has_task = task < tasks.count;
        front = plan.fronts[tile.front];
        top = tile.row * 32;
        from = tasks.from, to = min(int(front.pivots), tasks.from + tasks.inverse);
    }

    DEVICE Pair& at(Index row, int q) const { return reinterpret_cast<Pair*>(vectors + row * pitch)[4 * q + t]; }

    // Starts on the rows from this one on.
    DEVICE void restart(int first) {
        top = first;
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++) sum[e / SLAB][e % SLAB] = {};
    }

    // sum += Σ entry(m, k) × (row row_of(k) of the vectors) over begin..end, for the rows m < `rows` of the task. An
    // entry is adjust(*place(m, k)) where counts(m, k), and otherwise zero. It waits for the earlier kernels.
    template <class Place, class Counts, class Adjust, class RowOf>
    DEVICE void accumulate(int rows, int begin, int end, Place place, Counts counts, Adjust adjust, RowOf row_of) {
        if (!has_task) end = begin;
        begin += 8 * turn;
        const auto is_entry = [&](int m, int k) { return k < end && m < rows && counts(m, k); };
        if constexpr (ON_TENSOR_CORES) {
            // The factor's entries come from device memory, so each lane copies its own to shared memory some rounds
            // ahead.
            T* staged = reinterpret_cast<T*>(shared_memory) + threadIdx.x / 32 * WARP_ELEMENTS + threadIdx.x % 32;
            const int step = 8 * warps;
            const auto fetch = [&](int first, int round) {
                if (first < end) {
#pragma unroll
                    for (int e = 0; e < 8; e++) {
                        const int m = g + 8 * (e % 4), k = first + t + e / 4 * 4;
                        copy_async(staged + (round % ROUNDS * 8 + e) * 32, place(m, k), is_entry(m, k));
                    }
                }
                commit_copies();
            };
            const auto row_for = [&](int k) { return k < end ? row_of(k) : NONE; };
#pragma unroll 1
            for (int round = 0; round < ROUNDS - 1; round++) fetch(begin + round * step, round);
            Index known[2] = {row_for(begin + t), row_for(begin + t + 4)};
            await_earlier_kernels();
#pragma unroll 1
            for (int first = begin, round = 0; first < end; first += step, round++) {
                T left[2][4], right[SLAB][2];
#pragma unroll
                for (int half = 0; half < 2; half++) {
                    const T* in = vectors + known[half] * pitch + g;
#pragma unroll
                    for (int q = 0; q < SLAB; q++)
                        right[q][half] = known[half] != NONE && q < groups ? conj(in[8 * q]) : T{};
                    known[half] = row_for(first + step + t + 4 * half);
                }
                fetch(first + (ROUNDS - 1) * step, round + ROUNDS - 1);
                await_copies<ROUNDS - 1>();
#pragma unroll
                for (int e = 0; e < 8; e++)
                    left[e % 4 / 2][e % 2 + e / 4 * 2] = adjust(staged[(round % ROUNDS * 8 + e) * 32]);
                multiply_fragments(left, right, rows);
            }
        } else {
            await_earlier_kernels();
            for (int first = begin; first < end; first += 8 * warps) {
#pragma unroll 2
                for (int k = first; k < min(first + 8, end); k++) {
                    T left[4];
#pragma unroll
                    for (int p = 0; p < 4; p++) left[p] = is_entry(g + 8 * p, k) ? adjust(*place(g + 8 * p, k)) : T{};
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
        for (int p = 0; p < 4; p += 2)
#pragma unroll
            for (int q = 0; q < SLAB; q++) {
                if (8 * p >= rows || q >= groups) continue;
                // In single precision the tensor cores truncate, so they sum only these terms.
                Pair terms[2] = {};
                Pair &upper = sizeof(Real) == 8 ? sum[p][q] : terms[0],
                     &lower = sizeof(Real) == 8 ? sum[p + 1][q] : terms[1];
                multiply_fragment(upper.at[0], upper.at[1], lower.at[0], lower.at[1], left[p / 2], right[q]);
                if (sizeof(Real) == 4) add(sum[p][q], upper), add(sum[p + 1][q], lower);
            }
    }

    // Gives the first warp the whole sum, and says whether this is that warp. The whole block calls it.
    DEVICE bool merge() {
        if (warps == 1) return has_task;
        constexpr int WARP_PAIRS = WARP_ELEMENTS / 2;
        Pair* shares = reinterpret_cast<Pair*>(shared_memory) + threadIdx.x / 32 * WARP_PAIRS + threadIdx.x % 32;
        __syncwarp();
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++)
            if (turn > 0) shares[32 * e] = sum[e / SLAB][e % SLAB];
        __syncthreads();
        for (int other = 1; other < (turn == 0 ? warps : 0); other++)
#pragma unroll
            for (int e = 0; e < 4 * SLAB; e++) add(sum[e / SLAB][e % SLAB], shares[32 * e + WARP_PAIRS * other]);
        return has_task && turn == 0;
    }

    static DEVICE void add(Pair& to, Pair more) { to = {to.at[0] + more.at[0], to.at[1] + more.at[1]}; }

    // Adds row row_of(m) of the vectors to row m of the sum, unless that is NONE.
    template <class RowOf>
    DEVICE void add_rows(int rows, RowOf row_of) {
        Index known[4];
#pragma unroll
        for (int p = 0; p < 4; p++) known[p] = g + 8 * p < rows ? row_of(g + 8 * p) : NONE;
#pragma unroll
        for (int e = 0; e < 4 * SLAB; e++)
            add(sum[e / SLAB][e % SLAB],
                known[e / SLAB] != NONE && e % SLAB < groups ? at(known[e / SLAB], e % SLAB) : Pair{});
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

    // Where entry (i, j) of the front's panel is in one of the two arenas.
    DEVICE const T* in_panel(const T* arena, int i, int j) const {
        return arena + front.panel + i + Offset(j) * front.panel_stride;
    }
};
