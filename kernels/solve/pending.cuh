// Entries of a narrow solve's vectors that one block writes and others of the same launch wait for.
//
// Such an entry starts as PENDING, a NaN that no result is allowed to be, and is written once. So the value is its own
// flag, and passing it on takes one store and one load, with no fence.
#pragma once
#include "solve/vectors.cuh"

template <int BYTES> struct BitsOf { using Type = unsigned; };
template <> struct BitsOf<8> { using Type = Offset; };
using Bits = BitsOf<sizeof(Real)>::Type;

constexpr Bits PENDING = ~Bits(0);
constexpr int PARTS = sizeof(T) / sizeof(Real);

DEVICE unsigned bits_of(float x) { return __float_as_uint(x); }
DEVICE Offset bits_of(double x) { return __double_as_longlong(x); }
DEVICE float number_of(unsigned bits) { return __uint_as_float(bits); }
DEVICE double number_of(Offset bits) { return __longlong_as_double(bits); }

// Writes a result. A NaN with the bits of PENDING, which can come from the caller's b, becomes another NaN.
DEVICE void deliver(T* to, T value) {
    volatile Bits* parts = reinterpret_cast<Bits*>(to);
#if COMPLEX
    parts[1] = min(bits_of(value.im), PENDING - 1);
#endif
    parts[0] = min(bits_of(real(value)), PENDING - 1);
}

// A load of an entry that may be pending. It starts when this is constructed, so that several can overlap.
struct Awaited {
    const T* from;
    Bits parts[PARTS];

    // A null address stands for zero.
    DEVICE explicit Awaited(const T* from = nullptr) : from(from) { load(); }

    DEVICE void load() {
#pragma unroll
        for (int k = 0; k < PARTS; k++) parts[k] = from ? reinterpret_cast<const volatile Bits*>(from)[k] : 0;
    }

    DEVICE T value() {
        while (parts[0] == PENDING || parts[PARTS - 1] == PENDING) pause(), load();
#if COMPLEX
        return {number_of(parts[0]), number_of(parts[1])};
#else
        return number_of(parts[0]);
#endif
    }
};

// Ranges of rows of the vectors.
struct RowRanges {
    Index first[3], count[3];
};

// Makes these rows pending. A row of the grid owns a right-hand side, and its threads stride over the rows. Launch: 256
// threads, in any number of blocks.
KERNEL(256) mark_pending(Vectors vectors, RowRanges ranges) {
    if (is_idle(vectors.idle)) return;
    await_earlier_kernels();
#pragma unroll
    for (int k = 0; k < 3; k++) {
        Bits* parts = reinterpret_cast<Bits*>(group_rows(vectors) + ranges.first[k]);
        for (Offset e = blockIdx.x * 256 + threadIdx.x; e < Offset(ranges.count[k]) * PARTS; e += gridDim.x * 256) parts[e] = PENDING;
    }
}
