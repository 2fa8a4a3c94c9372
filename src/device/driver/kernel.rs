//! Loaded programs, and launching their kernels.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::{ptr, sync::Arc};

use super::context::{Context, Owned, create};
use super::stream::Stream;
use crate::Result;
use crate::device::loading::functions::{call, cuda};

/// The most arguments that one of our kernels may take.
const MOST_ARGUMENTS: usize = 8;

/// A module loaded into a context.
pub struct Program(Owned<cuda::CUmodule>);

impl Program {
    /// # Safety
    /// The bytes must be a whole CUBIN, or PTX that ends in a NUL, since the driver is not told their length.
    pub unsafe fn load(context: &Arc<Context>, image: &[u8]) -> Result<Self> {
        // SAFETY: the caller vouches for the image, and each `Kernel` keeps its program loaded.
        unsafe { create!(context, cuda::cuModuleLoadData(image.as_ptr().cast()), cuModuleUnload) }.map(Self)
    }

    pub fn kernel(self: &Arc<Self>, name: &CStr) -> Result<Kernel> {
        let _current = self.0.context().enter()?;
        let mut function = ptr::null_mut();
        // SAFETY: the module is live, and the driver writes one handle.
        unsafe { call!(cuda::cuModuleGetFunction(&mut function, self.0.raw(), name.as_ptr())) }?;
        Ok(Kernel { function, program: self.clone() })
    }
}

/// The shape of a launch.
#[derive(Debug, Clone, Copy)]
pub struct Grid {
    pub blocks: usize,
    /// The grid's second dimension.
    pub groups: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Grid {
    /// One row of blocks, with no dynamic shared memory.
    pub fn new(blocks: usize, threads: usize) -> Self {
        Self { blocks, groups: 1, threads, shared_bytes: 0 }
    }

    /// Blocks of 256 threads, with a thread for each item.
    pub fn thread_each(items: usize) -> Self {
        Self::new(items.div_ceil(256), 256)
    }
}

/// One kernel of a program.
#[derive(Clone)]
pub struct Kernel {
    function: cuda::CUfunction,
    program: Arc<Program>,
}

// SAFETY: a function belongs to its module, which any thread may use.
unsafe impl Send for Kernel {}
// SAFETY: the driver allows several threads to launch one function at once.
unsafe impl Sync for Kernel {}

impl Kernel {
    /// Lets the kernel have this much dynamic shared memory, even if it then has more than 48 KiB in all. Compute capability
    /// 7.5 allows 64 KiB. The setting is shared by all users of the kernel.
    pub fn allow_shared_memory(&self, bytes: usize) -> Result<()> {
        let attribute = cuda::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        let _current = self.program.0.context().enter()?;
        // SAFETY: the function is live.
        unsafe { call!(cuda::cuFuncSetAttribute(self.function, attribute, bytes as i32)) }
    }

    /// Queues a launch, unless the grid is empty.
    ///
    /// # Safety
    /// The arguments must have the layout of the kernel's parameters, and the memory that it reaches through them
    /// must be valid while it runs.
    pub unsafe fn launch(&self, queue: &impl Queue, grid: Grid, arguments: &[&dyn Any]) -> Result<()> {
        let mut pointers = [ptr::null_mut::<c_void>(); MOST_ARGUMENTS];
        for (pointer, &argument) in pointers.iter_mut().zip(arguments) {
            *pointer = ptr::from_ref(argument).cast_mut().cast();
        }
        let shape = [[grid.blocks as u32, grid.groups as u32, 1], [grid.threads as u32, 1, 1]];
        // SAFETY: the caller vouches for the arguments and the memory that they point to.
        unsafe { self.launch_raw(queue, shape, grid.shared_bytes as u32, &mut pointers) }
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Whether the kernel is loaded into the stream's CUDA context.
    pub fn runs_on(&self, stream: &Stream) -> bool {
        self.program.0.context().raw() == stream.context().raw()
    }

    /// # Safety
    /// As for [`Kernel::launch`], with a pointer to each argument.
    pub unsafe fn launch_raw(
        &self,
        queue: &impl Queue,
        [blocks, threads]: [[u32; 3]; 2],
        shared_bytes: u32,
        pointers: &mut [*mut c_void],
    ) -> Result<()> {
        if blocks.contains(&0) {
            return Ok(());
        }
        let (function, arguments, unused) = (self.function, pointers.as_mut_ptr(), [ptr::null_mut(); 3]);
        let launch = cuda::KernelNode { function, blocks, threads, shared_bytes, arguments, unused };
        // SAFETY: the caller vouches for the arguments. The driver copies the arguments before it returns.
        unsafe { queue.add(&launch) }
    }
}

/// What a kernel is launched on: a stream, or a branch of a graph.
pub trait Queue {
    /// # Safety
    /// As for [`Kernel::launch`].
    unsafe fn add(&self, launch: &cuda::KernelNode) -> Result<()>;
}

impl Queue for Stream {
    unsafe fn add(&self, launch: &cuda::KernelNode) -> Result<()> {
        let (_current, stream, bytes, extra) = (self.enter()?, self.raw(), launch.shared_bytes, ptr::null_mut());
        let cuda::KernelNode { function, blocks: [gx, gy, gz], threads: [bx, by, bz], arguments, .. } = *launch;
        let _turn = self.take_turn();
        // SAFETY: the caller vouches for the arguments and the memory that they point to.
        unsafe { call!(cuda::cuLaunchKernel(function, gx, gy, gz, bx, by, bz, bytes, stream, arguments, extra)) }
    }
}
