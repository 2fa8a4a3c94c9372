// Residuals with their bounds, and moves of single entries, on packed columns. Launch: 256 threads, in any number of
// blocks.
#pragma once
#include "vector/elementwise.cuh"

// A matrix in CSR or, if `offsets` is null, a dense one by columns.
struct Lines {
    const Index* offsets;
    const Index* indices;
    const T* values;
    Offset rows, cols;
};

// r −= A x, summed in double precision. Unless `bounds` is null, it gets |A| times the `sizes` added, or times |x| if
// those are null. A group of `lanes` lanes, a power of two up to 32, owns one row of one column.
KERNEL(256) subtract_lines(Lines a, const T* x, const double* sizes, T* r, double* bounds, Offset columns, int lanes) {
    // Whole warps take part in each shuffle.
    const Offset threads = (a.rows * lanes + 31) / 32 * 32;
    EACH(k, threads * columns) {
        const Offset row = k % threads / lanes, lane = k % lanes, column = k / threads;
        const Offset first = row < a.rows && a.offsets ? a.offsets[row] : 0;
        const Offset end = row >= a.rows ? 0 : a.offsets ? a.offsets[row + 1] : a.cols;
        Wide sum{};
        double bound = 0;
        for (Offset slot = first + lane; slot < end; slot += lanes) {
            const Offset at = column * a.cols + (a.offsets ? a.indices[slot] : slot);
            const Wide value = widen(a.values[a.offsets ? slot : row + slot * a.rows]), factor = widen(x[at]);
            add_product(sum, value, factor);
            if (bounds) bound += modulus(value) * (sizes ? sizes[at] : modulus(factor));
        }
        sum = sum_over_lanes(sum, lanes), bound = sum_over_lanes(bound, lanes);
        if (lane != 0 || row >= a.rows) continue;
        r[column * a.rows + row] = narrow(widen(r[column * a.rows + row]) - sum);
        if (bounds) bounds[column * a.rows + row] += bound;
    }
}

// The maxima over a range of rows: of |r| / (bound + |b|), |r|, |b|, the bound, and |x|. NaN counts as the largest.
constexpr int MAXIMA = 5;

// Finds the maxima for each of the ranges between `offsets` in each column, as magnitude_bits gives them. Null bounds
// stand for zeros. A warp owns a range.
KERNEL(256) measure_ranges(const Index* offsets, Offset ranges, Offset count, const T* r, const double* bounds, const T* b,
                           const T* x, unsigned* maxima) {
    EACH(k, count * 32) {
        const Offset range = k / 32 % ranges, origin = k / 32 / ranges * offsets[ranges];
        unsigned most[MAXIMA] = {};
        for (Offset i = origin + offsets[range] + k % 32; i < origin + offsets[range + 1]; i += 32) {
            const double left = modulus(widen(r[i])), given = modulus(widen(b[i])), bound = bounds ? bounds[i] : 0;
            const double ratio = left == 0 ? 0 : left / fmin(bound + given, 1.7e308);
            const double values[MAXIMA] = {ratio, left, given, bound, modulus(widen(x[i]))};
            for (int m = 0; m < MAXIMA; m++) most[m] = max(most[m], magnitude_bits(values[m]));
        }
        for (int m = 0; m < MAXIMA; m++) {
            const unsigned over_warp = most_over_warp(most[m]);
            if (k % 32 == 0) maxima[k / 32 * MAXIMA + m] = over_warp;
        }
    }
}

// For a dense square matrix whose rows and columns are scaled, the largest entry of each row and then of each column. A
// warp owns one of them.
KERNEL(256) largest_in_lines(const T* matrix, Offset size, const double* scales, double* largest) {
    EACH(k, 2 * size * 32) {
        const Offset line = k / 32;
        double most = 0;
        for (Offset along = k % 32; along < size; along += 32) {
            const Offset row = line < size ? line : along, col = line < size ? along : line - size;
            most = fmax(most, modulus(widen(matrix[row + col * size])) * scales[row] * scales[size + col]);
        }
        for (int mask = 16; mask > 0; mask /= 2) most = fmax(most, from_lane_xor(most, mask));
        if (k % 32 == 0) largest[line] = most;
    }
}

// For each pair of a target and a source, copies that element of every column of `from` to `to`, or adds it. A source of
// NONE stands for zero.
KERNEL(256) move_entries(const Offset* pairs, Offset count, Offset columns, const T* from, Offset from_rows, T* to,
                         Offset to_rows, int add) {
    EACH(k, count * columns) {
        const Offset target = pairs[2 * (k % count)] + k / count * to_rows, source = pairs[2 * (k % count) + 1];
        const T value = source == ~0ull ? T{} : from[source + k / count * from_rows];
        to[target] = add ? to[target] + value : value;
    }
}

// Lowers *first to the position of each element that is NaN or infinite.
KERNEL(256) find_not_finite(const T* x, Offset count, Offset* first) {
    EACH(k, count) if (!isfinite(modulus(widen(x[k])))) atomicMin(first, k);
}

KERNEL(256) conjugate_all(T* x, Offset count) { EACH(k, count) x[k] = conj(x[k]); }
