//! The block triangular form on fronts.
//!
//! Only the diagonal blocks are factorized. They are grouped into *tiers*, and the tree has the levels of one tier after
//! those of another. The entries between tiers, the *couplings*, stay as they are. A solve visits the tiers in turn:
//! it subtracts the terms of the unknowns that are known from the tier's part of b, and solves with the tier's fronts.
//!
//! A nearly triangular matrix also has some *torn* unknowns, which make up the last tier:
//!
//! ```text
//!     A = | T  B |      T is block triangular,
//!         | C  D |      and the last front factorizes S = D − C T⁻¹ B.
//! ```
//!
//! A factorization computes S by solves with T, and keeps it after the matrix's slots. A solve then has three parts:
//! y = T \ b₁, x₂ = S \ (b₂ − C y), and x₁ = T \ (b₁ − B x₂).

use std::ops::Range;

use super::{Entry, Tree};
use crate::Result;
use crate::matrix::{Index, Pattern, Transposed, filled, held, reserve};
use crate::order::{Digraph, positions};

/// The most columns of S that are computed together.
pub const COMPLEMENT_COLUMNS: usize = 16;

/// Diagonal blocks that do not depend on each other.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tier {
    pub levels: Range<usize>,
    pub columns: Range<usize>,
}

/// One step of a solve.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub tier: &'a Tier,
    /// The couplings to columns from this one on are left out.
    pub known: usize,
}

/// The couplings row by row, in the order of elimination, each with its slot. They include the entries of D.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Couplings {
    pub pattern: Pattern,
    pub slots: Vec<Index>,
}

/// What a tree needs beside its fronts, if those hold only the diagonal blocks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tiers {
    /// The tiers of T, in the order in which a solve visits them.
    tiers: Vec<Tier>,
    /// The tier of the torn unknowns, which may be empty.
    pub torn: Tier,
    /// The slot from which S is stored, column by column.
    pub complement_at: usize,
    /// The couplings of the matrix, and those of its transpose.
    pub couplings: [Couplings; 2],
}

impl Tiers {
    /// Finds the tiers in a tree that was numbered by them, and makes the front of its last `torn` unknowns read S.
    pub(super) fn new(digraph: Digraph<'_>, tier_of: &[Index], torn: usize, tree: &mut Tree) -> Result<Self> {
        let (size, mut tiers) = (tree.size(), Vec::<Tier>::new());
        let tier_at = |column: usize| tier_of[tree.order[column] as usize];
        for (number, level) in tree.levels.iter().enumerate() {
            let fronts = &tree.fronts[level.fronts.clone()];
            let columns = fronts[0].columns().start..fronts[fronts.len() - 1].columns().end;
            match tiers.last_mut().filter(|tier| tier_at(tier.columns.start) == tier_at(columns.start)) {
                Some(tier) => (tier.levels.end, tier.columns.end) = (number + 1, columns.end),
                None => tiers.push(Tier { levels: number..number + 1, columns }),
            }
        }
        let none = Tier { levels: tree.levels.len()..tree.levels.len(), columns: size..size };
        let torn = tiers.pop_if(|_| torn > 0).unwrap_or(none);
        let couplings = find_couplings(digraph, tier_of, torn.columns.start, tree)?;

        let (complement_at, count) = (digraph.pattern.entries(), torn.columns.len());
        for (j, column) in torn.columns.clone().enumerate() {
            let entries = tree.entry_offsets[column] as usize..tree.entry_offsets[column + 1] as usize;
            for (i, entry) in (j..).zip(&mut tree.entries[entries]) {
                let [lower, upper] = [i + j * count, j + i * count].map(|at| (complement_at + at) as Index);
                *entry = Entry { lower, upper, ..*entry };
            }
        }
        Ok(Self { tiers, torn, complement_at, couplings })
    }

    /// The visits of a solve with the matrix or, if `adjoint`, with its adjoint.
    pub fn visits(&self, adjoint: bool) -> impl Iterator<Item = Visit<'_>> {
        let Range { start, end } = self.torn.columns;
        let torn = (start < end).then_some(Visit { tier: &self.torn, known: start });
        let rest = torn.into_iter().flat_map(move |torn| std::iter::once(torn).chain(self.sweep(adjoint, end)));
        self.sweep(adjoint, start).chain(rest)
    }

    /// The visits of a solve with T, given the unknowns of the columns before `known`.
    pub fn sweep(&self, adjoint: bool, known: usize) -> impl Iterator<Item = Visit<'_>> {
        let count = self.tiers.len();
        (0..count).map(move |k| Visit { tier: &self.tiers[if adjoint { count - 1 - k } else { k }], known })
    }

    /// The number of columns of S that are computed together.
    pub fn complement_columns(&self) -> usize {
        self.torn.columns.len().min(COMPLEMENT_COLUMNS)
    }

    pub fn bytes(&self) -> u64 {
        self.couplings.iter().map(|couplings| couplings.pattern.bytes() + held(&couplings.slots)).sum()
    }
}

/// The couplings of the matrix and of its transpose.
fn find_couplings(digraph: Digraph<'_>, tier_of: &[Index], first_torn: usize, tree: &Tree) -> Result<[Couplings; 2]> {
    let (size, position, matrix) = (tree.size(), positions(&tree.order), digraph.pattern);
    let mut pattern = Pattern { rows: size, cols: size, offsets: filled(0, size + 1)?, indices: Vec::new() };
    let mut slots = Vec::new();
    for (k, (&row, &unknown)) in tree.row_order.iter().zip(&tree.order).enumerate() {
        let cols = matrix.row(row as usize);
        reserve(&mut pattern.indices, cols.len()).and(reserve(&mut slots, cols.len()))?;
        for (slot, &col) in matrix.slots(row as usize).zip(cols) {
            if k >= first_torn || tier_of[col as usize] != tier_of[unknown as usize] {
                pattern.indices.push(position[col as usize]);
                slots.push(slot as Index);
            }
        }
        pattern.offsets[k + 1] = slots.len() as Index;
    }
    // Transposing twice sorts the rows.
    let transposed = Couplings { pattern, slots }.transposed()?;
    Ok([transposed.transposed()?, transposed])
}

impl Couplings {
    fn transposed(&self) -> Result<Self> {
        let Transposed { pattern, mut slots } = self.pattern.transposed()?;
        slots.iter_mut().for_each(|slot| *slot = self.slots[*slot as usize]);
        Ok(Self { pattern, slots })
    }
}
