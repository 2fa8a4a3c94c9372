//! The factors as sparse matrices on the host.

use std::ops::Range;

use faer::linalg::triangular_inverse::invert_unit_lower_triangular;
use faer::{Mat, Par};
use num_complex::Complex64;

use super::Factor;
use super::halves::{Frame, Piece};
use super::pivoting::Block;
use crate::backend::HostPanels;
use crate::matrix::{Triplets, check_size};
use crate::numeric::{Element, Kind};
use crate::order::positions;
use crate::solver::Core;
use crate::symbolic::{PlacedFront, Plan, TILE};
use crate::{Result, cpu, ensure};

impl<T: Element> Core<T> {
    pub(super) fn factor(&mut self, factor: Factor) -> Result<Triplets<T>> {
        if self.policy.kinds == [Kind::Qr] {
            return self.factor_of_qr(factor);
        }
        self.require_explicit("exporting a factor")?;
        let (frame, plan, kind) = (self.frame()?, self.explicit_plan(), self.evidence.factors.kind);
        let side = match factor {
            Factor::RowScaling => return Ok(frame.matrix((Piece::Scaling(0), false))),
            Factor::ColumnScaling => return Ok(frame.matrix((Piece::Scaling(1), false))),
            Factor::RowPermutation => return Ok(frame.matrix((Piece::Permutation(0), false))),
            Factor::ColumnPermutation => return Ok(frame.matrix((Piece::Permutation(1), false))),
            Factor::Diagonal => {
                let mut pivots = Triplets::new(plan.size(), plan.size());
                let blocks = frame.tiles[0].roots.times(&frame.tiles[1].roots.adjoint());
                blocks.entries().for_each(|(row, col, value)| pivots.push(row, col, T::from_complex(value)));
                return Ok(pivots);
            }
            Factor::Lower | Factor::Left => 0,
            Factor::Upper | Factor::Right => 1,
        };
        check_size("the number of entries in the factor", plan.factor_entries as usize)?;
        let panels = self.with_panels(|panels| panels.read())?;
        Export { plan: &plan, kind, side, frame: &frame, panels: &panels }
            .run(matches!(factor, Factor::Left | Factor::Right))
    }

    /// R is unique but for the signs of its rows, so it is made on the host, where it is going.
    fn factor_of_qr(&mut self, factor: Factor) -> Result<Triplets<T>> {
        let known = matches!(factor, Factor::Upper | Factor::ColumnPermutation);
        ensure!(known, "QR has only the factors Upper and ColumnPermutation, not {factor:?}");
        self.factorize()?;
        let plan = self.plan()?.qr().expect("the method is QR").clone();
        ensure!(!plan.short, "R is not triangular, since the pattern of the matrix makes its rank deficient");
        ensure!(
            plan.stretching.is_none(),
            "R would be dense, since the matrix has dense rows, which the solver treats apart"
        );
        if factor == Factor::Upper {
            self.report.factorizations += 1;
            let (slots, monitor) = (self.values.on_host()?, &self.options().monitor);
            return self.values.context.on_threads(|| cpu::qr::triangle(&plan, slots, monitor));
        }
        let mut permutation = Triplets::new(plan.cols(), plan.cols());
        plan.order
            .iter()
            .enumerate()
            .for_each(|(k, &col)| permutation.push(k, col as usize, T::from_complex(Complex64::ONE)));
        Ok(permutation)
    }
}

/// The back end's left factor (side 0) or its right one, of which U and `Right` are adjoints.
struct Export<'a, T> {
    plan: &'a Plan,
    kind: Kind,
    side: usize,
    frame: &'a Frame,
    panels: &'a HostPanels<T>,
}

