// C += A Bᴴ on the tensor cores, for real or complex fragments laid out as `mma` takes them.
#pragma once
#include "common/ptx.cuh"

#if HAS_DOUBLE_MMA
DEVICE void multiply_fragment(double& c00, double& c01, double& c10, double& c11, const double (&a)[4],
                              const double (&b)[2]) {
    mma(c00, c01, c10, c11, a, b);
}

DEVICE void multiply_fragment(Complex<double>& c00, Complex<double>& c01, Complex<double>& c10, Complex<double>& c11,
                              const Complex<double> (&a)[4], const Complex<double> (&b)[2]) {
    const double a_re[4] = {a[0].re, a[1].re, a[2].re, a[3].re}, a_im[4] = {a[0].im, a[1].im, a[2].im, a[3].im};
    const double b_re[2] = {b[0].re, b[1].re}, b_im[2] = {b[0].im, b[1].im}, minus_b_im[2] = {-b[0].im, -b[1].im};
    mma(c00.re, c01.re, c10.re, c11.re, a_re, b_re);
    mma(c00.im, c01.im, c10.im, c11.im, a_im, b_re);
    mma(c00.re, c01.re, c10.re, c11.re, a_im, b_im);
    mma(c00.im, c01.im, c10.im, c11.im, a_re, minus_b_im);
}
#endif
