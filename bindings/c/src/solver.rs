//! Solvers.

use std::ffi::{c_char, c_void};

use sparsefront::{DistributedSolver, Element, Error, Result};

use crate::analysis::Analysis;
use crate::any_solver::{AnySolver, either, with_any_solver, with_single_solver};
use crate::arguments::{borrow, choice, clear, create, destroy, put, put_all, size, text};
use crate::arrays::lend;
use crate::communicator::Communicator;
use crate::context::Memory;
use crate::handle::MatrixInfo;
use crate::handle::{Family, Handle, exported, same_type, with_handle};
use crate::matrix::Matrix;
use crate::options::Options;
use crate::reports;
use crate::status::Status;

/// A matrix with its current values and their factors.
pub struct Solver(pub(crate) Handle<Self>);

impl Family for Solver {
    type Of<T: Element> = AnySolver<T>;
}

/// Which system is solved.
pub type Operation = i32;

/// A x = b.
pub const SPARSEFRONT_PLAIN: Operation = 0;
/// With the transpose of A.
pub const SPARSEFRONT_TRANSPOSE: Operation = 1;
/// With the conjugate transpose of A.
pub const SPARSEFRONT_ADJOINT: Operation = 2;

/// The operation with this number, and its numbers of equations and of unknowns.
pub(crate) fn oriented(number: Operation, a: &MatrixInfo) -> Result<(sparsefront::Operation, usize, usize)> {
    use sparsefront::Operation::{Adjoint, Plain, Transpose};
    let operations = [
        (SPARSEFRONT_PLAIN, (Plain, a.rows, a.cols)),
        (SPARSEFRONT_TRANSPOSE, (Transpose, a.cols, a.rows)),
        (SPARSEFRONT_ADJOINT, (Adjoint, a.cols, a.rows)),
    ];
    choice(number, "operation", &operations)
}

/// Makes a solver for a matrix of any shape. It analyses and factorizes when it first needs to.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_create(
    matrix: *const Matrix,
    options: *const Options,
    solver: *mut *mut Solver,
) -> Status {
    exported!(create(solver, || {
        let Matrix { typed, info } = borrow(matrix, "matrix")?;
        let (context, options) = (&info.context.context, Options::resolve(options, info.origin)?);
        let made = same_type!(typed, |a| {
            let made = context.upload(a).and_then(|a| sparsefront::Solver::with_options(context, &a, options));
            AnySolver::Single(info.renumber_error(made)?)
        });
        Ok(Solver(Handle::new(made, info)))
    }))
}

/// Makes one solver on all ranks of a communicator, for a square matrix. With MPI, call sparsefront_solver_create_mpi.
///
/// `rows` is this rank's block of consecutive rows, which may be empty. The blocks follow each other in the order of the
/// ranks. A block numbers its rows as a matrix of its own would, and has all the columns. Later, each rank gives the values
/// of its block, and has the same rows of b and x. The options must be the same on all ranks, but the contexts need not.
///
/// This call is collective, and so are the solver's analyse, factorize, refactor, solve, inertia, determinant,
/// reciprocal_condition and destroy: all ranks make them in the same order, and get the same status. That holds even if
/// only one rank has a bad argument, unless that is the communicator or the solver's handle. So a rank whose matrix could
/// not be made passes null here. Any rank may read the report alone. The solver's other functions fail.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_create_distributed(
    communicator: *const Communicator,
    rows: *const Matrix,
    options: *const Options,
    solver: *mut *mut Solver,
) -> Status {
    exported!({
        let cleared = clear(solver);
        let ranks = Communicator::ranks(communicator)?;
        let (Matrix { typed, info }, options) = ranks.agree(cleared.and_then(|()| {
            let rows = borrow(rows, "the matrix of rows")?;
            Ok((rows, Options::resolve(options, rows.info.origin)?))
        }))?;
        let made = same_type!(typed, |rows| {
            let made = DistributedSolver::new(&info.context.context, &ranks, rows, options);
            AnySolver::distributed(info.renumber_error(made)?, &ranks)
        });
        create(solver, || Ok(Solver(Handle::new(made, info))))
    })
}

/// Orders the unknowns and plans the factorization, unless that is done. `analysis` may be null if it is not wanted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_analyse(solver: *mut Solver, analysis: *mut *mut Analysis) -> Status {
    with_any_solver!(|solver, a| {
        let mut analyse = || Ok(Analysis { inner: either!(solver.analyse())?, origin: a.origin });
        if analysis.is_null() { analyse().map(drop) } else { create(analysis, analyse) }
    })
}

