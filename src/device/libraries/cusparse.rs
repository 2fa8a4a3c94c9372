//! Products of a sparse matrix and a vector, by cuSPARSE.
//!
//! Its products with several columns are not used. The one that is documented to give the same bits on every run,
//! `CUSPARSE_SPMM_CSR_ALG3`, does not in CUDA 13.0, and it also fails on unaligned operands and on one row.

use std::sync::OnceLock;

use crate::device::data::Place;
use crate::device::driver::sync::{get_or_insert, lock};
use crate::device::driver::{Owned, Pointer, Stream, create};
use crate::device::gpu::Gpu;
use crate::device::loading::functions::{call, cusparse};
use crate::device::loading::load;
use crate::matrix::Index;
use crate::numeric::{Element, Precision};
use crate::{Library, Result};

use cusparse::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO as BASE;
use cusparse::cusparseIndexType_t::CUSPARSE_INDEX_32I as INDEX;
use cusparse::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as PLAIN;
use cusparse::cusparsePointerMode_t::{CUSPARSE_POINTER_MODE_DEVICE, CUSPARSE_POINTER_MODE_HOST};

/// `CUSPARSE_SPMV_CSR_ALG2`, which the oldest bindings have under another name.
const SAME_BITS: i32 = 3;

/// The bytes at the start of the scratch memory that are set aside for α and β. The workspace after them stays aligned.
const SCALAR_BYTES: usize = 256;

/// A cuSPARSE handle whose calls are queued on `stream`.
fn new_handle(stream: &Stream) -> Result<Owned<cusparse::cusparseHandle_t>> {
    let _current = stream.enter()?;
    // SAFETY: the `Gpu` that keeps the handle drops it before the stream, and after the stream has been waited for.
    unsafe {
        let handle = create!(stream.context(), cusparse::cusparseCreate(), cusparseDestroy)?;
        call!(cusparse::cusparseSetStream(handle.raw(), stream.raw().cast())).map(|()| handle)
    }
}

fn data_type<T: Element>() -> cusparse::cudaDataType {
    match T::PRECISION {
        Precision::Single => cusparse::cudaDataType::CUDA_R_32F,
        Precision::Double => cusparse::cudaDataType::CUDA_R_64F,
        Precision::ComplexSingle => cusparse::cudaDataType::CUDA_C_32F,
        Precision::ComplexDouble => cusparse::cudaDataType::CUDA_C_64F,
    }
}

/// α and β, aligned as the library's complex types are.
#[repr(align(16))]
struct Pair<T>([T; 2]);

/// The addresses of a CSR matrix on the device. It owns nothing.
pub struct Csr<T> {
    pub offsets: Pointer<Index>,
    pub indices: Pointer<Index>,
    pub values: Pointer<T>,
    pub entries: usize,
}

impl<T: Element> Csr<T> {
    /// Whether cuSPARSE can be used. It loads the library.
    pub fn has_library() -> bool {
        static PRESENT: OnceLock<bool> = OnceLock::new();
        *PRESENT.get_or_init(|| load(Library::Cusparse).is_ok())
    }

    /// Queues y = α A x + β y, by the algorithm that gives the same bits on every run. `scalars` has either α and β, or
    /// a function that queues writing them, one after the other, to the device address that it is given.
    ///
    /// # Safety
    /// The arrays must be a valid matrix with the lengths of y and of x as its dimensions, and y must overlap nothing.
    /// All must stay valid until the product has run.
    pub unsafe fn multiply(
        &self,
        gpu: &Gpu,
        scalars: Place<[T; 2], impl FnOnce(Pointer<T>) -> Result<()>>,
        x: (Pointer<T>, usize),
        y: (Pointer<T>, usize),
    ) -> Result<()> {
        let (stream, context, kind) = (&gpu.stream, gpu.stream.context(), data_type::<T>());
        let (known, mode) = match scalars {
            Place::Host(pair) => (Pair(pair), CUSPARSE_POINTER_MODE_HOST),
            Place::Device(_) => (Pair([T::default(); 2]), CUSPARSE_POINTER_MODE_DEVICE),
        };
        let [rows, cols, entries] = [y.1, x.1, self.entries].map(|size| size as i64);
        let (offsets, indices, values) = (self.offsets.raw(), self.indices.raw(), self.values.raw());
        // SAFETY: a descriptor only records addresses, and queued work does not refer to it.
        let a = unsafe {
            create!(
                context,
                cusparse::cusparseCreateCsr(rows, cols, entries, offsets, indices, values, INDEX, INDEX, BASE, kind),
                cusparseDestroySpMat
            )
        }?;
        // SAFETY: as for the matrix's descriptor.
        let vector = |(start, len): (Pointer<T>, usize)| unsafe {
            create!(context, cusparse::cusparseCreateDnVec(len as i64, start.raw(), kind), cusparseDestroyDnVec)
        };
        let (x, y, mut handle) = (vector(x)?, vector(y)?, lock(&gpu.cusparse));
        let handle = get_or_insert(&mut handle, || new_handle(stream))?.raw();
        let (_current, mut bytes) = (stream.enter()?, 0);
        let (a, x, y, mut pair) = (a.raw(), x.raw(), y.raw(), known.0.as_ptr());
        macro_rules! with {
            ($routine:ident, $last:expr) => {{
                let (alpha, beta) = (pair.cast(), pair.wrapping_add(1).cast());
                call!(cusparse::$routine(handle, PLAIN, alpha, a, x, beta, y, kind, SAME_BITS, $last))
            }};
        }
        // SAFETY: the descriptors are live, and cuSPARSE writes one integer.
        unsafe {
            call!(cusparse::cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST))?;
            with!(cusparseSpMV_bufferSize, &mut bytes)?;
        }
        gpu.with_scratch(SCALAR_BYTES + bytes, |scratch| {
            if let Place::Device(write_scalars) = scalars {
                write_scalars(scratch.cast())?;
                pair = scratch.raw();
            }
            // SAFETY: the caller keeps the arrays valid. The workspace has the size that cuSPARSE asked for, and the
            // scalars are where the pointer mode says.
            unsafe {
                call!(cusparse::cusparseSetPointerMode(handle, mode))?;
                with!(cusparseSpMV, scratch.at(SCALAR_BYTES).raw())
            }
        })
    }
}
