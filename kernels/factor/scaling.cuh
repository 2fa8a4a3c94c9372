// Scales the values for a pivoted factorization, by the rule of src/cpu/scale.rs. The base scaling, which the analysis
// chose, is corrected by powers of two for the current values.
#pragma once
#include "factor/kind.cuh"

// The matrix in CSR, its base scaling, and the places for the results.
struct Scaling {
    const Index *offsets, *indices;
    const T* values;
    const double *base_rows, *base_cols;
    unsigned* largest;  // each row's largest entry under the base scaling, as magnitude_bits
    unsigned* several;  // for LU, whether each row has more than one nonzero
    double *rows, *cols;
    T* scaled;
    double singleton_weight;  // the extra scale of a row with one nonzero
    Index size, slots;
};

// The row of a thread's slot, where the block has 256 consecutive slots. The whole block must call it. The threads
// first search together, 256 ways at a time, for the row of the block's first slot.
DEVICE Index row_of(const Scaling& s, Index slot) {
    __shared__ Index last_found[4];
    Index low = 0, round = 0;
    for (Index count = s.size; count > 1; round++) {
        const Index step = (count + 255) / 256, own = low + threadIdx.x * step;
        const auto is_before = [&](Index row) { return row < s.size && s.offsets[row] <= blockIdx.x * 256; };
        if (is_before(own) && (threadIdx.x == 255 || !is_before(own + step))) last_found[round] = own;
        __syncthreads();
        low = last_found[round], count = step;
    }
    // The block's slots lie within 256 rows, unless some rows are empty.
    Index high = low + 256 < s.size && s.offsets[low + 256] > slot ? low + 256 : s.size;
    while (high - low > 1) {
        const Index middle = low + (high - low) / 2;
        if (s.offsets[middle] <= slot)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// Finds each row's largest finite entry, and whether it has others. `largest` and `several` must start as zero. A
// thread owns a slot. Launch: 256 threads.
KERNEL(256) measure_rows(Scaling s) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    const Index row = row_of(s, slot);
    if (slot >= s.slots) return;
    const double size = size_of(widen(s.values[slot])) * s.base_rows[row] * s.base_cols[s.indices[slot]];
    const unsigned bits = magnitude_bits(size);
    if (bits >> 20 == 0 || bits >= INFINITE_BITS) return;
    // A stale read costs only a needless atomic. Every entry of a row but the first to arrive sees an earlier one.
    unsigned earlier = s.largest[row];
    if (bits > earlier) earlier = atomicMax(s.largest + row, bits);
    if (KIND == LU && earlier != 0) s.several[row] = 1;
}

DEVICE double row_scale(const Scaling& s, Index row) {
    const int biased = s.largest[row] >> 20, exponent = biased == 0 ? 0 : min(biased - 1023, 1022);
    const double scale =
        s.base_rows[row] * magnitude_of(unsigned(1023 - (KIND == LU ? exponent : exponent >> 1)) << 20);
    const bool singleton = KIND == LU && biased != 0 && !s.several[row];
    return singleton && magnitude_bits(scale * s.singleton_weight) < INFINITE_BITS ? scale * s.singleton_weight : scale;
}

DEVICE double col_scale(const Scaling& s, Index col) { return KIND == LU ? s.base_cols[col] : row_scale(s, col); }

// Writes the final scales and the scaled values. Thread e owns slot e, row e and column e. Launch: 256 threads, in
// enough blocks for both the slots and the rows.
KERNEL(256) scale_values(Scaling s) {
    const Index e = blockIdx.x * 256 + threadIdx.x, row = row_of(s, e);
    if (e < s.size) s.rows[e] = row_scale(s, e), s.cols[e] = col_scale(s, e);
    if (e < s.slots) s.scaled[e] = narrow(widen(s.values[e]) * row_scale(s, row) * col_scale(s, s.indices[e]));
}
