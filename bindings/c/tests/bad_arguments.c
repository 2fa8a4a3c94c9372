// Each fault gives its status and names its cause, and the handles go on working.
#include "support.h"

static sparsefront_status make(sparsefront_element_type type, sparsefront_layout layout, int64_t rows, int64_t entries,
                               const int32_t* first, const int32_t* second) {
    sparsefront_matrix* matrix = (sparsefront_matrix*)&rows;
    sparsefront_status status = sparsefront_matrix_create(context, type, layout, SPARSEFRONT_HOST, rows, 2, entries,
                                                          first, second, DOUBLES(1, 1), &matrix);
    EXPECT(matrix == NULL);
    return status;
}

static void bad_matrices(void) {
    const int32_t offsets[] = {0, 1, 2}, cols[] = {0, 1};
    const sparsefront_layout csr = SPARSEFRONT_CSR, from_one = SPARSEFRONT_CSR + SPARSEFRONT_FROM_ONE;
    FAILS(make(9, csr, 2, 2, offsets, cols), INPUT, "element_type is 9");
    FAILS(make(SPARSEFRONT_DOUBLE, 0, 2, 2, offsets, cols), INPUT, "format");
    FAILS(make(SPARSEFRONT_DOUBLE, csr + 1024, 2, 2, offsets, cols), INPUT, "layout");
    FAILS(make(SPARSEFRONT_DOUBLE, csr + 64, 2, 2, offsets, cols), INPUT, "symmetry");
    FAILS(make(SPARSEFRONT_DOUBLE, csr, -1, 2, offsets, cols), INPUT, "rows is -1");
    FAILS(make(SPARSEFRONT_DOUBLE, csr, 2, INT64_MAX, offsets, cols), INPUT, "entries is");
    FAILS(make(SPARSEFRONT_DOUBLE, csr, 2, 2, NULL, cols), INPUT, "first is null");
    FAILS(make(SPARSEFRONT_DOUBLE, csr, 2, 1, offsets, cols), INPUT, "last row offset");
    FAILS(make(SPARSEFRONT_DOUBLE, csr, 2, 2, offsets, (int32_t[]){0, 2}), INPUT, "column 2");
    FAILS(make(SPARSEFRONT_DOUBLE, from_one, 2, 2, offsets, cols), INPUT, "must be 1");
    FAILS(make(SPARSEFRONT_DOUBLE, from_one, 2, 2, (int32_t[]){1, 2, 3}, cols), INPUT, "entry 1 has column 0");
}

static void bad_options_and_devices(void) {
    sparsefront_context* other;
    sparsefront_options* options;
    FAILS(sparsefront_context_create("abacus", 0, &other), INPUT, "abacus");
    FAILS(sparsefront_context_create("cuda:99", 0, &other), DEVICE, "");
    FAILS(sparsefront_context_create("cuda:0,99", 0, &other), DEVICE, "");
    FAILS(sparsefront_context_create("cuda:0,", 0, &other), INPUT, "list of GPUs");
    FAILS(sparsefront_context_create("cpu,cpu", 0, &other), INPUT, "list of GPUs");
    FAILS(sparsefront_gpu_set_memory_limit(-2, 1), INPUT, "gpu is -2");
    FAILS(sparsefront_gpu_set_memory_limit(0, -2), INPUT, "bytes is -2");
    FAILS(sparsefront_context_create(NULL, 0, &other), INPUT, "device is null");
    FAILS(sparsefront_context_create("cpu", 0, NULL), INPUT, "null");
    OK(sparsefront_options_create(&options));
    FAILS(sparsefront_options_set(options, "colour", "red"), INPUT, "colour");
    FAILS(sparsefront_options_set(options, "method", "guess"), INPUT, "cholesky");
    FAILS(sparsefront_options_set_number(options, "check", 0.5), INPUT, "true or false");
    FAILS(sparsefront_options_set(NULL, "method", "lu"), INPUT, "options is null");
    OK(sparsefront_options_destroy(options));
}

