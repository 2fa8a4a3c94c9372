//! One test for each transition of the recovery policy. The tables of `docs/internals/recovery.md` have a row for each.

use Kind::{Cholesky, Hermitian, Lu, Qr};
use NullPivots::{Drop, Keep, Raise};
use Pivoting::{Bounded, Columns, InTiles, Orthogonal, Replayed, Searched, Signed, Threshold};
use Step::{
    Accept, AcceptAsBestEffort, AddSlack, CheckSymmetry, DelayPivots, EstimateGrowth, Fgmres, KeepAllColumns,
    PivotColumns, Refine, Refuse, Rematch, RequireStrictMeasure, SearchPivots, Sharpen, Switch, TestSolve, UseDouble,
};

use super::state::Probe;
use super::{
    Attempt, Evidence, Policy, Step, decide, doubt_enqueued, pivots_are_worth_keeping, slack_is_worth_keeping,
};
use crate::Error;
use crate::backend::{CallLog, Findings, Growth, NullPivots, Pivoting, Properties};
use crate::device::Device;
use crate::matrix::Pattern;
use crate::numeric::{Kind, Measures};
use crate::solver::{Engine, Method, Options, Recovery};

const UNKNOWN: usize = 7;
const MODEST: Growth = Growth { factor: 10.0, unknown: UNKNOWN };
const HUGE: Growth = Growth { factor: 1e16, unknown: UNKNOWN };

const CLEAN: Probe = Probe {
    error: 1e-16,
    refinement_steps: 0,
    took_fgmres: false,
    relative_residual: 1e-15,
    growth: MODEST,
    badly_scaled: false,
    spread: 4.0,
};
const FAILED: Probe = Probe { error: 1e-3, took_fgmres: true, ..CLEAN };
const SINGULAR: Probe = Probe { growth: HUGE, ..CLEAN };

const ACCURATE: Measures = Measures {
    error: 1e-16,
    strict: 1e-16,
    normwise: 1e-16,
    relative_residual: 1e-15,
    unscaled_residual: 1e-15,
    imbalance: 0.0,
    scaled_right_side: 1.0,
    residual_norm: 0.0,
    not_finite: None,
    out_of_range: false,
};
const INACCURATE: Measures = Measures { error: 1e-6, strict: 1e-6, ..ACCURATE };
const RELAXED: Measures = Measures { strict: 1.0, ..ACCURATE };
const OVERFLOWED: Measures = Measures { error: f64::NAN, out_of_range: true, ..ACCURATE };
const LARGE_RESIDUAL: Measures = Measures { relative_residual: 2.0, unscaled_residual: 2.0, ..ACCURATE };

/// The arguments of `decide` for a real system of 100 unknowns, built up as the recovery loop would.
struct Case {
    policy: Policy,
    tried: Attempt,
    evidence: Evidence,
}

/// Healthy factors under the default options.
fn factors(kind: Kind, pivoting: Pivoting) -> Case {
    let case = Case { policy: policy(Options::new()), tried: Attempt::default(), evidence: Evidence::default() };
    case.with(kind, pivoting)
}

fn mixed() -> Options {
    Options::new().mixed_precision(true)
}

fn cholesky() -> Case {
    factors(Cholesky, Pivoting::None)
}

fn lu() -> Case {
    factors(Lu, InTiles)
}

fn ldl() -> Case {
    factors(Hermitian, InTiles)
}

fn qr(pivoting: Pivoting) -> Case {
    factors(Qr, pivoting).under(Options::new().method(Method::Qr))
}

fn policy(options: Options) -> Policy {
    let pattern = Pattern { rows: 100, cols: 100, offsets: vec![0; 101], indices: Vec::new() };
    Policy::new::<f64>(&options, &pattern).unwrap()
}

impl Case {
    fn under(self, options: Options) -> Self {
        Self { policy: policy(options), ..self }
    }

    fn with(mut self, kind: Kind, pivoting: Pivoting) -> Self {
        self.evidence.factors = Properties { kind, pivoting, single_precision: false, device: Device::Cpu };
        self.pivot(0.5)
    }

    fn found(mut self, findings: Findings) -> Self {
        self.evidence.record_factors(&self.policy, self.evidence.factors, findings);
        self.tried.record_factors(&self.evidence);
        self
    }

