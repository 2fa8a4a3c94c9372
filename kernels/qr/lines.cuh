// Sums along the rows or the columns of M, and maxima and norms over a grid. Blocks have 256 threads.
#pragma once
#include "qr/front.cuh"

// The pattern of M by lines, which are either its rows or its columns. A line is long if it has more than
// `longest_short` entries.
struct Lines {
    const Index *offsets, *indices;
    const Index* entries;  // where each entry's value is, or null if they are in order
    const Index* long_lines;
    Index count, long_count, longest_short, lanes;
};

// The scaled M. `scales` and `norms` hold the values for its rows, followed by those for its columns.
struct Matrix {
    Lines rows, cols;
    T* values;
    double *scales, *norms;
};

DEVICE double length_of(double a, double b) { return modulus(Complex<double>{a, b}); }

// Part of a line's sums. With NORM the sizes combine as a 2-norm, and otherwise they add.
template <bool NORM>
struct Sums {
    Wide product;
    double size;

    DEVICE void add(Wide more, double more_size) {
        product = product + more;
        size = NORM ? length_of(size, more_size) : size + more_size;
    }

    // Merges each aligned group of lanes. The whole warp calls it.
    DEVICE void merge_lanes(int lanes) {
        for (int mask = lanes / 2; mask > 0; mask /= 2) add(from_lane_xor(product, mask), from_lane_xor(size, mask));
    }

    // Merges the block into thread 0.
    DEVICE void merge_block() {
        __shared__ Sums of_warp[8];
        merge_lanes(32);
        __syncthreads();
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = *this;
        __syncthreads();
        for (int warp = 1; warp < 8 && threadIdx.x == 0; warp++) add(of_warp[warp].product, of_warp[warp].size);
    }
};

// Calls add(sums, entry, index) for each entry of each line, and then finish(line, sums) on one thread. Each of the
// first `long_count` blocks owns a long line. The other blocks stride over the short lines, with `lanes` lanes to a
// line.
template <bool NORM, class Add, class Finish>
DEVICE void sum_lines(const Lines& lines, Add add, Finish finish) {
    const auto share = [&](Index begin, Index end, Index threads) {
        Sums<NORM> sums{};
        for (Index at = begin + threadIdx.x % threads; at < end; at += threads)
            add(sums, lines.entries ? lines.entries[at] : at, lines.indices[at]);
        return sums;
    };
    if (blockIdx.x < lines.long_count) {
        const Index line = lines.long_lines[blockIdx.x];
        Sums<NORM> sums = share(lines.offsets[line], lines.offsets[line + 1], 256);
        sums.merge_block();
        if (threadIdx.x == 0) finish(line, sums);
        return;
    }
    const Index each = 256 / lines.lanes, step = (gridDim.x - lines.long_count) * each;
    for (Index first = (blockIdx.x - lines.long_count) * each; first < lines.count; first += step) {
        const Index line = first + threadIdx.x / lines.lanes;
        const Index begin = line < lines.count ? lines.offsets[line] : 0;
        const Index end = line < lines.count ? lines.offsets[line + 1] : 0;
        const bool owned = line < lines.count && end - begin <= lines.longest_short;
        Sums<NORM> sums = share(begin, owned ? end : begin, lines.lanes);
        sums.merge_lanes(lines.lanes);
        if (owned && threadIdx.x % lines.lanes == 0) finish(line, sums);
    }
}

// A thread's part of a maximum, as magnitude_bits.
struct Maximum {
    unsigned bits = 0;

    DEVICE void raise(double value) { bits = max(bits, magnitude_bits(value)); }

    // Raises *to to the warp's maximum. The whole warp calls it. A stale read costs only a needless atomic.
    DEVICE void publish(unsigned* to) {
        for (int mask = 16; mask > 0; mask /= 2) bits = max(bits, from_lane_xor(bits, mask));
        if (threadIdx.x % 32 == 0 && bits > *to) atomicMax(to, bits);
    }
};

// Stores the block's part of a 2-norm, for finish_norm to merge. The whole block calls it.
DEVICE void publish_norm(double mine, double* parts) {
    Sums<true> sums{Wide{}, mine};
    sums.merge_block();
    if (threadIdx.x == 0) parts[blockIdx.y * gridDim.x + blockIdx.x] = sums.size;
}
