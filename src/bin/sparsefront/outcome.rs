//! The output of `solve`, as text and as JSON.

use indicatif::HumanBytes;
use serde_json::{Value, json};
use sparsefront::{Inertia, Method, Ordering, Report};

use super::diagnosis::{Diagnosis, Signs};
use super::timing::milliseconds;

pub struct Outcome {
    pub rows: usize,
    pub cols: usize,
    pub entries: usize,
    pub right_hand_sides: usize,
    pub ordering: Ordering,
    /// The number of MPI ranks, which is 1 without MPI.
    pub ranks: usize,
    /// Whether the solution of least norm was asked for.
    pub least_norm: bool,
    pub report: Report,
    pub diagnosis: Diagnosis,
}

impl Outcome {
    /// The unknown whose pivot nearly cancelled, counted from 1.
    fn near_singular(&self) -> Option<usize> {
        self.report.near_singular.map(|unknown| unknown + 1)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let Report { best_effort, backward_error, regularized, replaced_pivots, .. } = self.report;
        let error = backward_error.unwrap_or(f64::NAN);
        let unchecked = format!("warning: x is only a best effort, with a backward error of {error:.1e}");
        let replaced =
            format!("warning: {replaced_pivots} pivots were replaced, so the inertia is the regularized matrix's");
        [self.singularity(), regularized.then_some(replaced), best_effort.then_some(unchecked)].into_iter().flatten()
    }

    /// One warning for all the signs that the matrix is nearly singular, if there are any.
    fn singularity(&self) -> Option<String> {
        let full = self.rows.min(self.cols);
        if let Some(rank) = self.report.rank.filter(|&rank| rank < full) {
            let solutions = if self.report.method == Method::Qr { "least-squares solutions" } else { "solutions" };
            let which = match self.least_norm {
                true => "the one of least norm".into(),
                false => format!("with at most {rank} unknowns that are not zero"),
            };
            return Some(format!(
                "warning: the matrix is rank deficient (its rank is {rank}, not {full}): x is one of many {solutions}, {which}"
            ));
        }
        let pivot = self.near_singular().map(|unknown| format!("the pivot of unknown {unknown} nearly cancelled"));
        let rcond = self.diagnosis.rcond.filter(|&rcond| rcond < f64::EPSILON);
        let rcond = rcond.map(|rcond| format!("rcond is {rcond:.1e}, under the machine epsilon"));
        let evidence = pivot.into_iter().chain(rcond).reduce(|pivot, rcond| format!("{pivot}, and {rcond}"))?;
        Some(format!(
            "warning: the matrix is singular or nearly so ({evidence}): \
             x may be inaccurate although its backward error is small"
        ))
    }

