// Dot products and 2-norms, summed in double precision and in a fixed order.
#pragma once
#include "vector/elementwise.cuh"

// Partial sums: the real and imaginary parts of a dot product, or the squares of a norm's small, middling and large
// entries, which are kept apart to avoid underflow and overflow (Blue, 1978).
struct Sums {
    double part[3];
};

constexpr double SMALL = 0x1p-480, LARGE = 0x1p480, RESCALE = 0x1p600;

DEVICE void add_square(Sums& sums, double x) {
    if (fabs(x) < SMALL) {
        sums.part[0] += (x * RESCALE) * (x * RESCALE);
    } else if (fabs(x) > LARGE) {
        sums.part[2] += (x / RESCALE) * (x / RESCALE);
    } else {
        sums.part[1] += x * x;
    }
}

// The block's total, in a fixed order. Only thread 0 gets it.
DEVICE Sums sum_over_block(Sums sums) {
    __shared__ double of_warp[8][3];
    for (int p = 0; p < 3; p++) {
        const double sum = sum_over_lanes(sums.part[p], 32);
        if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32][p] = sum;
    }
    __syncthreads();
    Sums total{};
    for (int warp = 0; warp < 8 && threadIdx.x == 0; warp++) {
        for (int p = 0; p < 3; p++) total.part[p] += of_warp[warp][p];
    }
    return total;
}

// Stores each block's share of conj(x) · y or, if y is null, of the squares of x. Unless `weights` is null, x is first
// multiplied by them. Threads stride over the elements. Launch: 256 threads, in any number of blocks.
KERNEL(256) sum_blocks(const T* x, const T* y, const double* weights, Offset count, Sums* of_block) {
    Sums sums{};
    EACH(k, count) {
        const Wide value = widen(x[k]) * (weights ? weights[k] : 1.0);
        if (y) {
            const Wide product = conj(value) * widen(y[k]);
            sums.part[0] += real(product);
            sums.part[1] += imaginary(product);
        } else {
            add_square(sums, real(value));
            if (COMPLEX) add_square(sums, imaginary(value));
        }
    }
    sums = sum_over_block(sums);
    if (threadIdx.x == 0) of_block[blockIdx.x] = sums;
}

// Adds up the blocks' shares into the dot product or the norm. Launch: one block of 256 threads.
KERNEL(256) finish_sum(const Sums* of_block, Offset blocks, int is_norm, T* result) {
    Sums sums{};
    EACH(block, blocks) {
        for (int p = 0; p < 3; p++) sums.part[p] += of_block[block].part[p];
    }
    sums = sum_over_block(sums);
    if (threadIdx.x != 0) return;
    if (!is_norm) {
        *result = narrow(from_parts(sums.part[0], sums.part[1]));
        return;
    }
    const double middle = sqrt(sums.part[1]);
    const double norm = hypot(hypot(sqrt(sums.part[0]) / RESCALE, middle), sqrt(sums.part[2]) * RESCALE);
    *result = from_real(Real(middle == middle ? norm : middle));
}
