//! Walking up the tree, and assembling each front from its children and from the matrix.

use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{MatMut, MatRef};

use super::dense::{Workers, contiguous, for_each_tile, multiply_tile};
use super::schedule::{Job, TaskSchedule};
use crate::Result;
use crate::cpu::kernels::{Mode, Operand, Part, extend_add};
use crate::cpu::parallel::Shared;
use crate::numeric::Element;
use crate::order::join_if;
use crate::progress::Monitor;
use crate::symbolic::{Entry, PlacedFront, Plan, Strip};

/// Assembling an entry takes about as long as this many multiply-adds of a product. An estimate.
const ASSEMBLY_COST: usize = 32;

/// A panel of up to this many elements is cleared whole, which is faster than a call for each column. An estimate.
const CLEARED_WHOLE: usize = 1 << 13;

/// What one front reads and writes on one side of the factors. A side that is not stored has nothing.
pub struct Side<'a, T> {
    pub children: Children<'a, T>,
    pub panel: &'a mut [T],
    pub block: &'a mut [T],
}

/// The work on one front, given its index.
pub type FrontWork<'a, T> = dyn Fn(usize, [Side<'_, T>; 2], Workers<'_>) + Sync + 'a;

/// Calls `work` on every front of these levels but a border, children first. The second arena may be empty.
pub fn for_each_front<T: Element>(
    (plan, schedule): (&Plan, &TaskSchedule),
    levels: Range<usize>,
    arenas: [&mut [T]; 2],
    monitor: &Monitor,
    work: &FrontWork<'_, T>,
) -> Result<()> {
    let (stored, arenas) = (arenas.each_ref().map(|arena| !arena.is_empty()), arenas.map(Shared::new));
    for level in levels {
        schedule.run_level(level, Job::Factorize, monitor, &|runs, workers| {
            runs.climb::<T>(|fronts, below, mut above| {
                let first_block = plan.layout.places[fronts.start].block;
                for (index, front) in fronts.clone().zip(plan.placed(fronts)) {
                    if plan.is_border(&front) || monitor.check().is_err() {
                        return;
                    }
                    let mut above = above.as_mut().map(|above| above.each_mut().map(|space| &mut space[..]));
                    let sides = [0, 1].map(|side| {
                        if !stored[side] {
                            return Side {
                                children: Children { plan, blocks: &[], origin: 0 },
                                panel: &mut [],
                                block: &mut [],
                            };
                        }
                        let (blocks, origin) = match &below {
                            Some((below, first)) => (&*below[side], plan.layout.places[*first].block),
                            None => {
                                let range = Children::<T>::range(plan, front);
                                // SAFETY: the level before wrote these blocks, and the layout keeps them apart from all
                                // that this level's tasks write.
                                (unsafe { arenas[side].read(range.start, range.len()) }, range.start)
                            }
                        };
                        let block = match &mut above {
                            Some(above) => &mut std::mem::take(&mut above[side])[front.place.block - first_block..],
                            None if front.updates == 0 => &mut [],
                            // SAFETY: a front belongs to one task, and the layout keeps the blocks of a level apart from
                            // each other and from the panels of that level and of all earlier ones.
                            None => unsafe { arenas[side].write(front.place.block, front.block_len()) },
                        };
                        let len = front.place.panel_stride as usize * front.pivots as usize;
                        // SAFETY: as for the block, and no two panels overlap.
                        let panel = unsafe { arenas[side].write(front.place.panel, len) };
                        Side { children: Children { plan, blocks, origin }, panel, block }
                    });
                    work(index, sides, workers);
                }
            })
        })?;
    }
    Ok(())
}

#[inline]
pub fn panel_view<'a, T>(front: PlacedFront<'_>, panel: &'a mut [T]) -> MatMut<'a, T> {
    let (pivots, stride) = (front.pivots as usize, front.place.panel_stride as usize);
    MatMut::from_column_major_slice_with_stride_mut(panel, front.size(), pivots, stride)
}

/// Adds the matrix's entries to a panel.
pub fn add_entries<T: Element>(plan: &Plan, front: PlacedFront<'_>, panel: &mut [T], value: impl Fn(&Entry) -> T) {
    let stride = front.place.panel_stride as usize;
    for (j, column) in front.columns().enumerate() {
        plan.column(column).iter().for_each(|entry| panel[entry.row as usize + j * stride] += value(entry));
    }
}

/// Contribution blocks that include those of a front's children. The first has the offset `origin` in the layout.
pub struct Children<'a, T> {
    pub plan: &'a Plan,
    pub blocks: &'a [T],
    pub origin: usize,
}

