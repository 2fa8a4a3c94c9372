//! Every trait, trait implementation, conversion, alias and constant. Nothing here runs.

use std::fmt::{Debug, Display};
use std::io;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use sparsefront::market::{Field, Format, Matrix};
use sparsefront::runtime::DeviceStatus;
use sparsefront::{
    Analysis, BatchReport, BatchSolver, Buffer, Columns, ColumnsMut, Complex32, Complex64, ContextBuilder, Convergence,
    Counters, CudaKernel, Determinant, Device, DeviceScalar, Element, Engine, Error, ErrorKind, Estimate, GpuInfo,
    Inertia, Krylov, Launch, MAX_SIZE, MatrixType, MatrixView, Memory, MemoryManager, Method, Operation, Options,
    Ordering, Pending, Phase, ProgramCache, Progress, RawHandles, Report, Result, Route, Rungs, Scalar, Schur, Solved,
    Solver, SparseContext, SparseIndex, SparseMatrix, SparseStream, Storable, Symmetry, Triplets,
};

/// Compiles only if the type meets the bounds.
macro_rules! implements {
    ($type:ty: $($bounds:tt)+) => {{
        fn check<X: $($bounds)+>() {}
        check::<$type>();
    }};
}

fn plain_types() {
    implements!(Operation: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    implements!(ContextBuilder: Send + Sync + Clone + Debug + Default);
    implements!(Device: Send + Sync + Clone + Copy + Debug + Display + Default + PartialEq + Eq + FromStr<Err = Error>);
    implements!(GpuInfo: Send + Sync + Clone + Debug + PartialEq + Eq);
    implements!(SparseContext: Send + Sync + Clone + Debug);
    implements!(Counters: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    implements!(CudaKernel: Send + Sync + Clone + Debug);
    implements!(Launch<'_>: Send + Sync + Debug);
    implements!(MemoryManager: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    implements!(ProgramCache: Send + Sync + Debug);
    implements!(RawHandles: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    implements!(SparseStream: Send + Sync + Clone + Debug + PartialEq + Eq);
    implements!(DeviceStatus: Send + Sync + Clone + Debug + PartialEq + Eq);
    implements!(Error: Send + Sync + Clone + Debug + Display + std::error::Error);
    implements!(ErrorKind: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    implements!(Memory: Send + Sync + Clone + Copy + Debug + Display + PartialEq + Eq);
    implements!(Symmetry: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    implements!(Field: Send + Sync + Clone + Copy + Debug + Display + PartialEq + Eq);
    implements!(Format: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    implements!(Matrix: Send + Sync + Clone + Debug + PartialEq);
    implements!(Ordering: Send + Sync + Clone + Debug + Display + Default + PartialEq + Eq);
    implements!(Phase: Send + Sync + Clone + Copy + Debug + Display + PartialEq + Eq);
    implements!(Progress: Send + Sync + Clone + Copy + Debug + PartialEq);
    implements!(Analysis: Send + Sync + Clone + Debug);
    implements!(BatchReport: Send + Sync + Clone + Debug + Default + PartialEq);
    implements!(Inertia: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    implements!(MatrixType: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    implements!(Method: Send + Sync + Clone + Copy + Debug + Display + Default + PartialEq + Eq + FromStr<Err = Error>);
    implements!(Options: Send + Sync + Clone + Debug + Default);
    implements!(Report: Send + Sync + Clone + Debug + Default + PartialEq);
    implements!(Route: Send + Sync + Clone + Copy + Debug + Display + Default + PartialEq + Eq + FromStr<Err = Error>);
    implements!(Rungs: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    implements!(Solved: Send + Sync + Clone + Copy + Debug + Default + PartialEq);
    implements!(Convergence: Send + Sync + Clone + Copy + Debug + PartialEq);
    implements!(Engine: Send + Sync + Clone + Copy + Debug + Display + Default + PartialEq + Eq + FromStr<Err = Error>);
    implements!(Estimate: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
}

fn generic_types<T: Element>() {
    implements!(Buffer<T>: Send + Sync + Debug);
    implements!(Columns<'_, T>: Send + Sync + Clone + Copy + Debug);
    implements!(ColumnsMut<'_, T>: Send + Sync + Debug);
    implements!(SparseMatrix<T>: Send + Sync + Clone + Debug);
    implements!(DeviceScalar<T>: Send + Sync + Debug);
    implements!(Scalar<'_, T>: Send + Sync + Clone + Copy + Debug);
    implements!(MatrixView<'_, T>: Send + Sync + Clone + Copy + Debug);
    implements!(Triplets<T>: Send + Sync + Clone + Debug + PartialEq);
    implements!(BatchSolver<T>: Send + Sync + Debug);
    implements!(Determinant<T>: Send + Sync + Clone + Copy + Debug + PartialEq);
    implements!(Solver<T>: Send + Sync + Debug);
    implements!(Krylov<T>: Send + Sync + Debug);
    implements!(Pending<'_, T>: Send + Sync + Debug);
    implements!(Schur<T>: Send + Sync + Debug);
}

fn storage_types<T: Storable>() {
    implements!(Buffer<T>: Send + Sync + Debug);
    implements!(DeviceScalar<T>: Send + Sync);
    implements!(Scalar<'_, T>: Send + Sync + Clone + Copy);
}

/// The compiler derives these from private fields. If a new field takes one away, an empty `impl` gives it back.
fn pinning_and_unwinding() {
    implements!(Operation: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Buffer<f64>: Unpin);
    implements!(Columns<'_, f64>: Unpin);
    implements!(ColumnsMut<'_, f64>: Unpin);
    implements!(ContextBuilder: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Device: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(GpuInfo: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(SparseContext: Unpin);
    implements!(SparseMatrix<f64>: Unpin);
    implements!(Counters: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(CudaKernel: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Launch<'_>: Unpin);
    implements!(MemoryManager: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(ProgramCache: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(RawHandles: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(SparseStream: Unpin);
    implements!(DeviceStatus: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(DeviceScalar<f64>: Unpin);
    implements!(Scalar<'_, f64>: Unpin);
    implements!(Error: Unpin);
    implements!(ErrorKind: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Memory: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(MatrixView<'_, f64>: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Symmetry: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Triplets<f64>: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Field: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Format: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Matrix: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Ordering: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Phase: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Progress: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Analysis: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(BatchReport: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(BatchSolver<f64>: Unpin);
    implements!(Determinant<f64>: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Inertia: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(MatrixType: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Method: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Options: Unpin);
    implements!(Report: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Route: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Rungs: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Solved: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Solver<f64>: Unpin);
    implements!(Convergence: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Engine: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Estimate: Unpin + UnwindSafe + RefUnwindSafe);
    implements!(Krylov<f64>: Unpin);
    implements!(Pending<'_, f64>: Unpin);
    implements!(Schur<f64>: Unpin);
}

/// A caller's own type can hold these without repeating a bound on `T`.
struct Unbounded<'a, T>(
    Buffer<T>,
    Columns<'a, T>,
    ColumnsMut<'a, T>,
    SparseMatrix<T>,
    DeviceScalar<T>,
    Scalar<'a, T>,
    MatrixView<'a, T>,
    Triplets<T>,
    BatchSolver<T>,
    Determinant<T>,
    Solver<T>,
    Krylov<T>,
    Schur<T>,
);

/// What the documentation of `Element` promises to generic code.
fn element<T: Element>(value: T) -> (bool, f64, T) {
    implements!(T: Copy + Default + Debug + PartialEq + Send + Sync + bytemuck::Pod + Storable);
    let value: Complex64 = (value + value * value - value).to_complex();
    (T::IS_COMPLEX, T::EPSILON, T::from_complex(value))
}

fn implementors() {
    implements!(f32: Element + Storable);
    implements!(f64: Element + Storable);
    implements!(Complex32: Element + Storable);
    implements!(Complex64: Element + Storable);
    implements!(usize: SparseIndex + Storable);
    implements!(u32: SparseIndex + Storable);
    implements!(i32: SparseIndex + Storable);
    implements!(i64: SparseIndex + Storable);
    implements!(u64: Storable);
}

fn into_columns<'a, T: Element, const N: usize>(
    slice: &'a [T],
    array: &'a [T; N],
    vector: &'a Vec<T>,
    buffer: &'a Buffer<T>,
) -> [Columns<'a, T>; 4] {
    [Columns::from(slice), Columns::from(array), Columns::from(vector), Columns::from(buffer)]
}

fn into_columns_mut<'a, T: Element, const N: usize>(
    slice: &'a mut [T],
    array: &'a mut [T; N],
    vector: &'a mut Vec<T>,
    buffer: &'a mut Buffer<T>,
) -> [ColumnsMut<'a, T>; 4] {
    [ColumnsMut::from(slice), ColumnsMut::from(array), ColumnsMut::from(vector), ColumnsMut::from(buffer)]
}

fn into_scalar<'a, T: Storable>(value: T, scalar: &'a DeviceScalar<T>) -> [Scalar<'a, T>; 2] {
    [Scalar::from(value), Scalar::from(scalar)]
}

fn into_view<'a, T: Element>(triplets: &'a Triplets<T>, view: &MatrixView<'a, T>) -> [MatrixView<'a, T>; 2] {
    [MatrixView::from(triplets), MatrixView::from(view)]
}

fn into_error(error: io::Error) -> Error {
    Error::from(error)
}

/// A view that borrows for long can stand for one that borrows for less.
fn covariance<'long: 'short, 'short, T: Element>(
    views: (Columns<'long, T>, ColumnsMut<'long, T>, MatrixView<'long, T>, Scalar<'long, T>),
) -> (Columns<'short, T>, ColumnsMut<'short, T>, MatrixView<'short, T>, Scalar<'short, T>) {
    views
}

fn result_alias<T, E>(
    results: (Result<T>, Result<T, E>),
) -> (std::result::Result<T, Error>, std::result::Result<T, E>) {
    results
}

fn complex_types(values: (Complex32, Complex64)) -> (num_complex::Complex<f32>, num_complex::Complex<f64>) {
    values
}

const CONSTANTS: (usize, bool, f64) = (MAX_SIZE, <f64 as Element>::IS_COMPLEX, <f64 as Element>::EPSILON);
