//! Computing with a solver's factors.

use std::ffi::{c_char, c_void};
use std::fs::File;
use std::io::BufReader;

use sparsefront::{Element, Factorization, Places, Result};

use crate::any_solver::{AnySolver, with_single_solver};
use crate::arguments::{array, borrow, choice, create, from_zero, list, put_all, size, text};
use crate::arrays::lend;
use crate::context::Memory;
use crate::handle::{Family, Handle, MatrixInfo, Typed, each_type, exported, same_type};
use crate::matrix::Matrix;
use crate::solver::{Operation, Solver, oriented};
use crate::status::Status;

/// One matrix of a factorization. A is the product of those from `SPARSEFRONT_ROW_SCALING` to
/// `SPARSEFRONT_COLUMN_SCALING`, in the order of their numbers. It is also `SPARSEFRONT_LEFT` times `SPARSEFRONT_RIGHT`.
pub type Factor = i32;

pub const SPARSEFRONT_ROW_SCALING: Factor = 0;
pub const SPARSEFRONT_ROW_PERMUTATION: Factor = 1;
pub const SPARSEFRONT_LOWER: Factor = 2;
pub const SPARSEFRONT_DIAGONAL: Factor = 3;
pub const SPARSEFRONT_UPPER: Factor = 4;
pub const SPARSEFRONT_COLUMN_PERMUTATION: Factor = 5;
pub const SPARSEFRONT_COLUMN_SCALING: Factor = 6;
pub const SPARSEFRONT_LEFT: Factor = 7;
pub const SPARSEFRONT_RIGHT: Factor = 8;

struct Shared;

impl Family for Shared {
    type Of<T: Element> = Factorization<T>;
}

fn chosen(factor: Factor) -> Result<sparsefront::Factor> {
    use sparsefront::Factor::*;
    let factors = [
        (SPARSEFRONT_ROW_SCALING, RowScaling),
        (SPARSEFRONT_ROW_PERMUTATION, RowPermutation),
        (SPARSEFRONT_LOWER, Lower),
        (SPARSEFRONT_DIAGONAL, Diagonal),
        (SPARSEFRONT_UPPER, Upper),
        (SPARSEFRONT_COLUMN_PERMUTATION, ColumnPermutation),
        (SPARSEFRONT_COLUMN_SCALING, ColumnScaling),
        (SPARSEFRONT_LEFT, Left),
        (SPARSEFRONT_RIGHT, Right),
    ];
    choice(factor, "factor", &factors)
}

/// Copies one factor into a new matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_factor(
    solver: *mut Solver,
    factor: Factor,
    matrix: *mut *mut Matrix,
) -> Status {
    exported!(borrow(solver, "solver")?.0.run(|typed, a| create(matrix, || {
        let typed: Typed<Matrix> = same_type!(typed, |solver| solver.single()?.factor(chosen(factor)?)?);
        let (rows, cols, entries) = each_type!(&typed, |made| (made.rows, made.cols, made.values.len()));
        Ok(Matrix { typed, info: MatrixInfo { rows, cols, entries, ..a.clone() } })
    })))
}

/// Solves with one factor of a square matrix, for `count` columns.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_solve_with(
    solver: *mut Solver,
    factor: Factor,
    operation: Operation,
    memory: Memory,
    count: i64,
    b: *const c_void,
    x: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let (factor, (operation, ..), count) = (chosen(factor)?, oriented(operation, a)?, size(count, "count")?);
        lend!(a, memory, [b(a.cols, count)], [x(a.cols, count)], solver.solve_with_into(factor, operation, b, x))
    })
}

/// Multiplies `count` columns by one factor of a square matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_multiply_by(
    solver: *mut Solver,
    factor: Factor,
    operation: Operation,
    memory: Memory,
    count: i64,
    x: *const c_void,
    y: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let (factor, (operation, ..), count) = (chosen(factor)?, oriented(operation, a)?, size(count, "count")?);
        lend!(a, memory, [x(a.cols, count)], [y(a.cols, count)], solver.multiply_by_into(factor, operation, x, y))
    })
}

