//! What the values decide before a factorization: its kind, its scaling, and where its pivots are.

use std::sync::Arc;

use rayon::prelude::*;

use super::among_ranks;
use super::curvature::is_indefinite;
use crate::backend::{Values, asymmetry};
use crate::matrix::{Assembled, Pattern, Symmetry};
use crate::numeric::{Element, Kind, allowed_asymmetry, rounding_asymmetry};
use crate::order::{
    Defect, ITEMS_PER_TASK, Pivots, Scaling, balance, check_memory, join, map_in_parallel, rows_in_parallel,
    weigh_diagonal,
};
use crate::progress::Monitor;
use crate::{Error, Result};

/// The choices that depend on the values, and not only on the pattern.
#[derive(Clone)]
pub struct Strategy {
    pub kind: Kind,
    pub pivots: Arc<Pivots>,
    /// `None` without a search for pivots, which needs neither scaling nor matching, and for QR, which scales by itself.
    pub scaling: Option<Arc<Scaling>>,
    /// Whether large entries were matched to the diagonal.
    pub matched: bool,
    /// Where matching showed the matrix to be singular.
    pub defect: Option<Defect>,
}

impl Strategy {
    /// The strategy for the cheapest of `kinds` that these slots may suit, or else for the last. They are either the
    /// current or the uploaded values of `values`.
    pub fn choose<T: Element>(kinds: &[Kind], values: &Values<T>, slots: &[T], monitor: &Monitor) -> Result<Self> {
        if let Some(blocks) = &values.blocks {
            return among_ranks::choose(blocks, kinds, values, slots, monitor);
        }
        let (matrix, pattern) = (values.assembled(), &**values.pattern());
        values.context.on_threads(|| {
            if let Some(slot) = first_not_finite(slots) {
                return Err(not_finite(matrix.given_place(slot)));
            }
            let positive = |k| pattern.find(k, k).is_some_and(|slot| slots[slot].real_part() > 0.0);
            let may_be_definite = || {
                let all_positive = || rows_in_parallel(pattern).all(positive);
                join(pattern.entries(), all_positive, || is_indefinite(pattern, slots)) == (true, false)
            };
            let symmetric = |kind| is_mirrored(kind, matrix) || has_symmetry(kind, pattern, slots);
            let suits = |&kind: &Kind| (kind != Kind::Cholesky || may_be_definite()) && symmetric(kind);
            let (&last, cheaper) = kinds.split_last().expect("every method has a kind");
            let kind = cheaper.iter().copied().find(suits).unwrap_or(last);
            // A cheaper kind has passed the stricter test already.
            let asymmetry = (kind == last && !is_mirrored(kind, matrix))
                .then(|| asymmetry(kind, pattern, slots, allowed_asymmetry::<T>(), f64::max));
            match asymmetry.flatten() {
                Some(slot) => Err(not_symmetric(matrix.given_place(slot))),
                None => Self::scale(kind, pattern, slots, false, monitor),
            }
        })
    }

    /// Scales the current values for a given kind, and matches them if that is needed or forced.
    pub fn new<T: Element>(kind: Kind, values: &Values<T>, force_matching: bool, monitor: &Monitor) -> Result<Self> {
        let (pattern, slots) = (values.pattern(), values.on_host()?);
        match &values.blocks {
            Some(blocks) => among_ranks::scale(blocks, kind, (values, slots), force_matching, monitor),
            None => values.context.on_threads(|| Self::scale(kind, pattern, slots, force_matching, monitor)),
        }
    }

    /// The strategy that takes its pivots from the diagonal and scales nothing.
    pub fn unscaled(kind: Kind) -> Self {
        Self { kind, pivots: Arc::new(Pivots::Diagonal), scaling: None, matched: false, defect: None }
    }

    fn scale<T: Element>(
        kind: Kind,
        pattern: &Pattern,
        slots: &[T],
        matching: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        if matches!(kind, Kind::Cholesky | Kind::Qr) {
            return Ok(Self::unscaled(kind));
        }
        check_memory(pattern)?;
        let mut magnitudes: Vec<f64> = in_parallel(slots).map(|value| value.modulus()).collect();
        if kind == Kind::Lu && !matching {
            weigh_diagonal(pattern, slots, &mut magnitudes)?;
        }
        Self::of_magnitudes(kind, pattern, &magnitudes, matching, monitor)
    }

    /// The strategy for a pivoted kind, given the magnitude of each slot.
    pub(super) fn of_magnitudes(
        kind: Kind,
        pattern: &Pattern,
        magnitudes: &[f64],
        matching: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        let balanced = balance(pattern, magnitudes, kind != Kind::Lu, matching, monitor)?;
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

pub(super) fn first_not_finite<T: Element>(slots: &[T]) -> Option<usize> {
    const PART: usize = 16 * ITEMS_PER_TASK;
    let in_part = |part: usize| {
        let values = &slots[part * PART..slots.len().min((part + 1) * PART)];
        values.iter().position(|value| !value.modulus().is_finite()).map(|at| part * PART + at)
    };
    map_in_parallel(slots.len().div_ceil(PART), 1, in_part).into_iter().flatten().next()
}

fn in_parallel<T: Element>(values: &[T]) -> impl IndexedParallelIterator<Item = &T> {
    values.par_iter().with_min_len(16 * ITEMS_PER_TASK)
}

/// Whether the matrix was given as a triangle that has the symmetry of `kind` whatever its values. A complex Hermitian
/// one does not, since its diagonal need not be real.
fn is_mirrored<T: Element>(kind: Kind, matrix: &Assembled<T>) -> bool {
    match matrix.mirrored {
        Some(Symmetry::Symmetric) => kind == Kind::Symmetric || !T::IS_COMPLEX,
        Some(Symmetry::Hermitian) => !T::IS_COMPLEX,
        _ => false,
    }
}

/// Whether the values have the symmetry that `kind` needs, to within rounding.
pub fn has_symmetry<T: Element>(kind: Kind, pattern: &Pattern, values: &[T]) -> bool {
    asymmetry(kind, pattern, values, rounding_asymmetry::<T>(), f64::min).is_none()
}

/// The error for NaN or infinity at this place of the matrix.
pub fn not_finite((row, col): (usize, usize)) -> Error {
    Error::NotFinite { operand: "matrix", row, col }
}

/// The error for an entry that does not mirror the one across the diagonal.
pub fn not_symmetric((row, col): (usize, usize)) -> Error {
    Error::NotSymmetric { row, col }
}
