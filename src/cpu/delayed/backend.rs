//! The back end for threshold pivoting, which also serves singular matrices.

use super::Delayed;
use super::null_space::subtract_projection;
use super::solve::Side;
use crate::backend::{
    Backend, Border, Findings, NullPivots, Pass, PivotOrder, PivotProduct, Pivoting, Properties, Request, Setup,
    Summary, Values, on_host,
};
use crate::cpu::System;
use crate::cpu::check::infinity_norm;
use crate::cpu::fronts::inspect::inspect_values;
use crate::cpu::scale::{Scaled, copy_scaling};
use crate::device::Device;
use crate::matrix::{Index, Pattern, filled, held};
use crate::numeric::{Element, Number, Operation, Orientation, convert, norm};
use crate::order::Scaling;
use crate::{Error, Result, ensure};

/// The most factorizations that are made to bring hidden null vectors to light. Each shows one.
const MOST_HIDDEN: usize = 8;

/// The most steps that spread a residual in one pass. Refinement goes on from what they leave.
const SPREADING_STEPS: usize = 30;

/// The most steps that take the null vectors out of one x.
const LEAST_NORM_STEPS: usize = 2000;

/// A multifrontal factorization with delayed pivots, on the context's threads. The setup must have a scaling.
pub struct ThresholdFronts<T> {
    setup: Setup,
    scaled: Scaled<T>,
    /// They are allocated by each factorization.
    factors: Option<Delayed<T>>,
    null_pivots: NullPivots,
    least_norm: bool,
    /// One column in the plan's numbering.
    column: Vec<T>,
    /// The packed residuals of the last pass.
    residual: Vec<T>,
}

/// How a vector for one side of the factors corresponds to the caller's.
#[derive(Clone, Copy)]
struct Mapping<'a> {
    side: Side,
    order: &'a [Index],
    scales: &'a [f64],
    conjugate: bool,
}

impl<'a> Mapping<'a> {
    /// The mappings of b and of x.
    fn pair(setup: &'a Setup, scaling: &'a Scaling, Orientation { exchange, conjugate }: Orientation) -> [Self; 2] {
        let rows = Self { side: Side::Left, order: &setup.plan.row_order, scales: &scaling.rows, conjugate };
        let cols = Self { side: Side::Right, order: &setup.plan.order, scales: &scaling.cols, conjugate };
        if exchange { [cols, rows] } else { [rows, cols] }
    }

    fn apply<T: Element>(self, index: Index, value: T) -> T {
        let value: T = convert(value.widen().scaled(self.scales[index as usize]));
        if self.conjugate { value.conjugate() } else { value }
    }

    /// A weight for each place, from the caller's index and its scale. They are then brought to between `least` and 1.
    fn weights(self, least: f64, weight: impl Fn(usize, f64) -> f64) -> Vec<f64> {
        let mut weights: Vec<f64> = self.order.iter().map(|&k| weight(k as usize, self.scales[k as usize])).collect();
        let most = weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        weights.iter_mut().for_each(|weight| *weight = (*weight / most).max(least));
        weights
    }
}

impl<T: Element> ThresholdFronts<T> {
    /// Factors for a matrix with this many slots. With `least_norm`, dropped pivots give the x of least norm.
    pub fn new(setup: &Setup, slots: usize, null_pivots: NullPivots, least_norm: bool) -> Result<Self> {
        let scaled = Scaled::new(setup.scaling.as_ref().expect("threshold pivoting is scaled"), slots)?;
        let (setup, column) = (setup.clone(), filled(T::default(), setup.plan.size())?);
        Ok(Self { setup, scaled, factors: None, null_pivots, least_norm, column, residual: Vec::new() })
    }

