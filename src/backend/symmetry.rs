//! Comparing values with their mirror images across the diagonal.

use rayon::prelude::*;

use super::Values;
use crate::Result;
use crate::matrix::Pattern;
use crate::numeric::{Element, Kind, Number};
use crate::order::{Finder, rows_in_parallel};

/// Picks one of two diagonal entries, by their moduli.
type Pick = fn(f64, f64) -> f64;

/// The first slot that differs from its mirror image by more than `tolerance`, relative to itself or to the one of its
/// two diagonal entries that `pick` picks.
pub fn asymmetry<T: Element>(kind: Kind, pattern: &Pattern, values: &[T], tolerance: f64, pick: Pick) -> Option<usize> {
    let in_slot = |slot: Option<usize>| slot.map_or_else(T::default, |slot| values[slot]);
    let image = |finder: &mut Finder, row, col| in_slot(finder.find(col, row));
    first_unlike(kind, (pattern, values), (tolerance, pick), &|k| in_slot(pattern.find(k, k)).widen().modulus(), image)
}

fn first_unlike<T: Element>(
    kind: Kind,
    (pattern, values): (&Pattern, &[T]),
    (tolerance, pick): (f64, Pick),
    diagonal: &(dyn Fn(usize) -> f64 + Sync),
    image: impl Fn(&mut Finder, usize, usize) -> T + Sync,
) -> Option<usize> {
    if matches!(kind, Kind::Lu | Kind::Qr) {
        return None;
    }
    let first_in_row = |finder: &mut Finder, row| {
        let differs = |&(slot, &col): &(usize, &u32)| {
            let (value, col) = (values[slot].widen(), col as usize);
            let difference = (value - kind.mirror(image(finder, row, col).widen())).modulus();
            difference > tolerance * value.modulus() && difference > tolerance * pick(diagonal(row), diagonal(col))
        };
        pattern.slots(row).zip(pattern.row(row)).find(differs).map(|(slot, _)| slot)
    };
    rows_in_parallel(pattern).map_init(|| Finder::new(pattern), first_in_row).find_map_first(|slot| slot)
}

impl<T: Element> Values<T> {
    /// As [`asymmetry`], for the current or the uploaded values, on the context's threads. The slot is one of the whole
    /// pattern.
    pub fn asymmetry(&self, slots: &[T], kind: Kind, tolerance: f64, pick: Pick) -> Result<Option<usize>> {
        let (context, pattern) = (&self.context, &**self.pattern());
        let Some(blocks) = self.blocks.as_ref().filter(|_| kind != Kind::Lu) else {
            return Ok(context.on_threads(|| asymmetry(kind, pattern, slots, tolerance, pick)));
        };
        let (transposed, diagonal) = (blocks.transpose(pattern, slots)?, self.diagonal(slots)?);
        let image = |_: &mut Finder, row, col| {
            transposed.pattern.find(row, col).map_or_else(T::default, |slot| transposed.values[slot])
        };
        blocks.first_slot(
            context.on_threads(|| {
                first_unlike(kind, (pattern, slots), (tolerance, pick), &|k| diagonal[k].modulus(), image)
            }),
        )
    }

    /// The whole diagonal of the current or the uploaded values.
    pub fn diagonal(&self, slots: &[T]) -> Result<Vec<T>> {
        let entry = |k| self.pattern().find(k, k).map_or_else(T::default, |slot| slots[slot]);
        let mut diagonal: Vec<T> = (0..self.matrix.rows()).map(entry).collect();
        self.complete(&mut diagonal).map(|()| diagonal)
    }
}
