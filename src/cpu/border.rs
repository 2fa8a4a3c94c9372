//! A Schur complement as a by-product of factorizing the interior.
//!
//! With I for the interior and B for the border, the solver's matrix is A_II beside an identity, with zeros stored
//! where A_IB and A_BI, the *couplings*, would be. So pivoting, checks and recovery see only A_II. The couplings are
//! in place just while the fronts are factorized, whose last blocks then sum to −A_BI A_II⁻¹ A_IB. Taking the border's
//! rows out of the panels leaves the factors of the solver's own matrix.

use bytemuck::{Pod, Zeroable};

use super::Kind;
use super::assemble::split_arena;
use crate::matrix::{Element, Index, Number};
use crate::order::Scaling;
use crate::symbolic::Plan;

/// Where an entry of A_IB or A_BI is. It mirrors `kernels/border.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Coupling {
    pub slot: Index,
    pub row: Index,
    pub col: Index,
}

/// What goes into a factorization with a border, and what comes out.
pub struct Border<T> {
    pub unknowns: Vec<Index>,
    pub couplings: Vec<Coupling>,
    pub values: Vec<T>,
    /// −A_BI A_II⁻¹ A_IB by columns, if the last factorization left it.
    pub update: Vec<T>,
    pub updated: bool,
}

impl<T: Element> Border<T> {
    /// Puts the couplings into their slots.
    pub fn couple(&self, values: &mut [T], scaling: Option<&Scaling>) {
        for (at, &value) in self.couplings.iter().zip(&self.values) {
            let scale = |s: &Scaling| value.widen().scaled(s.rows[at.row as usize]).scaled(s.cols[at.col as usize]);
            values[at.slot as usize] = scaling.map_or(value, |scaling| T::from_complex(scale(scaling).to_complex()));
        }
    }

    /// Takes the update from a factorization, and the couplings out of it and of the values.
    pub(super) fn detach(
        &mut self,
        plan: &Plan,
        kind: Kind,
        values: &mut [T],
        arenas: [&mut [T]; 2],
        pivots: &mut [T],
    ) {
        self.couplings.iter().for_each(|at| values[at.slot as usize] = T::default());
        let Some(root) = plan.fronts.last().filter(|front| plan.is_border(front)) else { return };
        let (size, stride, one) = (plan.border, root.panel_stride as usize, T::from_complex(1.0.into()));
        let last_level = plan.levels.len() - 1;
        for (side, arena) in arenas.into_iter().enumerate().filter(|(_, arena)| !arena.is_empty()) {
            if side < kind.sides() {
                let (children, [panels, _]) = split_arena(plan, last_level, arena, true);
                let panel = &mut panels[root.panel - plan.fronts[plan.levels[last_level].fronts.start].panel..];
                children.assemble_panel(root, panel, |_| T::default());
                for (i, j) in (0..size).flat_map(|j| (j + side..size).map(move |i| (i, j))) {
                    self.update[j + i * size] = kind.mirror(panel[i + j * stride]);
                    if side == 0 {
                        self.update[i + j * size] = panel[i + j * stride];
                    }
                }
            }
            for front in &plan.fronts {
                let inner = plan.rows[front.update_rows()].partition_point(|&row| row < root.first);
                let top = if plan.is_border(front) { 0 } else { front.pivots as usize + inner };
                for j in 0..front.pivots as usize {
                    arena[front.panel + j * front.panel_stride as usize..][top..front.size()].fill(T::default());
                }
            }
            (0..size).for_each(|j| arena[root.panel + j * (stride + 1)] = one);
        }
        pivots.iter_mut().skip(root.first as usize).for_each(|pivot| *pivot = one);
        self.updated = true;
    }
}
