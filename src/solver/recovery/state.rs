//! The three arguments of [`decide`](super::decide): the policy, the attempt so far, and the evidence.

use super::Step;
use crate::backend::qr::RankTest;
use crate::backend::{Findings, Growth, NullPivots, Pivoting, Properties};
use crate::matrix::Pattern;
use crate::numeric::{Accuracy, Element, Kind, Measures};
use crate::solver::{Engine, MatrixType, Method, Options, Recovery};
use crate::{Error, Result, ensure};

/// What the caller's options allow, and the thresholds for the element type.
#[derive(Debug, Clone, Copy)]
pub struct Policy {
    pub accuracy: Accuracy,
    /// The kinds of factorization that may be used, the cheapest first.
    pub kinds: &'static [Kind],
    /// Whether QR takes over from a Cholesky that met a bad pivot. It does for cuSOLVER, which has no LDL or LU.
    pub qr_if_indefinite: bool,
    /// Whether QR takes over, in the same way, if the values are not symmetric.
    pub qr_if_unsymmetric: bool,
    /// Whether QR takes over from threshold pivoting under which the entries still grew.
    pub qr_if_unstable: bool,
    /// What to do with the null pivots of a singular matrix. `Keep` means that such a matrix is refused.
    pub null_pivots: NullPivots,
    /// How far recovery goes, if the caller takes the best answer instead of a refusal.
    pub best_effort: Option<Recovery>,
    /// Whether a deficient rank is an error. A caller who leaves the method of a square system open wants it solved.
    pub needs_full_rank: bool,
    /// Whether the test solve of single-precision factors may wait for the first solve, and with it any verdict. Only a
    /// caller who asked for single precision accepts that, and not for the rank or for a matrix that must be positive definite.
    pub postpones_test: bool,
    /// The number of equations.
    pub size: usize,
}

impl Policy {
    /// Fails if a tolerance in the options is out of its range.
    pub fn new<T: Element>(options: &Options, pattern: &Pattern) -> Result<Self> {
        let (square, automatic) = (pattern.rows == pattern.cols, options.method == Method::Auto);
        let (kinds, accuracy) = (options.kinds(square, T::IS_COMPLEX), options.accuracy(T::EPSILON)?);
        let qr_follows = automatic && options.engine == Engine::Cusolver;
        if kinds == [Kind::Qr] {
            RankTest::new(pattern, options.rank_tolerance, T::EPSILON)?;
        }
        ensure!(
            !options.allow_singular || options.best_effort.is_none_or(|limit| limit == Recovery::Full),
            "allow_singular may need all of recovery to find the rank, so best_effort cannot set a lower limit"
        );
        Ok(Self {
            accuracy,
            kinds,
            qr_if_indefinite: qr_follows && options.matrix_type != MatrixType::PositiveDefinite,
            qr_if_unsymmetric: qr_follows && matches!(options.matrix_type, MatrixType::Unknown | MatrixType::Symmetric),
            qr_if_unstable: automatic && options.engine == Engine::Native,
            null_pivots: match options.best_effort {
                _ if options.allow_singular => NullPivots::Drop,
                Some(Recovery::Full) => NullPivots::Raise,
                _ => NullPivots::Keep,
            },
            best_effort: options.best_effort,
            needs_full_rank: automatic && square,
            postpones_test: options.mixed == Some(true) && !options.allow_singular && kinds != [Kind::Cholesky],
            size: pattern.rows,
        })
    }

    pub fn allows_singular(&self) -> bool {
        self.null_pivots == NullPivots::Drop
    }

    /// Whether the caller has ruled out probes and further factorizations.
    pub fn limits_recovery(&self) -> bool {
        self.best_effort.is_some_and(|limit| limit != Recovery::Full)
    }

    /// The relative size of a pivot that should be zero: the rounding errors of up to n eliminations.
    pub fn pivot_noise(&self) -> f64 {
        (16.0 * self.size as f64 * self.accuracy.epsilon).min(self.accuracy.epsilon.sqrt())
    }

    /// Factors with a pivot this small may be those of a singular matrix.
    pub fn weak_pivot(&self, pivoting: Pivoting) -> f64 {
        match pivoting {
            Pivoting::None => self.pivot_noise(),
            // The caller has said which pivots are too small, and those are replaced.
            Pivoting::Signed => f64::NEG_INFINITY,
            _ => self.accuracy.epsilon.sqrt(),
        }
    }

    /// No pivot above this is taken for rounding alone. It leaves a margin over a weak pivot, for the null vectors of
    /// large or stiff bodies.
    pub fn small_pivot(&self) -> f64 {
        self.accuracy.epsilon.powf(0.4)
    }

    /// Whether x grew as it does through a pivot of noise, allowing for a b with little in that direction. The second
    /// bound keeps large systems in single precision from counting at a modest condition number.
    pub fn is_near_singular(&self, Growth { factor, .. }: Growth) -> bool {
        factor.is_nan() || factor >= (16.0 * self.pivot_noise()).recip().max(self.accuracy.epsilon.powf(-2.0 / 3.0))
    }

