//! The functions that this crate calls, library by library, and the macros that call them.
//!
//! Each module also has cudarc's types for its library. Only those that all of cudarc's versions of CUDA have may be used,
//! so that the crate builds with any of them. The few newer structures are declared here.

#![allow(non_snake_case, non_upper_case_globals, reason = "the names are NVIDIA's")]

use std::ffi::{c_char, c_void};
use std::{marker::PhantomData, sync::OnceLock};

use super::{library::load, status::Status};
use crate::{Error, Library, Result};

/// A function of a library, which is looked up on first use. `F` is the type of a pointer to it.
pub struct Function<F> {
    pub library: Library,
    /// It ends with a null character, so that a first use in a warm call allocates nothing.
    name: &'static str,
    address: OnceLock<Option<usize>>,
    pointer: PhantomData<F>,
}

impl<F: Copy> Function<F> {
    const fn new(library: Library, name: &'static str) -> Self {
        Self { library, name, address: OnceLock::new(), pointer: PhantomData }
    }

    /// The function, or an error if the library or the function is missing.
    pub fn get(&self) -> Result<F> {
        let (Self { library, name, .. }, loaded) = (self, load(self.library)?);
        let address = self.address.get_or_init(|| loaded.find(name).map(<*const _>::expose_provenance));
        let too_old = || {
            let (path, name) = (loaded.path.display(), name.trim_end_matches('\0'));
            Error::Unavailable(format!("{library} ({path}) is too old: it lacks {name}"))
        };
        // SAFETY: `functions!` declares `F` as a pointer to a function of this type.
        Ok(unsafe {
            std::mem::transmute_copy(&std::ptr::with_exposed_provenance::<c_void>(address.ok_or_else(too_old)?))
        })
    }
}

/// Declares a library's functions by the types of their parameters. Each returns a status.
macro_rules! functions {
    ($library:ident: $($name:ident($($parameter:ty),*);)+) => {$(
        pub static $name: Function<unsafe extern "C" fn($($parameter),*) -> i32> =
            Function::new(Library::$library, concat!(stringify!($name), "\0"));
    )+};
}

/// `status!(library::function(arguments))` gives the function's own status, or an error if it cannot be loaded.
/// It must stand in an `unsafe` block.
macro_rules! status {
    ($library:ident :: $function:ident ($($argument:expr),* $(,)?)) => {{
        let function = &$crate::device::loading::functions::$library::$function;
        function.get().map(|found| $crate::device::loading::Status::new(function.library, found($($argument),*)))
    }};
}

/// As [`status!`], but a failing status is an error too.
macro_rules! call {
    ($library:ident :: $function:ident $arguments:tt) => {
        $crate::device::loading::functions::status!($library::$function $arguments)
            .and_then(|status| status.check(stringify!($function)))
    };
}

pub(in crate::device) use {call, status};

pub mod cuda {
    pub use cudarc::driver::sys::*;

    use super::*;

    pub const INVALID_VALUE: Status = Status::new(Library::Driver, 1);
    pub const OUT_OF_MEMORY: Status = Status::new(Library::Driver, 2);
    pub const NO_PEER_ACCESS: Status = Status::new(Library::Driver, 217);
    pub const NOT_FOUND: Status = Status::new(Library::Driver, 500);
    pub const NOT_READY: Status = Status::new(Library::Driver, 600);
    pub const PEER_ACCESS_IS_ON: Status = Status::new(Library::Driver, 704);
    pub const TOO_MANY_PEERS: Status = Status::new(Library::Driver, 711);
    pub const CAPTURE_INVALIDATED: Status = Status::new(Library::Driver, 901);
    pub const CAPTURE_IMPLICIT: Status = Status::new(Library::Driver, 906);

    /// `CUDA_KERNEL_NODE_PARAMS_v2`.
    #[repr(C)]
    pub struct KernelNode {
        pub function: CUfunction,
        pub blocks: [u32; 3],
        pub threads: [u32; 3],
        pub shared_bytes: u32,
        pub arguments: *mut *mut c_void,
        /// The fields `extra`, `kern` and `ctx`, which stay null.
        pub unused: [*mut c_void; 3],
    }

    /// `CUgraphEdgeData`: the port that an edge leaves, the port that it enters, its type, and five zeros.
    pub type EdgeData = [u8; 8];

