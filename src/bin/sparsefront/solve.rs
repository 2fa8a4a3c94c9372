//! `sparsefront solve`.

use std::env;
use std::f64::consts::SQRT_2;
use std::fs::File;
use std::path::{self, Path, PathBuf};

use clap::Args;
use sparsefront::market::{self, Matrix};
use sparsefront::{
    Columns, Complex64, Device, Element, Engine, Error, Operation, Options, Solver, SparseContext, Triplets,
};

use super::diagnosis::Diagnosis;
use super::failure::{Blame, Failure};
use super::outcome::Outcome;
use super::right_side::{self, Dense, KNOWN_SOLUTION};
use super::terminal::{self, note, phase};
use super::upload::Uploaded;
use super::{SolverArguments, files, shape};

#[derive(Args)]
pub struct Arguments {
    /// The matrix: a Matrix Market, Harwell-Boeing, .npz or .npy file, plain or gzipped
    #[arg(value_name = "A.mtx")]
    pub matrix: PathBuf,
    /// The right-hand sides: a file as for the matrix, or plain columns of numbers [default: A x with x[i] = 1 + (i mod 7)/7]
    #[arg(long, value_name = "B.mtx")]
    rhs: Option<PathBuf>,
    /// Use the factors that `sparsefront factor` saved for this matrix, instead of factorizing
    #[arg(long, value_name = "FACTORS")]
    pub factors: Option<PathBuf>,
    /// Write the solution as an array file: for NumPy if the name ends in .npy, and gzipped if it ends in .gz
    #[arg(long, value_name = "X.mtx")]
    pub out: Option<PathBuf>,
    /// Write an orthonormal basis of the null space as an array file
    #[arg(long, value_name = "N.mtx", requires = "allow_singular")]
    null_space: Option<PathBuf>,
    /// Solve with the transpose of A
    #[arg(long, conflicts_with = "adjoint")]
    transpose: bool,
    /// Solve with the conjugate transpose of A
    #[arg(long)]
    adjoint: bool,
    /// Keep stored zeros in the pattern, as a program that refactorizes would
    #[arg(long)]
    pub keep_zeros: bool,
    #[command(flatten)]
    pub solver: SolverArguments,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    pub json: bool,
}

impl Arguments {
    /// The operator to solve with, and its name in messages.
    pub fn operator(&self) -> (Operation, &'static str) {
        match (self.transpose, self.adjoint) {
            (true, _) => (Operation::Transpose, "A^T"),
            (_, true) => (Operation::Adjoint, "A^H"),
            _ => (Operation::Plain, "A"),
        }
    }
}

/// Right-hand sides as read, and the file that they came from.
pub type Given<'a> = (Matrix, &'a Path);

/// Whether this process was started by MPI's launcher or by Slurm's, going by the variables that they set.
pub fn is_launched() -> bool {
    ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK"].iter().any(|name| env::var_os(name).is_some())
}

/// The checks on the outputs, which come before any long work.
pub fn check_outputs(arguments: &Arguments) -> Result<(), Failure> {
    let (matrix, rhs) = (arguments.matrix.as_path(), arguments.rhs.as_deref());
    for out in arguments.out.iter().chain(&arguments.null_space) {
        files::check_output(out, rhs.into_iter().chain([matrix]).chain(arguments.factors.as_deref())).blame(out)?;
    }
    let place = |out: &Option<PathBuf>| out.as_ref().map(|out| path::absolute(out).blame(out)).transpose();
    if place(&arguments.out)?.is_some_and(|out| place(&arguments.null_space).is_ok_and(|other| other == Some(out))) {
        return Err(Error::Invalid("--out and --null-space name the same file".into()).into());
    }
    Ok(())
}

