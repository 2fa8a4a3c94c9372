// The caller's matrix as the check of an answer reads it, and the sums that the check makes of each row.
#pragma once
#include "check/measures.cuh"

// Part of a row's sums: A x and |A| |x| for some right-hand sides, and the row's own norms.
template <int COUNT>
struct Sums {
    Wide product[COUNT];
    double bound[COUNT], sum, largest, diagonal;

    // Adds the terms of one entry of the matrix, where known(r) is the unknown that it multiplies.
    template <class Known>
    DEVICE void add(Wide value, bool on_diagonal, Known known) {
        const double size = modulus(value);
        sum += size, largest = fmax(largest, size);
        if (on_diagonal) diagonal = size;
#pragma unroll
        for (int r = 0; r < COUNT; r++) {
            const Wide x = widen(known(r));
            add_product(product[r], value, x);
            bound[r] += size * modulus(x);
        }
    }

    DEVICE void merge(const Sums& other) {
#pragma unroll
        for (int r = 0; r < COUNT; r++) product[r] = product[r] + other.product[r], bound[r] += other.bound[r];
        sum += other.sum, diagonal += other.diagonal, largest = fmax(largest, other.largest);
    }

    // Merges the sums of the lanes whose numbers differ only in the bits from `lowest` up to below `end`. The whole
    // warp must call it.
    DEVICE void merge_lanes(int lowest, int end) {
        for (int mask = end / 2; mask >= lowest; mask /= 2) {
            Sums other;
#pragma unroll
            for (int r = 0; r < COUNT; r++)
                other.product[r] = from_lane_xor(product[r], mask), other.bound[r] = from_lane_xor(bound[r], mask);
            other.sum = from_lane_xor(sum, mask);
            other.diagonal = from_lane_xor(diagonal, mask);
            other.largest = from_lane_xor(largest, mask);
            merge(other);
        }
    }
};

// A long row is divided into `parts` equal parts, of which this is number `part`. The parts of one row are adjacent in
// their list.
struct RowPart {
    Index row, part, parts;
};

// The matrix, or its transpose, in CSR, with the check's work space.
struct Matrix {
    const Index *offsets, *indices;
    const Index* slots;  // the slot of each entry of the transpose, or null for the matrix itself
    const T* values;
    const double* row_scale;   // null stands for 1 / √|diagonal entry|, or 1 / √(the row's sum) if that is zero
    const RowPart* long_rows;  // the parts of the rows with more than `longest_short` entries
    void* partial;             // room for the sums of each part of a divided row, for each right-hand side
    Index* arrived;            // counters of finished parts, indexed like `partial`, and zero between launches
    const Index* idle;
    double nearly_empty;  // the threshold under which a row takes the relaxed measure's denominator
    Index size, long_count, longest_short, lanes;
    int conjugate, unused;

    DEVICE Wide value(Index slot) const {
        const Wide stored = widen(values[slots ? slots[slot] : slot]);
        return conjugate ? conj(stored) : stored;
    }

    // The first slot of a part of a long row, or with `beyond` that of the next part.
    DEVICE Index edge(RowPart own, Index beyond) const {
        const Index start = offsets[own.row], length = offsets[own.row + 1] - start;
        return start + Index(Offset(length) * (own.part + beyond) / own.parts);
    }

    template <int COUNT>
    DEVICE double scale(Index i, const Sums<COUNT>& sums) const {
        return row_scale ? row_scale[i] : inverse_root(sums.diagonal > 0 ? sums.diagonal : sums.sum);
    }
};

// Stores the sums of this block's part of a long row. Each part has `holders` threads with sums of their own, of which
// this is number `holder`. In the last of the row's blocks to arrive, it replaces `sums` by those of the whole row,
// merged in a fixed order, and returns true.
template <int COUNT>
DEVICE bool completes_row(const Matrix& a, RowPart own, Index holder, Index holders, Sums<COUNT>& sums) {
    if (own.parts == 1) return true;
    const Offset first = Offset(blockIdx.x - own.part) * holders + holder;
    Sums<COUNT>* partial = static_cast<Sums<COUNT>*>(a.partial) + first;
    partial[own.part * holders] = sums;
    __threadfence();
    if (atomicAdd(a.arrived + first, 1u) + 1 < own.parts) return false;
    __threadfence();
    a.arrived[first] = 0;
    sums = partial[0];
#pragma unroll 1
    for (Index part = 1; part < own.parts; part++) sums.merge(partial[part * holders]);
    return true;
}
