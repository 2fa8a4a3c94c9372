// The C interface of sparsefront, a sparse direct solver for NVIDIA GPUs and CPUs that checks every answer.
// `cargo run -p sparsefront-c-generator` writes this file. The guide is docs/guide/c.md.
//
// These rules hold for every function.
//
// - It returns SPARSEFRONT_OK or a failure, whose cause sparsefront_message() then tells.
// - A pointer must be null, or valid for the lengths that the matrix and the other arguments give. Null is a failure,
//   except for an empty array, for a handle to destroy, and where a comment allows it.
// - `void *` arrays have the matrix's element type. They hold one column after another, without gaps unless there is a
//   stride. An input may overlap an output.
// - When it returns, its work is complete, and it keeps no pointer to an array of yours.
// - Handles may be destroyed in any order. Unless its comment says otherwise, a handle serves one thread at a time.

#ifndef SPARSEFRONT_H
#define SPARSEFRONT_H

#include <stdint.h>

// The `version` of a sparsefront_communicator with the fields that this header lists.
#define SPARSEFRONT_COMMUNICATOR_VERSION 1

// The order and the plan for one pattern. It never changes, so any number of threads may share it.
typedef struct sparsefront_analysis sparsefront_analysis;

// Many square systems with one pattern. Their arrays hold one system after another.
typedef struct sparsefront_batch sparsefront_batch;

// A device and its threads. Any number of threads may share one.
typedef struct sparsefront_context sparsefront_context;

// A copy of a sparse matrix, on the host. It never changes, so any number of threads may share it.
typedef struct sparsefront_matrix sparsefront_matrix;

// Options for solvers. A solver copies them when it is made, and null stands for the defaults.
typedef struct sparsefront_options sparsefront_options;

// Many square systems of any sizes and patterns. The values, and each column, hold one system after another.
typedef struct sparsefront_ragged sparsefront_ragged;

// The Schur complement S of some chosen unknowns, whose rows and columns are in the order in which they were chosen.
typedef struct sparsefront_schur sparsefront_schur;

// A matrix with its current values and their factors.
typedef struct sparsefront_solver sparsefront_solver;

// A solver for a square matrix plus changes of low rank. It refactorizes by itself once that is cheaper.
typedef struct sparsefront_updated sparsefront_updated;

// What a call returns. Later releases may add values, all of which are failures.
typedef int32_t sparsefront_status;

// The type of every value, right-hand side and result. A complex number is its real part and then its imaginary part.
typedef int32_t sparsefront_element_type;

// How a matrix is stored: the sum of one format, of at most one symmetry, and of any flags for the indices.
typedef int32_t sparsefront_layout;

// Where the arrays of a call are.
typedef int32_t sparsefront_memory;

// Gets the name of the phase and its share done, on any of the solver's threads. It cancels the call by returning
// anything but 0.
typedef int32_t (*sparsefront_progress)(void *user, const char *phase, double share);

// Messages between the ranks of a communicator that nothing else uses. sparsefront_mpi.h fills this in from an MPI_Comm.
//
// The callbacks get `user` first, and run on the thread that called the solver. They return 0, or else the code of an
// error. A request is any value that fits in a pointer, and the library only keeps it for the later calls.
typedef struct sparsefront_communicator {
    // SPARSEFRONT_COMMUNICATOR_VERSION. Later releases may append fields, and tell by this which ones you have.
    int32_t version;
    // This process's number, from 0.
    int32_t rank;
    // The number of ranks.
    int32_t size;
    // 1 if the bytes of a message may be in a GPU's memory, and otherwise 0.
    int32_t is_cuda_aware;
    void *user;
    // MPI_Isend. Messages to one rank must arrive in the order in which they were sent.
    int32_t (*start_send)(void *user, int32_t to, const void *bytes, int32_t count, void **request);
    // MPI_Irecv of exactly `count` bytes.
    int32_t (*start_receive)(void *user, int32_t from, void *bytes, int32_t count, void **request);
    // MPI_Test. It may change the request, which is still waited for later.
    int32_t (*poll)(void *user, void **request);
    // MPI_Wait, once for each request. Even if it fails, the request's bytes must then be out of use.
    int32_t (*wait)(void *user, void **request);
    // MPI_Comm_free, once, when the solver is destroyed or could not be made. It may be null.
    void (*release)(void *user);
} sparsefront_communicator;

