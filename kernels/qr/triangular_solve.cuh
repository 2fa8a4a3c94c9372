// v = Rᴴ \ v and v = R \ v, for the rows of R in the front that a block owns. Each row of the grid has its own v.
//
// The pivots are taken 32 at a time: all warps subtract the terms of the known unknowns, and then one warp substitutes.
// No block is inverted, since R may be ill conditioned. Launch: whole warps.
#pragma once
#include "qr/front.cuh"

template <class R> DEVICE R one_over(R x) { return 1 / x; }
template <class R> DEVICE Complex<R> one_over(Complex<R> z) {
    const R scale = 1 / size_of(z);
    z = z * scale;
    return conj(z) * (scale / (z.re * z.re + z.im * z.im));
}

// Lane i gives entry i of the right-hand side and gets that of the solution, for the `count` pivots from `first` on.
template <bool ADJOINT>
DEVICE T substitute(const Plan& plan, const Front& front, int first, int count, T rest) {
    const int i = threadIdx.x;
    const auto entry = [&](int k) {
        return ADJOINT ? conj(column(plan, front, first + i)[first + k]) : column(plan, front, first + k)[first + i];
    };
    const T scale = i < count ? one_over(entry(i)) : T{};
    for (int done = 0; done < count; done += 8) {
        T factors[8];
#pragma unroll
        for (int u = 0; u < 8; u++) {
            const int k = ADJOINT ? done + u : count - 1 - done - u;
            factors[u] = i < count && (ADJOINT ? k < i : k > i) ? entry(k) : T{};
        }
#pragma unroll
        for (int u = 0; u < 8; u++) {
            const int k = ADJOINT ? done + u : count - 1 - done - u;
            add_product(rest, -factors[u], from_lane(rest * scale, k & 31));
        }
    }
    return rest * scale;
}

// v = Rᴴ \ v, from the leaves up. `passed` has an entry for each column of each front, in which the front sums its own
// and its descendants' updates of that entry of v.
KERNEL(1024) solve_forward(Plan plan, const Task* tasks, Vectors vectors, Vectors passed) {
    const Front front = plan.fronts[tasks[blockIdx.x].front];
    await_earlier_kernels();
    const int pivots = front.pivots, lane = threadIdx.x % 32;
    const Index* columns = plan.columns + front.cols_at;
    T *v = own(vectors), *mine = own(passed) + front.cols_at;

    for (int j = threadIdx.x; j < int(front.cols); j += blockDim.x) mine[j] = j < pivots ? v[columns[j]] : T{};
    __syncthreads();
    for (Index c = 0; c < front.children; c++) {
        const Front child = plan.fronts[front.first_child + c];
        for (Offset at = child.cols_at + child.pivots + threadIdx.x; at < child.cols_at + child.cols; at += blockDim.x)
            mine[plan.parent_columns[at]] = mine[plan.parent_columns[at]] + own(passed)[at];
        __syncthreads();
    }
    // Four lanes own a column.
    const auto subtract_known = [&](int begin, int end) {
        for (int base = begin + threadIdx.x / 32 * 8; base < end; base += blockDim.x / 4) {
            const int j = base + lane / 4, known = j < end ? min(begin, pivots) : 0;
            const T* r = column(plan, front, j);
            T sum{};
#pragma unroll 8
            for (int i = lane % 4; i < known; i += 4) add_product(sum, conj(r[i]), mine[i]);
            sum = sum_over_lanes(sum, 4);
            if (j < end && lane % 4 == 0) mine[j] = mine[j] - sum;
        }
        __syncthreads();
    };
    for (int first = 0; first < pivots; first += 32) {
        const int count = min(32, pivots - first);
        if (first > 0) subtract_known(first, first + count);
        if (threadIdx.x < 32) {
            const T solved = substitute<true>(plan, front, first, count, lane < count ? mine[first + lane] : T{});
            if (lane < count) v[columns[first + lane]] = mine[first + lane] = solved;
        }
        __syncthreads();
    }
    subtract_known(pivots, front.cols);
}

// v = R \ v, from the roots down. Lanes own rows, and the warps share the columns. Launch: shared memory for one
// element for each thread.
KERNEL(1024) solve_backward(Plan plan, const Task* tasks, Vectors vectors) {
    const Front front = plan.fronts[tasks[blockIdx.x].front];
    await_earlier_kernels();
    const int pivots = front.pivots, lane = threadIdx.x % 32, warps = blockDim.x / 32;
    const Index* columns = plan.columns + front.cols_at;
    T *v = own(vectors), *partial = reinterpret_cast<T*>(shared_memory);
    for (int first = (pivots + 31) / 32 * 32 - 32; first >= 0; first -= 32) {
        const int count = min(32, pivots - first);
        T sum{};
#pragma unroll 8
        for (int j = first + count + threadIdx.x / 32; j < (lane < count ? int(front.cols) : 0); j += warps)
            add_product(sum, column(plan, front, j)[first + lane], v[columns[j]]);
        partial[threadIdx.x] = sum;
        __syncthreads();
        if (threadIdx.x < 32) {
            for (int warp = 1; warp < warps; warp++) sum = sum + partial[lane + 32 * warp];
            const T solved =
                substitute<false>(plan, front, first, count, lane < count ? v[columns[first + lane]] - sum : T{});
            if (lane < count) v[columns[first + lane]] = solved;
        }
        __syncthreads();
    }
}

// The step between the upward and the downward solve. With d = Qᴴ b in the rows and h = Rᴴ \ c in the columns, it
// replaces (d₁, h) by (h, d₁ − h), where d₁ is d's pivot rows. A thread owns a column. Launch: 256 threads.
KERNEL(256) exchange_pivots(Vectors vectors, const Index* pivot_rows, Index rows, Index cols) {
    const Index j = blockIdx.x * 256 + threadIdx.x;
    await_earlier_kernels();
    if (j >= cols) return;
    T* v = own(vectors);
    const T d = v[pivot_rows[j]], h = v[rows + j];
    v[pivot_rows[j]] = h;
    v[rows + j] = d - h;
}
