// The steps between the tiers of a block triangular matrix, by the rules of src/cpu/fronts/tiers.rs. A row of the grid
// owns a group of right-hand sides. Launch: 256 threads.
#pragma once
#include "common/ptx.cuh"
#include "solve/vectors.cuh"

// The entries between tiers, row by row in the order of elimination.
struct Couplings {
    const Index *offsets, *columns, *slots;
    T* values;
    Index b_at;  // the row of the vectors where the right-hand sides are kept
    int conjugate;
};

// The sum of a row's couplings times the unknowns before `known`. The whole warp must call it.
DEVICE void sum_couplings(const Couplings& couplings, const Vectors& vectors, Index row, Index known,
                          Wide (&sums)[WIDTH]) {
#pragma unroll
    for (int r = 0; r < WIDTH; r++) sums[r] = Wide{};
    for (Index e = couplings.offsets[row] + threadIdx.x % 32; e < couplings.offsets[row + 1]; e += 32) {
        const Index col = couplings.columns[e];
        if (col >= known) continue;
        const Wide value = widen(couplings.values[couplings.slots[e]]);
        const Row x = group_rows(vectors)[Offset(col) * vectors.pitch];
#pragma unroll
        for (int r = 0; r < WIDTH; r++) add_product(sums[r], couplings.conjugate ? conj(value) : value, widen(x.at[r]));
    }
#pragma unroll
    for (int r = 0; r < WIDTH; r++) sums[r] = sum_over_lanes(sums[r], 32);
}

// Sets x to b minus the terms of the known unknowns, in the rows from `first` up to `end`. A warp owns a row.
KERNEL(256) subtract_couplings(Couplings couplings, Vectors vectors, Index first, Index end, Index known) {
    await_earlier_kernels();
    const Index row = first + blockIdx.x * 8 + threadIdx.x / 32;
    if (is_idle(vectors.idle) || row >= end) return;
    Wide sums[WIDTH];
    sum_couplings(couplings, vectors, row, known, sums);
    if (threadIdx.x % 32 != 0) return;
    Row x = group_rows(vectors)[Offset(couplings.b_at + row) * vectors.pitch];
#pragma unroll
    for (int r = 0; r < WIDTH; r++) x.at[r] = narrow(widen(x.at[r]) - sums[r]);
    group_rows(vectors)[Offset(row) * vectors.pitch] = x;
}

#if WIDTH == 1
// Starts the columns of the Schur complement from `from` on: b is zero, and the torn unknowns, which start at row
// `torn`, are a column of the identity. A thread owns a row.
KERNEL(256) start_complement(Couplings couplings, Vectors vectors, Index torn, Index from) {
    const Index row = blockIdx.x * 256 + threadIdx.x;
    if (row >= vectors.size) return;
    group_rows(vectors)[couplings.b_at + row].at[0] = T{};
    group_rows(vectors)[row].at[0] = from_real(Real(row == torn + from + blockIdx.y ? 1 : 0));
}

// Writes those columns into the values from slot `complement_at` on, once the other unknowns have been solved for. A
// warp owns an entry.
KERNEL(256) store_complement(Couplings couplings, Vectors vectors, Index torn, Index from, Index complement_at) {
    const Index count = vectors.size - torn, i = blockIdx.x * 8 + threadIdx.x / 32, j = from + blockIdx.y;
    if (i >= count || j >= count) return;
    Wide sums[1];
    sum_couplings(couplings, vectors, torn + i, vectors.size, sums);
    if (threadIdx.x % 32 == 0) couplings.values[complement_at + i + j * count] = narrow(sums[0]);
}
#endif