// Which system is solved.
typedef int32_t sparsefront_operation;

// One matrix of a factorization. A is the product of those from `SPARSEFRONT_ROW_SCALING` to
// `SPARSEFRONT_COLUMN_SCALING`, in the order of their numbers. It is also `SPARSEFRONT_LEFT` times `SPARSEFRONT_RIGHT`.
typedef int32_t sparsefront_factor;

#define SPARSEFRONT_OK 0

// An argument is at fault: a null pointer, a bad size or index, or a missing symmetry.
#define SPARSEFRONT_ERROR_INPUT 1

// The matrix is singular. Under "allow_singular", a right-hand side is also outside its range.
#define SPARSEFRONT_ERROR_SINGULAR 2

#define SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE 3

// The system could not be solved for another numerical reason, such as an answer that failed its check.
#define SPARSEFRONT_ERROR_NUMERICAL 4

// Some systems of a batch failed, and have NaN. The others have their results.
#define SPARSEFRONT_ERROR_SOME_FAILED 5

#define SPARSEFRONT_ERROR_MEMORY 6

// The GPU that was asked for is missing or has failed, or a message between ranks has failed.
#define SPARSEFRONT_ERROR_DEVICE 7

// A file could not be read or written, or does not hold what it should.
#define SPARSEFRONT_ERROR_FILE 8

#define SPARSEFRONT_ERROR_CANCELLED 9

// The values or a right-hand side hold NaN or infinity.
#define SPARSEFRONT_ERROR_NOT_FINITE 10

// The library has a fault. The handle that was in use can only be destroyed.
#define SPARSEFRONT_ERROR_INTERNAL 11

#define SPARSEFRONT_HOST 0

// On the context's GPU, in its primary CUDA context, which is the one that the CUDA runtime uses.
#define SPARSEFRONT_DEVICE 1

#define SPARSEFRONT_FLOAT 0

#define SPARSEFRONT_DOUBLE 1

#define SPARSEFRONT_FLOAT_COMPLEX 2

#define SPARSEFRONT_DOUBLE_COMPLEX 3

// `first` has rows + 1 offsets, and `second` has the column of each entry.
#define SPARSEFRONT_CSR 1

// `first` has cols + 1 offsets, and `second` has the row of each entry.
#define SPARSEFRONT_CSC 2

// `first` has the row of each entry, and `second` its column.
#define SPARSEFRONT_TRIPLETS 3

// Only one triangle is stored, lower or upper, and the other is its transpose.
#define SPARSEFRONT_SYMMETRIC 16

// The other triangle is the conjugate transpose.
#define SPARSEFRONT_HERMITIAN 32

// The other triangle is the negated transpose.
#define SPARSEFRONT_SKEW_SYMMETRIC 48

// `first` and `second` hold int64_t, and not int32_t.
#define SPARSEFRONT_INDEX_64 256

// Indices and offsets count from 1. So do the indices in all later calls and messages about this matrix.
#define SPARSEFRONT_FROM_ONE 512

// A x = b.
#define SPARSEFRONT_PLAIN 0

// With the transpose of A.
#define SPARSEFRONT_TRANSPOSE 1

// With the conjugate transpose of A.
#define SPARSEFRONT_ADJOINT 2

#define SPARSEFRONT_ROW_SCALING 0

#define SPARSEFRONT_ROW_PERMUTATION 1

#define SPARSEFRONT_LOWER 2

#define SPARSEFRONT_DIAGONAL 3

#define SPARSEFRONT_UPPER 4

#define SPARSEFRONT_COLUMN_PERMUTATION 5

#define SPARSEFRONT_COLUMN_SCALING 6

