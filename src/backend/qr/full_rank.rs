//! The back end for QR while the rank is full, over factors on either device.
//!
//! The factors are of A or of Aᴴ, whichever is tall, and serve both. Each factorization estimates their smallest
//! singular value, and reports a breakdown if that is too small.

use super::{Equilibration, Inspection};
use crate::backend::{
    Backend, Border, ExtraWork, Findings, PivotProduct, Pivoting, Properties, Request, Summary, Values,
};
use crate::device::Device;
use crate::matrix::{Index, Pattern};
use crate::numeric::{Element, Kind};
use crate::symbolic::qr::QrPlan;
use crate::{Error, Result};

/// Rounding leaves a dependent column up to this many ε from the span of the others, relative to its coefficients.
pub const NOISE: f64 = 32.0;

/// Which singular values count as zero.
#[derive(Debug, Clone, Copy)]
pub struct RankTest {
    /// The largest such value, relative to the norm of the largest column.
    pub tolerance: f64,
    /// The scaling under which the singular values are taken.
    pub equilibration: Equilibration,
}

impl RankTest {
    /// The test for the caller's tolerance, if there is one, and for elements with this ε.
    pub fn new(pattern: &Pattern, tolerance: Option<f64>, epsilon: f64) -> Result<Self> {
        let (least, equilibration) = (NOISE * epsilon, Equilibration::Columns);
        // The customary default is size × ε, but for a large matrix that is far above any rounding.
        let size = (pattern.rows.max(pattern.cols) as f64).min(epsilon.powf(-0.25));
        match tolerance {
            None => Ok(Self { tolerance: least.max(size * epsilon), equilibration }),
            Some(tolerance) if (0.0..least).contains(&tolerance) => Ok(Self { tolerance: least, equilibration }),
            Some(tolerance) if (least..1.0).contains(&tolerance) => {
                Ok(Self { tolerance, equilibration: Equilibration::Uniform })
            }
            Some(tolerance) => Err(Error::Invalid(format!(
                "the rank's tolerance is {tolerance}, but must be at least 0 and less than 1"
            ))),
        }
    }
}

/// Q and R on one device.
pub trait QrFactors<T>: Send + Sync {
    /// Scales and factorizes the current values.
    fn factorize(&mut self, values: &Values<T>, equilibration: Equilibration) -> Result<Inspection>;

    /// An estimate for the scaled matrix, which has columns. It is close if it is near or under `threshold`.
    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64>;

    /// As [`Backend::solve`].
    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()>;

    /// An unknown whose pivot is no larger than the rounding errors of heavier rows, if the factors know of one.
    fn doubtful_pivot(&self) -> Option<usize> {
        None
    }

    /// The memory held, without the values and the plan.
    fn bytes(&self) -> u64;

    /// As [`Backend::take_extra_work`].
    fn take_extra_work(&mut self) -> ExtraWork {
        ExtraWork::default()
    }
}

/// QR without column pivoting.
pub struct FullRank<T> {
    factors: Box<dyn QrFactors<T>>,
    device: Device,
    summary: Summary,
    square: bool,
    /// The rank's tolerance, with the scaling that last gave full rank.
    test: RankTest,
    /// The last estimate of the smallest singular value, and the norm that it is relative to.
    smallest: (f64, f64),
    /// The factorizations under a second scaling that the solver has yet to count.
    repeats: u64,
}

impl<T: Element> FullRank<T> {
    pub fn new(factors: Box<dyn QrFactors<T>>, device: Device, plan: &QrPlan, test: RankTest) -> Self {
        let summary =
            Summary { factor_entries: plan.factor_entries, rank: Some(plan.given_order().len()), ..Summary::default() };
        Self { factors, device, summary, square: plan.rows() == plan.cols(), test, smallest: (0.0, 1.0), repeats: 0 }
    }

    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        if self.summary.rank == Some(0) { Ok(f64::INFINITY) } else { self.factors.smallest_singular_value(threshold) }
    }
}

impl<T: Element> Backend<T> for FullRank<T> {
    fn properties(&self) -> Properties {
        Properties { kind: Kind::Qr, pivoting: Pivoting::Orthogonal, single_precision: false, device: self.device }
    }

    fn summary(&self) -> Summary {
        Summary { bytes: self.factors.bytes(), ..self.summary }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        // Scaling the rows mends some square matrices and spoils others, so both ways get their turn.
        let other = match self.test.equilibration {
            Equilibration::Columns if self.square => Some(Equilibration::Both),
            Equilibration::Both => Some(Equilibration::Columns),
            _ => None,
        };
        for equilibration in [Some(self.test.equilibration), other].into_iter().flatten() {
            self.repeats += u64::from(Some(equilibration) == other);
            let inspection = self.factors.factorize(values, equilibration)?;
            if let Some(slot) = inspection.not_finite {
                return Ok(Findings { not_finite: Some(slot as Index), ..Findings::default() });
            }
            let reference = inspection.reference(equilibration);
            let threshold = self.test.tolerance * reference;
            self.smallest = (self.smallest_singular_value(threshold)?, reference);
            if self.smallest.0 > threshold {
                self.test.equilibration = equilibration;
                return Ok(Findings::default());
            }
        }
        Ok(Findings { breakdown: Some(0), ..Findings::default() })
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        self.factors.solve(values, request)
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Err(no_pivots("the determinant"))
    }

    fn reciprocal_condition(&mut self) -> Result<Option<f64>> {
        // The estimate takes all its steps only if the value is a little above the threshold.
        let (rough, reference) = self.smallest;
        Ok(Some((self.smallest_singular_value(rough / 1024.0)? / reference).min(1.0)))
    }

    fn take_extra_work(&mut self) -> ExtraWork {
        let work = self.factors.take_extra_work();
        ExtraWork { factorizations: work.factorizations + std::mem::take(&mut self.repeats), ..work }
    }
}

/// The refusal of something that needs triangular factors of A itself.
pub fn no_pivots(what: &str) -> Error {
    Error::Invalid(format!("{what} needs Cholesky, LDL or LU, but the method is QR"))
}
