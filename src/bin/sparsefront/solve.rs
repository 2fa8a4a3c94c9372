//! `sparsefront solve`.

use std::f64::consts::SQRT_2;
use std::path::{Path, PathBuf};

use clap::Args;
use sparsefront::market::{self, Matrix};
use sparsefront::{Columns, Complex64, Element, Error, Solver, SparseContext, SparseMatrix, Triplets};

use crate::failure::{Blame, Failure};
use crate::outcome::Outcome;
use crate::right_side::{self, Dense, KNOWN_SOLUTION};
use crate::terminal::{self, note, phase};
use crate::{SolverArguments, files};

#[derive(Args)]
pub struct Arguments {
    /// The matrix: a Matrix Market file, plain or gzipped
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,
    /// The right-hand sides, one a column [default: A x with x[i] = 1 + (i mod 7)/7]
    #[arg(long, value_name = "B.mtx")]
    rhs: Option<PathBuf>,
    /// Write the solution as an array file, gzipped if the name ends in .gz
    #[arg(long, value_name = "X.mtx")]
    out: Option<PathBuf>,
    #[command(flatten)]
    solver: SolverArguments,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

/// Right-hand sides as read, and the file that they came from.
type Given<'a> = (Matrix, &'a Path);

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (matrix, rhs) = (arguments.matrix.as_path(), arguments.rhs.as_deref());
    if let Some(out) = &arguments.out {
        files::check_output(out, rhs.into_iter().chain([matrix])).blame(out)?;
    }
    let job = Job { arguments, context: arguments.solver.context()? };
    let a = files::read_system(matrix).blame(matrix)?;
    let b = rhs.map(|path| right_side::read(path, a.rows()).map(|b| (b, path)).blame(path)).transpose()?;
    let outcome = match (a, b) {
        (Matrix::Real(a), Some(b @ (Matrix::Complex(_), _))) => job.solve_in_parts(a, b),
        (Matrix::Real(a), b) => job.solve_whole(a, b),
        (Matrix::Complex(a), b) => job.solve_whole(a, b),
    }?;
    if let Some(unknown) = outcome.near_singular() {
        note(format_args!(
            "warning: the matrix is singular or nearly so (the pivot of unknown {unknown} nearly cancelled): \
             x may be inaccurate although its backward error is small"
        ));
    }
    if arguments.json { terminal::print(outcome.json()) } else { terminal::print_summary(&outcome.summary()) }
}

struct Job<'a> {
    arguments: &'a Arguments,
    context: SparseContext,
}

impl Job<'_> {
    fn solve_whole<T: Element>(&self, a: Triplets<T>, b: Option<Given>) -> Result<Outcome, Failure> {
        let a = self.upload(a)?;
        let b = match b {
            Some((b, path)) => right_side::densified(b).blame(path)?,
            None => {
                note(format_args!("note: no --rhs was given, so b = A x with {KNOWN_SOLUTION}"));
                right_side::manufactured(&a)?
            }
        };
        let (x, outcome) = self.solve(&a, b).blame(&self.arguments.matrix)?;
        self.write(&x)?;
        Ok(outcome)
    }

    /// Solves for the real and imaginary parts of b with real factors, at a quarter of the work of complex ones.
    fn solve_in_parts(&self, a: Triplets<f64>, (b, path): Given) -> Result<Outcome, Failure> {
        let a = self.upload(a)?;
        let parts = right_side::densified::<Complex64>(b).blame(path)?.into_parts();
        let solved = self.solve(&a, parts).map_err(|error| match error {
            Error::OutOfRange { col } => Error::OutOfRange { col: col / 2 },
            error => error,
        });
        let (x, mut outcome) = solved.blame(&self.arguments.matrix)?;
        self.write(&Dense::from_parts(x))?;
        outcome.right_hand_sides /= 2;
        // Each part of the residual is within the measured error, so its modulus is within √2 times that. The
        // componentwise error needs no such factor, since |A| |x| + |b| grows by at least as much (Minkowski).
        let report = &mut outcome.report;
        report.normwise_backward_error = report.normwise_backward_error.map(|error| SQRT_2 * error);
        Ok(outcome)
    }

    /// Takes the triplets by value so that their memory is free for the factors.
    fn upload<T: Element>(&self, a: Triplets<T>) -> Result<SparseMatrix<T>, Failure> {
        phase("assembling", || self.context.upload(&a)).blame(&self.arguments.matrix)
    }

    fn solve<T: Element>(&self, a: &SparseMatrix<T>, b: Dense<T>) -> Result<(Dense<T>, Outcome), Error> {
        let mut solver = Solver::with_options(&self.context, a, self.arguments.solver.options())?;
        let analysis = phase("analysing", || solver.analyse())?;
        phase("factorizing", || solver.factorize())?;
        let values = phase("solving", || solver.solve(Columns::new(&b.values, b.rows, b.cols)))?;
        let outcome = Outcome {
            rows: a.rows(),
            cols: a.cols(),
            entries: a.entries(),
            right_hand_sides: b.cols,
            ordering: analysis.ordering().clone(),
            report: solver.report().clone(),
        };
        Ok((Dense { rows: a.cols(), cols: b.cols, values }, outcome))
    }

    fn write<T: Element>(&self, x: &Dense<T>) -> Result<(), Failure> {
        let Some(out) = &self.arguments.out else { return Ok(()) };
        phase("writing", || market::write_dense(out, x.rows, x.cols, &x.values)).blame(out)
    }
}
