//! The permutations and the pivots that pivoted tiles hold within their inverses.
//!
//! A back end's left factor is Q L E, for a permutation Q within the tiles, a unit lower triangle L, and a block diagonal E
//! with blocks of order 1 and 2. Its right factor has the same form, and D is the left E times the adjoint of the right E.

use num_complex::Complex64;

use crate::backend::PivotRows;
use crate::matrix::{Index, NONE, filled};
use crate::numeric::Element;
use crate::{Error, Result, ensure};

/// A block diagonal matrix with blocks of order 1 and 2.
#[derive(Clone)]
pub struct Blocks(pub Vec<Block>);

#[derive(Clone, Copy)]
pub struct Block {
    pub first: usize,
    pub order: usize,
    /// By rows. A block of order 1 is padded with the identity.
    pub entries: [[Complex64; 2]; 2],
}

impl Blocks {
    fn map(&self, change: impl Fn(&Block) -> [[Complex64; 2]; 2]) -> Self {
        Self(self.0.iter().map(|block| Block { entries: change(block), ..*block }).collect())
    }

    pub fn inverse(&self) -> Self {
        self.map(|&Block { entries: [[a, b], [c, d]], .. }| {
            [[d, -b], [-c, a]].map(|row| row.map(|z| z / (a * d - b * c)))
        })
    }

    pub fn adjoint(&self) -> Self {
        self.map(|&Block { entries: [[a, b], [c, d]], .. }| [[a, c], [b, d]].map(|row| row.map(|z| z.conj())))
    }

    /// The product with a matrix of the same blocks.
    pub fn times(&self, other: &Self) -> Self {
        let product = |(left, right): (&Block, &Block)| {
            let ([upper, lower], times_row) = (right.entries, |z: Complex64, row: [Complex64; 2]| row.map(|e| z * e));
            let row = |[a, b]: [Complex64; 2]| [0, 1].map(|col| times_row(a, upper)[col] + times_row(b, lower)[col]);
            Block { entries: left.entries.map(row), ..*left }
        };
        Self(self.0.iter().zip(&other.0).map(product).collect())
    }

    /// The entries, as (row, column, value).
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize, Complex64)> {
        self.0.iter().flat_map(|block| {
            (0..block.order.pow(2))
                .map(move |e| (block.first + e / 2, block.first + e % 2, block.entries[e / 2][e % 2]))
        })
    }
}

/// Q and E of one factor.
pub struct TilePivots {
    /// For each pivot, its row in the plan's order.
    pub rows: Vec<Index>,
    pub roots: Blocks,
}

impl TilePivots {
    /// Those of Cholesky, which are both the identity.
    pub fn none(size: usize) -> Self {
        let identity = [[Complex64::ONE, Complex64::ZERO], [Complex64::ZERO, Complex64::ONE]];
        let roots = Blocks((0..size).map(|first| Block { first, order: 1, entries: identity }).collect());
        Self { rows: (0..size as Index).collect(), roots }
    }

    /// The diagonal blocks of the inverse of Q L E, with its columns in the order of the pivots, are those of E⁻¹.
    pub fn new<T: Element>(PivotRows { steps, entries }: &PivotRows<T>) -> Result<Self> {
        let malformed = || Error::Invalid("the diagonal tiles of the factors show no order of their pivots".into());
        let mut rows = filled(NONE, steps.len())?;
        for (row, &step) in (0..).zip(steps) {
            *rows[step as usize..].iter_mut().take(2).find(|taken| **taken == NONE).ok_or_else(malformed)? = row;
        }
        let (mut blocks, mut first) = (Vec::new(), 0);
        while first < rows.len() {
            let enters = |at: usize| rows.get(at).is_some_and(|&row| steps[row as usize] as usize == first);
            ensure!(enters(first), malformed());
            let column = |at: usize| entries[rows[at] as usize].map(T::to_complex);
            let (order, [a, c], [b, d]) = match enters(first + 1) {
                true => (2, column(first), column(first + 1)),
                false => (1, [column(first)[0], Complex64::ZERO], [Complex64::ZERO, Complex64::ONE]),
            };
            blocks.push(Block { first, order, entries: [[a, b], [c, d]] });
            first += order;
        }
        Ok(Self { rows, roots: Blocks(blocks).inverse() })
    }
}
