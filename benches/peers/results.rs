//! Measured and recorded times, as rows of tab-separated values.

use std::path::PathBuf;
use std::{fmt, fs};

use crate::contenders::{FactorSize, Result};

pub const PHASES: [&str; 5] = ["analyse", "first factorization", "refactor", "solve", "32 right-hand sides"];
pub const OURS: &str = "sparsefront";
pub const CUDSS: &str = "cudss";

/// The sets of workloads, each with the times that were recorded for it.
const RECORDED: [(&str, &str); 2] =
    [("the suite", include_str!("recorded.tsv")), ("applications", include_str!("recorded-applications.tsv"))];
pub const HOW_RECORDED: [&str; 2] = [
    "Recorded separately, on one H100 80GB HBM3 with 16 Xeon cores: cuDSS 1.0.0 with its defaults, threaded analysis and no check;",
    "MKL PARDISO 2025.3 on 16 threads, with parallel ordering and its default pivoting and refinement.",
];

/// The flops and the bytes that the H100 of the recorded times reaches in a millisecond: in cuBLAS's largest products
/// of doubles, and in reads plus writes.
const CARD_FLOPS: f64 = 55e9;
const CARD_BYTES: f64 = 2.96e9;
pub const SHARES: [&str; 2] = ["refactor, % of 55 TFLOP/s", "solve, % of 2.96 TB/s"];

const HEADER: &str = "solver\tworkload\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\tsolve32_ms\tfactor_entries\t\
                      backward_error\tflops\tfactor_bytes\tsolve_bytes\tmemory_bytes\tvalue_bytes";

pub struct Row {
    pub solver: String,
    pub workload: String,
    /// The other columns, with NaN for what is not known. The times of [`PHASES`] come first.
    pub numbers: [f64; 12],
    /// The set that a recorded row belongs to. A measured row has none.
    pub recorded: Option<&'static str>,
}

impl Row {
    pub fn new(solver: &str, workload: &str, times: [f64; 5], error: f64, factor_size: Option<FactorSize>) -> Self {
        let mut numbers = [f64::NAN; 12];
        numbers[..5].copy_from_slice(&times);
        numbers[6] = error;
        if let Some(FactorSize { entries, flops, factor_bytes, solve_bytes, memory_bytes, value_bytes }) = factor_size {
            numbers[5] = entries as f64;
            numbers[7..].copy_from_slice(&[
                flops,
                factor_bytes as f64,
                solve_bytes as f64,
                memory_bytes as f64,
                value_bytes as f64,
            ]);
        }
        Self { solver: solver.into(), workload: workload.into(), numbers, recorded: None }
    }

    fn parse(line: &str, recorded: Option<&'static str>) -> Result<Self> {
        let (mut cells, mut numbers) = (line.split('\t'), [f64::NAN; 12]);
        let (solver, workload) = cells.next().zip(cells.next()).ok_or(format!("the row `{line}` has no workload"))?;
        for (number, cell) in numbers.iter_mut().zip(cells) {
            *number =
                cell.parse().map_err(|_| format!("`{cell}` in the row of {solver} on {workload} is no number"))?;
        }
        Ok(Self { solver: solver.into(), workload: workload.into(), numbers, recorded })
    }

    /// The percentages of [`SHARES`].
    pub fn shares(&self) -> [f64; 2] {
        let [_, _, refactor, solve, _, _, _, flops, _, solve_bytes, ..] = self.numbers;
        [flops / refactor / CARD_FLOPS, solve_bytes / solve / CARD_BYTES].map(|share| 100.0 * share)
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\t{}", self.solver, self.workload)?;
        self.numbers[..5].iter().try_for_each(|time| write!(f, "\t{time:.4}"))?;
        write!(f, "\t{}\t{:.1e}", self.numbers[5], self.numbers[6])?;
        self.numbers[7..].iter().try_for_each(|count| write!(f, "\t{count:.0}"))
    }
}

pub struct Results {
    path: PathBuf,
    pub rows: Vec<Row>,
}

impl Results {
    /// The rows of the file, if there is one, and the recorded ones.
    pub fn load(path: PathBuf) -> Result<Self> {
        let measured = if path.exists() { fs::read_to_string(&path)? } else { String::new() };
        let texts = [(measured.as_str(), None)].into_iter().chain(RECORDED.map(|(set, text)| (text, Some(set))));
        let rows = texts.flat_map(|(text, recorded)| text.lines().skip(1).map(move |line| Row::parse(line, recorded)));
        Ok(Self { rows: rows.collect::<Result<_>>()?, path })
    }

    /// Adds a row, or replaces the one for the same solver and workload, and saves the file.
    pub fn store(&mut self, row: Row) -> Result {
        match self.rows.iter_mut().find(|old| (&old.solver, &old.workload) == (&row.solver, &row.workload)) {
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
        let lines = self.rows.iter().filter(|row| row.recorded.is_none()).map(|row| format!("{row}\n"));
        Ok(fs::write(&self.path, format!("{HEADER}\n{}", lines.collect::<String>()))?)
    }

    pub fn find(&self, solver: &str, workload: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.solver == solver && row.workload == workload)
    }

    /// The comparison with cuDSS for each set of workloads that we have GPU rows for.
    pub fn comparisons(&self) -> Vec<Comparison<'_>> {
        let compare = |(set, _)| {
            let theirs = self.rows.iter().filter(|row| row.solver == CUDSS && row.recorded == Some(set));
            let beside = theirs.filter_map(|theirs| Some((self.find(OURS, &theirs.workload)?, theirs)));
            let divide = |(ours, theirs): (&Row, &Row)| std::array::from_fn(|k| theirs.numbers[k] / ours.numbers[k]);
            Comparison { set, speed_ups: beside.map(|pair| (pair.0, divide(pair))).collect() }
        };
        RECORDED.map(compare).into_iter().filter(|comparison| !comparison.speed_ups.is_empty()).collect()
    }
}

/// Our GPU rows for one set of workloads, each with cuDSS's times divided by ours.
pub struct Comparison<'a> {
    set: &'static str,
    pub speed_ups: Vec<(&'a Row, [f64; 5])>,
}

impl Comparison<'_> {
    /// A line for each workload, and then one for the geometric means, which has no row.
    pub fn lines(&self) -> impl Iterator<Item = (String, [f64; 5], Option<&Row>)> {
        let all = &self.speed_ups;
        let mean = |k: usize| (all.iter().map(|(_, each)| each[k].ln()).sum::<f64>() / all.len() as f64).exp();
        let each = all.iter().map(|&(row, speed_ups)| (row.workload.clone(), speed_ups, Some(row)));
        each.chain([(format!("{}, geometric mean", self.set), std::array::from_fn(mean), None)])
    }
}

/// Formats a number with three significant digits, or with all its digits before the point if there are more.
pub fn rounded(value: f64) -> String {
    if value.is_finite() {
        format!("{value:.*}", (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize)
    } else {
        "–".into()
    }
}