#define SPARSEFRONT_LEFT 7

#define SPARSEFRONT_RIGHT 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The cause of this thread's last failure. The text is valid until the thread's next failure.
const char *sparsefront_message(void);

// The unknown that this thread's last failure blames, counted as the matrix counts, or -1 if it blames none.
int64_t sparsefront_blamed_unknown(void);

// The version of the library, such as "0.1.0".
const char *sparsefront_version(void);

// Makes a context on `device`: "auto", "cpu", "cuda" or "cuda:1". With 0 `threads` it uses every core.
//
// With a list such as "cuda:0,1,2", each solver divides its Cholesky, LDL or LU factors among those GPUs. The first one
// does all other work, and holds the SPARSEFRONT_DEVICE arrays.
sparsefront_status sparsefront_context_create(const char *device,
                                              int64_t threads,
                                              struct sparsefront_context **context);

// Names the cudaStream_t or CUstream whose queued work comes before each later call with SPARSEFRONT_DEVICE arrays, on
// any object of this context. At first it is the default stream. It must stay valid for as long as it is named.
sparsefront_status sparsefront_context_set_stream(struct sparsefront_context *context, void *stream);

sparsefront_status sparsefront_context_destroy(struct sparsefront_context *context);

// Limits the memory that the library allocates on a GPU, in all contexts of this process, as if the GPU were that small.
// It frees nothing. A `gpu` of -1 stands for all that there are, and -1 `bytes` for no limit.
sparsefront_status sparsefront_gpu_set_memory_limit(int64_t gpu,
                                                    int64_t bytes);

// Copies a matrix. Its entries may come in any order, and duplicates add up. Later values come in this same order.
//
// A null `context` stands for one on the "auto" device, which the whole process shares.
sparsefront_status sparsefront_matrix_create(const struct sparsefront_context *context,
                                             sparsefront_element_type element_type,
                                             sparsefront_layout layout,
                                             sparsefront_memory memory,
                                             int64_t rows,
                                             int64_t cols,
                                             int64_t entries,
                                             const void *first,
                                             const void *second,
                                             const void *values,
                                             struct sparsefront_matrix **matrix);

sparsefront_status sparsefront_matrix_size(const struct sparsefront_matrix *matrix,
                                           int64_t *rows,
                                           int64_t *cols,
                                           int64_t *entries);

// Writes the row, the column and the value of each stored entry, on the host.
sparsefront_status sparsefront_matrix_entries(const struct sparsefront_matrix *matrix,
                                              int64_t *row_indices,
                                              int64_t *col_indices,
                                              void *values);

sparsefront_status sparsefront_matrix_destroy(struct sparsefront_matrix *matrix);

sparsefront_status sparsefront_options_create(struct sparsefront_options **options);

// Sets an option from text, such as "method" to "cholesky", "tolerance" to "1e-10", or "allow_singular" to "1".
sparsefront_status sparsefront_options_set(struct sparsefront_options *options, const char *name, const char *value);

// Sets an option whose value is a number, or is 1 or 0 for yes or no.
sparsefront_status sparsefront_options_set_number(struct sparsefront_options *options, const char *name, double value);

// Gives the order of elimination: element k of `permutation` is the unknown that is eliminated k-th.
sparsefront_status sparsefront_options_set_permutation(struct sparsefront_options *options,
                                                       int64_t count,
                                                       const int64_t *permutation);

// Declares the matrix quasi-definite, with a sign of 1 or -1 for the pivot of each unknown.
sparsefront_status sparsefront_options_set_quasi_definite(struct sparsefront_options *options,
                                                          int64_t count,
                                                          const int8_t *signs,
                                                          double regularization);

// Reuses an analysis of the same pattern.
sparsefront_status sparsefront_options_set_analysis(struct sparsefront_options *options,
                                                    const struct sparsefront_analysis *analysis);

