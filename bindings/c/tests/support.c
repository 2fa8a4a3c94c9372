// The functions of support.h.
//
// The driver is loaded by name, so that the same program runs in the emulator and needs no toolkit to build.
#include "support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

sparsefront_context* context;
sparsefront_memory memory = SPARSEFRONT_HOST;

static void *driver, *stream;

// The copies that `place` and `fetch` have made on the host.
static void* copies[4096];
static size_t copy_count;

#define CUDA(function, types, ...) EXPECT(((int(*) types)dlsym(driver, #function))(__VA_ARGS__) == 0)

void require(bool condition, const char* file, int line, const char* text) {
    if (condition) return;
    fprintf(stderr, "%s:%d: %s\nthe last message: %s\n", file, line, text, sparsefront_message());
    abort();
}

static void* keep(size_t bytes) {
    EXPECT(copy_count < sizeof copies / sizeof *copies);
    return copies[copy_count++] = malloc(bytes);
}

void* place(const void* contents, size_t bytes) {
    void *array = memcpy(keep(bytes), contents, bytes), *on_host = array;
    if (memory == SPARSEFRONT_DEVICE) {
        CUDA(cuMemAlloc_v2, (void**, size_t), &array, bytes);
        CUDA(cuMemcpyHtoDAsync_v2, (void*, void*, size_t, void*), array, on_host, bytes, stream);
    }
    return array;
}

void* fetch(const void* array, size_t bytes) {
    void* copy = keep(bytes);
    if (memory == SPARSEFRONT_HOST) return memcpy(copy, array, bytes);
    CUDA(cuMemcpyDtoHAsync_v2, (void*, const void*, size_t, void*), copy, array, bytes, stream);
    CUDA(cuStreamSynchronize, (void*), stream);
    return copy;
}

bool are_near(const double* found, const double* expected, size_t count) {
    for (size_t k = 0; k < count; k++) {
        if (isnan(expected[k]) ? isnan(found[k]) : fabs(found[k] - expected[k]) <= 1e-12) continue;
        fprintf(stderr, "element %zu is %.17g, not %.17g\n", k, found[k], expected[k]);
        return false;
    }
    return true;
}

double reported(sparsefront_solver* solver, const char* name) {
    double number;
    OK(sparsefront_solver_report(solver, name, &number));
    return number;
}

sparsefront_matrix* from_rows(int rows, int cols, const double* dense) {
    int32_t row_indices[16], col_indices[16], entries = 0;
    double values[16];
    for (int at = 0; at < rows * cols; at++) {
        if (dense[at] == 0) continue;
        row_indices[entries] = at / cols, col_indices[entries] = at % cols, values[entries++] = dense[at];
    }
    sparsefront_matrix* matrix;
    OK(sparsefront_matrix_create(context, SPARSEFRONT_DOUBLE, SPARSEFRONT_TRIPLETS, SPARSEFRONT_HOST, rows, cols,
                                 entries, row_indices, col_indices, values, &matrix));
    return matrix;
}

sparsefront_solver* solver_for(int rows, int cols, const double* dense, const char* name, const char* value) {
    sparsefront_matrix* matrix = from_rows(rows, cols, dense);
    sparsefront_options* options;
    sparsefront_solver* solver;
    OK(sparsefront_options_create(&options));
    if (name) OK(sparsefront_options_set(options, name, value));
    OK(sparsefront_solver_create(matrix, options, &solver));
    OK(sparsefront_options_destroy(options));
    OK(sparsefront_matrix_destroy(matrix));
    return solver;
}

static void start_cuda(void) {
    void* primary;
    EXPECT((driver = dlopen("libcuda.so.1", RTLD_NOW)) != NULL);
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDevicePrimaryCtxRetain, (void**, int), &primary, 0);
    CUDA(cuCtxPushCurrent_v2, (void*), primary);
    // The flag makes it a non-blocking stream, which nothing waits for by default.
    CUDA(cuStreamCreate, (void**, unsigned), &stream, 1);
    OK(sparsefront_context_set_stream(context, stream));
    memory = SPARSEFRONT_DEVICE;
}

void start_tests(const char* device) {
    OK(sparsefront_context_create(device, 2, &context));
    if (strcmp(device, "cpu") != 0) start_cuda();
}

void finish_tests(void) {
    OK(sparsefront_context_destroy(context));
    while (copy_count > 0) free(copies[--copy_count]);
}