/// Writes the `count` rows of the solution that are `wanted`, for each column of a sparse b. `wanted` is on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_solve_entries(
    solver: *mut Solver,
    operation: Operation,
    memory: Memory,
    b: *const Matrix,
    count: i64,
    wanted: *const i64,
    x: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let ((operation, ..), b) = (oriented(operation, a)?, borrow(b, "b")?);
        let wanted = from_zero(&list(wanted, count, "wanted")?, a.origin, "wanted")?;
        lend!(
            a,
            memory,
            [],
            [x(wanted.len(), b.info.cols)],
            solver.solve_entries_into(operation, b.of_type()?, &wanted, x)
        )
    })
}

/// Writes `count` draws from the normal distribution whose covariance is the inverse of a positive definite matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_sample(
    solver: *mut Solver,
    seed: u64,
    memory: Memory,
    count: i64,
    x: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| lend!(
        a,
        memory,
        [],
        [x(a.cols, size(count, "count")?)],
        solver.sample_into(seed, x)
    ))
}

/// Writes the diagonal of the inverse.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_inverse_diagonal(
    solver: *mut Solver,
    memory: Memory,
    values: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| lend!(
        a,
        memory,
        [],
        [values(a.rows, 1)],
        solver.inverse_into(Places::Diagonal, values)
    ))
}

/// Writes the inverse's value at the place of each entry of the matrix.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_inverse_on_pattern(
    solver: *mut Solver,
    memory: Memory,
    values: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| lend!(
        a,
        memory,
        [],
        [values(a.entries, 1)],
        solver.inverse_into(Places::Pattern, values)
    ))
}

/// Writes the inverse's values at `count` places, whose indices are on the host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_inverse_at(
    solver: *mut Solver,
    memory: Memory,
    count: i64,
    row_indices: *const i64,
    col_indices: *const i64,
    values: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let indices = |start, name| from_zero(&list(start, count, name)?, a.origin, name);
        let rows = indices(row_indices, "row_indices")?.into_iter();
        let places: Vec<_> = rows.zip(indices(col_indices, "col_indices")?).collect();
        lend!(a, memory, [], [values(places.len(), 1)], solver.inverse_into(Places::At(&places), values))
    })
}

/// Takes a loss's gradient `dx` with respect to the solution x of `count` columns back to the values and to b.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_gradient(
    solver: *mut Solver,
    memory: Memory,
    count: i64,
    b: *const c_void,
    x: *const c_void,
    dx: *const c_void,
    dvalues: *mut c_void,
    db: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| {
        let count = size(count, "count")?;
        lend!(
            a,
            memory,
            [b(a.rows, count), x(a.cols, count), dx(a.cols, count)],
            [dvalues(a.entries, 1), db(a.rows, count)],
            solver.gradient_into(b, x, dx, dvalues, db)
        )
    })
}

/// Writes the gradient of log |det A| with respect to the values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_log_determinant_gradient(
    solver: *mut Solver,
    memory: Memory,
    dvalues: *mut c_void,
) -> Status {
    with_single_solver!(|solver, a| lend!(
        a,
        memory,
        [],
        [dvalues(a.entries, 1)],
        solver.log_determinant_gradient_into(dvalues)
    ))
}

/// Makes `count` solvers that share the current factors, for as many threads. Each keeps them until it is refactorized.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_share(
    solver: *mut Solver,
    count: i64,
    solvers: *mut *mut Solver,
) -> Status {
    exported!(borrow(solver, "solver")?.0.run(|typed, a| {
        let count = array(solvers, size(count, "count")?, "solvers")?.len();
        let shared: Typed<Shared> = same_type!(typed, |solver| solver.single()?.share()?);
        let make = |_| {
            let typed = same_type!(&shared, |factors| AnySolver::Single(factors.solver()?));
            Ok(Box::new(Solver(Handle::new(typed, a))))
        };
        let made: Vec<_> = (0..count).map(make).collect::<Result<_>>()?;
        put_all(solvers, "solvers", made.into_iter().map(Box::into_raw))
    }))
}

/// Writes the factors and their analysis to a file, which every later release reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_save_factors(solver: *mut Solver, path: *const c_char) -> Status {
    with_single_solver!(|solver, _| solver.save_factors_to_file(text(path, "path")?))
}

/// Takes saved factors of the current values, in place of factorizing them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_solver_load_factors(solver: *mut Solver, path: *const c_char) -> Status {
    with_single_solver!(|solver, _| solver.load_factors(BufReader::new(File::open(text(path, "path")?)?)))
}
