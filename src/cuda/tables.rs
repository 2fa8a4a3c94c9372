//! The plan in device memory. `kernels/common/front.cuh` explains the fields of the structures that kernels read.

use std::{ops::Range, sync::Arc};

use bytemuck::{Pod, Zeroable};

use super::factor::scaling::Scaled;
use super::programs::WIDE;
use super::solve::tiers::DeviceTiers;
use crate::Result;
use crate::backend::Setup;
use crate::device::{DeviceBuffer, Gpu, Pointer, bytes_of};
use crate::matrix::{Index, check_size, filled, zeroed};
use crate::numeric::{Element, Kind, PivotFloor};
use crate::order::{for_each_in_parallel, meanwhile, positions, split};
use crate::symbolic::{self, Entry, FRONTS_PER_TASK, FrontSlack, Plan};

/// Mirrors `Front` in `kernels/common/front.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Front {
    panel: u64,
    block: u64,
    rows_at: u64,
    sources_at: u64,
    first: Index,
    pivots: Index,
    updates: Index,
    panel_stride: Index,
    block_stride: Index,
    strip_width: Index,
    first_child: Index,
    children: Index,
    work: Index,
    overhang: Index,
}

/// One block's task: a front and, for a large one, a tile of it. Mirrors `Tile` in `kernels/common/front.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Tile {
    front: Index,
    row: u16,
    col: u16,
}

impl Tile {
    /// A front of 2¹⁶ tiles a side would take terabytes, so the arena is refused long before these overflow.
    pub fn new(front: usize, row: usize, col: usize) -> Self {
        Self { front: front as Index, row: row as u16, col: col as u16 }
    }
}

/// Appends the tasks of one launch to the list of all launches' tasks, and gives their range in it.
pub fn append<Task>(all: &mut Vec<Task>, tasks: impl IntoIterator<Item = Task>) -> Range<usize> {
    let start = all.len();
    // `for_each` runs nested iterators as nested loops, while `extend` would ask for one task at a time.
    tasks.into_iter().for_each(|task| all.push(task));
    start..all.len()
}

/// The first argument of most kernels. Mirrors `Plan` in `kernels/common/front.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlanArgument<T> {
    fronts: Pointer<Front>,
    pub rows: Pointer<Index>,
    sources: Pointer<i32>,
    entry_offsets: Pointer<Index>,
    entries: Pointer<Entry>,
    pub values: Pointer<T>,
    pub arena: Pointer<T>,
    pub pivots: Pointer<T>,
    /// The distance from L's arena to R's. It is 0 except for LU.
    pub right: i64,
    negative: Pointer<u8>,
    slack: Pointer<FrontSlack>,
    floor: PivotFloor,
}

/// How a kind of factorization relates the two triangles. Mirrors `Mirror` in `kernels/common/findings.cuh`.
#[repr(C)]
pub struct Mirror {
    none: i32,
    conjugate: i32,
}

impl From<Kind> for Mirror {
    fn from(kind: Kind) -> Self {
        Self { none: (kind == Kind::Lu).into(), conjugate: (kind != Kind::Symmetric).into() }
    }
}

/// The rows of a solve's vectors. They start with x and with y = L \ b. A narrow solve then has z and the update rows of all
/// fronts, and a wide one has two areas for update rows, which the levels use in turn. A solve in tiers keeps b after those.
#[derive(Clone, Copy)]
pub struct VectorLayout {
    pub size: usize,
    /// The caller's unknowns, which are fewer than `size` if there are spare ones.
    pub unknowns: usize,
    /// The rows that have pivots, which are fewer than `size` for a part of a tree.
    pub pivots: usize,
    update_rows: usize,
    widest_level: usize,
    keeps_b: bool,
}

impl VectorLayout {
    pub fn new(plan: &Plan) -> Self {
        Self {
            size: plan.size(),
            unknowns: plan.unknowns(),
            pivots: plan.size(),
            update_rows: plan.rows.len(),
            widest_level: plan.widest_level(),
            keeps_b: plan.tiers.is_some(),
        }
    }

    /// The number of rows, for a solve whose groups have this width.
    pub fn rows(self, width: usize) -> usize {
        self.before_b(width) + if self.keeps_b { self.size } else { 0 }
    }

    /// The row where b is kept, if it is.
    pub fn b_at(self, width: usize) -> Option<usize> {
        self.keeps_b.then(|| self.before_b(width))
    }

    fn before_b(self, width: usize) -> usize {
        if width == 1 { self.passed_rows() + self.update_rows } else { 2 * (self.size + self.widest_level) }
    }

    /// The row where the update rows of a narrow solve start.
    pub fn passed_rows(self) -> usize {
        3 * self.size
    }

    /// The row where the update rows of a front in this level start.
    pub fn work(self, plan: &Plan, level: usize, front: usize, width: usize) -> usize {
        if width == 1 {
            return self.passed_rows() + plan.fronts[front].rows_at;
        }
        let origin = plan.fronts[plan.levels[level].fronts.start].rows_at;
        2 * self.size + level % 2 * self.widest_level + plan.fronts[front].rows_at - origin
    }
}

