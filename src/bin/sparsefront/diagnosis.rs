//! What the factors say about the matrix: its condition, its inertia and its determinant.

use sparsefront::{Determinant, DistributedSolver, Element, Error, Inertia, Method, Report, Result, Solver};

use super::terminal::{note, phase};

pub struct Diagnosis {
    /// `None` if the estimate failed.
    pub rcond: Option<f64>,
    pub signs: Signs,
    /// `None` for QR, or if it was not asked for or failed.
    pub log_abs_determinant: Option<f64>,
}

/// What is known about the signs of the eigenvalues.
pub enum Signs {
    /// The matrix is neither real symmetric nor Hermitian, or QR was used.
    Undefined,
    /// The solver could not determine the inertia.
    Refused,
    Counted(Inertia),
}

/// The methods that a `Solver` and a `DistributedSolver` both have.
pub trait Queries<T> {
    fn report(&self) -> &Report;
    fn reciprocal_condition(&mut self) -> Result<f64>;
    fn inertia(&mut self) -> Result<Inertia>;
    fn determinant(&mut self) -> Result<Determinant<T>>;
}

macro_rules! forward_queries {
    ($($Solver:ident),+) => {$(
        impl<T: Element> Queries<T> for $Solver<T> {
            fn report(&self) -> &Report {
                self.report()
            }

            fn reciprocal_condition(&mut self) -> Result<f64> {
                self.reciprocal_condition()
            }

            fn inertia(&mut self) -> Result<Inertia> {
                self.inertia()
            }

            fn determinant(&mut self) -> Result<Determinant<T>> {
                self.determinant()
            }
        }
    )+};
}

forward_queries!(Solver, DistributedSolver);

impl Diagnosis {
    /// A failure here is only noted, since the solution has already passed its check.
    pub fn of<T: Element>(solver: &mut impl Queries<T>, with_determinant: bool) -> Self {
        let rcond = or_note("rcond", phase("estimating the condition", || solver.reciprocal_condition()));
        if solver.report().method == Method::Qr {
            return Self { rcond, signs: Signs::Undefined, log_abs_determinant: None };
        }
        let signs = match phase("finding the inertia", || solver.inertia()) {
            Err(Error::NotSymmetric { .. }) => Signs::Undefined,
            inertia => or_note("the inertia", inertia).map_or(Signs::Refused, Signs::Counted),
        };
        let find = || or_note("the determinant", phase("finding the determinant", || solver.determinant()));
        Self { rcond, signs, log_abs_determinant: with_determinant.then(find).flatten().map(|found| found.log_modulus) }
    }
}

fn or_note<T>(what: &str, result: Result<T>) -> Option<T> {
    result.map_err(|error| note(format_args!("note: {what} is unknown: {}", error.counted_from_one()))).ok()
}