// Derives the order from the analysis of a similar pattern. `numbers` has each unknown's index there, or -1 if it is new.
sparsefront_status sparsefront_options_set_derived_from(struct sparsefront_options *options,
                                                        const struct sparsefront_analysis *analysis,
                                                        int64_t count,
                                                        const int64_t *numbers);

// Sets a function to be called as long work goes on. `user` is passed to it, and must outlive the solvers.
sparsefront_status sparsefront_options_set_progress(struct sparsefront_options *options,
                                                    sparsefront_progress progress,
                                                    void *user);

sparsefront_status sparsefront_options_destroy(struct sparsefront_options *options);

// Makes a solver for a matrix of any shape. It analyses and factorizes when it first needs to.
sparsefront_status sparsefront_solver_create(const struct sparsefront_matrix *matrix,
                                             const struct sparsefront_options *options,
                                             struct sparsefront_solver **solver);

// Makes one solver on all ranks of a communicator, for a square matrix. With MPI, call sparsefront_solver_create_mpi.
//
// `rows` is this rank's block of consecutive rows, which may be empty. The blocks follow each other in the order of the
// ranks. A block numbers its rows as a matrix of its own would, and has all the columns. Later, each rank gives the values
// of its block, and has the same rows of b and x. The options must be the same on all ranks, but the contexts need not.
//
// This call is collective, and so are the solver's analyse, factorize, refactor, solve, inertia, determinant,
// reciprocal_condition and destroy: all ranks make them in the same order, and get the same status. That holds even if
// only one rank has a bad argument, unless that is the communicator or the solver's handle. So a rank whose matrix could
// not be made passes null here. Any rank may read the report alone. The solver's other functions fail.
sparsefront_status sparsefront_solver_create_distributed(const struct sparsefront_communicator *communicator,
                                                         const struct sparsefront_matrix *rows,
                                                         const struct sparsefront_options *options,
                                                         struct sparsefront_solver **solver);

// Orders the unknowns and plans the factorization, unless that is done. `analysis` may be null if it is not wanted.
sparsefront_status sparsefront_solver_analyse(struct sparsefront_solver *solver,
                                              struct sparsefront_analysis **analysis);

// Tells what factorizing and solving for `count` columns at once will need, without doing either. `name` is
// "factor_entries", "cpu_bytes", "gpu_bytes", "least_gpu_bytes" or "gpu_host_bytes".
sparsefront_status sparsefront_solver_estimate(struct sparsefront_solver *solver,
                                               int64_t count,
                                               const char *name,
                                               double *value);

// Factorizes the current values, unless that is done.
sparsefront_status sparsefront_solver_factorize(struct sparsefront_solver *solver);

// Factorizes new values, one for each entry of the matrix. If they are refused, so is every solve until this succeeds.
sparsefront_status sparsefront_solver_refactor(struct sparsefront_solver *solver,
                                               sparsefront_memory memory,
                                               const void *values);

// Solves for `count` right-hand sides, by least squares if the matrix is not square, and checks the answers. A stride
// is the number of elements from the start of one column to the start of the next.
sparsefront_status sparsefront_solver_solve(struct sparsefront_solver *solver,
                                            sparsefront_operation operation,
                                            sparsefront_memory memory,
                                            int64_t count,
                                            const void *b,
                                            int64_t b_stride,
                                            void *x,
                                            int64_t x_stride);

// The numbers of positive, negative and zero eigenvalues of a symmetric or Hermitian matrix.
sparsefront_status sparsefront_solver_inertia(struct sparsefront_solver *solver,
                                              int64_t *positive,
                                              int64_t *negative,
                                              int64_t *zero);

// The determinant is `sign`, which is one element on the host, times exp(`log_modulus`).
sparsefront_status sparsefront_solver_determinant(struct sparsefront_solver *solver, void *sign, double *log_modulus);

// An estimate of the reciprocal of the equilibrated matrix's condition number.
sparsefront_status sparsefront_solver_reciprocal_condition(struct sparsefront_solver *solver, double *value);

