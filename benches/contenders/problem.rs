//! A system to solve, and the measure of an answer to it.

use std::path::Path;
use std::time::Instant;

use nalgebra_sparse::{CooMatrix, CscMatrix};
use sparsefront::market::{self, Matrix};
use sparsefront::{Analysis, Complex64, Device, Element, Ordering, SparseContext, Symmetry, Triplets, model};

use super::{MANY, Result};

/// The class decides which method the other solvers are asked for. Ours chooses its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    /// Real, stored as symmetric, and with a positive diagonal.
    Definite,
    Square,
    Rectangular,
}

pub struct Problem {
    pub name: String,
    pub matrix: Matrix,
    pub class: Class,
    /// Both triangles, if the matrix is real.
    pub real: Option<CscMatrix<f64>>,
    /// Our analysis, which supplies an ordering and a count of flops.
    pub analysis: Analysis,
    /// A x for x[i] = 1 + (i mod 7) / 7.
    b: Vec<Complex64>,
}

/// Calls `visit` with each entry of the whole matrix.
fn each_entry(matrix: &Matrix, visit: impl FnMut(usize, usize, Complex64)) {
    fn of<T: Element>(a: &Triplets<T>, mut visit: impl FnMut(usize, usize, Complex64)) {
        for (row, col, value) in a.iter().map(|(row, col, value)| (row, col, value.to_complex())) {
            visit(row, col, value);
            match a.symmetry.filter(|_| row != col) {
                None => {}
                Some(Symmetry::Hermitian) => visit(col, row, value.conj()),
                Some(Symmetry::SkewSymmetric) => visit(col, row, -value),
                Some(_) => visit(col, row, value),
            }
        }
    }
    match matrix {
        Matrix::Real(a) => of(a, visit),
        Matrix::Complex(a) => of(a, visit),
    }
}

/// Reads a file, and prints the reader's speed unless the file is compressed.
fn read(path: &Path) -> Result<Matrix> {
    let (megabytes, start) = (path.metadata()?.len() as f64 / 1e6, Instant::now());
    let matrix = market::read(path)?;
    let speed = megabytes / start.elapsed().as_secs_f64();
    if path.extension().is_none_or(|extension| extension != "gz") {
        eprintln!("{}: {megabytes:.1} MB read at {speed:.0} MB/s", path.display());
    }
    Ok(matrix)
}

impl Problem {
    /// From a Matrix Market file, or else the name of a model problem.
    pub fn new(source: &str) -> Result<Self> {
        let path = Path::new(source);
        let matrix = if path.is_file() { read(path)? } else { model::generate(source)? };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // The name is written into TSV, Markdown and SVG, so it keeps only characters that are safe in all three.
        let name = name.trim_end_matches(".gz").trim_end_matches(".mtx");
        let name = name.replace(|letter: char| !letter.is_alphanumeric() && !"-._".contains(letter), "_");

        let (rows, cols) = (matrix.rows(), matrix.cols());
        let (mut b, mut diagonal) = (vec![Complex64::ZERO; rows], vec![0.0; rows]);
        let mut real = matches!(matrix, Matrix::Real(_)).then(|| CooMatrix::new(rows, cols));
        each_entry(&matrix, |row, col, value| {
            b[row] += value * (1.0 + (col % 7) as f64 / 7.0);
            diagonal[row] += if row == col { value.re } else { 0.0 };
            real.iter_mut().for_each(|real| real.push(row, col, value.re));
        });
        let context = SparseContext::builder().device(Device::Cpu).build()?;
        let (analysis, symmetric) = match &matrix {
            Matrix::Real(a) => (Analysis::new(&context, &context.upload(a)?, &Ordering::Auto)?, a.symmetry.is_some()),
            Matrix::Complex(a) => (Analysis::new(&context, &context.upload(a)?, &Ordering::Auto)?, false),
        };
        let class = match rows == cols {
            true if symmetric && diagonal.iter().all(|&entry| entry > 0.0) => Class::Definite,
            true => Class::Square,
            false => Class::Rectangular,
        };
        Ok(Self { name, matrix, class, real: real.as_ref().map(CscMatrix::from), analysis, b })
    }

    /// [`MANY`] copies of b.
    pub fn right_sides<T: Element>(&self) -> Vec<T> {
        self.b.iter().map(|&b| T::from_complex(b)).collect::<Vec<_>>().repeat(MANY)
    }

    /// ‖b − A x‖ / (‖A‖ ‖x‖ + ‖b‖) in infinity norms.
    pub fn backward_error(&self, x: &[Complex64]) -> f64 {
        let (mut residual, mut sums) = (self.b.clone(), vec![Complex64::ZERO; self.b.len()]);
        each_entry(&self.matrix, |row, col, value| {
            residual[row] -= value * x[col];
            sums[row] += value.norm();
        });
        let norm = |v: &[Complex64]| v.iter().map(|v| v.norm()).max_by(f64::total_cmp).unwrap_or(0.0);
        norm(&residual) / (norm(&sums) * norm(x) + norm(&self.b))
    }
}
