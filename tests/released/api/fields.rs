//! Every public field and enum variant, with its type. Nothing here runs.
//!
//! What was released without `#[non_exhaustive]` is built by a literal, or matched without `..` or `_`, so it cannot
//! grow. Everything else can.

use std::ffi::c_void;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use sparsefront::market::{Field, Matrix};
use sparsefront::runtime::DeviceStatus;
use sparsefront::{
    BatchReport, Complex64, Convergence, Counters, Determinant, Device, DeviceScalar, Engine, Error, ErrorKind,
    Estimate, GpuInfo, Inertia, MatrixType, Memory, Method, Operation, Ordering, Phase, Progress, RawHandles, Report,
    Route, Rungs, Scalar, Solved, Symmetry, Triplets,
};

fn has_type<T>(_: T) {}

fn operation(this: Operation) {
    match this {
        Operation::Plain | Operation::Transpose | Operation::Adjoint => {}
        _ => {}
    }
}

fn device(this: Device) {
    match this {
        Device::Auto | Device::Cpu => {}
        Device::Cuda(value) => has_type::<usize>(value),
        _ => {}
    }
}

fn gpu_info(this: GpuInfo) {
    let _: usize = this.ordinal;
    let _: String = this.name;
    let _: u64 = this.memory_bytes;
    let _: (u32, u32) = this.capability;
    let _: u32 = this.multiprocessors;
}

fn counters(this: Counters) {
    let _: u64 = this.uploads;
    let _: u64 = this.uploaded_bytes;
    let _: u64 = this.downloads;
    let _: u64 = this.downloaded_bytes;
    let _: u64 = this.synchronizations;
}

fn raw_handles(this: RawHandles) {
    let _: *mut c_void = this.context;
    let _: *mut c_void = this.stream;
}

fn device_status(this: DeviceStatus) {
    let _: Device = this.device;
    let _: Option<GpuInfo> = this.info;
    let _: Option<String> = this.obstacle;
}

fn scalar<'a, T>(this: Scalar<'a, T>) {
    match this {
        Scalar::Host(value) => has_type::<T>(value),
        Scalar::Device(value) => has_type::<&'a DeviceScalar<T>>(value),
        _ => {}
    }
}

