// Device and pinned memory, and the copies between them.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>

#include "driver.h"

namespace emulator {
namespace {

using Byte = unsigned char;

constexpr size_t page = 4096, alignment = 16;
constexpr Byte canary = 0xfd;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }
Byte* guard_page(const Guarded& bytes) { return bytes.data + round_up(bytes.size, alignment); }
Byte* first_page(const Guarded& bytes) { return guard_page(bytes) - round_up(bytes.size, page); }

struct Allocation {
    Guarded bytes;
    Handle handle;
};

struct Heap {
    const char* kind;
    size_t used = 0;
    std::map<const Byte*, Allocation> live = {};

    // The allocation in which `start` lies, if any. The whole range must then lie in it.
    const Allocation* holding(const void* start, size_t size) const {
        auto first = static_cast<const Byte*>(start);
        auto next = live.upper_bound(first);
        if (next == live.begin()) return nullptr;
        const Guarded& bytes = std::prev(next)->second.bytes;
        size_t offset = first - bytes.data;
        if (offset > bytes.size) return nullptr;
        require(size <= bytes.size - offset);
        return &std::prev(next)->second;
    }
};

auto& device = *new Heap{"device-memory"};
auto& pinned = *new Heap{"pinned-memory"};
long allocations = 0, transfers = 0;

Status allocate(Heap& heap, size_t capacity, void** address, size_t size) {
    return call(allocates, [&] {
        require(address && size > 0);
        forbid_during_capture();
        require(size <= capacity - heap.used, CUDA_ERROR_OUT_OF_MEMORY);
        Guarded bytes = Guarded::map(size);
        heap.live[bytes.data] = {bytes, add_object(heap.kind, nullptr)};
        heap.used += size;
        ++allocations;
        *address = bytes.data;
    });
}

Status release(Heap& heap, void* address) {
    return call(releases, [&] {
        auto entry = heap.live.find(static_cast<Byte*>(address));
        require(entry != heap.live.end());
        forbid_during_capture();
        synchronize_device();
        auto [bytes, handle] = entry->second;
        if (!bytes.intact()) {
            die("write outside %s %#lx of %zu bytes", heap.kind, handle, bytes.size);
        }
        bytes.retire();
        heap.used -= bytes.size;
        heap.live.erase(entry);
        remove_object(heap.kind, handle);
    });
}

// Counts a copy, and checks its host side. A graph must not keep a pointer to pageable memory.
bool is_pinned(const void* host, size_t size, Handle stream) {
    require(host && !device.holding(host, size));
    ++transfers;
    if (pinned.holding(host, size)) return true;
    require(!is_capturing(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return false;
}

Status transfer(Handle stream, size_t size, const Work& body) {
    return call(0, [&] {
        require_stream(stream);
        if (size > 0) body();
    });
}

}  // namespace

Guarded Guarded::map(size_t size) {
    size_t usable = round_up(size, page);
    void* region = mmap(nullptr, usable + 2 * page, PROT_NONE, anonymous, -1, 0);
    require(region != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    Byte* first = static_cast<Byte*>(region) + page;
    require(mprotect(first, usable, PROT_READ | PROT_WRITE) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    Guarded bytes{first + usable - round_up(size, alignment), size};
    memset(first, canary, bytes.data - first);
    memset(bytes.data + size, canary, guard_page(bytes) - bytes.data - size);
    bytes.fill();
    return bytes;
}

void Guarded::fill() const { memset(data, 0xff, size); }

bool Guarded::intact() const {
    Byte damage = 0;
    for (Byte* at = first_page(*this); at < data; ++at) damage |= *at ^ canary;
    for (Byte* at = data + size; at < guard_page(*this); ++at) damage |= *at ^ canary;
    return !damage;
}

// Gives the pages back but keeps their addresses, so that a later use faults.
void Guarded::retire() const {
    mmap(first_page(*this), round_up(size, page), PROT_NONE, anonymous | MAP_FIXED, -1, 0);
}

size_t device_capacity() {
    static const char* setting = getenv("EMULATOR_MEMORY");
    static const size_t capacity = setting ? strtoull(setting, nullptr, 10) : size_t{4} << 30;
    return capacity;
}

size_t require_device(const void* start, size_t size) {
    const Allocation& allocation = deref(device.holding(start, size));
    find_object(device.kind, allocation.handle);
    return static_cast<const Byte*>(start) - allocation.bytes.data;
}

// A CUdeviceptr is passed as a pointer is, and here it is one.
extern "C" {

long emulator_allocations() { return read_counter(allocations); }
long emulator_transfers() { return read_counter(transfers); }

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    return call(0, [&] {
        deref(free) = device_capacity() - device.used;
        deref(total) = device_capacity();
    });
}

Status cuMemAlloc_v2(void** address, size_t size) {
    return allocate(device, device_capacity(), address, size);
}

Status cuMemHostAlloc(void** address, size_t size, unsigned) {
    constexpr size_t pinned_capacity = size_t{16} << 30;
    return allocate(pinned, pinned_capacity, address, size);
}

// It knows the memory type and the range of pinned memory. Any other address gets zeros, as an unknown one does.
Status cuPointerGetAttributes(unsigned count, const int* which, void** results, const void* address) {
    return call(0, [&] {
        const Allocation* found = pinned.holding(address, 0);
        for (unsigned k = 0; k < count; k++) {
            require(which[k] == 2 || which[k] == 11 || which[k] == 12);
            if (which[k] == 2) *static_cast<unsigned*>(results[k]) = found ? 1 : 0;                // MEMORY_TYPE
            if (which[k] == 11) *static_cast<Byte**>(results[k]) = found ? found->bytes.data : 0;  // RANGE_START_ADDR
            if (which[k] == 12) *static_cast<size_t*>(results[k]) = found ? found->bytes.size : 0;  // RANGE_SIZE
        }
    });
}

Status cuMemFree_v2(void* address) { return release(device, address); }
Status cuMemFreeHost(void* address) { return release(pinned, address); }

Status cuMemcpyHtoDAsync_v2(void* to, const Byte* from, size_t size, Handle stream) {
    return transfer(stream, size, [&] {
        require_device(to, size);
        if (is_pinned(from, size, stream)) return enqueue(stream, [=] { memcpy(to, from, size); });
        enqueue(stream, [to, staged = std::vector<Byte>(from, from + size)] {
            memcpy(to, staged.data(), staged.size());
        });
    });
}

Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t size, Handle stream) {
    return transfer(stream, size, [&] {
        require_device(from, size);
        bool waits = !is_pinned(to, size, stream);
        if (waits) forbid_during_capture();
        enqueue(stream, [=] { memcpy(to, from, size); });
        if (waits) synchronize(stream);
    });
}

Status cuMemcpyDtoDAsync_v2(Byte* to, const Byte* from, size_t size, Handle stream) {
    return transfer(stream, size, [&] {
        require_device(to, size);
        require_device(from, size);
        require(to + size <= from || from + size <= to);
        enqueue(stream, [=] { memcpy(to, from, size); });
    });
}

Status cuMemcpyPeerAsync(Byte* to, Handle to_context, const Byte* from, Handle from_context, size_t size,
                         Handle stream) {
    return transfer(stream, size, [&] {
        require(context_of(deref(device.holding(to, size)).handle) == to_context, CUDA_ERROR_INVALID_CONTEXT);
        require(context_of(deref(device.holding(from, size)).handle) == from_context, CUDA_ERROR_INVALID_CONTEXT);
        log("peer copy", nullptr, 0);
        enqueue(stream, [=] { memcpy(to, from, size); });
    });
}

Status cuMemsetD8Async(void* to, Byte value, size_t size, Handle stream) {
    return transfer(stream, size, [&] {
        require_device(to, size);
        enqueue(stream, [=] { memset(to, value, size); });
    });
}

}  // extern "C"
}  // namespace emulator