    functions! { Driver:
        cuCtxEnablePeerAccess(CUcontext, u32);
        cuCtxGetDevice(*mut CUdevice);
        cuCtxGetId(CUcontext, *mut u64);
        cuCtxPopCurrent_v2(*mut CUcontext);
        cuCtxPushCurrent_v2(CUcontext);
        cuDeviceGet(*mut CUdevice, i32);
        cuDeviceGetAttribute(*mut i32, i32, CUdevice);
        cuDeviceGetCount(*mut i32);
        cuDeviceGetName(*mut c_char, i32, CUdevice);
        cuDevicePrimaryCtxRelease_v2(CUdevice);
        cuDevicePrimaryCtxRetain(*mut CUcontext, CUdevice);
        cuDeviceTotalMem_v2(*mut usize, CUdevice);
        cuDriverGetVersion(*mut i32);
        cuEventCreate(*mut CUevent, u32);
        cuEventDestroy_v2(CUevent);
        cuEventRecord(CUevent, CUstream);
        cuEventSynchronize(CUevent);
        cuFuncSetAttribute(CUfunction, CUfunction_attribute, i32);
        cuGraphAddChildGraphNode(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, CUgraph);
        cuGraphAddDependencies_v2(CUgraph, *const CUgraphNode, *const CUgraphNode, *const EdgeData, usize);
        cuGraphAddKernelNode_v2(*mut CUgraphNode, CUgraph, *const CUgraphNode, usize, *const KernelNode);
        cuGraphCreate(*mut CUgraph, u32);
        cuGraphDestroy(CUgraph);
        cuGraphExecDestroy(CUgraphExec);
        cuGraphInstantiateWithFlags(*mut CUgraphExec, CUgraph, u64);
        cuGraphLaunch(CUgraphExec, CUstream);
        cuGraphUpload(CUgraphExec, CUstream);
        cuInit(u32);
        cuLaunchKernel(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, *mut *mut c_void, *mut *mut c_void);
        cuMemAlloc_v2(*mut CUdeviceptr, usize);
        cuMemFreeHost(*mut c_void);
        cuMemFree_v2(CUdeviceptr);
        cuMemGetInfo_v2(*mut usize, *mut usize);
        cuMemHostAlloc(*mut *mut c_void, usize, u32);
        cuMemcpyDtoDAsync_v2(CUdeviceptr, CUdeviceptr, usize, CUstream);
        cuMemcpyDtoHAsync_v2(*mut c_void, CUdeviceptr, usize, CUstream);
        cuMemcpyHtoDAsync_v2(CUdeviceptr, *const c_void, usize, CUstream);
        cuMemcpyPeerAsync(CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, usize, CUstream);
        cuMemsetD8Async(CUdeviceptr, u8, usize, CUstream);
        cuModuleGetFunction(*mut CUfunction, CUmodule, *const c_char);
        cuModuleLoadData(*mut CUmodule, *const c_void);
        cuModuleUnload(CUmodule);
        cuPointerGetAttributes(u32, *mut i32, *mut *mut c_void, CUdeviceptr);
        cuStreamBeginCapture_v2(CUstream, CUstreamCaptureMode);
        cuStreamCreate(*mut CUstream, u32);
        cuStreamCreateWithPriority(*mut CUstream, u32, i32);
        cuStreamDestroy_v2(CUstream);
        cuStreamEndCapture(CUstream, *mut CUgraph);
        cuStreamIsCapturing(CUstream, *mut i32);
        cuStreamQuery(CUstream);
        cuStreamSynchronize(CUstream);
        cuStreamWaitEvent(CUstream, CUevent, u32);
    }
}

pub mod nvrtc {
    pub use cudarc::nvrtc::sys::*;

    use super::*;

    pub const OUT_OF_MEMORY: Status = Status::new(Library::Nvrtc, 1);
    pub const INVALID_OPTION: Status = Status::new(Library::Nvrtc, 5);
    pub const COMPILATION_FAILED: Status = Status::new(Library::Nvrtc, 6);

    functions! { Nvrtc:
        nvrtcCompileProgram(nvrtcProgram, i32, *const *const c_char);
        nvrtcCreateProgram(
            *mut nvrtcProgram, *const c_char, *const c_char, i32, *const *const c_char, *const *const c_char
        );
        nvrtcDestroyProgram(*mut nvrtcProgram);
        nvrtcGetCUBIN(nvrtcProgram, *mut c_char);
        nvrtcGetCUBINSize(nvrtcProgram, *mut usize);
        nvrtcGetNumSupportedArchs(*mut i32);
        nvrtcGetPTX(nvrtcProgram, *mut c_char);
        nvrtcGetPTXSize(nvrtcProgram, *mut usize);
        nvrtcGetProgramLog(nvrtcProgram, *mut c_char);
        nvrtcGetProgramLogSize(nvrtcProgram, *mut usize);
        nvrtcGetSupportedArchs(*mut i32);
        nvrtcVersion(*mut i32, *mut i32);
    }
}