impl<T: Element> Children<'_, T> {
    /// The part of the arena that holds the blocks of a front's children.
    pub fn range(plan: &Plan, front: PlacedFront<'_>) -> Range<usize> {
        let blocks =
            plan.placed(front.child_indices()).map(|child| child.place.block..child.place.block + child.block_len());
        blocks.reduce(|first, last| first.start..last.end).unwrap_or_default()
    }

    /// Sets a panel, on and below its diagonal, to the sum of the children.
    pub fn assemble_panel(&self, front: PlacedFront<'_>, panel: &mut [T], workers: Workers<'_>) {
        if panel.len() <= CLEARED_WHOLE {
            panel.fill(T::default());
            return self.add(front, panel_view(front, panel), (0, 0));
        }
        for_each_tile(panel_view(front, panel), Part::Lower(0), ASSEMBLY_COST, workers, &|mut tile, row, col| {
            for j in 0..tile.ncols() {
                let top = (col + j).saturating_sub(row);
                contiguous(tile.rb_mut().get_mut(top.., j..j + 1)).fill(T::default());
            }
            self.add(front, tile, (row, col));
        });
    }

    /// Sets a contribution block to the sum of the children minus L S Rᴴ, given the front's panels of L and of R. S has
    /// the signs of `signs` or, if there are none, is the identity.
    pub fn update_block(
        &self,
        front: PlacedFront<'_>,
        block: &mut [T],
        (left, right, signs): (MatRef<'_, T>, Operand<'_, T>, &[T]),
        workers: Workers<'_>,
    ) {
        let (size, pivots, how) = (front.size(), front.pivots as usize, (Part::Lower(0), Mode::SetNegative));
        let update = |strip: Strip, block: &mut [T], workers: Workers<'_>| {
            let (top, width) = (pivots + strip.columns.start, strip.columns.len());
            let strip = MatMut::from_column_major_slice_with_stride_mut(block, size - top, width, strip.stride);
            let operands = [left.split_at_row(top).1.into(), right.block(top..size, 0..pivots).adjoint()];
            for_each_tile(strip, how.0, pivots + ASSEMBLY_COST, workers, &|mut tile, row, col| {
                multiply_tile(tile.rb_mut(), (row, col), how, (operands, signs), workers.monitor);
                self.add(front, tile, (top + row, top + col));
            });
        };
        for_each_strip(front, 0, block, workers, &update);
    }

    /// Adds the children to a tile, on and below the front's diagonal. The tile starts at this row and column.
    fn add(&self, front: PlacedFront<'_>, mut tile: MatMut<'_, T>, (top, left): (usize, usize)) {
        for child in self.plan.placed(front.child_indices()) {
            let targets = &self.plan.parent_rows[child.update_rows()];
            let before = |end: usize| match end {
                0 => 0,
                _ if end == front.size() => targets.len(),
                _ => targets.partition_point(|&row| (row as usize) < end),
            };
            let cols = before(left)..before(left + tile.ncols());
            let rows = if top == left { cols.start } else { before(top) }..before(top + tile.nrows());
            for strip in child.strips() {
                let (first, stored) =
                    (strip.columns.start, &self.blocks[child.place.block - self.origin + strip.offset..]);
                let cols = cols.start.max(first)..cols.end.min(strip.columns.end);
                let rows = rows.start.max(cols.start)..rows.end;
                if !cols.is_empty() && !rows.is_empty() {
                    let stored = &stored[rows.start - first + (cols.start - first) * strip.stride..];
                    let from =
                        MatRef::from_column_major_slice_with_stride(stored, rows.len(), cols.len(), strip.stride);
                    let part = Part::Lower(0).within(rows.start, cols.start);
                    extend_add(tile.rb_mut(), [top, left], from, part, [&targets[rows], &targets[cols]]);
                }
            }
        }
    }
}

