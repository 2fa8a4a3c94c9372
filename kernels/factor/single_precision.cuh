// Between a system in T and factors in single precision, by the rules of src/cpu/mixed.rs.
// Launch: 256 threads. The kernels on columns have one row of the grid a column, and stride over its rows.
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

// A thread owns a slot. A value that overflows becomes zero, so that only the caller's own count as not finite.
KERNEL(256) round_values(const T* values, Single* rounded, Index slots, Findings* findings) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot >= slots) return;
    const Wide value = widen(values[slot]);
    const bool overflows = is_finite(value) && !is_finite(from_single(to_single(value)));
    rounded[slot] = to_single(overflows ? Wide{} : value);
    if (overflows) atomicMin(&findings->imprecise, 0u);
}

// The faults of the values before rounding, which are the plan's here. Four lanes own a pivot column.
KERNEL(256) inspect_values(Plan plan, Index size, Mirror mirror, double rounding, double asymmetry, Findings* findings) {
    const Index j = blockIdx.x * 64 + threadIdx.x / 4;
    if (j < size) inspect_column(plan, j, mirror, rounding, asymmetry, findings);
}

// The right-hand side that tries the factors: `random` of src/cpu/mixed.rs, in the equilibrated scale. A thread owns a row.
KERNEL(256) draw_trial(Plan plan, const Index* position, const double* row_scale, T* b, Index size) {
    const Index i = blockIdx.x * 256 + threadIdx.x;
    if (i >= size) return;
    Offset z = (i + 1ull) * 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    const double centred = double(z >> 11) * 0x1p-53 - 0.5, random = centred + (centred < 0 ? -0.5 : 0.5);
    b[i] = from_real(Real(row_scale ? random / row_scale[i] : random * sqrt(diagonal_size(plan, position[i]))));
}

// The whole warp must call it.
DEVICE void raise_to(unsigned bits, unsigned* maximum) {
    bits = most_over_warp(bits);
    if (threadIdx.x % 32 == 0) atomicMax(maximum, bits);
}

KERNEL(256) measure_columns(Columns b, Index size, unsigned* norms, const Index* idle) {
    if (is_idle(idle)) return;
    unsigned norm = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256)
        norm = max(norm, magnitude_bits(modulus(widen(b.data[i + blockIdx.y * b.stride]))));
    raise_to(norm, norms + blockIdx.y);
}

// The power of two at or just under the norm of the block's column. It and its reciprocal are normal.
DEVICE double unit_of(const unsigned* norms) { return magnitude_of(min(max(norms[blockIdx.y] >> 20, 1u), 2045u) << 20); }

// Rounds b, with its norm brought near 1, and clears the measures.
KERNEL(256) round_columns(Columns b, Single* to, Index size, const unsigned* norms, unsigned* measures, const Index* idle) {
    if (is_idle(idle)) return;
    if (blockIdx.x == 0 && threadIdx.x < MEASURES) measures[blockIdx.y * MEASURES + threadIdx.x] = 0;
    const double scale = 1 / unit_of(norms);
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256)
        to[i + Offset(blockIdx.y) * size] = to_single(widen(b.data[i + blockIdx.y * b.stride]) * scale);
}

// Sets x to the solution for the b that was rounded, or adds that to x, and measures x.
KERNEL(256) widen_columns(const Single* from, Columns x, Index size, const unsigned* norms, int add, unsigned* measures,
                          const Index* idle) {
    if (is_idle(idle)) return;
    const double unit = unit_of(norms);
    unsigned norm = 0;
    for (Index i = blockIdx.x * 256 + threadIdx.x; i < size; i += gridDim.x * 256) {
        T* to = x.data + i + blockIdx.y * x.stride;
        const T value = narrow(from_single(from[i + Offset(blockIdx.y) * size]) * unit) + (add ? *to : T{});
        *to = value;
        norm = max(norm, magnitude_bits(modulus(widen(value))));
    }
    raise_to(norm, measures + blockIdx.y * MEASURES + SOLUTION);
}
