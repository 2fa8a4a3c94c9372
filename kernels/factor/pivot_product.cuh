// The product of the pivots and the count of their signs, by the rules of src/backend/pivots.rs.
#pragma once
#include "common/front.cuh"

// The product is (re + i im) 2^exponent.
struct PivotProduct {
    double re, im;
    long long exponent;
    double largest;
    unsigned negative, zero;
};

DEVICE Complex<double> as_complex(double x) { return {x, 0}; }
DEVICE Complex<double> as_complex(Complex<double> z) { return z; }

// Moves a power of two into the exponent, which leaves the rest near 1.
DEVICE PivotProduct normalized(PivotProduct p) {
    const int biased = min(max(int(magnitude_bits(fmax(fabs(p.re), fabs(p.im))) >> 20), 1), 2045);
    const double scale = magnitude_of(unsigned(2046 - biased) << 20);
    return {p.re * scale, p.im * scale, p.exponent + biased - 1023, p.largest, p.negative, p.zero};
}

DEVICE PivotProduct times(PivotProduct a, PivotProduct b) {
    return normalized({a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re, a.exponent + b.exponent,
                       fmax(a.largest, b.largest), a.negative + b.negative, a.zero + b.zero});
}

// Multiplies the pivots as the factors use them, and divides by the scales of `scaled` rows and columns. Threads stride
// over the pivots, and each block writes the product of its own. Launch: 256 threads.
KERNEL(256) multiply_pivots(Plan plan, Index size, const double* rows, const double* cols, Index scaled,
                            PivotProduct* of_block) {
    __shared__ PivotProduct of_thread[256];
    PivotProduct own{1, 0, 0, 0, 0, 0};
    for (Index j = blockIdx.x * 256 + threadIdx.x; j < size; j += gridDim.x * 256) {
        const Complex<double> z = as_complex(widen(usable(plan.floor, plan.pivots[j])));
        const long long scales =
            j < scaled ? int(magnitude_bits(rows[j]) >> 20) + int(magnitude_bits(cols[j]) >> 20) - 2046 : 0;
        const double largest = fmax(fabs(z.re), fabs(z.im));
        own = times(own, normalized({z.re, z.im, -scales, largest, unsigned(z.re < 0), unsigned(largest == 0)}));
    }
    of_thread[threadIdx.x] = own;
    for (unsigned half = 128; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) of_thread[threadIdx.x] = times(of_thread[threadIdx.x], of_thread[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) of_block[blockIdx.x] = of_thread[0];
}
