// C += A Bᴴ on the tensor cores, for real or complex fragments laid out as `mma` takes them.
#pragma once
#include "common/ptx.cuh"

// A product in single precision takes three in TF32. That pays only on the data-centre GPUs, whose TF32 has at least
// seven times the rate of their plain arithmetic. On the others it has at most twice that rate.
#if defined(__CUDA_ARCH__) && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10)
#define HAS_FAST_TF32 1
#else
#define HAS_FAST_TF32 0
#endif

// Whether products in T can run on the tensor cores.
constexpr bool ON_TENSOR_CORES = sizeof(Real) == 8 ? HAS_DOUBLE_MMA : HAS_FAST_TF32;

#if HAS_DOUBLE_MMA
DEVICE void multiply_fragment(double& c00, double& c01, double& c10, double& c11, const double (&a)[4],
                              const double (&b)[2]) {
    mma(c00, c01, c10, c11, a, b);
}

// Splits each number into its value rounded to TF32 and the rest.
template <int COUNT>
DEVICE void split(const float (&x)[COUNT], float (&high)[COUNT], float (&low)[COUNT]) {
#pragma unroll
    for (int e = 0; e < COUNT; e++) {
        high[e] = __uint_as_float((__float_as_uint(x[e]) + 0x1000u) & 0xffffe000u);
        low[e] = x[e] - high[e];
    }
}

// The split product of Ootomo and Yokota (2022), which is about as accurate as one in single precision. The tensor
// cores truncate their sums, so a caller must keep C to a few terms, and add those sums up by itself.
DEVICE void multiply_fragment(float& c00, float& c01, float& c10, float& c11, const float (&a)[4],
                              const float (&b)[2]) {
    float a_high[4], a_low[4], b_high[2], b_low[2];
    split(a, a_high, a_low);
    split(b, b_high, b_low);
    mma(c00, c01, c10, c11, a_low, b_high);
    mma(c00, c01, c10, c11, a_high, b_low);
    mma(c00, c01, c10, c11, a_high, b_high);
}

template <class R>
DEVICE void multiply_fragment(Complex<R>& c00, Complex<R>& c01, Complex<R>& c10, Complex<R>& c11,
                              const Complex<R> (&a)[4], const Complex<R> (&b)[2]) {
    const R a_re[4] = {a[0].re, a[1].re, a[2].re, a[3].re}, a_im[4] = {a[0].im, a[1].im, a[2].im, a[3].im};
    const R b_re[2] = {b[0].re, b[1].re}, b_im[2] = {b[0].im, b[1].im}, minus_b_im[2] = {-b[0].im, -b[1].im};
    multiply_fragment(c00.re, c01.re, c10.re, c11.re, a_re, b_re);
    multiply_fragment(c00.im, c01.im, c10.im, c11.im, a_im, b_re);
    multiply_fragment(c00.re, c01.re, c10.re, c11.re, a_im, b_im);
    multiply_fragment(c00.im, c01.im, c10.im, c11.im, a_re, minus_b_im);
}
#endif
