//! A matrix in device memory, with its cuSPARSE descriptor.

use std::{ptr, sync::Arc};

use super::blas::Scalar;
use super::call::{call, cusparse};
use super::handle::Owned;
use super::{DeviceBuffer, Gpu, Stream};
use crate::Result;
use crate::matrix::{Assembled, Element, Index, Precision};

/// A cuSPARSE handle, tied to the GPU's stream.
pub struct SparseHandle(Owned<cusparse::cusparseHandle_t>);

impl SparseHandle {
    pub fn new(stream: &Stream) -> Result<Self> {
        let _current = stream.enter()?;
        // SAFETY: the `Gpu` drops the handle before the stream, and every call on it is waited for.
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

/// The device's copy of an [`Assembled`]. The descriptor drops before the memory that it refers to.
pub struct DeviceMatrix<T> {
    descriptor: Owned<cusparse::cusparseSpMatDescr_t>,
    pub offsets: DeviceBuffer<Index>,
    pub indices: DeviceBuffer<Index>,
    pub values: DeviceBuffer<T>,
}

impl<T: Element> DeviceMatrix<T> {
    pub fn upload(gpu: &Arc<Gpu>, matrix: &Assembled<T>) -> Result<Self> {
        let pattern = &matrix.pattern;
        let offsets = DeviceBuffer::from_slice(gpu, &pattern.offsets)?;
        let indices = DeviceBuffer::from_slice(gpu, &pattern.indices)?;
        let values = DeviceBuffer::from_slice(gpu, &matrix.values)?;
        let index_type = cusparse::cusparseIndexType_t::CUSPARSE_INDEX_32I;
        // SAFETY: the arrays are valid CSR whose indices fit `i32`, and they outlive the descriptor.
        let descriptor = unsafe {
            Owned::new(
                gpu.stream.context(),
                ptr::null_mut(),
                |descriptor| {
                    call!(cusparse::cusparseCreateCsr(
                        descriptor,
                        pattern.rows as i64,
                        pattern.cols as i64,
                        pattern.entries() as i64,
                        offsets.pointer().raw(),
                        indices.pointer().raw(),
                        values.pointer().raw(),
                        index_type,
                        index_type,
                        cusparse::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO,
                        data_type::<T>(),
                    ))
                },
                |descriptor| call!(cusparse::cusparseDestroySpMat(descriptor)),
            )
        }?;
        Ok(Self { descriptor, offsets, indices, values })
    }

    pub fn bytes(&self) -> u64 {
        self.offsets.bytes() + self.indices.bytes() + self.values.bytes()
    }

    /// y = A x, for vectors of the matrix's dimensions.
    pub(super) fn multiply(&self, x: &[T], y: &mut [T]) -> Result<()> {
        let gpu = self.values.gpu();
        let (x, product) = (DeviceBuffer::from_slice(gpu, x)?, DeviceBuffer::from_slice(gpu, y)?);
        let (x_descriptor, y_descriptor) = (describe_vector(&x)?, describe_vector(&product)?);
        let (one, zero) = (Scalar::<T>::real(1.0), Scalar::<T>::real(0.0));
        gpu.with_sparse(|handle| {
            let _current = gpu.stream.enter()?;
            macro_rules! with {
                ($routine:ident, $last:expr) => {
                    call!(cusparse::$routine(
                        handle.0.raw(),
                        cusparse::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE,
                        one.raw(),
                        self.descriptor.raw(),
                        x_descriptor.raw(),
                        zero.raw(),
                        y_descriptor.raw(),
                        data_type::<T>(),
                        // The only algorithm that repeats its bits.
                        cusparse::cusparseSpMVAlg_t::CUSPARSE_SPMV_CSR_ALG2,
                        $last,
                    ))
                };
            }
            let mut bytes = 0;
            // SAFETY: the descriptors are live, and cuSPARSE writes one integer.
            unsafe { with!(cusparseSpMV_bufferSize, &mut bytes) }?;
            let workspace = DeviceBuffer::<u8>::new(gpu, bytes)?;
            // SAFETY: the workspace has the size asked for, and each buffer waits for the stream when dropped.
            unsafe { with!(cusparseSpMV, workspace.pointer().raw()) }?;
            product.read_at(0, y)
        })
    }
}

fn describe_vector<T: Element>(vector: &DeviceBuffer<T>) -> Result<Owned<cusparse::cusparseDnVecDescr_t>> {
    let (len, values) = (vector.len() as i64, vector.pointer().raw());
    // SAFETY: a descriptor only records the address, and destroying it does not touch the memory.
    unsafe {
        Owned::new(
            vector.gpu().stream.context(),
            ptr::null_mut(),
            |descriptor| call!(cusparse::cusparseCreateDnVec(descriptor, len, values, data_type::<T>())),
            |descriptor| call!(cusparse::cusparseDestroyDnVec(descriptor)),
        )
    }
}
