//! Assembling fronts from their children and from the matrix.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::dense::subtract_lower;
use crate::numeric::Element;
use crate::order::in_parallel;
use crate::progress::Monitor;
use crate::symbolic::{Entry, PlacedFront, Plan};

/// The elements of a front that one thread assembles at a time. An estimate: few enough to stay in its cache.
pub const ASSEMBLY_GRAIN: usize = 1 << 16;

/// Splits an arena into the children's blocks, which a level reads, and the panels and the blocks that it writes. Those
/// two slices begin at the level's first front. Without `has_blocks` the arena holds panels only.
pub fn split_arena<'a, T>(
    plan: &'a Plan,
    level: usize,
    arena: &'a mut [T],
    has_blocks: bool,
) -> (Children<'a, T>, [&'a mut [T]; 2]) {
    let blocks =
        |level: Option<usize>| level.filter(|_| has_blocks).map_or(0..0, |at| plan.layout.levels[at].blocks.clone());
    // In a part's plan, the level before one without children belongs to another piece, which has its own arena.
    let has_children = plan.fronts[plan.levels[level].fronts.clone()].iter().any(|front| !front.children.is_empty());
    let (own, previous) = (&plan.layout.levels[level], blocks(has_children.then(|| level - 1)));
    let origin = previous.start;
    let [panels, blocks, below] = arena
        .get_disjoint_mut([own.panels.clone(), blocks(Some(level)), previous])
        .expect("a plan keeps these ranges apart");
    let padding = plan.layout.places[plan.levels[level].fronts.start].panel - own.panels.start;
    (Children { plan, blocks: below, origin }, [&mut panels[padding..], blocks])
}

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

/// The contribution blocks of the level below, which start at `origin` in the arena.
pub struct Children<'a, T> {
    plan: &'a Plan,
    blocks: &'a [T],
    origin: usize,
}

impl<T: Element> Children<'_, T> {
    /// Sets a panel, on and below its diagonal, to the sum of the children and the matrix's entries.
    pub fn assemble_panel(&self, front: PlacedFront<'_>, panel: &mut [T], value: impl Fn(&Entry) -> T) {
        self.assemble(front, 0..front.pivots as usize, panel, 0, front.place.panel_stride as usize);
        add_entries(self.plan, front, panel, value);
    }

    /// Sets a contribution block to the sum of the children minus L Rᴴ, given the front's panels of L and of R.
    pub fn update_block(&self, front: PlacedFront<'_>, block: &mut [T], panels: [MatRef<'_, T>; 2], monitor: &Monitor) {
        for strip in front.strips().take_while(|_| monitor.check().is_ok()) {
            let (top, width) = (front.pivots as usize + strip.columns.start, strip.columns.len());
            let block = &mut block[strip.offset..];
            self.assemble(front, top..top + width, block, top, strip.stride);
            let strip = MatMut::from_column_major_slice_with_stride_mut(block, front.size() - top, width, strip.stride);
            let [left, right] = panels.map(|panel| panel.split_at_row(top).1);
            subtract_lower(strip, left, right, monitor);
        }
    }

    /// Sets some columns of a front to the sum of its children, on and below the diagonal. `to` holds these columns
    /// from the front's row `top` down.
    fn assemble(&self, front: PlacedFront<'_>, columns: Range<usize>, to: &mut [T], top: usize, stride: usize) {
        if columns.len() > 1 && columns.len() * stride > ASSEMBLY_GRAIN {
            let middle = columns.start + columns.len() / 2;
            let (left, right) = to.split_at_mut(columns.len() / 2 * stride);
            in_parallel(
                || self.assemble(front, columns.start..middle, left, top, stride),
                || self.assemble(front, middle..columns.end, right, top, stride),
            );
            return;
        }
        for (j, column) in columns.clone().zip(to.chunks_mut(stride)) {
            column[j - top..front.size() - top].fill(T::default());
        }
        for child in self.plan.placed(front.child_indices()) {
            let rows = &self.plan.parent_rows[child.update_rows()];
            let first_added_to = |column| rows.partition_point(|&row| (row as usize) < column);
            let added = first_added_to(columns.start)..first_added_to(columns.end);
            for strip in child.strips() {
                for j in added.start.max(strip.columns.start)..added.end.min(strip.columns.end) {
                    let diagonal = (j - strip.columns.start) * (strip.stride + 1);
                    let from = &self.blocks[child.place.block - self.origin + strip.offset + diagonal..];
                    let column = &mut to[(rows[j] as usize - columns.start) * stride..];
                    rows[j..].iter().zip(from).for_each(|(&row, &value)| column[row as usize - top] += value);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::cpu::fronts::pivot_tile::PivotRule;
    use crate::cpu::fronts::{cholesky, pivoted};
    use crate::matrix::{Assembled, model};
    use crate::numeric::{Kind, PivotFloor, random};
    use crate::order::{Ordering, Pivots};
    use crate::progress::UNMONITORED;
    use crate::symbolic::{PlacedFront, Plan, Tree, analyse};

    /// The arenas that hold the factors. They start as NaN, so that reading what was never written shows.
    fn factorize(plan: &Plan, kind: Kind, values: &[f64]) -> Vec<Vec<f64>> {
        let [mut left, mut right] = [(); 2].map(|()| vec![f64::NAN; plan.layout.arena]);
        if kind == Kind::Cholesky {
            cholesky::factorize(plan, 0..plan.levels.len(), values, &mut left, UNMONITORED);
            return vec![left];
        }
        let rule = PivotRule { kind, floor: PivotFloor::scaled::<f64>(), negative: &[] };
        pivoted::factorize(
            plan,
            0..plan.levels.len(),
            rule,
            values,
            [&mut left, &mut right],
            &mut vec![0.0; plan.size()],
            UNMONITORED,
        );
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