    fn pivot(self, weakest: f64) -> Self {
        let replaced =
            usize::from(weakest < 1e-13 && matches!(self.evidence.factors.pivoting, InTiles | Bounded | Signed));
        self.found(Findings { weakest: Some((weakest, 3)), replaced, ..Findings::default() })
    }

    fn breakdown(self) -> Self {
        self.found(Findings { breakdown: Some(3), ..Findings::default() })
    }

    /// Threshold pivoting that has treated one null pivot.
    fn null_pivot(self, treatment: NullPivots) -> Self {
        let case = self.after(DelayPivots(treatment)).with(Lu, Threshold);
        case.found(Findings { weakest: Some((0.0, 3)), nullity: 1, ..Findings::default() })
    }

    fn grown(self) -> Self {
        self.edit(|case| case.evidence.findings.growth = 1e20)
    }

    fn unmatchable(self) -> Self {
        self.edit(|case| case.evidence.bad_values = Some(Error::StructurallySingular { unknown: 3 }))
    }

    fn allowing_singular(self) -> Self {
        self.under(Options::new().allow_singular(true))
    }

    fn up_to(self, limit: Recovery) -> Self {
        self.under(Options::new().best_effort(limit))
    }

    fn edit(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn unsymmetric(self) -> Self {
        self.edit(|case| case.evidence.bad_values = Some(Error::NotSymmetric { row: 1, col: 2 }))
    }

    fn single(self) -> Self {
        self.edit(|case| case.evidence.factors.single_precision = true)
    }

    /// New single-precision factors with this weakest pivot, after factors whose weakest pivot was 0.5 passed their test.
    fn refactored(self, weakest: f64) -> Self {
        self.single().after(Accept).edit(|case| case.tried = case.tried.for_new_values()).pivot(weakest).untested()
    }

    fn untested(self) -> Self {
        self.single().edit(|case| case.evidence.untested = true)
    }

    fn confined_to_gpu(self) -> Self {
        self.edit(|case| case.evidence.cpu_is_forbidden = true)
    }

    fn short_of_slack(self) -> Self {
        self.edit(|case| case.evidence.can_add_slack = true)
    }

    fn exactly_symmetric(self, exactly: bool) -> Self {
        self.edit(|case| case.evidence.exactly_symmetric = Some(exactly))
    }

    fn after(mut self, step: Step) -> Self {
        self.tried.record(&step, &self.evidence);
        self
    }

    fn probed(mut self, probe: Probe) -> Self {
        self.evidence.record_probe(&self.policy, probe);
        self
    }

    fn grew(self, growth: Growth) -> Self {
        self.edit(|case| case.evidence.growth = Some(growth))
    }

    /// An answer after one step of refinement, whose second column has these measures.
    fn answer(mut self, measures: Measures) -> Self {
        (self.evidence.measures, self.evidence.first_column) = (vec![ACCURATE, measures], 32);
        self.evidence.refinement_steps = 1;
        self.after(Step::Refine)
    }

    /// An answer that still misses the tolerance after FGMRES.
    fn stuck(self) -> Self {
        self.answer(INACCURATE).after(Step::Fgmres)
    }
}

/// Makes a test of each transition, and lists their names and steps.
macro_rules! transitions {
    ($($name:ident: $case:expr => $step:pat $(if $guard:expr)?,)*) => {
        $(#[test]
        fn $name() {
            let Case { policy, tried, evidence } = $case;
            let step = decide(&policy, &tried, &evidence);
            assert!(matches!(&step, $step $(if $guard)?), "{step:?}");
        })*

        const TRANSITIONS: &[(&str, &str)] = &[$((stringify!($name), stringify!($step))),*];
    };
}

transitions! {
    healthy_factors: lu() => Accept,
    values_not_finite: cholesky().edit(|case| {
        case.evidence.bad_values = Some(Error::NotFinite { operand: "matrix", row: 1, col: 2 });
    }) => Refuse(Error::NotFinite { .. }),
    no_matching: lu().unmatchable() => Refuse(Error::StructurallySingular { unknown: 3 }),
    symmetry_lost: factors(Hermitian, InTiles).unsymmetric() => Switch(kinds) if kinds == &[Cholesky, Lu],
    symmetry_required: cholesky().under(Options::new().method(Method::Cholesky)).unsymmetric()
        => Refuse(Error::NotSymmetric { row: 1, col: 2 }),
    cholesky_breaks_down: cholesky().breakdown() => Switch(kinds) if kinds == &[Hermitian, Lu],
    ruled_out_kinds_stay_out: cholesky().after(Switch(vec![Hermitian, Lu])).with(Hermitian, InTiles).unsymmetric()
        => Switch(kinds) if kinds == &[Lu],
    cholesky_required: cholesky().under(Options::new().method(Method::Cholesky)).breakdown()
        => Refuse(Error::NotPositiveDefinite { col: 3 }),
    cusolver_breaks_down: cholesky().under(Options::new().engine(Engine::Cusolver)).breakdown()
        => Switch(kinds) if kinds == &[Qr],
    cusolver_symmetry_lost: cholesky().under(Options::new().engine(Engine::Cusolver)).unsymmetric()
        => Switch(kinds) if kinds == &[Qr],
    cholesky_weak_pivot: cholesky().pivot(1e-15).edit(|case| assert_eq!(case.evidence.near_singular, Some(3))) => Accept,

    single_breaks_down: cholesky().single().breakdown() => Switch(kinds) if kinds == &[Hermitian, Lu],
    single_has_no_other_kind: cholesky().under(Options::new().method(Method::Cholesky)).single().breakdown() => UseDouble,
    single_fails_test_solve: lu().single().found(Findings { imprecise: true, ..Findings::default() }) => UseDouble,
    first_single_factors: lu().under(mixed()).refactored(0.5).after(Switch(vec![Lu])) => TestSolve,
    single_pivot_has_fallen: lu().under(mixed()).refactored(0.2) => TestSolve,
    single_was_not_asked_for: lu().refactored(0.5) => TestSolve,
    single_must_give_verdict: cholesky().under(mixed().method(Method::Cholesky)).refactored(0.5) => TestSolve,
    single_test_can_wait: lu().under(mixed()).refactored(0.3) => Accept,

    weak_pivot: lu().pivot(1e-9) => Step::Probe,
    weak_pivot_is_harmless: lu().pivot(1e-20).probed(CLEAN) => Accept,
    stale_matching: lu().pivot(1e-9).probed(Probe { took_fgmres: true, ..CLEAN }).edit(|case| case.tried.stale = true)
        => Rematch,
    probe_fails: lu().pivot(1e-9).probed(FAILED) => Rematch,
    perturbed_and_near_singular: lu().after(Rematch).pivot(1e-20).probed(SINGULAR) => DelayPivots(Keep),
    probe_fails_on_gpu: lu().after(Rematch).pivot(1e-9).probed(FAILED).confined_to_gpu()
        => Refuse(Error::NeedsCpu { unknown: UNKNOWN }),
    near_singular_on_gpu: lu().after(Rematch).pivot(1e-20).probed(SINGULAR).confined_to_gpu() => Accept,
    slack_runs_out: ldl().after(AddSlack).short_of_slack() => AddSlack,
    slack_keeps_running_out: (0..4).fold(ldl(), |case, _| case.after(AddSlack)).short_of_slack().pivot(1e-9) => Step::Probe,
    bounded_and_near_singular: factors(Hermitian, Bounded).pivot(1e-9).probed(Probe { error: 1e-3, ..SINGULAR }) => Accept,
    bounded_probe_fails: factors(Lu, Bounded).pivot(1e-9).probed(Probe { error: 1e-3, ..CLEAN }) => Rematch,
    delayed_pivots_unprobed: factors(Lu, Threshold) => Step::Probe,
    delayed_pivots_probed: factors(Lu, Threshold).probed(FAILED) => Accept,
    delayed_pivots_grow: factors(Lu, Threshold).grown().probed(FAILED) => Switch(kinds) if kinds == &[Qr],
    zero_pivot_after_growth: factors(Lu, Threshold).breakdown().grown() => Switch(kinds) if kinds == &[Qr],
    delayed_pivot_is_zero: factors(Lu, Threshold).breakdown() => Refuse(Error::Singular { unknown: 3 }),
    expected_signs: factors(Hermitian, Signed).pivot(1e-20) => Accept,

    replay_breaks_down: factors(Lu, Replayed).breakdown() => SearchPivots { strict: false },
    search_breaks_down: factors(Lu, Searched).breakdown() => SearchPivots { strict: true },
    strict_search_breaks_down: factors(Lu, Searched).after(SearchPivots { strict: true }).breakdown() => DelayPivots(Keep),
    left_looking_weak_pivot: factors(Lu, Replayed).pivot(1e-9) => EstimateGrowth,
    search_grows: factors(Lu, Searched).pivot(1e-9).grew(HUGE) => Step::Probe,
    search_is_unstable: factors(Lu, Searched).probed(FAILED) => SearchPivots { strict: true },
    replay_grows: factors(Lu, Replayed).pivot(1e-9).grew(HUGE) => SearchPivots { strict: false },
    replay_grows_as_before: factors(Lu, Searched).pivot(1e-9).grew(HUGE).after(Accept).with(Lu, Replayed).pivot(1e-9).grew(HUGE)
        => Accept,

    rank_unprobed: cholesky().allowing_singular() => Step::Probe,
    probe_finds_no_null_vector: cholesky().allowing_singular().probed(CLEAN) => Accept,
    probe_finds_null_vector: cholesky().allowing_singular().probed(SINGULAR) => DelayPivots(Drop),
    probe_nearly_misses_null_vector: lu().allowing_singular().pivot(1e-16)
        .probed(Probe { relative_residual: 1e-6, ..CLEAN }) => DelayPivots(Drop),
    singular_is_allowed: lu().allowing_singular().unmatchable() => DelayPivots(Drop),
    singular_on_gpu: lu().allowing_singular().probed(SINGULAR).confined_to_gpu() => Refuse(Error::RankNeedsCpu),
    null_pivots_found: lu().allowing_singular().null_pivot(Drop) => Accept,

    rank_in_doubt: qr(Orthogonal).breakdown() => PivotColumns,
    rank_in_doubt_on_gpu: qr(Orthogonal).breakdown().confined_to_gpu() => Refuse(Error::RankNeedsCpu),
    rank_is_deficient: qr(Columns).breakdown() => Accept,
    rank_must_be_full: factors(Qr, Columns).breakdown() => Refuse(Error::Singular { unknown: 3 }),
    rank_is_full_after_all: qr(Columns) => KeepAllColumns,

    single_falls_short: lu().single().answer(INACCURATE) => UseDouble,
    slack_before_matching: ldl().short_of_slack().stuck() => AddSlack,
    matching_before_slack: lu().short_of_slack().stuck() => Rematch,
    scaling_before_slack: ldl().short_of_slack().exactly_symmetric(true).probed(Probe { badly_scaled: true, ..CLEAN }).stuck()
        => Rematch,
    slack_after_matching: lu().after(Rematch).short_of_slack().stuck() => AddSlack,
    symmetry_unchecked: cholesky().stuck() => CheckSymmetry,
    symmetry_is_inexact: factors(Hermitian, InTiles).exactly_symmetric(false).stuck() => Switch(kinds) if kinds == &[Lu],
    cholesky_falls_short: cholesky().exactly_symmetric(true).stuck() => Switch(kinds) if kinds == &[Hermitian, Lu],
    not_yet_rematched: lu().stuck() => Rematch,
    already_rematched: lu().after(Rematch).stuck() => DelayPivots(Keep),
    left_looking_falls_short: factors(Lu, Replayed).stuck() => SearchPivots { strict: false },
    strict_search_falls_short: factors(Lu, Searched).after(SearchPivots { strict: true }).stuck() => DelayPivots(Keep),
    signed_factors_fall_short: factors(Hermitian, Signed).stuck() => DelayPivots(Keep),

    check_is_off: lu().under(Options::new().check(false)).answer(INACCURATE) => Accept,
    answer_awaits_test: lu().refactored(0.5).answer(ACCURATE) => TestSolve,
    postponed_test_fails: lu().single().found(Findings { imprecise: true, ..Findings::default() }).answer(ACCURATE)
        => UseDouble,
    accurate_answer: lu().answer(ACCURATE) => Accept,
    refinement_stalls: lu().answer(INACCURATE) => Fgmres,
    relaxed_with_stable_factors: cholesky().answer(RELAXED) => Accept,
    relaxed_unprobed: lu().answer(RELAXED) => Step::Probe,
    relaxed_is_safe: lu().probed(CLEAN).answer(RELAXED) => Accept,
    relaxed_needs_more_steps: lu().probed(Probe { refinement_steps: 2, ..CLEAN }).answer(RELAXED) => Refine,
    relaxed_is_unsafe: lu().probed(Probe { spread: 1e12, ..CLEAN }).answer(RELAXED) => Sharpen,
    relaxed_after_fgmres: lu().answer(RELAXED).after(Fgmres) => Sharpen,
    relaxed_in_single: lu().single().answer(RELAXED) => RequireStrictMeasure,
    sharpened: lu().answer(RELAXED).after(Sharpen) => RequireStrictMeasure,
    sharpened_near_singular: lu().probed(SINGULAR).answer(RELAXED).after(Sharpen) => Accept,
    single_leaves_large_residual: lu().single().answer(LARGE_RESIDUAL) => UseDouble,
    overflow_unprobed: lu().answer(OVERFLOWED).after(Fgmres) => Step::Probe,
    overflow_with_good_factors: lu().probed(CLEAN).answer(OVERFLOWED).after(Fgmres) => Refuse(Error::OutOfRange { col: 33 }),
    overflow_near_singular: lu().probed(SINGULAR).answer(OVERFLOWED).after(Fgmres)
        => Refuse(Error::Singular { unknown: UNKNOWN }),
    right_side_not_finite: lu().answer(Measures { not_finite: Some(5), ..OVERFLOWED })
        => Refuse(Error::NotFinite { row: 5, col: 33, .. }),
    other_right_side_not_finite: lu().single().answer(INACCURATE)
        .edit(|case| case.evidence.measures.push(Measures { not_finite: Some(5), ..OVERFLOWED }))
        => Refuse(Error::NotFinite { row: 5, .. }),
    answer_needs_cpu: lu().after(Rematch).probed(CLEAN).confined_to_gpu().stuck()
        => Refuse(Error::NeedsCpu { unknown: UNKNOWN }),
    large_residual_unprobed: lu().answer(LARGE_RESIDUAL) => Step::Probe,
    large_residual_left_looking: factors(Lu, Searched).answer(LARGE_RESIDUAL) => EstimateGrowth,
    only_ill_conditioned: lu().probed(CLEAN).answer(Measures { relative_residual: 1e-5, ..LARGE_RESIDUAL }) => Accept,
    only_badly_scaled: lu().probed(Probe { badly_scaled: true, ..CLEAN }).answer(LARGE_RESIDUAL) => Accept,
    right_side_is_consistent: lu().probed(Probe { growth: Growth { factor: 1e25, ..HUGE }, ..CLEAN })
        .answer(Measures { unscaled_residual: 1e-15, ..LARGE_RESIDUAL }) => Accept,
    answer_is_huge: lu().probed(SINGULAR).answer(LARGE_RESIDUAL) => DelayPivots(Raise),
    probe_misses_what_answer_shows: lu().probed(CLEAN).answer(Measures { relative_residual: 0.05, ..LARGE_RESIDUAL })
        => DelayPivots(Raise),
    answer_is_huge_on_gpu: lu().probed(SINGULAR).confined_to_gpu().answer(Measures { relative_residual: 0.1, ..LARGE_RESIDUAL })
        => Refuse(Error::NeedsCpu { unknown: UNKNOWN }),
    answer_stays_huge: lu().after(DelayPivots(Raise)).with(Lu, Threshold).probed(SINGULAR).answer(LARGE_RESIDUAL)
        => Refuse(Error::Singular { unknown: UNKNOWN }),
    right_side_is_balanced: lu().null_pivot(Raise).answer(ACCURATE) => Accept,
    right_side_is_unbalanced: lu().null_pivot(Raise).answer(Measures { imbalance: 0.01, ..ACCURATE })
        => Refuse(Error::Singular { unknown: 3 }),
    right_side_is_inconsistent: lu().allowing_singular().null_pivot(Drop).answer(INACCURATE)
        => Refuse(Error::Inconsistent { col: 33, rank: 99 }),
    nothing_left_to_try: lu().after(DelayPivots(Keep)).with(Lu, Threshold).stuck() => Refuse(Error::Inaccurate { .. }),
    least_squares_falls_short: qr(Orthogonal).answer(INACCURATE) => Refuse(Error::Inaccurate { .. }),

    factors_past_the_limit: lu().up_to(Recovery::Fgmres).pivot(1e-20) => Accept,
    answer_within_the_limit: lu().up_to(Recovery::Fgmres).answer(INACCURATE) => Fgmres,
    answer_past_the_limit: lu().up_to(Recovery::Refinement).answer(INACCURATE) => AcceptAsBestEffort,
    refusal_becomes_a_mark: lu().up_to(Recovery::Full).null_pivot(Raise).answer(LARGE_RESIDUAL) => AcceptAsBestEffort,
    zero_pivot_is_raised: factors(Lu, Threshold).up_to(Recovery::Full).breakdown() => DelayPivots(Raise),
    no_answer_to_settle_for: lu().up_to(Recovery::Refinement).answer(OVERFLOWED) => Refuse(Error::OutOfRange { col: 33 }),
}

#[test]
fn the_docs_list_the_same_transitions() {
    fn first_word(text: &str) -> &str {
        text.trim_matches([' ', '`'])
            .trim_start_matches("Step::")
            .split(|c: char| !(c.is_alphanumeric() || c == '_'))
            .next()
            .unwrap()
    }
    let rows = include_str!("../../../docs/internals/recovery.md").lines().filter(|line| line.starts_with("| `"));
    let cells = rows.map(|row| row.split(" | ").collect::<Vec<_>>()).filter(|cells| cells.len() == 3);
    let listed: Vec<_> = cells.map(|cells| (first_word(&cells[0][1..]), first_word(cells[2]))).collect();
    let tested: Vec<_> = TRANSITIONS.iter().map(|&(name, step)| (name, first_word(step))).collect();
    assert_eq!(listed, tested);
}

#[test]
fn new_values_keep_only_what_outlasts_them() {
    let case = lu().after(UseDouble).after(Rematch).after(DelayPivots(Keep)).pivot(1e-20).stuck();
    assert!(case.tried.perturbed);
    let Attempt { double_precision, tried_rematch, threshold_pivoting, perturbed, answer, .. } =
        case.tried.for_new_values();
    assert_eq!(
        (double_precision, tried_rematch, threshold_pivoting, perturbed, answer),
        (true, false, false, false, None)
    );
}

#[test]
fn only_the_pivots_of_a_regular_matrix_become_the_plan() {
    let delayed = |probe| factors(Lu, Threshold).probed(probe).evidence;
    assert!(pivots_are_worth_keeping(InTiles, &delayed(CLEAN)));
    assert!(
        !pivots_are_worth_keeping(InTiles, &delayed(SINGULAR)) && !pivots_are_worth_keeping(Signed, &delayed(CLEAN))
    );
    assert!(!pivots_are_worth_keeping(InTiles, &lu().evidence));
}

#[test]
fn slack_stays_only_while_it_serves() {
    let used = || factors(Hermitian, Bounded).edit(|case| case.evidence.findings.delayed = 3);
    let kept = [used(), factors(Hermitian, Bounded).probed(SINGULAR)];
    let dropped = [factors(Hermitian, Bounded), used().unmatchable(), factors(Hermitian, Threshold).probed(CLEAN)];
    assert!(kept.iter().all(|case| slack_is_worth_keeping(&case.evidence)));
    assert!(!dropped.iter().any(|case| slack_is_worth_keeping(&case.evidence)));
}

#[test]
fn enqueued_answers_are_doubted_where_a_synchronous_call_would_have_done_more() {
    let doubt = |case: Case, probe: Probe, used_relaxed_measure: bool| {
        let (Case { policy, tried, evidence }, least_steps) = (case.probed(probe), Some(1));
        doubt_enqueued(
            &policy,
            &tried,
            &evidence,
            &probe,
            &CallLog { used_relaxed_measure, least_steps, ..CallLog::default() },
        )
    };
    assert_eq!(doubt(lu(), CLEAN, true), None);
    assert!(doubt(lu(), SINGULAR, false).unwrap().contains("singular"));
    assert!(doubt(lu().pivot(1e-20), Probe { relative_residual: 0.1, ..CLEAN }, false).unwrap().contains("singular"));
    assert!(doubt(lu(), FAILED, false).unwrap().contains("too far"));
    assert!(doubt(lu(), Probe { spread: 1e12, ..CLEAN }, true).unwrap().contains("smallest unknowns"));
    assert!(doubt(lu(), Probe { refinement_steps: 2, ..CLEAN }, false).unwrap().contains("more steps"));
}
