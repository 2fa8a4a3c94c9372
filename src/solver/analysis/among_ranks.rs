//! The steps of an analysis that differ when MPI ranks share the matrix. Each gives the same result on all ranks.

use std::sync::Arc;

use super::strategy::{Strategy, first_not_finite, not_finite, not_symmetric};
use crate::Result;
use crate::backend::Values;
use crate::device::SparseContext;
use crate::matrix::{Index, zeroed};
use crate::numeric::{Element, Kind, allowed_asymmetry, rounding_asymmetry};
use crate::order::{
    LargePairs, Ordering, Pivots, Reduced, Request, are_mostly_skew, check_memory, has_outweighed_diagonal, tabulate,
};
use crate::progress::Monitor;
use crate::ranks::RowBlocks;
use crate::symbolic::graph_and_pairs;

/// Scaling and matching see only the leading 16 bits of each magnitude, which give it to 3%. So that is all of an entry
/// that goes to every rank.
const DROPPED_BITS: u32 = 47;

/// As [`Strategy::choose`].
pub fn choose<T: Element>(
    blocks: &RowBlocks,
    kinds: &[Kind],
    values: &Values<T>,
    slots: &[T],
    monitor: &Monitor,
) -> Result<Strategy> {
    if let Some(slot) = blocks.first_slot(values.context.on_threads(|| first_not_finite(slots)))? {
        return Err(not_finite(values.given_place(slot)));
    }
    let (&last, cheaper) = kinds.split_last().expect("every method has a kind");
    let is_positive = values.diagonal(slots)?.iter().all(|entry| entry.real_part() > 0.0);
    let scaled = |kind| scale(blocks, kind, (values, slots), false, monitor);
    for &kind in cheaper.iter().filter(|&&kind| kind != Kind::Cholesky || is_positive) {
        if values.asymmetry(slots, kind, rounding_asymmetry::<T>(), f64::min)?.is_none() {
            return scaled(kind);
        }
    }
    match values.asymmetry(slots, last, allowed_asymmetry::<T>(), f64::max)? {
        Some(slot) => Err(not_symmetric(values.given_place(slot))),
        None => scaled(last),
    }
}

/// As [`Strategy::new`], for this rank's slots.
pub fn scale<T: Element>(
    blocks: &RowBlocks,
    kind: Kind,
    (values, slots): (&Values<T>, &[T]),
    matching: bool,
    monitor: &Monitor,
) -> Result<Strategy> {
    if kind == Kind::Cholesky {
        return Ok(Strategy::unscaled(kind));
    }
    check_memory(&blocks.pattern)?;
    let mut rough: Vec<u16> = zeroed(blocks.pattern.entries())?;
    for (rough, size) in
        rough[blocks.slots_of(blocks.ranks.rank())].iter_mut().zip(slots.iter().map(|value| value.modulus()))
    {
        *rough = ((size.to_bits() >> DROPPED_BITS) as u16).max(u16::from(size > 0.0));
    }
    blocks.complete_slots(&mut rough)?;
    let (context, pattern) = (&values.context, &*blocks.pattern);
    let mut magnitudes =
        context.on_threads(|| tabulate(rough.len(), |slot| f64::from_bits(u64::from(rough[slot]) << DROPPED_BITS)));
    if kind == Kind::Lu && !matching && context.on_threads(|| has_outweighed_diagonal(pattern, &magnitudes)) {
        for (k, weight) in diagonal_weights(blocks, values, slots)?.into_iter().flatten().enumerate() {
            pattern.find(k, k).into_iter().for_each(|slot| magnitudes[slot] *= weight);
        }
    }
    context.on_threads(|| Strategy::of_magnitudes(kind, pattern, &magnitudes, matching, monitor))
}

/// The weights that keep the pivots on the diagonal if the large entries are nearly all skew.
fn diagonal_weights<T: Element>(blocks: &RowBlocks, values: &Values<T>, slots: &[T]) -> Result<Option<Vec<f64>>> {
    let (own, diagonal) = (&**values.pattern(), values.diagonal(slots)?);
    let transposed = blocks.transpose(own, slots)?;
    let mirror = |row, col| transposed.pattern.find(row, col).map_or_else(T::default, |slot| transposed.values[slot]);
    let pairs = values.context.on_threads(|| LargePairs::new(own, slots, |k| diagonal[k], mirror));
    let counts = blocks.ranks.gather("the numbers of large pairs", pairs.counts())?;
    if !are_mostly_skew([0, 1].map(|kind| counts.iter().map(|rank| rank[kind]).sum())) {
        return Ok(None);
    }
    let mut weights = pairs.weights(own.rows)?;
    blocks.reduce(&mut weights, f64::max).map(|()| Some(weights))
}

/// The order by nested dissection, if the request leads to that at once. Every rank finds the first separators, and then
/// follows only the branches that fill its share of the order.
pub fn dissect(
    blocks: &RowBlocks,
    context: &SparseContext,
    (request, pivots): (&Request, &Pivots),
    monitor: &Monitor,
) -> Result<Option<Arc<Vec<Index>>>> {
    let ranks = &blocks.ranks;
    if ranks.size() == 1
        || request.earlier.is_some()
        || !matches!(request.ordering, Ordering::Auto | Ordering::NestedDissection)
    {
        return Ok(None);
    }
    check_memory(&blocks.pattern)?;
    let (graph, pairs) = context.on_threads(|| graph_and_pairs(&blocks.pattern, pivots))?;
    let reduced = context.on_threads(|| Reduced::with_pairs(&graph, pairs))?;
    let mut dissection = context.on_threads(|| reduced.prepare())?;
    if request.ordering == Ordering::Auto && !dissection.is_mesh() {
        return Ok(None);
    }
    let vertices = dissection.vertices();
    let start = move |rank: usize| vertices * rank / ranks.size();
    let share = start(ranks.rank())..start(ranks.rank() + 1);
    let mut order = context.on_threads(|| dissection.order_share(share, request.workload, &false.into(), monitor))?;
    ranks.complete(&mut order, (0..=ranks.size()).map(start))?;
    Ok(Some(context.on_threads(|| reduced.expand(&dissection.with_chains(order))).into()))
}
