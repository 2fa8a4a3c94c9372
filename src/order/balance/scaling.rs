//! Turning the logarithms of the scale factors into powers of two.

use super::equilibration::Exponents;
use super::logarithms::{Logarithms, OCTAVE};
use crate::Result;
use crate::matrix::Pattern;
use crate::order::{filled_in_parallel, tabulate};

/// The largest exponent at which a power of two and its reciprocal are both normal.
const MAX_EXPONENT: f64 = 1022.0;

/// Factors that depart no further than this from the common one need no evening out, even in single precision.
const MILD: i64 = 20 * OCTAVE;

/// Powers of two, in the caller's numbering, such that `rows[i] * a[i, j] * cols[j]` is at most about 4 and is near 1
/// somewhere in each row and column that is not zero. That fails only where it would take factors beyond `f64`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Scaling {
    pub rows: Vec<f64>,
    pub cols: Vec<f64>,
}

impl Scaling {
    pub(super) fn new(matrix: &Logarithms, exponents: &Exponents, symmetric: bool) -> Result<Self> {
        let size = exponents.rows.len();
        let octaves = |&exponent: &i64| exponent as f64 / OCTAVE as f64 - matrix.largest / 2.0;
        let mut lines =
            tabulate(2 * size, |k| octaves(if k < size { &exponents.rows[k] } else { &exponents.cols[k - size] }));
        let is_mild = |exponents: &[i64]| exponents.iter().all(|exponent| exponent.abs() <= MILD);
        if !(symmetric || (is_mild(&exponents.rows) && is_mild(&exponents.cols))) {
            split_evenly(matrix.pattern, &mut lines)?;
        }
        let powers = |lines: &[f64]| tabulate(size, |k| power_of_two(lines[k]));
        Ok(Self { rows: powers(&lines[..size]), cols: powers(&lines[size..]) })
    }
}

fn power_of_two(exponent: f64) -> f64 {
    let biased = exponent.round().clamp(-MAX_EXPONENT, MAX_EXPONENT) + f64::from(f64::MAX_EXP - 1);
    f64::from_bits((biased as u64) << (f64::MANTISSA_DIGITS - 1))
}

/// Moves a common factor from the rows to the columns of each connected piece, which changes no entry, so that its most
/// extreme factor is as mild as it can be. `lines` holds the exponents of the rows and then of the columns.
fn split_evenly(pattern: &Pattern, lines: &mut [f64]) -> Result<()> {
    let size = pattern.rows;
    let mut link = tabulate(2 * size, |line| line);
    for row in 0..size {
        // No entry has joined this row to anything yet.
        let mut root = row;
        for &col in pattern.row(row) {
            let other = find(&mut link, size + col as usize);
            link[root.max(other)] = root.min(other);
            root = root.min(other);
        }
    }
    let sign = |line: usize| if line < size { 1.0 } else { -1.0 };
    let mut spans = filled_in_parallel((f64::INFINITY, f64::NEG_INFINITY), 2 * size)?;
    for (line, &exponent) in lines.iter().enumerate() {
        let (span, signed) = (&mut spans[find(&mut link, line)], sign(line) * exponent);
        *span = (span.0.min(signed), span.1.max(signed));
    }
    for (line, exponent) in lines.iter_mut().enumerate() {
        let (low, high) = spans[find(&mut link, line)];
        *exponent -= sign(line) * ((low + high) / 2.0).round();
    }
    Ok(())
}

/// The root of the union-find set of a row or column, with path halving.
fn find(link: &mut [usize], mut line: usize) -> usize {
    while link[line] != line {
        link[line] = link[link[line]];
        line = link[line];
    }
    line
}
