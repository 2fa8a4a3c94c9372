// The residuals of many answers, and their measures. It reads x from a copy in which the right-hand sides are
// interleaved, so that an entry of the matrix needs one stretch of memory and not one for each column.
#pragma once
#include "check/matrix.cuh"
#include "check/teams.cuh"

// The elements in a row of that copy.
DEVICE Index pitch_for(Index count) { return (count + WIDTH - 1) / WIDTH * WIDTH; }

KERNEL(256) interleave_columns(Matrix a, Columns x, T* interleaved, Index count) {
    if (is_idle(a.idle)) return;
    for (Index i = first_row(); i < a.size; i += row_step()) {
        T row[GROUPS];
        read_row(x, i, count, row);
#pragma unroll
        for (int q = 0; q < GROUPS; q++)
            if (q * WIDTH < count) interleaved[Offset(i) * pitch_for(count) + own_column(q)] = row[q];
    }
}

// The sums over every `step`-th slot in begin..end of row i.
DEVICE Sums<GROUPS> sum_row(const Matrix& a, Index i, Index begin, Index end, Index step, const T* interleaved,
                            Index count) {
    constexpr int BATCH = sizeof(T) == 16 ? 2 : 4;
    Sums<GROUPS> sums{};
    for (Index first = begin; first < end; first += BATCH * step) {
        Wide values[BATCH];
        Index cols[BATCH];
        T known[BATCH][GROUPS];
#pragma unroll
        for (int e = 0; e < BATCH; e++) {
            const Index slot = first + e * step;
            cols[e] = slot < end ? a.indices[slot] : NONE, values[e] = slot < end ? a.value(slot) : Wide{};
        }
#pragma unroll
        for (int e = 0; e < BATCH; e++) {
            const T* row = interleaved + Offset(cols[e]) * pitch_for(count) + own_column(0);
#pragma unroll
            for (int q = 0; q < GROUPS; q++) known[e][q] = cols[e] != NONE && q * WIDTH < count ? row[q * WIDTH] : T{};
        }
#pragma unroll
        for (int e = 0; e < BATCH; e++) sums.add(values[e], cols[e] == i, [&](int q) { return known[e][q]; });
    }
    return sums;
}

// Computes residual = b − A x and raises its measures, which must already hold ‖x‖. Each of the first `long_count`
// blocks owns a part of a long row, and the teams of the others stride over the short rows. Launch: one row of the
// grid, with at least one block for the short rows.
RESIDENT_KERNEL(256, 2)
measure_residuals(Matrix a, Columns b, const T* interleaved, Columns residual, Index count, unsigned* measures) {
    if (is_idle(a.idle)) return;
    unsigned bits[GROUPS][SOLUTION] = {}, norms[GROUPS];
#pragma unroll
    for (int q = 0; q < GROUPS; q++)
        norms[q] = own_column(q) < count ? measures[own_column(q) * MEASURES + SOLUTION] : 0;
    T given[GROUPS];
    const auto finish_row = [&](Index i, const Sums<GROUPS>& sums) {
        const double scale = a.scale(i, sums);
#pragma unroll
        for (int q = 0; q < GROUPS; q++) {
            if (own_column(q) >= count) continue;
            const Wide right_side = widen(given[q]), left = right_side - sums.product[q];
            residual.data[i + own_column(q) * residual.stride] = narrow(left);
            raise_row(bits[q], modulus(left), modulus(right_side), sums.bound[q], sums.largest * magnitude_of(norms[q]),
                      sums.sum, scale, a.nearly_empty);
        }
    };

    if (blockIdx.x < a.long_count) {
        __shared__ Sums<GROUPS> of_warp[8][WIDTH];
        const RowPart own = a.long_rows[blockIdx.x];
        Sums<GROUPS> sums = sum_row(a, own.row, a.edge(own, 0) + team(), a.edge(own, 1), TEAMS, interleaved, count);
        sums.merge_lanes(WIDTH, 32);
        if (threadIdx.x % 32 < WIDTH) of_warp[threadIdx.x / 32][threadIdx.x % 32] = sums;
        __syncthreads();
        if (threadIdx.x < WIDTH) {
#pragma unroll 1
            for (int warp = 1; warp < 8; warp++) sums.merge(of_warp[warp][threadIdx.x]);
            if (completes_row(a, own, threadIdx.x, WIDTH, sums))
                read_row(b, own.row, count, given), finish_row(own.row, sums);
        }
    } else {
        for (Index i = (blockIdx.x - a.long_count) * TEAMS + team(); i < a.size;
             i += (gridDim.x - a.long_count) * TEAMS) {
            const Index begin = a.offsets[i], end = a.offsets[i + 1];
            if (end - begin > a.longest_short) continue;
            read_row(b, i, count, given);
            finish_row(i, sum_row(a, i, begin, end, 1, interleaved, count));
        }
    }
    raise_maxima(bits, count, measures);
}