// Writes an orthonormal basis of the null space on the host, under the option "allow_singular". `count` must be its
// dimension, which is the number of unknowns less the report's "rank".
sparsefront_status sparsefront_solver_null_space(struct sparsefront_solver *solver,
                                                 sparsefront_operation operation,
                                                 int64_t count,
                                                 void *basis);

// One number of the report, such as "backward_error". It is NaN if it has not been measured.
sparsefront_status sparsefront_solver_report(struct sparsefront_solver *solver, const char *name, double *value);

// The "method" or the "route" in use, as text that is never freed.
sparsefront_status sparsefront_solver_report_text(struct sparsefront_solver *solver,
                                                  const char *name,
                                                  const char **value);

sparsefront_status sparsefront_solver_destroy(struct sparsefront_solver *solver);

// Copies one factor into a new matrix.
sparsefront_status sparsefront_solver_factor(struct sparsefront_solver *solver,
                                             sparsefront_factor factor,
                                             struct sparsefront_matrix **matrix);

// Solves with one factor of a square matrix, for `count` columns.
sparsefront_status sparsefront_solver_solve_with(struct sparsefront_solver *solver,
                                                 sparsefront_factor factor,
                                                 sparsefront_operation operation,
                                                 sparsefront_memory memory,
                                                 int64_t count,
                                                 const void *b,
                                                 void *x);

// Multiplies `count` columns by one factor of a square matrix.
sparsefront_status sparsefront_solver_multiply_by(struct sparsefront_solver *solver,
                                                  sparsefront_factor factor,
                                                  sparsefront_operation operation,
                                                  sparsefront_memory memory,
                                                  int64_t count,
                                                  const void *x,
                                                  void *y);

// Writes the `count` rows of the solution that are `wanted`, for each column of a sparse b. `wanted` is on the host.
sparsefront_status sparsefront_solver_solve_entries(struct sparsefront_solver *solver,
                                                    sparsefront_operation operation,
                                                    sparsefront_memory memory,
                                                    const struct sparsefront_matrix *b,
                                                    int64_t count,
                                                    const int64_t *wanted,
                                                    void *x);

// Writes `count` draws from the normal distribution whose covariance is the inverse of a positive definite matrix.
sparsefront_status sparsefront_solver_sample(struct sparsefront_solver *solver,
                                             uint64_t seed,
                                             sparsefront_memory memory,
                                             int64_t count,
                                             void *x);

// Writes the diagonal of the inverse.
sparsefront_status sparsefront_solver_inverse_diagonal(struct sparsefront_solver *solver,
                                                       sparsefront_memory memory,
                                                       void *values);

// Writes the inverse's value at the place of each entry of the matrix.
sparsefront_status sparsefront_solver_inverse_on_pattern(struct sparsefront_solver *solver,
                                                         sparsefront_memory memory,
                                                         void *values);

// Writes the inverse's values at `count` places, whose indices are on the host.
sparsefront_status sparsefront_solver_inverse_at(struct sparsefront_solver *solver,
                                                 sparsefront_memory memory,
                                                 int64_t count,
                                                 const int64_t *row_indices,
                                                 const int64_t *col_indices,
                                                 void *values);

// Takes a loss's gradient `dx` with respect to the solution x of `count` columns back to the values and to b.
sparsefront_status sparsefront_solver_gradient(struct sparsefront_solver *solver,
                                               sparsefront_memory memory,
                                               int64_t count,
                                               const void *b,
                                               const void *x,
                                               const void *dx,
                                               void *dvalues,
                                               void *db);

// Writes the gradient of log |det A| with respect to the values.
sparsefront_status sparsefront_solver_log_determinant_gradient(struct sparsefront_solver *solver,
                                                               sparsefront_memory memory,
                                                               void *dvalues);

// Makes `count` solvers that share the current factors, for as many threads. Each keeps them until it is refactorized.
sparsefront_status sparsefront_solver_share(struct sparsefront_solver *solver,
                                            int64_t count,
                                            struct sparsefront_solver **solvers);

// Writes the factors and their analysis to a file, which every later release reads.
sparsefront_status sparsefront_solver_save_factors(struct sparsefront_solver *solver, const char *path);

