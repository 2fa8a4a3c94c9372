//! An outer product, sampled at the caller's entries of a sparse matrix. Every gradient of a solve is made of these.

use num_complex::Complex64;

use super::Algebra;
use super::kernels::{Name, launch, over};
use crate::Result;
use crate::device::{Columns, ColumnsMut, DeviceBuffer, Place, Pointer, SparseMatrix};
use crate::matrix::{Index, MIRRORED, Symmetry};
use crate::numeric::Element;
use crate::order::for_each_chunk;

/// The entries that one thread takes at a time. An estimate.
const ENTRIES_PER_TASK: usize = 1 << 14;

/// U Vᴴ, for as many matrices as the result has columns. They share the columns of u and of v out among them.
pub struct Outer<'a, T> {
    pub u: Columns<'a, T>,
    pub v: Columns<'a, T>,
    /// Whether to subtract the product from the result, in place of setting the result to minus the product.
    pub add: bool,
}

/// Mirrors `Outer` in `kernels/vector/outer.cuh`.
#[repr(C)]
struct OuterArgument<T> {
    places: Pointer<Index>,
    u: Pointer<T>,
    v: Pointer<T>,
    to: Pointer<T>,
    u_stride: u64,
    v_stride: u64,
    to_stride: u64,
    entries: u64,
    matrices: u64,
    each: u64,
    signs: [i32; 2],
}

impl Algebra<'_> {
    /// Takes the product at each entry that `a` was given with, and adds that at the entry's mirror image if it has one.
    /// The views must have been checked. It runs on the host if the result is there, and waits.
    pub fn subtract_outer<T: Element>(
        self,
        a: &SparseMatrix<T>,
        outer: Outer<'_, T>,
        to: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (Outer { u, v, add }, host) = (outer, a.host());
        let to = if add { to.choose(self.gpu, true) } else { to.on(self.gpu) }?;
        let (shape, each) = (to.shape, u.shape.cols / to.shape.cols.max(1));
        let symmetry = host.gather.as_ref().map_or(Symmetry::Symmetric, |gather| gather.symmetry);
        let (Place::Device(buffer), Some(gpu)) = (&to.data, self.gpu) else {
            let ((u, u_shape), (v, v_shape)) = (u.on(None)?.host_array()?, v.on(None)?.host_array()?);
            let (places, (to, _)) = (host.places()?, to.host_array()?);
            for matrix in 0..shape.cols {
                let product = |row: Index, col: Index| {
                    let term = |c| {
                        u[u_shape.column(c).start + row as usize]
                            * v[v_shape.column(c).start + col as usize].conjugate()
                    };
                    (matrix * each..(matrix + 1) * each).fold(T::default(), |sum, c| sum + term(c))
                };
                let part = |task: usize, to: &mut [T]| {
                    for (to, &[row, marked]) in to.iter_mut().zip(&places[task * ENTRIES_PER_TASK..]) {
                        let col = marked & !MIRRORED;
                        let image = if marked == col { T::default() } else { symmetry.mirror(product(col, row)) };
                        *to = if add { *to } else { T::default() } - product(row, col) - image;
                    }
                };
                self.context.on_threads(|| for_each_chunk(&mut to[shape.column(matrix)], ENTRIES_PER_TASK, 0, &part));
            }
            return Ok(());
        };
        let on_device = |columns: Columns<'_, T>| match columns.on(self.gpu)?.data {
            Place::Device(buffer) => Ok(buffer.share()),
            Place::Host(values) => DeviceBuffer::from_slice(gpu, values),
        };
        let (matrix, of_u, of_v, image) =
            (a.on_gpu(gpu)?, on_device(u)?, on_device(v)?, symmetry.mirror(Complex64::new(1.0, 1.0)));
        let argument = OuterArgument {
            places: matrix.places(host)?.pointer().cast(),
            u: of_u.pointer().at(u.shape.start),
            v: of_v.pointer().at(v.shape.start),
            to: buffer.pointer().at(shape.start),
            u_stride: u.shape.stride as u64,
            v_stride: v.shape.stride as u64,
            to_stride: shape.stride as u64,
            entries: shape.rows as u64,
            matrices: shape.cols as u64,
            each: each as u64,
            signs: [image.re as i32, image.im as i32],
        };
        // SAFETY: these are the kernel's parameters, the views were checked, and the wait outlasts the launch.
        unsafe { launch::<T>(gpu, Name::SubtractOuter, over(shape.rows * shape.cols), &[&argument, &i32::from(add)]) }?;
        self.finish()
    }
}
