//! The output of `info`, as text and as JSON.

use indicatif::HumanBytes;
use serde_json::{Value, json};
use sparsefront::market::Field;
use sparsefront::{Error, Estimate, Symmetry};

use super::facts::{Facts, Span};
use super::forecast::Forecast;

pub struct Description {
    pub rows: usize,
    pub cols: usize,
    pub stored_entries: usize,
    pub field: Field,
    pub symmetry: Option<Symmetry>,
    pub facts: Facts,
    /// The predicted factorization, or why there can be none. The error's indices count from 1.
    pub forecast: Result<Forecast, Error>,
}

impl Description {
    pub fn json(&self) -> Value {
        let (facts, forecast) = (&self.facts, self.forecast.as_ref().ok());
        json!({
            "rows": self.rows,
            "cols": self.cols,
            "entries": facts.entries,
            "stored_entries": self.stored_entries,
            "field": self.field.to_string(),
            "symmetry": name(self.symmetry),
            "pattern_symmetry": facts.pattern_symmetry,
            "value_symmetry": name(facts.value_symmetry),
            "missing_diagonal": facts.missing_diagonal,
            "zero_diagonal": facts.zero_diagonal,
            "negative_diagonal": facts.negative_diagonal,
            "empty_rows": facts.empty_rows,
            "empty_cols": facts.empty_cols,
            "zeros": facts.zeros,
            "not_finite": facts.not_finite,
            "magnitudes": facts.magnitudes,
            "row_magnitudes": facts.row_magnitudes,
            "method": forecast.map(|it| it.estimate.method.to_string()),
            "route": forecast.map(|it| it.estimate.route.to_string()),
            "ordering": forecast.map(|it| it.analysis.ordering().to_string()),
            "factor_entries": forecast.map(|it| it.estimate.factor_entries),
            "cpu_memory_bytes": forecast.map(|it| it.estimate.cpu_bytes),
            "gpu_memory_bytes": forecast.map(|it| it.estimate.gpu_bytes),
            "least_gpu_memory_bytes": forecast.map(|it| it.estimate.least_gpu_bytes),
            "refusal": self.forecast.as_ref().err().map(Error::to_string),
        })
    }

    pub fn summary(&self) -> Vec<(&'static str, String)> {
        let facts = &self.facts;
        let pattern = match facts.pattern_symmetry {
            None => format!("{}, so not symmetric", if self.rows > self.cols { "tall" } else { "wide" }),
            Some(1.0) => "symmetric".into(),
            // Rounding down keeps a single stray entry from showing as 100%.
            Some(share) => format!("{:.1}% symmetric", (1e3 * share).floor() / 10.0),
        };
        let values = facts.value_symmetry.map_or("not symmetric", |symmetry| name(Some(symmetry)));
        let empty = counted([(facts.empty_rows, "empty rows"), (facts.empty_cols, "empty columns")]);
        let odd = counted([(facts.zeros, "stored zeros"), (facts.not_finite, "NaN or infinite")]);
        let diagonal = counted([
            (facts.missing_diagonal, "missing"),
            (facts.zero_diagonal, "zero"),
            (facts.negative_diagonal, "negative"),
        ]);
        let mut lines = vec![
            ("matrix", format!("{} by {}, {} entries", self.rows, self.cols, facts.entries)),
            ("file", format!("{} {}, {} entries", self.field, name(self.symmetry), self.stored_entries)),
            ("pattern", pattern + &empty),
            ("values", format!("{values}{odd}")),
            ("diagonal", diagonal.strip_prefix(", ").unwrap_or("none missing, zero or negative").into()),
            ("magnitudes", span(facts.magnitudes)),
            ("largest in each row", span(facts.row_magnitudes)),
        ];
        match &self.forecast {
            Err(error) => lines.push(("cannot be solved", error.to_string())),
            Ok(Forecast { analysis, estimate }) => {
                let Estimate { method, route, factor_entries, cpu_bytes, gpu_bytes, least_gpu_bytes, .. } = *estimate;
                let fill = factor_entries as f64 / facts.entries.max(1) as f64;
                lines.extend([
                    ("method", format!("{method}, {} ordering", analysis.ordering())),
                    ("route on the CPU", route.to_string()),
                    ("factor entries", format!("{factor_entries}, {fill:.1} times the matrix's")),
                    ("memory", format!("{} on the CPU, or {} on a GPU", HumanBytes(cpu_bytes), HumanBytes(gpu_bytes))),
                    ("least GPU memory", HumanBytes(least_gpu_bytes).to_string()),
                ]);
            }
        }
        lines
    }
}

fn name(symmetry: Option<Symmetry>) -> &'static str {
    match symmetry {
        None => "general",
        Some(Symmetry::Hermitian) => "hermitian",
        Some(Symmetry::SkewSymmetric) => "skew-symmetric",
        Some(_) => "symmetric",
    }
}

/// The counts that are not zero, each after a comma.
fn counted<const N: usize>(counts: [(usize, &str); N]) -> String {
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}")).collect()
}

fn span(span: Span) -> String {
    span.map_or("none but zeros, NaN or infinities".into(), |[least, most]| {
        format!("{least:.1e} to {most:.1e}, {:.1} orders of magnitude", most.log10() - least.log10())
    })
}
