//! Products by cuSPARSE.

use std::ptr;

use super::call::{call, cusparse};
use super::handle::Owned;
use super::{Gpu, Place, Pointer, Shape, Stream};
use crate::Result;
use crate::matrix::Index;
use crate::numeric::{Element, Precision};

use cusparse::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as PLAIN;
use cusparse::cusparsePointerMode_t::{CUSPARSE_POINTER_MODE_DEVICE, CUSPARSE_POINTER_MODE_HOST};

/// The start of the scratch memory is for α and β, and this keeps the workspace after them aligned.
const SCALAR_BYTES: usize = 256;

/// A cuSPARSE handle, tied to the GPU's stream.
pub struct SparseHandle(Owned<cusparse::cusparseHandle_t>);

impl SparseHandle {
    pub fn new(stream: &Stream) -> Result<Self> {
        let _current = stream.enter()?;
        // SAFETY: the `Gpu` drops the handle before the stream, and after its context has waited for that.
        unsafe {
            let handle = Owned::new(
                stream.context(),
                ptr::null_mut(),
                |handle| call!(cusparse::cusparseCreate(handle)),
                |handle| call!(cusparse::cusparseDestroy(handle)),
            )?;
            call!(cusparse::cusparseSetStream(handle.raw(), stream.raw().cast()))?;
            Ok(Self(handle))
        }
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

/// Compressed rows on the device. It owns nothing.
pub struct Csr<T> {
    pub offsets: Pointer<Index>,
    pub indices: Pointer<Index>,
    pub values: Pointer<T>,
    pub entries: usize,
}

impl<T: Element> Csr<T> {
    /// Queues y = α A x + β y, by the algorithms that repeat their bits. The scalars are given, or else a function
    /// queues writing them side by side.
    ///
    /// # Safety
    /// The arrays must be a valid matrix with the rows of y and of x as its dimensions, and y must overlap nothing.
    /// All must stay valid until the product has run.
    pub unsafe fn multiply(
        &self,
        gpu: &Gpu,
        scalars: Place<[T; 2], impl FnOnce(Pointer<T>) -> Result<()>>,
        x: (Pointer<T>, Shape),
        y: (Pointer<T>, Shape),
    ) -> Result<()> {
        let (stream, kind) = (&gpu.stream, data_type::<T>());
        let (known, mode) = match scalars {
            Place::Host(pair) => (Pair(pair), CUSPARSE_POINTER_MODE_HOST),
            Place::Device(_) => (Pair([T::default(); 2]), CUSPARSE_POINTER_MODE_DEVICE),
        };
        let a = self.describe(stream, y.1.rows, x.1.rows)?;
        macro_rules! product {
            ($size:ident, $run:ident, [$($operation:expr),+], $describe:ident, $algorithm:expr) => {{
                let (x, y) = ($describe(stream, x)?, $describe(stream, y)?);
                gpu.with_sparse(|SparseHandle(handle)| {
                    let (_current, handle, mut bytes) = (stream.enter()?, handle.raw(), 0);
                    let (a, x, y, mut pair) = (a.raw(), x.raw(), y.raw(), known.0.as_ptr());
                    macro_rules! with {
                        ($routine:ident, $last:expr) => {{
                            let (alpha, beta) = (pair.cast(), pair.wrapping_add(1).cast());
                            call!(cusparse::$routine(handle, $($operation),+, alpha, a, x, beta, y, kind, $algorithm, $last))
                        }};
                    }
                    // SAFETY: the descriptors are live, and cuSPARSE writes one integer.
                    unsafe {
                        call!(cusparse::cusparseSetPointerMode(handle, CUSPARSE_POINTER_MODE_HOST))?;
                        with!($size, &mut bytes)?;
                    }
                    gpu.with_scratch(SCALAR_BYTES + bytes, |scratch| {
                        if let Place::Device(place) = scalars {
                            place(scratch.cast())?;
                            pair = scratch.raw();
                        }
                        // SAFETY: the caller's promise. The workspace is as asked, and the scalars where the mode says.
                        unsafe {
                            call!(cusparse::cusparseSetPointerMode(handle, mode))?;
                            with!($run, scratch.at(SCALAR_BYTES).raw())
                        }
                    })
                })
            }};
        }
        if y.1.cols == 1 {
            let algorithm = cusparse::cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2;
            product!(cusparseSpMV_bufferSize, cusparseSpMV, [PLAIN], describe_vector, algorithm)
        } else {
            let algorithm = cusparse::cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG3;
            product!(cusparseSpMM_bufferSize, cusparseSpMM, [PLAIN, PLAIN], describe_columns, algorithm)
        }
    }

    fn describe(&self, stream: &Stream, rows: usize, cols: usize) -> Result<Owned<cusparse::cusparseSpMatDescr_t>> {
        let index_type = cusparse::cusparseIndexType_t::CUSPARSE_INDEX_32I;
        // SAFETY: a descriptor only records addresses, and queued work does not refer to it.
        unsafe {
            Owned::new(
                stream.context(),
                ptr::null_mut(),
                |descriptor| {
                    call!(cusparse::cusparseCreateCsr(
                        descriptor,
                        rows as i64,
                        cols as i64,
                        self.entries as i64,
                        self.offsets.raw(),
                        self.indices.raw(),
                        self.values.raw(),
                        index_type,
                        index_type,
                        cusparse::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO,
                        data_type::<T>(),
                    ))
                },
                |descriptor| call!(cusparse::cusparseDestroySpMat(descriptor)),
            )
        }
    }
}

fn describe_vector<T: Element>(
    stream: &Stream,
    (array, shape): (Pointer<T>, Shape),
) -> Result<Owned<cusparse::cusparseDnVecDescr_t>> {
    let (len, values) = (shape.rows as i64, array.at(shape.start).raw());
    // SAFETY: as for a matrix's descriptor.
    unsafe {
        Owned::new(
            stream.context(),
            ptr::null_mut(),
            |descriptor| call!(cusparse::cusparseCreateDnVec(descriptor, len, values, data_type::<T>())),
            |descriptor| call!(cusparse::cusparseDestroyDnVec(descriptor)),
        )
    }
}

fn describe_columns<T: Element>(
    stream: &Stream,
    (array, shape): (Pointer<T>, Shape),
) -> Result<Owned<cusparse::cusparseDnMatDescr_t>> {
    let [rows, cols, stride] = [shape.rows, shape.cols, shape.stride].map(|size| size as i64);
    let (values, kind, order) =
        (array.at(shape.start).raw(), data_type::<T>(), cusparse::cusparseOrder_t::CUSPARSE_ORDER_COL);
    // SAFETY: as for a matrix's descriptor.
    unsafe {
        Owned::new(
            stream.context(),
            ptr::null_mut(),
            |descriptor| call!(cusparse::cusparseCreateDnMat(descriptor, rows, cols, stride, values, kind, order)),
            |descriptor| call!(cusparse::cusparseDestroyDnMat(descriptor)),
        )
    }
}
