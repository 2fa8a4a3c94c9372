//! Moving columns between views and buffers, and single entries between buffers.

use std::ops::Range;

use super::Algebra;
use super::kernels::{Name, launch, over};
use crate::Result;
use crate::device::{Buffer, Columns, ColumnsMut, Place, Shape, SparseContext};
use crate::numeric::Element;

/// The source of an element that is to be zero.
pub const ZERO: usize = usize::MAX;

/// Pairs of a target and a source. No two have the same target.
pub struct Moves(Buffer<usize>);

impl Moves {
    pub fn new(context: &SparseContext, pairs: impl Iterator<Item = [usize; 2]>) -> Result<Self> {
        context.buffer(&pairs.flatten().collect::<Vec<_>>()).map(Self)
    }
}

/// The contiguous runs of two views of the same dimensions.
fn runs(shapes: [Shape; 2]) -> impl Iterator<Item = [Range<usize>; 2]> {
    let Shape { rows, cols, .. } = shapes[0];
    let (len, count) = if shapes.iter().all(|shape| shape.stride == rows) { (rows * cols, 1) } else { (rows, cols) };
    (0..count).map(move |col| shapes.map(|shape| shape.column(col).start..shape.column(col).start + len))
}

impl Algebra<'_> {
    /// Copies between checked views of the same dimensions. Between two on a GPU the copy is only queued.
    pub fn copy_columns<T: Element>(self, from: Columns<'_, T>, to: ColumnsMut<'_, T>) -> Result<()> {
        let (from, mut to) = (from.on(self.gpu)?, to.on(self.gpu)?);
        runs([from.shape, to.shape]).try_for_each(|[part, run]| match (from.data, &mut to.data) {
            (Place::Device(from), Place::Device(to)) => to.copy_part(run.start, from, part),
            (Place::Device(from), Place::Host(to)) => from.read_at(part.start, &mut to[run]),
            (Place::Host(from), Place::Device(to)) => to.write_at(run.start, &from[part]),
            (Place::Host(from), Place::Host(to)) => {
                to[run].copy_from_slice(&from[part]);
                Ok(())
            }
        })
    }

    /// A packed copy of checked columns. That of a slice stays on the host until a GPU reads it.
    pub fn load<T: Element>(self, columns: Columns<'_, T>) -> Result<Buffer<T>> {
        let (columns, Shape { rows, cols, .. }) = (columns.on(self.gpu)?, columns.shape);
        let (mut copy, gpu) = (self.context.zeros(rows * cols), self.gpu.filter(|_| !columns.is_on_host()));
        Self { gpu, ..self }.copy_columns(columns, ColumnsMut::new(&mut copy, rows, cols)).map(|()| copy)
    }

    /// Copies packed columns to a checked view, and waits.
    pub fn store<T: Element>(self, packed: &Buffer<T>, to: ColumnsMut<'_, T>) -> Result<()> {
        let (to, from) = (to.on(self.gpu)?, Columns::from(packed));
        let gpu = self.gpu.filter(|_| !(packed.is_on_host() && to.shared().is_on_host()));
        Self { gpu, ..self }.copy_columns(Columns::new(from, to.shape.rows, to.shape.cols), to)?;
        self.finish()
    }

    /// Copies elements between packed columns, or adds them to their targets. The moves must lie within the columns.
    pub fn move_entries<T: Element>(
        self,
        Moves(pairs): &Moves,
        (from, to): (&Buffer<T>, &mut Buffer<T>),
        columns: usize,
        add: bool,
    ) -> Result<()> {
        let (count, [from_rows, to_rows]) = (pairs.len() / 2, [from.len(), to.len()].map(|len| len / columns.max(1)));
        let Some(gpu) = self.gpu else {
            let (pairs, from, to) = (pairs.on_host()?, from.on_host()?, to.as_mut_slice()?);
            for (col, pair) in (0..columns).flat_map(|col| pairs.chunks_exact(2).map(move |pair| (col, pair))) {
                let value = if pair[1] == ZERO { T::default() } else { from[pair[1] + col * from_rows] };
                let to = &mut to[pair[0] + col * to_rows];
                *to = if add { *to + value } else { value };
            }
            return Ok(());
        };
        let (pairs, from, to) =
            (pairs.on_gpu(gpu)?.pointer(), from.on_gpu(gpu)?.pointer(), to.update_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters, and the moves lie within the columns.
        unsafe {
            let grid = over(count * columns);
            launch::<T>(
                gpu,
                Name::MoveEntries,
                grid,
                &[&pairs, &count, &columns, &from, &from_rows, &to, &to_rows, &i32::from(add)],
            )
        }
    }

    /// The position of the first NaN or infinity.
    pub fn first_not_finite<T: Element>(self, x: &Buffer<T>) -> Result<Option<usize>> {
        let Some(gpu) = self.gpu else { return Ok(x.on_host()?.iter().position(|value| !value.modulus().is_finite())) };
        let mut first = self.context.buffer(&[x.len()])?;
        let (values, to) = (x.on_gpu(gpu)?.pointer(), first.update_on_gpu(gpu)?.pointer());
        // SAFETY: these are the kernel's parameters.
        unsafe { launch::<T>(gpu, Name::FindNotFinite, over(x.len()), &[&values, &x.len(), &to]) }?;
        Ok(Some(first.on_host()?[0]).filter(|&first| first < x.len()))
    }

    pub fn conjugate<T: Element>(self, x: &mut Buffer<T>) -> Result<()> {
        let len = x.len();
        match self.gpu {
            _ if !T::IS_COMPLEX => Ok(()),
            None => x.as_mut_slice().map(|x| x.iter_mut().for_each(|x| *x = x.conjugate())),
            // SAFETY: these are the kernel's parameters.
            Some(gpu) => unsafe {
                launch::<T>(gpu, Name::ConjugateAll, over(len), &[&x.update_on_gpu(gpu)?.pointer(), &len])
            },
        }
    }
}
