//! The back end for the left-looking LU. Its calls take microseconds, so they all run on the caller's thread.

use std::sync::Arc;

use super::layout::{Layout, levels};
use super::replay::Replay;
use super::search::reciprocal;
use crate::Result;
use crate::backend::{
    Backend, Border, Findings, Growth, Pass, PivotProduct, Pivoting, Properties, Request, Summary, Values, on_host,
};
use crate::cpu::System;
use crate::cpu::scale::{copy_scaling, row_correction};
use crate::device::Device;
use crate::matrix::{Index, Pattern, filled};
use crate::numeric::{Element, Kind, Number, Operation, convert, size};
use crate::order::{Scaling, is_odd};
use crate::progress::{Monitor, Phase};
use crate::symbolic::Sequence;

/// Pivots no longer suit the values once a multiplier is larger than this. It is far above what a search allows, so that drifting
/// values seldom cause a new search, and the check of each solve catches the growth that it lets through.
const LARGEST_MULTIPLIER: f64 = 1e5;

/// Where a search has spared larger multipliers, they may grow to this many times its largest. It is the same margin.
const MULTIPLIER_DRIFT: f64 = 1e3;

/// Factors under one sequence of pivots.
pub struct LeftLooking<T> {
    row_order: Vec<Index>,
    order: Vec<Index>,
    /// Whether those orders change the sign of the determinant.
    odd: bool,
    layout: Layout,
    replay: Replay,
    /// The scaling of the values that chose the pivots. Each factorization corrects its rows, which gives `scaling`.
    base: Arc<Scaling>,
    scaling: Scaling,
    factors: Vec<T>,
    /// The version of the values that chose the pivots.
    searched_version: u64,
    pivoting: Pivoting,
    /// The largest multiplier with which replayed pivots still suit the values.
    multiplier_limit: f64,
    work: Vec<T>,
    residual: Vec<T>,
    monitor: Monitor,
}

impl<T: Element> LeftLooking<T> {
    /// A back end for a sequence that a search chose for the current values, under the scaling `base`.
    pub fn new(values: &Values<T>, sequence: Sequence, base: &Arc<Scaling>, monitor: &Monitor) -> Result<Self> {
        let levels = levels(&sequence)?;
        let layout = Layout::new(values.pattern(), &sequence, &levels)?;
        Ok(Self {
            replay: Replay::new(&sequence, &layout, &levels)?,
            odd: is_odd(sequence.row_order.clone()) != is_odd(sequence.order.clone()),
            row_order: sequence.row_order,
            order: sequence.order,
            base: base.clone(),
            scaling: Scaling::clone(base),
            factors: filled(T::default(), layout.steps.len())?,
            searched_version: values.version(),
            pivoting: Pivoting::Searched,
            multiplier_limit: LARGEST_MULTIPLIER,
            work: filled(T::default(), 2 * levels.len())?,
            residual: Vec::new(),
            monitor: monitor.clone(),
            layout,
        })
    }

    /// Replays the pivots. A breakdown means that they do not suit these values. It finds the size of the weakest
    /// pivot, but not its column. If it is cancelled, the findings mean nothing.
    fn replay(&mut self, pattern: &Pattern, values: &[T]) -> Findings {
        if !self.load(pattern, values)
            && let Some(slot) = values.iter().position(|value| !value.modulus().is_finite())
        {
            return Findings { not_finite: Some(slot as Index), ..Findings::default() };
        }
        let extremes = self.replay.run(&self.layout, &mut self.factors, &mut self.work, &self.monitor);
        // A search sums in another order, so where all its candidates were rounding noise their ratios differ here.
        if self.pivoting == Pivoting::Searched {
            self.multiplier_limit = LARGEST_MULTIPLIER.max(MULTIPLIER_DRIFT * extremes.multiplier).min(f64::MAX);
        }
        if extremes.multiplier <= self.multiplier_limit && extremes.reciprocal_pivot.is_finite() {
            return Findings { weakest: Some((extremes.reciprocal_pivot.recip(), 0)), ..Findings::default() };
        }
        let zero = self.layout.pivots.iter().position(|&at| !size(self.factors[at as usize]).is_finite());
        Findings { breakdown: Some(self.order[zero.unwrap_or(0)]), ..Findings::default() }
    }

