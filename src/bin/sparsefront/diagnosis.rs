//! What the factors say about the matrix: its condition and its inertia.

use sparsefront::{Element, Error, Inertia, Method, Result, Solver};

use crate::terminal::{note, phase};

pub struct Diagnosis {
    /// `None` if the estimate failed.
    pub rcond: Option<f64>,
    pub signs: Signs,
}

/// What is known about the signs of the eigenvalues.
pub enum Signs {
    /// The matrix is neither real symmetric nor Hermitian, or QR was used.
    Undefined,
    /// The solver could not determine the inertia.
    Refused,
    Counted(Inertia),
}

impl Diagnosis {
    /// A failure here is only noted, since the solution has already passed its check.
    pub fn of<T: Element>(solver: &mut Solver<T>) -> Self {
        let rcond = or_note("rcond", phase("estimating the condition", || solver.reciprocal_condition()));
        if solver.report().method == Method::Qr {
            return Self { rcond, signs: Signs::Undefined };
        }
        let signs = match phase("finding the inertia", || solver.inertia()) {
            Err(Error::NotSymmetric { .. }) => Signs::Undefined,
            inertia => or_note("the inertia", inertia).map_or(Signs::Refused, Signs::Counted),
        };
        Self { rcond, signs }
    }
}

fn or_note<T>(what: &str, result: Result<T>) -> Option<T> {
    result.map_err(|error| note(format_args!("note: {what} is unknown: {}", error.counted_from_one()))).ok()
}
