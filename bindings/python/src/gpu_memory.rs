//! The class `GpuMemory`.

use pyo3::prelude::*;
use sparsefront::MemoryManager;

use crate::errors::invalid;

/// The bytes that all solvers of this process have allocated on one GPU, and a limit on them. It does not start CUDA.
#[pyclass(frozen, module = "sparsefront")]
pub struct GpuMemory(MemoryManager);

#[pymethods]
impl GpuMemory {
    #[new]
    #[pyo3(signature = (gpu = 0))]
    fn new(gpu: i64) -> PyResult<Self> {
        let ordinal = gpu.try_into().map_err(|_| invalid(format!("gpu must not be negative, but is {gpu}")))?;
        Ok(Self(MemoryManager::of_gpu(ordinal)))
    }

    /// The most bytes that may be in use, or `None`. Solvers act as if the GPU were this small. Setting it frees nothing.
    #[getter]
    fn limit(&self) -> Option<u64> {
        self.0.limit()
    }

    /// It takes a float, so that `8e9` serves.
    #[setter]
    fn set_limit(&self, bytes: Option<f64>) -> PyResult<()> {
        if let Some(bytes) = bytes.filter(|bytes| !(0.0..f64::INFINITY).contains(bytes)) {
            return Err(invalid(format!("the limit must be a number of bytes or None, but is {bytes}")));
        }
        self.0.set_limit(bytes.map(|bytes| bytes as u64));
        Ok(())
    }

    /// The bytes in use now.
    #[getter]
    fn used(&self) -> u64 {
        self.0.used()
    }

    /// The most bytes that were in use at once.
    #[getter]
    fn peak(&self) -> u64 {
        self.0.peak()
    }

    /// Lowers the peak to the present use.
    fn reset_peak(&self) {
        self.0.reset_peak();
    }
}
