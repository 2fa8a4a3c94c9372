// A rod of unit springs, fixed at one end and pulled at the other. Each MPI rank has 100 of its nodes.
#include <sparsefront_mpi.h>
#include <stdio.h>

enum { rows = 100 };

static void check(sparsefront_status status) {
    if (status != SPARSEFRONT_OK) {
        fprintf(stderr, "%s\n", sparsefront_message());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(void) {
    int threading, rank, ranks;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    // This rank's rows of the stiffness matrix, with the columns of the whole.
    const int n = rows * ranks, is_last = rank == ranks - 1;
    int32_t offsets[rows + 1] = {0}, columns[3 * rows], entries = 0;
    double values[3 * rows], load[rows] = {0}, x[rows];
    for (int row = 0; row < rows; row++) {
        const int node = rank * rows + row;
        if (node > 0) columns[entries] = node - 1, values[entries++] = -1;
        columns[entries] = node, values[entries++] = node < n - 1 ? 2 : 1;
        if (node < n - 1) columns[entries] = node + 1, values[entries++] = -1;
        offsets[row + 1] = entries;
    }
    if (is_last) load[rows - 1] = 1;

    sparsefront_context* context;
    sparsefront_matrix* block;
    sparsefront_solver* solver;
    check(sparsefront_context_create("auto", 1, &context));
    check(sparsefront_matrix_create(context, SPARSEFRONT_DOUBLE, SPARSEFRONT_CSR, SPARSEFRONT_HOST, rows, n, entries,
                                    offsets, columns, values, &block));
    check(sparsefront_solver_create_mpi(MPI_COMM_WORLD, block, NULL, &solver));
    sparsefront_matrix_destroy(block);
    check(sparsefront_solver_solve(solver, SPARSEFRONT_PLAIN, SPARSEFRONT_HOST, 1, load, rows, x, rows));
    if (is_last) printf("the end moves by %g\n", x[rows - 1]);

    sparsefront_solver_destroy(solver);
    sparsefront_context_destroy(context);
    MPI_Finalize();
    // Each spring stretches by 1.
    const double error = x[rows - 1] - (rank + 1) * rows;
    return error > -1e-6 && error < 1e-6 ? 0 : 1;
}
