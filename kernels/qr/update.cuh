// C −= V Tᴴ Vᴴ C, for the panel at column `first` and the PANEL later columns that a block owns.
//
// The rows pass through shared memory in pieces of PANEL rows, while the next piece is loaded into registers. Thread
// (x, y) owns row x of columns 4y to 4y + 3, both of a piece and of the products. Launch: 256 threads.
#pragma once
#include "qr/front.cuh"

using Piece = T[PANEL][PANEL + 1];

// sum[q] += Σₖ B(x, k) right[k][4y + q], where B is `left`, or with ADJOINT its adjoint.
template <bool ADJOINT>
DEVICE void multiply_pieces(T (&sum)[4], const Piece& left, const Piece& right) {
    const int x = threadIdx.x % 32, y = threadIdx.x / 32;
#pragma unroll 8
    for (int k = 0; k < PANEL; k++) {
        const T factor = ADJOINT ? conj(left[k][x]) : left[x][k];
#pragma unroll
        for (int q = 0; q < 4; q++) add_product(sum[q], factor, right[k][4 * y + q]);
    }
}

DEVICE void publish(Piece& to, const T (&from)[4]) {
#pragma unroll
    for (int q = 0; q < 4; q++) to[threadIdx.x % 32][threadIdx.x / 32 * 4 + q] = from[q];
}

KERNEL(256) update_columns(Plan plan, const Task* tasks, int first) {
    __shared__ Piece left, right;
    const Task task = tasks[blockIdx.x];
    const Front front = plan.fronts[task.front];
    await_earlier_kernels();
    const Panel panel(plan, front, first);
    const int x = threadIdx.x % 32, y = threadIdx.x / 32, owned = int(front.cols - task.col) - 4 * y;
    T* mine = column(plan, front, task.col + 4 * y) + first + x;

    T v[4], c[4];
    const auto fetch = [&](int top) {
#pragma unroll
        for (int q = 0; q < 4; q++) {
            v[q] = panel.at(top + x, 4 * y + q);
            c[q] = q < owned && top + x < panel.height ? mine[top + q * panel.stride] : T{};
        }
    };
    // Each piece is summed separately, so that rounding grows with the number of pieces and not with that of the rows.
    T along[4] = {};
    fetch(0);
    for (int top = 0; top < panel.height; top += PANEL) {
        publish(left, v);
        publish(right, c);
        __syncthreads();
        fetch(top + PANEL < panel.height ? top + PANEL : 0);
        T part[4] = {};
        multiply_pieces<true>(part, left, right);
#pragma unroll
        for (int q = 0; q < 4; q++) along[q] = along[q] + part[q];
        __syncthreads();
    }

    const T* t = plan.triangles + Offset(task.triangle) * PANEL * PANEL;
    for (int e = threadIdx.x; e < PANEL * PANEL; e += 256) left[e / PANEL][e % PANEL] = t[e];
    publish(right, along);
    __syncthreads();
    T weights[4] = {};
    multiply_pieces<true>(weights, left, right);
    __syncthreads();
    publish(right, weights);

    for (int top = 0; top < panel.height; top += PANEL) {
        publish(left, v);
        const T old[4] = {c[0], c[1], c[2], c[3]};
        __syncthreads();
        fetch(top + PANEL);
        T change[4] = {};
        multiply_pieces<false>(change, left, right);
#pragma unroll
        for (int q = 0; q < 4; q++)
            if (q < owned && top + x < panel.height) mine[top + q * panel.stride] = old[q] - change[q];
        __syncthreads();
    }
}