pub mod cublas {
    pub use cudarc::cublas::sys::*;

    use super::*;

    pub const OUT_OF_MEMORY: Status = Status::new(Library::Cublas, 3);

    /// An address of elements or of a scalar, whose type the routine's name gives.
    type At = *const c_void;
    type Handle = cublasHandle_t;
    type Fill = cublasFillMode_t;
    type Operation = cublasOperation_t;

    functions! { Cublas:
        cublasCreate_v2(*mut cublasHandle_t);
        cublasDestroy_v2(cublasHandle_t);
        cublasGetProperty(i32, *mut i32);
        cublasSetStream_v2(cublasHandle_t, *mut c_void);
        cublasSetWorkspace_v2(cublasHandle_t, *mut c_void, usize);
        cublasSgemm_v2(Handle, Operation, Operation, i32, i32, i32, At, At, i32, At, i32, At, At, i32);
        cublasDgemm_v2(Handle, Operation, Operation, i32, i32, i32, At, At, i32, At, i32, At, At, i32);
        cublasCgemm_v2(Handle, Operation, Operation, i32, i32, i32, At, At, i32, At, i32, At, At, i32);
        cublasZgemm_v2(Handle, Operation, Operation, i32, i32, i32, At, At, i32, At, i32, At, At, i32);
        cublasSsyrk_v2(Handle, Fill, Operation, i32, i32, At, At, i32, At, At, i32);
        cublasDsyrk_v2(Handle, Fill, Operation, i32, i32, At, At, i32, At, At, i32);
        cublasCherk_v2(Handle, Fill, Operation, i32, i32, At, At, i32, At, At, i32);
        cublasZherk_v2(Handle, Fill, Operation, i32, i32, At, At, i32, At, At, i32);
    }
}

pub mod cusparse {
    pub use cudarc::cusparse::sys::*;

    use super::*;

    pub const OUT_OF_MEMORY: Status = Status::new(Library::Cusparse, 2);

    functions! { Cusparse:
        cusparseCreate(*mut cusparseHandle_t);
        cusparseCreateCsr(
            *mut cusparseSpMatDescr_t, i64, i64, i64, *mut c_void, *mut c_void, *mut c_void, cusparseIndexType_t,
            cusparseIndexType_t, cusparseIndexBase_t, cudaDataType
        );
        cusparseCreateDnVec(*mut cusparseDnVecDescr_t, i64, *mut c_void, cudaDataType);
        cusparseCreateMatDescr(*mut cusparseMatDescr_t);
        cusparseDestroy(cusparseHandle_t);
        cusparseDestroyDnVec(cusparseDnVecDescr_t);
        cusparseDestroyMatDescr(cusparseMatDescr_t);
        cusparseDestroySpMat(cusparseSpMatDescr_t);
        cusparseGetProperty(i32, *mut i32);
        cusparseSetPointerMode(cusparseHandle_t, cusparsePointerMode_t);
        cusparseSetStream(cusparseHandle_t, *mut c_void);
        cusparseSpMV(
            cusparseHandle_t, cusparseOperation_t, *const c_void, cusparseSpMatDescr_t, cusparseDnVecDescr_t,
            *const c_void, cusparseDnVecDescr_t, cudaDataType, i32, *mut c_void
        );
        cusparseSpMV_bufferSize(
            cusparseHandle_t, cusparseOperation_t, *const c_void, cusparseSpMatDescr_t, cusparseDnVecDescr_t,
            *const c_void, cusparseDnVecDescr_t, cudaDataType, i32, *mut usize
        );
    }
}

pub mod cusolver {
    pub use cudarc::cusolver::sys::*;

    use super::*;

    pub const OUT_OF_MEMORY: Status = Status::new(Library::Cusolver, 2);

    functions! { Cusolver:
        cusolverGetProperty(i32, *mut i32);
        cusolverSpCreate(*mut cusolverSpHandle_t);
        cusolverSpDestroy(cusolverSpHandle_t);
        cusolverSpSetStream(cusolverSpHandle_t, *mut c_void);
    }
}
