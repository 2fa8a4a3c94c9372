//! Refusing a matrix by its size and its number of entries, in memory that does not grow with the rows.

use sparsefront::{Element, Error, Method, Result, Triplets};

/// Fails unless `a` is square, with enough entries for `method` to have a chance.
pub fn check<T: Element>(a: &Triplets<T>, method: Method) -> Result<()> {
    if a.rows != a.cols {
        return Err(Error::NotSquare { rows: a.rows, cols: a.cols });
    }
    if a.values.len() >= a.rows {
        return Ok(());
    }
    if method == Method::Cholesky {
        let diagonal = a.iter().filter(|(row, col, _)| row == col).map(|(row, ..)| row);
        return Err(Error::NotPositiveDefinite { column: first_missing(diagonal) });
    }
    let mirrored = a.iter().filter(|(row, col, _)| a.symmetry.is_some() && row != col).map(|(row, ..)| row);
    match first_missing(a.iter().map(|(_, col, _)| col).chain(mirrored)) {
        unknown if unknown < a.cols => Err(Error::StructurallySingular { unknown }),
        _ => Ok(()),
    }
}

/// The least number that is not among `indices`.
fn first_missing(indices: impl Iterator<Item = usize>) -> usize {
    let mut indices: Vec<_> = indices.collect();
    indices.sort_unstable();
    indices.dedup();
    indices.into_iter().zip(0..).take_while(|(found, wanted)| found == wanted).count()
}
