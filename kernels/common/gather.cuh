// From the caller's values to the slots of the matrix.
#pragma once
#include "common/element.cuh"

constexpr Index MIRRORED = 0x80000000u;

// A mirrored value's real and imaginary parts are multiplied by the two signs. It mirrors src/cuda/values.rs.
struct Gather {
    const Index *offsets, *sources;
    int real_sign, imaginary_sign;
};

// The sum of a slot's values, which are `step` apart in `given`, in the caller's order.
DEVICE T gather_slot(const Gather& gather, const T* given, Offset step, Index slot) {
    T sum{};
    for (Index s = gather.offsets[slot]; s < gather.offsets[slot + 1]; s++) {
        T value = given[(gather.sources[s] & ~MIRRORED) * step];
        if (gather.sources[s] & MIRRORED)
            value = (gather.real_sign == gather.imaginary_sign ? value : conj(value)) * Real(gather.real_sign);
        sum = sum + value;
    }
    return sum;
}

// A thread owns a slot.
KERNEL(256) gather_values(Gather gather, const T* given, T* values, Index slots) {
    const Index slot = blockIdx.x * 256 + threadIdx.x;
    if (slot < slots) values[slot] = gather_slot(gather, given, 1, slot);
}