// Takes saved factors of the current values, in place of factorizing them.
sparsefront_status sparsefront_solver_load_factors(struct sparsefront_solver *solver, const char *path);

// Writes the unknowns in the order of their elimination.
sparsefront_status sparsefront_analysis_permutation(const struct sparsefront_analysis *analysis, int64_t *permutation);

// Writes the analysis to a file, which every later release reads.
sparsefront_status sparsefront_analysis_save(const struct sparsefront_analysis *analysis, const char *path);

// Reads a saved analysis. The matrix must have the pattern that it was made for.
sparsefront_status sparsefront_analysis_load(const struct sparsefront_matrix *matrix,
                                             const char *path,
                                             struct sparsefront_analysis **analysis);

sparsefront_status sparsefront_analysis_destroy(struct sparsefront_analysis *analysis);

// Makes a batch with the pattern and the element type of a matrix, whose own values play no part.
sparsefront_status sparsefront_batch_create(const struct sparsefront_matrix *matrix,
                                            const struct sparsefront_options *options,
                                            struct sparsefront_batch **batch);

// Factorizes the values of this many `systems`. A system's own faults show when it is solved.
sparsefront_status sparsefront_batch_refactor(struct sparsefront_batch *batch,
                                              sparsefront_memory memory,
                                              int64_t systems,
                                              const void *values);

// Solves and checks every system, for `count` columns each.
sparsefront_status sparsefront_batch_solve(struct sparsefront_batch *batch,
                                           sparsefront_memory memory,
                                           int64_t count,
                                           const void *b,
                                           void *x);

// As sparsefront_solver_gradient, for this many `systems` with `count` columns each. It factorizes their transposes.
sparsefront_status sparsefront_batch_gradient(struct sparsefront_batch *batch,
                                              sparsefront_memory memory,
                                              int64_t systems,
                                              int64_t count,
                                              const void *values,
                                              const void *x,
                                              const void *dx,
                                              void *dvalues,
                                              void *db);

// As sparsefront_solver_determinant, for this many `systems`. `signs` and `log_moduli` are on the host.
sparsefront_status sparsefront_batch_determinants(struct sparsefront_batch *batch,
                                                  sparsefront_memory memory,
                                                  int64_t systems,
                                                  const void *values,
                                                  void *signs,
                                                  double *log_moduli);

// As sparsefront_solver_log_determinant_gradient, for this many `systems`.
sparsefront_status sparsefront_batch_log_determinant_gradient(struct sparsefront_batch *batch,
                                                              sparsefront_memory memory,
                                                              int64_t systems,
                                                              const void *values,
                                                              void *dvalues);

// One number of a system's result in the last solve or gradient, such as "backward_error". If that system failed, this
// call has its status and its message.
sparsefront_status sparsefront_batch_result(struct sparsefront_batch *batch,
                                            int64_t system,
                                            const char *name,
                                            double *value);

// One number of the report, such as "solve_time".
sparsefront_status sparsefront_batch_report(struct sparsefront_batch *batch, const char *name, double *value);

sparsefront_status sparsefront_batch_destroy(struct sparsefront_batch *batch);

// Makes a batch of this many `systems`, with their values. It uses the first one's context, and counts
// from 0 or from 1 as that one does.
sparsefront_status sparsefront_ragged_create(int64_t systems,
                                             const struct sparsefront_matrix *const *matrices,
                                             const struct sparsefront_options *options,
                                             struct sparsefront_ragged **ragged);

// Factorizes new values. A system's own faults show when it is solved.
sparsefront_status sparsefront_ragged_refactor(struct sparsefront_ragged *ragged,
                                               sparsefront_memory memory,
                                               const void *values);

// Solves and checks every system, for `count` columns.
sparsefront_status sparsefront_ragged_solve(struct sparsefront_ragged *ragged,
                                            sparsefront_operation operation,
                                            sparsefront_memory memory,
                                            int64_t count,
                                            const void *b,
                                            void *x);

