//! Launching the caller's kernels on buffers and scalars.

use std::{fmt, marker::PhantomData, ptr, sync::Arc};

use bytemuck::Pod;

use super::buffer::{Buffer, Storable};
use super::scalar::{DeviceScalar, Scalar};
use crate::device::compile::CudaKernel;
use crate::device::context::SparseContext;
use crate::device::driver::Kernel;
use crate::device::gpu::Gpu;
use crate::{Error, Result};

/// The most parameters that a caller's kernel may have.
const MOST_PARAMETERS: usize = 32;

/// A launch that is being given its arguments, in the order of the kernel's parameters. Errors are reported by
/// [`enqueue`](Self::enqueue).
///
/// ```no_run
/// # let context = sparsefront::SparseContext::new()?;
/// let text = r#"extern "C" __global__ void ramp(double* x, double slope, int n) {
///     int k = blockIdx.x * blockDim.x + threadIdx.x;
///     if (k < n) x[k] = slope * k;
/// }"#;
/// context.programs()?.add("mine", text, &[])?;
/// let (ramp, mut x) = (context.programs()?.kernel("mine", "ramp")?, context.zeros::<f64>(3));
/// // SAFETY: these are the kernel's parameters, and it stays within x.
/// unsafe { context.launch(&ramp).write(&mut x).value(0.5).value(3).enqueue([1, 1, 1], [32, 1, 1]) }?;
/// assert_eq!(x.as_slice()?, [0.0, 0.5, 1.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
#[must_use = "nothing runs until `enqueue` is called"]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    /// The stream, or the first error.
    gpu: Result<&'a Arc<Gpu>>,
    /// Each parameter's bytes. No [`Storable`] type has more than 16.
    parameters: [u128; MOST_PARAMETERS],
    count: usize,
    shared_bytes: u32,
    buffers: PhantomData<&'a mut ()>,
}

impl SparseContext {
    /// Starts a launch of one of your kernels on the current stream.
    pub fn launch<'a>(&'a self, kernel: &'a CudaKernel) -> Launch<'a> {
        let gpu = self.required_gpu().and_then(|gpu| match kernel.0.runs_on(&gpu.stream) {
            true => Ok(gpu),
            false => Err(Error::Invalid("the kernel is of another CUDA context".into())),
        });
        let parameters = [0; MOST_PARAMETERS];
        Launch { kernel: &kernel.0, gpu, parameters, count: 0, shared_bytes: 0, buffers: PhantomData }
    }
}

impl<'a> Launch<'a> {
    /// Passes a `T`.
    pub fn value<T: Storable>(self, value: T) -> Self {
        self.push(|_| Ok(value))
    }

    /// Passes a `const T*` to the buffer's contents.
    pub fn read<T: Storable>(self, buffer: &'a Buffer<T>) -> Self {
        self.push(|gpu| Ok(buffer.on_gpu(gpu)?.pointer().address()))
    }

    /// Passes a `T*` to the buffer's contents, which the kernel may read and change.
    pub fn write<T: Storable>(self, buffer: &'a mut Buffer<T>) -> Self {
        self.push(|gpu| Ok(buffer.update_on_gpu(gpu)?.pointer().address()))
    }

    /// Passes a scalar of either kind as two parameters, `T value, const T* address`. The kernel reads
    /// `address ? *address : value`.
    pub fn scalar<T: Storable>(self, scalar: impl Into<Scalar<'a, T>>) -> Self {
        match scalar.into() {
            Scalar::Device(scalar) if !scalar.buffer().is_on_host() => self.value(T::zeroed()).read(scalar.buffer()),
            known => self.push(|_| known.get()).value(0u64),
        }
    }

    /// Passes a `T*` to a scalar, which the kernel may read and change.
    pub fn write_scalar<T: Storable>(self, scalar: &'a mut DeviceScalar<T>) -> Self {
        self.write(scalar.buffer_mut())
    }

    /// Gives each block dynamic shared memory, up to 48 KiB.
    pub fn shared_memory(self, bytes: u32) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Queues the launch, unless there are no blocks. It does not wait.
    ///
    /// # Safety
    /// The arguments must match the kernel's parameters in number and type. The kernel must stay within their memory,
    /// and must not change what was passed to be read.
    pub unsafe fn enqueue(mut self, blocks: [u32; 3], threads: [u32; 3]) -> Result<()> {
        let gpu = self.gpu?;
        let mut pointers = self.parameters.each_mut().map(|parameter| ptr::from_mut(parameter).cast());
        // SAFETY: the caller vouches for the arguments. Buffers wait for the streams that used them before they are
        // freed, and `hold` keeps the program loaded.
        unsafe { self.kernel.launch_raw(&gpu.stream, [blocks, threads], self.shared_bytes, &mut pointers) }?;
        gpu.hold(self.kernel.program())
    }

    /// Appends the value that `parameter` gives, unless an earlier argument has failed.
    fn push<P: Pod>(mut self, parameter: impl FnOnce(&Arc<Gpu>) -> Result<P>) -> Self {
        self.gpu = self.gpu.and_then(|gpu| {
            let (size, limit) = (self.count as u64 + 1, MOST_PARAMETERS as u64);
            let too_many = Error::TooLarge { what: "the number of a kernel's parameters", size, limit };
            let bytes = bytemuck::bytes_of_mut(self.parameters.get_mut(self.count).ok_or(too_many)?);
            bytes[..size_of::<P>()].copy_from_slice(bytemuck::bytes_of(&parameter(gpu)?));
            Ok(gpu)
        });
        self.count += 1;
        self
    }
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Launch({} parameters)", self.count)
    }
}
