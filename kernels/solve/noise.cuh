// Standard normal numbers for sampling, the same as those of src/numeric/random.rs but for rounding.
#pragma once
#include "solve/vectors.cuh"

struct Noise {
    Offset key, first_column;
};

// The k-th number of the SplitMix64 sequence that starts from `seed`, without its last step.
DEVICE Offset mixed(Offset seed, Offset k) {
    Offset z = seed + (k + 1) * 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    return (z ^ z >> 27) * 0x94d049bb133111ebull;
}

DEVICE double fraction(Offset bits) { return double(bits >> 11) * 0x1p-53; }

// Fills y with noise, by the transform of Box and Muller. A row of the grid owns a group of right-hand sides, and its
// threads stride over pairs of real rows or over complex rows. Launch: 256 threads, in any number of blocks.
KERNEL(256) load_noise(Vectors vectors, Noise noise) {
    constexpr Index AT_ONCE = COMPLEX ? 1 : 2;
    const Index col = threadIdx.x % WIDTH;
    const Offset stream = mixed(noise.key, noise.first_column + blockIdx.y * WIDTH + col);
    for (Offset k = (blockIdx.x * 256 + threadIdx.x) / WIDTH; k * AT_ONCE < vectors.size; k += gridDim.x * (256 / WIDTH)) {
        const double radius = sqrt(-double(AT_ONCE) * log(1 - fraction(mixed(stream, 2 * k))));
        double sine, cosine;
        sincospi(2 * fraction(mixed(stream, 2 * k + 1)), &sine, &cosine);
        Row* row = group_rows(vectors) + (vectors.size + k * AT_ONCE) * vectors.pitch;
#if COMPLEX
        row->at[col] = {Real(radius * cosine), Real(radius * sine)};
#else
        row->at[col] = Real(radius * cosine);
        if (2 * k + 1 < vectors.size) row[vectors.pitch].at[col] = Real(radius * sine);
#endif
    }
}
