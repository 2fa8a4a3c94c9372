// Each operation of the plug-in, through PETSc's own calls. It must run with -dll_append, on any number of ranks.
// Every rank checks every result.
#include <petscksp.h>

#define EXPECT(condition) PetscCheck(condition, PETSC_COMM_SELF, PETSC_ERR_PLIB, "%s", #condition)

enum { n = 8, columns = 3 };

static PetscMPIInt rank, ranks;

// The rows of this rank in the next matrix.
static PetscInt own_rows = PETSC_DECIDE;

#define EXPECT_ERROR(code, call)                                         \
    do {                                                                 \
        PetscCall(PetscPushErrorHandler(PetscReturnErrorHandler, NULL)); \
        PetscErrorCode raised = call;                                    \
        PetscCall(PetscPopErrorHandler());                               \
        EXPECT(raised == (code));                                        \
    } while (0)

static PetscErrorCode assemble(Mat A) {
    PetscFunctionBegin;
    PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
    PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Changes an entry of the last row, which only the last rank has.
static PetscErrorCode set_in_last_row(Mat A, PetscInt col, PetscScalar value) {
    PetscFunctionBegin;
    PetscCall(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    PetscCall(MatSetOption(A, MAT_NEW_NONZERO_LOCATION_ERR, PETSC_FALSE));
    if (rank == ranks - 1) PetscCall(MatSetValue(A, n - 1, col, value, INSERT_VALUES));
    PetscCall(assemble(A));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// A chain with `below` and -1 beside its diagonal, which is `first` in the first three rows and 5 in the others.
static PetscErrorCode make_chain(MatType type, PetscInt block, PetscScalar first, PetscScalar below, Mat* A) {
    PetscFunctionBegin;
    PetscCall(MatCreate(PETSC_COMM_WORLD, A));
    PetscCall(MatSetSizes(*A, own_rows, own_rows, n, n));
    PetscCall(MatSetBlockSize(*A, block));
    PetscCall(MatSetType(*A, type));
    PetscCall(MatSetUp(*A));
    for (PetscInt i = 0; i < n && rank == 0; i++) {
        PetscCall(MatSetValue(*A, i, i, i < 3 ? first : 5, INSERT_VALUES));
        if (i > 0) PetscCall(MatSetValue(*A, i - 1, i, -1, INSERT_VALUES));
        if (i > 0) PetscCall(MatSetValue(*A, i, i - 1, below, INSERT_VALUES));
    }
    PetscCall(assemble(*A));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode expect_solves(Mat A, Mat F, PetscBool transposed) {
    Mat B, X;
    Vec x, product;
    PetscReal error;
    PetscInt rows;
    PetscFunctionBegin;
    PetscCall(MatGetLocalSize(A, &rows, NULL));
    PetscCall(MatCreateDense(PETSC_COMM_WORLD, rows, PETSC_DECIDE, n, columns, NULL, &B));
    PetscCall(MatSetRandom(B, NULL));
    PetscCall(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, &X));
    PetscCall(MatCreateVecs(A, &x, &product));
    PetscCall(transposed ? MatMatSolveTranspose(F, B, X) : MatMatSolve(F, B, X));
    // The last turn solves for the first column again, alone.
    for (PetscInt col = 0; col <= columns; col++) {
        Vec b;
        PetscCall(MatDenseGetColumnVecRead(B, col % columns, &b));
        if (col < columns) PetscCall(MatGetColumnVector(X, x, col));
        if (col == columns) PetscCall(transposed ? MatSolveTranspose(F, b, x) : MatSolve(F, b, x));
        PetscCall(transposed ? MatMultTranspose(A, x, product) : MatMult(A, x, product));
        PetscCall(VecAXPY(product, -1, b));
        PetscCall(VecNorm(product, NORM_2, &error));
        EXPECT(error < 100 * PETSC_MACHINE_EPSILON);
        PetscCall(MatDenseRestoreColumnVecRead(B, col % columns, &b));
    }
    PetscCall(MatDestroy(&B));
    PetscCall(MatDestroy(&X));
    PetscCall(VecDestroy(&x));
    PetscCall(VecDestroy(&product));
    PetscFunctionReturn(PETSC_SUCCESS);
}

static PetscErrorCode factorizes(MatType type, PetscInt block, MatFactorType factor, PetscScalar below) {
    Mat A, F;
    MatInfo info;
    PetscInt negative, zero, positive;
    PetscFunctionBegin;
    PetscCall(make_chain(type, block, -5, below, &A));
    PetscCall(MatGetFactor(A, "sparsefront", factor, &F));
    PetscCall(factor == MAT_FACTOR_LU ? MatLUFactorSymbolic(F, A, NULL, NULL, NULL)
                                      : MatCholeskyFactorSymbolic(F, A, NULL, NULL));
    for (int round = 0; round < 2; round++) {
        PetscCall(MatScale(A, -2));
        PetscCall(factor == MAT_FACTOR_LU ? MatLUFactorNumeric(F, A, NULL) : MatCholeskyFactorNumeric(F, A, NULL));
        PetscCall(expect_solves(A, F, PETSC_FALSE));
        PetscCall(expect_solves(A, F, PETSC_TRUE));
    }
    PetscCall(MatGetInfo(F, MAT_GLOBAL_SUM, &info));
    EXPECT(info.nz_used >= 2 * n - 1 && info.memory > 0);
    if (below == -1) {
        PetscCall(MatGetInertia(F, &negative, &zero, &positive));
        EXPECT(negative == 3 && zero == 0 && positive == n - 3);
    }
    PetscCall(MatDestroy(&F));
    PetscCall(MatDestroy(&A));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Solves with the Laplacian of a free chain, for a load that pulls its ends apart or, if `pull` is 1, the same way.
static PetscErrorCode solve_floating(PetscBool has_null_space, PetscScalar pull, KSPConvergedReason* reason) {
    Mat A;
    MatNullSpace constants;
    KSP ksp;
    PC pc;
    Vec b, x;
    PetscFunctionBegin;
    PetscCall(make_chain(MATAIJ, 1, 0, -1, &A));
    PetscCall(MatCreateVecs(A, &x, &b));
    for (PetscInt i = 0; i < n; i++) PetscCall(VecSetValue(x, i, i % (n - 1) == 0 ? 1 : 2, INSERT_VALUES));
    PetscCall(VecAssemblyBegin(x));
    PetscCall(VecAssemblyEnd(x));
    PetscCall(MatDiagonalSet(A, x, INSERT_VALUES));
    PetscCall(VecSetValue(b, 0, 1, INSERT_VALUES));
    PetscCall(VecSetValue(b, n - 1, pull, INSERT_VALUES));
    PetscCall(VecAssemblyBegin(b));
    PetscCall(VecAssemblyEnd(b));
    PetscCall(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, NULL, &constants));
    if (has_null_space) PetscCall(MatSetNullSpace(A, constants));
    PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
    PetscCall(KSPSetOperators(ksp, A, A));
    PetscCall(KSPSetType(ksp, KSPPREONLY));
    PetscCall(KSPGetPC(ksp, &pc));
    PetscCall(PCSetType(pc, PCLU));
    PetscCall(PCFactorSetMatSolverType(pc, "sparsefront"));
    // One rank finds the zero pivot as it factorizes. Several find out only when an answer fails its check.
    EXPECT_ERROR(ranks > 1 && pull == 1 ? PETSC_ERR_LIB : PETSC_SUCCESS, KSPSolve(ksp, b, x));
    PetscCall(KSPGetConvergedReason(ksp, reason));
    PetscCall(KSPDestroy(&ksp));
    PetscCall(MatNullSpaceDestroy(&constants));
    PetscCall(MatDestroy(&A));
    PetscCall(VecDestroy(&b));
    PetscCall(VecDestroy(&x));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Neither a b with NaN nor an answer that fails its check may pass for solved, or spoil the next solve.
static PetscErrorCode fails_one_solve_at_a_time(const char* tolerance, PetscBool is_reached) {
    Mat A, F;
    Vec b, x;
    PetscReal norm;
    PetscFunctionBegin;
    PetscCall(PetscOptionsSetValue(NULL, "-mat_sparsefront_tolerance", tolerance));
    PetscCall(make_chain(MATAIJ, 1, -5, 2, &A));
    PetscCall(MatCreateVecs(A, &x, &b));
    PetscCall(MatGetFactor(A, "sparsefront", MAT_FACTOR_LU, &F));
    PetscCall(MatLUFactorSymbolic(F, A, NULL, NULL, NULL));
    PetscCall(MatLUFactorNumeric(F, A, NULL));
    PetscCall(VecFlag(b, rank == ranks - 1));
    PetscCall(MatSolve(F, b, x));
    PetscCall(VecNorm(x, NORM_2, &norm));
    EXPECT(PetscIsInfOrNanReal(norm));
    PetscCall(VecSetRandom(b, NULL));
    EXPECT_ERROR(is_reached ? PETSC_SUCCESS : PETSC_ERR_LIB, MatSolve(F, b, x));
    if (is_reached) PetscCall(expect_solves(A, F, PETSC_FALSE));
    PetscCall(PetscOptionsClearValue(NULL, "-mat_sparsefront_tolerance"));
    PetscCall(MatDestroy(&F));
    PetscCall(MatDestroy(&A));
    PetscCall(VecDestroy(&b));
    PetscCall(VecDestroy(&x));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// One rank's value spoils the factorization for all. The same factors then serve good values, and a new pattern.
static PetscErrorCode recovers_from(PetscScalar value, MatFactorError expected) {
    Mat A, F;
    MatFactorError error;
    PetscReal pivot;
    PetscInt row;
    PetscFunctionBegin;
    PetscCall(make_chain(MATAIJ, 1, 5, -1, &A));
    PetscCall(set_in_last_row(A, n - 1, value));
    PetscCall(MatGetFactor(A, "sparsefront", MAT_FACTOR_CHOLESKY, &F));
    PetscCall(PetscOptionsSetValue(NULL, "-mat_sparsefront_method", "cholesky"));
    PetscCall(MatCholeskyFactorSymbolic(F, A, NULL, NULL));
    PetscCall(PetscOptionsClearValue(NULL, "-mat_sparsefront_method"));
    PetscCall(MatCholeskyFactorNumeric(F, A, NULL));
    PetscCall(MatFactorGetError(F, &error));
    PetscCall(MatFactorGetErrorZeroPivot(F, &pivot, &row));
    EXPECT(error == expected && row == (error == MAT_FACTOR_NUMERIC_ZEROPIVOT ? n - 1 : -1));
    PetscCall(MatSetErrorIfFailure(A, PETSC_TRUE));
    EXPECT_ERROR(PETSC_ERR_MAT_LU_ZRPVT, MatCholeskyFactorNumeric(F, A, NULL));
    PetscCall(set_in_last_row(A, n - 1, 5));
    PetscCall(MatCholeskyFactorNumeric(F, A, NULL));
    PetscCall(expect_solves(A, F, PETSC_FALSE));
    PetscCall(set_in_last_row(A, 0, 0));
    PetscCall(MatCholeskyFactorNumeric(F, A, NULL));
    PetscCall(expect_solves(A, F, PETSC_FALSE));
    PetscCall(MatDestroy(&F));
    PetscCall(MatDestroy(&A));
    PetscFunctionReturn(PETSC_SUCCESS);
}

// Only the last rank has the option, and all get the same result.
static PetscErrorCode takes_option(const char* name, const char* value, PetscErrorCode expected) {
    Mat A, F;
    PetscFunctionBegin;
    PetscCall(make_chain(MATAIJ, 1, 5, 2, &A));
    PetscCall(MatGetFactor(A, "sparsefront", MAT_FACTOR_LU, &F));
    if (rank == ranks - 1) PetscCall(PetscOptionsSetValue(NULL, name, value));
    EXPECT_ERROR(expected, MatLUFactorSymbolic(F, A, NULL, NULL, NULL));
    PetscCall(PetscOptionsClearValue(NULL, name));
    PetscCall(MatLUFactorNumeric(F, A, NULL));
    PetscCall(expect_solves(A, F, PETSC_FALSE));
    PetscCall(MatDestroy(&F));
    PetscCall(MatDestroy(&A));
    PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int count, char** arguments) {
    KSPConvergedReason reason;
    PetscCall(PetscInitialize(&count, &arguments, NULL, NULL));
    PetscCallMPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
    PetscCallMPI(MPI_Comm_size(PETSC_COMM_WORLD, &ranks));
    PetscCall(factorizes(MATAIJ, 1, MAT_FACTOR_LU, 2));
    PetscCall(factorizes(MATAIJ, 1, MAT_FACTOR_CHOLESKY, -1));
    PetscCall(factorizes(MATSBAIJ, 1, MAT_FACTOR_LU, -1));
    PetscCall(factorizes(MATSBAIJ, 1, MAT_FACTOR_CHOLESKY, -1));
    PetscCall(factorizes(MATSBAIJ, 2, MAT_FACTOR_CHOLESKY, -1));
    // On one rank this is a parallel type with one block. On several, all but the last have no rows.
    own_rows = rank == ranks - 1 ? n : 0;
    PetscCall(factorizes(MATMPIAIJ, 1, MAT_FACTOR_LU, 2));
    own_rows = PETSC_DECIDE;
    PetscCall(solve_floating(PETSC_TRUE, -1, &reason));
    EXPECT(reason > 0);
    PetscCall(solve_floating(PETSC_FALSE, 1, &reason));
    EXPECT(ranks == 1 ? reason < 0 : reason == KSP_CONVERGED_ITERATING);
    PetscCall(fails_one_solve_at_a_time("1e-12", PETSC_TRUE));
    PetscCall(fails_one_solve_at_a_time("1e-30", PETSC_FALSE));
    PetscCall(recovers_from(-5, MAT_FACTOR_NUMERIC_ZEROPIVOT));
    PetscCall(recovers_from(NAN, MAT_FACTOR_OTHER));
    PetscCall(takes_option("-mat_sparsefront_threads", "2", PETSC_SUCCESS));
    PetscCall(takes_option("-mat_sparsefront_memory_limit", "8e9", PETSC_SUCCESS));
    PetscCall(takes_option("-mat_sparsefront_memory_limit", "-5", PETSC_ERR_LIB));
    PetscCall(takes_option("-mat_sparsefront_gpus", "98,99", PETSC_ERR_LIB));
    PetscCall(takes_option("-mat_sparsefront_out_of_core", "perhaps", PETSC_ERR_LIB));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "The PETSc tests passed.\n"));
    PetscCall(PetscFinalize());
    return 0;
}
