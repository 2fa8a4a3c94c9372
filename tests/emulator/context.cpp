// The one device and its primary context.
#include <cstdio>

#include "driver.h"

namespace emulator {
namespace {

constexpr Handle primary = 0x100;
bool initialized = false;
long retains = 0;

// A thread's stack holds nothing but the primary context, so its depth says everything.
thread_local int depth = 0;

int attribute(int which) {
    switch (which) {
        case 1: return max_block_threads;     // MAX_THREADS_PER_BLOCK
        case 8: return default_shared_limit;  // MAX_SHARED_MEMORY_PER_BLOCK
        case 10: return warp_size;            // WARP_SIZE
        case 16: return 4;                    // MULTIPROCESSOR_COUNT
        case 39: return max_block_threads;    // MAX_THREADS_PER_MULTIPROCESSOR
        case 75: return 7;                    // COMPUTE_CAPABILITY_MAJOR
        case 76: return 5;                    // COMPUTE_CAPABILITY_MINOR
        case 81: return opt_in_shared_limit;  // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        case 97: return opt_in_shared_limit;  // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
    }
    throw CUDA_ERROR_INVALID_VALUE;
}

Status device_call(int device, const Work& body, unsigned traits = 0) {
    return call(without_context | traits, [&] {
        require(device == 0, CUDA_ERROR_INVALID_DEVICE);
        body();
    });
}

void require_retained(Handle context) {
    require(context == primary && retains > 0, CUDA_ERROR_INVALID_CONTEXT);
}

}  // namespace

void require_driver(unsigned traits) {
    if (traits & before_init) return;
    require(initialized, CUDA_ERROR_NOT_INITIALIZED);
    if (!(traits & without_context)) require_retained(depth ? primary : 0);
}

extern "C" {

int emulator_primary_retains() { return read_counter(retains); }

Status cuInit(unsigned flags) {
    return call(before_init, [&] {
        require(flags == 0);
        initialized = true;
        log("cuInit", nullptr, 0);
    });
}

Status cuDriverGetVersion(int* version) {
    return call(before_init, [&] { deref(version) = 13000; });
}

Status cuDeviceGetCount(int* count) {
    return call(without_context, [&] { deref(count) = 1; });
}

Status cuDeviceGet(int* device, int ordinal) {
    return device_call(ordinal, [&] { deref(device) = 0; });
}

Status cuDeviceGetName(char* name, int size, int device) {
    return device_call(device, [&] {
        require(name && size > 0);
        snprintf(name, size, "sparsefront emulator");
    });
}

Status cuDeviceGetAttribute(int* value, int which, int device) {
    return device_call(device, [&] { deref(value) = attribute(which); });
}

Status cuDeviceTotalMem_v2(size_t* bytes, int device) {
    return device_call(device, [&] { deref(bytes) = device_capacity(); });
}

Status cuDevicePrimaryCtxRetain(Handle* context, int device) {
    return device_call(device, [&] {
        deref(context) = primary;
        if (retains++ == 0) log("create", "context", primary);
    });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
    auto release = [] {
        require_retained(primary);
        if (--retains > 0) return;
        forbid_leaks();
        synchronize_device();
        log("destroy", "context", primary);
    };
    return device_call(device, release, releases);
}

Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
    return device_call(device, [&] {
        deref(flags) = 0;
        deref(active) = retains > 0;
    });
}

Status cuCtxPushCurrent_v2(Handle context) {
    return call(without_context, [&] {
        require_retained(context);
        ++depth;
    });
}

Status cuCtxPopCurrent_v2(Handle* context) {
    return call(without_context | releases, [&] {
        require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
        --depth;
        if (context) *context = primary;
    });
}

Status cuCtxGetCurrent(Handle* context) {
    return call(without_context, [&] { deref(context) = depth ? primary : 0; });
}

// Replaces the top of the stack; null pops it.
Status cuCtxSetCurrent(Handle context) {
    return call(without_context, [&] {
        if (context) {
            require_retained(context);
            if (depth == 0) depth = 1;
        } else if (depth > 0) {
            --depth;
        }
    });
}

}  // extern "C"
}  // namespace emulator
