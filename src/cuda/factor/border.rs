//! Gets a Schur complement from a factorization on a GPU, by the method that [`Border`] describes.

use crate::Result;
use crate::backend::{Border, Coupling};
use crate::cuda::programs::{kernels, tools_program};
use crate::cuda::tables::{Mirror, Tables, Tile};
use crate::device::{DeviceBuffer, Grid, Pointer};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::symbolic::{Plan, TILE};

kernels! { struct Kernels { place_couplings, take_update, clear_border_rows } }

pub struct DeviceBorder {
    kernels: Kernels,
    couplings: DeviceBuffer<Coupling>,
    tiles: DeviceBuffer<Tile>,
    /// The index of the border's front, and the positions of its unknowns in the order of elimination.
    front: Index,
    unknowns: std::ops::Range<usize>,
}

impl DeviceBorder {
    /// `tables` must have been made from `plan`, and the plan made for this border.
    pub fn new<T: Element>(plan: &Plan, tables: &Tables<T>, border: &Border<T>) -> Result<Self> {
        let (gpu, unknowns) = (tables.gpu(), plan.size() - plan.border..plan.size());
        Ok(Self {
            kernels: Kernels::load(&gpu.program(&tools_program(T::PRECISION))?)?,
            couplings: DeviceBuffer::from_slice(gpu, &border.couplings)?,
            tiles: DeviceBuffer::from_slice(gpu, &tiles_to_clear(plan))?,
            front: plan.fronts.len() as Index - 1,
            unknowns,
        })
    }

    /// Puts the couplings in place, calls `run` to queue the factorization, and queues taking the border out of the
    /// factors again.
    pub fn factorize<T: Element>(
        &mut self,
        tables: &Tables<T>,
        border: &mut Border<T>,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (values, update) = (border.values.on_gpu(tables.gpu())?, border.update.replace_on_gpu(tables.gpu())?);
        let Kernels { place_couplings, take_update, clear_border_rows } = &self.kernels;
        let (stream, plan, count) = (&tables.gpu().stream, tables.argument(), self.couplings.len());
        let ([rows, cols], couplings) = (tables.scale_pointers(), self.couplings.pointer());
        let (mirror, first) = (Mirror::from(tables.kind), self.unknowns.start as Index);
        let sides = Grid { groups: tables.kind.sides(), ..Grid::new(self.tiles.len(), 256) };
        let (grid, count) = (Grid::thread_each(count), count as Index);
        // SAFETY: these are the kernels' parameters, and the couplings and tiles are those of the plan in `tables`.
        unsafe {
            let place = |given: Pointer<T>| {
                place_couplings.launch(stream, grid, &[&couplings, &given, &rows, &cols, &plan.values, &count])
            };
            place(values.pointer())?;
            run().and(place(Pointer::NULL))?;
            let columns = Grid::new(self.unknowns.len(), 256);
            take_update.launch(stream, columns, &[&plan, &self.front, &mirror, &update.pointer()])?;
            clear_border_rows.launch(stream, sides, &[&plan, &self.tiles.pointer(), &first])?;
        }
        border.updated = true;
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.couplings.bytes() + self.tiles.bytes()
    }
}

/// The columns of tiles of the panels that have rows in the border.
fn tiles_to_clear(plan: &Plan) -> Vec<Tile> {
    let mut tiles = Vec::new();
    for (index, front) in plan.fronts.iter().enumerate() {
        if plan.rows[front.update_rows()].last().is_some_and(|&row| row as usize >= plan.size() - plan.border) {
            tiles.extend((0..(front.pivots as usize).div_ceil(TILE)).map(|col| Tile::new(index, 0, col)));
        }
    }
    tiles
}
