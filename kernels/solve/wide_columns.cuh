// Moves the caller's columns into the vectors of a wide solve, and the solution back out, by the teams of
// check/teams.cuh.
#pragma once
#include "check/teams.cuh"
#include "solve/mapping.cuh"

// The thread's entry of the first group, in the row of the vectors for the caller's row i.
DEVICE T* own_entry(const Vectors& vectors, const Mapping& mapping, Index i) {
    return reinterpret_cast<T*>(vectors.rows + Offset(mapping.position[i]) * vectors.pitch) + own_column(0);
}

// Reorders b into the vectors, filling the last group and the spare rows with zeros, and clears the measures.
KERNEL(256) load_columns(Vectors vectors, Mapping mapping, Columns b, Index count, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    if (first_row() < TEAMS && threadIdx.x < count * MEASURES) measures[threadIdx.x] = 0;
    for (Index i = first_row(); i < vectors.size; i += row_step()) {
        T row[GROUPS], *to = own_entry(vectors, mapping, i);
        read_row(b, i, i < mapping.size ? count : 0, row);
#pragma unroll
        for (int q = 0; q < GROUPS; q++) row[q] = i < mapping.size ? mapped(mapping, i, row[q]) : T{};
#pragma unroll
        for (int q = 0; q < GROUPS; q++)
            if (q < int(vectors.pitch)) to[q * WIDTH] = row[q];
    }
}

// Sets x to the vectors' solution, or adds that to x as a correction, and measures x.
KERNEL(256) store_columns(Vectors vectors, Mapping mapping, Columns x, Index count, int add, unsigned* measures) {
    if (is_idle(vectors.idle)) return;
    unsigned norm[GROUPS][1] = {};
    for (Index i = first_row(); i < mapping.size; i += row_step()) {
        const T* from = own_entry(vectors, mapping, i);
        T row[GROUPS];
        read_row(x, i, add ? count : 0, row);
#pragma unroll
        for (int q = 0; q < GROUPS; q++)
            row[q] = mapped(mapping, i, own_column(q) < count ? from[q * WIDTH] : T{}) + row[q];
#pragma unroll
        for (int q = 0; q < GROUPS; q++) {
            if (own_column(q) < count) x.data[i + own_column(q) * x.stride] = row[q];
            norm[q][0] = max(norm[q][0], magnitude_bits(modulus(widen(row[q]))));
        }
    }
    raise_maxima(norm, count, measures + SOLUTION);
}
