//! What the values decide before a factorization: its kind, its scaling, and where its pivots are.

use std::sync::Arc;

use rayon::prelude::*;

use super::{MatrixType, Method, Options, Route};
use crate::matrix::{Assembled, Pattern};
use crate::numeric::{Element, Kind, Number, allowed_asymmetry, rounding_asymmetry};
use crate::order::{Defect, Finder, ITEMS_PER_TASK, Pivots, Scaling, balance, check_memory, rows_in_parallel};
use crate::progress::Monitor;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Strategy {
    pub kind: Kind,
    pub pivots: Arc<Pivots>,
    /// `None` for Cholesky, which needs neither scaling nor matching.
    pub scaling: Option<Arc<Scaling>>,
    pub matched: bool,
    pub defect: Option<Defect>,
}

impl Strategy {
    /// The cheapest of `kinds` that these values may suit, or else the last.
    pub fn choose<T: Element>(kinds: &[Kind], matrix: &Assembled<T>, values: &[T], monitor: &Monitor) -> Result<Self> {
        let pattern = &*matrix.pattern;
        if let Some(slot) = in_parallel(values).position_first(|value| !value.modulus().is_finite()) {
            return Err(not_finite(matrix, slot));
        }
        let positive = |k| pattern.find(k, k).is_some_and(|slot| values[slot].real_part() > 0.0);
        let suits = |&kind: &Kind| {
            (kind != Kind::Cholesky || rows_in_parallel(pattern).all(positive)) && has_symmetry(kind, pattern, values)
        };
        let (&last, cheaper) = kinds.split_last().expect("every method has a kind");
        let kind = cheaper.iter().copied().find(suits).unwrap_or(last);
        // A cheaper kind has passed the stricter test already.
        if kind == last
            && let Some(slot) = asymmetry(kind, pattern, values, allowed_asymmetry::<T>(), f64::max)
        {
            return Err(not_symmetric(matrix, slot));
        }
        Self::new(kind, pattern, values, false, monitor)
    }

    /// Scales for a given kind, and matches if that is needed or forced.
    pub fn new<T: Element>(
        kind: Kind,
        pattern: &Pattern,
        values: &[T],
        force_matching: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        if kind == Kind::Cholesky {
            return Ok(Self { kind, pivots: Arc::new(Pivots::Diagonal), scaling: None, matched: false, defect: None });
        }
        check_memory(pattern)?;
        let magnitudes: Vec<f64> = in_parallel(values).map(|value| value.modulus()).collect();
        let balanced = balance(pattern, &magnitudes, kind != Kind::Lu, force_matching, monitor)?;
        let (pivots, scaling) = (Arc::new(balanced.pivots), Some(Arc::new(balanced.scaling)));
        Ok(Self { kind, pivots, scaling, matched: balanced.matched, defect: balanced.defect })
    }

    /// Fails if matching showed the matrix to be singular.
    pub fn regular(self) -> Result<Self> {
        match self.defect {
            Some(Defect { unknown, structural: true }) => Err(Error::StructurallySingular { unknown }),
            Some(Defect { unknown, .. }) => Err(Error::Singular { unknown }),
            None => Ok(self),
        }
    }
}

fn in_parallel<T: Element>(values: &[T]) -> impl IndexedParallelIterator<Item = &T> {
    values.par_iter().with_min_len(16 * ITEMS_PER_TASK)
}

/// The kinds that the options allow, the cheapest first.
pub fn allowed_kinds<T: Element>(options: &Options) -> &'static [Kind] {
    use Kind::*;
    match (options.method, options.matrix_type) {
        _ if options.route == Route::LeftLooking => &[Lu],
        _ if options.engine == crate::Engine::Cusolver => &[Cholesky],
        (Method::Cholesky, _) | (Method::Auto, MatrixType::PositiveDefinite) => &[Cholesky],
        (Method::Lu, _) | (Method::Auto, MatrixType::General) => &[Lu],
        (Method::Auto, MatrixType::Unknown) if T::IS_COMPLEX => &[Cholesky, Hermitian, Symmetric, Lu],
        (Method::Auto, MatrixType::Unknown) => &[Cholesky, Hermitian, Lu],
        (_, MatrixType::Symmetric) if T::IS_COMPLEX => &[Symmetric],
        (_, MatrixType::Unknown | MatrixType::General) if T::IS_COMPLEX => &[Hermitian, Symmetric],
        _ => &[Hermitian],
    }
}

/// Whether the values have the symmetry that `kind` needs, to within rounding.
pub fn has_symmetry<T: Element>(kind: Kind, pattern: &Pattern, values: &[T]) -> bool {
    asymmetry(kind, pattern, values, rounding_asymmetry::<T>(), f64::min).is_none()
}

/// The first slot that differs from its mirror image by more than `tolerance`, relative to itself or to the one of its
/// two diagonal entries that `pick` picks.
pub fn asymmetry<T: Element>(
    kind: Kind,
    pattern: &Pattern,
    values: &[T],
    tolerance: f64,
    pick: fn(f64, f64) -> f64,
) -> Option<usize> {
    if kind == Kind::Lu {
        return None;
    }
    let in_slot = |slot: Option<usize>| slot.map_or_else(T::Wide::default, |slot| values[slot].widen());
    let diagonal = |k| in_slot(pattern.find(k, k)).modulus();
    let first_in_row = |finder: &mut Finder, row| {
        let differs = |&(slot, &col): &(usize, &u32)| {
            let (value, col) = (values[slot].widen(), col as usize);
            let difference = (value - kind.mirror(in_slot(finder.find(col, row)))).modulus();
            difference > tolerance * value.modulus() && difference > tolerance * pick(diagonal(row), diagonal(col))
        };
        pattern.slots(row).zip(pattern.row(row)).find(differs).map(|(slot, _)| slot)
    };
    rows_in_parallel(pattern).map_init(|| Finder::new(pattern), first_in_row).find_map_first(|slot| slot)
}

pub fn not_finite<T: Element>(matrix: &Assembled<T>, slot: usize) -> Error {
    let (row, col) = matrix.given_place(slot);
    Error::NotFinite { operand: "matrix", row, col }
}

pub fn not_symmetric<T: Element>(matrix: &Assembled<T>, slot: usize) -> Error {
    let (row, col) = matrix.given_place(slot);
    Error::NotSymmetric { row, col }
}
