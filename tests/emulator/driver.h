// The inside of libcuda.so, shared by its parts and by the libraries that link to it.
//
// One lock covers every call and all queued work. Everything declared here expects it held,
// except `call` and `read_counter`. Globals are leaked: threads may outlive static destructors.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "abi.h"

namespace emulator {

// CUresult, by name and value.
#define EMULATOR_STATUSES(X)                       \
    X(CUDA_SUCCESS, 0)                             \
    X(CUDA_ERROR_INVALID_VALUE, 1)                 \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)               \
    X(CUDA_ERROR_INVALID_DEVICE, 101)              \
    X(CUDA_ERROR_INVALID_IMAGE, 200)               \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)             \
    X(CUDA_ERROR_INVALID_HANDLE, 400)              \
    X(CUDA_ERROR_ILLEGAL_STATE, 401)               \
    X(CUDA_ERROR_NOT_FOUND, 500)                   \
    X(CUDA_ERROR_NOT_READY, 600)                   \
    X(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704) \
    X(CUDA_ERROR_NOT_SUPPORTED, 801)               \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)  \
    X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901)  \
    X(CUDA_ERROR_STREAM_CAPTURE_MERGE, 902)        \
    X(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, 903)    \
    X(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, 904)     \
    X(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, 905)    \
    X(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)     \
    X(CUDA_ERROR_CAPTURED_EVENT, 907)              \
    X(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908) \
    X(CUDA_ERROR_UNKNOWN, 999)

// Thrown by a call's body, and returned by `call`.
enum Status : int {
#define X(name, value) name = value,
    EMULATOR_STATUSES(X)
#undef X
};

// Handles are serial numbers that are never reused, so a stale one is always noticed.
using Handle = uintptr_t;
using Work = std::function<void()>;

// calls.cpp

// The number in an environment variable, or else `otherwise`.
long setting(const char* variable, long otherwise);

enum Trait : unsigned {
    before_init = 1,      // May precede cuInit. Implies `without_context`.
    without_context = 2,  // Needs no current context.
    allocates = 4,        // An injected failure says "out of memory".
    releases = 8,         // Takes effect in spite of an injected failure.
    switches = 16,        // Pushes or pops a context.
};

// Runs the body of an API function under the lock, and turns what it throws, or an injected failure, into a status.
Status call(unsigned traits, const Work& body);
// Whether the call in progress, one that `releases`, is going to report an injected failure.
bool failing();
[[noreturn]] void die(const char* format, ...) __attribute__((format(printf, 1, 2)));
void log(const char* action, const char* kind, Handle handle);
// Whether EMULATOR_ORDER is `reverse`.
bool reversed();
// Reads a counter under the lock, without counting as a call.
long read_counter(const long& counter);

inline void require(bool condition, Status otherwise = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw otherwise;
}

template <class Value>
Value& deref(Value* pointer) {
    require(pointer);
    return *pointer;
}

// objects.cpp

// Each kind of object is a type with a `static constexpr char kind[]`.
Handle add_object(const char* kind, std::shared_ptr<void> object, bool in_context = true);
void* find_object(const char* kind, Handle handle);
Handle context_of(Handle object);
void remove_object(const char* kind, Handle handle);
void forbid_leaks(Handle context);

template <class Object>
void create(Handle* handle, Object object) {
    require(handle);
    *handle = add_object(Object::kind, std::make_shared<Object>(std::move(object)));
}

template <class Object>
Object& find(Handle handle) {
    return *static_cast<Object*>(find_object(Object::kind, handle));
}

template <class Object>
void destroy(Handle handle) {
    remove_object(Object::kind, handle);
}

// context.cpp

constexpr unsigned default_shared_limit = 48 << 10, opt_in_shared_limit = 64 << 10;
constexpr unsigned max_block_threads = 1024;

Handle current_context();
void require_driver(unsigned traits);

// memory.cpp

// Bytes filled with 0xff and followed by a guard page. Canary bytes pad their end to 16-byte alignment.
struct Guarded {
    unsigned char* data;
    size_t size;

    static Guarded map(size_t size);
    void fill() const;
    bool intact() const;
    void retire() const;
};

size_t device_capacity();
// Requires a range to lie in one live device allocation, and gives its offset there.
size_t require_device(const void* start, size_t size);

// streams.cpp

void enqueue(Handle stream, Work work);
void add_node(Handle* node, Handle graph, const Handle* after, size_t count, Work work);
void require_stream(Handle stream);
bool is_capturing(Handle stream);
void synchronize(Handle stream);
void synchronize_device();
// Refuses a call that allocates or waits while a capture forbids it, and invalidates that capture.
void forbid_during_capture();

// fibers.cpp

struct Launch {
    const char* name;
    const Kernel* kernel;
    KernelState* state;
    Dim3 grid, block;
    unsigned shared_bytes;
    void** parameters;
};

void run_grid(const Launch& launch);

}  // namespace emulator
