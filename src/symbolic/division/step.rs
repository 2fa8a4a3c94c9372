//! The steps that a part carries out. Places and lengths count elements.

#![allow(missing_docs, reason = "these types are public only to the benchmarks")]

use std::ops::Range;

use crate::symbolic::alignment;

/// The most block columns that one step updates. `kernels/divided/update.cuh` has the same number.
pub const MOST_TARGETS: usize = 32;

/// Some columns of a front, stored from their first diagonal entry down. Room for their pivots follows them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ColumnShape {
    /// The first column, and so the first row.
    pub top: usize,
    pub width: usize,
    pub rows: usize,
}

impl ColumnShape {
    pub fn stride(self) -> usize {
        self.rows.next_multiple_of(alignment(self.rows))
    }

    /// The offset of the pivots.
    pub fn pivots_at(self) -> usize {
        self.stride() * self.width
    }

    pub fn len(self) -> usize {
        self.pivots_at() + self.width
    }
}

/// Columns of a child's contribution block that all go to one block column of its parent.
#[derive(Debug, Clone)]
pub struct Addition {
    /// The columns, among those of the contribution block.
    pub columns: Range<usize>,
    /// The rows that are stored of each column. They end with the contribution block.
    pub rows: Range<usize>,
    pub stride: usize,
    /// Where the parent's row for each row of the contribution block is listed, in [`Part::parent_rows`](super::Part).
    pub map: usize,
    pub target: ColumnShape,
}

/// A block column that is updated, and its place in the pool.
#[derive(Debug, Clone, Copy)]
pub struct Target {
    pub shape: ColumnShape,
    pub at: usize,
}

/// What a step does with its ranges `from` and `to`, which are in the pool unless it says otherwise.
#[derive(Debug, Clone)]
pub enum Action {
    /// Factorizes the piece with this number in `to`. A block column is assembled and updated by then, but lacks the
    /// matrix's own entries.
    Factorize(usize),
    Clear,
    Add(Addition),
    /// Subtracts the product of a factorized block column with its adjoint from later ones. `to` is not used.
    Update {
        source: ColumnShape,
        targets: Vec<Target>,
    },
    /// A message to the part with this number. Messages between two parts arrive in the order in which they were sent.
    Send(usize),
    Receive(usize),
    /// Copies from the host's memory.
    Load,
    /// Copies to the host's memory.
    Store,
    /// The forward solve with a piece whose panels are in `from`. It adds the roots' update rows to the vectors.
    Forward(usize),
    Backward(usize),
    /// These three have rows of the vectors as their ranges.
    SendRows(usize),
    ReceiveRows(usize),
    AddRows,
}

/// A sequence of steps that run in their order. Different lanes may run at the same time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Compute,
    /// The next block column of a panel, which all other work on its front waits for.
    Panel,
    Load,
    Store,
    Send,
    Receive,
}

pub(super) const LANES: usize = 6;

/// An earlier step of another lane that has to be complete.
#[derive(Debug, Clone, Copy)]
pub struct Wait {
    pub lane: Lane,
    pub step: usize,
    pub event: usize,
}

#[derive(Debug, Clone)]
pub struct Step {
    pub action: Action,
    pub lane: Lane,
    pub from: Range<usize>,
    pub to: Range<usize>,
    pub waits: Vec<Wait>,
    /// The number of the event that marks its end, if a step waits for that. Later steps use the number again.
    pub event: Option<usize>,
    /// Its real flops, for one side.
    pub flops: f64,
}

impl Step {
    pub(super) fn new(action: Action, lane: Lane, from: Range<usize>, to: Range<usize>) -> Self {
        Self { action, lane, from, to, waits: Vec::new(), event: None, flops: 0.0 }
    }

    /// The other part, if this is a message.
    pub fn peer(&self) -> Option<usize> {
        match self.action {
            Action::Send(part) | Action::Receive(part) | Action::SendRows(part) | Action::ReceiveRows(part) => {
                Some(part)
            }
            _ => None,
        }
    }

    pub fn sends(&self) -> bool {
        matches!(self.action, Action::Send(_) | Action::SendRows(_))
    }

    /// The range that a message sends or receives.
    pub fn message(&self) -> Range<usize> {
        if self.sends() { self.from.clone() } else { self.to.clone() }
    }

    /// Whether a message holds rows of the vectors, and not a range of the pool.
    pub fn has_rows(&self) -> bool {
        matches!(self.action, Action::SendRows(_) | Action::ReceiveRows(_))
    }
}
