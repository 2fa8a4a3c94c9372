//! Telling whether an array has changed, without bringing it to the host.

use std::sync::Mutex;

use pyo3::prelude::*;
use sparsefront::{Buffer, CudaKernel, Device, Result, SparseContext};

use crate::errors::exception;
use crate::process::{Local, Process, lock};
use crate::view::{Dtype, Memory, View, follow_streams};

/// Each thread compares every word that is a whole grid away from its first, and sets the flag if one differs.
const PROGRAM: &str = r#"
extern "C" __global__ void differ(const unsigned* first, const unsigned* second, unsigned long long len, int* flag) {
    unsigned long long step = (unsigned long long)gridDim.x * blockDim.x;
    for (unsigned long long k = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x; k < len; k += step)
        if (first[k] != second[k]) *flag = 1;
}"#;

/// The threads of a block, and the most blocks. These are estimates of what fills a large GPU.
const THREADS: usize = 256;
const MOST_BLOCKS: usize = 2048;

/// A copy of an array's bits, on the host or on one GPU.
#[pyclass(frozen)]
pub struct Snapshot {
    gpu: Option<usize>,
    copy: Local<Words>,
}

struct Words {
    /// The array's element type, or `None` while there is no copy.
    dtype: Option<Dtype>,
    words: Buffer<u32>,
    flag: Buffer<i32>,
    context: SparseContext,
}

#[pymethods]
impl Snapshot {
    #[new]
    fn new(py: Python<'_>, array: &View, gpu: Option<usize>) -> PyResult<Self> {
        let process = Process::current(py)?;
        let context = py.detach(|| process.context(gpu.map_or(Device::Cpu, Device::Cuda)));
        let context = context.map_err(|error| exception(py, &error))?;
        let copy = Words { dtype: None, words: context.zeros(0), flag: context.zeros(1), context };
        let snapshot = Self { gpu, copy: Local::new(copy) };
        snapshot.take(py, array).map(|()| snapshot)
    }

    /// Replaces the copy.
    fn take(&self, py: Python<'_>, array: &View) -> PyResult<()> {
        self.run(py, |copy| {
            copy.dtype = None;
            follow_streams([array].into_iter())?;
            copy.words.resize(array.len() * array.dtype.1 / size_of::<u32>())?;
            match array.memory()? {
                Memory::Gpu(words) => copy.words.copy_from(&words),
                on_host => copy.words.write(on_host.on_host()?),
            }?;
            copy.dtype = Some(array.dtype);
            Ok(())
        })
    }

    /// Makes the snapshot match nothing.
    fn forget(&self, py: Python<'_>) -> PyResult<()> {
        self.run(py, |copy| Ok(_ = copy.dtype.take()))
    }

    /// Whether the array is on the snapshot's device, and has its type and its bits.
    fn matches(&self, py: Python<'_>, array: &View) -> PyResult<bool> {
        self.run(py, |copy| {
            let bytes = array.len() * array.dtype.1;
            if (self.gpu, copy.dtype, copy.words.len() * size_of::<u32>()) != (array.gpu(), Some(array.dtype), bytes) {
                return Ok(false);
            }
            follow_streams([array].into_iter())?;
            match array.memory()? {
                Memory::Gpu(words) => copy.equals_on_gpu(&words),
                on_host => Ok(on_host.on_host()? == copy.words.as_slice()?),
            }
        })
    }
}

impl Snapshot {
    fn run<R: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Words) -> Result<R> + Send) -> PyResult<R> {
        let copy = self.copy.get()?;
        py.detach(|| work(&mut lock(copy))).map_err(|error| exception(py, &error))
    }
}

impl Words {
    fn equals_on_gpu(&mut self, other: &Buffer<u32>) -> Result<bool> {
        let (kernel, len) = (kernel(&self.context)?, other.len());
        let launch = self.context.launch(&kernel).read(&self.words).read(other).value(len as u64).write(&mut self.flag);
        // SAFETY: these are the kernel's parameters, and both arrays have this length.
        unsafe { launch.enqueue([len.div_ceil(THREADS).min(MOST_BLOCKS) as u32, 1, 1], [THREADS as u32, 1, 1]) }?;
        let differs = self.flag.to_vec()? != [0];
        if differs {
            self.flag.write(&[0])?;
        }
        Ok(!differs)
    }
}

fn kernel(context: &SparseContext) -> Result<CudaKernel> {
    static ADDING: Mutex<()> = Mutex::new(());
    let (programs, _adding) = (context.programs()?, lock(&ADDING));
    let find = || programs.kernel("snapshot", "differ");
    find().or_else(|_| programs.add("snapshot", PROGRAM, &[]).and_then(|()| find()))
}
