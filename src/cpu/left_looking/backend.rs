//! Everything that one solver holds on the left-looking route. It all runs on the caller's thread.

use std::sync::Arc;

use super::layout::{Layout, levels};
use super::replay::Replay;
use super::search::reciprocal;
use crate::Result;
use crate::backend::{Findings, Pass};
use crate::cpu::System;
use crate::cpu::scale::row_correction;
use crate::device::Shape;
use crate::matrix::{Assembled, Index, filled};
use crate::numeric::{Element, Kind, Maxima, Number, Operation, size};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Sequence;

/// Pivots are stale once a multiplier is larger than this. It is far above what a search allows, so that drifting
/// values seldom cause one, and the check of each solve catches the growth that it lets through.
const LARGEST_MULTIPLIER: f64 = 1e5;

/// Factors under one sequence of pivots.
pub struct Circuit<T> {
    matrix: Arc<Assembled<T>>,
    row_order: Vec<Index>,
    order: Vec<Index>,
    layout: Layout,
    replay: Replay,
    /// The scaling of the values that chose the pivots. Each factorization corrects its rows.
    base: Arc<Scaling>,
    pub scaling: Scaling,
    pub values: Vec<T>,
    factors: Vec<T>,
    /// Whether the current values are those that chose the pivots.
    pub searched: bool,
    work: Vec<T>,
    residual: Vec<T>,
}

impl<T: Element> Circuit<T> {
    /// An engine with the values, slot by slot, that chose this sequence under this scaling.
    pub fn new(matrix: &Arc<Assembled<T>>, values: &[T], base: &Arc<Scaling>, sequence: &Sequence) -> Result<Self> {
        let (levels, zeros) = (levels(sequence)?, |len| filled(T::default(), len));
        let layout = Layout::new(&matrix.pattern, sequence, &levels)?;
        let mut own = zeros(values.len())?;
        own.copy_from_slice(values);
        Ok(Self {
            matrix: matrix.clone(),
            row_order: sequence.row_order.clone(),
            order: sequence.order.clone(),
            replay: Replay::new(sequence, &layout, &levels)?,
            base: base.clone(),
            scaling: Scaling::clone(base),
            values: own,
            factors: zeros(layout.steps.len())?,
            searched: true,
            work: zeros(2 * levels.len())?,
            residual: Vec::new(),
            layout,
        })
    }

    /// Takes values in the caller's order.
    pub fn set_values(&mut self, given: &[T]) {
        self.matrix.gather_part(given, 0, &mut self.values);
        self.searched = false;
    }

    /// Replays the pivots. A breakdown means that they do not serve these values. It finds the size of the weakest
    /// pivot, but not its column. If it is stopped, the findings mean nothing.
    pub fn factorize(&mut self, monitor: &Monitor) -> Findings {
        if !self.load() {
            let slot = self.values.iter().position(|value| !value.modulus().is_finite());
            if let Some(slot) = slot {
                return Findings { not_finite: Some(slot as Index), ..Findings::default() };
            }
        }
        let extremes = self.replay.run(&self.layout, &mut self.factors, &mut self.work, monitor);
        // A search sums in another order, so where all its candidates were rounding noise their ratios differ here.
        let limit = if self.searched { f64::MAX } else { LARGEST_MULTIPLIER };
        if extremes.multiplier <= limit && extremes.reciprocal_pivot.is_finite() {
            return Findings { weakest: Some((extremes.reciprocal_pivot.recip(), 0)), ..Findings::default() };
        }
        let zero = self.layout.pivots.iter().position(|&at| !size(self.factors[at as usize]).is_finite());
        Findings { breakdown: Some(zero.unwrap_or(0) as Index), ..Findings::default() }
    }

