// Assembles a small front and factorizes it by Cholesky. A block owns a front, which it holds in registers as A
// describes. Launch: A's threads, and shared memory for the largest panel, through which the matrix's entries are
// scattered.
#pragma once
#include "factor/assemble_small.cuh"
#include "factor/cholesky_tile.cuh"

template <class A>
DEVICE void factor_small(const Plan& plan, const Tile* tiles) {
    const Front front = plan.fronts[tiles[blockIdx.x].front];
    const int pivots = front.pivots, size = pivots + front.updates;

    __shared__ Children<A::SIZE> children;
    children.load(plan, front);
    T* scattered = reinterpret_cast<T*>(shared_memory);
    scatter_entries(plan, front, scattered);
    __syncthreads();

    A a{};
    await_earlier_kernels();
#pragma unroll(A::P < 4 ? 4 : 1)
    for (Index c = 0; c < front.children; c++) {
        const T* block = plan.arena + children.block[c];
        a.template each<true>([&](T& entry, int row, int col) {
            const int i = children.source[c][row], j = children.source[c][col];
            entry = entry + (j >= 0 && i >= j ? block[i + j * children.stride[c]] : T{});
        });
    }
    a.template each<true>([&](T& entry, int i, int j) {
        if (j < pivots && i < size) entry = entry + scattered[i + j * size];
    });

    const Real pivot = eliminate(a, pivots);
    if (int(threadIdx.x) < pivots) plan.pivots[front.first + threadIdx.x] = T{pivot};
    a.each_place(plan.arena + front.panel, front.panel_stride, [&](T entry, int i, int j, T* place) {
        if (i < size && j < pivots) *place = entry;
    });
    T* corner = plan.arena + front.block - pivots * (front.block_stride + 1);
    a.template each_place<true>(corner, front.block_stride, [&](T entry, int i, int j, T* place) {
        if (i < size && j >= pivots && i >= j) *place = entry;
    });
}
