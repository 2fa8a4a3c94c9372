//! What tests share: matrices to solve, and checks that are independent of the library's own.

mod check;
mod classes;
mod dense;
mod fits;
mod matrices;
pub mod patterns;
mod random;
mod tally;

pub use approx::{abs_diff_eq, assert_abs_diff_eq};
pub use check::*;
pub use classes::Class;
pub use dense::*;
pub use fits::*;
pub use matrices::*;
pub use random::Random;
pub use sparsefront::{
    Columns, ColumnsMut, Complex64, Determinant, Element, Error, Inertia, Memory, Method, Operation, Options, Ordering,
    Solver, Symmetry, Triplets,
};
pub use tally::*;

pub use crate::harness::{Body, Need, Outcome, Suite, Target};

pub const OPERATIONS: [Operation; 3] = [Operation::Plain, Operation::Transpose, Operation::Adjoint];

pub fn cholesky() -> Options {
    Options::new().method(Method::Cholesky)
}

/// Picks `single` or `double` by the precision of `T`.
pub fn by_precision<T: Element>(single: f64, double: f64) -> f64 {
    if T::EPSILON == f64::EPSILON { double } else { single }
}

pub fn real<T: Element>(value: f64) -> T {
    T::from_complex(value.into())
}

pub fn reals<T: Element>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| real(value)).collect()
}

/// The values in complex double precision.
pub fn widened<T: Element>(values: &[T]) -> Vec<Complex64> {
    values.iter().map(|value| value.to_complex()).collect()
}

/// The bytes of the values, for checks that results repeat exactly.
pub fn bits<T: Element>(values: &[T]) -> &[u8] {
    bytemuck::cast_slice(values)
}
