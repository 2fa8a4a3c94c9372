//! The crate's error type.

use std::{fmt, io, sync::Arc};

/// The result of any call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error from the enclosing function unless a condition holds. Given a format string in place of an error,
/// it returns an [`Error::Invalid`] with that message.
macro_rules! ensure {
    ($condition:expr, $message:literal) => {
        ensure!($condition, $crate::Error::Invalid(format!($message)))
    };
    ($condition:expr, $error:expr) => {
        if !$condition {
            return Err($error);
        }
    };
}
pub(crate) use ensure;

/// What to do about a singular matrix.
const SINGULAR_HINT: &str =
    "; if it is meant to be singular, use `allow_singular`; if only one triangle is stored, use `.triangle()`";

/// Why a call failed. Rows and columns are in the caller's numbering and count from 0.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// An argument breaks a rule that the message states.
    #[error("{0}")]
    Invalid(String),

    /// An array is longer or shorter than the matrix requires.
    #[error("{what}: expected {expected}, found {found}")]
    Length { what: &'static str, expected: usize, found: usize },

    /// A size is past one of the crate's limits.
    #[error("{what} is {size}, above the limit of {limit}")]
    TooLarge { what: &'static str, size: u64, limit: u64 },

    /// A matrix given as one triangle has an entry and its mirror image.
    #[error("the matrix is given as one triangle, but stores both ({row}, {col}) and ({col}, {row})")]
    BothTriangles { row: usize, col: usize },

    /// The method needs a square matrix.
    #[error("the matrix is {rows} by {cols}, but must be square")]
    NotSquare { rows: usize, cols: usize },

    /// The matrix or a right-hand side holds NaN or infinity.
    #[error("the {operand} holds NaN or infinity at row {row}, column {col}")]
    NotFinite { operand: &'static str, row: usize, col: usize },

    /// Long rows, or for a wide system long columns, would make the factors of QR huge, and are too many to be
    /// stretched or belong to a matrix of deficient rank. `first` has up to ten of them, the longest first.
    #[error(
        "QR would fill up with the matrix's dense {lines} ({count} in all, of up to {longest} entries): {lines} {}",
        first.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")
    )]
    #[non_exhaustive]
    Dense { lines: &'static str, count: usize, first: Vec<usize>, longest: usize },

    /// A Matrix Market file is malformed. Lines count from 1.
    #[error("line {line}: {cause}")]
    #[non_exhaustive]
    Format { line: u64, cause: String },

    /// A saved analysis or saved factors are truncated, damaged, too new, or those of another matrix.
    #[error("the saved file {cause}")]
    #[non_exhaustive]
    Saved { cause: String },

    /// A file could not be read or written.
    #[error(transparent)]
    Io(Arc<io::Error>),

    /// Cholesky, LDL or the inertia was asked of a matrix that lacks the symmetry, by more than rounding.
    #[error(
        "the matrix is not symmetric, or Hermitian, as this needs: \
         entry ({row}, {col}) does not mirror entry ({col}, {row}); if only one triangle is stored, use `.triangle()`"
    )]
    NotSymmetric { row: usize, col: usize },

    /// Cholesky met a pivot that is zero or negative: the matrix is singular or indefinite.
    #[error(
        "the matrix is not positive definite (it is singular or indefinite): the pivot of column {col} is not positive"
    )]
    NotPositiveDefinite { col: usize },

    /// No values in the stored positions could make the matrix nonsingular.
    #[error(
        "the matrix is singular by its pattern, whatever its values: no equation is left to determine unknown {unknown}\
         {SINGULAR_HINT}"
    )]
    StructurallySingular { unknown: usize },

    /// The values make the matrix singular: a pivot is zero under stable pivoting, the nonzeros alone are structurally
    /// singular, or b is outside the range of a matrix that has a checked null vector.
    #[error(
        "the matrix is singular by its values, to working precision: unknown {unknown} is not determined{SINGULAR_HINT}"
    )]
    Singular { unknown: usize },

    /// [`Options::allow_singular`](crate::Options::allow_singular) is set, but a right-hand side has no solution.
    #[error(
        "the matrix is singular, of rank {rank}, and right-hand side {col} is inconsistent: it is outside the range"
    )]
    #[non_exhaustive]
    Inconsistent { col: usize, rank: usize },

    /// Only threshold pivoting could go on, and [`Options::stay_on_gpu`](crate::Options::stay_on_gpu) forbids it.
    #[error(
        "this needs threshold pivoting on the CPU, which the options forbid (unknown {unknown} is the least determined)"
    )]
    NeedsCpu { unknown: usize },

    /// Only threshold pivoting could go on, which a [`DistributedSolver`](crate::DistributedSolver) does not have.
    #[error(
        "the matrix is singular or needs threshold pivoting, which only a solver on one rank has \
         (unknown {unknown} is the least determined)"
    )]
    #[non_exhaustive]
    NeedsOneRank { unknown: usize },

    /// One MPI rank failed, or several did in different ways. All ranks get this error, about the first of them.
    #[error("on rank {rank}: {message}")]
    #[non_exhaustive]
    OnRank { rank: usize, kind: ErrorKind, message: String },

    /// The rank is not full, and [`Options::stay_on_gpu`](crate::Options::stay_on_gpu) forbids finding it.
    #[error(
        "the matrix is rank deficient, or nearly so: that needs column pivoting on the CPU, which the options forbid"
    )]
    RankNeedsCpu,

    /// The solution of least norm was asked for, but the independent rows that were chosen do not stand for the others.
    #[error(
        "the rank is about {rank}, but the singular values have no clear gap at its tolerance: set another tolerance"
    )]
    RankUnclear { rank: usize },

    /// The solution overflows, or underflows to zero.
    #[error("the solution for right-hand side {col} is outside the range of the element type")]
    OutOfRange { col: usize },

    /// Refinement did not bring the backward error within the tolerance.
    #[error("the backward error stays at {backward_error:.1e}, above the tolerance of {tolerance:.1e}")]
    #[non_exhaustive]
    Inaccurate { backward_error: f64, tolerance: f64 },

    /// The unknowns outside of those chosen for a [`Schur`](crate::Schur) complement cannot be eliminated.
    #[error("in the interior block, which leaves out the chosen unknowns, {cause}")]
    Interior { cause: Box<Error> },

    /// The first of the enqueued calls that failed, counted from 0 since the last wait.
    #[error("enqueued call {call} failed: {cause}")]
    Enqueued { call: u64, cause: Box<Error> },

    /// An enqueued call met a condition that only a synchronous call can check or recover from.
    #[error("only a synchronous call can go on, since {cause}")]
    #[non_exhaustive]
    Doubtful { cause: &'static str },

    /// An iteration ran out of steps, or stopped making progress.
    #[error("the residual is {residual:.1e} after {steps} steps, above the tolerance of {tolerance:.1e}")]
    #[non_exhaustive]
    NotConverged { steps: usize, residual: f64, tolerance: f64 },

    /// Some instances of a batch failed. The others have their answers.
    #[error("{failed} of the batch's instances failed, first instance {first}: {cause}")]
    Instances { failed: usize, first: usize, cause: Box<Error> },

    /// A CUDA program does not compile. The log is the compiler's.
    #[error("program '{program}' does not compile:\n{log}")]
    #[non_exhaustive]
    Build { program: String, log: String },

    /// The GPU that was asked for, its driver or a CUDA library is missing. Or the GPU cannot be used for now, because
    /// an [adopted](crate::ContextBuilder::adopt) stream is being captured into a CUDA graph.
    #[error("CUDA is not available: {0}")]
    Unavailable(String),

    /// A call into the driver or a CUDA library failed, or a thread could not be started.
    ///
    /// `call` and `cause` are for people to read, and their wording may change. Programs should look at `status`, which
    /// is `None` if the failure is not a status that a library returned.
    #[error("{call} failed: {cause}")]
    #[non_exhaustive]
    Device { call: &'static str, cause: String, status: Option<LibraryStatus> },

    /// The callback of [`Options::progress`](crate::Options::progress) asked to stop, or panicked.
    #[error("the work was cancelled")]
    Cancelled,

    /// There is too little memory.
    ///
    /// Where a solver has an estimate of all its memory, `needed` is that estimate, and `free` includes the part that
    /// the solver already holds. Otherwise both describe the allocation that failed. The host's allocator does not say
    /// how much is free.
    #[error(
        "out of {memory} memory: {needed} bytes are needed{}",
        match (free, memory) {
            (Some(free), _) => format!(", and {free} are free"),
            (None, Memory::Host) => " (under a limit on the address space, fewer threads need less)".into(),
            (None, _) => String::new(),
        }
    )]
    OutOfMemory { memory: Memory, needed: u64, free: Option<u64> },
}