    /// Whether x grew enough for a matrix that is singular to working precision. That makes it grow by about 1/ε, and
    /// the margin allows for a b with little in that direction.
    pub fn may_be_singular(&self, growth: Growth) -> bool {
        self.is_near_singular(growth) && (growth.factor.is_nan() || growth.factor * self.accuracy.epsilon >= 1e-3)
    }

    /// A singular system is inconsistent if more than this share of b is outside the range. Interior-point systems that
    /// other solvers answer leave about 1e-6, and a closed cavity with an inflow leaves about one over its width in cells.
    pub fn largest_imbalance(&self) -> f64 {
        self.accuracy.epsilon.powf(0.25)
    }

    /// Whether a probe failed by more than ill-conditioning or a wide scaling could explain.
    pub fn shows_instability(&self, probe: &Probe) -> bool {
        probe.error.is_nan() || probe.error > self.accuracy.large_residual()
    }

    /// Whether a probe met the default tolerance, whatever the caller's own is.
    pub fn is_solved(&self, probe: &Probe) -> bool {
        Accuracy::standard(self.accuracy.epsilon).accepts(probe.error)
    }

    /// Whether a probe left as much of b as lies along one direction, which is what a singular matrix leaves. A
    /// perturbed pivot keeps x from growing, so this is then the only sign.
    pub fn residual_suggests_null_vector(&self, probe: &Probe) -> bool {
        probe.relative_residual * (self.size as f64).sqrt() >= 1.0 / 256.0
    }
}

/// What has been done to an answer since the factors first gave it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Refined,
    Iterated,
    Sharpened,
    /// Its errors are now those of the strict measure.
    Strict,
}

/// What has been tried on the current values. It is the only state of recovery.
#[derive(Debug, Clone, Default)]
pub struct Attempt {
    /// The kinds that are still candidates, once some have been ruled out.
    pub candidates: Option<Vec<Kind>>,
    /// Whether the values were matched anew, which is done at most once.
    pub tried_rematch: bool,
    /// Whether that changed the scaling or the pivots.
    pub rematched: bool,
    /// How often slack was added for them, since they were last matched.
    pub slack_rounds: u32,
    /// Whether any of their factorizations perturbed a pivot.
    pub perturbed: bool,
    /// Whether they have reached the last rung: threshold pivoting or, for the left-looking LU, a strict search.
    pub threshold_pivoting: bool,
    /// What threshold pivoting does with their null pivots.
    pub null_pivots: NullPivots,
    pub column_pivoting: bool,
    /// How far the current answer has come, or `None` while the factors themselves are being judged.
    pub answer: Option<Stage>,

    // The rest carries over to later values.
    /// Whether the scaling and the matching were made for earlier values.
    pub stale: bool,
    /// Whether single precision was given up.
    pub double_precision: bool,
    /// The weakest pivot of the last single-precision factors that passed their test solve, with the plan in use.
    pub tested_pivot: Option<f64>,
    /// The growth when the left-looking LU last searched for pivots, or 0 if no pivot was weak.
    pub growth_at_search: f64,
    /// Whether a probe then confirmed that the matrix was near singular.
    pub near_singular_at_search: bool,
}

impl Attempt {
    pub fn for_new_values(&self) -> Self {
        let Self { stale, double_precision, tested_pivot, growth_at_search, near_singular_at_search, .. } = *self;
        Self { stale, double_precision, tested_pivot, growth_at_search, near_singular_at_search, ..Self::default() }
    }

    /// Notes a step that is about to be taken.
    pub fn record(&mut self, step: &Step, evidence: &Evidence) {
        match step {
            Step::Accept if evidence.factors.single_precision && !evidence.untested => {
                self.tested_pivot = evidence.findings.weakest.map(|(pivot, _)| pivot);
            }
            Step::FollowPivots(_) => self.tested_pivot = None,
            Step::Refine => self.answer = Some(Stage::Refined),
            Step::Fgmres => self.answer = Some(Stage::Iterated),
            Step::Sharpen => self.answer = Some(Stage::Sharpened),
            Step::RequireStrictMeasure => self.answer = Some(Stage::Strict),
            Step::Switch(kinds) => (self.candidates, self.tested_pivot) = (Some(kinds.clone()), None),
            // Rounding may have ruled a kind out, so all of them are candidates again.
            Step::UseDouble => (self.double_precision, self.candidates) = (true, None),
            Step::AddSlack => self.slack_rounds += 1,
            Step::Rematch => (self.tried_rematch, self.slack_rounds) = (true, 0),
            &Step::SearchPivots { strict } => (self.rematched, self.threshold_pivoting) = (true, strict),
            &Step::DelayPivots(null_pivots) => (self.threshold_pivoting, self.null_pivots) = (true, null_pivots),
            Step::PivotColumns => self.column_pivoting = true,
            Step::Accept if self.answer.is_none() && evidence.factors.pivoting == Pivoting::Searched => {
                self.growth_at_search = evidence.growth.map_or(0.0, |growth| growth.factor);
                self.near_singular_at_search = evidence.near_singular.is_some();
            }
            _ => {}
        }
    }

