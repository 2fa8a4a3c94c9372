//! KLU, CHOLMOD and UMFPACK with their default settings, on real square matrices. They are linked from the system.

mod cholmod;
mod klu;
mod umfpack;

use std::ffi::c_int;

pub use cholmod::cholmod;
pub use klu::klu;
pub use umfpack::umfpack;

use super::{Class, Problem, Result};

/// Compressed columns, with right-hand sides and space for solutions.
struct System {
    n: usize,
    offsets: Vec<c_int>,
    rows: Vec<c_int>,
    values: Vec<f64>,
    b: Vec<f64>,
    x: Vec<f64>,
}

impl System {
    fn new(problem: &Problem) -> Option<Self> {
        let a = problem.real.as_ref().filter(|_| problem.class != Class::Rectangular)?;
        let [offsets, rows] = [a.col_offsets(), a.row_indices()].map(|list| list.iter().map(|&k| k as c_int).collect());
        let b = problem.right_sides();
        Some(Self { n: a.nrows(), offsets, rows, values: a.values().to_vec(), x: b.clone(), b })
    }
}

fn require(succeeded: bool, call: &str) -> Result {
    if succeeded { Ok(()) } else { Err(format!("{call} failed").into()) }
}
