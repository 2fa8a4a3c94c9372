// What the C tests share: assertions, and arrays that are on the host or on a GPU as the command line says.
#pragma once

#include <sparsefront.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>
#include <tgmath.h>

extern sparsefront_context* context;
extern sparsefront_memory memory;

// Makes the context on "cpu" or on "cuda", and chooses the memory to match.
void start_tests(const char* device);
void finish_tests(void);

// Ends the program unless the condition holds.
void require(bool condition, const char* file, int line, const char* text);

#define EXPECT(condition) require(condition, __FILE__, __LINE__, #condition)
#define OK(call) EXPECT((call) == SPARSEFRONT_OK)
#define FAILS(call, status, words) \
    EXPECT((call) == SPARSEFRONT_ERROR_##status && strstr(sparsefront_message(), words) != NULL)

// A copy in the memory under test, which lasts until the program ends. On a GPU it is only queued, on the stream that
// the context has been told of.
void* place(const void* contents, size_t bytes);

// A copy on the host of an array from `place`.
void* fetch(const void* array, size_t bytes);

// Whether doubles are within 1e-12 of those expected.
bool are_near(const double* found, const double* expected, size_t count);

#define DOUBLES(...) ((double[]){__VA_ARGS__})
#define PLACE(...) ((double*)place(DOUBLES(__VA_ARGS__), sizeof DOUBLES(__VA_ARGS__)))
#define EXPECT_ON_HOST(array, ...) \
    EXPECT(are_near(array, DOUBLES(__VA_ARGS__), sizeof DOUBLES(__VA_ARGS__) / sizeof(double)))
#define EXPECT_HOLDS(array, ...) EXPECT_ON_HOST(fetch(array, sizeof DOUBLES(__VA_ARGS__)), __VA_ARGS__)

// One number of a solver's report.
double reported(sparsefront_solver* solver, const char* name);

// The nonzeros of a dense matrix that is given row by row, as triplets from 0.
sparsefront_matrix* from_rows(int rows, int cols, const double* dense);

// A solver for such a matrix, with one option set unless `name` is null.
sparsefront_solver* solver_for(int rows, int cols, const double* dense, const char* name, const char* value);

void test_solver(void);
void test_factors(void);
void test_tools(void);
void test_large(void);
void test_bad_arguments(void);