/// The status with which a library's function failed, from [`Error::Device`].
///
/// ```
/// use sparsefront::{Error, Library, LibraryStatus};
///
/// fn is_illegal_address(error: &Error) -> bool {
///     matches!(error, Error::Device { status: Some(LibraryStatus { library: Library::Driver, code: 700, .. }), .. })
/// }
/// # assert!(!is_illegal_address(&Error::Cancelled));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct LibraryStatus {
    /// The library that returned the status.
    pub library: Library,
    /// The status as that library's header numbers it. It is never 0, which means success.
    pub code: i32,
}

/// A library that this crate calls. Each numbers its statuses in its own way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Library {
    /// The CUDA driver, whose status is a `CUresult`.
    Driver,
    /// NVRTC, whose status is an `nvrtcResult`.
    Nvrtc,
    /// cuBLAS, whose status is a `cublasStatus_t`.
    Cublas,
    /// cuSPARSE, whose status is a `cusparseStatus_t`.
    Cusparse,
    /// cuSOLVER, whose status is a `cusolverStatus_t`.
    Cusolver,
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Driver => "the NVIDIA driver",
            Self::Nvrtc => "NVRTC",
            Self::Cublas => "cuBLAS",
            Self::Cusparse => "cuSPARSE",
            Self::Cusolver => "cuSOLVER",
        })
    }
}

