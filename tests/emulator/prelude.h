// CUDA's built-ins for g++. `__global__`, `__launch_bounds__` and `__shared__` are not macros:
// they have to survive preprocessing for translate.cpp to find them.
#include "abi.h"

#define __host__
#define __device__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = unsigned long;

extern "C" {
__attribute__((visibility("default"))) emulator::KernelState emulator_state;

// What -fsanitize=bounds calls. Defining it spares the sanitizer's run-time library.
void __ubsan_handle_out_of_bounds_abort(void* data, void* index) {
    struct Location {
        const char* file;
        unsigned line;
    }* at = static_cast<Location*>(data);
    emulator_state.out_of_bounds(at->file, at->line, reinterpret_cast<long>(index));
    __builtin_trap();
}
}

static constexpr const emulator::Dim3& threadIdx = emulator_state.thread;
static constexpr const emulator::Dim3& blockIdx = emulator_state.block;
static constexpr const emulator::Dim3& blockDim = emulator_state.block_dim;
static constexpr const emulator::Dim3& gridDim = emulator_state.grid_dim;
static constexpr unsigned char* const& shared_memory = emulator_state.shared;

namespace emulator {

template <class To, class From>
To bits(From from) {
    static_assert(sizeof(To) <= 8 && sizeof(From) <= 8);
    To to{};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

// Reads `value` from lane `source` of this lane's segment, or keeps it if there is no such lane.
template <class Value>
auto shuffle(unsigned mask, Value value, unsigned source, unsigned width) {
    static_assert(!__is_class(Value), "CUDA shuffles only scalars");
    unsigned lane = emulator_state.lane;
    if (source < width) lane = (lane & -width) + source;
    auto exchange = emulator_state.warp_barrier(mask, bits<unsigned long long>(value));
    return bits<Value>(exchange->values[lane]);
}

// Fills static shared variables with 0xff when a block first reaches their declaration.
template <class... Variables>
void poison(unsigned long long& last_block, Variables&... variables) {
    if (last_block == emulator_state.block_serial) return;
    last_block = emulator_state.block_serial;
    (__builtin_memset((void*)&variables, 0xff, sizeof variables), ...);
}

template <unsigned... positions>
struct Positions {};

template <auto kernel>
struct Entry;

template <class... Parameters, void (*kernel)(Parameters...)>
struct Entry<kernel> {
    static constexpr size_t sizes[] = {sizeof(Parameters)..., 0};

    template <unsigned... positions>
    static void unpack(void** parameters, Positions<positions...>) {
        kernel(*static_cast<Parameters*>(parameters[positions])...);
    }
    static void invoke(void** parameters) {
        unpack(parameters, Positions<__integer_pack(unsigned(sizeof...(Parameters)))...>{});
    }
    // Takes the arguments of `__launch_bounds__`.
    static constexpr Kernel describe(unsigned max_threads = 1024, unsigned = 0) {
        return {invoke, sizes, max_threads};
    }
};

}  // namespace emulator

inline void __syncthreads() { emulator_state.block_barrier(); }
inline void __threadfence() {}
inline void __syncwarp(unsigned mask = ~0u) { emulator_state.warp_barrier(mask, 0); }

template <class Value>
Value __shfl_sync(unsigned mask, Value value, int source, int width = 32) {
    return emulator::shuffle(mask, value, source & (width - 1), width);
}
template <class Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned delta, int width = 32) {
    return emulator::shuffle(mask, value, (emulator_state.lane & (width - 1)) + delta, width);
}
// Unlike the others, this one may read from an earlier segment.
template <class Value>
Value __shfl_xor_sync(unsigned mask, Value value, int flip, int width = 32) {
    unsigned lane = emulator_state.lane, source = lane ^ flip;
    return emulator::shuffle(mask, value, source > (lane | (width - 1)) ? lane : source, 32);
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
    auto exchange = emulator_state.warp_barrier(mask, predicate != 0);
    unsigned votes = 0;
    for (unsigned lane = 0; lane < 32; ++lane) votes |= (exchange->values[lane] & 1) << lane;
    return votes & exchange->present;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }

template <class Value>
Value __ldg(const Value* address) {
    return *address;
}

// Overloads, not templates, so that mixed arguments convert or are refused as in CUDA.
#define EMULATOR_MIN_MAX(Type)                                          \
    inline Type min(Type a, Type b) { return b < a || a != a ? b : a; } \
    inline Type max(Type a, Type b) { return b > a || a != a ? b : a; }
#define EMULATOR_MIXED_MIN_MAX(Wider, Other)                        \
    EMULATOR_MIN_MAX(Wider)                                         \
    EMULATOR_MIN_MAX(Other)                                         \
    inline Wider min(Wider a, Other b) { return min(a, (Wider)b); } \
    inline Wider min(Other a, Wider b) { return min((Wider)a, b); } \
    inline Wider max(Wider a, Other b) { return max(a, (Wider)b); } \
    inline Wider max(Other a, Wider b) { return max((Wider)a, b); }
EMULATOR_MIXED_MIN_MAX(unsigned, int)
EMULATOR_MIXED_MIN_MAX(unsigned long, long)
EMULATOR_MIXED_MIN_MAX(unsigned long long, long long)
EMULATOR_MIXED_MIN_MAX(double, float)

// Threads switch only at barriers, so a plain update is atomic.
#define EMULATOR_ATOMIC(name, Type, update)       \
    inline Type name(Type* address, Type value) { \
        Type old = *address;                      \
        *address = update;                        \
        return old;                               \
    }
#define EMULATOR_ATOMICS(Type)                        \
    EMULATOR_ATOMIC(atomicAdd, Type, old + value)     \
    EMULATOR_ATOMIC(atomicOr, Type, old | value)      \
    EMULATOR_ATOMIC(atomicMin, Type, min(old, value)) \
    EMULATOR_ATOMIC(atomicMax, Type, max(old, value))
EMULATOR_ATOMICS(int)
EMULATOR_ATOMICS(unsigned)
EMULATOR_ATOMICS(unsigned long long)

#define EMULATOR_MATHS(Type, suffix, builtin)                                                   \
    inline Type sqrt##suffix(Type x) { return __builtin_sqrt##builtin(x); }                     \
    inline Type rsqrt##suffix(Type x) { return 1 / __builtin_sqrt##builtin(x); }                \
    inline Type fabs##suffix(Type x) { return __builtin_fabs##builtin(x); }                     \
    inline Type fma##suffix(Type x, Type y, Type z) { return __builtin_fma##builtin(x, y, z); } \
    inline Type fmin##suffix(Type x, Type y) { return min(x, y); }                              \
    inline Type fmax##suffix(Type x, Type y) { return max(x, y); }                              \
    inline Type hypot##suffix(Type x, Type y) { return __builtin_hypot##builtin(x, y); }
EMULATOR_MATHS(double, , )
EMULATOR_MATHS(float, , f)
EMULATOR_MATHS(float, f, f)
inline double log(double x) { return __builtin_log(x); }
inline void sincospi(double x, double* sine, double* cosine) { __builtin_sincos(x * 3.141592653589793, sine, cosine); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool isfinite(float x) { return __builtin_isfinite(x); }

inline long long __double_as_longlong(double x) { return emulator::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return emulator::bits<double>(x); }
inline unsigned __float_as_uint(float x) { return emulator::bits<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return emulator::bits<float>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
