// The element type T and its arithmetic. A program is compiled for one type, chosen by -DREAL and -DCOMPLEX.
#pragma once

#define DEVICE __device__ __forceinline__
// Declares a kernel whose blocks have at most this many threads. Its launch shape is that number of threads unless its
// comment says otherwise. A "row of the grid" is the blocks that share a blockIdx.y.
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
// Declares a kernel with its registers capped so that a multiprocessor holds `blocks` blocks, or half as many for
// double-precision complex elements.
#define RESIDENT_KERNEL(threads, blocks) \
    extern "C" __global__ void __launch_bounds__(threads, sizeof(T) == 16 ? blocks / 2 : blocks)

using Index = unsigned;
using Offset = unsigned long long;
constexpr Index NONE = 0xffffffffu;
constexpr unsigned ALL_LANES = 0xffffffffu;

// An asynchronous copy runs at two thirds of its speed unless its source and its target are aligned alike within 32
// bytes.
extern __shared__ __align__(128) unsigned char shared_memory[];

template <class R>
struct alignas(2 * sizeof(R)) Complex {
    R re, im;
};

using Real = REAL;
// Wide is the double-precision type of the same kind, in which residuals are summed.
#if COMPLEX
using T = Complex<Real>;
using Wide = Complex<double>;
DEVICE Wide widen(T z) { return {z.re, z.im}; }
DEVICE T narrow(Wide z) { return {Real(z.re), Real(z.im)}; }
#else
using T = Real;
using Wide = double;
DEVICE Wide widen(T x) { return x; }
DEVICE T narrow(Wide x) { return Real(x); }
#endif

// Use this instead of T{x} in a branch of a constant condition, which NVRTC 13.0 compiles to an undefined complex
// value.
DEVICE T from_real(Real x) { return T{x}; }

template <class R>
DEVICE Complex<R> operator+(Complex<R> a, Complex<R> b) {
    return {a.re + b.re, a.im + b.im};
}
template <class R>
DEVICE Complex<R> operator-(Complex<R> a, Complex<R> b) {
    return {a.re - b.re, a.im - b.im};
}
template <class R>
DEVICE Complex<R> operator-(Complex<R> a) {
    return {-a.re, -a.im};
}
template <class R>
DEVICE Complex<R> operator*(Complex<R> a, R s) {
    return {a.re * s, a.im * s};
}
template <class R>
DEVICE Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <class R>
DEVICE R conj(R x) {
    return x;
}
template <class R>
DEVICE Complex<R> conj(Complex<R> z) {
    return {z.re, -z.im};
}

template <class R>
DEVICE R real(R x) {
    return x;
}
template <class R>
DEVICE R real(Complex<R> z) {
    return z.re;
}

// These use integer operations, which do not wait for the units that double precision shares with the tensor cores.
DEVICE bool is_below_zero(float x) { return x < 0; }
DEVICE bool is_below_zero(double x) { return Offset(__double_as_longlong(x)) > 1ull << 63; }
DEVICE float negated_if(bool negate, float x) { return __uint_as_float(__float_as_uint(x) ^ unsigned(negate) << 31); }
DEVICE double negated_if(bool negate, double x) {
    return __longlong_as_double(__double_as_longlong(x) ^ Offset(negate) << 63);
}
template <class R>
DEVICE Complex<R> negated_if(bool negate, Complex<R> z) {
    return {negated_if(negate, z.re), negated_if(negate, z.im)};
}

// sum += a * b
template <class R>
DEVICE void add_product(R& sum, R a, R b) {
    sum += a * b;
}
template <class R>
DEVICE void add_product(Complex<R>& sum, Complex<R> a, Complex<R> b) {
    sum.re += a.re * b.re;
    sum.im += a.re * b.im;
    sum.re -= a.im * b.im;
    sum.im += a.im * b.re;
}

DEVICE double modulus(double x) { return fabs(x); }
DEVICE double modulus(Complex<double> z) {
    const double square = z.re * z.re + z.im * z.im;
    return square > 1e-300 && square < 1e300 ? sqrt(square) : hypot(z.re, z.im);
}

// |re| + |im|, a cheap stand-in for the modulus.
template <class R>
DEVICE R size_of(R x) {
    return fabs(x);
}
template <class R>
DEVICE R size_of(Complex<R> z) {
    return fabs(z.re) + fabs(z.im);
}

DEVICE float inverse_root(float x) { return rsqrtf(x); }
DEVICE double inverse_root(double x) { return rsqrt(x); }

template <class R>
DEVICE R from_lane_xor(R x, int mask) {
    return __shfl_xor_sync(ALL_LANES, x, mask);
}
template <class R>
DEVICE Complex<R> from_lane_xor(Complex<R> z, int mask) {
    return {from_lane_xor(z.re, mask), from_lane_xor(z.im, mask)};
}

// The value of lane `source` in each aligned group of `lanes` lanes. The whole warp must call it.
template <class R>
DEVICE R from_lane(R x, int source, int lanes) {
    return __shfl_sync(ALL_LANES, x, source, lanes);
}
template <class R>
DEVICE Complex<R> from_lane(Complex<R> z, int source, int lanes) {
    return {from_lane(z.re, source, lanes), from_lane(z.im, source, lanes)};
}

// Two adjacent elements, which one instruction moves if they fit in 16 bytes.
struct alignas(sizeof(T) < 16 ? 2 * sizeof(T) : 16) Pair {
    T at[2];
};

// The sum over each aligned group of `lanes` lanes, in a fixed order. The whole warp must call it.
template <class V>
DEVICE V sum_over_lanes(V value, int lanes) {
    for (int mask = lanes / 2; mask > 0; mask /= 2) value = value + from_lane_xor(value, mask);
    return value;
}

// The maximum over the warp. The whole warp must call it.
DEVICE unsigned most_over_warp(unsigned value) {
    for (int mask = 16; mask > 0; mask /= 2) value = max(value, from_lane_xor(value, mask));
    return value;
}

// An enqueued solve queues all its refinement passes before it knows how many it needs. The kernels of those passes
// take a flag, which is set when refinement has ended, and then do nothing. Other launches pass null.
DEVICE bool is_idle(const Index* idle) { return idle && *idle; }

// The upper 32 bits of |x|. As integers they are ordered like the magnitudes, with NaN above all, so integer atomics
// find a maximum to six digits whatever order the threads come in. magnitude_of turns them back into a number.
DEVICE unsigned magnitude_bits(double x) { return unsigned(Offset(__double_as_longlong(x)) >> 32) & 0x7fffffffu; }
DEVICE double magnitude_of(unsigned bits) { return __longlong_as_double((long long)bits << 32); }
constexpr unsigned INFINITE_BITS = 0x7ff00000u, NAN_BITS = 0x7ff80000u;
