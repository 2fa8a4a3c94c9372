// One solver on MPI ranks: `mpirun -n 3 ranks` on the CPU, or `mpirun -n 3 ranks cuda` with every array on a GPU.
//
// Every rank checks every status, so a fault that the ranks do not agree on ends the program or makes it hang.
#include <sparsefront_mpi.h>
#include <stdio.h>

#include "../support.h"

enum { side = 9, n = side * side, count = 2, stride = n + 1 };

static int rank, ranks;
static bool is_last;

// A square grid. Its diagonal is `first` in three rows and 9 in the others. Neighbours have -1 above it, and `below`
// below.
typedef struct {
    double first, below;
} Grid;

static const Grid DEFINITE = {9, -1}, INDEFINITE = {-9, -1}, UNSYMMETRIC = {9, 0.5};

static double entry(Grid grid, int row, int col) {
    const int distance = row > col ? row - col : col - row;
    if (distance == 0) return row < 3 ? grid.first : 9;
    if (distance != side && (distance != 1 || row / side != col / side)) return 0;
    return row > col ? grid.below : -1;
}

// This rank's rows, compressed.
typedef struct {
    int start, rows;
    int32_t offsets[n + 1], columns[5 * n];
    double values[5 * n];
} Block;

// The ranks from `first_rank` on share the rows evenly, and those before it have none.
static Block block_of(Grid grid, int first_rank, int origin) {
    const int own = rank - first_rank, sharing = ranks - first_rank;
    Block block = {.start = own < 0 ? 0 : n * own / sharing, .offsets = {origin}};
    block.rows = own < 0 ? 0 : n * (own + 1) / sharing - block.start;
    for (int row = 0, entries = 0; row < block.rows; row++) {
        for (int col = 0; col < n; col++) {
            const double value = entry(grid, block.start + row, col);
            if (value != 0) block.columns[entries] = col + origin, block.values[entries++] = value;
        }
        block.offsets[row + 1] = entries + origin;
    }
    return block;
}

static sparsefront_status make_matrix(const Block* block, sparsefront_matrix** matrix) {
    const int origin = block->offsets[0];
    return sparsefront_matrix_create(context, SPARSEFRONT_DOUBLE, SPARSEFRONT_CSR + origin * SPARSEFRONT_FROM_ONE,
                                     SPARSEFRONT_HOST, block->rows, n, block->offsets[block->rows] - origin,
                                     block->offsets, block->columns, block->values, matrix);
}

// Makes a solver with one option set unless `name` is null. If the matrix cannot be made, it passes null on.
static sparsefront_status make_solver(MPI_Comm communicator, const Block* block, const char* name, const char* value,
                                      sparsefront_solver** solver) {
    sparsefront_matrix* matrix;
    sparsefront_options* options;
    make_matrix(block, &matrix);
    OK(sparsefront_options_create(&options));
    if (name) OK(sparsefront_options_set(options, name, value));
    const sparsefront_status status = sparsefront_solver_create_mpi(communicator, matrix, options, solver);
    OK(sparsefront_options_destroy(options));
    OK(sparsefront_matrix_destroy(matrix));
    return status;
}

static sparsefront_status refactor(sparsefront_solver* solver, const Block* block) {
    return sparsefront_solver_refactor(solver, memory, block->rows ? place(block->values, sizeof block->values) : NULL);
}

static double known(int row, int col) { return 1 + (row * 7 + col) % 5; }

// Solves for known columns, in place and with a gap between them. An empty rank passes no arrays.
static void expect_solves(sparsefront_solver* solver, Grid grid, const Block* block, sparsefront_operation operation) {
    double b[count * stride] = {0}, x[count * stride] = {0};
    for (int col = 0; col < count; col++) {
        for (int row = block->start, at = col * stride; row < block->start + block->rows; row++, at++) {
            x[at] = known(row, col);
            for (int k = 0; k < n; k++) {
                b[at] += (operation == SPARSEFRONT_PLAIN ? entry(grid, row, k) : entry(grid, k, row)) * known(k, col);
            }
        }
    }
    double *placed = place(b, sizeof b), *given = block->rows ? placed : NULL;
    OK(sparsefront_solver_solve(solver, operation, memory, count, given, stride, given, stride));
    EXPECT(are_near(fetch(placed, sizeof b), x, count * stride));
    EXPECT(reported(solver, "backward_error") <= 1e-13);
}

static void expect_method(sparsefront_solver* solver, const char* expected) {
    const char* method;
    OK(sparsefront_solver_report_text(solver, "method", &method));
    EXPECT(strcmp(method, expected) == 0);
}

