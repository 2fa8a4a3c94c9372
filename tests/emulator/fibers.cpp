// Runs a grid: one block at a time, with a fiber for each thread.
//
// Each warp runs as far as it can before the next starts, and so does each lane within its warp.
// That is the widest skew that the barriers allow, so it is the likeliest to expose a missing one.
#include <signal.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "driver.h"

namespace emulator {
namespace {

struct Registers {
    void *rip, *rsp, *rbp;
};

enum class Stop { none, block_barrier, warp_barrier, returned };

struct Fiber {
    Registers registers;
    Dim3 thread;
    Stop stop;
    unsigned long long offered;
};

const Launch* launch;
Fiber fibers[max_block_threads];
Fiber* running;
Registers scheduler;
Exchange exchange;  // One is enough: a warp reads it before any other warp runs.

// Declaring every other register clobbered leaves the compiler to save only the live ones.
// Switching by a jump, and not by a return, keeps the processor's return predictor in step.
__attribute__((always_inline)) inline void switch_to(Registers* from, Registers* to) {
    asm volatile(
        "lea 1f(%%rip), %%rax\n"
        "mov %%rax, (%0)\n"
        "mov %%rsp, 8(%0)\n"
        "mov %%rbp, 16(%0)\n"
        "mov 16(%1), %%rbp\n"
        "mov 8(%1), %%rsp\n"
        "jmp *(%1)\n"
        "1:"
        : "+D"(from), "+S"(to)
        :
        : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "xmm0",
          "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
          "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}

__attribute__((always_inline)) inline void yield(Stop stop) {
    running->stop = stop;
    switch_to(&running->registers, &scheduler);
}

void fiber_main() {
    launch->kernel->invoke(launch->parameters);
    yield(Stop::returned);
}

void print_position() {
    Dim3 block = launch->state->block, thread = launch->state->thread;
    fprintf(stderr, "emulator: in kernel %s, block (%u, %u, %u), thread (%u, %u, %u)\n",
            launch->name, block.x, block.y, block.z, thread.x, thread.y, thread.z);
}

void block_barrier() { yield(Stop::block_barrier); }

const Exchange* warp_barrier(unsigned mask, unsigned long long value) {
    if (mask != ~0u) die("%s uses the partial warp mask %#x", launch->name, mask);
    running->offered = value;
    yield(Stop::warp_barrier);
    return &exchange;
}

void out_of_bounds(const char* file, unsigned line, long index) {
    print_position();
    die("%s:%u: index %ld is out of bounds", file, line, index);
}

// Says which kernel faulted, then lets the fault recur under the previous handler.
void report_faults() {
    static struct sigaction previous;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    action.sa_sigaction = [](int, siginfo_t* fault, void*) {
        if (launch) {
            print_position();
            fprintf(stderr, "emulator: invalid access at %p\n", fault->si_addr);
        }
        sigaction(SIGSEGV, &previous, nullptr);
    };
    sigaction(SIGSEGV, &action, &previous);
}

// Where a fiber's stack pointer starts: aligned as if after a call.
void* stack_top(unsigned index) {
    constexpr size_t stack_size = 256 << 10, guard_size = 4096, cache_line = 64;
    static char* stacks[max_block_threads];
    if (!stacks[index]) {
        void* region = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (region == MAP_FAILED || mprotect(region, guard_size, PROT_NONE)) die("out of stacks");
        stacks[index] = static_cast<char*>(region);
    }
    // Staggered, or the tops of all the stacks would compete for the same cache sets.
    return stacks[index] + stack_size - index * 5 % 64 * cache_line - sizeof(void*);
}

// Runs a warp until every lane has returned or is at the block's barrier. True if any is there.
bool run_warp(Fiber* warp, unsigned lanes, bool reverse) {
    KernelState& state = *launch->state;
    while (true) {
        unsigned at_warp_barrier = 0;
        bool at_block_barrier = false;
        for (unsigned step = 0; step < lanes; ++step) {
            unsigned lane = reverse ? lanes - 1 - step : step;
            if (warp[lane].stop == Stop::returned) continue;
            running = &warp[lane];
            state.thread = running->thread;
            state.lane = lane;
            switch_to(&scheduler, &running->registers);
            at_warp_barrier |= unsigned(running->stop == Stop::warp_barrier) << lane;
            at_block_barrier |= running->stop == Stop::block_barrier;
        }
        if (!at_warp_barrier) return at_block_barrier;
        if (at_block_barrier) {
            print_position();
            die("deadlock in %s: lanes %#x wait for their warp, others at __syncthreads",
                launch->name, at_warp_barrier);
        }
        exchange.present = at_warp_barrier;
        for (unsigned lane = 0; lane < warp_size; ++lane) {
            exchange.values[lane] = at_warp_barrier >> lane & 1 ? warp[lane].offered : ~0ull;
        }
    }
}

void run_block(unsigned threads, bool reverse) {
    for (unsigned i = 0; i < threads; ++i) {
        fibers[i].registers = {reinterpret_cast<void*>(fiber_main), stack_top(i), nullptr};
        fibers[i].stop = Stop::none;
    }
    unsigned warps = (threads + warp_size - 1) / warp_size;
    for (bool waiting = true; waiting;) {
        waiting = false;
        for (unsigned step = 0; step < warps; ++step) {
            unsigned first = (reverse ? warps - 1 - step : step) * warp_size;
            waiting |= run_warp(fibers + first, std::min(warp_size, threads - first), reverse);
        }
    }
}

// Dynamic shared memory is reused between launches of the same size, because
// mapping pages costs more than a small launch does.
const Guarded& dynamic_shared(unsigned size) {
    static auto& by_size = *new std::map<unsigned, Guarded>;
    constexpr size_t most_kept = 256;
    if (!by_size.count(size)) {
        if (by_size.size() == most_kept) by_size.extract(by_size.begin()).mapped().retire();
        by_size[size] = Guarded::map(size);
    }
    return by_size[size];
}

Dim3 position(uint64_t index, Dim3 shape) {
    return {unsigned(index % shape.x), unsigned(index / shape.x % shape.y),
            unsigned(index / shape.x / shape.y)};
}

}  // namespace

void run_grid(const Launch& next) {
    static uint64_t block_serial = 0;
    if (block_serial == 0) report_faults();
    launch = &next;
    KernelState& state = *next.state;
    const Guarded& shared = dynamic_shared(next.shared_bytes);
    state = {{}, {}, next.block, next.grid, 0, 0, shared.data,
             block_barrier, warp_barrier, out_of_bounds};

    unsigned threads = next.block.x * next.block.y * next.block.z;
    for (unsigned i = 0; i < threads; ++i) fibers[i].thread = position(i, next.block);
    uint64_t blocks = uint64_t{next.grid.x} * next.grid.y * next.grid.z;
    for (uint64_t step = 0; step < blocks; ++step) {
        state.block = position(reversed() ? blocks - 1 - step : step, next.grid);
        state.block_serial = ++block_serial;
        shared.fill();
        run_block(threads, reversed());
    }

    if (!shared.intact()) die("%s wrote outside its dynamic shared memory", next.name);
    launch = nullptr;
}

}  // namespace emulator
