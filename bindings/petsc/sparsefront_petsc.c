// A plug-in that makes sparsefront one of PETSc's direct solvers. The guide is docs/guide/petsc.md.
#include <petsc/private/matimpl.h>
#include <sparsefront.h>
#if !PetscDefined(HAVE_MPIUNI)
#include <sparsefront_mpi.h>
#endif

#if PetscDefined(USE_REAL_DOUBLE)
#define ELEMENT_TYPE (PetscDefined(USE_COMPLEX) ? SPARSEFRONT_DOUBLE_COMPLEX : SPARSEFRONT_DOUBLE)
#elif PetscDefined(USE_REAL_SINGLE)
#define ELEMENT_TYPE (PetscDefined(USE_COMPLEX) ? SPARSEFRONT_FLOAT_COMPLEX : SPARSEFRONT_FLOAT)
#else
#error "sparsefront needs a PETSc in single or double precision"
#endif

#define COMM(object) PetscObjectComm((PetscObject)(object))

// Turns a failure into PETSc's error. All ranks of F must have the same status, as they do after the solver's calls.
#define CHECK(F, call) PetscCheck((call) == SPARSEFRONT_OK, COMM(F), PETSC_ERR_LIB, "%s", sparsefront_message())

// The library's options that -mat_sparsefront_NAME sets.
static const char* const OPTIONS[] = {
    "allow_singular", "best_effort",  "check",          "expected_factorizations",
    "least_norm",     "matrix_type",  "method",         "mixed_precision",
    "ordering",       "refine_above", "route",          "stay_on_gpu",
    "tolerance",      "engine",       "rank_tolerance", "out_of_core",
};

enum { MOST_GPUS = 64 };

// What a factored Mat holds.
typedef struct {
    PetscMPIInt rank, ranks;
    // A null context is the library's default. The matrix is kept only until the solver has been made.
    sparsefront_context* context;
    sparsefront_options* options;
    sparsefront_matrix* matrix;
    sparsefront_solver* solver;
    // The pattern of this rank's rows that was analysed, and the entries of all ranks.
    PetscInt entries, *offsets, *columns;
    PetscLogDouble all_entries;
} Factors;

static Factors* factors_of(Mat F) { return F->data; }

// As CHECK, for a call that can fail on some ranks alone. All raise the error of the first of them.
static PetscErrorCode check_on_all_ranks(Mat F, sparsefront_status status) {
    const Factors* factors = factors_of(F);
    PetscMPIInt first = status == SPARSEFRONT_OK ? factors->ranks : factors->rank;
    char message[512] = "";
    PetscFunctionBegin;
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, COMM(F)));
    if (first == factors->ranks) PetscFunctionReturn(PETSC_SUCCESS);
    if (factors->ranks == 1) CHECK(F, status);
    PetscCall(PetscStrncpy(message, sparsefront_message(), sizeof message));
    PetscCallMPI(MPI_Bcast(message, sizeof message, MPI_CHAR, first, COMM(F)));
    SETERRQ(COMM(F), PETSC_ERR_LIB, "on rank %d: %s", first, message);
}

static PetscErrorCode holds_on_all_ranks(Mat A, PetscBool* condition) {
    PetscMPIInt holds = *condition;
    PetscFunctionBegin;
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &holds, 1, MPI_INT, MPI_LAND, COMM(A)));
    *condition = holds ? PETSC_TRUE : PETSC_FALSE;
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Whether a status blames the matrix's values or its pattern, and not the call or the machine.
static PetscBool is_numerical(sparsefront_status status) {
    return status == SPARSEFRONT_ERROR_SINGULAR || status == SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE ||
           status == SPARSEFRONT_ERROR_NUMERICAL || status == SPARSEFRONT_ERROR_NOT_FINITE;
}

