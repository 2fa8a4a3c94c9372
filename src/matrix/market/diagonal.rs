//! The diagonal of a file with a symmetry. A Hermitian one may have imaginary parts that are only rounding.

use std::collections::BTreeMap;

use super::Entry;
use crate::matrix::{Index, check::diagonal_fault, reserve};
use crate::numeric::rounding_asymmetry;
use crate::{Complex64, Element, Error, Result, Symmetry, Triplets};

/// The entries of a Hermitian diagonal that have an imaginary part: the position of each among all entries, and its line.
#[derive(Default)]
pub struct Diagonal(Vec<(usize, u64)>);

impl Diagonal {
    /// Adds an entry from this line to the matrix, unless it is plainly at odds with the symmetry.
    #[inline]
    pub fn push<T: Element>(&mut self, matrix: &mut Triplets<T>, (row, col, value): Entry, line: u64) -> Result<()> {
        match diagonal_fault(matrix.symmetry.filter(|_| row == col), value) {
            None => {}
            Some(_) if matrix.symmetry == Some(Symmetry::Hermitian) => {
                reserve(&mut self.0, 1)?;
                self.0.push((matrix.values.len(), line));
            }
            Some(fault) => return Err(Error::Format { line, cause: fault.into() }),
        }
        matrix.push(row, col, T::from_complex(value));
        Ok(())
    }

    /// Drops those imaginary parts, provided that each is within rounding of the largest entry in its row.
    pub fn finish<T: Element>(self, matrix: &mut Triplets<T>) -> Result<()> {
        let mut largest: BTreeMap<_, _> = self.0.iter().map(|&(at, _)| (matrix.row_indices[at], 0.0_f64)).collect();
        for (row, col, value) in matrix.iter().take_while(|_| !self.0.is_empty()) {
            [row, col]
                .into_iter()
                .for_each(|k| _ = largest.entry(k as Index).and_modify(|most| *most = most.max(value.modulus())));
        }
        for (at, line) in self.0 {
            let (row, Complex64 { re, im }) = (matrix.row_indices[at], matrix.values[at].to_complex());
            if !(im.is_finite() && im.abs() <= rounding_asymmetry::<f64>() * largest[&row]) {
                let rule = "the diagonal of a Hermitian matrix must have no imaginary part beyond rounding";
                return Err(Error::Format { line, cause: format!("{rule}, but row {} has {im:e}", row + 1) });
            }
            matrix.values[at] = T::from_complex(re.into());
        }
        Ok(())
    }
}
