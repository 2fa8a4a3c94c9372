//! Selected inversion: the entries of Z = M⁻¹ on the fronts, from the roots down (Takahashi, 1973; Lin et al., 2011).
//!
//! Let subscript 1 stand for some pivots of a front, and 2 for all its later rows. For M = L Rᴴ,
//!
//! ```text
//!   Z₁₂ = −R₁₁⁻ᴴ R₂₁ᴴ Z₂₂        Z₂₁ = −Z₂₂ L₂₁ L₁₁⁻¹        Z₁₁ = R₁₁⁻ᴴ (L₁₁⁻¹ − R₂₁ᴴ Z₂₁)
//! ```
//!
//! and the part of Z₂₂ in the update rows is a submatrix of the parent's Z.

use std::ops::Range;
use std::rc::Rc;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::dense::Workers;
use super::triangular_solve::Sides;
use crate::Result;
use crate::backend::{Selection, Setup};
use crate::cpu::kernels::Operand;
use crate::matrix::zeroed;
use crate::numeric::{Element, Kind, Number, convert};
use crate::order::{Scaling, for_each_in_parallel, split};
use crate::progress::Phase;
use crate::symbolic::{Front, PlacedFront, TILE};

/// Consecutive fronts are inverted side by side until they have this many entries. The tree is walked depth first in
/// such groups, so only those on one path take memory. An estimate.
const GROUP_ENTRIES: usize = 1 << 21;

/// The pivots that are inverted at a time. An estimate: enough for products near their peak rate.
const WIDTH: usize = 4 * TILE;

/// Z on consecutive fronts, each as a whole square.
#[derive(Default)]
struct Group<T> {
    first: usize,
    offsets: Vec<usize>,
    entries: Vec<T>,
}

impl<T: Element> Group<T> {
    fn square(&self, fronts: &[Front], front: usize) -> MatRef<'_, T> {
        let (at, size) = (self.offsets[front - self.first], fronts[front].size());
        MatRef::from_column_major_slice(&self.entries[at..at + size * size], size, size)
    }
}

