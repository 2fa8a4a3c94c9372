//! QR factors of a matrix with dense rows, over factors of its [stretched](crate::symbolic::qr::Stretching) form on
//! either device. The values and the vectors are stretched on the host.

use std::sync::Arc;

use super::{Equilibration, Inspection, Problem, QrFactors, power_below};
use crate::Result;
use crate::backend::{ExtraWork, Request, Values};
use crate::device::{Columns, ColumnsMut, Place, SparseMatrix};
use crate::matrix::{Assembled, filled, held, reserve};
use crate::numeric::{Element, Number, convert};
use crate::symbolic::qr::{Origin, QrPlan, Stretching};

/// Makes the factors of a plan, for values with the plan's own pattern.
pub type MakeFactors<'a, T> = dyn FnMut(&mut Values<T>) -> Result<Box<dyn QrFactors<T>>> + 'a;

/// The factors that `make` gives, made to take the caller's values and vectors if the plan is of a stretched matrix.
pub fn factors_for<T: Element>(
    plan: &QrPlan,
    values: &mut Values<T>,
    make: &mut MakeFactors<'_, T>,
) -> Result<Box<dyn QrFactors<T>>> {
    let Some(stretching) = plan.stretching.clone() else { return make(values) };
    let matrix = SparseMatrix::on_host(&values.context, Assembled::zeros(&stretching.pattern)?);
    let mut values = Values::new(&values.context, matrix);
    Ok(Box::new(Stretched {
        factors: make(&mut values)?,
        values,
        entries: filled(T::default(), stretching.origins.len())?,
        norms: filled(0.0, stretching.dense.len())?,
        overflowed: false,
        vectors: Default::default(),
        adjoint: plan.form.adjoint,
        stretching,
    }))
}

struct Stretched<T> {
    factors: Box<dyn QrFactors<T>>,
    /// The stretched matrix's values, and the place where they are computed.
    values: Values<T>,
    entries: Vec<T>,
    /// The 2-norm of each dense row.
    norms: Vec<f64>,
    /// Whether stretching took a value out of range. The rank is then in doubt, so the matrix is factorized as it is.
    overflowed: bool,
    /// The stretched right-hand sides and solutions.
    vectors: [Vec<T>; 2],
    adjoint: bool,
    stretching: Arc<Stretching>,
}

impl<T: Element> QrFactors<T> for Stretched<T> {
    fn factorize(&mut self, values: &Values<T>, equilibration: Equilibration) -> Result<Inspection> {
        let (given, Stretching { origins, dense: rows, .. }) = (values.on_host()?, &*self.stretching);
        if let Some(slot) = given.iter().position(|value| !value.modulus().is_finite()) {
            return Ok(Inspection { not_finite: Some(slot), largest: 0.0 });
        }
        self.norms.fill(0.0);
        for origin in origins {
            if let Origin::Piece { dense, slot } = *origin {
                self.norms[dense as usize] = self.norms[dense as usize].hypot(given[slot as usize].modulus());
            }
        }
        for (entry, origin) in self.entries.iter_mut().zip(origins) {
            *entry = match *origin {
                Origin::Sparse { slot } => given[slot as usize],
                Origin::Piece { dense, slot } => {
                    convert(given[slot as usize].widen().scaled(rows[dense as usize].weight()))
                }
                // This γ keeps the links about as large as x at most.
                Origin::Link { dense, own } => {
                    let gamma = power_below(rows[dense as usize].weight() * self.norms[dense as usize]).recip();
                    convert(if own { -gamma } else { gamma })
                }
            };
        }
        self.values.set((&self.entries).into(), false)?;
        let inspection = self.factors.factorize(&self.values, equilibration)?;
        self.overflowed = inspection.not_finite.is_some();
        Ok(Inspection { not_finite: None, ..inspection })
    }

    /// That of the stretched matrix, which is smaller than the caller's as a rule.
    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        if self.overflowed { Ok(0.0) } else { self.factors.smallest_singular_value(threshold) }
    }

    fn solve(&mut self, _: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let least_norm = Problem::new(&request, self.adjoint).least_norm;
        let Request { operation, pass, last, b: given, x: mut wanted, measures } = request;
        let (Stretching { dense, links, .. }, count) = (&*self.stretching, given.shape.cols);
        let (equations, unknowns) = (given.shape.rows, wanted.shape.rows);
        let ([b, x], [b_len, x_len]) = (&mut self.vectors, [equations + links, unknowns + links]);
        for (vector, len) in [(&mut *b, b_len * count), (&mut *x, x_len * count)] {
            vector.clear();
            reserve(vector, len)?;
            vector.resize(len, T::default());
        }

        for (col, b) in b.chunks_exact_mut(b_len).enumerate() {
            match given.data {
                Place::Host(values) => b[..equations].copy_from_slice(&values[given.shape.column(col)]),
                Place::Device(buffer) => buffer.read_at(given.shape.column(col).start, &mut b[..equations])?,
            }
            for row in dense.iter().filter(|_| !least_norm) {
                let share = convert(b[row.row].widen().scaled(row.weight().recip()));
                b[row.row] = share;
                b[row.others.clone()].fill(share);
            }
        }
        let stretched = (Columns::new(&*b, b_len, count), ColumnsMut::new(&mut *x, x_len, count));
        self.factors
            .solve(&self.values, Request { operation, pass, last, b: stretched.0, x: stretched.1, measures })?;
        for (col, x) in x.chunks_exact_mut(x_len).enumerate() {
            for row in dense.iter().filter(|_| least_norm) {
                let sum = x[row.others.clone()].iter().fold(x[row.row].widen(), |sum, share| sum + share.widen());
                x[row.row] = convert(sum.scaled(row.weight().recip()));
            }
            wanted.part(col..col + 1).write(&x[..unknowns])?;
        }
        Ok(())
    }

    /// The last unknown stands in for one that stretching added.
    fn doubtful_pivot(&self) -> Option<usize> {
        let last = self.stretching.pattern.cols - self.stretching.links - 1;
        self.factors.doubtful_pivot().map(|unknown| unknown.min(last))
    }

    fn bytes(&self) -> u64 {
        let on_host = held(&self.entries) + self.values.host_bytes() + self.vectors.iter().map(held).sum::<u64>();
        let on_gpu = self.values.device_bytes();
        self.factors.bytes() + if on_gpu > 0 { on_gpu } else { on_host }
    }

    fn take_extra_work(&mut self) -> ExtraWork {
        self.factors.take_extra_work()
    }
}