fn error(this: Error) {
    match this {
        Error::RankNeedsCpu | Error::Cancelled => {}
        Error::Invalid(value) => has_type::<String>(value),
        Error::Length { what, expected, found } => has_type::<(&'static str, usize, usize)>((what, expected, found)),
        Error::TooLarge { what, size, limit } => has_type::<(&'static str, u64, u64)>((what, size, limit)),
        Error::BothTriangles { row, col } => has_type::<(usize, usize)>((row, col)),
        Error::NotSquare { rows, cols } => has_type::<(usize, usize)>((rows, cols)),
        Error::NotFinite { operand, row, col } => has_type::<(&'static str, usize, usize)>((operand, row, col)),
        Error::Dense { lines, count, first, longest, .. } => {
            has_type::<(&'static str, usize, Vec<usize>, usize)>((lines, count, first, longest))
        }
        Error::Format { line, cause, .. } => has_type::<(u64, String)>((line, cause)),
        Error::Io(value) => has_type::<Arc<io::Error>>(value),
        Error::NotSymmetric { row, col } => has_type::<(usize, usize)>((row, col)),
        Error::NotPositiveDefinite { col } => has_type::<usize>(col),
        Error::StructurallySingular { unknown } => has_type::<usize>(unknown),
        Error::Singular { unknown } => has_type::<usize>(unknown),
        Error::NeedsCpu { unknown } => has_type::<usize>(unknown),
        Error::RankUnclear { rank } => has_type::<usize>(rank),
        Error::OutOfRange { col } => has_type::<usize>(col),
        Error::Inaccurate { backward_error, tolerance, .. } => has_type::<(f64, f64)>((backward_error, tolerance)),
        Error::Interior { cause } => has_type::<Box<Error>>(cause),
        Error::Enqueued { call, cause } => has_type::<(u64, Box<Error>)>((call, cause)),
        Error::Doubtful { cause, .. } => has_type::<&'static str>(cause),
        Error::NotConverged { steps, residual, tolerance, .. } => {
            has_type::<(usize, f64, f64)>((steps, residual, tolerance))
        }
        Error::Instances { failed, first, cause } => has_type::<(usize, usize, Box<Error>)>((failed, first, cause)),
        Error::Build { program, log, .. } => has_type::<(String, String)>((program, log)),
        Error::Unavailable(value) => has_type::<String>(value),
        Error::Device { call, cause, .. } => has_type::<(&'static str, String)>((call, cause)),
        Error::OutOfMemory { memory, needed, free } => has_type::<(Memory, u64, Option<u64>)>((memory, needed, free)),
        _ => {}
    }
}

fn error_kind(this: ErrorKind) {
    match this {
        ErrorKind::Numerical | ErrorKind::Input | ErrorKind::Resource | ErrorKind::Cancelled => {}
        _ => {}
    }
}

fn memory(this: Memory) {
    match this {
        Memory::Host | Memory::Pinned | Memory::Device => {}
        _ => {}
    }
}

fn symmetry(this: Symmetry) {
    match this {
        Symmetry::Symmetric | Symmetry::Hermitian | Symmetry::SkewSymmetric => {}
        _ => {}
    }
}

fn triplets<T>(this: Triplets<T>) {
    let _: usize = this.rows;
    let _: usize = this.cols;
    let _: Vec<u32> = this.row_indices;
    let _: Vec<u32> = this.col_indices;
    let _: Vec<T> = this.values;
    let _: Option<Symmetry> = this.symmetry;
}

fn field(this: Field) {
    match this {
        Field::Real | Field::Integer | Field::Complex | Field::Pattern => {}
        _ => {}
    }
}

fn matrix(this: Matrix) {
    match this {
        Matrix::Real(value) => has_type::<Triplets<f64>>(value),
        Matrix::Complex(value) => has_type::<Triplets<Complex64>>(value),
    }
}

fn ordering(this: Ordering) {
    match this {
        Ordering::Auto | Ordering::MinimumDegree | Ordering::NestedDissection | Ordering::Natural => {}
        Ordering::Given(value) => has_type::<Vec<usize>>(value),
        _ => {}
    }
}

fn phase(this: Phase) {
    match this {
        Phase::Matching
        | Phase::Ordering
        | Phase::Planning
        | Phase::Factorizing
        | Phase::Solving
        | Phase::Iterating => {}
        _ => {}
    }
}

fn progress(this: Progress) {
    let _: Phase = this.phase;
    let _: f64 = this.share;
}

fn batch_report(this: BatchReport) {
    let _: Device = this.device;
    let _: Option<String> = this.moved_to_cpu;
    let _: usize = this.instances;
    let _: usize = this.chunks;
    let _: u64 = this.factor_entries;
    let _: u64 = this.memory_bytes;
    let _: u64 = this.analyses;
    let _: Duration = this.analyse_time;
    let _: Duration = this.factorize_time;
    let _: Duration = this.solve_time;
}

fn determinant<T>(sign: T, log_modulus: f64) -> Determinant<T> {
    Determinant { sign, log_modulus }
}

fn inertia(positive: usize, negative: usize, zero: usize) -> Inertia {
    Inertia { positive, negative, zero }
}

fn matrix_type(this: MatrixType) {
    match this {
        MatrixType::Unknown
        | MatrixType::General
        | MatrixType::Symmetric
        | MatrixType::Hermitian
        | MatrixType::PositiveDefinite => {}
        _ => {}
    }
}

fn method(this: Method) {
    match this {
        Method::Auto | Method::Cholesky | Method::Ldl | Method::Lu | Method::Qr => {}
        _ => {}
    }
}

fn report(this: Report) {
    let _: Method = this.method;
    let _: Route = this.route;
    let _: Engine = this.engine;
    let _: Device = this.device;
    let _: Option<String> = this.moved_to_cpu;
    let _: bool = this.mixed_precision;
    let _: u64 = this.factor_entries;
    let _: u64 = this.memory_bytes;
    let _: u64 = this.analyses;
    let _: u64 = this.factorizations;
    let _: u64 = this.pivot_searches;
    let _: Duration = this.analyse_time;
    let _: Duration = this.factorize_time;
    let _: Duration = this.solve_time;
    let _: Option<f64> = this.backward_error;
    let _: Option<f64> = this.normwise_backward_error;
    let _: Option<usize> = this.rank;
    let _: Option<f64> = this.residual_norm;
    let _: u32 = this.refinement_steps;
    let _: Option<usize> = this.near_singular;
    let _: Rungs = this.rungs;
}

fn route(this: Route) {
    match this {
        Route::Auto | Route::Fronts | Route::LeftLooking => {}
        _ => {}
    }
}

fn rungs(this: Rungs) {
    let _: bool = this.scaling;
    let _: bool = this.matching;
    let _: bool = this.perturbation;
    let _: bool = this.refinement;
    let _: bool = this.double_precision;
    let _: bool = this.fgmres;
    let _: bool = this.rematching;
    let _: bool = this.threshold_pivoting;
    let _: bool = this.column_pivoting;
}

fn solved(this: Solved) {
    let _: Option<f64> = this.backward_error;
    let _: Option<f64> = this.normwise_backward_error;
    let _: u32 = this.refinement_steps;
    let _: Option<usize> = this.near_singular;
    let _: Option<usize> = this.sequence;
}

fn convergence(this: Convergence) {
    let _: usize = this.steps;
    let _: f64 = this.residual;
}

fn engine(this: Engine) {
    match this {
        Engine::Native | Engine::Cusolver => {}
        _ => {}
    }
}

fn estimate(this: Estimate) {
    let _: Method = this.method;
    let _: Route = this.route;
    let _: u64 = this.factor_entries;
    let _: u64 = this.cpu_bytes;
    let _: u64 = this.gpu_bytes;
    let _: u64 = this.gpu_host_bytes;
}
