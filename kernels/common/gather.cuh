// Assembles the caller's values into the matrix's slots, which are the positions of its CSR values.
#pragma once
#include "common/element.cuh"

// Marks a source that the caller gave for the entry across the diagonal.
constexpr Index MIRRORED = 0x80000000u;

// For each slot, the positions of the caller's values that are summed into it. A mirrored value's real and imaginary
// parts are multiplied by the two signs.
struct Gather {
    const Index *offsets, *sources;
    int signs[2];
};

// The sum of a slot's values, which are `step` apart in `given`, in the caller's order.
DEVICE T gather_slot(const Gather& gather, const T* given, Offset step, Index slot) {
    T sum{};
    for (Index s = gather.offsets[slot]; s < gather.offsets[slot + 1]; s++) {
        T value = given[(gather.sources[s] & ~MIRRORED) * step];
        if (gather.sources[s] & MIRRORED)
            value = (gather.signs[0] == gather.signs[1] ? value : conj(value)) * Real(gather.signs[0]);
        sum = sum + value;
    }
    return sum;
}

// Sets each slot to the sum of its values. A thread owns a slot. Launch: 256 threads.
KERNEL(256) gather_values(Gather gather, const T* given, T* values, Index slots) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot < slots) values[slot] = gather_slot(gather, given, 1, slot);
}