static void solves_and_reports(int first_rank) {
    Block block = block_of(DEFINITE, first_rank, 0);
    sparsefront_solver* solver;
    sparsefront_analysis* analysis;
    int64_t order[n], positive, negative, zero;
    double sign, logarithm, condition, bytes = 0;
    OK(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, &solver));
    OK(sparsefront_solver_analyse(solver, &analysis));
    OK(sparsefront_analysis_permutation(analysis, order));
    OK(sparsefront_analysis_destroy(analysis));
    EXPECT(order[0] != order[n - 1] && order[n - 1] >= 0 && order[n - 1] < n);
    OK(sparsefront_solver_factorize(solver));
    expect_solves(solver, DEFINITE, &block, SPARSEFRONT_PLAIN);
    expect_method(solver, "cholesky");
    EXPECT(reported(solver, "parts") == ranks && reported(solver, "device") == (memory == SPARSEFRONT_HOST ? -1 : 0));
    for (int part = 0; part < ranks; part++) {
        char name[40];
        snprintf(name, sizeof name, "memory_bytes_per_part.%d", part);
        bytes += reported(solver, name);
    }
    EXPECT(bytes > 0 && bytes == reported(solver, "memory_bytes"));

    block = block_of(INDEFINITE, first_rank, 0);
    OK(refactor(solver, &block));
    expect_solves(solver, INDEFINITE, &block, SPARSEFRONT_PLAIN);
    OK(sparsefront_solver_inertia(solver, &positive, &negative, &zero));
    EXPECT(positive == n - 3 && negative == 3 && zero == 0);
    OK(sparsefront_solver_determinant(solver, &sign, &logarithm));
    OK(sparsefront_solver_reciprocal_condition(solver, &condition));
    // The moduli of the eigenvalues are between 5 and 13.
    EXPECT(sign == -1 && logarithm > n * log(5.0) && logarithm < n * log(13.0) && condition > 0.1 && condition < 1);

    block = block_of(UNSYMMETRIC, first_rank, 0);
    OK(refactor(solver, &block));
    expect_solves(solver, UNSYMMETRIC, &block, SPARSEFRONT_PLAIN);
    expect_solves(solver, UNSYMMETRIC, &block, SPARSEFRONT_TRANSPOSE);
    expect_method(solver, "lu");
    OK(sparsefront_solver_destroy(solver));
}

static void refuses_to_be_made(void) {
    Block block = block_of(DEFINITE, 0, 0), outside = block, shorter = block;
    sparsefront_solver* solver;
    if (is_last) outside.columns[0] = n, shorter.rows--;
    FAILS(make_solver(MPI_COMM_WORLD, &outside, NULL, NULL, &solver), INPUT, "rows is null");
    EXPECT(solver == NULL && (strstr(sparsefront_message(), "on rank") != NULL) == (ranks > 1));
    FAILS(make_solver(MPI_COMM_WORLD, &shorter, NULL, NULL, &solver), INPUT, "square");
    FAILS(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, is_last ? NULL : &solver), INPUT, "new handle is null");
    FAILS(make_solver(MPI_COMM_WORLD, &block, "method", is_last ? "qr" : "lu", &solver), INPUT, "QR");
    FAILS(make_solver(MPI_COMM_NULL, &block, NULL, NULL, &solver), INPUT, "communicator");
    if (ranks == 1) return;
    FAILS(make_solver(MPI_COMM_WORLD, &block, "method", is_last ? "ldl" : "lu", &solver), INPUT, "different options");
}

static void survives_bad_arguments(void) {
    const Block block = block_of(DEFINITE, 0, 0);
    const sparsefront_operation plain = SPARSEFRONT_PLAIN;
    double *x = place(block.values, sizeof block.values), number;
    int64_t counts[3];
    sparsefront_solver *solver, *other;
    OK(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, &solver));
    OK(sparsefront_solver_factorize(solver));
    FAILS(sparsefront_solver_refactor(solver, memory, is_last ? NULL : x), INPUT, "values is null");
    FAILS(sparsefront_solver_refactor(solver, rank == 0 ? 7 : memory, x), INPUT, "memory is 7");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, is_last ? NULL : x, n, x, n), INPUT, "b is null");
    FAILS(sparsefront_solver_solve(solver, plain, memory, 1, x, n, x, is_last ? 1 : n), INPUT, "stride of x");
    FAILS(sparsefront_solver_solve(solver, is_last ? 7 : plain, memory, 1, x, n, x, n), INPUT, "operation is 7");
    FAILS(sparsefront_solver_solve(solver, plain, memory, is_last ? -1 : 1, x, n, x, n), INPUT, "count is -1");
    FAILS(sparsefront_solver_inertia(solver, counts, counts + 1, is_last ? NULL : counts + 2), INPUT, "zero is null");
    FAILS(sparsefront_solver_determinant(solver, is_last ? NULL : &number, &number), INPUT, "sign is null");
    FAILS(sparsefront_solver_reciprocal_condition(solver, is_last ? NULL : &number), INPUT, "value is null");
    if (is_last) {
        FAILS(sparsefront_solver_estimate(solver, 1, "cpu_bytes", &number), INPUT, "MPI ranks");
        FAILS(sparsefront_solver_inverse_diagonal(solver, memory, x), INPUT, "MPI ranks");
        FAILS(sparsefront_solver_share(solver, 1, &other), INPUT, "MPI ranks");
    }
    expect_solves(solver, DEFINITE, &block, plain);
    EXPECT(reported(solver, "factorizations") == 1);
    if (ranks > 1) {
        FAILS(sparsefront_solver_solve(solver, plain, memory, 1 + is_last, x, n, x, n), INPUT, "different numbers");
        FAILS(sparsefront_solver_solve(solver, is_last, memory, 1, x, n, x, n), INPUT, "different calls");
        FAILS(is_last ? sparsefront_solver_factorize(solver) : refactor(solver, &block), INPUT, "different calls");
        expect_solves(solver, DEFINITE, &block, plain);
    }
    OK(sparsefront_solver_destroy(solver));
}

