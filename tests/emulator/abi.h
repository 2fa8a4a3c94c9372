// What the driver and a compiled module agree on. Kernels include it, so it includes nothing.
#pragma once

namespace emulator {

struct Dim3 {
    unsigned x, y, z;
};

constexpr unsigned warp_size = 32;

// What the lanes of a warp brought to a warp barrier. Lanes that have returned give all ones.
struct Exchange {
    unsigned long long values[warp_size];
    unsigned present;
};

// The running thread's view of its launch. Each module exports one, as `emulator_state`.
struct KernelState {
    Dim3 thread, block, block_dim, grid_dim;
    unsigned lane;
    unsigned long long block_serial;  // Differs between any two blocks, and is never zero.
    unsigned char* shared;
    void (*block_barrier)();
    const Exchange* (*warp_barrier)(unsigned mask, unsigned long long value);
    void (*out_of_bounds)(const char* file, unsigned line, long index);
};

// A module exports one for each kernel, as `emulator_kernel_NAME`.
struct Kernel {
    void (*invoke)(void** parameters);
    const unsigned long* parameter_sizes;  // Ends with zero.
    unsigned max_threads;
};

}  // namespace emulator
