// The residual of an answer on the caller's matrix, and its measures, for one right-hand side in each row of the grid.
#pragma once
#include "check/matrix.cuh"

// Raises to[m] to the block's maximum of bits[m]. The block must have 256 threads.
template <int COUNT>
DEVICE void raise_maxima(const unsigned (&bits)[COUNT], unsigned* to) {
    __shared__ unsigned of_warp[8][COUNT];
#pragma unroll
    for (int m = 0; m < COUNT; m++) {
        const unsigned most = most_over_warp(bits[m]);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32][m] = most;
    }
    __syncthreads();
    if (threadIdx.x >= COUNT) return;
    unsigned most = 0;
    for (int warp = 0; warp < 8; warp++) most = max(most, of_warp[warp][threadIdx.x]);
    // A stale read costs only a needless atomic.
    if (most > to[threadIdx.x]) atomicMax(to + threadIdx.x, most);
}

// The sums over slots begin..end of row i, split over `threads` threads and merged within each warp. The whole warp
// must call it.
DEVICE Sums<1> sum_row(const Matrix& a, Index i, Index begin, Index end, Index threads, const T* x) {
    Sums<1> sums{};
#pragma unroll 4
    for (Index slot = begin + (threadIdx.x & (threads - 1)); slot < end; slot += threads)
        sums.add(a.value(slot), a.indices[slot] == i, [&](int) { return x[a.indices[slot]]; });
    sums.merge_lanes(1, min(threads, 32u));
    return sums;
}

// Computes residual = b − A x and raises its measures, which must already hold ‖x‖. Each of the first `long_count`
// blocks owns a part of a long row. The other blocks stride over the short rows, with `lanes` lanes to a row. Launch:
// 256 threads, and at least one block for the short rows.
KERNEL(256) measure_residual(Matrix a, Columns b, Columns x, Columns residual, unsigned* measures) {
    if (is_idle(a.idle)) return;
    measures += blockIdx.y * MEASURES;
    const T *given = b.data + blockIdx.y * b.stride, *known = x.data + blockIdx.y * x.stride;
    const double norm = magnitude_of(measures[SOLUTION]);
    unsigned bits[SOLUTION] = {};
    const auto finish_row = [&](Index i, Wide right_side, const Sums<1>& sums) {
        const Wide left = right_side - sums.product[0];
        raise_row(bits, modulus(left), modulus(right_side), sums.bound[0], sums.largest * norm, sums.sum,
                  a.scale(i, sums), a.nearly_empty);
        residual.data[i + blockIdx.y * residual.stride] = narrow(left);
    };

    if (blockIdx.x < a.long_count) {
        __shared__ Sums<1> of_warp[8];
        const RowPart own = a.long_rows[blockIdx.x];
        Sums<1> sums = sum_row(a, own.row, a.edge(own, 0), a.edge(own, 1), 256, known);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = sums;
        __syncthreads();
        if (threadIdx.x == 0) {
            for (int warp = 1; warp < 8; warp++) sums.merge(of_warp[warp]);
            if (completes_row(a, own, blockIdx.y, gridDim.y, sums)) finish_row(own.row, widen(given[own.row]), sums);
        }
    } else {
        const Index each = 256 / a.lanes, step = (gridDim.x - a.long_count) * each, own = threadIdx.x / a.lanes;
        for (Index first = (blockIdx.x - a.long_count) * each; first < a.size; first += step) {
            const Index i = first + own;
            const Index begin = i < a.size ? a.offsets[i] : 0, end = i < a.size ? a.offsets[i + 1] : 0;
            const bool owned = i < a.size && end - begin <= a.longest_short,
                       finishes = owned && threadIdx.x == own * a.lanes;
            const T right_side = finishes ? given[i] : T{};
            const Sums<1> sums = sum_row(a, i, begin, owned ? end : begin, a.lanes, known);
            if (finishes) finish_row(i, widen(right_side), sums);
        }
    }
    raise_maxima(bits, measures);
}
