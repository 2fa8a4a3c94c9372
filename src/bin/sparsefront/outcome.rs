//! What `solve` tells of its work.

use indicatif::HumanBytes;
use serde_json::{Value, json};
use sparsefront::{Ordering, Report};

use crate::timing::milliseconds;

pub struct Outcome {
    pub rows: usize,
    pub cols: usize,
    pub entries: usize,
    pub right_hand_sides: usize,
    pub ordering: Ordering,
    pub report: Report,
}

impl Outcome {
    /// The unknown whose pivot nearly cancelled, counted from 1.
    pub fn near_singular(&self) -> Option<usize> {
        self.report.near_singular.map(|unknown| unknown + 1)
    }

    pub fn json(&self) -> Value {
        let report = &self.report;
        json!({
            "rows": self.rows,
            "cols": self.cols,
            "entries": self.entries,
            "right_hand_sides": self.right_hand_sides,
            "method": report.method.to_string(),
            "ordering": self.ordering.to_string(),
            "device": report.device.to_string(),
            "factor_entries": report.factor_entries,
            "memory_bytes": report.memory_bytes,
            "backward_error": report.normwise_backward_error,
            "componentwise_backward_error": report.backward_error,
            "refinement_steps": report.refinement_steps,
            "near_singular": self.near_singular(),
            "analyse_ms": milliseconds(report.analyse_time),
            "factor_ms": milliseconds(report.factorize_time),
            "solve_ms": milliseconds(report.solve_time),
        })
    }

    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let report = &self.report;
        let [normwise, componentwise] =
            [report.normwise_backward_error, report.backward_error].map(|error| error.unwrap_or(f64::NAN));
        let (analyse, factorize, solve) = (report.analyse_time, report.factorize_time, report.solve_time);
        vec![
            ("matrix", format!("{} by {}, {} entries", self.rows, self.cols, self.entries)),
            ("right-hand sides", self.right_hand_sides.to_string()),
            ("method", format!("{}, {} ordering", report.method, self.ordering)),
            ("device", report.device.to_string()),
            ("factor entries", report.factor_entries.to_string()),
            ("memory", HumanBytes(report.memory_bytes).to_string()),
            ("time", format!("analyse {analyse:.1?}, factorize {factorize:.1?}, solve {solve:.1?}")),
            ("refinement steps", report.refinement_steps.to_string()),
            ("backward error", format!("{normwise:.1e} normwise, {componentwise:.1e} componentwise")),
        ]
    }
}
