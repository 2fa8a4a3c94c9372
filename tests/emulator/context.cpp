// The devices and their contexts.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <set>

#include "driver.h"

namespace emulator {
namespace {

unsigned long long last_id = 0;

struct Context {
    int device;
    long retains;
    unsigned long long id = ++last_id;  // Unlike a primary context's handle, it is never reused.
    std::set<Handle> peers = {};
};

// A device's primary context is `first_primary` plus its ordinal.
constexpr Handle first_primary = 0x100;
Handle next_created = 0x200;
auto& contexts = *new std::map<Handle, Context>;
bool initialized = false;
long retains = 0;

constexpr int deepest = 16;
thread_local Handle stack[deepest];
thread_local int depth = 0;

int device_count() { return setting("EMULATOR_DEVICES", 1); }

int attribute(int which) {
    const int capability = setting("EMULATOR_CAPABILITY", 75);
    switch (which) {
        case 1: return max_block_threads;     // MAX_THREADS_PER_BLOCK
        case 8: return default_shared_limit;  // MAX_SHARED_MEMORY_PER_BLOCK
        case 10: return warp_size;            // WARP_SIZE
        case 16: return 4;                    // MULTIPROCESSOR_COUNT
        case 39: return max_block_threads;    // MAX_THREADS_PER_MULTIPROCESSOR
        case 75: return capability / 10;      // COMPUTE_CAPABILITY_MAJOR
        case 76: return capability % 10;      // COMPUTE_CAPABILITY_MINOR
        case 81: return opt_in_shared_limit;  // MAX_SHARED_MEMORY_PER_MULTIPROCESSOR
        case 97: return opt_in_shared_limit;  // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
        case 115: return 0;                   // MEMORY_POOLS_SUPPORTED
        case 13: return 2'000'000;            // CLOCK_RATE
        case 36: return 2'000'000;            // MEMORY_CLOCK_RATE
        case 37: return 4096;                 // GLOBAL_MEMORY_BUS_WIDTH
        case 18: return setting("EMULATOR_INTEGRATED", 0);
        case 87: return setting("EMULATOR_DOUBLE_RATIO", 2);
    }
    throw CUDA_ERROR_INVALID_VALUE;
}

Status device_call(int device, const Work& body, unsigned traits = 0) {
    return call(without_context | traits, [&] {
        require(device >= 0 && device < device_count(), CUDA_ERROR_INVALID_DEVICE);
        body();
    });
}

void require_retained(Handle context) {
    require(contexts.count(context), CUDA_ERROR_INVALID_CONTEXT);
}

void push(Handle context) {
    require_retained(context);
    require(depth < deepest);
    stack[depth++] = context;
}

void end_context(Handle context) {
    forbid_leaks(context);
    synchronize_device();
    contexts.erase(context);
    log("destroy", "context", context);
}

}  // namespace

Handle current_context() { return depth ? stack[depth - 1] : 0; }

void require_driver(unsigned traits) {
    if (traits & before_init) return;
    require(initialized, CUDA_ERROR_NOT_INITIALIZED);
    if (!(traits & without_context)) require_retained(current_context());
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
    return call(before_init, [&] { deref(version) = setting("EMULATOR_DRIVER", 13000); });
}

Status cuDeviceGetCount(int* count) {
    return call(without_context, [&] { deref(count) = device_count(); });
}

Status cuDeviceGet(int* device, int ordinal) {
    return device_call(ordinal, [&] { deref(device) = ordinal; });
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
        deref(context) = first_primary + device;
        auto [entry, fresh] = contexts.insert({*context, {device, 0}});
        ++entry->second.retains;
        ++retains;
        if (fresh) log("create", "context", *context);
    });
}

Status cuDevicePrimaryCtxRelease_v2(int device) {
    auto release = [primary = first_primary + device] {
        require_retained(primary);
        --retains;
        if (--contexts[primary].retains == 0) end_context(primary);
    };
    return device_call(device, release, releases);
}

Status cuDevicePrimaryCtxGetState(int device, unsigned* flags, int* active) {
    return device_call(device, [&] {
        deref(flags) = 0;
        deref(active) = contexts.count(first_primary + device);
    });
}

Status cuCtxCreate_v4(Handle* context, void*, unsigned, int device) {
    return device_call(device, [&] {
        contexts[deref(context) = next_created++] = {device, 0};
        log("create", "context", *context);
        push(*context);
    });
}

Status cuCtxDestroy_v2(Handle context) {
    return call(without_context | releases, [&] {
        require_retained(context);
        require(contexts[context].retains == 0, CUDA_ERROR_INVALID_CONTEXT);
        end_context(context);
        if (current_context() == context) --depth;
    });
}

Status cuCtxGetDevice(int* device) {
    return call(0, [&] { deref(device) = contexts[current_context()].device; });
}

Status cuCtxEnablePeerAccess(Handle peer, unsigned flags) {
    return call(0, [&] {
        require_retained(peer);
        require(flags == 0 && peer != current_context());
        require(contexts[current_context()].peers.insert(peer).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    });
}

Status cuCtxGetId(Handle context, unsigned long long* id) {
    return call(without_context, [&] {
        require_retained(context);
        deref(id) = contexts[context].id;
    });
}

Status cuCtxSynchronize() {
    return call(0, [&] {
        forbid_during_capture();
        synchronize_device();
    });
}

Status cuCtxPushCurrent_v2(Handle context) {
    return call(without_context | switches, [&] { push(context); });
}

Status cuCtxPopCurrent_v2(Handle* context) {
    return call(without_context | releases | switches, [&] {
        require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
        --depth;
        if (context) *context = stack[depth];
    });
}

Status cuCtxGetCurrent(Handle* context) {
    return call(without_context, [&] { deref(context) = current_context(); });
}

// Replaces the top of the stack; null pops it.
Status cuCtxSetCurrent(Handle context) {
    return call(without_context, [&] {
        if (context) require_retained(context);
        if (depth > 0) --depth;
        if (context) push(context);
    });
}

}  // extern "C"
}  // namespace emulator