// PETSc's solvers expect a numerical failure to be recorded in F, unless the user has asked for an error.
static PetscErrorCode record_factorization(Mat F, sparsefront_status status, PetscBool must_raise) {
    PetscFunctionBegin;
    PetscBool is_pivot = status == SPARSEFRONT_ERROR_SINGULAR || status == SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE;
    if (status == SPARSEFRONT_OK) PetscFunctionReturn(PETSC_SUCCESS);
    if (!is_numerical(status)) CHECK(F, status);
    PetscCheck(!must_raise, COMM(F), PETSC_ERR_MAT_LU_ZRPVT, "%s", sparsefront_message());
    PetscCall(PetscInfo(F, "%s\n", sparsefront_message()));
    F->factorerrortype = is_pivot ? MAT_FACTOR_NUMERIC_ZEROPIVOT : MAT_FACTOR_OTHER;
    F->factorerror_zeropivot_row = (PetscInt)sparsefront_blamed_unknown();
    F->factorerror_zeropivot_value = 0;
    PetscFunctionReturn(PETSC_SUCCESS);
}

// A KSP of type preonly looks for failures only after factorizing, and would call a failed solve converged. So that is
// always an error, unless b was not finite. Then x is not finite either, as with PETSc's own solvers.
static PetscErrorCode check_solve(Mat F, sparsefront_status status) {
    PetscFunctionBegin;
    if (status != SPARSEFRONT_ERROR_NOT_FINITE) CHECK(F, status);
    PetscFunctionReturn(PETSC_SUCCESS);
}

// This rank's compressed rows, with both triangles and the columns of the whole matrix. They are lent by a sequential
// AIJ matrix, which is A or a copy.
typedef struct {
    Mat aij;
    PetscInt rows;
    const PetscInt *offsets, *columns;
    const PetscScalar* values;
} Rows;

