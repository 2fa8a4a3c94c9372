//! Moves factors between the host's form and the GPU's.
//!
//! The two differ only on and above the diagonal of each panel, where a GPU keeps the inverses of wider blocks.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, Par};

use super::tables::Tables;
use crate::Result;
use crate::backend::HostPanels;
use crate::matrix::zeroed;
use crate::numeric::{Element, Kind, convert};
use crate::order::{Scaling, for_each_in_parallel, split};
use crate::symbolic::{FRONTS_PER_TASK, PlacedFront, Plan, TILE};

/// The places of the diagonal entries of all panels, in the order of elimination.
fn diagonal(plan: &Plan) -> impl Iterator<Item = usize> {
    plan.placed(0..plan.fronts.len()).flat_map(|front| {
        (0..front.pivots as usize).map(move |j| front.place.panel + j * (front.place.panel_stride as usize + 1))
    })
}

pub fn download<T: Element>(plan: &Plan, tables: &Tables<T>) -> Result<HostPanels<T>> {
    let side = |side: usize| {
        let mut panels = zeroed(if side < tables.kind.sides() { plan.layout.panels_end() } else { 0 })?;
        tables.arena.read_at(side * tables.right, &mut panels).map(|()| panels)
    };
    let (mut left, mut pivots): (Vec<T>, _) = (side(0)?, tables.pivots.to_vec()?);
    if tables.kind == Kind::Cholesky {
        diagonal(plan).zip(pivots.drain(..)).for_each(|(at, pivot)| left[at] = convert(pivot.real_part().sqrt()));
    }
    let scaling = match tables.scaled.as_ref().map(|scaled| &scaled.scales) {
        Some([rows, cols]) => Some(Scaling { rows: rows.to_vec()?, cols: cols.to_vec()? }),
        None => None,
    };
    Ok(HostPanels { left: left.into(), right: side(1)?.into(), pivots, scaling })
}

/// Uploads factors, with the inverses of their diagonal blocks of this many columns.
pub fn upload<T: Element>(plan: &Plan, tables: &mut Tables<T>, panels: &HostPanels<T>, width: usize) -> Result<()> {
    let (kind, end) = (tables.kind, plan.layout.panels_end());
    let mut arena = zeroed(end)?;
    for (side, stored) in [&panels.left, &panels.right].into_iter().enumerate().take(kind.sides()) {
        let starts: Vec<_> = plan.layout.places.iter().map(|place| place.panel).chain([end]).collect();
        let mut parts = split(&mut arena, starts.windows(2).map(|pair| pair[1] - pair[0]));
        for_each_in_parallel(&mut parts, FRONTS_PER_TASK / 8, |index, panel| {
            let (front, pivots) = (plan.front(index), plan.fronts[index].pivots as usize);
            panel.copy_from_slice(&stored[starts[index]..starts[index + 1]]);
            for first in (0..pivots).step_by(width) {
                let inverse = block_inverse(panels, kind, side, front, first..pivots.min(first + width));
                for (col, column) in inverse.col_iter().enumerate() {
                    let rows = if kind == Kind::Cholesky { col + 1 } else { (col + 1).next_multiple_of(TILE) };
                    let to = &mut panel[first + (first + col) * front.place.panel_stride as usize..];
                    to.iter_mut().zip(column.iter()).take(rows).for_each(|(to, &value)| *to = value);
                }
            }
        });
        tables.arena.write_at(side * tables.right, &arena)?;
    }
    if kind == Kind::Cholesky {
        tables.pivots.write(&diagonal(plan).map(|at| panels.left[at] * panels.left[at]).collect::<Vec<_>>())?;
    } else {
        tables.pivots.write(&panels.pivots)?;
    }
    let Some((scaled, scaling)) = tables.scaled.as_mut().zip(panels.scaling.as_ref()) else { return Ok(()) };
    scaled.scales[0].write(&scaling.rows)?;
    scaled.scales[1].write(&scaling.cols)
}

/// inverse(R)ᴴ for a diagonal block of a front, or on side 1 inverse(L)ᴴ.
fn block_inverse<T: Element>(
    panels: &HostPanels<T>,
    kind: Kind,
    side: usize,
    front: PlacedFront<'_>,
    block: Range<usize>,
) -> Mat<T> {
    let (size, entry) = (block.len(), |side, i, j| panels.entry(kind, side, front, (block.start + i, block.start + j)));
    let adjoint =
        Mat::from_fn(size, size, |i, j| if i <= j { entry(1 - side, j, i).conjugate() } else { T::default() });
    let mut inverse = Mat::zeros(size, size);
    if kind == Kind::Cholesky {
        invert_upper_triangular(inverse.rb_mut(), adjoint.rb(), Par::Seq);
        return inverse;
    }
    // Back substitution by rows of tiles, whose own inverses are stored.
    for top in (0..size).step_by(TILE).rev() {
        let (end, one) = (size.min(top + TILE), convert::<f64, T>(1.0));
        let tile = Mat::from_fn(end - top, end - top, |i, j| entry(side, top + i, top + j));
        let mut product = Mat::zeros(end - top, size - end);
        matmul(
            product.rb_mut(),
            Accum::Replace,
            adjoint.get(top..end, end..),
            inverse.get(end.., end..),
            one,
            Par::Seq,
        );
        matmul(inverse.get_mut(top..end, end..), Accum::Replace, tile.rb(), product.rb(), -one, Par::Seq);
        inverse.get_mut(top..end, top..end).copy_from(tile);
    }
    inverse
}
