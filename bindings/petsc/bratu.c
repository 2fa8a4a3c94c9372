// Bratu's problem, -Laplace(u) = 6 exp(u) on the unit square, by Newton's method. It knows nothing of sparsefront.
#include <petscdmda.h>
#include <petscsnes.h>

static PetscErrorCode residual(DMDALocalInfo* grid, void* unknowns, void* residuals, PETSC_UNUSED void* user) {
    PetscScalar **u = unknowns, **f = residuals;
    PetscReal area = 1.0 / ((grid->mx + 1) * (grid->my + 1));
    for (PetscInt j = grid->ys; j < grid->ys + grid->ym; j++) {
        for (PetscInt i = grid->xs; i < grid->xs + grid->xm; i++) {
            PetscScalar around = (i > 0 ? u[j][i - 1] : 0) + (i + 1 < grid->mx ? u[j][i + 1] : 0) +
                                 (j > 0 ? u[j - 1][i] : 0) + (j + 1 < grid->my ? u[j + 1][i] : 0);
            f[j][i] = 4 * u[j][i] - around - 6 * area * PetscExpScalar(u[j][i]);
        }
    }
    return PETSC_SUCCESS;
}

int main(int count, char** arguments) {
    DM grid;
    SNES newton;
    Vec u;
    PetscReal peak;
    SNESConvergedReason reason;
    PetscCall(PetscInitialize(&count, &arguments, NULL, NULL));
    PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DMDA_STENCIL_STAR, 99, 99,
                           PETSC_DECIDE, PETSC_DECIDE, 1, 1, NULL, NULL, &grid));
    PetscCall(DMSetUp(grid));
    PetscCall(DMDASNESSetFunctionLocal(grid, INSERT_VALUES, residual, NULL));
    PetscCall(DMCreateGlobalVector(grid, &u));
    PetscCall(SNESCreate(PETSC_COMM_WORLD, &newton));
    PetscCall(SNESSetDM(newton, grid));
    PetscCall(SNESSetFromOptions(newton));
    PetscCall(SNESSolve(newton, NULL, u));
    PetscCall(SNESGetConvergedReason(newton, &reason));
    PetscCall(VecMax(u, NULL, &peak));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%s, with a peak of %.4f\n", SNESConvergedReasons[reason], (double)peak));
    PetscCall(VecDestroy(&u));
    PetscCall(SNESDestroy(&newton));
    PetscCall(DMDestroy(&grid));
    PetscCall(PetscFinalize());
    return reason > 0 ? 0 : 1;
}
