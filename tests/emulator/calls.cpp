// What surrounds every call: the lock, injected failures, the log and the names of errors.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "driver.h"

namespace emulator {
namespace {

std::mutex lock;
long calls = 0;
long failing_call = setting("EMULATOR_FAIL_AT", 0);
const auto injected = Status(setting("EMULATOR_FAILURE", CUDA_ERROR_UNKNOWN));

bool lasting = false;  // Whether every call after `failing_call` fails too.
const bool spare_switches = getenv("EMULATOR_SPARE_SWITCHES");
bool spared = false;  // Whether the call in progress is exempt from counting and from injected failures.

// A destructor whose push was made to fail cannot make the context current. What it releases
// next is let through, or no program could survive a failure at every call without a leak.
thread_local bool push_failed = false;

}  // namespace

long setting(const char* variable, long otherwise) { return getenv(variable) ? atol(getenv(variable)) : otherwise; }

Status call(unsigned traits, const Work& body) {
    std::lock_guard guard(lock);
    spared = spare_switches && traits & switches;
    calls += !spared;
    if (failing() && !(traits & releases)) {
        push_failed = traits & without_context;
        return traits & allocates ? CUDA_ERROR_OUT_OF_MEMORY : injected;
    }
    if (traits & without_context && !(traits & releases)) push_failed = false;
    try {
        require_driver(push_failed && traits & releases ? traits | without_context : traits);
        body();
    } catch (Status status) {
        return status;
    }
    return failing() ? injected : CUDA_SUCCESS;
}

bool failing() { return !spared && (calls == failing_call || (lasting && calls > failing_call)); }

void die(const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("emulator: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void log(const char* action, const char* kind, Handle handle) {
    const char* path = getenv("EMULATOR_LOG");
    if (!path) return;
    FILE* file = fopen(path, "ae");
    if (!file) die("cannot append to EMULATOR_LOG, %s", path);
    if (kind) {
        fprintf(file, "%s %s %#lx\n", action, kind, handle);
    } else {
        fprintf(file, "%s\n", action);
    }
    fclose(file);
}

bool reversed() {
    static const char* order = getenv("EMULATOR_ORDER");
    static const bool reverse = order && !strcmp(order, "reverse");
    if (!reverse && order && *order && strcmp(order, "forward")) {
        die("EMULATOR_ORDER is %s, not forward or reverse", order);
    }
    return reverse;
}

long read_counter(const long& counter) {
    std::lock_guard guard(lock);
    return counter;
}

extern "C" {

void emulator_fail_at(long n) {
    std::lock_guard guard(lock);
    failing_call = n > 0 ? calls + n : 0;
    lasting = false;
}

void emulator_fail_from(long n) {
    std::lock_guard guard(lock);
    failing_call = calls + n;
    lasting = true;
}

long emulator_calls() { return read_counter(calls); }

Status cuGetErrorName(int status, const char** text) {
    if (!text) return CUDA_ERROR_INVALID_VALUE;
    switch (status) {
#define X(name, value)                              \
    case value: *text = #name; return CUDA_SUCCESS;
        EMULATOR_STATUSES(X)
#undef X
    }
    *text = nullptr;
    return CUDA_ERROR_INVALID_VALUE;
}

Status cuGetErrorString(int status, const char** text) { return cuGetErrorName(status, text); }

}  // extern "C"
}  // namespace emulator
