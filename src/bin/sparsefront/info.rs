//! `sparsefront info`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;
use sparsefront::market::{self, Field, Matrix};
use sparsefront::{Element, Error, Symmetry, Triplets};

use crate::failure::{Blame, Failure};
use crate::terminal;

#[derive(Args)]
pub struct Arguments {
    /// A Matrix Market file, plain or gzipped
    #[arg(value_name = "A.mtx")]
    matrix: PathBuf,
    /// Print one JSON object instead of the summary
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let (matrix, field) =
        terminal::phase("reading", || market::read_with_field(&arguments.matrix)).blame(&arguments.matrix)?;
    match matrix {
        Matrix::Real(a) => describe(&a, field, arguments),
        Matrix::Complex(a) => describe(&a, field, arguments),
    }
}

fn describe<T: Element>(a: &Triplets<T>, field: Field, arguments: &Arguments) -> Result<(), Failure> {
    let entries = terminal::phase("counting", || count_entries(a)).blame(&arguments.matrix)?;
    let symmetry = match a.symmetry {
        None => "general",
        Some(Symmetry::Hermitian) => "hermitian",
        Some(Symmetry::SkewSymmetric) => "skew-symmetric",
        Some(_) => "symmetric",
    };
    let (rows, cols, stored) = (a.rows, a.cols, a.values.len());
    if arguments.json {
        return terminal::print(json!({
            "rows": rows,
            "cols": cols,
            "entries": entries,
            "stored_entries": stored,
            "field": field.to_string(),
            "symmetry": symmetry,
        }));
    }
    terminal::print_summary(&[
        ("rows", rows.to_string()),
        ("cols", cols.to_string()),
        ("entries", format!("{entries} ({stored} in the file)")),
        ("field", field.to_string()),
        ("symmetry", symmetry.into()),
    ])
}

/// The entries after mirroring and summing duplicates. Uploading would count them too, but allocates for every row.
fn count_entries<T: Element>(a: &Triplets<T>) -> Result<usize, Error> {
    let mut places: Vec<_> = a.row_indices.iter().copied().zip(a.col_indices.iter().copied()).collect();
    if a.symmetry.is_none() {
        places.sort_unstable();
        places.dedup();
        return Ok(places.len());
    }
    // An entry and its mirror image end up side by side.
    places.sort_unstable_by_key(|&(row, col)| (row.min(col), row.max(col), row));
    places.dedup();
    match places.windows(2).find(|pair| pair[0] == (pair[1].1, pair[1].0)) {
        Some(pair) => Err(Error::BothTriangles { row: pair[0].0 as usize, col: pair[0].1 as usize }),
        None => Ok(places.len() + places.iter().filter(|(row, col)| row != col).count()),
    }
}
