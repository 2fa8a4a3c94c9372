//! The order of a solve's launches when the fronts are in [tiers](crate::symbolic::Tiers).

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::graph::{Arguments, Sweep};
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

    /// The couplings of the matrix in `tables` or, if `adjoint`, of its adjoint, for a solve of this width.
    pub fn argument<T: Element>(&self, tables: &Tables<T>, adjoint: bool, width: usize) -> CouplingsArgument<T> {
        let [offsets, columns, slots] = self.couplings[usize::from(adjoint)].each_ref().map(DeviceBuffer::pointer);
        let (values, b_at) = (tables.argument().values, tables.vectors.b_at(width).unwrap_or(0) as Index);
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
    Fronts(Step),
}

impl Arguments<'_> {
    /// Records the sweeps through a plan of so many levels, for which `stages_of` gives the stages. With a tour, each visit
    /// goes up and down the levels of its own tier.
    pub fn record<Step>(
        self,
        gpu: &Arc<Gpu>,
        levels: usize,
        overlap: bool,
        stages_of: impl Fn(Sweep) -> Vec<Vec<Vec<Step>>>,
        issue: impl Fn(&Step, &Branch<'_>) -> Result<()>,
    ) -> Result<Graph> {
        let stages = |levels: &Range<usize>| {
            let sweeps = self.sweeps.directions().iter().map(|&forward| Sweep { levels: levels.clone(), forward });
            sweeps.flat_map(&stages_of).collect::<Vec<_>>()
        };
        let Some(Tour { visits, subtract_couplings, couplings }) = self.tour else {
            let stages = stages(self.levels.unwrap_or(&(0..levels)));
            return Graph::record(gpu, &stages, overlap, |step, _, branch| issue(step, branch));
        };
        let mut launches = Vec::new();
        for &visit in visits {
            launches.push(vec![vec![Launch::Couplings(visit)]]);
            for stage in stages(&visit.tier.levels) {
                launches.push(stage.into_iter().map(|steps| steps.into_iter().map(Launch::Fronts).collect()).collect());
            }
        }
        Graph::record(gpu, &launches, overlap, |launch, _, branch| match *launch {
            Launch::Fronts(ref step) => issue(step, branch),
            Launch::Couplings(Visit { tier, known }) => {
                let grid = Grid { groups: self.groups, ..Grid::new(tier.columns.len().div_ceil(ROWS_PER_BLOCK), 256) };
                let [first, end, known] = [tier.columns.start, tier.columns.end, known].map(|row| row as Index);
                // SAFETY: these are the kernel's parameters, and nothing runs until the graph is launched.
                unsafe { subtract_couplings.launch(branch, grid, &[couplings, self.vectors, &first, &end, &known]) }
            }
        })
    }
}
