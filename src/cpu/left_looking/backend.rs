//! The back end for the left-looking LU. Most of its calls take microseconds, so they run on the caller's thread. Only
//! large factors use the context's threads, to be divided into parts and for their solves.

use std::sync::Arc;

use super::layout::{Layout, levels};
use super::parts::{LEAST_PARALLEL_FACTOR, divide};
use super::replay::Replay;
use super::search::reciprocal;
use crate::Result;
use crate::backend::{
    Backend, Border, Findings, Growth, Pass, PivotProduct, Pivoting, Properties, Request, Summary, Values, on_host,
};
use crate::cpu::System;
use crate::cpu::parallel::{Shared, for_each_range, inside_pool};
use crate::cpu::scale::{copy_scaling, row_correction};
use crate::device::{Device, Shape, SparseContext};
use crate::matrix::{Index, Pattern, filled, zeroed};
use crate::numeric::{Element, Kind, Number, Operation, convert, size};
use crate::order::{Scaling, is_odd};
use crate::progress::{Monitor, Phase};
use crate::symbolic::Sequence;

/// Pivots no longer suit the values once a multiplier is larger than this. It is far above what a search allows, so that drifting
/// values seldom cause a new search, and the check of each solve catches the growth that it lets through.
const LARGEST_MULTIPLIER: f64 = 1e5;

/// Where a search has spared larger multipliers, they may grow to this many times its largest. It is the same margin.
const MULTIPLIER_DRIFT: f64 = 1e3;

/// The right-hand sides that share one pass over the steps, whose indices take as much memory as the factors.
pub(super) const SIDE_BY_SIDE: usize = 4;

/// The rows that one thread reorders at a time. An estimate: some tens of microseconds.
const REORDERED_ROWS: usize = 1 << 13;

/// Factors under one sequence of pivots.
pub struct LeftLooking<T> {
    row_order: Vec<Index>,
    order: Vec<Index>,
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
    context: SparseContext,
}