/// Reads the matrix and the right-hand sides, if there are any.
pub fn read(arguments: &Arguments) -> Result<(Matrix, Option<Given<'_>>), Failure> {
    let (matrix, rhs) = (arguments.matrix.as_path(), arguments.rhs.as_deref());
    let a = phase("reading", || market::read(matrix)).blame(matrix)?;
    let plain = arguments.operator().0 == Operation::Plain;
    let equations = if plain { a.rows() } else { a.cols() };
    // An equation may be empty if b holds a value for it. Whatever no b could mend is refused before b is read.
    let check =
        |held| files::check_shape(&a, &arguments.solver, if plain { [held, 0] } else { [0, held] }).blame(matrix);
    check(if rhs.is_some() { equations } else { 0 })?;
    let b = rhs.map(|path| files::read_right_sides(path, equations).map(|b| (b, path)).blame(path)).transpose()?;
    b.iter().try_for_each(|(b, _)| check(right_side::values_held(b)))?;
    Ok((a, b))
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if is_launched() {
        note("note: this program was built without the feature `mpi`, so each rank solves alone");
    }
    check_outputs(arguments)?;
    let job = Job { arguments, context: arguments.solver.context()? };
    let (a, b) = read(arguments)?;
    // QR solves a complex b in complex arithmetic. Solving its real and imaginary parts separately would report two
    // residual norms.
    let by_qr =
        shape::takes_qr(arguments.solver.method, a.rows(), a.cols()) || arguments.solver.engine == Engine::Cusolver;
    let outcome = match (a, b) {
        (a @ Matrix::Real(_), b @ Some((Matrix::Complex(_), _))) if by_qr => {
            job.solve_whole(a.into_triplets::<Complex64>()?, b)
        }
        (Matrix::Real(a), Some(b @ (Matrix::Complex(_), _))) => job.solve_in_parts(a, b),
        (Matrix::Real(a), b) => job.solve_whole(a, b),
        (Matrix::Complex(a), b) => job.solve_whole(a, b),
    }?;
    if let Some(cause) = &outcome.report.moved_to_cpu {
        note(format_args!("note: the solve moved to the CPU, since the GPU could not serve: {cause}"));
    }
    if outcome.report.without_cublas {
        note("note: the largest updates ran without cuBLAS, which is slower: `sparsefront devices` says why");
    }
    if outcome.report.rungs.threshold_pivoting && job.context.device() != Device::Cpu {
        note("note: the matrix needed threshold pivoting, so the solve finished on the CPU");
    }
    if outcome.report.rungs.column_pivoting && job.context.device() != Device::Cpu {
        note("note: finding the rank needed column pivoting, so the solve finished on the CPU");
    }
    print(arguments, &outcome)
}

pub fn print(arguments: &Arguments, outcome: &Outcome) -> Result<(), Failure> {
    outcome.warnings().for_each(note);
    let results = if arguments.json { outcome.json().to_string() } else { terminal::aligned(&outcome.summary()) };
    terminal::print_beside(arguments.out.as_deref(), results)
}

/// The given right-hand sides or a made one. It frees the triplets, which leaves their memory to the factors.
pub fn right_sides<T: Element>(
    arguments: &Arguments,
    context: &SparseContext,
    (a, triplets): (&Uploaded<T>, Triplets<T>),
    b: Option<Given>,
) -> Result<Dense<T>, Failure> {
    let (operation, name) = arguments.operator();
    let transposable = (b.is_none() && operation != Operation::Plain).then_some(triplets);
    if b.is_none() {
        note(format_args!("note: no --rhs was given, so b = {name} x with {KNOWN_SOLUTION}"));
    }
    Ok(match (b, transposable) {
        (Some((b, path)), _) => right_side::densified(b).blame(path)?,
        (None, Some(triplets)) => right_side::manufactured_transposed(context, triplets, operation)?,
        (None, None) => right_side::manufactured(&a.matrix)?,
    })
}

/// Writes the solution, if that was asked for.
pub fn write<T: Element>(arguments: &Arguments, x: &Dense<T>) -> Result<(), Failure> {
    // NumPy's users expect a single solution to have one dimension.
    let shape = &[x.rows, x.cols][..if x.cols == 1 { 1 } else { 2 }];
    arguments.out.iter().try_for_each(|out| files::write_array(out, shape, &x.values).blame(out))
}

struct Job<'a> {
    arguments: &'a Arguments,
    context: SparseContext,
}