/// Calls `work` in parallel on the strips of a block from `first` on, where `block` starts. Each gets its share of the workers.
fn for_each_strip<T: Element>(
    front: PlacedFront<'_>,
    first: usize,
    block: &mut [T],
    workers: Workers<'_>,
    work: &(dyn Fn(Strip, &mut [T], Workers<'_>) + Sync),
) {
    let mut rest = front.strips().skip(first);
    let Some(strip) = rest.next() else { return };
    let Some(next) = rest.next() else { return work(strip, block, workers) };
    let (own, later) = block.split_at_mut(next.offset - strip.offset);
    let height = |strip: &Strip| (front.updates as usize - strip.columns.start) as f64;
    let share = (height(&next) / height(&strip)).powi(2);
    let part = |share: f64| Workers { pieces: (workers.pieces as f64 * share).ceil() as usize, ..workers };
    join_if(
        workers.pieces > 1,
        || work(strip, own, part(1.0 - share)),
        || for_each_strip(front, first + 1, later, part(share), work),
    );
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::cpu::fronts::pivot_tile::PivotRule;
    use crate::cpu::fronts::schedule::TaskSchedule;
    use crate::cpu::fronts::{cholesky, pivoted};
    use crate::matrix::{Assembled, model};
    use crate::numeric::{Kind, PivotFloor, random};
    use crate::order::{Ordering, Pivots};
    use crate::progress::UNMONITORED;
    use crate::symbolic::{PlacedFront, Plan, Tree, analyse};

    /// The arenas that hold the factors. They start as NaN, so that reading what was never written shows.
    fn factorize(plan: &Plan, kind: Kind, values: &[f64]) -> Vec<Vec<f64>> {
        let [mut left, mut right] = [(); 2].map(|()| vec![f64::NAN; plan.layout.arena]);
        let (fronts, levels) = ((plan, &TaskSchedule::new(plan).unwrap()), 0..plan.levels.len());
        if kind == Kind::Cholesky {
            cholesky::factorize(fronts, levels, values, &mut left, UNMONITORED).unwrap();
            return vec![left];
        }
        let (rule, pivots) =
            (PivotRule { kind, floor: PivotFloor::scaled::<f64>(), negative: &[] }, &mut vec![0.0; plan.size()]);
        pivoted::factorize(fronts, levels, rule, values, [&mut left, &mut right], pivots, UNMONITORED).unwrap();
        vec![left, right]
    }

    fn bits(arena: &[f64], offsets: impl Iterator<Item = usize>) -> Vec<u64> {
        offsets.map(|at| arena[at]).inspect(|value| assert!(value.is_finite())).map(f64::to_bits).collect()
    }

    /// The bits of a panel on and below its diagonal.
    fn panel(front: PlacedFront<'_>, arena: &[f64]) -> Vec<u64> {
        let start = |j: usize| front.place.panel + j * front.place.panel_stride as usize;
        bits(arena, (0..front.pivots as usize).flat_map(|j| start(j) + j..start(j) + front.size()))
    }

    /// The bits of a contribution block on and below its diagonal.
    fn block(front: PlacedFront<'_>, arena: &[f64]) -> Vec<u64> {
        let columns = front.strips().flat_map(|strip| {
            (0..strip.columns.len()).map(move |j| {
                let start = front.place.block + strip.offset + j * strip.stride;
                start + j..start + front.updates as usize - strip.columns.start
            })
        });
        bits(arena, columns.flatten())
    }

    #[test]
    fn a_subtree_factorized_alone_has_the_bits_of_the_whole_tree() {
        let a = Assembled::new((&model::elasticity(13).unwrap()).into()).unwrap();
        let (whole, _) =
            analyse(&a.pattern, &Ordering::NestedDissection.into(), &Pivots::Diagonal, UNMONITORED).unwrap();
        // Seeded, unsymmetric and diagonally dominant. Cholesky reads one entry of each mirror pair.
        let diagonal = |slot| matches!(a.pattern.locate(slot), (row, col) if row == col);
        let values: Vec<f64> =
            (0..a.values.len()).map(|slot| random(slot as u64) + if diagonal(slot) { 100.0 } else { 0.0 }).collect();

        let mut most_strips = 0;
        for kind in [Kind::Cholesky, Kind::Lu] {
            let finished = factorize(&whole, kind, &values);
            for (number, level) in whole.levels.iter().enumerate().take(whole.levels.len() - 1) {
                // Later levels overwrite the blocks of this one, so the whole tree is also run up to here, in the
                // layout that it has when it runs to the end.
                let tree = Arc::new(Tree { levels: whole.levels[..=number].to_vec(), ..Tree::clone(&whole) });
                let stopped = factorize(&Plan { tree, layout: whole.layout.clone() }, kind, &values);
                for root in [level.fronts.start, level.fronts.end - 1] {
                    let (tree, originals) = whole.subtree(root);
                    let part = Plan::new(Arc::new(tree)).unwrap();
                    assert!(part.layout.arena < whole.layout.arena);
                    let top = part.front(originals.len() - 1);
                    most_strips = most_strips.max(top.strips().count());
                    for (side, arena) in factorize(&part, kind, &values).iter().enumerate() {
                        for (front, &original) in part.placed(0..originals.len()).zip(&originals) {
                            assert!(panel(front, arena) == panel(whole.front(original), &finished[side]), "{kind:?}");
                        }
                        assert!(block(top, arena) == block(whole.front(root), &stopped[side]), "{kind:?}");
                    }
                }
            }
        }
        assert!(most_strips > 1, "no root's block was large enough to be cut into strips");
    }
}
