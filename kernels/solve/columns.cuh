// Moves the caller's columns into the vectors of a solve, and the solution back out. A row of the grid owns a group of
// WIDTH right-hand sides, and its threads stride over their rows. Launch: 256 threads, in any number of blocks.
#pragma once
#include "check/residual.cuh"
#include "solve/vectors.cuh"

// How the caller's rows correspond to those of the vectors.
struct Mapping {
    const Index* position;
    const double* scale;  // null if there is no scaling
    int conjugate;
    Index size;  // the caller's rows; `position` goes on to the rows of any spare unknowns
};

DEVICE T mapped(const Mapping& mapping, Index i, T value) {
    if (mapping.scale) value = narrow(widen(value) * mapping.scale[i]);
    return mapping.conjugate ? conj(value) : value;
}

// Reorders b into the vectors, filling the last group and the spare rows with zeros, and clears the measures.
KERNEL(256) load_columns(Vectors vectors, Mapping mapping, Columns b, Index count, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    const Index first = blockIdx.y * WIDTH;
    if (blockIdx.x == 0 && threadIdx.x < WIDTH * MEASURES) measures[first * MEASURES + threadIdx.x] = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < vectors.size; i += gridDim.x * 256) {
        const Index given = i < mapping.size ? count : 0;
        Row row;
#pragma unroll
        for (int r = 0; r < WIDTH; r++)
            row.at[r] = first + r < given ? mapped(mapping, i, b.data[i + (first + r) * b.stride]) : T{};
        group_rows(vectors)[Offset(mapping.position[i]) * vectors.pitch] = row;
    }
}

// Sets x to the vectors' solution, or adds that to x as a correction, and measures x.
KERNEL(256) store_columns(Vectors vectors, Mapping mapping, Columns x, Index count, int add, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    const Index first = blockIdx.y * WIDTH;
    unsigned norm[WIDTH][1] = {};
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < mapping.size; i += gridDim.x * 256) {
        const Row row = group_rows(vectors)[Offset(mapping.position[i]) * vectors.pitch];
#pragma unroll
        for (int r = 0; r < WIDTH; r++) {
            if (first + r >= count) continue;
            T* to = x.data + i + (first + r) * x.stride;
            const T value = mapped(mapping, i, row.at[r]) + (add ? *to : T{});
            *to = value;
            norm[r][0] = max(norm[r][0], magnitude_bits(modulus(widen(value))));
        }
    }
    raise_maxima(norm, measures + SOLUTION);
}
