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

pub struct DeviceBorder<T> {
    kernels: Kernels,
    couplings: DeviceBuffer<Coupling>,
    values: DeviceBuffer<T>,
    tiles: DeviceBuffer<Tile>,
    update: DeviceBuffer<T>,
    /// The index of the border's front, and the positions of its unknowns in the order of elimination.
    front: Index,
    unknowns: std::ops::Range<usize>,
}

impl<T: Element> DeviceBorder<T> {
    /// `tables` must have been made from `plan`, and the plan made for this border.
    pub fn new(plan: &Plan, tables: &Tables<T>, border: &Border<T>) -> Result<Self> {
        let (gpu, unknowns) = (tables.gpu(), plan.size() - plan.border..plan.size());
        Ok(Self {
            kernels: Kernels::load(&gpu.program(&tools_program(T::PRECISION))?)?,
            couplings: DeviceBuffer::from_slice(gpu, &border.couplings)?,
            values: DeviceBuffer::new(gpu, border.couplings.len())?,
            tiles: DeviceBuffer::from_slice(gpu, &tiles_to_clear(plan))?,
            update: DeviceBuffer::new(gpu, plan.border * plan.border)?,
            front: plan.fronts.len() as Index - 1,
            unknowns,
        })
    }

    /// Puts the couplings in place, calls `run` to queue the factorization, takes the border out of the factors again,
    /// and waits for the border's update.
    pub fn factorize(
        &mut self,
        tables: &Tables<T>,
        border: &mut Border<T>,
        run: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.values.write(&border.values)?;
        let Kernels { place_couplings, take_update, clear_border_rows } = &self.kernels;
        let (stream, plan, count) = (&tables.gpu().stream, tables.argument(), self.couplings.len());
        let scales = tables.scaled.as_ref().map(|scaled| scaled.scales.each_ref().map(DeviceBuffer::pointer));
        let ([rows, cols], couplings) = (scales.unwrap_or([Pointer::NULL; 2]), self.couplings.pointer());
        let (mirror, first) = (Mirror::from(tables.kind), self.unknowns.start as Index);
        let sides = Grid { groups: tables.kind.sides(), ..Grid::new(self.tiles.len(), 256) };
        let (grid, count) = (Grid::thread_each(count), count as Index);
        // SAFETY: these are the kernels' parameters, and the couplings and tiles are those of the plan in `tables`.
        unsafe {
            let place = |given: Pointer<T>| {
                place_couplings.launch(stream, grid, &[&couplings, &given, &rows, &cols, &plan.values, &count])
            };
            place(self.values.pointer())?;
            run().and(place(Pointer::NULL))?;
            let columns = Grid::new(self.unknowns.len(), 256);
            take_update.launch(stream, columns, &[&plan, &self.front, &mirror, &self.update.pointer()])?;
            clear_border_rows.launch(stream, sides, &[&plan, &self.tiles.pointer(), &first])?;
        }
        self.update.read_at(0, &mut border.update)?;
        border.updated = true;
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.couplings.bytes() + self.values.bytes() + self.tiles.bytes() + self.update.bytes()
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