static void bad_solves(void) {
    sparsefront_solver* solver = solver_for(2, 2, DOUBLES(4, 2, 2, 5), "method", "cholesky");
    const sparsefront_operation plain = SPARSEFRONT_PLAIN;
    double *b = PLACE(8, 12), *x = PLACE(0, 0, 0, 0), number;
    FAILS(sparsefront_solver_solve(NULL, plain, memory, 1, b, 2, x, 2), INPUT, "solver is null");
    FAILS(sparsefront_solver_solve(solver, 7, memory, 1, b, 2, x, 2), INPUT, "operation is 7");
    FAILS(sparsefront_solver_solve(solver, plain, 7, 1, b, 2, x, 2), INPUT, "memory is 7");
    FAILS(sparsefront_solver_solve(solver, plain, memory, -1, b, 2, x, 2), INPUT, "count is -1");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, NULL, 2, x, 2), INPUT, "b is null");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, b, 2, (char*)x + 1, 2), INPUT, "aligned");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, b, 1, x, 2), INPUT, "stride of b");
    FAILS(sparsefront_solver_solve(solver, plain, memory, INT32_MAX, b, INT32_MAX, x, 2), INPUT, "too large");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, PLACE(1, NAN), 2, x, 2), NOT_FINITE, "NaN");
    FAILS(sparsefront_solver_gradient(solver, memory, 1, b, b, b, x, x + 1), INPUT, "overlap");
    FAILS(sparsefront_solver_inverse_at(solver, memory, 1, (int64_t[]){-1}, (int64_t[]){0}, x), INPUT, "holds -1");
    FAILS(sparsefront_solver_report(solver, "mood", &number), INPUT, "mood");
    FAILS(sparsefront_solver_report(solver, "rank", NULL), INPUT, "value is null");
    FAILS(sparsefront_solver_load_factors(solver, "no such file"), FILE, "");
    OK(sparsefront_solver_solve(solver, plain, memory, 0, NULL, 2, NULL, 2));
    FAILS(sparsefront_solver_refactor(solver, memory, PLACE(-1, 0, 0, 1)), NOT_POSITIVE_DEFINITE, "column 0");
    EXPECT(sparsefront_blamed_unknown() == 0);
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, b, 2, x, 2), NOT_POSITIVE_DEFINITE, "");
    OK(sparsefront_solver_refactor(solver, memory, PLACE(4, 2, 2, 5)));
    OK(sparsefront_solver_solve(solver, plain, memory, 1, b, 2, x, 2));
    EXPECT_HOLDS(x, 1, 2);
    OK(sparsefront_solver_destroy(solver));
    OK(sparsefront_solver_destroy(NULL));
}

static void errors_count_as_the_matrix_does(void) {
    sparsefront_matrix* matrix;
    sparsefront_solver* solver;
    sparsefront_updated* updated;
    OK(sparsefront_matrix_create(context, SPARSEFRONT_FLOAT, SPARSEFRONT_TRIPLETS + SPARSEFRONT_FROM_ONE,
                                 SPARSEFRONT_HOST, 2, 2, 1, (int32_t[]){1}, (int32_t[]){1}, (float[]){1}, &matrix));
    OK(sparsefront_solver_create(matrix, NULL, &solver));
    FAILS(sparsefront_solver_factorize(solver), SINGULAR, "unknown 2");
    EXPECT(sparsefront_blamed_unknown() == 2);

    sparsefront_matrix* in_double = from_rows(2, 1, DOUBLES(1, 1));
    OK(sparsefront_updated_create(matrix, NULL, &updated));
    FAILS(sparsefront_updated_add(updated, in_double), INPUT, "element types");
    OK(sparsefront_updated_destroy(updated));
    OK(sparsefront_solver_destroy(solver));
    OK(sparsefront_matrix_destroy(in_double));
    OK(sparsefront_matrix_destroy(matrix));
}

static int32_t refuse_send(void* user, int32_t to, const void* bytes, int32_t count, void** request) {
    (void)user, (void)to, (void)bytes, (void)count, (void)request;
    return 42;
}

static int32_t refuse_receive(void* user, int32_t from, void* bytes, int32_t count, void** request) {
    return refuse_send(user, from, bytes, count, request);
}

static int32_t refuse_request(void* user, void** request) { return refuse_send(user, 0, NULL, 0, request); }

static void count_release(void* user) { ++*(int*)user; }

// A table that the library can read is released exactly once, whether or not it makes a solver.
static void bad_communicators(void) {
    int releases = 0;
    const sparsefront_communicator alone = {.version = SPARSEFRONT_COMMUNICATOR_VERSION,
                                            .size = 1,
                                            .user = &releases,
                                            .start_send = refuse_send,
                                            .start_receive = refuse_receive,
                                            .poll = refuse_request,
                                            .wait = refuse_request,
                                            .release = count_release};
    sparsefront_communicator newer = alone, outside = alone, incomplete = alone, broken = alone;
    newer.version = 99, outside.rank = 1, incomplete.wait = NULL, broken.size = 2;
    sparsefront_matrix* matrix = from_rows(1, 1, DOUBLES(2));
    sparsefront_solver* solver = (sparsefront_solver*)matrix;
    FAILS(sparsefront_solver_create_distributed(NULL, matrix, NULL, &solver), INPUT, "communicator is null");
    FAILS(sparsefront_solver_create_distributed(&newer, matrix, NULL, &solver), INPUT, "version 99");
    EXPECT(solver == NULL && releases == 0);
    FAILS(sparsefront_solver_create_distributed(&outside, matrix, NULL, &solver), INPUT, "the number 1");
    FAILS(sparsefront_solver_create_distributed(&incomplete, matrix, NULL, &solver), INPUT, "callback");
    FAILS(sparsefront_solver_create_distributed(&broken, matrix, NULL, &solver), DEVICE, "code 42");
    OK(sparsefront_solver_create_distributed(&alone, matrix, NULL, &solver));
    OK(sparsefront_solver_factorize(solver));
    EXPECT(releases == 3);
    OK(sparsefront_solver_destroy(solver));
    EXPECT(releases == 4);
    OK(sparsefront_matrix_destroy(matrix));
}

void test_bad_arguments(void) {
    bad_communicators();
    bad_matrices();
    bad_options_and_devices();
    bad_solves();
    errors_count_as_the_matrix_does();
}