    fn factorize_slots(&mut self, pattern: &Pattern, values: &[T]) -> Result<Findings> {
        let Setup { plan, kind, monitor, .. } = &self.setup;
        let inspected = inspect_values(plan, *kind, values);
        if inspected.not_finite.or(inspected.not_symmetric).is_some() {
            return Ok(inspected);
        }
        self.scaled.update(pattern, values, *kind);
        let [rows, cols] = self.weights(pattern)?;
        let mut postponed = Vec::new();
        let factors = loop {
            self.factors = None;
            let factors = self.factors.insert(Delayed::new(plan, &self.scaled.values, *kind, &postponed, monitor)?);
            if self.null_pivots == NullPivots::Keep {
                break factors;
            }
            factors.treat_null_pivots([&rows, &cols], self.null_pivots)?;
            let looks = self.null_pivots == NullPivots::Drop && postponed.len() < MOST_HIDDEN;
            let hidden = looks.then(|| factors.find_hidden_null_vector([&rows, &cols])).transpose()?.flatten();
            match hidden.map(|[row, col]| [if kind.sides() == 1 { col } else { row } as Index, col as Index]) {
                Some(place) if !postponed.contains(&place) => postponed.push(place),
                _ => break factors,
            }
        };

        let (pivots, nullity) = (factors.pivots(), factors.nullity());
        let zero = pivots.iter().position(|&pivot| pivot == T::default()).filter(|_| nullity == 0);
        let norm = rows.iter().chain(&cols).fold(f64::MIN_POSITIVE, |most, root| most.max(root * root));
        let findings = Findings {
            inexact: inspected.inexact,
            breakdown: zero.map(|column| column as Index),
            // L and R are bounded, so any growth shows in the pivots.
            growth: infinity_norm(pivots) / norm,
            nullity,
            ..Findings::of_pivots(pivots, 0.0)
        };
        Ok(findings.renumbered(&plan.order))
    }

    /// The square roots of the sums of the scaled moduli in each row and in each column, in the plan's numbering.
    fn weights(&self, pattern: &Pattern) -> Result<[Vec<f64>; 2]> {
        let (mut rows, mut cols) = (filled(0.0, pattern.rows)?, filled(0.0, pattern.cols)?);
        for (row, sum) in rows.iter_mut().enumerate() {
            for (&col, value) in pattern.row(row).iter().zip(&self.scaled.values[pattern.slots(row)]) {
                *sum += value.modulus();
                cols[col as usize] += value.modulus();
            }
        }
        let roots = |order: &[Index], sums: Vec<f64>| order.iter().map(|&k| sums[k as usize].sqrt()).collect();
        Ok([roots(&self.setup.plan.row_order, rows), roots(&self.setup.plan.order, cols)])
    }

    fn pass(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let (((b, b_shape), (x, x_shape)), n) = (on_host(b, x)?, self.column.len());
        if self.residual.len() < n * measures.len() {
            self.residual = filled(T::default(), n * measures.len())?;
        }
        let (orientation, monitor) = (self.setup.kind.orient(operation), &self.setup.monitor);
        let [inward, outward] = Mapping::pair(&self.setup, &self.scaled.scaling, orientation);
        let system = System::new(values.assembled(), values.on_host()?, operation, Some(inward.scales))?;
        let (factors, column) = (self.factors.as_mut().expect("it has factorized"), &mut self.column);
        let dropped = self.null_pivots == NullPivots::Drop && factors.nullity() > 0;
        let rescale = |column: &mut [T], weights: &[f64], power: i32| {
            column.iter_mut().zip(weights).for_each(|(z, weight)| *z = convert(z.widen().scaled(weight.powi(power))));
        };
        for (col, measures) in measures.iter_mut().enumerate() {
            monitor.poll()?;
            let (b, x) = (&b[b_shape.column(col)], &mut x[x_shape.column(col)]);
            let residual = &mut self.residual[col * n..][..n];
            let from = if pass == Pass::Refine { &*residual } else { b };
            column.iter_mut().zip(inward.order).for_each(|(to, &row)| *to = inward.apply(row, from[row as usize]));
            let mut imbalance = if pass == Pass::Refine { measures.imbalance } else { 0.0 };
            if pass == Pass::First && factors.nullity() > 0 {
                let left_over = infinity_norm(&factors.restrict(inward.side, &mut column.clone()));
                imbalance = left_over / infinity_norm(column).max(f64::MIN_POSITIVE);
            }
            if pass == Pass::Refine && dropped {
                // The rounding errors of b would all stay in the rows of the null pivots. This shares them out among
                // all the rows, in proportion to the size of their terms.
                let terms = |row| system.row(row).map(|(j, a)| a.modulus() * x[j].modulus()).sum::<f64>();
                let weights = inward.weights(T::EPSILON, |row, scale| scale * (terms(row) + b[row].modulus()));
                rescale(column, &weights, -1);
                factors.project(inward.side, &weights, column, SPREADING_STEPS, monitor)?;
                rescale(column, &weights, 1);
            }
            factors.solve(column, orientation.exchange);
            if dropped && self.least_norm {
                let weights = outward.weights(f64::MIN_POSITIVE, |_, scale| scale);
                rescale(column, &weights, 1);
                let residual = factors.project(outward.side, &weights, column, LEAST_NORM_STEPS, monitor)?;
                let tolerance = T::EPSILON.powf(0.75);
                let converged = residual <= tolerance;
                ensure!(converged, Error::NotConverged { steps: LEAST_NORM_STEPS, residual, tolerance });
                rescale(column, &weights, -1);
            }
            for (&solved, &unknown) in column.iter().zip(outward.order) {
                let x = &mut x[unknown as usize];
                *x = outward.apply(unknown, solved) + if pass == Pass::Refine { *x } else { T::default() };
            }
            if pass != Pass::Unchecked {
                *measures = system.measure(b, x, residual);
                measures.imbalance = imbalance;
            }
        }
        Ok(())
    }

