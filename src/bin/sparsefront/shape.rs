//! Refusing a matrix by its size and its number of entries, in memory that does not grow with the rows.

use sparsefront::{Element, Error, Method, Result, Triplets};

/// The most rows, and the most columns, beyond those that the entries could fill. QR accepts empty rows and columns,
/// but they take memory although they take no space in the file.
const MOST_EMPTY: u64 = 1 << 20;

/// Whether the solver will take QR from the start.
pub fn takes_qr(method: Method, rows: usize, cols: usize) -> bool {
    method == Method::Qr || (method == Method::Auto && rows != cols)
}

/// Fails unless `a` has a shape and enough entries for `method` to have a chance.
pub fn check<T: Element>(a: &Triplets<T>, method: Method) -> Result<()> {
    check_backed(a, method, [0, 0])
}

/// As [`check`], where the values of a right-hand side stand behind this many of the rows and of the columns.
pub fn check_backed<T: Element>(a: &Triplets<T>, method: Method, backed: [usize; 2]) -> Result<()> {
    if takes_qr(method, a.rows, a.cols) {
        let reached = a.values.len() * if a.symmetry.is_some() { 2 } else { 1 };
        let empty = a.rows.saturating_sub(reached + backed[0]).max(a.cols.saturating_sub(reached + backed[1]));
        let (what, size) = ("the number of empty rows or columns", empty as u64);
        return if size <= MOST_EMPTY { Ok(()) } else { Err(Error::TooLarge { what, size, limit: MOST_EMPTY }) };
    }
    if a.rows != a.cols {
        return Err(Error::NotSquare { rows: a.rows, cols: a.cols });
    }
    if a.values.len() >= a.rows {
        return Ok(());
    }
    if method == Method::Cholesky {
        let diagonal = a.iter().filter(|(row, col, _)| row == col).map(|(row, ..)| row);
        return Err(Error::NotPositiveDefinite { col: first_missing(diagonal) });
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
