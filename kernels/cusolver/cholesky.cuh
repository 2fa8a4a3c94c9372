// Moves data to and from cuSOLVER's sparse Cholesky, which does no fill-reducing ordering of its own. A thread owns an
// element. Launch: 256 threads.
#pragma once
#include "check/measures.cuh"
#include "common/gather.cuh"

// Gathers the reordered matrix's values from their slots. An entry that the caller's matrix lacks becomes zero.
KERNEL(256) reorder_values(const T* values, const Index* sources, T* to, Index count) {
    const Index entry = blockIdx.x * 256 + threadIdx.x;
    if (entry >= count) return;
    const Index source = sources[entry];
    const T value = source == NONE ? T{} : values[source & ~MIRRORED];
    to[entry] = source & MIRRORED ? conj(value) : value;
}

// Computes the pivots, the squares of L's diagonal. If the factorization broke down at column `broken`, that pivot
// becomes 0, and the later ones, which mean nothing, become 1.
KERNEL(256) square_diagonal(const Real* diagonal, const Index* from, T* pivots, const Index* to, Index size,
                            Index broken) {
    const Index i = blockIdx.x * 256 + threadIdx.x;
    if (i >= size) return;
    const Index j = from[i];
    pivots[to[i]] = from_real(j < broken ? diagonal[j] * diagonal[j] : j > broken);
}

// Moves columns into the order of elimination or out of it. Each row of the grid has its own column.
KERNEL(256) reorder_columns(Columns from, Columns to, const Index* position, Index size, int inward, int conjugate) {
    const Index i = blockIdx.x * 256 + threadIdx.x;
    if (i >= size) return;
    const T value = from.data[(inward ? i : position[i]) + blockIdx.y * from.stride];
    to.data[(inward ? position[i] : i) + blockIdx.y * to.stride] = conjugate ? conj(value) : value;
}
