// Factors that one GPU cannot hold: a limit on its memory, the host's memory, and several GPUs.
#include "support.h"

enum { side = 12, n = side * side * side };

static double b[n], ones[n];

// A solver for a cubic grid with 7 on the diagonal and -1 for each neighbour. It also sets b so that x is all ones.
static sparsefront_solver* grid_solver(sparsefront_context* on, bool out_of_core) {
    static int32_t rows[4 * n], cols[4 * n];
    static double values[4 * n];
    int entries = 0;
    for (int row = 0; row < n; row++) {
        rows[entries] = cols[entries] = row, b[row] = values[entries++] = 7, ones[row] = 1;
        for (int step = 1; step < n; step *= side) {
            if (row / step % side == 0) continue;
            rows[entries] = row, cols[entries] = row - step, values[entries++] = -1;
            b[row]--, b[row - step]--;
        }
    }
    sparsefront_matrix* matrix;
    sparsefront_options* options;
    sparsefront_solver* solver;
    OK(sparsefront_matrix_create(on, SPARSEFRONT_DOUBLE, SPARSEFRONT_TRIPLETS + SPARSEFRONT_SYMMETRIC, SPARSEFRONT_HOST,
                                 n, n, entries, rows, cols, values, &matrix));
    OK(sparsefront_options_create(&options));
    OK(sparsefront_options_set_number(options, "out_of_core", out_of_core));
    OK(sparsefront_solver_create(matrix, options, &solver));
    OK(sparsefront_options_destroy(options));
    OK(sparsefront_matrix_destroy(matrix));
    return solver;
}

static void expect_solves(sparsefront_solver* solver) {
    static double x[n];
    OK(sparsefront_solver_solve(solver, SPARSEFRONT_PLAIN, SPARSEFRONT_HOST, 1, b, n, x, n));
    EXPECT(are_near(x, ones, n));
}

static void reports_one_part_on_the_cpu(void) {
    sparsefront_solver* solver = grid_solver(context, true);
    double number;
    expect_solves(solver);
    EXPECT(reported(solver, "parts") == 1 && isnan(reported(solver, "memory_bytes_per_part.1")));
    EXPECT(reported(solver, "memory_bytes_per_part.0") == reported(solver, "memory_bytes"));
    EXPECT(reported(solver, "out_of_core") == 0 && isnan(reported(solver, "out_of_core.host_bytes")));
    FAILS(sparsefront_solver_report(solver, "out_of_core.mood", &number), INPUT, "mood");
    FAILS(sparsefront_solver_report(solver, "memory_bytes_per_part.-1", &number), INPUT, "no such field");
    OK(sparsefront_solver_destroy(solver));
}

static void keeps_to_a_limit(void) {
    sparsefront_solver *streaming = grid_solver(context, true), *forbidden = grid_solver(context, false);
    double whole, least;
    OK(sparsefront_solver_estimate(streaming, 1, "gpu_bytes", &whole));
    OK(sparsefront_solver_estimate(streaming, 1, "least_gpu_bytes", &least));
    EXPECT(least > 0 && least < whole);
    const int64_t limit = (least + whole) / 2;
    OK(sparsefront_gpu_set_memory_limit(-1, limit));
    FAILS(sparsefront_solver_factorize(forbidden), MEMORY, "device memory");
    OK(sparsefront_solver_destroy(forbidden));
    expect_solves(streaming);
    EXPECT(reported(streaming, "out_of_core") == 1 && reported(streaming, "memory_bytes") <= limit);
    EXPECT(reported(streaming, "out_of_core.host_bytes") >= reported(streaming, "out_of_core.factor_bytes_on_host"));
    EXPECT(reported(streaming, "out_of_core.factor_bytes_on_gpu") <= limit);
    OK(sparsefront_solver_destroy(streaming));
    OK(sparsefront_gpu_set_memory_limit(0, -1));
}

static void divides_among_gpus(void) {
    sparsefront_context* twice;
    OK(sparsefront_context_create("cuda:0,0", 2, &twice));
    sparsefront_solver* solver = grid_solver(twice, true);
    expect_solves(solver);
    const double first = reported(solver, "memory_bytes_per_part.0");
    const double second = reported(solver, "memory_bytes_per_part.1");
    EXPECT(reported(solver, "parts") == 2 && first > 0 && second > 0);
    EXPECT(first + second == reported(solver, "memory_bytes"));
    OK(sparsefront_solver_destroy(solver));
    OK(sparsefront_context_destroy(twice));
}

void test_large(void) {
    if (memory == SPARSEFRONT_HOST) {
        reports_one_part_on_the_cpu();
    } else {
        keeps_to_a_limit();
        divides_among_gpus();
    }
}
