//! Taking the Schur complement out of factors on the CPU. [`Border`] explains the method.

use super::assemble::Children;
use super::dense::Workers;
use crate::Result;
use crate::backend::Border;
use crate::numeric::{Element, Kind, Number};
use crate::order::Scaling;
use crate::progress::UNMONITORED;
use crate::symbolic::Plan;

impl<T: Element> Border<T> {
    /// Puts the couplings into their slots.
    pub fn couple(&self, values: &mut [T], scaling: Option<&Scaling>) -> Result<()> {
        for (at, &value) in self.couplings.iter().zip(self.values.on_host()?) {
            let scale = |s: &Scaling| value.widen().scaled(s.rows[at.row as usize]).scaled(s.cols[at.col as usize]);
            values[at.slot as usize] = scaling.map_or(value, |scaling| T::from_complex(scale(scaling).to_complex()));
        }
        Ok(())
    }

    /// Sets the slots of the couplings to zero again.
    pub(super) fn uncouple(&self, values: &mut [T]) {
        self.couplings.iter().for_each(|at| values[at.slot as usize] = T::default());
    }

    /// Takes the update from a factorization, and the couplings out of it.
    pub(super) fn detach(&mut self, plan: &Plan, kind: Kind, arenas: [&mut [T]; 2], pivots: &mut [T]) -> Result<()> {
        let Some(root) = plan.placed(0..plan.fronts.len()).next_back().filter(|front| plan.is_border(front)) else {
            return Ok(());
        };
        let update = self.update.replace_on_host()?;
        let (size, stride, one) = (plan.border, root.place.panel_stride as usize, T::from_complex(1.0.into()));
        let (blocks, panel) = (Children::<T>::range(plan, root), root.place.panel..root.place.panel + size * stride);
        for (side, arena) in arenas.into_iter().enumerate().filter(|(_, arena)| !arena.is_empty()) {
            if side < kind.sides() {
                let (origin, ranges) = (blocks.start, [blocks.clone(), panel.clone()]);
                let [blocks, panel] = arena.get_disjoint_mut(ranges).expect("a plan keeps these ranges apart");
                Children { plan, blocks, origin }.assemble_panel(root, panel, Workers::all(UNMONITORED));
                for (i, j) in (0..size).flat_map(|j| (j + side..size).map(move |i| (i, j))) {
                    update[j + i * size] = kind.mirror(panel[i + j * stride]);
                    if side == 0 {
                        update[i + j * size] = panel[i + j * stride];
                    }
                }
            }
            for front in plan.placed(0..plan.fronts.len()) {
                let inner = plan.rows[front.update_rows()].partition_point(|&row| row < root.first);
                let top = if plan.is_border(&front) { 0 } else { front.pivots as usize + inner };
                let columns = arena[front.place.panel..].chunks_mut(front.place.panel_stride as usize);
                columns.take(front.pivots as usize).for_each(|column| column[top..front.size()].fill(T::default()));
            }
            (0..size).for_each(|j| arena[root.place.panel + j * (stride + 1)] = one);
        }
        pivots.iter_mut().skip(root.first as usize).for_each(|pivot| *pivot = one);
        self.updated = true;
        Ok(())
    }
}