/// What kernels read and write through a [`PlanArgument`].
pub struct Tables<T> {
    fronts: DeviceBuffer<Front>,
    rows: DeviceBuffer<Index>,
    sources: DeviceBuffer<i32>,
    entry_offsets: DeviceBuffer<Index>,
    entries: DeviceBuffer<Entry>,
    /// The place of each of the caller's rows, and of each unknown, in the order of elimination.
    pub positions: [DeviceBuffer<Index>; 2],
    /// The caller's values, slot by slot.
    pub values: DeviceBuffer<T>,
    /// The scaled values and their scales, if the setup has a scaling.
    pub scaled: Option<Scaled<T>>,
    pub tiers: Option<DeviceTiers>,
    pub arena: DeviceBuffer<T>,
    /// The distance from L's arena to R's.
    pub right: usize,
    /// Whether the arena has only finished panels, which other tables may share. Nothing may then write to it.
    pub is_frozen: bool,
    pub pivots: DeviceBuffer<T>,
    /// Whether each pivot is expected to be negative, if the matrix is quasi-definite.
    negative: Option<DeviceBuffer<u8>>,
    pub slack: Option<DeviceBuffer<FrontSlack>>,
    floor: PivotFloor,
    pub kind: Kind,
    pub vectors: VectorLayout,
}

impl<T: Element> Tables<T> {
    /// `values` is where each factorization finds the matrix's values, slot by slot.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, values: DeviceBuffer<T>) -> Result<Self> {
        Self::with(gpu, setup, values, setup.plan.layout.arena, [&setup.plan.row_order, &setup.plan.order])
    }

    /// Tables for the plan of a [`Part`](crate::symbolic::division::Part), whose arena is its pool. They have no positions.
    pub fn of_part(gpu: &Arc<Gpu>, setup: &Setup, values: DeviceBuffer<T>, pool: usize) -> Result<Self> {
        let mut tables = Self::with(gpu, setup, values, pool, [&[], &[]])?;
        tables.vectors.pivots = setup.plan.pivots();
        Ok(tables)
    }

    fn with(gpu: &Arc<Gpu>, setup: &Setup, values: DeviceBuffer<T>, len: usize, orders: [&[Index]; 2]) -> Result<Self> {
        let (plan, kind) = (&*setup.plan, setup.kind);
        let right = (kind.sides() - 1) * len.next_multiple_of(32);
        let arena = DeviceBuffer::new(gpu, right + len)?;
        let vectors = VectorLayout::new(plan);
        let send_positions = |order: &[Index]| DeviceBuffer::from_slice(gpu, &positions(order));
        let send_signs = || DeviceBuffer::from_slice(gpu, bytemuck::cast_slice(&setup.negative_pivots()));
        let slots = values.len() + plan.torn().pow(2);
        let send_maps = || -> Result<_> {
            let [rows, entry_offsets] = DeviceBuffer::from_slices(gpu, [&plan.rows, &plan.entry_offsets])?;
            let positions = [send_positions(orders[0])?, send_positions(orders[1])?];
            Ok((rows, entry_offsets, DeviceBuffer::from_slice(gpu, &plan.entries)?, positions))
        };
        let (sent, made) = meanwhile(plan.rows.len(), send_maps, || fronts_and_sources(plan, vectors));
        let ((rows, entry_offsets, entries, positions), (fronts, sources)) = (sent?, made?);
        Ok(Self {
            fronts: DeviceBuffer::from_slice(gpu, &fronts)?,
            rows,
            sources: DeviceBuffer::from_slice(gpu, &sources)?,
            entry_offsets,
            entries,
            positions,
            scaled: setup.scaling.as_ref().map(|base| Scaled::new(gpu, setup, base, slots)).transpose()?,
            tiers: DeviceTiers::new(gpu, &plan.tree)?,
            values,
            arena,
            right,
            is_frozen: false,
            kind,
            pivots: DeviceBuffer::new(gpu, plan.size())?,
            negative: setup.signs.as_ref().map(|_| send_signs()).transpose()?,
            slack: plan.slack.as_ref().map(|slack| DeviceBuffer::from_slice(gpu, &slack.fronts)).transpose()?,
            floor: setup.floor::<T>(),
            vectors,
        })
    }

    /// Frozen tables with the same factors, for these values and their stream. The factors are copied unless they are
    /// frozen already. The plan must have neither tiers nor slack.
    pub fn fork(&self, plan: &Plan, values: DeviceBuffer<T>) -> Result<Self> {
        let (gpu, len) = (&values.gpu().clone(), plan.layout.panels_end());
        let right = (self.kind.sides() - 1) * len.next_multiple_of(32);
        let mut arena = if self.is_frozen { self.arena.share_on(gpu) } else { DeviceBuffer::new(gpu, right + len)? };
        for side in (0..self.kind.sides()).filter(|_| !self.is_frozen) {
            arena.copy_part(side * right, &self.arena, side * self.right..side * self.right + len)?;
        }
        let fork = Self {
            fronts: self.fronts.share_on(gpu),
            rows: self.rows.share_on(gpu),
            sources: self.sources.share_on(gpu),
            entry_offsets: self.entry_offsets.share_on(gpu),
            entries: self.entries.share_on(gpu),
            positions: self.positions.each_ref().map(|positions| positions.share_on(gpu)),
            values,
            scaled: self.scaled.as_ref().map(|scaled| scaled.scales_on(gpu)).transpose()?,
            tiers: None,
            arena,
            right,
            is_frozen: true,
            pivots: self.pivots.copy_on(gpu)?,
            negative: None,
            slack: None,
            ..*self
        };
        gpu.stream.synchronize().map(|()| fork)
    }

    /// The scales of the rows and of the columns, or null.
    pub fn scale_pointers(&self) -> [Pointer<f64>; 2] {
        self.scaled.as_ref().map_or([Pointer::NULL; 2], |scaled| scaled.scales.each_ref().map(DeviceBuffer::pointer))
    }

    pub fn gpu(&self) -> &Arc<Gpu> {
        self.arena.gpu()
    }

    /// The number of columns before those of the torn unknowns.
    pub fn untorn(&self) -> usize {
        self.tiers.as_ref().map_or(self.vectors.size, |tiers| tiers.on_host().torn.columns.start)
    }

    pub fn argument(&self) -> PlanArgument<T> {
        PlanArgument {
            fronts: self.fronts.pointer(),
            rows: self.rows.pointer(),
            sources: self.sources.pointer(),
            entry_offsets: self.entry_offsets.pointer(),
            entries: self.entries.pointer(),
            values: self.scaled.as_ref().map_or(&self.values, |scaled| &scaled.values).pointer(),
            arena: self.arena.pointer(),
            pivots: self.pivots.pointer(),
            right: self.right as i64,
            negative: self.negative.as_ref().map_or(Pointer::NULL, DeviceBuffer::pointer),
            slack: self.slack.as_ref().map_or(Pointer::NULL, DeviceBuffer::pointer),
            floor: self.floor,
        }
    }

    pub fn bytes(&self) -> u64 {
        let Self { fronts, rows, sources, entry_offsets, entries, .. } = self;
        let maps = fronts.bytes() + rows.bytes() + sources.bytes() + entry_offsets.bytes() + entries.bytes();
        let maps = maps + self.tiers.as_ref().map_or(0, DeviceTiers::bytes) + bytes_of(&self.slack);
        let numbers = self.arena.bytes() + self.pivots.bytes() + bytes_of(&self.negative);
        maps + 2 * self.positions[0].bytes() + self.scaled.as_ref().map_or(0, Scaled::bytes) + numbers
    }
}

