//! The triangular solves with each piece of a part, as graphs.

use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::programs::WIDE;
use crate::cuda::solve::graph::{Sweeps, TriangularSolve};
use crate::cuda::tables::Tables;
use crate::device::{Graph, get_or_insert};
use crate::numeric::Element;
use crate::symbolic::division::{Action, Part, Schedule};

/// A solve for vectors whose rows have `width` elements, which is 1 or a multiple of [`WIDE`].
#[derive(Clone, Copy, PartialEq)]
pub struct Mode {
    pub width: usize,
    pub adjoint: bool,
}

impl Mode {
    /// The width of the kernels' groups, and the number of groups.
    pub fn groups(self) -> [usize; 2] {
        [self.width.min(WIDE), self.width.div_ceil(WIDE)]
    }
}

/// Fields drop in the order written, so the graphs go before the lists that they refer to.
pub struct PieceSolves<T> {
    /// For each mode that has been used, the forward graphs of all pieces and then their backward graphs, last piece first.
    recorded: Vec<(Mode, Vec<Graph>)>,
    /// The narrow and the wide solve. Each is made on first use.
    solves: [Option<TriangularSolve<T>>; 2],
    tuning: Tuning,
}

impl<T: Element> PieceSolves<T> {
    pub fn new(tuning: Tuning) -> Self {
        Self { recorded: Vec::new(), solves: [None, None], tuning }
    }

    /// Records the graphs for a mode, unless that is done. The other arguments must be the same in every call.
    pub fn prepare(&mut self, (part, schedule): (&Part, &Schedule), tables: &Tables<T>, mode: Mode) -> Result<()> {
        if self.recorded.iter().any(|(known, _)| *known == mode) {
            return Ok(());
        }
        let ([width, groups], rows) = (mode.groups(), tables.arena.pointer().at(schedule.work));
        let make = || TriangularSolve::on_rows(&part.plan, tables, &self.tuning, [width, 0], rows);
        let (solve, mut graphs) = (get_or_insert(&mut self.solves[usize::from(width > 1)], make)?, Vec::new());
        for step in &schedule.solve {
            let (piece, sweeps) = match step.action {
                Action::Forward(piece) => (piece, Sweeps::Forward),
                Action::Backward(piece) => (piece, Sweeps::Backward),
                _ => continue,
            };
            graphs.push(solve.record_piece(
                tables,
                groups,
                (mode.adjoint, sweeps),
                (&part.pieces[piece].levels, step.from.start),
            )?);
        }
        self.recorded.push((mode, graphs));
        Ok(())
    }

    /// The forward and the backward graph of a piece, in a mode that has been prepared.
    pub fn of_piece(&self, mode: Mode, piece: usize) -> [&Graph; 2] {
        let (_, graphs) = self.recorded.iter().find(|(known, _)| *known == mode).expect("the mode has been prepared");
        [&graphs[piece], &graphs[graphs.len() - 1 - piece]]
    }

    pub fn bytes(&self) -> u64 {
        self.solves.iter().flatten().map(TriangularSolve::bytes).sum()
    }
}
