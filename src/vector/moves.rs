//! Moving columns between views and buffers, and single entries between buffers.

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

/// The runs of a view that are contiguous, each with its start among the packed columns.
fn runs(shape: Shape) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
    let merged = Shape::packed(shape.rows * shape.cols, 1);
    let (shape, start) = if shape.stride == shape.rows { (merged, shape.start) } else { (shape, 0) };
    (0..shape.cols).map(move |col| (col * shape.rows, start + shape.column(col).start..start + shape.column(col).end))
}

impl Algebra<'_> {
    /// A packed copy of checked columns.
    pub fn load<T: Element>(self, columns: Columns<'_, T>) -> Result<Buffer<T>> {
        let mut copy = self.context.zeros(columns.shape.rows * columns.shape.cols);
        match (columns.on(self.gpu)?.data, self.gpu) {
            (Place::Device(from), Some(gpu)) => {
                let to = copy.replace_on_gpu(gpu)?;
                runs(columns.shape).try_for_each(|(at, run)| to.copy_part(at, from, run))?;
            }
            (Place::Host(from), _) => {
                let to = copy.replace_on_host()?;
                runs(columns.shape).for_each(|(at, run)| to[at..at + run.len()].copy_from_slice(&from[run]));
            }
            (Place::Device(_), None) => unreachable!("a view is on a GPU only if one was given"),
        }
        Ok(copy)
    }

    /// Copies packed columns to a checked view, and waits.
    pub fn store<T: Element>(self, packed: &Buffer<T>, to: ColumnsMut<'_, T>) -> Result<()> {
        let mut runs = runs(to.shape).map(|(at, run)| (at..at + run.len(), run));
        match (to.on(self.gpu)?.data, self.gpu) {
            (Place::Device(to), Some(gpu)) => {
                let from = packed.on_gpu(gpu)?;
                runs.try_for_each(|(part, run)| to.copy_part(run.start, from, part)).and_then(|()| self.finish())
            }
            (Place::Host(to), _) => {
                packed.on_host().map(|from| runs.for_each(|(part, run)| to[run].copy_from_slice(&from[part])))
            }
            (Place::Device(_), None) => unreachable!("a view is on a GPU only if one was given"),
        }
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
