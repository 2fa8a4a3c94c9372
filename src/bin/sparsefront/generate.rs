//! `sparsefront generate`.

use std::path::PathBuf;

use clap::Args;
use sparsefront::market::{self, Matrix};
use sparsefront::model;

use super::failure::{Blame, Failure};
use super::files;
use super::terminal::{note, phase};

#[derive(Args)]
pub struct Arguments {
    /// FAMILY-SIZE, such as poisson3d-64. The families poisson2d, poisson3d, elasticity and tetrahedra are positive
    /// definite; helmholtz and stokes are symmetric, convection is unsymmetric, and surface is tall
    name: String,
    /// The file to write, gzipped if the name ends in .gz
    #[arg(value_name = "OUT.mtx")]
    out: PathBuf,
}

pub fn run(Arguments { name, out }: &Arguments) -> Result<(), Failure> {
    files::check_output(out, []).blame(out)?;
    let matrix = phase("generating", || model::generate(name))?;
    let write = || match &matrix {
        Matrix::Real(a) => market::write(out, a),
        Matrix::Complex(a) => market::write(out, a),
    };
    files::write_text(out, write).blame(out)?;
    note(format_args!("wrote {name}, {} by {}, to {}", matrix.rows(), matrix.cols(), out.display()));
    Ok(())
}
