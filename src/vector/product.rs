//! Sparse products.

use std::sync::Arc;

use super::kernels::{Name, ONE_THREAD, ProductArgument, launch, over};
use super::values::gather_on_gpu;
use super::{Algebra, Term};
use crate::device::{Columns, ColumnsMut, Csr, DeviceBuffer, GatherArgument, Gpu, Place, Pointer, Shape, SparseMatrix};
use crate::matrix::{check_size, filled};
use crate::numeric::{Element, Operation};
use crate::order::for_each_chunk;
use crate::{Error, Result};

/// The rows that one thread multiplies at a time. It is an estimate of enough work to repay scheduling a task.
const ROWS_PER_TASK: usize = 1 << 12;

/// op(A): a matrix, and whether to transpose or conjugate it.
pub type Operator<'a, T> = (&'a SparseMatrix<T>, Operation);

impl<T: Element> SparseMatrix<T> {
    /// The product A x, on the GPU if the context names one.
    /// [`SparseContext::multiply`](crate::SparseContext::multiply) has the general form.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        let (mut y, terms) = (filled(T::default(), self.rows())?, [Term::real(1.0), Term::real(0.0)]);
        let algebra = Algebra::following(self.context(), false);
        (super::calls().multiply)(algebra, terms, (self, Operation::Plain), x.into(), (&mut y).into())?;
        Ok(y)
    }
}