    /// Notes new factors.
    pub fn record_factors(&mut self, evidence: &Evidence) {
        self.answer = None;
        self.perturbed |= evidence.is_perturbed();
        self.column_pivoting |= evidence.factors.pivoting == Pivoting::Columns;
    }
}

/// What a solve with a seeded random right-hand side showed about the equilibrated matrix.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    /// The backward error that it reached.
    pub error: f64,
    pub refinement_steps: u32,
    pub took_fgmres: bool,
    pub relative_residual: f64,
    /// As much of the growth of x as the residual bears out.
    pub growth: Growth,
    /// Whether x was huge only under the factors' scaling. The growth is then that under a better one.
    pub badly_scaled: bool,
    /// The largest ratio between the scales of two rows, or of two columns.
    pub spread: f64,
}

/// What is known about the factors in use, and about the latest answer from them.
#[derive(Debug, Clone, Default)]
pub struct Evidence {
    pub factors: Properties,
    /// Whether they are on a GPU that the options forbid leaving, or are divided among MPI ranks.
    pub cpu_is_forbidden: bool,
    /// Whether their back end could delay more pivots than it did, if it had the slack.
    pub can_add_slack: bool,
    pub findings: Findings,
    /// Whether they are in single precision, and have yet to take their test solve.
    pub untested: bool,
    /// The error for values that are not finite, lack the symmetry, or were shown to be singular by matching or by a
    /// search for pivots. Its place is in the caller's numbering.
    pub bad_values: Option<Error>,
    /// Whether the values have the factors' symmetry to the last bit, once that has been checked.
    pub exactly_symmetric: Option<bool>,
    /// The result of [`Step::EstimateGrowth`].
    pub growth: Option<Growth>,
    pub probe: Option<Probe>,
    /// An unknown at which any of the above showed the matrix to be singular or nearly so.
    pub near_singular: Option<usize>,
    /// The measures of each column of the answer.
    pub measures: Vec<Measures>,
    /// The place of the first of those columns among the caller's right-hand sides.
    pub first_column: usize,
    pub refinement_steps: u32,
}

impl Evidence {
    /// Forgets what held only for the last factorization.
    pub fn clear(&mut self) {
        (self.findings, self.bad_values, self.exactly_symmetric) = (Findings::default(), None, None);
        (self.growth, self.probe, self.near_singular, self.untested) = (None, None, None, false);
    }

    /// Starts again from what new factors showed.
    pub fn record_factors(&mut self, policy: &Policy, factors: Properties, findings: Findings) {
        self.clear();
        (self.factors, self.findings) = (factors, findings);
        // Cholesky's pivots are never perturbed, so a weak one needs no probe to be believed.
        let believed = factors.kind == Kind::Cholesky && self.is_complete() && self.has_weak_pivot(policy);
        if believed || findings.nullity > 0 {
            self.near_singular = findings.weakest.map(|(_, unknown)| unknown as usize);
        }
    }

    /// Notes a probe, and returns it with the growth that counts.
    ///
    /// Refinement diverges on a pivot far under the level of rounding, and then says nothing about the growth. But if
    /// threshold pivoting kept the entries small, the inverse is about as large as that of the pivot.
    pub fn record_probe(&mut self, policy: &Policy, mut probe: Probe) -> Probe {
        let bounded = self.factors.pivoting == Pivoting::Threshold
            && Findings::is_modest(self.findings.growth, policy.accuracy.epsilon);
        if let Some((pivot, unknown)) = self.findings.weakest.filter(|_| bounded && policy.shows_instability(&probe))
            && pivot * probe.growth.factor < 1.0
        {
            (probe.growth, probe.badly_scaled) = (Growth { factor: pivot.recip(), unknown: unknown as usize }, false);
        }
        self.record_growth(policy, probe.growth);
        *self.probe.insert(probe)
    }

    /// Notes the growth of a random solve.
    pub fn record_growth(&mut self, policy: &Policy, growth: Growth) {
        self.near_singular = self.near_singular.or(policy.is_near_singular(growth).then_some(growth.unknown));
    }

    /// Whether the factorization ran to its end without finding a fault.
    pub fn is_complete(&self) -> bool {
        let Findings { not_finite, not_symmetric, breakdown, imprecise, .. } = self.findings;
        not_finite.or(not_symmetric).or(breakdown).is_none() && !imprecise && self.bad_values.is_none()
    }

    pub fn has_weak_pivot(&self, policy: &Policy) -> bool {
        self.findings.weakest.is_some_and(|(weakest, _)| weakest <= policy.weak_pivot(self.factors.pivoting))
    }

    pub fn is_perturbed(&self) -> bool {
        self.findings.replaced > 0 && self.is_complete()
    }

    /// Whether the factors are backward stable under any scaling, as Cholesky's of a symmetric matrix are.
    pub fn is_stable(&self) -> bool {
        self.factors.kind == Kind::Cholesky && !self.findings.inexact && !self.factors.single_precision
    }
}