    /// Scales the values into their places in the factors, and says whether all were finite.
    fn load(&mut self, pattern: &Pattern, values: &[T]) -> bool {
        let Scaling { rows, cols } = &*self.base;
        let (factors, mut overall) = (&mut self.factors[..], 0);
        factors.fill(T::default());
        for ((ends, &base), scale) in pattern.offsets.windows(2).zip(rows).zip(&mut self.scaling.rows) {
            let slots = ends[0] as usize..ends[1] as usize;
            let entries = || values[slots.clone()].iter().zip(&pattern.indices[slots.clone()]);
            let sizes = entries().map(|(&value, &col)| (size(value) * base * cols[col as usize]).to_bits());
            let largest = sizes.fold(0, u64::max);
            overall = overall.max(largest);
            let corrected = base * row_correction(f64::from_bits(largest));
            *scale = corrected;
            for ((&value, &col), &place) in entries().zip(&self.layout.places[slots.clone()]) {
                factors[place as usize] = convert(value.widen().scaled(corrected).scaled(cols[col as usize]));
            }
        }
        f64::from_bits(overall).is_finite()
    }
}

impl<T: Element> Backend<T> for LeftLooking<T> {
    fn properties(&self) -> Properties {
        Properties { kind: Kind::Lu, pivoting: self.pivoting, single_precision: false, device: Device::Cpu }
    }

    fn summary(&self) -> Summary {
        let elements = self.factors.len() + self.work.len() + self.residual.len();
        let maps = 2 * self.order.len() * (size_of::<Index>() + size_of::<f64>());
        let bytes = (elements * size_of::<T>() + maps + self.layout.bytes()) as u64 + self.replay.bytes();
        // The factors include the entries above the diagonal blocks.
        Summary { factor_entries: self.factors.len() as u64, bytes, ..Summary::default() }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        self.pivoting = if values.version() == self.searched_version { Pivoting::Searched } else { Pivoting::Replayed };
        self.monitor.start(Phase::Factorizing, self.factors.len() as f64)?;
        let findings = self.replay(values.pattern(), values.on_host()?);
        Ok(self.monitor.finish(Phase::Factorizing).map(|()| findings)?)
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let ((b, b_shape), (x, x_shape)) = on_host(b, x)?;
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
            let value: T = convert(value.widen().scaled(scale));
            if operation == Operation::Adjoint { value.conjugate() } else { value }
        };
        let system = System::new(values.assembled(), values.on_host()?, operation, Some(b_scale))?;
        for (col, measures) in measures.iter_mut().enumerate() {
            self.monitor.poll()?;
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

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let pivots = self.layout.pivots.iter().map(|&at| -reciprocal(self.factors[at as usize]).to_complex());
        Ok(PivotProduct::of(pivots).unscaled(&self.scaling).unpermuted(self.odd))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        copy_scaling(&self.scaling, to);
        Ok(())
    }

    fn growth(&mut self, b: &[T]) -> Option<Growth> {
        self.work[..b.len()].copy_from_slice(b);
        self.work[b.len()..].fill(T::default());
        self.layout.solve(&self.factors, &mut self.work, false);
        // As bits, NaN is larger than any number.
        let sizes = self.work[b.len()..].iter().map(|&z| size(z).to_bits());
        let (largest, &unknown) = sizes.zip(&self.order).max_by_key(|&(size, _)| size).unwrap_or((0, &0));
        Some(Growth { factor: f64::from_bits(largest), unknown: unknown as usize })
    }
}
