//! From the caller's entries to sorted rows of the whole matrix, and the map that repeats this for new values.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::merging::merge;
use super::{Index, MatrixView, Pattern, Symmetry, Transposed, filled, held, try_with_capacity, zeroed};
use crate::Result;
use crate::numeric::Element;

/// The bit that marks a source as the mirror image, across the diagonal, of the caller's entry.
pub const MIRRORED: Index = 1 << 31;

/// The slots that one thread gathers at a time. Fewer are not worth sharing between threads. An estimate.
const GATHER_GRAIN: usize = 1 << 15;

/// Which of the caller's entries add up to each slot.
#[derive(Debug, Clone)]
pub struct Gather {
    /// Where each slot's part of `sources` starts, followed by the number of sources.
    pub offsets: Vec<Index>,
    /// Positions in the caller's values, ascending within a slot, with the top bit set for a mirror image.
    pub sources: Vec<Index>,
    pub symmetry: Symmetry,
}

/// A validated matrix on the host.
#[derive(Debug)]
pub struct Assembled<T> {
    pub pattern: Arc<Pattern>,
    pub values: Vec<T>,
    /// The number of values that the caller gave.
    pub given: usize,
    /// `None` if the caller's entries are the slots, in order.
    pub gather: Option<Gather>,
    /// The symmetry by which one triangle was made from the other, if the caller gave only one.
    pub mirrored: Option<Symmetry>,
    transposed: OnceLock<Transposed>,
    places: OnceLock<Vec<[Index; 2]>>,
}

impl<T: Element> Assembled<T> {
    pub fn new(view: MatrixView<'_, T>) -> Result<Self> {
        let (mut coordinates, mut nonzeros) = (view.coordinates()?, Vec::new());
        if view.drops_zeros {
            for list in [&mut coordinates.rows, &mut coordinates.cols] {
                let mut values = view.values.iter();
                list.retain(|_| values.next() != Some(&T::default()));
                list.shrink_to_fit();
            }
            nonzeros = try_with_capacity(coordinates.rows.len())?;
            nonzeros.extend(view.values.iter().filter(|&&value| value != T::default()));
        }
        let kept = if view.drops_zeros { &nonzeros } else { view.values };
        let (pattern, gather) = merge(view.shape, coordinates, view.symmetry)?;
        let (given, mut values) = (kept.len(), zeroed(pattern.entries())?);
        let (pattern, mirrored) = (Arc::new(pattern), view.symmetry);
        let matrix = Self { mirrored, ..Self::from_parts(pattern, Vec::new(), given, gather) };
        matrix.gather_values(kept, &mut values);
        Ok(Self { values, ..matrix })
    }

    /// A matrix of zeros, whose entries are the slots of a pattern.
    pub fn zeros(pattern: &Arc<Pattern>) -> Result<Self> {
        let (given, values) = (pattern.entries(), filled(T::default(), pattern.entries())?);
        Ok(Self::from_parts(pattern.clone(), values, given, None))
    }

    /// The same pattern with other values, slot by slot.
    pub fn with_values(&self, values: Vec<T>) -> Self {
        Self::from_parts(self.pattern.clone(), values, self.given, self.gather.clone())
    }

    /// A matrix that is not known to be a triangle's image.
    pub fn from_parts(pattern: Arc<Pattern>, values: Vec<T>, given: usize, gather: Option<Gather>) -> Self {
        Self { pattern, values, given, gather, mirrored: None, transposed: OnceLock::new(), places: OnceLock::new() }
    }

    /// The row and the column of each of the caller's entries, made on first use. The column is marked as [`MIRRORED`] if
    /// the entry has a mirror image.
    pub fn places(&self) -> Result<&[[Index; 2]]> {
        if let Some(places) = self.places.get() {
            return Ok(places);
        }
        let mut places: Vec<[Index; 2]> = zeroed(self.given)?;
        for row in 0..self.pattern.rows {
            for (slot, &col) in self.pattern.slots(row).zip(self.pattern.row(row)) {
                let own = [slot as Index];
                let of_slot = |map: &'_ Gather| map.offsets[slot] as usize..map.offsets[slot + 1] as usize;
                for &source in self.gather.as_ref().map_or(&own[..], |map| &map.sources[of_slot(map)]) {
                    let place = &mut places[(source & !MIRRORED) as usize];
                    *place = if source & MIRRORED == 0 {
                        [row as Index, col | place[1]]
                    } else {
                        [place[0], place[1] | MIRRORED]
                    };
                }
            }
        }
        Ok(self.places.get_or_init(|| places))
    }

    /// The bytes of host memory held, not counting what is made on first use.
    pub fn bytes(&self) -> u64 {
        let gather = self.gather.as_ref().map_or(0, |gather| held(&gather.offsets) + held(&gather.sources));
        self.pattern.bytes() + held(&self.values) + gather
    }

    /// Sums values that are in the caller's order into their slots.
    pub fn gather_values(&self, given: &[T], slots: &mut [T]) {
        let parts = slots.par_chunks_mut(GATHER_GRAIN).enumerate();
        parts.for_each(|(chunk, slots)| self.gather_part(given, chunk * GATHER_GRAIN, slots));
    }

    /// As [`Self::gather_values`], but only for the slots from `first` on, and on the calling thread.
    pub fn gather_part(&self, given: &[T], first: usize, slots: &mut [T]) {
        let Some(gather) = &self.gather else { return slots.copy_from_slice(&given[first..][..slots.len()]) };
        for (slot, bounds) in slots.iter_mut().zip(gather.offsets[first..].windows(2)) {
            *slot = T::default();
            for &source in &gather.sources[bounds[0] as usize..bounds[1] as usize] {
                let value = given[(source & !MIRRORED) as usize];
                *slot += if source & MIRRORED == 0 { value } else { gather.symmetry.mirror(value) };
            }
        }
    }

    /// Writes values from their slots back into the caller's order. `given` must start as zeros. Of the caller's
    /// entries that share a slot, the first gets the slot's whole value.
    pub fn spread_values(&self, slots: &[T], given: &mut [T]) {
        let Some(gather) = &self.gather else { return given[..slots.len()].copy_from_slice(slots) };
        let firsts = gather.offsets.iter().zip(slots).map(|(&at, &value)| (gather.sources[at as usize], value));
        firsts.filter(|(source, _)| source & MIRRORED == 0).for_each(|(source, value)| given[source as usize] = value);
    }

    /// The row and column under which the caller gave a slot, which for one triangle may be across the diagonal.
    pub fn given_place(&self, slot: usize) -> (usize, usize) {
        let (row, col) = self.pattern.locate(slot);
        let mirrored = self.gather.as_ref().is_some_and(|g| g.sources[g.offsets[slot] as usize] & MIRRORED != 0);
        if mirrored { (col, row) } else { (row, col) }
    }

    /// The pattern of the transpose, made on first use.
    pub fn transposed(&self) -> Result<&Transposed> {
        match self.transposed.get() {
            Some(transposed) => Ok(transposed),
            None => self.pattern.transposed().map(|made| self.transposed.get_or_init(|| made)),
        }
    }
}