impl Algebra<'_> {
    /// y = α op(A) x + β y. It first checks the views against the matrix's dimensions.
    pub fn multiply<T: Element>(
        self,
        terms: [Term<'_, T>; 2],
        (a, operation): Operator<'_, T>,
        x: Columns<'_, T>,
        y: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (rows, cols) = if operation == Operation::Plain { (a.rows(), a.cols()) } else { (a.cols(), a.rows()) };
        Error::check_length("length of the vector", cols, x.shape.rows)?;
        Error::check_length("rows of the product", rows, y.shape.rows)?;
        Error::check_length("columns of the product", x.shape.cols, y.shape.cols)?;
        x.check("the vector").and(y.shared().check("the product"))?;
        check_size("the number of columns", x.shape.cols)?;
        if rows == 0 || x.shape.cols == 0 {
            return Ok(());
        }
        let (x, keeps) = (x.on(self.gpu)?, terms[1].known()? != Some(T::default()));
        let y = if keeps { y.choose(self.gpu, true) } else { y.on(self.gpu) }?;
        match (self.gpu, x.data, y.data) {
            (None, Place::Host(from), Place::Host(to)) => {
                self.on_host([terms[0].get()?, terms[1].get()?], (a, operation), (from, x.shape), (to, y.shape))
            }
            (None, ..) => unreachable!("a view is on a GPU only if one was given"),
            (Some(gpu), from, to) => {
                let from = match from {
                    Place::Device(buffer) => buffer.share(),
                    Place::Host(values) => DeviceBuffer::from_slice(gpu, values)?,
                };
                let run =
                    |to: &DeviceBuffer<T>| self.on_gpu(gpu, terms, (a, operation), (&from, x.shape), (to, y.shape));
                match to {
                    Place::Device(buffer) => run(buffer),
                    Place::Host(values) => DeviceBuffer::from_slice(gpu, values)
                        .and_then(|staged| run(&staged).and_then(|()| staged.read_at(0, values))),
                }
            }
        }
    }

    fn on_host<T: Element>(
        self,
        [alpha, beta]: [T; 2],
        (a, operation): Operator<'_, T>,
        (x, x_shape): (&[T], Shape),
        (y, y_shape): (&mut [T], Shape),
    ) -> Result<()> {
        let (host, values) = (a.host(), a.values_on_host()?);
        let transposed = (operation != Operation::Plain).then(|| host.transposed()).transpose()?;
        let pattern = transposed.map_or(&*host.pattern, |transposed| &transposed.pattern);
        let entry = |slot: usize| {
            let value = values[transposed.map_or(slot, |transposed| transposed.slots[slot] as usize)];
            if operation == Operation::Adjoint { value.conjugate() } else { value }
        };
        for col in 0..y_shape.cols {
            let (x, y) = (&x[x_shape.column(col)], &mut y[y_shape.column(col)]);
            let part = |chunk: usize, y: &mut [T]| {
                for (row, y) in (chunk * ROWS_PER_TASK..).zip(y) {
                    let terms = pattern.slots(row).zip(pattern.row(row));
                    let sum = terms.fold(T::default(), |sum, (slot, &col)| sum + entry(slot) * x[col as usize]);
                    *y = if beta == T::default() { alpha * sum } else { alpha * sum + beta * *y };
                }
            };
            match y.len() {
                ..=ROWS_PER_TASK => part(0, y),
                _ => self.context.on_threads(|| for_each_chunk(y, ROWS_PER_TASK, 0, &part)),
            }
        }
        Ok(())
    }

    fn on_gpu<T: Element>(
        self,
        gpu: &Arc<Gpu>,
        [alpha, beta]: [Term<'_, T>; 2],
        (a, operation): Operator<'_, T>,
        (x, x_shape): (&DeviceBuffer<T>, Shape),
        (y, y_shape): (&DeviceBuffer<T>, Shape),
    ) -> Result<()> {
        let (arguments, known) = ([alpha.argument(gpu)?, beta.argument(gpu)?], alpha.known()?.zip(beta.known()?));
        let [alpha, beta] = &arguments;
        if a.entries() == 0 {
            let (none, rows) = (Pointer::<T>::NULL, y_shape.rows);
            return (0..y_shape.cols).try_for_each(|col| {
                let y = y.pointer().at(y_shape.column(col).start);
                // SAFETY: these are the kernel's parameters, and the view was checked.
                unsafe { launch::<T>(gpu, Name::Combine, over(rows), &[alpha, &none, beta, &y, &(rows as u64)]) }
            });
        }
        let matrix = a.on_gpu(gpu)?;
        let (values, entries) = (a.values_on_gpu(&matrix, gpu)?, a.entries());
        let run = |offsets: &DeviceBuffer<_>, indices: &DeviceBuffer<_>, values| {
            let (offsets, indices) = (offsets.pointer(), indices.pointer());
            let (x, y) = (x.pointer().at(x_shape.start), y.pointer().at(y_shape.start));
            if y_shape.cols > 1 || !Csr::<T>::has_library() {
                let [x_stride, y_stride, rows, cols] =
                    [x_shape.stride, y_shape.stride, y_shape.rows, y_shape.cols].map(|n| n as u64);
                let product = ProductArgument { offsets, indices, values, x, y, x_stride, y_stride, rows, cols };
                // Each lane of a row gets about four of its entries.
                let lanes = (entries / y_shape.rows / 4).next_power_of_two().min(32);
                let grid = over(y_shape.rows * lanes * y_shape.cols);
                // SAFETY: these are the kernel's parameters, and the arrays are valid as they are for cuSPARSE below.
                return unsafe { launch::<T>(gpu, Name::Multiply, grid, &[alpha, beta, &product, &(lanes as i32)]) };
            }
            let csr = Csr { offsets, indices, values, entries };
            // SAFETY: these are the kernel's parameters, and `pair` has space for two elements.
            let place =
                |pair: Pointer<T>| unsafe { launch::<T>(gpu, Name::PlaceScalars, ONE_THREAD, &[alpha, beta, &pair]) };
            let scalars = known.map_or(Place::Device(place), |pair| Place::Host(pair.into()));
            // SAFETY: the views were checked against the matrix, and x and y are borrowed apart. Buffers wait for this
            // stream before they are freed, and `Allocation::new` says why the matrix is not freed while in use.
            unsafe { csr.multiply(gpu, scalars, (x, x_shape.rows), (y, y_shape.rows)) }
        };
        if operation == Operation::Plain {
            return run(&matrix.offsets, &matrix.indices, values);
        }
        let [offsets, indices, slots] = matrix.transposed(a.host())?;
        let conjugate = operation == Operation::Adjoint && T::IS_COMPLEX;
        let signs = [1, if conjugate { -1 } else { 1 }];
        let map = GatherArgument { offsets: Pointer::NULL, sources: slots.pointer(), signs };
        // SAFETY: `slots` is a permutation of the positions of the matrix's values.
        let permute = |to: &mut DeviceBuffer<T>| unsafe { gather_on_gpu(map, values, to) };
        a.with_transposed_values((self.context, gpu), conjugate, permute, |values| run(offsets, indices, values))
    }
}