/// The memory that ran out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Memory {
    /// The host's.
    Host,
    /// The host's page-locked memory.
    Pinned,
    /// A GPU's.
    Device,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "host",
            Self::Pinned => "pinned host",
            Self::Device => "device",
        })
    }
}

/// The broad cause of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is well formed, but the system could not be solved.
    Numerical,
    /// An argument or a file is at fault.
    Input,
    /// A device, a library or memory failed.
    Resource,
    /// The caller stopped the work.
    Cancelled,
}

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_)
            | Self::Length { .. }
            | Self::TooLarge { .. }
            | Self::BothTriangles { .. }
            | Self::NotSquare { .. }
            | Self::NotFinite { .. }
            | Self::Dense { .. }
            | Self::Format { .. }
            | Self::Saved { .. }
            | Self::Build { .. }
            | Self::Io(_) => ErrorKind::Input,
            Self::NotSymmetric { .. }
            | Self::NotPositiveDefinite { .. }
            | Self::StructurallySingular { .. }
            | Self::Singular { .. }
            | Self::Inconsistent { .. }
            | Self::NeedsCpu { .. }
            | Self::NeedsOneRank { .. }
            | Self::RankNeedsCpu
            | Self::RankUnclear { .. }
            | Self::OutOfRange { .. }
            | Self::Doubtful { .. }
            | Self::NotConverged { .. }
            | Self::Inaccurate { .. } => ErrorKind::Numerical,
            Self::Instances { cause, .. } | Self::Interior { cause } | Self::Enqueued { cause, .. } => cause.kind(),
            Self::Unavailable(_) | Self::Device { .. } | Self::OutOfMemory { .. } => ErrorKind::Resource,
            Self::OnRank { kind, .. } => *kind,
            Self::Cancelled => ErrorKind::Cancelled,
        }
    }

    /// Whether the error says nothing about the input, so that the same work may yet succeed.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self.kind(), ErrorKind::Resource | ErrorKind::Cancelled)
    }

    /// The same error with its rows and columns counted from 1, as files and Fortran count them.
    #[must_use]
    pub fn counted_from_one(mut self) -> Self {
        match &mut self {
            Self::BothTriangles { row, col } | Self::NotFinite { row, col, .. } | Self::NotSymmetric { row, col } => {
                *row += 1;
                *col += 1;
            }
            Self::NotPositiveDefinite { col: index }
            | Self::StructurallySingular { unknown: index }
            | Self::Singular { unknown: index }
            | Self::NeedsCpu { unknown: index }
            | Self::NeedsOneRank { unknown: index }
            | Self::Inconsistent { col: index, .. }
            | Self::OutOfRange { col: index } => *index += 1,
            Self::Dense { first, .. } => first.iter_mut().for_each(|line| *line += 1),
            Self::Instances { first, cause, .. } => (*first, **cause) = (*first + 1, cause.clone().counted_from_one()),
            Self::Interior { cause } | Self::Enqueued { cause, .. } => **cause = cause.clone().counted_from_one(),
            _ => {}
        }
        self
    }

    /// The host's allocator has refused this many elements.
    pub(crate) fn allocation_failed<T>(len: usize) -> Self {
        let needed = (len as u64).saturating_mul(size_of::<T>() as u64);
        Self::OutOfMemory { memory: Memory::Host, needed, free: None }
    }

    /// Fails with [`Error::Length`] unless the two counts agree.
    pub(crate) fn check_length(what: &'static str, expected: usize, found: usize) -> Result<()> {
        if expected == found { Ok(()) } else { Err(Self::Length { what, expected, found }) }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}