    pub fn json(&self) -> Value {
        let report = &self.report;
        let mut object = json!({
            "rows": self.rows,
            "cols": self.cols,
            "entries": self.entries,
            "right_hand_sides": self.right_hand_sides,
            "method": report.method.to_string(),
            "route": report.route.to_string(),
            "engine": report.engine.to_string(),
            "ordering": self.ordering.to_string(),
            "device": report.device.to_string(),
            "mixed_precision": report.mixed_precision,
            "without_cublas": report.without_cublas,
            "factor_entries": report.factor_entries,
            "memory_bytes": report.memory_bytes,
            "ranks": self.ranks,
            "memory_bytes_per_rank": if self.ranks > 1 { json!(report.memory_bytes_per_part) } else { json!([report.memory_bytes]) },
            "memory_bytes_per_part": report.memory_bytes_per_part,
            "out_of_core": report.out_of_core.map(|kept| json!({
                "factor_bytes_on_gpu": kept.factor_bytes_on_gpu,
                "factor_bytes_on_host": kept.factor_bytes_on_host,
                "host_bytes": kept.host_bytes,
            })),
            "backward_error": report.normwise_backward_error,
            "componentwise_backward_error": report.backward_error,
            "rank": report.rank,
            "residual_norm": report.residual_norm,
            "refinement_steps": report.refinement_steps,
            "rungs": report.rungs.names().collect::<Vec<_>>(),
            "rcond": self.diagnosis.rcond,
            "log_abs_determinant": self.diagnosis.log_abs_determinant.filter(|_| !report.regularized),
            "near_singular": self.near_singular(),
            "replaced_pivots": report.replaced_pivots,
            "regularized": report.regularized,
            "best_effort": report.best_effort,
            "analyse_ms": milliseconds(report.analyse_time),
            "factor_ms": milliseconds(report.factorize_time),
            "solve_ms": milliseconds(report.solve_time),
        });
        match self.diagnosis.signs {
            Signs::Undefined => {}
            Signs::Refused => object["inertia"] = Value::Null,
            Signs::Counted(Inertia { positive, negative, zero }) => {
                object["inertia"] = json!([positive, negative, zero])
            }
        }
        object
    }

    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let report = &self.report;
        let [normwise, componentwise] =
            [report.normwise_backward_error, report.backward_error].map(|error| error.unwrap_or(f64::NAN));
        let (analyse, factorize, solve) = (report.analyse_time, report.factorize_time, report.solve_time);
        let rungs: Vec<_> = report.rungs.names().collect();
        let mut lines = vec![
            ("matrix", format!("{} by {}, {} entries", self.rows, self.cols, self.entries)),
            ("right-hand sides", self.right_hand_sides.to_string()),
            ("method", format!("{}, {} ordering", report.method, self.ordering)),
            ("route", report.route.to_string()),
            ("engine", report.engine.to_string()),
            ("device", report.device.to_string()),
            ("factor entries", report.factor_entries.to_string()),
            ("memory", HumanBytes(report.memory_bytes).to_string()),
            ("time", format!("analyse {analyse:.1?}, factorize {factorize:.1?}, solve {solve:.1?}")),
            ("rungs", if rungs.is_empty() { "none".into() } else { rungs.join(", ") }),
            ("refinement steps", report.refinement_steps.to_string()),
            ("backward error", format!("{normwise:.1e} normwise, {componentwise:.1e} componentwise")),
            ("rcond", self.diagnosis.rcond.map_or("unknown".into(), |rcond| format!("{rcond:.1e}"))),
        ];
        lines.extend(report.mixed_precision.then(|| ("precision", "mixed".into())));
        lines.extend((self.ranks > 1).then(|| ("ranks", self.ranks.to_string())));
        lines.extend(division(report));
        lines.extend(report.rank.map(|rank| ("rank", rank.to_string())));
        lines.extend((report.replaced_pivots > 0).then(|| ("replaced pivots", report.replaced_pivots.to_string())));
        lines.extend(report.residual_norm.map(|norm| ("residual norm", format!("{norm:.6e}"))));
        match self.diagnosis.signs {
            Signs::Undefined => {}
            Signs::Refused => lines.push(("inertia", "unknown".into())),
            Signs::Counted(Inertia { positive, negative, zero }) => {
                lines.push(("inertia", format!("{positive} positive, {negative} negative, {zero} zero")));
            }
        }
        lines
    }
}

/// The lines that say how the memory is divided, if it is.
pub fn division(report: &Report) -> impl Iterator<Item = (&'static str, String)> {
    let parts: Vec<_> = report.memory_bytes_per_part.iter().map(|&bytes| HumanBytes(bytes).to_string()).collect();
    let out_of_core = report.out_of_core.map(|kept| {
        let [gpu, host, all] = [kept.factor_bytes_on_gpu, kept.factor_bytes_on_host, kept.host_bytes].map(HumanBytes);
        ("out of core", format!("{gpu} of the factors on the GPU and {host} on the host, in {all} of pinned memory"))
    });
    (parts.len() > 1).then(|| ("memory of each part", parts.join(", "))).into_iter().chain(out_of_core)
}