// The matrix counts from 1, and all ranks blame the same unknown of the whole.
static void survives_bad_values(void) {
    const Block block = block_of(DEFINITE, 0, 1);
    Block faulty = block;
    double *corner = &faulty.values[block.offsets[block.rows] - 2], b[n] = {is_last ? NAN : 1};
    sparsefront_solver* solver;
    OK(make_solver(MPI_COMM_WORLD, &block, "method", "cholesky", &solver));
    if (is_last) *corner = -1;
    FAILS(refactor(solver, &faulty), NOT_POSITIVE_DEFINITE, "column 81");
    EXPECT(sparsefront_blamed_unknown() == n);
    if (is_last) *corner = NAN;
    FAILS(refactor(solver, &faulty), NOT_FINITE, "row 81, column 81");
    OK(refactor(solver, &block));
    double* x = place(b, sizeof b);
    FAILS(sparsefront_solver_solve(solver, SPARSEFRONT_PLAIN, memory, 1, x, n, x, n), NOT_FINITE, "NaN");
    expect_solves(solver, DEFINITE, &block, SPARSEFRONT_PLAIN);
    OK(sparsefront_solver_destroy(solver));
}

// The Laplacian of a free grid is singular, and this b is outside its range.
static void needs_one_rank(void) {
    Block block = block_of(DEFINITE, 0, 0);
    for (int row = 0; row < block.rows; row++) {
        for (int at = block.offsets[row]; at < block.offsets[row + 1]; at++) {
            if (block.values[at] > 0) block.values[at] = block.offsets[row + 1] - block.offsets[row] - 1;
        }
    }
    sparsefront_solver* solver;
    int64_t counts[3];
    OK(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, &solver));
    FAILS(sparsefront_solver_inertia(solver, counts, counts + 1, counts + 2), NUMERICAL, "one rank");
    EXPECT(sparsefront_blamed_unknown() >= 0 && sparsefront_blamed_unknown() < n);
    OK(sparsefront_solver_destroy(solver));
}

// The solver outlives the communicator that it was given, and takes none of the caller's messages.
static void has_its_own_communicator(void) {
    const Block block = block_of(DEFINITE, 0, 0);
    sparsefront_solver* solver;
    MPI_Comm given;
    MPI_Request pending;
    int received = -1;
    MPI_Comm_dup(MPI_COMM_WORLD, &given);
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, given, &pending);
    OK(make_solver(given, &block, NULL, NULL, &solver));
    OK(sparsefront_solver_factorize(solver));
    MPI_Send(&rank, 1, MPI_INT, rank, 0, given);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    EXPECT(received == rank);
    MPI_Comm_free(&given);
    expect_solves(solver, DEFINITE, &block, SPARSEFRONT_PLAIN);
    OK(sparsefront_solver_destroy(solver));
}

int main(int argument_count, char** arguments) {
    const char* device = argument_count > 1 ? arguments[1] : "cpu";
    int threading;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    is_last = rank == ranks - 1;
    start_tests(device);
    solves_and_reports(0);
    if (ranks > 1) solves_and_reports(1);
    refuses_to_be_made();
    survives_bad_arguments();
    survives_bad_values();
    needs_one_rank();
    has_its_own_communicator();

    // A solver that outlives MPI, as a global object in C++ does, fails without ending the program.
    const Block block = block_of(DEFINITE, 0, 0);
    sparsefront_solver* late;
    OK(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, &late));
    MPI_Finalize();
    if (ranks > 1) FAILS(sparsefront_solver_factorize(late), DEVICE, "communicator");
    OK(sparsefront_solver_destroy(late));
    FAILS(make_solver(MPI_COMM_WORLD, &block, NULL, NULL, &late), INPUT, "communicator");
    finish_tests();
    if (rank == 0) printf("The MPI tests passed on %s, with mpirun -n %d.\n", device, ranks);
    return 0;
}
