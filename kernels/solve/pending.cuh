// Entries of a narrow solve's vectors that one block writes and others of the same launch wait for.
//
// Such an entry starts as PENDING, a NaN that no result is allowed to be, and is written once. So the value is its own
// flag, and passing it on takes one store and one load, with no fence.
#pragma once
#include "solve/vectors.cuh"

template <int BYTES>
struct BitsOf {
    using Type = unsigned;
};
template <>
struct BitsOf<8> {
    using Type = Offset;
};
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

// Waits for some entries, for which a null address stands for zero. It loads all of them each time round, so that it
// ends one load after the last is written.
template <int COUNT>
DEVICE void await_entries(const T* const (&places)[COUNT], T (&values)[COUNT]) {
    for (;; pause()) {
        Bits parts[COUNT][PARTS];
        bool is_pending = false;
#pragma unroll
        for (int e = 0; e < COUNT * PARTS; e++)
            parts[e / PARTS][e % PARTS] =
                places[e / PARTS] ? reinterpret_cast<const volatile Bits*>(places[e / PARTS])[e % PARTS] : 0;
#pragma unroll
        for (int e = 0; e < COUNT; e++) {
            is_pending |= parts[e][0] == PENDING || parts[e][PARTS - 1] == PENDING;
#if COMPLEX
            values[e] = {number_of(parts[e][0]), number_of(parts[e][1])};
#else
            values[e] = number_of(parts[e][0]);
#endif
        }
        if (!is_pending) return;
    }
}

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
        for (Offset e = blockIdx.x * 256 + threadIdx.x; e < Offset(ranges.count[k]) * PARTS; e += gridDim.x * 256)
            parts[e] = PENDING;
    }
}
