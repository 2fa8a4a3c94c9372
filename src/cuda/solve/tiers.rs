//! The order of a solve's launches when the fronts are in [tiers](crate::symbolic::Tiers).

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::graph::{Arguments, Sweeps};
use crate::Result;
use crate::cuda::tables::Tables;
use crate::device::{Branch, DeviceBuffer, Gpu, Graph, Grid, Kernel, Pointer, bytes_of};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::symbolic::{Couplings, Tiers, Tree, Visit};

/// The rows that one block of a kernel on the couplings owns.
pub const ROWS_PER_BLOCK: usize = 8;

/// Mirrors `Couplings` in `kernels/solve/couplings.cuh`.
#[repr(C)]
pub struct CouplingsArgument<T> {
    offsets: Pointer<Index>,
    columns: Pointer<Index>,
    slots: Pointer<Index>,
    values: Pointer<T>,
    b_at: Index,
    conjugate: i32,
}

/// The couplings in device memory.
pub struct DeviceTiers {
    tree: Arc<Tree>,
    /// The offsets, columns and slots of the matrix's couplings, and those of its transpose.
    couplings: [[DeviceBuffer<Index>; 3]; 2],
}

impl DeviceTiers {
    /// Uploads a tree's couplings, if it has tiers.
    pub fn new(gpu: &Arc<Gpu>, tree: &Arc<Tree>) -> Result<Option<Self>> {
        let Some(Tiers { couplings: [plain, transposed], .. }) = &tree.tiers else { return Ok(None) };
        let send = |Couplings { pattern, slots }: &Couplings| {
            DeviceBuffer::from_slices(gpu, [&pattern.offsets, &pattern.indices, slots])
        };
        Ok(Some(Self { tree: tree.clone(), couplings: [send(plain)?, send(transposed)?] }))
    }

    pub fn on_host(&self) -> &Tiers {
        self.tree.tiers.as_ref().expect("only a tree with tiers is uploaded")
    }

    /// The couplings of the matrix in `tables` or, if `adjoint`, of its adjoint.
    pub fn argument<T: Element>(&self, tables: &Tables<T>, adjoint: bool) -> CouplingsArgument<T> {
        let [offsets, columns, slots] = self.couplings[usize::from(adjoint)].each_ref().map(DeviceBuffer::pointer);
        let (values, b_at) = (tables.argument().values, tables.vectors.b_at().unwrap_or(0) as Index);
        CouplingsArgument { offsets, columns, slots, values, b_at, conjugate: adjoint.into() }
    }

    pub fn bytes(&self) -> u64 {
        bytes_of(self.couplings.iter().flatten())
    }
}

/// The visits that a solve makes, and what it launches at the start of each.
#[derive(Clone, Copy)]
pub struct Tour<'a> {
    pub visits: &'a [Visit<'a>],
    pub subtract_couplings: &'a Kernel,
    /// A [`CouplingsArgument`] of the kernel's element type.
    pub couplings: &'a dyn Any,
}

enum Launch<'a, Step> {
    Couplings(Visit<'a>),
    Fronts(&'a Step),
}

impl Arguments<'_> {
    /// Records a schedule whose stages go up all the levels and then down again. With a tour, each visit goes up and
    /// down the levels of its own tier.
    pub fn record<Step>(
        self,
        gpu: &Arc<Gpu>,
        stages: &[Vec<Vec<Step>>],
        overlap: bool,
        issue: impl Fn(&Step, &Branch<'_>) -> Result<()>,
    ) -> Result<Graph> {
        let Some(Tour { visits, subtract_couplings, couplings }) = self.tour else {
            let Range { start, end } = self.levels.cloned().unwrap_or(0..stages.len() / 2);
            let stages = match self.sweeps {
                Sweeps::Both => stages,
                Sweeps::Forward => &stages[start..end],
                Sweeps::Backward => &stages[stages.len() - end..stages.len() - start],
            };
            return Graph::record(gpu, stages, overlap, |step, _, branch| issue(step, branch));
        };
        let mut launches = Vec::new();
        for &visit in visits {
            launches.push(vec![vec![Launch::Couplings(visit)]]);
            let (up, down) = (visit.tier.levels.clone(), visit.tier.levels.clone().rev());
            for stage in up.chain(down.map(|level| stages.len() - 1 - level)) {
                launches.push(stages[stage].iter().map(|steps| steps.iter().map(Launch::Fronts).collect()).collect());
            }
        }
        Graph::record(gpu, &launches, overlap, |launch, _, branch| match *launch {
            Launch::Fronts(step) => issue(step, branch),
            Launch::Couplings(Visit { tier, known }) => {
                let grid = Grid { groups: self.groups, ..Grid::new(tier.columns.len().div_ceil(ROWS_PER_BLOCK), 256) };
                let [first, end, known] = [tier.columns.start, tier.columns.end, known].map(|row| row as Index);
                // SAFETY: these are the kernel's parameters, and nothing runs until the graph is launched.
                unsafe { subtract_couplings.launch(branch, grid, &[couplings, self.vectors, &first, &end, &known]) }
            }
        })
    }
}
