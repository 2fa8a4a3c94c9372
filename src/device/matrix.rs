//! An uploaded matrix.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::gpu::lock;
use super::{DeviceMatrix, Gpu, SparseContext};
use crate::matrix::{Assembled, Element, filled};
use crate::{Error, Result};

/// A validated sparse matrix, made by [`SparseContext::upload`]. It never changes, and clones share its memory.
#[derive(Clone)]
pub struct SparseMatrix<T>(Arc<Copies<T>>);

struct Copies<T> {
    host: Arc<Assembled<T>>,
    device: Mutex<Option<Arc<DeviceMatrix<T>>>>,
    context: SparseContext,
}

impl<T: Element> SparseMatrix<T> {
    pub(super) fn new(context: &SparseContext, host: Assembled<T>) -> Result<Self> {
        let matrix = Self(Arc::new(Copies { host: Arc::new(host), device: None.into(), context: context.clone() }));
        if let Some(gpu) = context.named_gpu() {
            matrix.on_gpu(gpu)?;
        }
        Ok(matrix)
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.0.host.pattern.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.0.host.pattern.cols
    }

    /// The number of stored entries, after summing duplicates and mirroring a triangle. Stored zeros count.
    pub fn entries(&self) -> usize {
        self.0.host.pattern.entries()
    }

    /// The product A x, by cuSPARSE if the context names a GPU.
    pub fn multiply(&self, x: &[T]) -> Result<Vec<T>> {
        Error::check_length("length of the vector", self.cols(), x.len())?;
        let mut y = filled(T::default(), self.rows())?;
        match self.0.context.named_gpu() {
            Some(gpu) if self.entries() > 0 => self.on_gpu(gpu)?.multiply(x, &mut y)?,
            _ => self.0.host.multiply(x, &mut y),
        }
        Ok(y)
    }

    pub(crate) fn host(&self) -> &Arc<Assembled<T>> {
        &self.0.host
    }

    /// The copy on `gpu`. The one that was asked for last is kept.
    pub(crate) fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<Arc<DeviceMatrix<T>>> {
        let mut kept = lock(&self.0.device);
        match &*kept {
            Some(copy) if copy.values.gpu().stream.shares_memory(&gpu.stream) => Ok(copy.clone()),
            _ => Ok(kept.insert(Arc::new(DeviceMatrix::upload(gpu, &self.0.host)?)).clone()),
        }
    }
}

impl<T: Element> fmt::Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparseMatrix({} by {}, {} entries)", self.rows(), self.cols(), self.entries())
    }
}