impl<T: Element> Export<'_, T> {
    /// The triangle or, if `whole`, the half with its pivots, its permutation and its scaling. Zeros are left out.
    fn run(&self, whole: bool) -> Result<Triplets<T>> {
        let Self { plan, side, frame, .. } = *self;
        let (tiles, mut matrix) = (&frame.tiles[side], Triplets::new(plan.size(), plan.size()));
        matrix.reserve(plan.factor_entries as usize)?;
        let (pivot_of_row, inverse_roots) = (positions(&tiles.rows), tiles.roots.inverse());
        let mut push = |pivot: usize, col: usize, value: Complex64| {
            let line = frame.lines[side][pivot] as usize;
            let (row, value) = if whole { (line, value / frame.scales[side][line]) } else { (pivot, value) };
            match side {
                _ if value == Complex64::ZERO => {}
                0 => matrix.push(row, col, T::from_complex(value)),
                _ => matrix.push(col, row, T::from_complex(value.conj())),
            }
        };
        for front in plan.placed(0..plan.fronts.len()) {
            let (first, pivots) = (front.first as usize, front.pivots as usize);
            let rows: Vec<_> =
                front.columns().chain(plan.rows[front.update_rows()].iter().map(|&row| row as usize)).collect();
            for tile in (0..pivots).step_by(TILE).map(|top| top..pivots.min(top + TILE)) {
                let [from, to] =
                    [tile.start, tile.end].map(|end| tiles.roots.0.partition_point(|block| block.first < first + end));
                let (roots, inverses, origin) =
                    (&tiles.roots.0[from..to], &inverse_roots.0[from..to], first + tile.start);
                let top = self.triangle(front, tile.clone(), roots);
                let top = if whole { times_blocks(&top, roots, origin) } else { top };
                let below = |row, col| {
                    self.panels.entry(self.kind, side, front, (tile.end + row, tile.start + col)).to_complex()
                };
                let below = Mat::from_fn(front.size() - tile.end, tile.len(), below);
                let below = if whole { below } else { times_blocks(&below, inverses, origin) };
                for col in 0..tile.len() {
                    (0..tile.len()).for_each(|row| push(origin + row, origin + col, top[(row, col)]));
                    for (&row, &value) in rows[tile.end..].iter().zip(below.col(col).iter()) {
                        push(pivot_of_row[row] as usize, origin + col, value);
                    }
                }
            }
        }
        Ok(matrix)
    }

    /// A diagonal tile of the triangle, in the order of its pivots.
    fn triangle(&self, front: PlacedFront<'_>, tile: Range<usize>, roots: &[Block]) -> Mat<Complex64> {
        let (size, origin) = (tile.len(), front.first as usize + tile.start);
        let stored = |side, row, col| {
            self.panels.entry(self.kind, side, front, (tile.start + row, tile.start + col)).to_complex()
        };
        if self.kind == Kind::Cholesky {
            return Mat::from_fn(size, size, |row, col| if row >= col { stored(0, row, col) } else { Complex64::ZERO });
        }
        // The other side's tile holds the adjoint of (Q L E)⁻¹, and L⁻¹ is E times that inverse times Q.
        let rows = &self.frame.tiles[self.side].rows[origin..];
        let mut unit = Mat::<Complex64>::identity(size, size);
        for block in roots {
            let top = block.first - origin;
            for (row, col) in (0..block.order).flat_map(|row| (0..top).map(move |col| (row, col))) {
                let inverse = |step: usize| stored(1 - self.side, rows[col] as usize - origin, top + step).conj();
                unit[(top + row, col)] = (0..block.order).map(|step| block.entries[row][step] * inverse(step)).sum();
            }
        }
        let mut triangle = Mat::identity(size, size);
        invert_unit_lower_triangular(triangle.as_mut(), unit.as_ref(), Par::Seq);
        triangle
    }
}

/// Columns times a block diagonal matrix, whose first block is at `origin`.
fn times_blocks(columns: &Mat<Complex64>, blocks: &[Block], origin: usize) -> Mat<Complex64> {
    let mut product = Mat::zeros(columns.nrows(), columns.ncols());
    for block in blocks {
        let first = block.first - origin;
        for (col, row) in (0..block.order).flat_map(|col| (0..columns.nrows()).map(move |row| (col, row))) {
            product[(row, first + col)] =
                (0..block.order).map(|k| columns[(row, first + k)] * block.entries[k][col]).sum();
        }
    }
    product
}