/// The rows of a front's panel by which the tiles of its contribution block start early, so that their operands are aligned.
pub fn overhang(front: &symbolic::Front) -> usize {
    front.pivots as usize % symbolic::alignment(front.size())
}

/// The total length of the maps from parents' rows to their children's.
pub fn sources_len(plan: &Plan) -> usize {
    plan.fronts.iter().map(sources_of).sum()
}

fn sources_of(front: &symbolic::Front) -> usize {
    front.size() * front.children.len()
}

/// The fronts as kernels see them, and for each a map from its parent's rows back to its own, with which the parent
/// gathers.
fn fronts_and_sources(plan: &Plan, vectors: VectorLayout) -> Result<(Vec<Front>, Vec<i32>)> {
    check_size("the number of rows in a solve's work space", vectors.rows(1).max(vectors.rows(WIDE)))?;
    let mut fronts = filled(Front::zeroed(), plan.fronts.len())?;
    let mut next = 0;
    for (number, level) in plan.levels.iter().enumerate() {
        for index in level.fronts.clone() {
            let front = plan.front(index);
            fronts[index] = Front {
                panel: front.place.panel as u64,
                block: front.place.block as u64,
                rows_at: front.rows_at as u64,
                sources_at: next as u64,
                first: front.first,
                pivots: front.pivots,
                updates: front.updates,
                panel_stride: front.place.panel_stride,
                block_stride: front.place.block_stride,
                strip_width: front.place.strip_width,
                first_child: front.children.start,
                children: front.children.len() as Index,
                work: vectors.work(plan, number, index, WIDE) as Index,
                overhang: overhang(&front) as Index,
            };
            next += sources_of(&front);
        }
    }
    let mut sources = zeroed(next)?;
    let groups: Vec<_> = plan.fronts.chunks(FRONTS_PER_TASK).collect();
    let mut parts = split(&mut sources, groups.iter().map(|group| group.iter().map(sources_of).sum()));
    for_each_in_parallel(&mut parts, 1, |task, part| {
        part.fill(-1);
        for (front, child) in
            groups[task].iter().flat_map(|front| front.child_indices().map(move |child| (front, child)))
        {
            let map = part.split_off_mut(..front.size()).expect("the maps fit their part");
            (0..)
                .zip(&plan.parent_rows[plan.fronts[child].update_rows()])
                .for_each(|(own, &row)| map[row as usize] = own);
        }
    });
    Ok((fronts, sources))
}
