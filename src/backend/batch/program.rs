//! LU with given pivots, and the solves with it, written out as straight-line programs.
//!
//! The programs work on a *tape*: one array of numbers for each instance of the batch. A position on the tape is called
//! a row, since a GPU stores the tapes of a group of instances as the columns of a matrix.
//!
//! A tape starts with the instance's values by slot, then −1, then three vectors in the caller's numbering: the
//! solution, the residual and the correction. The entries of the factors and the partial sums follow.

use super::steps::{Builder, INVERT, Steps, Task};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, bytes, check_size};
use crate::numeric::Element;
use crate::order::positions;
use crate::symbolic::Sequence;

/// The number of instances whose tapes a GPU interleaves. It indexes such a group in 32 bits. On an H100, 16 ran 20%
/// faster than 8.
pub const GROUP: usize = 16;

/// The factorization and the solve for one sequence of pivots.
#[derive(Debug)]
pub struct Program {
    /// The length of a tape.
    pub rows: usize,
    pub factor_entries: usize,
    /// Computes the factors from the values.
    pub factorize: Steps,
    /// Computes correction = A \ residual.
    pub solve: Steps,
    /// One over the largest entry in each row of the values that the pivots were chosen for.
    pub row_scale: Vec<f64>,
}

/// Where the entries of the factors are on the tape. `lower` and `upper` list each row of L and of U as pairs of a
/// column and a tape row. `reciprocals` has the tape row of the reciprocal of each pivot.
struct Factors {
    lower: Vec<Vec<(Index, Index)>>,
    upper: Vec<Vec<(Index, Index)>>,
    reciprocals: Vec<Index>,
}

impl Program {
    /// The bytes that one copy of the program takes.
    pub fn bytes(&self) -> u64 {
        let of = |steps: &Steps| {
            bytes::<Index>(steps.levels.len() + 2 * steps.terms.len()) + bytes::<Task>(steps.tasks.len())
        };
        of(&self.factorize) + of(&self.solve) + bytes::<f64>(self.row_scale.len())
    }

    pub fn new<T: Element>(pattern: &Pattern, values: &[T], sequence: &Sequence) -> Result<Self> {
        let (n, minus_one) = (pattern.rows, pattern.entries() as Index);
        check_size("the work space of a group of instances", GROUP * (pattern.entries() + 3 * n))?;
        let mut factorize = Builder::new(pattern.entries() + 1 + 3 * n, minus_one);
        let factors = write_factorization(&mut factorize, pattern, sequence)?;
        let mut solve = Builder::new(factorize.rows(), minus_one);
        write_solve(&mut solve, pattern, sequence, &factors);
        check_size("the work space of a group of instances", GROUP * solve.rows())?;
        let largest = |row| values[pattern.slots(row)].iter().map(|v| v.modulus()).fold(f64::MIN_POSITIVE, f64::max);
        Ok(Self {
            rows: solve.rows(),
            factor_entries: n + factors.lower.iter().chain(&factors.upper).map(Vec::len).sum::<usize>(),
            factorize: factorize.finish(),
            solve: solve.finish(),
            row_scale: (0..n).map(|row| largest(row).recip()).collect(),
        })
    }
}

/// Writes Crout's formulas, entry by entry: uᵢⱼ = aᵢⱼ − Σ lᵢₖ uₖⱼ, and lᵢⱼ = (aᵢⱼ − Σ lᵢₖ uₖⱼ) / uⱼⱼ.
fn write_factorization(builder: &mut Builder, pattern: &Pattern, sequence: &Sequence) -> Result<Factors> {
    let (n, columns, row_position) = (pattern.rows, pattern.transposed()?, positions(&sequence.row_order));
    let mut factors = Factors { lower: vec![Vec::new(); n], upper: vec![Vec::new(); n], reciprocals: Vec::new() };
    let mut lower_columns: Vec<Vec<Index>> = Vec::with_capacity(n);
    // For each row i of the current column j: the tape row of aᵢⱼ, and the terms of the sum so far.
    let (mut starts, mut terms) = (vec![NONE; n], vec![Vec::new(); n]);
    for (j, &unknown) in sequence.order.iter().enumerate() {
        let given = columns.pattern.slots(unknown as usize);
        let rows =
            || given.clone().map(|entry| (row_position[columns.pattern.indices[entry] as usize] as usize, entry));
        rows().for_each(|(i, entry)| starts[i] = columns.slots[entry]);

        for k in sequence.upper(j).iter().map(|&k| k as usize) {
            let u = builder.value(starts[k], &mut terms[k], NONE);
            factors.upper[k].push((j as Index, u));
            sequence.lower(k).iter().zip(&lower_columns[k]).for_each(|(&i, &l)| terms[i as usize].push([l, u]));
        }
        let reciprocal = builder.value(starts[j], &mut terms[j], INVERT);
        factors.reciprocals.push(reciprocal);
        let below = sequence.lower(j).iter().map(|&i| {
            let l = builder.value(starts[i as usize], &mut terms[i as usize], reciprocal);
            factors.lower[i as usize].push((j as Index, l));
            l
        });
        lower_columns.push(below.collect());
        rows().for_each(|(i, _)| starts[i] = NONE);
    }
    Ok(factors)
}

/// Block back substitution: from the last diagonal block to the first, y = L \ (r − what is known), then z = U \ y.
fn write_solve(builder: &mut Builder, pattern: &Pattern, sequence: &Sequence, factors: &Factors) {
    let (n, position) = (pattern.rows as Index, positions(&sequence.order));
    let residual = pattern.entries() as Index + 1 + n;
    let correction = |k: Index| residual + n + sequence.order[k as usize];
    // The tape row of each yᵢ. If only zᵢ needs yᵢ, then yᵢ is never stored, and its terms stay here for zᵢ's sum.
    let (mut y, mut terms) = (vec![NONE; n as usize], vec![Vec::new(); n as usize]);
    for block in sequence.block_starts.windows(2).rev() {
        let rows = block[0] as usize..block[1] as usize;
        for i in rows.clone() {
            let row = sequence.row_order[i] as usize;
            let given =
                pattern.slots(row).zip(pattern.row(row)).map(|(slot, &col)| (slot as Index, position[col as usize]));
            terms[i].extend(given.filter(|&(_, k)| k >= block[1]).map(|(slot, k)| [slot, correction(k)]));
            terms[i].extend(factors.lower[i].iter().map(|&(k, l)| [l, y[k as usize]]));
            let start = residual + row as Index;
            y[i] = if sequence.lower(i).is_empty() { start } else { builder.value(start, &mut terms[i], NONE) };
        }
        for i in rows.rev() {
            terms[i].extend(factors.upper[i].iter().map(|&(k, u)| [u, correction(k)]));
            builder.assign(correction(i as Index), y[i], &mut terms[i], factors.reciprocals[i]);
        }
    }
}