/// Tells what factorizing and solving for `count` columns at once will need, without doing either. `name` is
/// "factor_entries", "cpu_bytes", "gpu_bytes", "least_gpu_bytes" or "gpu_host_bytes".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_estimate(
    solver: *mut Solver,
    count: i64,
    name: *const c_char,
    value: *mut f64,
) -> Status {
    with_single_solver!(|solver, _| {
        let estimate = solver.estimate(size(count, "count")?)?;
        put(value, "value", reports::of_estimate(&estimate, text(name, "name")?)?)
    })
}

/// Factorizes the current values, unless that is done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_factorize(solver: *mut Solver) -> Status {
    with_any_solver!(|solver, _| either!(solver.factorize()))
}

/// Factorizes new values, one for each entry of the matrix. If they are refused, so is every solve until this succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_refactor(
    solver: *mut Solver,
    memory: Memory,
    values: *const c_void,
) -> Status {
    with_any_solver!(|solver, a| lend!(a, memory, [values(a.entries, 1)], [], either!(solver.refactor(values))))
}

/// Solves for `count` right-hand sides, by least squares if the matrix is not square, and checks the answers. A stride
/// is the number of elements from the start of one column to the start of the next.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_solve(
    solver: *mut Solver,
    operation: Operation,
    memory: Memory,
    count: i64,
    b: *const c_void,
    b_stride: i64,
    x: *mut c_void,
    x_stride: i64,
) -> Status {
    with_any_solver!(|solver, a| {
        let ((operation, equations, unknowns), count) = (oriented(operation, a)?, size(count, "count")?);
        // A rank has the rows of its block in both b and x, whatever the operation.
        let (equations, unknowns) = match solver {
            AnySolver::Single(_) => (equations, unknowns),
            AnySolver::Distributed(_) => (a.rows, a.rows),
        };
        let (b_stride, x_stride) = (size(b_stride, "b_stride")?, size(x_stride, "x_stride")?);
        lend!(
            a,
            memory,
            [b(equations, count, b_stride)],
            [x(unknowns, count, x_stride)],
            either!(solver.solve_into_as(operation, b, x))
        )
    })
}

/// The numbers of positive, negative and zero eigenvalues of a symmetric or Hermitian matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_inertia(
    solver: *mut Solver,
    positive: *mut i64,
    negative: *mut i64,
    zero: *mut i64,
) -> Status {
    with_any_solver!(|solver, _| {
        let inertia = either!(solver.inertia())?;
        put(positive, "positive", inertia.positive as i64)?;
        put(negative, "negative", inertia.negative as i64)?;
        put(zero, "zero", inertia.zero as i64)
    })
}

/// The determinant is `sign`, which is one element on the host, times exp(`log_modulus`).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_determinant(
    solver: *mut Solver,
    sign: *mut c_void,
    log_modulus: *mut f64,
) -> Status {
    with_any_solver!(|solver, _| {
        let determinant = either!(solver.determinant())?;
        put(sign.cast(), "sign", determinant.sign)?;
        put(log_modulus, "log_modulus", determinant.log_modulus)
    })
}

/// An estimate of the reciprocal of the equilibrated matrix's condition number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_reciprocal_condition(solver: *mut Solver, value: *mut f64) -> Status {
    with_any_solver!(|solver, _| put(value, "value", either!(solver.reciprocal_condition())?))
}

/// Writes an orthonormal basis of the null space on the host, under the option "allow_singular". `count` must be its
/// dimension, which is the number of unknowns less the report's "rank".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_null_space(
    solver: *mut Solver,
    operation: Operation,
    count: i64,
    basis: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let (operation, _, unknowns) = oriented(operation, a)?;
        let found = solver.null_space_as(operation)?;
        match found.len().checked_div(unknowns).unwrap_or(0) {
            dimension if dimension as i64 == count => put_all(basis.cast(), "basis", found.into_iter()),
            dimension => Err(Error::Invalid(format!("count is {count}, but the null space has dimension {dimension}"))),
        }
    })
}

/// One number of the report, such as "backward_error". It is NaN if it has not been measured.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_report(
    solver: *mut Solver,
    name: *const c_char,
    value: *mut f64,
) -> Status {
    with_handle!(|solver, a| put(value, "value", reports::of_solver(solver.report(), text(name, "name")?, a.origin)?))
}

/// The "method" or the "route" in use, as text that is never freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_report_text(
    solver: *mut Solver,
    name: *const c_char,
    value: *mut *const c_char,
) -> Status {
    with_handle!(|solver, _| put(
        value,
        "value",
        reports::text_of_solver(solver.report(), text(name, "name")?)?.as_ptr()
    ))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_destroy(solver: *mut Solver) -> Status {
    exported!(destroy(solver))
}
