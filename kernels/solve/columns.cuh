// Moves the caller's columns into the vectors of a narrow solve, and the solution back out. A row of the grid owns a
// right-hand side, and its threads stride over the rows. Launch: 256 threads, in any number of blocks.
#pragma once
#include "check/residual.cuh"
#include "solve/mapping.cuh"

// Reorders b into the vectors, filling the spare rows with zeros, and clears the measures.
KERNEL(256) load_columns(Vectors vectors, Mapping mapping, Columns b, Index, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    if (blockIdx.x == 0 && threadIdx.x < MEASURES) measures[blockIdx.y * MEASURES + threadIdx.x] = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < vectors.size; i += gridDim.x * 256)
        group_rows(vectors)[mapping.position[i]].at[0] =
            i < mapping.size ? mapped(mapping, i, b.data[i + blockIdx.y * b.stride]) : T{};
}

// Sets x to the vectors' solution, or adds that to x as a correction, and measures x.
KERNEL(256) store_columns(Vectors vectors, Mapping mapping, Columns x, Index, int add, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    unsigned norm[1] = {};
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < mapping.size; i += gridDim.x * 256) {
        T* to = x.data + i + blockIdx.y * x.stride;
        const T value = mapped(mapping, i, group_rows(vectors)[mapping.position[i]].at[0]) + (add ? *to : T{});
        *to = value;
        norm[0] = max(norm[0], magnitude_bits(modulus(widen(value))));
    }
    raise_maxima(norm, measures + blockIdx.y * MEASURES + SOLUTION);
}
