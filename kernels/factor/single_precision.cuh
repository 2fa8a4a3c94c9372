// The conversions between a system in T and its factors in single precision, by the rules of
// src/cpu/fronts/single_precision.rs. Launch: 256 threads. In the kernels that take columns, a row of the grid owns a
// column and its threads stride over the entries.
#pragma once
#include "check/measures.cuh"
#include "common/findings.cuh"

#if COMPLEX
using Single = Complex<float>;
DEVICE Single to_single(Wide z) { return {float(z.re), float(z.im)}; }
DEVICE Wide from_single(Single z) { return {z.re, z.im}; }
#else
using Single = float;
DEVICE Single to_single(Wide x) { return float(x); }
DEVICE Wide from_single(Single x) { return x; }
#endif

DEVICE bool is_finite(Wide value) { return magnitude_bits(modulus(value)) < INFINITE_BITS; }

// Rounds the values to single precision. A value that overflows is reported as `imprecise` and becomes zero, so that
// only values that the caller gave can be reported as not finite. A thread owns a slot.
KERNEL(256) round_values(const T* values, Single* rounded, Index slots, Findings* findings) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot >= slots) return;
    const Wide value = widen(values[slot]);
    const bool overflows = is_finite(value) && !is_finite(from_single(to_single(value)));
    rounded[slot] = to_single(overflows ? Wide{} : value);
    if (overflows) atomicMin(&findings->imprecise, 0u);
}

// Looks for values that are not finite or not symmetric. The plan must point to the values before rounding. Four lanes
// own a pivot column.
KERNEL(256)
inspect_values(Plan plan, Index size, Mirror mirror, double rounding, double asymmetry, Findings* findings) {
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j < size) inspect_column(plan, j, mirror, rounding, asymmetry, findings);
}

// Makes the right-hand side of the test solve, which shows whether the factors are good enough. Its entries are those
// of `random` in src/numeric/random.rs, scaled to have the same size in the equilibrated system. A thread owns a row.
KERNEL(256) fill_test_vector(Plan plan, const Index* position, const double* row_scale, T* b, Index size) {
    const Index i = blockIdx.x * 256 + threadIdx.x;
    if (i >= size) return;
    Offset z = (i + 1ull) * 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    const double centred = double(z >> 11) * 0x1p-53 - 0.5, random = centred + (centred < 0 ? -0.5 : 0.5);
    b[i] = from_real(Real(row_scale ? random / row_scale[i] : random * sqrt(diagonal_size(plan, position[i]))));
}

// Raises *maximum to the largest `bits` of the warp. The whole warp must call it.
DEVICE void raise_to(unsigned bits, unsigned* maximum) {
    bits = most_over_warp(bits);
    if (threadIdx.x % 32 == 0) atomicMax(maximum, bits);
}

// Raises `norms`, which must start as zero, to the ∞-norms of b's columns, as magnitude_bits.
KERNEL(256) measure_columns(Columns b, Index size, unsigned* norms, const Index* idle) {
    if (is_idle(idle)) return;
    unsigned norm = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256)
        norm = max(norm, magnitude_bits(modulus(widen(b.data[i + blockIdx.y * b.stride]))));
    raise_to(norm, norms + blockIdx.y);
}

// The power of two at or just under a norm, clamped so that it and its reciprocal are normal.
DEVICE double unit_of(unsigned norm) { return magnitude_of(min(max(norm >> 20, 1u), 2045u) << 20); }

// Scales each column of b to a norm near 1, rounds it to single precision, and clears its ‖x‖. If b is the residual of
// the last pass, its norms come from the measures, and are kept in `norms`.
KERNEL(256)
round_columns(Columns b, Single* to, Index size, unsigned* norms, int is_residual, unsigned* measures,
              const Index* idle) {
    if (is_idle(idle)) return;
    unsigned* own = measures + blockIdx.y * MEASURES;
    const unsigned norm = is_residual ? own[RESIDUAL] : norms[blockIdx.y];
    if (blockIdx.x == 0 && threadIdx.x == 0) {
        own[SOLUTION] = 0;
        if (is_residual) norms[blockIdx.y] = norm;
    }
    const double scale = 1 / unit_of(norm);
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256)
        to[i + Offset(blockIdx.y) * size] = to_single(widen(b.data[i + blockIdx.y * b.stride]) * scale);
}

// Undoes the scaling of round_columns on the single-precision solution, sets x to it or adds it to x, measures ‖x‖,
// and clears the other measures.
KERNEL(256)
widen_columns(const Single* from, Columns x, Index size, const unsigned* norms, int add, unsigned* measures,
              const Index* idle) {
    if (is_idle(idle)) return;
    if (blockIdx.x == 0 && threadIdx.x < SOLUTION) measures[blockIdx.y * MEASURES + threadIdx.x] = 0;
    const double unit = unit_of(norms[blockIdx.y]);
    unsigned norm = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256) {
        T* to = x.data + i + blockIdx.y * x.stride;
        const T value = narrow(from_single(from[i + Offset(blockIdx.y) * size]) * unit) + (add ? *to : T{});
        *to = value;
        norm = max(norm, magnitude_bits(modulus(widen(value))));
    }
    raise_to(norm, measures + blockIdx.y * MEASURES + SOLUTION);
}
