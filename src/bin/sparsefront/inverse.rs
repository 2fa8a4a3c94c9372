//! `sparsefront inverse`.

use std::path::PathBuf;

use clap::Args;
use sparsefront::market::{self, Matrix};
use sparsefront::{Element, Error, Places, Report, SparseContext, Triplets};

use super::entries::Entries;
use super::factor::{explicit_solver, open, summarize};
use super::failure::{Blame, Failure};
use super::terminal::phase;
use super::upload::Uploaded;
use super::{SolverArguments, files};

#[derive(Args)]
pub struct Arguments {
    /// The matrix: a Matrix Market, Harwell-Boeing, .npz or .npy file, plain or gzipped
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,
    /// The file for the inverse's entries on the pattern of A, with both triangles. It is gzipped if the name ends in .gz
    #[arg(long, value_name = "Z.mtx")]
    out: PathBuf,
    /// Write only the diagonal, as an array file: for NumPy if the name ends in .npy
    #[arg(long)]
    diagonal: bool,
    #[command(flatten)]
    solver: SolverArguments,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    if !arguments.diagonal && files::is_for_numpy(&arguments.out) {
        return Err(Error::Invalid("a .npy file holds a dense array, so it needs --diagonal".into()))
            .blame(&arguments.out);
    }
    let (context, matrix) = open(&arguments.matrix, &arguments.out, &arguments.solver)?;
    let report = match matrix {
        Matrix::Real(a) => invert(arguments, &context, &a),
        Matrix::Complex(a) => invert(arguments, &context, &a),
    }?;
    summarize(&report, &arguments.out)
}

fn invert<T: Element>(arguments: &Arguments, context: &SparseContext, a: &Triplets<T>) -> Result<Report, Failure> {
    let Arguments { matrix, out, diagonal, .. } = arguments;
    // Stored zeros are part of the pattern that is asked for.
    let uploaded = Uploaded::new(context, a, !diagonal).blame(matrix)?;
    let mut solver = explicit_solver(context, &uploaded, a, &arguments.solver).blame(matrix)?;
    let mut find =
        |places| phase("inverting", || solver.inverse(places)).map_err(|error| uploaded.restate(error)).blame(matrix);
    if *diagonal {
        files::write_array(out, &[a.rows], &find(Places::Diagonal)?).blame(out)?;
    } else {
        // A file's duplicates add up, so each place is written once.
        let places: Vec<_> =
            Entries::new(a).blame(matrix)?.places().map(|(row, col)| (row as usize, col as usize)).collect();
        let mut inverse = Triplets::new(a.rows, a.cols);
        places.iter().zip(find(Places::At(&places))?).for_each(|(&(row, col), value)| inverse.push(row, col, value));
        files::write_text(out, || market::write(out, &inverse)).blame(out)?;
    }
    Ok(solver.report().clone())
}
