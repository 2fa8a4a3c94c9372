// The residuals of a group of instances, and their measures.
#pragma once
#include "batch/replay.cuh"
#include "check/measures.cuh"

// The matrix's pattern in CSR, and the scales of its rows.
struct Rows {
    const Index *offsets, *indices;
    const Index* long_rows;  // the rows with more than `longest_short` entries, which all workers share
    const double* scale;
    double nearly_empty;
    Index size, long_count, longest_short, unused;
};

// Part of a row's A x and |A| |x|, and of its own norms.
struct RowPart {
    Wide product;
    double bound, sum, largest;
};

DEVICE RowPart sum_row(const Tape& tape, const Rows& a, Index solution, Index begin, Index end, Index step) {
    RowPart part{};
#pragma unroll 4
    for (Index slot = begin; slot < end; slot += step) {
        const Wide value = widen(tape[slot]), known = widen(tape[solution + a.indices[slot]]);
        const double size = modulus(value);
        add_product(part.product, value, known);
        part.bound += size * modulus(known);
        part.sum += size;
        part.largest = fmax(part.largest, size);
    }
    return part;
}

// Writes r = b − A x to the tape and raises each instance's measures, which must already hold ‖x‖. `solution` and
// `residual` are the places of x and r on the tape. The whole block calls it, and it ends with a barrier.
DEVICE void measure_rows(const Tape& tape, const Rows& a, const T* b, Index solution, Index residual,
                         unsigned (&measures)[MEASURES][WIDTH]) {
    __shared__ RowPart of_warp[BATCH_THREADS / 32][WIDTH];
    const Index lane = threadIdx.x % WIDTH;
    const double norm = magnitude_of(measures[SOLUTION][lane]);
    unsigned bits[SOLUTION] = {};
    const auto finish_row = [&](Index i, const RowPart& row) {
        const Wide given = widen(b[i]), left = given - row.product;
        tape[residual + i] = narrow(left);
        raise_row(bits, modulus(left), modulus(given), row.bound, row.largest * norm, row.sum, a.scale[i],
                  a.nearly_empty);
    };

    for (Index i = tape.worker; i < a.size; i += WORKERS) {
        const Index begin = a.offsets[i], end = a.offsets[i + 1];
        if (end - begin <= a.longest_short) finish_row(i, sum_row(tape, a, solution, begin, end, 1));
    }
    for (Index r = 0; r < a.long_count; r++) {
        const Index i = a.long_rows[r];
        RowPart row = sum_row(tape, a, solution, a.offsets[i] + tape.worker, a.offsets[i + 1], WORKERS);
        const auto merge = [&row](const RowPart& other) {
            row = {row.product + other.product, row.bound + other.bound, row.sum + other.sum,
                   fmax(row.largest, other.largest)};
        };
        for (int mask = 16; mask >= WIDTH; mask /= 2)
            merge({from_lane_xor(row.product, mask), from_lane_xor(row.bound, mask), from_lane_xor(row.sum, mask),
                   from_lane_xor(row.largest, mask)});
        if (threadIdx.x % 32 < WIDTH) of_warp[threadIdx.x / 32][lane] = row;
        __syncthreads();
        if (tape.worker == 0) {
            for (int warp = 1; warp < BATCH_THREADS / 32; warp++) merge(of_warp[warp][lane]);
            finish_row(i, row);
        }
        __syncthreads();
    }
#pragma unroll
    for (int m = 0; m < SOLUTION; m++) atomicMax(&measures[m][lane], bits[m]);
    __syncthreads();
}