// As sparsefront_solver_gradient.
sparsefront_status sparsefront_ragged_gradient(struct sparsefront_ragged *ragged,
                                               sparsefront_memory memory,
                                               int64_t count,
                                               const void *x,
                                               const void *dx,
                                               void *dvalues,
                                               void *db);

// As sparsefront_batch_determinants.
sparsefront_status sparsefront_ragged_determinants(struct sparsefront_ragged *ragged, void *signs, double *log_moduli);

// As sparsefront_solver_log_determinant_gradient.
sparsefront_status sparsefront_ragged_log_determinant_gradient(struct sparsefront_ragged *ragged,
                                                               sparsefront_memory memory,
                                                               void *dvalues);

// As sparsefront_batch_result.
sparsefront_status sparsefront_ragged_result(struct sparsefront_ragged *ragged,
                                             int64_t system,
                                             const char *name,
                                             double *value);

// As sparsefront_batch_report.
sparsefront_status sparsefront_ragged_report(struct sparsefront_ragged *ragged, const char *name, double *value);

sparsefront_status sparsefront_ragged_destroy(struct sparsefront_ragged *ragged);

// Prepares to eliminate all but `count` of the unknowns of a square matrix.
sparsefront_status sparsefront_schur_create(const struct sparsefront_matrix *matrix,
                                            int64_t count,
                                            const int64_t *unknowns,
                                            const struct sparsefront_options *options,
                                            struct sparsefront_schur **schur);

// Factorizes new values for the whole matrix.
sparsefront_status sparsefront_schur_refactor(struct sparsefront_schur *schur,
                                              sparsefront_memory memory,
                                              const void *values);

// Writes all of S, column by column.
sparsefront_status sparsefront_schur_complement(struct sparsefront_schur *schur, sparsefront_memory memory, void *s);

// Turns `count` right-hand sides b of the whole system into those of S y = g, where y is the chosen part of x.
sparsefront_status sparsefront_schur_condense(struct sparsefront_schur *schur,
                                              sparsefront_memory memory,
                                              int64_t count,
                                              const void *b,
                                              void *g);

// Finds all of x from its chosen part y.
sparsefront_status sparsefront_schur_expand(struct sparsefront_schur *schur,
                                            sparsefront_memory memory,
                                            int64_t count,
                                            const void *b,
                                            const void *y,
                                            void *x);

// As sparsefront_solver_report, for the unknowns that are eliminated.
sparsefront_status sparsefront_schur_report(struct sparsefront_schur *schur, const char *name, double *value);

sparsefront_status sparsefront_schur_destroy(struct sparsefront_schur *schur);

sparsefront_status sparsefront_updated_create(const struct sparsefront_matrix *matrix,
                                              const struct sparsefront_options *options,
                                              struct sparsefront_updated **updated);

// Adds W times its conjugate transpose to the matrix.
sparsefront_status sparsefront_updated_add(struct sparsefront_updated *updated, const struct sparsefront_matrix *w);

// Subtracts W times its conjugate transpose.
sparsefront_status sparsefront_updated_subtract(struct sparsefront_updated *updated,
                                                const struct sparsefront_matrix *w);

// Adds U times the conjugate transpose of V.
sparsefront_status sparsefront_updated_add_product(struct sparsefront_updated *updated,
                                                   const struct sparsefront_matrix *u,
                                                   const struct sparsefront_matrix *v);

// Solves for `count` columns with the changed matrix, and checks the answers against it.
sparsefront_status sparsefront_updated_solve(struct sparsefront_updated *updated,
                                             sparsefront_memory memory,
                                             int64_t count,
                                             const void *b,
                                             void *x);

// One number of the report: "rank", "refactorizations", "backward_error", "refinement_steps" or "near_singular".
sparsefront_status sparsefront_updated_report(struct sparsefront_updated *updated, const char *name, double *value);

sparsefront_status sparsefront_updated_destroy(struct sparsefront_updated *updated);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SPARSEFRONT_H */
