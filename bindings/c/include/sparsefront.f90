! The Fortran interface of sparsefront. Compile this file with your program. sparsefront.h describes each function.
! `cargo run -p sparsefront-c-generator` writes it.
!
! Handles are of type(c_ptr), sizes are integer(c_int64_t), and text that you pass must end in c_null_char.
module sparsefront
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int32_t), parameter :: SPARSEFRONT_COMMUNICATOR_VERSION = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_OK = 0
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_INPUT = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_SINGULAR = 2
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE = 3
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_NUMERICAL = 4
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_SOME_FAILED = 5
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_MEMORY = 6
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_DEVICE = 7
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_FILE = 8
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_CANCELLED = 9
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_NOT_FINITE = 10
    integer(c_int32_t), parameter :: SPARSEFRONT_ERROR_INTERNAL = 11
    integer(c_int32_t), parameter :: SPARSEFRONT_HOST = 0
    integer(c_int32_t), parameter :: SPARSEFRONT_DEVICE = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_FLOAT = 0
    integer(c_int32_t), parameter :: SPARSEFRONT_DOUBLE = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_FLOAT_COMPLEX = 2
    integer(c_int32_t), parameter :: SPARSEFRONT_DOUBLE_COMPLEX = 3
    integer(c_int32_t), parameter :: SPARSEFRONT_CSR = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_CSC = 2
    integer(c_int32_t), parameter :: SPARSEFRONT_TRIPLETS = 3
    integer(c_int32_t), parameter :: SPARSEFRONT_SYMMETRIC = 16
    integer(c_int32_t), parameter :: SPARSEFRONT_HERMITIAN = 32
    integer(c_int32_t), parameter :: SPARSEFRONT_SKEW_SYMMETRIC = 48
    integer(c_int32_t), parameter :: SPARSEFRONT_INDEX_64 = 256
    integer(c_int32_t), parameter :: SPARSEFRONT_FROM_ONE = 512
    integer(c_int32_t), parameter :: SPARSEFRONT_PLAIN = 0
    integer(c_int32_t), parameter :: SPARSEFRONT_TRANSPOSE = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_ADJOINT = 2
    integer(c_int32_t), parameter :: SPARSEFRONT_ROW_SCALING = 0
    integer(c_int32_t), parameter :: SPARSEFRONT_ROW_PERMUTATION = 1
    integer(c_int32_t), parameter :: SPARSEFRONT_LOWER = 2
    integer(c_int32_t), parameter :: SPARSEFRONT_DIAGONAL = 3
    integer(c_int32_t), parameter :: SPARSEFRONT_UPPER = 4
    integer(c_int32_t), parameter :: SPARSEFRONT_COLUMN_PERMUTATION = 5
    integer(c_int32_t), parameter :: SPARSEFRONT_COLUMN_SCALING = 6
    integer(c_int32_t), parameter :: SPARSEFRONT_LEFT = 7
    integer(c_int32_t), parameter :: SPARSEFRONT_RIGHT = 8

    interface
        function sparsefront_blamed_unknown() bind(c) result(unknown)
            import
            integer(c_int64_t) :: unknown
        end function

        function sparsefront_context_create( &
                device, threads, context) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            character(kind=c_char), intent(in) :: device(*)
            integer(c_int64_t), value :: threads
            type(c_ptr), intent(out) :: context
        end function

        function sparsefront_context_set_stream( &
                context, stream) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: context
            type(c_ptr), value :: stream
        end function

        function sparsefront_context_destroy( &
                context) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: context
        end function

        function sparsefront_gpu_set_memory_limit( &
                gpu, bytes) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            integer(c_int64_t), value :: gpu
            integer(c_int64_t), value :: bytes
        end function

        function sparsefront_matrix_create( &
                context, element_type, layout, memory, rows, cols, entries, first, second, values, matrix) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: context
            integer(c_int32_t), value :: element_type
            integer(c_int32_t), value :: layout
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: rows
            integer(c_int64_t), value :: cols
            integer(c_int64_t), value :: entries
            type(*), intent(in) :: first(*)
            type(*), intent(in) :: second(*)
            type(*), intent(in) :: values(*)
            type(c_ptr), intent(out) :: matrix
        end function

        function sparsefront_matrix_size( &
                matrix, rows, cols, entries) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            integer(c_int64_t), intent(out) :: rows
            integer(c_int64_t), intent(out) :: cols
            integer(c_int64_t), intent(out) :: entries
        end function

        function sparsefront_matrix_entries( &
                matrix, row_indices, col_indices, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            integer(c_int64_t), intent(inout) :: row_indices(*)
            integer(c_int64_t), intent(inout) :: col_indices(*)
            type(*), intent(inout) :: values(*)
        end function

        function sparsefront_matrix_destroy( &
                matrix) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
        end function

        function sparsefront_options_create( &
                options) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), intent(out) :: options
        end function

        function sparsefront_options_set( &
                options, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            character(kind=c_char), intent(in) :: name(*)
            character(kind=c_char), intent(in) :: value(*)
        end function

        function sparsefront_options_set_number( &
                options, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: value
        end function

        function sparsefront_options_set_permutation( &
                options, count, permutation) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(in) :: permutation(*)
        end function

        function sparsefront_options_set_quasi_definite( &
                options, count, signs, regularization) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            integer(c_int64_t), value :: count
            integer(c_int8_t), intent(in) :: signs(*)
            real(c_double), value :: regularization
        end function

        function sparsefront_options_set_analysis( &
                options, analysis) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            type(c_ptr), value :: analysis
        end function

        function sparsefront_options_set_derived_from( &
                options, analysis, count, numbers) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            type(c_ptr), value :: analysis
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(in) :: numbers(*)
        end function

        function sparsefront_options_set_progress( &
                options, progress, user) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
            type(c_funptr), value :: progress
            type(c_ptr), value :: user
        end function

        function sparsefront_options_destroy( &
                options) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: options
        end function

        function sparsefront_solver_create( &
                matrix, options, solver) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: solver
        end function

        function sparsefront_solver_create_distributed( &
                communicator, rows, options, solver) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: communicator
            type(c_ptr), value :: rows
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: solver
        end function

        function sparsefront_solver_analyse( &
                solver, analysis) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            type(c_ptr), intent(out) :: analysis
        end function

        function sparsefront_solver_estimate( &
                solver, count, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: count
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_solver_factorize( &
                solver) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
        end function

        function sparsefront_solver_refactor( &
                solver, memory, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            type(*), intent(in) :: values(*)
        end function

        function sparsefront_solver_solve( &
                solver, operation, memory, count, b, b_stride, x, x_stride) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: operation
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            integer(c_int64_t), value :: b_stride
            type(*), intent(inout) :: x(*)
            integer(c_int64_t), value :: x_stride
        end function

        function sparsefront_solver_inertia( &
                solver, positive, negative, zero) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int64_t), intent(out) :: positive
            integer(c_int64_t), intent(out) :: negative
            integer(c_int64_t), intent(out) :: zero
        end function

        function sparsefront_solver_determinant( &
                solver, sign, log_modulus) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            type(*), intent(inout) :: sign(*)
            real(c_double), intent(out) :: log_modulus
        end function

        function sparsefront_solver_reciprocal_condition( &
                solver, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            real(c_double), intent(out) :: value
        end function

        function sparsefront_solver_null_space( &
                solver, operation, count, basis) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: operation
            integer(c_int64_t), value :: count
            type(*), intent(inout) :: basis(*)
        end function

        function sparsefront_solver_report( &
                solver, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_solver_report_text( &
                solver, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(out) :: value
        end function

        function sparsefront_solver_destroy( &
                solver) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
        end function

        function sparsefront_solver_factor( &
                solver, factor, matrix) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: factor
            type(c_ptr), intent(out) :: matrix
        end function

        function sparsefront_solver_solve_with( &
                solver, factor, operation, memory, count, b, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: factor
            integer(c_int32_t), value :: operation
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_solver_multiply_by( &
                solver, factor, operation, memory, count, x, y) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: factor
            integer(c_int32_t), value :: operation
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: x(*)
            type(*), intent(inout) :: y(*)
        end function

        function sparsefront_solver_solve_entries( &
                solver, operation, memory, b, count, wanted, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: operation
            integer(c_int32_t), value :: memory
            type(c_ptr), value :: b
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(in) :: wanted(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_solver_sample( &
                solver, seed, memory, count, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: seed
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_solver_inverse_diagonal( &
                solver, memory, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            type(*), intent(inout) :: values(*)
        end function

        function sparsefront_solver_inverse_on_pattern( &
                solver, memory, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            type(*), intent(inout) :: values(*)
        end function

        function sparsefront_solver_inverse_at( &
                solver, memory, count, row_indices, col_indices, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(in) :: row_indices(*)
            integer(c_int64_t), intent(in) :: col_indices(*)
            type(*), intent(inout) :: values(*)
        end function

        function sparsefront_solver_gradient( &
                solver, memory, count, b, x, dx, dvalues, db) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(in) :: x(*)
            type(*), intent(in) :: dx(*)
            type(*), intent(inout) :: dvalues(*)
            type(*), intent(inout) :: db(*)
        end function

        function sparsefront_solver_log_determinant_gradient( &
                solver, memory, dvalues) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int32_t), value :: memory
            type(*), intent(inout) :: dvalues(*)
        end function

        function sparsefront_solver_share( &
                solver, count, solvers) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            integer(c_int64_t), value :: count
            type(c_ptr), intent(out) :: solvers(*)
        end function

        function sparsefront_solver_save_factors( &
                solver, path) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: path(*)
        end function

        function sparsefront_solver_load_factors( &
                solver, path) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: solver
            character(kind=c_char), intent(in) :: path(*)
        end function

        function sparsefront_analysis_permutation( &
                analysis, permutation) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: analysis
            integer(c_int64_t), intent(inout) :: permutation(*)
        end function

        function sparsefront_analysis_save( &
                analysis, path) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: analysis
            character(kind=c_char), intent(in) :: path(*)
        end function

        function sparsefront_analysis_load( &
                matrix, path, analysis) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            character(kind=c_char), intent(in) :: path(*)
            type(c_ptr), intent(out) :: analysis
        end function

        function sparsefront_analysis_destroy( &
                analysis) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: analysis
        end function

        function sparsefront_batch_create( &
                matrix, options, batch) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: batch
        end function

        function sparsefront_batch_refactor( &
                batch, memory, systems, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: systems
            type(*), intent(in) :: values(*)
        end function

        function sparsefront_batch_solve( &
                batch, memory, count, b, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_batch_gradient( &
                batch, memory, systems, count, values, x, dx, dvalues, db) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: systems
            integer(c_int64_t), value :: count
            type(*), intent(in) :: values(*)
            type(*), intent(in) :: x(*)
            type(*), intent(in) :: dx(*)
            type(*), intent(inout) :: dvalues(*)
            type(*), intent(inout) :: db(*)
        end function

        function sparsefront_batch_determinants( &
                batch, memory, systems, values, signs, log_moduli) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: systems
            type(*), intent(in) :: values(*)
            type(*), intent(inout) :: signs(*)
            real(c_double), intent(inout) :: log_moduli(*)
        end function

        function sparsefront_batch_log_determinant_gradient( &
                batch, memory, systems, values, dvalues) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: systems
            type(*), intent(in) :: values(*)
            type(*), intent(inout) :: dvalues(*)
        end function

        function sparsefront_batch_result( &
                batch, system, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            integer(c_int64_t), value :: system
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_batch_report( &
                batch, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_batch_destroy( &
                batch) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: batch
        end function

        function sparsefront_ragged_create( &
                systems, matrices, options, ragged) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            integer(c_int64_t), value :: systems
            type(c_ptr), intent(in) :: matrices(*)
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: ragged
        end function

        function sparsefront_ragged_refactor( &
                ragged, memory, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            integer(c_int32_t), value :: memory
            type(*), intent(in) :: values(*)
        end function

        function sparsefront_ragged_solve( &
                ragged, operation, memory, count, b, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            integer(c_int32_t), value :: operation
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_ragged_gradient( &
                ragged, memory, count, x, dx, dvalues, db) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: x(*)
            type(*), intent(in) :: dx(*)
            type(*), intent(inout) :: dvalues(*)
            type(*), intent(inout) :: db(*)
        end function

        function sparsefront_ragged_determinants( &
                ragged, signs, log_moduli) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            type(*), intent(inout) :: signs(*)
            real(c_double), intent(inout) :: log_moduli(*)
        end function

        function sparsefront_ragged_log_determinant_gradient( &
                ragged, memory, dvalues) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            integer(c_int32_t), value :: memory
            type(*), intent(inout) :: dvalues(*)
        end function

        function sparsefront_ragged_result( &
                ragged, system, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            integer(c_int64_t), value :: system
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_ragged_report( &
                ragged, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_ragged_destroy( &
                ragged) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: ragged
        end function

        function sparsefront_schur_create( &
                matrix, count, unknowns, options, schur) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            integer(c_int64_t), value :: count
            integer(c_int64_t), intent(in) :: unknowns(*)
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: schur
        end function

        function sparsefront_schur_refactor( &
                schur, memory, values) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
            integer(c_int32_t), value :: memory
            type(*), intent(in) :: values(*)
        end function

        function sparsefront_schur_complement( &
                schur, memory, s) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
            integer(c_int32_t), value :: memory
            type(*), intent(inout) :: s(*)
        end function

        function sparsefront_schur_condense( &
                schur, memory, count, b, g) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: g(*)
        end function

        function sparsefront_schur_expand( &
                schur, memory, count, b, y, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(in) :: y(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_schur_report( &
                schur, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_schur_destroy( &
                schur) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: schur
        end function

        function sparsefront_updated_create( &
                matrix, options, updated) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: matrix
            type(c_ptr), value :: options
            type(c_ptr), intent(out) :: updated
        end function

        function sparsefront_updated_add( &
                updated, w) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
            type(c_ptr), value :: w
        end function

        function sparsefront_updated_subtract( &
                updated, w) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
            type(c_ptr), value :: w
        end function

        function sparsefront_updated_add_product( &
                updated, u, v) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
            type(c_ptr), value :: u
            type(c_ptr), value :: v
        end function

        function sparsefront_updated_solve( &
                updated, memory, count, b, x) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
            integer(c_int32_t), value :: memory
            integer(c_int64_t), value :: count
            type(*), intent(in) :: b(*)
            type(*), intent(inout) :: x(*)
        end function

        function sparsefront_updated_report( &
                updated, name, value) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function

        function sparsefront_updated_destroy( &
                updated) bind(c) result(status)
            import
            integer(c_int32_t) :: status
            type(c_ptr), value :: updated
        end function
    end interface

contains

    ! The cause of this thread's last failure.
    function sparsefront_error_message() result(text)
        character(:), allocatable :: text
        interface
            type(c_ptr) function message() bind(c, name="sparsefront_message")
                import
            end function
        end interface
        text = sparsefront_text(message())
    end function

    ! A copy of text that the library has given, as from sparsefront_solver_report_text.
    function sparsefront_text(pointer) result(text)
        type(c_ptr), intent(in) :: pointer
        character(:), allocatable :: text
        character(kind=c_char), pointer :: characters(:)
        interface
            integer(c_size_t) function length(pointer) bind(c, name="strlen")
                import
                type(c_ptr), value :: pointer
            end function
        end interface
        call c_f_pointer(pointer, characters, [length(pointer)])
        allocate (character(size(characters)) :: text)
        text = transfer(characters, text)
    end function
end module
