// Times direct solvers through PETSc, one after the other in one run, and prints a table with tabs between its columns.
//
//     mpiexec -n 2 ./benchmark -dll_append ./libsparsefront_petsc.so -files A.mtx,B.mtx [-solvers sparsefront,mumps]
//
// The files are real Matrix Market files in coordinate format. A symmetric one gets PETSc's Cholesky, which is LDL
// where the solver needs it, and any other gets LU. The ranks have equal blocks of rows. Each solver has its default
// options. With -spd, PETSc is told that all the matrices are positive definite, which lets a solver leave out its
// pivoting.
//
// Times are in seconds, and are those of the slowest rank. Refactorizing and solving are each the median of five, after
// one that is not timed. The backward errors are measured here, in the same way for every solver.
#include <petscmat.h>

enum { REPEATS = 5 };

// Reads the lines before the entries.
static PetscErrorCode read_header(FILE* file, const char* path, PetscBool* is_symmetric, PetscInt* n, long* entries) {
    char line[1024], symmetry[32] = "";
    long rows = 0, cols = -1;
    PetscFunctionBegin;
    if (fgets(line, sizeof line, file)) sscanf(line, "%%%%MatrixMarket matrix coordinate real %31s", symmetry);
    *is_symmetric = strcmp(symmetry, "symmetric") == 0;
    PetscCheck(*is_symmetric || strcmp(symmetry, "general") == 0, PETSC_COMM_WORLD, PETSC_ERR_FILE_UNEXPECTED,
               "%s is not a real, general or symmetric Matrix Market file in coordinate format", path);
    while (fgets(line, sizeof line, file) && line[0] == '%') continue;
    PetscCheck(sscanf(line, "%ld %ld %ld", &rows, &cols, entries) == 3 && rows == cols && rows > 0 && *entries >= 0,
               PETSC_COMM_WORLD, PETSC_ERR_FILE_UNEXPECTED, "%s does not have the size of a square matrix", path);
    PetscCall(PetscIntCast(rows, n));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Every rank reads the whole file, and keeps its own rows of both triangles.
static PetscErrorCode read_matrix(const char* path, Mat* A, PetscBool* is_symmetric) {
    FILE* file = fopen(path, "r");
    PetscInt n, own = PETSC_DECIDE, start, end;
    long entries;
    PetscFunctionBegin;
    PetscCheck(file, PETSC_COMM_WORLD, PETSC_ERR_FILE_OPEN, "%s cannot be opened", path);
    PetscCall(read_header(file, path, is_symmetric, &n, &entries));
    PetscCall(PetscSplitOwnership(PETSC_COMM_WORLD, &own, &n));
    PetscCall(MatCreate(PETSC_COMM_WORLD, A));
    PetscCall(MatSetSizes(*A, own, own, n, n));
    PetscCall(MatSetType(*A, MATAIJ));
    PetscCall(MatSetUp(*A));
    PetscCall(MatGetOwnershipRange(*A, &start, &end));
    for (long k = 0; k < entries; k++) {
        long row, col;
        double value;
        PetscCheck(
            fscanf(file, "%ld %ld %lf", &row, &col, &value) == 3 && PetscMin(row, col) > 0 && PetscMax(row, col) <= n,
            PETSC_COMM_WORLD, PETSC_ERR_FILE_UNEXPECTED, "entry %ld of %s is missing or wrong", k + 1, path);
        row--, col--;
        if (row >= start && row < end) PetscCall(MatSetValue(*A, row, col, value, ADD_VALUES));
        if (*is_symmetric && row != col && col >= start && col < end) {
            PetscCall(MatSetValue(*A, col, row, value, ADD_VALUES));
        }
    }
    fclose(file);
    PetscCall(MatAssemblyBegin(*A, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(*A, MAT_FINAL_ASSEMBLY));
    PetscCall(MatSetOption(*A, MAT_SYMMETRIC, *is_symmetric));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Runs a call on all ranks, and gives the seconds of the slowest.
#define TIME(seconds, call)                                                                      \
    do {                                                                                         \
        PetscCallMPI(MPI_Barrier(PETSC_COMM_WORLD));                                             \
        double start = MPI_Wtime(), own;                                                         \
        PetscCall(call);                                                                         \
        own = MPI_Wtime() - start;                                                               \
        PetscCallMPI(MPI_Allreduce(&own, &(seconds), 1, MPI_DOUBLE, MPI_MAX, PETSC_COMM_WORLD)); \
    } while (0)

static int compare(const void* first, const void* second) {
    return (*(const double*)first > *(const double*)second) - (*(const double*)first < *(const double*)second);
}

// The median of the times after the first.
static double median(double times[1 + REPEATS]) {
    qsort(times + 1, REPEATS, sizeof *times, compare);
    return times[1 + REPEATS / 2];
}

// With r = b - A x, the componentwise error is the largest of |r| / (|A| |x| + |b|), and the normwise one is
// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖) in the infinity norm.
static PetscErrorCode measure_errors(Mat A, Vec b, Vec x, PetscReal* componentwise, PetscReal* normwise) {
    Mat magnitudes;
    Vec residual, scale, absolute;
    PetscReal norm_a, norm_b, norm_x;
    PetscInt start, end;
    PetscFunctionBegin;
    PetscCall(MatCreateVecs(A, &residual, &scale));
    PetscCall(MatResidual(A, b, x, residual));
    PetscCall(MatNorm(A, NORM_INFINITY, &norm_a));
    PetscCall(VecNorm(b, NORM_INFINITY, &norm_b));
    PetscCall(VecNorm(x, NORM_INFINITY, &norm_x));
    PetscCall(VecNorm(residual, NORM_INFINITY, normwise));
    *normwise /= norm_a * norm_x + norm_b;

    PetscCall(MatDuplicate(A, MAT_DO_NOT_COPY_VALUES, &magnitudes));
    PetscCall(MatGetOwnershipRange(A, &start, &end));
    for (PetscInt row = start; row < end; row++) {
        const PetscInt* cols;
        const PetscScalar* values;
        PetscInt count;
        PetscCall(MatGetRow(A, row, &count, &cols, &values));
        for (PetscInt k = 0; k < count; k++) {
            PetscCall(MatSetValue(magnitudes, row, cols[k], PetscAbsScalar(values[k]), INSERT_VALUES));
        }
        PetscCall(MatRestoreRow(A, row, &count, &cols, &values));
    }
    PetscCall(MatAssemblyBegin(magnitudes, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(magnitudes, MAT_FINAL_ASSEMBLY));
    PetscCall(VecDuplicate(x, &absolute));
    PetscCall(VecCopy(x, absolute));
    PetscCall(VecAbs(absolute));
    PetscCall(VecCopy(b, scale));
    PetscCall(VecAbs(scale));
    PetscCall(MatMultAdd(magnitudes, absolute, scale, scale));
    PetscCall(VecMaxPointwiseDivide(residual, scale, componentwise));
    PetscCall(MatDestroy(&magnitudes));
    PetscCall(VecDestroy(&residual));
    PetscCall(VecDestroy(&scale));
    PetscCall(VecDestroy(&absolute));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Prints one line of the table.
static PetscErrorCode time_solver(const char* name, Mat A, PetscBool is_symmetric, const char* solver) {
    Mat F;
    Vec b, x;
    MatFactorInfo settings;
    MatFactorError failure;
    PetscMPIInt ranks;
    PetscInt n;
    PetscReal componentwise, normwise;
    double analyse, refactor[1 + REPEATS], solve[1 + REPEATS];
    PetscFunctionBegin;
    // PETSc's generator starts from the same seed each time, so every solver gets the same b.
    PetscCall(MatCreateVecs(A, &x, &b));
    PetscCall(VecSetRandom(x, NULL));
    PetscCall(MatMult(A, x, b));
    PetscCall(MatFactorInfoInitialize(&settings));
    PetscCall(MatGetFactor(A, solver, is_symmetric ? MAT_FACTOR_CHOLESKY : MAT_FACTOR_LU, &F));
    PetscCheck(F, PETSC_COMM_WORLD, PETSC_ERR_SUP, "%s cannot factorize %s", solver, name);
    TIME(analyse, is_symmetric ? MatCholeskyFactorSymbolic(F, A, NULL, &settings)
                               : MatLUFactorSymbolic(F, A, NULL, NULL, &settings));
    for (int k = 0; k <= REPEATS; k++) {
        TIME(refactor[k],
             is_symmetric ? MatCholeskyFactorNumeric(F, A, &settings) : MatLUFactorNumeric(F, A, &settings));
        PetscCall(MatFactorGetError(F, &failure));
        PetscCheck(!failure, PETSC_COMM_WORLD, PETSC_ERR_LIB, "%s failed on %s: -info tells why", solver, name);
        TIME(solve[k], MatSolve(F, b, x));
    }
    PetscCall(measure_errors(A, b, x, &componentwise, &normwise));
    PetscCall(MatGetSize(A, &n, NULL));
    PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%s\t%" PetscInt_FMT "\t%d\t%s\t%s\t%.4f\t%.4f\t%.5f\t%.1e\t%.1e\n", name,
                          n, ranks, solver, is_symmetric ? "cholesky" : "lu", analyse, median(refactor), median(solve),
                          (double)componentwise, (double)normwise));
    PetscCall(MatDestroy(&F));
    PetscCall(VecDestroy(&b));
    PetscCall(VecDestroy(&x));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Reads a list of names with commas between them.
static PetscErrorCode get_names(const char* option, const char* fallback, int* count, char*** names) {
    char list[4 * PETSC_MAX_PATH_LEN];
    PetscBool is_set;
    PetscFunctionBegin;
    PetscCall(PetscOptionsGetString(NULL, NULL, option, list, sizeof list, &is_set));
    PetscCall(PetscStrToArray(is_set ? list : fallback, ',', count, names));
    PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int count, char** arguments) {
    char **files, **solvers;
    int file_count, solver_count;
    PetscBool is_definite = PETSC_FALSE;
    PetscCall(PetscInitialize(&count, &arguments, NULL, NULL));
    PetscCall(get_names("-files", "", &file_count, &files));
    PetscCall(get_names("-solvers", "sparsefront,mumps", &solver_count, &solvers));
    PetscCall(PetscOptionsGetBool(NULL, NULL, "-spd", &is_definite, NULL));
    PetscCheck(file_count > 0, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "name the matrices, as in -files A.mtx,B.mtx");
    PetscCall(PetscPrintf(PETSC_COMM_WORLD,
                          "matrix\trows\tranks\tsolver\tfactor\tanalyse\trefactor\tsolve\t"
                          "backward_error\tnormwise_backward_error\n"));
    for (int file = 0; file < file_count; file++) {
        const char* slash = strrchr(files[file], '/');
        PetscBool is_symmetric;
        Mat A;
        PetscCall(read_matrix(files[file], &A, &is_symmetric));
        if (is_definite) PetscCall(MatSetOption(A, MAT_SPD, PETSC_TRUE));
        for (int solver = 0; solver < solver_count; solver++) {
            PetscCall(time_solver(slash ? slash + 1 : files[file], A, is_symmetric, solvers[solver]));
        }
        PetscCall(MatDestroy(&A));
    }
    PetscCall(PetscStrToArrayDestroy(file_count, files));
    PetscCall(PetscStrToArrayDestroy(solver_count, solvers));
    PetscCall(PetscFinalize());
    return 0;
}