    /// The number of pivots that were set to zero, if null pivots are dropped at all.
    fn dropped(&self) -> Option<usize> {
        self.factors.as_ref().filter(|_| self.null_pivots == NullPivots::Drop).map(Delayed::nullity)
    }
}

impl<T: Element> Backend<T> for ThresholdFronts<T> {
    fn properties(&self) -> Properties {
        Properties { pivoting: Pivoting::Threshold, ..self.setup.properties(Device::Cpu, false) }
    }

    fn summary(&self) -> Summary {
        let vectors = held(&self.scaled.values) + held(&self.column) + held(&self.residual);
        Summary {
            factor_entries: self.factors.as_ref().map_or(self.setup.factor_entries(), Delayed::entries),
            bytes: vectors + self.factors.as_ref().map_or(0, Delayed::bytes),
            rank: self.dropped().map(|dropped| self.column.len() - dropped),
            ..Summary::default()
        }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        let (pattern, slots) = (values.pattern(), values.on_host()?);
        self.setup.clone().monitored(|| values.context.on_threads(|| self.factorize_slots(pattern, slots)))
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        values.context.on_threads(|| self.pass(values, request))
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        let pivots = self.factors.iter().flat_map(Delayed::pivots).map(|pivot| pivot.to_complex());
        Ok(PivotProduct::of(pivots).unscaled(&self.scaled.scaling).unpermuted(self.setup.exchanges_are_odd()))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        copy_scaling(&self.scaled.scaling, to);
        Ok(())
    }

    fn reciprocal_condition(&mut self) -> Result<Option<f64>> {
        Ok(self.dropped().filter(|&dropped| dropped > 0).map(|_| 0.0))
    }

    fn pivot_order(&self) -> Option<PivotOrder> {
        self.factors.as_ref().map(|factors| factors.pivot_order(&self.setup.plan))
    }

    fn null_space(&mut self, _: &Values<T>, operation: Operation) -> Result<Vec<T>> {
        let (n, nullity) = (self.column.len(), self.dropped().unwrap_or(0));
        let [_, outward] = Mapping::pair(&self.setup, &self.scaled.scaling, self.setup.kind.orient(operation));
        let (mut basis, mut unit) = (filled(T::default(), n.saturating_mul(nullity))?, filled(T::default(), nullity)?);
        for k in 0..nullity {
            self.setup.monitor.poll()?;
            unit.fill(T::default());
            unit[k] = T::from_complex(1.0.into());
            self.factors.as_mut().expect("it has null pivots").expand(outward.side, &unit, &mut self.column);
            let (earlier, rest) = basis.split_at_mut(k * n);
            let vector = &mut rest[..n];
            self.column.iter().zip(outward.order).for_each(|(&v, &j)| vector[j as usize] = outward.apply(j, v));
            // Gram and Schmidt's method is exact to rounding if it is run twice.
            earlier.chunks(n).chain(earlier.chunks(n)).for_each(|earlier| subtract_projection(vector, earlier));
            let length = norm(vector);
            vector.iter_mut().for_each(|v| *v = convert(v.widen().scaled(length.recip())));
        }
        Ok(basis)
    }
}
