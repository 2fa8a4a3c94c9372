// The registry of everything that has been created and not yet destroyed.
#include <cstdio>
#include <cstring>
#include <map>

#include "driver.h"

namespace emulator {
namespace {

struct Entry {
    const char* kind;
    std::shared_ptr<void> object;
    Handle context;
};

auto& objects = *new std::map<Handle, Entry>;
Handle next_handle = 0x1000;  // Above the handles of the default streams and the contexts.
long live = 0;

}  // namespace

Handle add_object(const char* kind, std::shared_ptr<void> object, bool in_context) {
    Handle handle = next_handle++;
    objects[handle] = {kind, std::move(object), in_context ? current_context() : 0};
    ++live;
    log("create", kind, handle);
    return handle;
}

void* find_object(const char* kind, Handle handle) {
    auto entry = objects.find(handle);
    require(entry != objects.end() && !strcmp(entry->second.kind, kind), CUDA_ERROR_INVALID_HANDLE);
    // Only an event can be used in a context other than its own.
    Handle own = entry->second.context, current = current_context();
    require(!own || !current || own == current || !strcmp(kind, "event"), CUDA_ERROR_INVALID_CONTEXT);
    return entry->second.object.get();
}

Handle context_of(Handle object) { return objects.at(object).context; }

void remove_object(const char* kind, Handle handle) {
    find_object(kind, handle);
    objects.erase(handle);
    --live;
    log("destroy", kind, handle);
}

void forbid_leaks(Handle context) {
    int leaks = 0;
    for (auto& [handle, entry] : objects) {
        if (entry.context != context) continue;
        fprintf(stderr, "emulator: leaked %s %#lx\n", entry.kind, handle);
        ++leaks;
    }
    if (leaks) die("a context was released with %d live objects", leaks);
}

extern "C" long emulator_live_objects() { return read_counter(live); }

}  // namespace emulator