impl<T: Element> LeftLooking<T> {
    /// A back end for a sequence that a search chose for the current values, under the scaling `base`.
    pub fn new(values: &Values<T>, mut sequence: Sequence, base: &Arc<Scaling>, monitor: &Monitor) -> Result<Self> {
        let is_large =
            sequence.lower.entries() + sequence.upper.entries() + sequence.order.len() >= LEAST_PARALLEL_FACTOR;
        let divided = if is_large { values.context.on_threads(|| divide(&mut sequence))? } else { Vec::new() };
        let levels = levels(&sequence)?;
        let (layout, upper) = Layout::new(values.pattern(), &sequence, divided, &levels)?;
        let replay = Replay::new(&sequence, &layout, &upper, &levels)?;
        drop(upper);
        Ok(Self {
            replay,
            context: values.context.clone(),
            row_order: sequence.row_order,
            order: sequence.order,
            base: base.clone(),
            scaling: Scaling::clone(base),
            factors: filled(T::default(), layout.steps().len())?,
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

    /// Whether solves use the context's threads.
    fn is_large(&self) -> bool {
        self.factors.len() >= LEAST_PARALLEL_FACTOR
    }

    fn pass(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let ((b, b_shape), (x, x_shape)) = on_host(b, x)?;
        let (n, columns) = (self.order.len(), measures.len());
        if columns >= SIDE_BY_SIDE && self.work.len() < 2 * n * SIDE_BY_SIDE {
            self.work = zeroed(2 * n * SIDE_BY_SIDE)?;
        }
        if self.residual.len() < n * columns {
            self.residual = zeroed(n * columns)?;
        }
        let mut col = 0;
        while col < columns {
            self.monitor.poll()?;
            let (b, x) = ((b, b_shape), (&mut *x, x_shape));
            col += match columns - col >= SIDE_BY_SIDE {
                true => self.solve_columns::<SIDE_BY_SIDE>(col, (operation, pass), b, x),
                false => self.solve_columns::<1>(col, (operation, pass), b, x),
            };
        }
        if pass == Pass::Unchecked {
            return Ok(());
        }
        let scale = if operation == Operation::Plain { &self.scaling.rows } else { &self.scaling.cols };
        let system = System::new(values.assembled(), values.on_host()?, operation, Some(scale))?;
        let system = if self.is_large() { system } else { system.alone() };
        system.measure_columns((b, b_shape), (x, x_shape), &mut self.residual, measures, &self.monitor)
    }

    /// Makes a pass over `N` columns from `first` on, without the check, and returns their number.
    fn solve_columns<const N: usize>(
        &mut self,
        first: usize,
        (operation, pass): (Operation, Pass),
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
    ) -> usize {
        let (n, transposed, refines) = (self.order.len(), Kind::Lu.orient(operation).exchange, pass == Pass::Refine);
        let grain = if self.is_large() { REORDERED_ROWS } else { n.max(1) };
        // The order and scale of the rows and of the columns, and where their halves of the work space start.
        let rows = (&self.row_order[..], &self.scaling.rows[..n], 0);
        let cols = (&self.order[..], &self.scaling.cols[..n], n);
        let [(b_order, b_scale, b_half), (x_order, x_scale, x_half)] =
            if transposed { [cols, rows] } else { [rows, cols] };
        // Aᴴ x = b is Aᵀ x̄ = b̄.
        let map = |value: T, scale: f64| {
            let value: T = convert(value.widen().scaled(scale));
            if operation == Operation::Adjoint { value.conjugate() } else { value }
        };
        let work = &mut self.work.as_chunks_mut::<N>().0[..2 * n];
        let (b, b_shape) = if refines { (&self.residual[..], Shape::packed(n, b_shape.cols)) } else { (b, b_shape) };
        let (b, shared) =
            (std::array::from_fn::<_, N, _>(|col| &b[b_shape.column(first + col)][..n]), Shared::new(work));
        for_each_range(0..n, grain, &|range| {
            // SAFETY: the ranges do not overlap, and neither do the halves.
            let [given, solved] = [b_half, x_half].map(|half| unsafe { shared.write(half + range.start, range.len()) });
            for (w, &row) in given.iter_mut().zip(&b_order[range]) {
                *w = b.map(|b| map(b[row as usize], b_scale[row as usize]));
            }
            solved.fill([T::default(); N]);
        });
        self.layout.solve(&self.factors, work, transposed);
        let (x, starts) = (Shared::new(x), std::array::from_fn::<_, N, _>(|col| x_shape.column(first + col).start));
        for_each_range(0..n, grain, &|range| {
            for (w, &row) in work[x_half..][range.clone()].iter().zip(&x_order[range]) {
                for (&w, start) in w.iter().zip(starts) {
                    // SAFETY: an order has each row once, and the columns of a shape that has been checked do not overlap.
                    let x = unsafe { &mut x.write(start + row as usize, 1)[0] };
                    *x = if refines { *x } else { T::default() } - map(w, x_scale[row as usize]);
                }
            }
        });
        N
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
        match self.is_large() {
            true => values.context.on_threads(|| inside_pool(true, || self.pass(values, request))),
            false => self.pass(values, request),
        }
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let pivots = self.layout.pivots.iter().map(|&at| -reciprocal(self.factors[at as usize]).to_complex());
        let odd = is_odd(self.row_order.clone()) != is_odd(self.order.clone());
        Ok(PivotProduct::of(pivots).unscaled(&self.scaling).unpermuted(odd))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        copy_scaling(&self.scaling, to);
        Ok(())
    }

    fn growth(&mut self, b: &[T]) -> Option<Growth> {
        let (is_large, work) = (self.is_large(), &mut self.work[..2 * b.len()]);
        work[..b.len()].copy_from_slice(b);
        work[b.len()..].fill(T::default());
        let mut solve = || self.layout.solve(&self.factors, work.as_chunks_mut::<1>().0, false);
        if is_large {
            self.context.on_threads(solve)
        } else {
            solve()
        }
        // As bits, NaN is larger than any number.
        let sizes = work[b.len()..].iter().map(|&z| size(z).to_bits());
        let (largest, &unknown) = sizes.zip(&self.order).max_by_key(|&(size, _)| size).unwrap_or((0, &0));
        Some(Growth { factor: f64::from_bits(largest), unknown: unknown as usize })
    }
}