impl Job<'_> {
    fn solve_whole<T: Element>(&self, triplets: Triplets<T>, b: Option<Given>) -> Result<Outcome, Failure> {
        let a = self.upload(&triplets)?;
        let options = self.arguments.solver.options_for_diagnosis(&triplets);
        let b = right_sides(self.arguments, &self.context, (&a, triplets), b)?;
        let mut solver = self.solver(&a, options)?;
        let x = self.solve(&a, &mut solver, b).blame(&self.arguments.matrix)?;
        self.finish(&a, solver, x)
    }

    /// Solves for the real and imaginary parts of b with real factors, at a quarter of the work of complex ones.
    fn solve_in_parts(&self, triplets: Triplets<f64>, (b, path): Given) -> Result<Outcome, Failure> {
        let a = self.upload(&triplets)?;
        let options = self.arguments.solver.options_for_diagnosis(&triplets);
        drop(triplets);
        let parts = right_side::densified::<Complex64>(b).blame(path)?.into_parts();
        let mut solver = self.solver(&a, options)?;
        let solved = self.solve(&a, &mut solver, parts).map_err(|mut error| {
            if let Error::OutOfRange { col } | Error::Inconsistent { col, .. } = &mut error {
                *col /= 2;
            }
            error
        });
        let x = solved.blame(&self.arguments.matrix)?;
        let mut outcome = self.finish(&a, solver, Dense::from_parts(x))?;
        // Each part of the residual is within the measured error, so its modulus is within √2 times that. The
        // componentwise error needs no such factor, since |A| |x| + |b| grows by at least as much (Minkowski).
        let report = &mut outcome.report;
        report.normwise_backward_error = report.normwise_backward_error.map(|error| SQRT_2 * error);
        Ok(outcome)
    }

    fn upload<T: Element>(&self, a: &Triplets<T>) -> Result<Uploaded<T>, Failure> {
        Uploaded::new(&self.context, a, self.arguments.keep_zeros).blame(&self.arguments.matrix)
    }

    /// A solver that has factorized, or has loaded its factors.
    fn solver<T: Element>(&self, uploaded: &Uploaded<T>, options: Options) -> Result<Solver<T>, Failure> {
        let (matrix, options) = (&self.arguments.matrix, terminal::showing_progress(options));
        let mut solver = Solver::with_options(&self.context, &uploaded.matrix, options).blame(matrix)?;
        match &self.arguments.factors {
            Some(path) => phase("loading the factors", || solver.load_factors(File::open(path)?)).blame(path)?,
            None => uploaded.factorize(&mut solver).blame(matrix)?,
        }
        Ok(solver)
    }

    fn solve<T: Element>(
        &self,
        uploaded: &Uploaded<T>,
        solver: &mut Solver<T>,
        b: Dense<T>,
    ) -> Result<Dense<T>, Error> {
        let a = &uploaded.matrix;
        let (operation, _) = self.arguments.operator();
        let values = phase("solving", || solver.solve_as(operation, Columns::new(&b.values, b.rows, b.cols)))?;
        let rows = if operation == Operation::Plain { a.cols() } else { a.rows() };
        Ok(Dense { rows, cols: b.cols, values })
    }

    /// Saves the report and x before the diagnosis, which may factorize again and so be slow or run out of memory.
    fn finish<T: Element, X: Element>(
        &self,
        Uploaded { matrix: a, entries }: &Uploaded<T>,
        mut solver: Solver<T>,
        x: Dense<X>,
    ) -> Result<Outcome, Failure> {
        let report = solver.report().clone();
        write(self.arguments, &x)?;
        if let Some(out) = &self.arguments.null_space {
            let basis = phase("finding the null space", || solver.null_space_as(self.arguments.operator().0))?;
            files::write_array(out, &[x.rows, basis.len() / x.rows.max(1)], &basis).blame(out)?;
        }
        Ok(Outcome {
            ranks: 1,
            least_norm: self.arguments.solver.least_norm,
            rows: a.rows(),
            cols: a.cols(),
            entries: *entries,
            right_hand_sides: x.cols,
            // Recovery may have replaced the first analysis.
            ordering: solver.analyse()?.ordering().clone(),
            report,
            diagnosis: Diagnosis::of(&mut solver, self.arguments.json),
        })
    }
}