    /// Scales the values into their places in the factors, and says whether all were finite.
    fn load(&mut self) -> bool {
        let (pattern, Scaling { rows, cols }) = (&*self.matrix.pattern, &*self.base);
        let (factors, mut overall) = (&mut self.factors[..], 0);
        factors.fill(T::default());
        for ((ends, &base), scale) in pattern.offsets.windows(2).zip(rows).zip(&mut self.scaling.rows) {
            let slots = ends[0] as usize..ends[1] as usize;
            let entries = || self.values[slots.clone()].iter().zip(&pattern.indices[slots.clone()]);
            let sizes = entries().map(|(&value, &col)| (size(value) * base * cols[col as usize]).to_bits());
            let largest = sizes.fold(0, u64::max);
            overall = overall.max(largest);
            let corrected = base * row_correction(f64::from_bits(largest));
            *scale = corrected;
            for ((&value, &col), &place) in entries().zip(&self.layout.places[slots.clone()]) {
                factors[place as usize] = narrow(value.widen().scaled(corrected).scaled(cols[col as usize]));
            }
        }
        f64::from_bits(overall).is_finite()
    }

    /// One pass over as many columns as there are `measures`.
    pub fn solve(
        &mut self,
        (operation, pass): (Operation, Pass),
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        measures: &mut [Maxima],
        monitor: &Monitor,
    ) -> Result<()> {
        let (n, orientation) = (self.order.len(), Kind::Lu.orient(operation));
        if self.residual.len() < n * measures.len() {
            self.residual = filled(T::default(), n * measures.len())?;
        }
        // The order and scale of the rows and of the columns, and their halves of the work space.
        let rows = (&self.row_order[..], &self.scaling.rows[..], 0..n);
        let cols = (&self.order[..], &self.scaling.cols[..], n..2 * n);
        let [(b_order, b_scale, b_half), (x_order, x_scale, x_half)] =
            if orientation.exchange { [cols, rows] } else { [rows, cols] };
        // Aᴴ x = b is Aᵀ x̄ = b̄.
        let map = |value: T, scale: f64| {
            let value: T = narrow(value.widen().scaled(scale));
            if operation == Operation::Adjoint { value.conjugate() } else { value }
        };
        let system = System::new(&self.matrix, &self.values, operation, Some(b_scale))?;
        for (col, measures) in measures.iter_mut().enumerate() {
            monitor.poll()?;
            let (b, x) = (&b[b_shape.column(col)], &mut x[x_shape.column(col)]);
            let residual = &mut self.residual[col * n..][..n];
            let from = if pass == Pass::Refine { &*residual } else { b };
            for (w, &row) in self.work[b_half.clone()].iter_mut().zip(b_order) {
                *w = map(from[row as usize], b_scale[row as usize]);
            }
            self.work[x_half.clone()].fill(T::default());
            self.layout.solve(&self.factors, &mut self.work, orientation.exchange);
            if pass != Pass::Refine {
                x.fill(T::default());
            }
            for (&w, &row) in self.work[x_half.clone()].iter().zip(x_order) {
                x[row as usize] -= map(w, x_scale[row as usize]);
            }
            if pass != Pass::Unchecked {
                *measures = system.measure_alone(b, x, residual);
            }
        }
        Ok(())
    }

    /// ‖B⁻¹ b‖ for the scaled and permuted matrix B, or NaN, and the unknown where it is reached.
    pub fn amplify(&mut self, b: &[T]) -> (f64, usize) {
        self.work[..b.len()].copy_from_slice(b);
        self.work[b.len()..].fill(T::default());
        self.layout.solve(&self.factors, &mut self.work, false);
        let sizes = self.work[b.len()..].iter().map(|&z| size(z).to_bits());
        let (largest, &unknown) = sizes.zip(&self.order).max_by_key(|&(size, _)| size).unwrap_or((0, &0));
        (f64::from_bits(largest), unknown as usize)
    }

    /// The pivots in the order of elimination.
    pub fn pivots(&self) -> Vec<T> {
        self.layout.pivots.iter().map(|&at| -reciprocal(self.factors[at as usize])).collect()
    }

    /// The entries of L and U, with the diagonal once, and those above the blocks.
    pub fn entries(&self) -> u64 {
        self.factors.len() as u64
    }

    pub fn bytes(&self) -> u64 {
        let elements = self.values.len() + self.factors.len() + self.work.len() + self.residual.len();
        let maps = 2 * self.order.len() * (size_of::<Index>() + size_of::<f64>());
        (elements * size_of::<T>() + maps + self.layout.bytes() + self.replay.bytes()) as u64
    }
}

#[inline]
fn narrow<T: Element>(value: T::Wide) -> T {
    T::from_complex(value.to_complex())
}