static PetscErrorCode get_rows(Mat A, Rows* rows) {
    PetscBool is_triangle, is_parallel, done;
    PetscFunctionBegin;
    PetscCall(PetscObjectTypeCompareAny((PetscObject)A, &is_triangle, MATSEQSBAIJ, MATMPISBAIJ, ""));
    PetscCall(PetscObjectBaseTypeCompareAny((PetscObject)A, &is_parallel, MATMPIAIJ, MATMPISBAIJ, ""));
    rows->aij = A;
    PetscCall(is_triangle ? MatConvert(A, is_parallel ? MATMPIAIJ : MATSEQAIJ, MAT_INITIAL_MATRIX, &rows->aij)
                          : PetscObjectReference((PetscObject)A));
    if (is_parallel) {
        Mat whole = rows->aij;
        PetscCall(MatMPIAIJGetLocalMat(whole, MAT_INITIAL_MATRIX, &rows->aij));
        PetscCall(MatDestroy(&whole));
    }
    PetscCall(MatGetRowIJ(rows->aij, 0, PETSC_FALSE, PETSC_FALSE, &rows->rows, &rows->offsets, &rows->columns, &done));
    PetscCheck(done, PETSC_COMM_SELF, PETSC_ERR_SUP, "the matrix does not give its rows");
    PetscCall(MatSeqAIJGetArrayRead(rows->aij, &rows->values));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode restore_rows(Rows* rows) {
    PetscBool done;
    PetscFunctionBegin;
    PetscCall(MatSeqAIJRestoreArrayRead(rows->aij, &rows->values));
    PetscCall(
        MatRestoreRowIJ(rows->aij, 0, PETSC_FALSE, PETSC_FALSE, &rows->rows, &rows->offsets, &rows->columns, &done));
    PetscCall(MatDestroy(&rows->aij));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Finds this rank's number among those of F that are on its machine.
static PetscErrorCode get_local_rank(Mat F, PetscMPIInt* local_rank) {
    PetscShmComm shared;
    MPI_Comm on_machine;
    PetscFunctionBegin;
    PetscCall(PetscShmCommGet(COMM(F), &shared));
    PetscCall(PetscShmCommGetMpiShmComm(shared, &on_machine));
    PetscCallMPI(MPI_Comm_rank(on_machine, local_rank));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Reads the GPUs and the threads. One rank uses all the GPUs that are listed. Several ranks take one each, in turn.
static PetscErrorCode make_context(Mat F) {
    Factors* factors = factors_of(F);
    PetscOptions database = ((PetscObject)F)->options;
    const char* prefix = ((PetscObject)F)->prefix;
    // Programs usually start a rank for each core, so ranks get one thread. To the library, 0 means every core.
    PetscInt gpus[MOST_GPUS], count = MOST_GPUS, threads = factors->ranks > 1 ? 1 : 0;
    char device[16 * MOST_GPUS] = "auto";
    PetscFunctionBegin;
    PetscCall(PetscOptionsGetIntArray(database, prefix, "-mat_sparsefront_gpus", gpus, &count, NULL));
    PetscCall(PetscOptionsGetInt(database, prefix, "-mat_sparsefront_threads", &threads, NULL));
    if (factors->ranks > 1) {
        PetscMPIInt local_rank;
        PetscCall(get_local_rank(F, &local_rank));
        if (count > 0) gpus[0] = gpus[local_rank % count], count = 1;
    }
    for (PetscInt k = 0; k < count; k++) {
        size_t used = k == 0 ? 0 : strlen(device);
        PetscCall(PetscSNPrintf(device + used, sizeof device - used, "%s%" PetscInt_FMT, k ? "," : "cuda:", gpus[k]));
    }
    PetscBool is_default = count == 0 && threads == 0;
    PetscCall(check_on_all_ranks(
        F, is_default ? SPARSEFRONT_OK : sparsefront_context_create(device, threads, &factors->context)));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode set_memory_limit(Mat F) {
    PetscReal bytes = -1;
    PetscBool is_set;
    PetscFunctionBegin;
    PetscCall(PetscOptionsGetReal(((PetscObject)F)->options, ((PetscObject)F)->prefix, "-mat_sparsefront_memory_limit",
                                  &bytes, &is_set));
    // A number that no int64_t holds becomes one that the library takes as huge, or refuses.
    int64_t limit = (int64_t)PetscClipInterval(bytes, -1e18, 1e18);
    PetscCall(check_on_all_ranks(F, is_set ? sparsefront_gpu_set_memory_limit(-1, limit) : SPARSEFRONT_OK));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Sets the options that follow from the matrix, and then those of the command line.
static PetscErrorCode make_options(Mat F, Mat A) {
    Factors* factors = factors_of(F);
    sparsefront_status status = SPARSEFRONT_OK;
    MatNullSpace null_space;
    PetscFunctionBegin;
    CHECK(F, sparsefront_options_create(&factors->options));
    if (F->factortype == MAT_FACTOR_CHOLESKY) {
        PetscBool is_hermitian = !PetscDefined(USE_COMPLEX) || A->hermitian == PETSC_BOOL3_TRUE;
        CHECK(F, sparsefront_options_set(factors->options, "matrix_type", is_hermitian ? "hermitian" : "symmetric"));
    }
    // A solver on several ranks refuses this option.
    PetscCall(MatGetNullSpace(A, &null_space));
    CHECK(F, sparsefront_options_set_number(factors->options, "allow_singular", null_space && factors->ranks == 1));
    for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(OPTIONS) && status == SPARSEFRONT_OK; k++) {
        char name[64], value[64];
        PetscBool is_set;
        PetscCall(PetscSNPrintf(name, sizeof name, "-mat_sparsefront_%s", OPTIONS[k]));
        PetscCall(PetscOptionsGetString(((PetscObject)F)->options, ((PetscObject)F)->prefix, name, value, sizeof value,
                                        &is_set));
        if (is_set) status = sparsefront_options_set(factors->options, OPTIONS[k], value[0] ? value : "true");
    }
    PetscCall(check_on_all_ranks(F, status));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Gives the library a copy of this rank's rows, and keeps their pattern.
static PetscErrorCode make_matrix(Mat F, Mat A) {
    Factors* factors = factors_of(F);
    sparsefront_layout layout = SPARSEFRONT_CSR + (PetscDefined(USE_64BIT_INDICES) ? SPARSEFRONT_INDEX_64 : 0);
    Rows rows;
    PetscFunctionBegin;
    PetscCall(get_rows(A, &rows));
    factors->all_entries = factors->entries = rows.offsets[rows.rows];
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &factors->all_entries, 1, MPI_DOUBLE, MPI_SUM, COMM(F)));
    PetscCall(PetscMalloc2(rows.rows + 1, &factors->offsets, factors->entries, &factors->columns));
    PetscCall(PetscArraycpy(factors->offsets, rows.offsets, rows.rows + 1));
    PetscCall(PetscArraycpy(factors->columns, rows.columns, factors->entries));
    sparsefront_status status =
        sparsefront_matrix_create(factors->context, ELEMENT_TYPE, layout, SPARSEFRONT_HOST, rows.rows, A->cmap->N,
                                  factors->entries, rows.offsets, rows.columns, rows.values, &factors->matrix);
    PetscCall(restore_rows(&rows));
    PetscCall(check_on_all_ranks(F, status));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// One rank gets the ordinary solver, which also handles singular matrices.
static sparsefront_status make_solver(Mat F) {
    Factors* factors = factors_of(F);
#if !PetscDefined(HAVE_MPIUNI)
    if (factors->ranks > 1) {
        return sparsefront_solver_create_mpi(COMM(F), factors->matrix, factors->options, &factors->solver);
    }
#endif
    return sparsefront_solver_create(factors->matrix, factors->options, &factors->solver);
}

static PetscErrorCode clear(Factors* factors) {
    PetscFunctionBegin;
    sparsefront_solver_destroy(factors->solver);
    sparsefront_matrix_destroy(factors->matrix);
    sparsefront_options_destroy(factors->options);
    sparsefront_context_destroy(factors->context);
    PetscCall(PetscFree2(factors->offsets, factors->columns));
    *factors = (Factors){.rank = factors->rank, .ranks = factors->ranks};
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode analyse(Mat F, Mat A) {
    Factors* factors = factors_of(F);
    PetscFunctionBegin;
    PetscCall(clear(factors));
    PetscCall(set_memory_limit(F));
    PetscCall(make_context(F));
    PetscCall(make_options(F, A));
    PetscCall(make_matrix(F, A));
    CHECK(F, make_solver(F));
    // The solver has its own copy.
    sparsefront_matrix_destroy(factors->matrix);
    factors->matrix = NULL;
    // The factorization meets a numerical failure again if its values still have it, and then records it.
    sparsefront_status status = sparsefront_solver_analyse(factors->solver, NULL);
    if (!is_numerical(status)) CHECK(F, status);
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode analyse_for_lu(Mat F, Mat A, PETSC_UNUSED IS rows, PETSC_UNUSED IS columns,
                                     PETSC_UNUSED const MatFactorInfo* info) {
    return analyse(F, A);
}

static PetscErrorCode analyse_for_cholesky(Mat F, Mat A, PETSC_UNUSED IS order,
                                           PETSC_UNUSED const MatFactorInfo* info) {
    return analyse(F, A);
}

static PetscErrorCode factorize(Mat F, Mat A, PETSC_UNUSED const MatFactorInfo* info) {
    Factors* factors = factors_of(F);
    PetscBool is_same = PETSC_FALSE;
    Rows rows;
    PetscFunctionBegin;
    PetscCall(get_rows(A, &rows));
    if (factors->solver) PetscCall(PetscArraycmp(factors->offsets, rows.offsets, rows.rows + 1, &is_same));
    if (is_same) PetscCall(PetscArraycmp(factors->columns, rows.columns, factors->entries, &is_same));
    PetscCall(holds_on_all_ranks(F, &is_same));
    if (!is_same) {
        PetscCall(restore_rows(&rows));
        PetscCall(analyse(F, A));
        PetscCall(get_rows(A, &rows));
    }
    sparsefront_status status = sparsefront_solver_refactor(factors->solver, SPARSEFRONT_HOST, rows.values);
    PetscCall(restore_rows(&rows));
    F->factorerrortype = MAT_FACTOR_NOERROR;
    F->assembled = F->preallocated = PETSC_TRUE;
    PetscCall(record_factorization(F, status, A->erroriffailure));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve_vector(Mat F, sparsefront_operation operation, Vec b, Vec x) {
    const PetscScalar* given;
    PetscScalar* solution;
    PetscInt n = F->rmap->n;
    PetscFunctionBegin;
    PetscCall(VecGetArrayRead(b, &given));
    PetscCall(VecGetArrayWrite(x, &solution));
    sparsefront_status status =
        sparsefront_solver_solve(factors_of(F)->solver, operation, SPARSEFRONT_HOST, 1, given, n, solution, n);
    PetscCall(VecRestoreArrayWrite(x, &solution));
    PetscCall(VecRestoreArrayRead(b, &given));
    PetscCall(VecFlag(x, status != SPARSEFRONT_OK));
    PetscCall(check_solve(F, status));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve_columns(Mat F, sparsefront_operation operation, Mat B, Mat X) {
    const PetscScalar* given;
    PetscScalar* solution;
    PetscInt b_stride, x_stride;
    PetscFunctionBegin;
    PetscCall(MatDenseGetLDA(B, &b_stride));
    PetscCall(MatDenseGetLDA(X, &x_stride));
    PetscCall(MatDenseGetArrayRead(B, &given));
    PetscCall(MatDenseGetArray(X, &solution));
    sparsefront_status status = sparsefront_solver_solve(factors_of(F)->solver, operation, SPARSEFRONT_HOST, B->cmap->N,
                                                         given, b_stride, solution, x_stride);
    for (PetscInt col = 0; status != SPARSEFRONT_OK && col < X->cmap->N; col++) {
        for (PetscInt row = 0; row < X->rmap->n; row++) solution[row + (size_t)col * x_stride] = INFINITY;
    }
    PetscCall(MatDenseRestoreArray(X, &solution));
    PetscCall(MatDenseRestoreArrayRead(B, &given));
    PetscCall(check_solve(F, status));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode solve(Mat F, Vec b, Vec x) { return solve_vector(F, SPARSEFRONT_PLAIN, b, x); }
static PetscErrorCode solve_transposed(Mat F, Vec b, Vec x) { return solve_vector(F, SPARSEFRONT_TRANSPOSE, b, x); }
static PetscErrorCode solve_many(Mat F, Mat B, Mat X) { return solve_columns(F, SPARSEFRONT_PLAIN, B, X); }
static PetscErrorCode solve_many_transposed(Mat F, Mat B, Mat X) {
    return solve_columns(F, SPARSEFRONT_TRANSPOSE, B, X);
}

static PetscErrorCode get_inertia(Mat F, PetscInt* negative, PetscInt* zero, PetscInt* positive) {
    int64_t counts[3];
    PetscFunctionBegin;
    CHECK(F, sparsefront_solver_inertia(factors_of(F)->solver, &counts[0], &counts[1], &counts[2]));
    if (positive) *positive = (PetscInt)counts[0];
    if (negative) *negative = (PetscInt)counts[1];
    if (zero) *zero = (PetscInt)counts[2];
    PetscFunctionReturn(PETSC_SUCCESS);
}

// The numbers are those of all ranks together, whatever the scope.
static PetscErrorCode get_info(Mat F, PETSC_UNUSED MatInfoType scope, MatInfo* info) {
    Factors* factors = factors_of(F);
    PetscFunctionBegin;
    *info = (MatInfo){.block_size = 1};
    if (!factors->solver) PetscFunctionReturn(PETSC_SUCCESS);
    CHECK(F, sparsefront_solver_report(factors->solver, "factor_entries", &info->nz_used));
    CHECK(F, sparsefront_solver_report(factors->solver, "memory_bytes", &info->memory));
    CHECK(F, sparsefront_solver_report(factors->solver, "factorizations", &info->assemblies));
    info->nz_allocated = info->nz_used;
    info->fill_ratio_needed = info->nz_used / PetscMax(factors->all_entries, 1);
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode view(Mat F, PetscViewer viewer) {
    sparsefront_solver* solver = factors_of(F)->solver;
    PetscBool is_text;
    const char* method;
    double gpu, error;
    PetscFunctionBegin;
    PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &is_text));
    if (!is_text || !solver) PetscFunctionReturn(PETSC_SUCCESS);
    CHECK(F, sparsefront_solver_report_text(solver, "method", &method));
    CHECK(F, sparsefront_solver_report(solver, "device", &gpu));
    CHECK(F, sparsefront_solver_report(solver, "backward_error", &error));
    PetscCall(PetscViewerASCIIPrintf(viewer, "sparsefront %s: %s on the %s, last backward error %g\n",
                                     sparsefront_version(), method, gpu < 0 ? "CPU" : "GPU", error));
    if (factors_of(F)->ranks > 1) {
        PetscCall(PetscViewerASCIIPrintf(viewer, "the factors are divided among %d ranks\n", factors_of(F)->ranks));
    }
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode get_solver_type(PETSC_UNUSED Mat F, MatSolverType* type) {
    *type = "sparsefront";
    return PETSC_SUCCESS;
}

static PetscErrorCode destroy(Mat F) {
    PetscFunctionBegin;
    PetscCall(clear(factors_of(F)));
    PetscCall(PetscFree(F->data));
    PetscCall(PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", NULL));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode get_factor(Mat A, MatFactorType type, Mat* factored) {
    Factors* factors;
    Mat F;
    PetscBool is_square = A->rmap->n == A->cmap->n;
    PetscFunctionBegin;
    PetscCall(holds_on_all_ranks(A, &is_square));
    PetscCheck(is_square, COMM(A), PETSC_ERR_ARG_SIZ, "the matrix must have as many rows as columns, on each rank");
    PetscCall(MatCreate(COMM(A), &F));
    PetscCall(MatSetSizes(F, A->rmap->n, A->cmap->n, A->rmap->N, A->cmap->N));
    PetscCall(PetscStrallocpy("sparsefront", &((PetscObject)F)->type_name));
    PetscCall(MatSetUp(F));
    PetscCall(PetscFree(F->solvertype));
    PetscCall(PetscStrallocpy("sparsefront", &F->solvertype));
    PetscCall(PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", get_solver_type));
    PetscCall(PetscNew(&factors));
    F->data = factors;
    PetscCallMPI(MPI_Comm_rank(COMM(F), &factors->rank));
    PetscCallMPI(MPI_Comm_size(COMM(F), &factors->ranks));
    F->factortype = type;
    F->ops->lufactorsymbolic = analyse_for_lu;
    F->ops->choleskyfactorsymbolic = analyse_for_cholesky;
    F->ops->lufactornumeric = F->ops->choleskyfactornumeric = factorize;
    F->ops->solve = solve;
    F->ops->solvetranspose = solve_transposed;
    F->ops->matsolve = solve_many;
    F->ops->matsolvetranspose = solve_many_transposed;
    F->ops->getinertia = get_inertia;
    F->ops->getinfo = get_info;
    F->ops->view = view;
    F->ops->destroy = destroy;
    *factored = F;
    PetscFunctionReturn(PETSC_SUCCESS);
}

// PETSc calls this when it loads a file named libsparsefront_petsc.so.
PETSC_EXTERN PetscErrorCode PetscDLLibraryRegister_sparsefront_petsc(void) {
    const MatType types[] = {MATSEQAIJ, MATSEQSBAIJ, MATMPIAIJ, MATMPISBAIJ};
    PetscFunctionBegin;
    // Registering a solver before this would make PETSc lose its own.
    PetscCall(MatInitializePackage());
    for (size_t k = 0; k < PETSC_STATIC_ARRAY_LENGTH(types); k++) {
        PetscCall(MatSolverTypeRegister("sparsefront", types[k], MAT_FACTOR_LU, get_factor));
        PetscCall(MatSolverTypeRegister("sparsefront", types[k], MAT_FACTOR_CHOLESKY, get_factor));
    }
    PetscFunctionReturn(PETSC_SUCCESS);
}
