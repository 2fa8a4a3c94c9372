//! A whole matrix as sorted entries. Unlike an uploaded one it takes no memory for each row, so any file can have one.

use rayon::prelude::*;
use sparsefront::{Complex64, Element, Error, Memory, Result, Symmetry, Triplets};

/// A row and a column.
pub type Place = (u32, u32);

pub struct Entries {
    pub rows: usize,
    pub cols: usize,
    /// Row by row, with mirror images, and with duplicates summed.
    pub list: Vec<(Place, Complex64)>,
}

impl Entries {
    pub fn new<T: Element>(a: &Triplets<T>) -> Result<Self> {
        let mut list = try_with_capacity(a.values.len() * if a.symmetry.is_some() { 2 } else { 1 })?;
        list.extend(a.iter().map(|(row, col, value)| ((row as u32, col as u32), value.to_complex())));
        sort(&mut list);
        list.dedup_by(|(place, value), (kept, sum)| (place == kept).then(|| *sum += *value).is_some());

        if let Some(symmetry) = a.symmetry {
            for at in 0..list.len() {
                let ((row, col), value) = list[at];
                list.extend((row != col).then(|| ((col, row), mirror(symmetry, value))));
            }
            sort(&mut list);
            if let Some(&[((row, col), _), _]) = list.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(Error::BothTriangles { row: row as usize, col: col as usize });
            }
        }
        Ok(Self { rows: a.rows, cols: a.cols, list })
    }

    pub fn get(&self, place: Place) -> Option<Complex64> {
        self.list.binary_search_by_key(&place, |&(place, _)| place).ok().map(|at| self.list[at].1)
    }

    pub fn places(&self) -> impl Iterator<Item = Place> + Clone {
        self.list.iter().map(|&(place, _)| place)
    }
}

/// Both sorts and both element types share this one instance of rayon's sort, which is large.
fn sort(list: &mut [(Place, Complex64)]) {
    list.par_sort_unstable_by_key(|&(place, _)| place);
}

/// An empty list with capacity for `len` elements, or an error where `Vec::with_capacity` would abort.
pub fn try_with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let (mut list, needed) = (Vec::new(), len.saturating_mul(size_of::<T>()) as u64);
    list.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { memory: Memory::Host, needed, free: None })?;
    Ok(list)
}

/// The entry across the diagonal from one that holds `value`.
pub fn mirror(symmetry: Symmetry, value: Complex64) -> Complex64 {
    match symmetry {
        Symmetry::Hermitian => value.conj(),
        Symmetry::SkewSymmetric => -value,
        _ => value,
    }
}