/// Sets `to` to the selected entries. `sides` are the factors of M, and those of Mᴴ.
pub fn invert<T: Element>(
    setup: &Setup,
    sides: [Sides<'_, T>; 2],
    scaling: Option<&Scaling>,
    selection: &Selection,
    to: &mut [T],
) -> Result<()> {
    let Setup { plan, kind, monitor, .. } = setup;
    monitor.start(Phase::Solving, 2.0 * plan.flops * kind.sides() as f64)?;
    to.fill(T::default());
    let roots = plan.levels.last().map_or(0..0, |level| level.fronts.clone());
    let mut waiting: Vec<(Range<usize>, Rc<Group<T>>)> = vec![(roots, Rc::default())];
    while let Some((fronts, parents)) = waiting.pop().filter(|(fronts, _)| !fronts.is_empty()) {
        let group = Rc::new(invert_group(setup, sides, fronts.clone(), &parents)?);
        let done = fronts.start..fronts.start + group.offsets.len();
        for (front, picks) in done.clone().flat_map(|front| selection.iter().map(move |picks| (front, picks))) {
            let z = group.square(&plan.fronts, front);
            for pick in picks.of_front(front) {
                let value = z[(pick.row as usize, pick.col as usize)];
                let unscale = |Scaling { rows, cols }: &Scaling| {
                    convert(value.widen().scaled(cols[pick.unknown as usize]).scaled(rows[pick.equation as usize]))
                };
                to[pick.to as usize] += picks.twist.apply(scaling.map_or(value, unscale));
            }
        }
        let children = plan.fronts[done.start].child_indices().start..plan.fronts[done.end - 1].child_indices().end;
        let next = [(done.end..fronts.end, parents), (children, group)];
        waiting.extend(next.into_iter().filter(|(fronts, _)| !fronts.is_empty()));
    }
    Ok(())
}

/// Inverts as many of the first of these fronts as make a group.
fn invert_group<T: Element>(
    setup: &Setup,
    sides: [Sides<'_, T>; 2],
    fronts: Range<usize>,
    parents: &Group<T>,
) -> Result<Group<T>> {
    let (plan, mut offsets, mut len) = (&*setup.plan, Vec::new(), 0);
    for front in &plan.fronts[fronts.clone()] {
        offsets.push(len);
        len += front.size().pow(2);
        if len >= GROUP_ENTRIES {
            break;
        }
    }
    let (mut entries, members) = (zeroed(len)?, &plan.fronts[fronts.start..][..offsets.len()]);
    let mut squares = split(&mut entries, members.iter().map(|front| front.size().pow(2)));
    let least = (offsets.len() * (GROUP_ENTRIES / 128) / len).max(1);
    for_each_in_parallel(&mut squares, least, |member, square| {
        let front = plan.front(fronts.start + member);
        let mut z = MatMut::from_column_major_slice_mut(square, front.size(), front.size());
        if let Some(parent) = plan.parent(fronts.start + member) {
            let (above, rows) = (parents.square(&plan.fronts, parent), &plan.parent_rows[front.update_rows()]);
            let block = z.rb_mut().get_mut(front.pivots as usize.., front.pivots as usize..);
            for (column, &col) in block.col_iter_mut().zip(rows) {
                column.iter_mut().zip(rows).for_each(|(z, &row)| *z = above[(row as usize, col as usize)]);
            }
        }
        invert_front(setup, sides, front, z);
    });
    setup.monitor.poll()?;
    Ok(Group { first: fronts.start, offsets, entries })
}

/// Fills the pivots' rows and columns of a front's Z, given the rest.
fn invert_front<T: Element>(setup: &Setup, sides: [Sides<'_, T>; 2], front: PlacedFront<'_>, mut z: MatMut<'_, T>) {
    let (kind, workers, pivots) = (setup.kind, Workers::all(&setup.monitor), front.pivots as usize);
    for start in (0..pivots).step_by(WIDTH).rev() {
        let columns = start..pivots.min(start + WIDTH);
        let (mut z11, mut z12, mut z21, z22) =
            z.rb_mut().get_mut(start.., start..).split_at_mut(columns.len(), columns.len());
        let [panel, of_adjoint] = sides.map(|sides| sides.of(front).columns(columns.clone()));
        let z22 = Operand::from(z22.rb());
        if kind == Kind::Lu {
            panel.backward(z12.rb_mut(), z22, workers);
            // Z₂₁ᴴ is the Z₁₂ of Mᴴ.
            of_adjoint.backward(z21.rb_mut().transpose_mut(), z22.adjoint(), workers);
            faer::zip!(z21.rb_mut()).for_each(|faer::unzip!(z)| *z = z.conjugate());
        } else {
            // The kernels are fastest on right-hand sides with contiguous rows, so Z₁₂ is found in the place of Z₂₁, from
            // the mirror image of Z₂₂, which equals it.
            let mirrored = if kind == Kind::Symmetric { z22.transpose() } else { z22.adjoint() };
            panel.backward(z21.rb_mut().transpose_mut(), mirrored, workers);
            faer::zip!(z12.rb_mut().transpose_mut(), z21.rb_mut())
                .for_each(|faer::unzip!(above, below)| (*above, *below) = (*below, kind.mirror(*below)));
        }
        z11.rb_mut().diagonal_mut().fill(convert(1.0));
        panel.square().forward_square(z11.rb_mut(), workers);
        panel.backward(z11.rb_mut(), z21.rb().into(), workers);
        if kind != Kind::Lu {
            symmetrize(kind, z11);
        }
    }
}

/// Makes the upper triangle the mirror image of the lower, which it is but for rounding.
fn symmetrize<T: Element>(kind: Kind, mut z: MatMut<'_, T>) {
    for col in 0..z.ncols() {
        (0..col).for_each(|row| z[(row, col)] = kind.mirror(z[(col, row)]));
        if kind != Kind::Symmetric {
            z[(col, col)] = convert(z[(col, col)].real_part());
        }
    }
}
