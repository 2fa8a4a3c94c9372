// The triangular solves of small fronts for one right-hand side. A block owns some consecutive fronts, and divides its
// threads and its shared memory equally among them. A front's panel goes to shared memory while its inputs are pending.
// Subscript 1 stands for a front's pivot rows, and 2 for its update rows.
#pragma once
#include "solve/narrow_task.cuh"

// One front, and the threads that share it. They are at least as many as its pivots.
struct SmallFront {
    Front front;
    int threads, me, pivots, size;
    int stride;                // of the panel in shared memory. It is odd, so that a row lies in different banks.
    T *panel, *rows, *solved;  // `rows` has an entry for each row of the front, and `solved` for each pivot
    int lanes, col;            // `lanes` threads share a product with a column, and this thread's is `col`

    // `inverse` and `below` are the arenas that the pivot rows and the update rows come from.
    DEVICE SmallFront(const Work& work, int shared_elements, const T* inverse, const T* below)
        : threads(work.task.threads), me(threadIdx.x & (threads - 1)) {
        const int shift = __ffs(threads) - 1, number = threadIdx.x >> shift;
        front = work.plan.fronts[work.task.front + min(Index(number), work.task.first - 1)];
        if (Index(number) >= work.task.first) front.pivots = front.updates = 0;
        pivots = front.pivots, size = pivots + front.updates, stride = size | 1;
        panel = reinterpret_cast<T*>(shared_memory) + number * (shared_elements * threads / THREADS);
        rows = panel + stride * pivots, solved = rows + size;
        lanes = 4 * pivots <= threads && threads >= 4 ? 4 : 2 * pivots <= threads && threads >= 2 ? 2 : 1;
        col = me >> lanes / 2;
        // The threads take consecutive entries, across the ends of the columns.
        if (size == 0) return;
        const int down = threads % size, across = threads / size;
        for (int i = me % size, j = me / size; j < pivots;) {
            copy_async(panel + i + j * stride,
                       (i < pivots ? inverse : below) + front.panel + (i + j * front.panel_stride), true);
            i += down, j += across;
            if (i >= size) i -= size, j++;
        }
    }

    // Waits for the panel and for what the threads have put into `rows`.
    DEVICE void await_panel() const {
        commit_copies();
        await_copies<0>();
        __syncthreads();
    }

    // The product of the adjoint of R's column `col` with `rows`, over the rows from `begin` to `end`. The whole warp
    // must call it.
    DEVICE T column_product(const Work& work, int begin, int end) const {
        T sum{};
#pragma unroll 4
        for (int i = begin + (me & (lanes - 1)); i < (col < pivots ? end : 0); i += lanes)
            add_product(sum, work.conjugate_of(panel[i + col * stride]), rows[i]);
#pragma unroll
        for (int mask = 1; mask < 4; mask *= 2) {
            const T other = from_lane_xor(sum, mask);
            if (mask < lanes) sum = sum + other;
        }
        return sum;
    }

    DEVICE bool finishes_column() const { return col < pivots && (me & (lanes - 1)) == 0; }

    // The product of row i of the panel with `solved`, from column `begin` on.
    DEVICE T row_product(int i, int begin) const {
        T sum{};
#pragma unroll 4
        for (int j = begin; j < pivots; j++) add_product(sum, panel[i + j * stride], solved[j]);
        return sum;
    }
};

// Gathers the front's right-hand side w, solves y = L₁ \ w₁, and passes w₂ − L₂ y to the parent.
DEVICE void forward_small(const Work& work, int shared_elements) {
    const SmallFront own(work, shared_elements, work.sides.right, work.sides.left);
    const Front& front = own.front;
    const bool is_negative = own.finishes_column() && work.is_negative(front.first + own.col);
    GatheredRow gathered(work.plan, front, own.me);
    await_earlier_kernels();
    for (int i = own.me; i < own.size; i += own.threads) {
        if (i > own.me) gathered = GatheredRow(work.plan, front, i);
        own.rows[i] = gathered.sum(work, front);
    }
    own.await_panel();

    const T y =
        negated_if(is_negative, own.column_product(work, 0, min(own.pivots, (own.col | (work.sides.grain - 1)) + 1)));
    if (own.finishes_column()) work.y[front.first + own.col] = own.solved[own.col] = y;
    __syncthreads();
    for (int i = own.pivots + own.me; i < own.size; i += own.threads)
        deliver(work.passed + front.rows_at + i - own.pivots, own.rows[i] - own.row_product(i, 0));
}

// x₁ = R₁ᴴ \ (y − R₂ᴴ x₂).
DEVICE void backward_small(const Work& work, int shared_elements) {
    constexpr int BATCH = 4;
    const SmallFront own(work, shared_elements, work.sides.left, work.sides.right);
    const Front& front = own.front;
    const bool is_negative = own.finishes_column() && work.is_negative(front.first + own.col);
    await_earlier_kernels();
    const T y = own.finishes_column() ? work.y[front.first + own.col] : T{};
    for (int first = own.pivots + own.me; first < own.size; first += BATCH * own.threads) {
        const T* places[BATCH];
        T known[BATCH];
#pragma unroll
        for (int e = 0; e < BATCH; e++)
            places[e] = first + e * own.threads < own.size ? work.unknown(front, first + e * own.threads) : nullptr;
        await_entries(places, known);
#pragma unroll
        for (int e = 0; e < BATCH; e++)
            if (places[e]) own.rows[first + e * own.threads] = known[e];
    }
    own.await_panel();

    const T terms = negated_if(is_negative, own.column_product(work, own.pivots, own.size));
    if (own.finishes_column()) own.solved[own.col] = y - terms;
    __syncthreads();
    if (own.me < own.pivots)
        deliver(work.x + front.first + own.me, own.row_product(own.me, own.me & -work.sides.grain));
}
