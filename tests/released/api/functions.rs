//! The signature of every function and method. Nothing here runs.
//!
//! Each function has the released signature and passes its arguments on, so it compiles only while the library accepts
//! all that it accepted, and returns the same type. The methods of a type are in a module named after it.

use std::ffi::c_void;
use std::io::{Read, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use sparsefront::cudarc::driver::CudaStream;
use sparsefront::market::{Field, Format, Matrix};
use sparsefront::runtime::DeviceStatus;
use sparsefront::{
    Analysis, BatchReport, BatchSolver, Buffer, Columns, ColumnsMut, ContextBuilder, Convergence, Counters, CudaKernel,
    Determinant, Device, DeviceScalar, Element, Engine, Error, ErrorKind, Estimate, GpuInfo, Inertia, Krylov, Launch,
    MatrixType, MatrixView, MemoryManager, Method, Operation, Options, Ordering, Pending, ProgramCache, Progress,
    RawHandles, Report, Result, Route, Rungs, Scalar, Schur, Solved, Solver, SparseContext, SparseIndex, SparseMatrix,
    SparseStream, Storable, Symmetry, Triplets,
};
use sparsefront::{market, model, runtime};

fn gpus() -> Result<Vec<GpuInfo>> {
    sparsefront::gpus()
}

fn runtime_devices() -> Vec<DeviceStatus> {
    runtime::devices()
}

fn runtime_disable_gpu(ordinal: usize) {
    runtime::disable_gpu(ordinal)
}

fn runtime_enable_gpu(ordinal: usize) {
    runtime::enable_gpu(ordinal)
}

fn runtime_force(device: Device) {
    runtime::force(device)
}

fn market_read_columns(path: impl AsRef<Path>, rows: usize) -> Result<Matrix> {
    market::read_columns(path, rows)
}

fn market_read_columns_from(source: impl Read, rows: usize) -> Result<Matrix> {
    market::read_columns_from(source, rows)
}

fn market_read(path: impl AsRef<Path>) -> Result<Matrix> {
    market::read(path)
}

fn market_read_from(source: impl Read) -> Result<Matrix> {
    market::read_from(source)
}

fn market_read_with_field(path: impl AsRef<Path>) -> Result<(Matrix, Field)> {
    market::read_with_field(path)
}

fn market_write<T: Element>(path: impl AsRef<Path>, matrix: &Triplets<T>) -> Result<()> {
    market::write::<T>(path, matrix)
}

fn market_write_dense<T: Element>(path: impl AsRef<Path>, rows: usize, cols: usize, values: &[T]) -> Result<()> {
    market::write_dense::<T>(path, rows, cols, values)
}

fn model_poisson2d(k: usize) -> Result<Triplets<f64>> {
    model::poisson2d(k)
}

fn model_poisson3d(k: usize) -> Result<Triplets<f64>> {
    model::poisson3d(k)
}

fn model_elasticity(k: usize) -> Result<Triplets<f64>> {
    model::elasticity(k)
}

fn model_generate(name: &str) -> Result<Matrix> {
    model::generate(name)
}

mod buffer {
    use super::*;

    fn len<T: Storable>(this: &Buffer<T>) -> usize {
        this.len()
    }

    fn is_empty<T: Storable>(this: &Buffer<T>) -> bool {
        this.is_empty()
    }

    fn is_on_host<T: Storable>(this: &Buffer<T>) -> bool {
        this.is_on_host()
    }

    fn is_on_gpu<T: Storable>(this: &Buffer<T>) -> bool {
        this.is_on_gpu()
    }

    fn as_slice<T: Storable>(this: &Buffer<T>) -> Result<&[T]> {
        this.as_slice()
    }

    fn as_mut_slice<T: Storable>(this: &mut Buffer<T>) -> Result<&mut [T]> {
        this.as_mut_slice()
    }

    fn write<T: Storable>(this: &mut Buffer<T>, values: &[T]) -> Result<()> {
        this.write(values)
    }

    fn to_vec<T: Storable>(this: &Buffer<T>) -> Result<Vec<T>> {
        this.to_vec()
    }

    fn copy_from<T: Storable>(this: &mut Buffer<T>, from: &Buffer<T>) -> Result<()> {
        this.copy_from(from)
    }

    fn resize<T: Storable>(this: &mut Buffer<T>, len: usize) -> Result<()> {
        this.resize(len)
    }

    fn pin<T: Storable>(this: &mut Buffer<T>) -> Result<()> {
        this.pin()
    }

    fn device_address<T: Storable>(this: &Buffer<T>) -> Result<Option<u64>> {
        this.device_address()
    }

    fn device_address_mut<T: Storable>(this: &mut Buffer<T>) -> Result<Option<u64>> {
        this.device_address_mut()
    }
}

mod columns {
    use super::*;

    fn new<'a, T: Element>(array: impl Into<Columns<'a, T>>, rows: usize, cols: usize) -> Columns<'a, T> {
        Columns::<T>::new(array, rows, cols)
    }

    fn with_stride<'a, T: Element>(this: Columns<'a, T>, stride: usize) -> Columns<'a, T> {
        this.with_stride(stride)
    }
}

mod columns_mut {
    use super::*;

    fn new<'a, T: Element>(array: impl Into<ColumnsMut<'a, T>>, rows: usize, cols: usize) -> ColumnsMut<'a, T> {
        ColumnsMut::<T>::new(array, rows, cols)
    }

    fn with_stride<'a, T: Element>(this: ColumnsMut<'a, T>, stride: usize) -> ColumnsMut<'a, T> {
        this.with_stride(stride)
    }
}

mod context_builder {
    use super::*;

    fn device(this: ContextBuilder, device: Device) -> ContextBuilder {
        this.device(device)
    }

    fn adopt(this: ContextBuilder, stream: &Arc<CudaStream>) -> ContextBuilder {
        this.adopt(stream)
    }

    unsafe fn adopt_raw(this: ContextBuilder, context: *mut c_void, stream: *mut c_void) -> ContextBuilder {
        // SAFETY: the caller's promise.
        unsafe { this.adopt_raw(context, stream) }
    }

    fn threads(this: ContextBuilder, threads: usize) -> ContextBuilder {
        this.threads(threads)
    }

    fn build(this: ContextBuilder) -> Result<SparseContext> {
        this.build()
    }
}

mod sparse_context {
    use super::*;

    fn buffer<T: Storable>(this: &SparseContext, values: &[T]) -> Result<Buffer<T>> {
        this.buffer::<T>(values)
    }

    fn zeros<T: Storable>(this: &SparseContext, len: usize) -> Buffer<T> {
        this.zeros::<T>(len)
    }

    unsafe fn wrap_device<T: Storable>(this: &SparseContext, address: u64, len: usize) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise.
        unsafe { this.wrap_device::<T>(address, len) }
    }

    unsafe fn wrap_host<T: Storable>(this: &SparseContext, values: NonNull<[T]>) -> Buffer<T> {
        // SAFETY: the caller's promise.
        unsafe { this.wrap_host::<T>(values) }
    }

    fn new() -> Result<SparseContext> {
        SparseContext::new()
    }

    fn builder() -> ContextBuilder {
        SparseContext::builder()
    }

    fn device(this: &SparseContext) -> Device {
        this.device()
    }

    fn upload<'a, T: Element>(this: &SparseContext, matrix: impl Into<MatrixView<'a, T>>) -> Result<SparseMatrix<T>> {
        this.upload::<T>(matrix)
    }

    fn new_stream(this: &SparseContext) -> Result<SparseStream> {
        this.new_stream()
    }

    fn stream(this: &SparseContext) -> SparseStream {
        this.stream()
    }

    fn set_stream(this: &mut SparseContext, stream: &SparseStream) -> Result<()> {
        this.set_stream(stream)
    }

    fn synchronize(this: &SparseContext) -> Result<()> {
        this.synchronize()
    }

    fn raw_handles(this: &SparseContext) -> Option<RawHandles> {
        this.raw_handles()
    }

    fn programs(this: &SparseContext) -> Result<&ProgramCache> {
        this.programs()
    }

    fn counters(this: &SparseContext) -> Counters {
        this.counters()
    }

    fn launch<'a>(this: &'a SparseContext, kernel: &'a CudaKernel) -> Launch<'a> {
        this.launch(kernel)
    }

    fn scalar<T: Storable>(this: &SparseContext) -> DeviceScalar<T> {
        this.scalar::<T>()
    }

    fn dot<T: Element>(this: &SparseContext, x: &Buffer<T>, y: &Buffer<T>, result: &mut DeviceScalar<T>) -> Result<()> {
        this.dot::<T>(x, y, result)
    }

    fn norm<T: Element>(this: &SparseContext, x: &Buffer<T>, result: &mut DeviceScalar<T>) -> Result<()> {
        this.norm::<T>(x, result)
    }

    fn axpy<'a, T: Element>(
        this: &SparseContext,
        alpha: impl Into<Scalar<'a, T>>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<()> {
        this.axpy::<T>(alpha, x, y)
    }

    fn scale<'a, T: Element>(this: &SparseContext, alpha: impl Into<Scalar<'a, T>>, x: &mut Buffer<T>) -> Result<()> {
        this.scale::<T>(alpha, x)
    }

    fn divide<'a, T: Element>(
        this: &SparseContext,
        dividend: impl Into<Scalar<'a, T>>,
        divisor: impl Into<Scalar<'a, T>>,
        result: &mut DeviceScalar<T>,
    ) -> Result<()> {
        this.divide::<T>(dividend, divisor, result)
    }

    fn negate<'a, T: Element>(
        this: &SparseContext,
        value: impl Into<Scalar<'a, T>>,
        result: &mut DeviceScalar<T>,
    ) -> Result<()> {
        this.negate::<T>(value, result)
    }

    fn multiply<'a, T: Element>(
        this: &SparseContext,
        alpha: impl Into<Scalar<'a, T>>,
        a: &SparseMatrix<T>,
        operation: Operation,
        x: impl Into<Columns<'a, T>>,
        beta: impl Into<Scalar<'a, T>>,
        y: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.multiply::<T>(alpha, a, operation, x, beta, y)
    }
}

mod sparse_matrix {
    use super::*;

    fn rows<T: Element>(this: &SparseMatrix<T>) -> usize {
        this.rows()
    }

    fn cols<T: Element>(this: &SparseMatrix<T>) -> usize {
        this.cols()
    }

    fn entries<T: Element>(this: &SparseMatrix<T>) -> usize {
        this.entries()
    }

    fn multiply<T: Element>(this: &SparseMatrix<T>, x: &[T]) -> Result<Vec<T>> {
        this.multiply(x)
    }

    fn set_values<'a, T: Element>(this: &mut SparseMatrix<T>, values: impl Into<Columns<'a, T>>) -> Result<()> {
        this.set_values(values)
    }
}

mod counters {
    use super::*;

    fn since(this: Counters, earlier: Counters) -> Counters {
        this.since(earlier)
    }
}

mod launch {
    use super::*;

    fn value<'a, T: Storable>(this: Launch<'a>, value: T) -> Launch<'a> {
        this.value::<T>(value)
    }

    fn read<'a, T: Storable>(this: Launch<'a>, buffer: &'a Buffer<T>) -> Launch<'a> {
        this.read::<T>(buffer)
    }

    fn write<'a, T: Storable>(this: Launch<'a>, buffer: &'a mut Buffer<T>) -> Launch<'a> {
        this.write::<T>(buffer)
    }

    fn scalar<'a, T: Storable>(this: Launch<'a>, scalar: impl Into<Scalar<'a, T>>) -> Launch<'a> {
        this.scalar::<T>(scalar)
    }

    fn write_scalar<'a, T: Storable>(this: Launch<'a>, scalar: &'a mut DeviceScalar<T>) -> Launch<'a> {
        this.write_scalar::<T>(scalar)
    }

    fn shared_memory<'a>(this: Launch<'a>, bytes: u32) -> Launch<'a> {
        this.shared_memory(bytes)
    }

    unsafe fn enqueue<'a>(this: Launch<'a>, blocks: [u32; 3], threads: [u32; 3]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { this.enqueue(blocks, threads) }
    }
}

mod memory_manager {
    use super::*;

    fn of_gpu(ordinal: usize) -> MemoryManager {
        MemoryManager::of_gpu(ordinal)
    }

    fn used(this: MemoryManager) -> u64 {
        this.used()
    }

    fn peak(this: MemoryManager) -> u64 {
        this.peak()
    }

    fn reset_peak(this: MemoryManager) {
        this.reset_peak()
    }

    fn limit(this: MemoryManager) -> Option<u64> {
        this.limit()
    }

    fn set_limit(this: MemoryManager, bytes: Option<u64>) {
        this.set_limit(bytes)
    }
}

mod program_cache {
    use super::*;

    fn add(this: &ProgramCache, name: &str, text: &str, options: &[&str]) -> Result<()> {
        this.add(name, text, options)
    }

    fn kernel(this: &ProgramCache, program: &str, kernel: &str) -> Result<CudaKernel> {
        this.kernel(program, kernel)
    }

    fn remove(this: &ProgramCache, name: &str) -> bool {
        this.remove(name)
    }

    fn names(this: &ProgramCache) -> Vec<String> {
        this.names()
    }
}

mod device_scalar {
    use super::*;

    fn get<T: Storable>(this: &DeviceScalar<T>) -> Result<T> {
        this.get()
    }

    fn set<T: Storable>(this: &mut DeviceScalar<T>, value: T) -> Result<()> {
        this.set(value)
    }
}

mod scalar {
    use super::*;

    fn get<T: Storable>(this: Scalar<'_, T>) -> Result<T> {
        this.get()
    }
}

mod error {
    use super::*;

    fn kind(this: &Error) -> ErrorKind {
        this.kind()
    }

    fn counted_from_one(this: Error) -> Error {
        this.counted_from_one()
    }
}

mod matrix_view {
    use super::*;

    fn csr_buffers<'a, T: Element, O: SparseIndex + Storable, I: SparseIndex + Storable>(
        rows: usize,
        cols: usize,
        offsets: &'a Buffer<O>,
        col_indices: &'a Buffer<I>,
        values: &'a Buffer<T>,
    ) -> Result<MatrixView<'a, T>> {
        MatrixView::<T>::csr_buffers::<O, I>(rows, cols, offsets, col_indices, values)
    }

    fn csc_buffers<'a, T: Element, O: SparseIndex + Storable, I: SparseIndex + Storable>(
        rows: usize,
        cols: usize,
        offsets: &'a Buffer<O>,
        row_indices: &'a Buffer<I>,
        values: &'a Buffer<T>,
    ) -> Result<MatrixView<'a, T>> {
        MatrixView::<T>::csc_buffers::<O, I>(rows, cols, offsets, row_indices, values)
    }

    fn csr<'a, T: Element, O: SparseIndex, I: SparseIndex>(
        rows: usize,
        cols: usize,
        offsets: &'a [O],
        col_indices: &'a [I],
        values: &'a [T],
    ) -> MatrixView<'a, T> {
        MatrixView::<T>::csr::<O, I>(rows, cols, offsets, col_indices, values)
    }

    fn csc<'a, T: Element, O: SparseIndex, I: SparseIndex>(
        rows: usize,
        cols: usize,
        offsets: &'a [O],
        row_indices: &'a [I],
        values: &'a [T],
    ) -> MatrixView<'a, T> {
        MatrixView::<T>::csc::<O, I>(rows, cols, offsets, row_indices, values)
    }

    fn triplets<'a, T: Element, I: SparseIndex>(
        rows: usize,
        cols: usize,
        row_indices: &'a [I],
        col_indices: &'a [I],
        values: &'a [T],
    ) -> MatrixView<'a, T> {
        MatrixView::<T>::triplets::<I>(rows, cols, row_indices, col_indices, values)
    }

    fn triangle<'a, T: Element>(this: MatrixView<'a, T>, symmetry: Symmetry) -> MatrixView<'a, T> {
        this.triangle(symmetry)
    }
}

mod triplets {
    use super::*;

    fn to_dense<T: Element>(this: &Triplets<T>) -> Result<Vec<T>> {
        this.to_dense()
    }

    fn new<T: Element>(rows: usize, cols: usize) -> Triplets<T> {
        Triplets::<T>::new(rows, cols)
    }

    fn push<T: Element>(this: &mut Triplets<T>, row: usize, col: usize, value: T) {
        this.push(row, col, value)
    }

    fn iter<T: Element>(this: &Triplets<T>) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        this.iter()
    }

    fn cast<T: Element, U: Element>(this: Triplets<T>) -> Triplets<U> {
        this.cast::<U>()
    }
}

mod format {
    use super::*;

    fn new() -> Format {
        Format::new()
    }

    fn field(this: Format, field: Field) -> Format {
        this.field(field)
    }

    fn symmetry(this: Format, symmetry: Symmetry) -> Format {
        this.symmetry(symmetry)
    }

    fn write<T: Element>(this: Format, path: impl AsRef<Path>, matrix: &Triplets<T>) -> Result<()> {
        this.write::<T>(path, matrix)
    }

    fn write_dense<T: Element>(
        this: Format,
        path: impl AsRef<Path>,
        rows: usize,
        cols: usize,
        values: &[T],
    ) -> Result<()> {
        this.write_dense::<T>(path, rows, cols, values)
    }

    fn write_to<T: Element>(this: Format, sink: impl Write, matrix: &Triplets<T>) -> Result<()> {
        this.write_to::<T>(sink, matrix)
    }

    fn write_dense_to<T: Element>(
        this: Format,
        sink: impl Write,
        rows: usize,
        cols: usize,
        values: &[T],
    ) -> Result<()> {
        this.write_dense_to::<T>(sink, rows, cols, values)
    }
}

mod matrix {
    use super::*;

    fn rows(this: &Matrix) -> usize {
        this.rows()
    }

    fn cols(this: &Matrix) -> usize {
        this.cols()
    }

    fn into_triplets<T: Element>(this: Matrix) -> Result<Triplets<T>> {
        this.into_triplets::<T>()
    }
}

mod analysis {
    use super::*;

    fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, ordering: &Ordering) -> Result<Analysis> {
        Analysis::new::<T>(context, a, ordering)
    }

    fn ordering(this: &Analysis) -> &Ordering {
        this.ordering()
    }

    fn permutation(this: &Analysis) -> Vec<usize> {
        this.permutation()
    }

    fn row_permutation(this: &Analysis) -> Vec<usize> {
        this.row_permutation()
    }

    fn factor_entries(this: &Analysis) -> u64 {
        this.factor_entries()
    }

    fn flops(this: &Analysis) -> f64 {
        this.flops()
    }
}

mod batch_solver {
    use super::*;

    fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>) -> Result<BatchSolver<T>> {
        BatchSolver::<T>::new(context, a)
    }

    fn with_options<T: Element>(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        options: Options,
    ) -> Result<BatchSolver<T>> {
        BatchSolver::<T>::with_options(context, a, options)
    }

    fn refactor<'a, T: Element>(this: &mut BatchSolver<T>, values: impl Into<Columns<'a, T>>) -> Result<()> {
        this.refactor(values)
    }

    fn solve<'a, T: Element>(this: &mut BatchSolver<T>, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        this.solve(b)
    }

    fn solve_into<'a, T: Element>(
        this: &mut BatchSolver<T>,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.solve_into(b, x)
    }

    fn results<T: Element>(this: &BatchSolver<T>) -> &[Result<Solved>] {
        this.results()
    }

    fn report<T: Element>(this: &BatchSolver<T>) -> &BatchReport {
        this.report()
    }
}

mod options {
    use super::*;

    fn new() -> Options {
        Options::new()
    }

    fn method(this: Options, method: Method) -> Options {
        this.method(method)
    }

    fn route(this: Options, route: Route) -> Options {
        this.route(route)
    }

    fn engine(this: Options, engine: Engine) -> Options {
        this.engine(engine)
    }

    fn rank_tolerance(this: Options, tolerance: f64) -> Options {
        this.rank_tolerance(tolerance)
    }

    fn matrix_type(this: Options, matrix_type: MatrixType) -> Options {
        this.matrix_type(matrix_type)
    }

    fn stay_on_gpu(this: Options, stay_on_gpu: bool) -> Options {
        this.stay_on_gpu(stay_on_gpu)
    }

    fn ordering(this: Options, ordering: Ordering) -> Options {
        this.ordering(ordering)
    }

    fn analysis(this: Options, analysis: &Analysis) -> Options {
        this.analysis(analysis)
    }

    fn tolerance(this: Options, tolerance: f64) -> Options {
        this.tolerance(tolerance)
    }

    fn refine_above(this: Options, backward_error: f64) -> Options {
        this.refine_above(backward_error)
    }

    fn mixed_precision(this: Options, mixed: bool) -> Options {
        this.mixed_precision(mixed)
    }

    fn progress(this: Options, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Options {
        this.progress(callback)
    }

    fn check(this: Options, check: bool) -> Options {
        this.check(check)
    }
}

mod rungs {
    use super::*;

    fn names(this: &Rungs) -> impl Iterator<Item = &'static str> + use<> {
        this.names()
    }
}

mod solver {
    use super::*;

    fn enqueue_refactor<'a, T: Element>(
        this: &mut Solver<T>,
        values: impl Into<Columns<'a, T>>,
    ) -> Result<Pending<'_, T>> {
        this.enqueue_refactor(values)
    }

    fn enqueue_solve<'a, T: Element>(
        this: &mut Solver<T>,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
        max_steps: u32,
    ) -> Result<Pending<'_, T>> {
        this.enqueue_solve(b, x, max_steps)
    }

    fn wait<T: Element>(this: &mut Solver<T>) -> Result<()> {
        this.wait()
    }

    fn estimate<T: Element>(this: &mut Solver<T>, right_hand_sides: usize) -> Result<Estimate> {
        this.estimate(right_hand_sides)
    }

    fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>) -> Result<Solver<T>> {
        Solver::<T>::new(context, a)
    }

    fn with_options<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, options: Options) -> Result<Solver<T>> {
        Solver::<T>::with_options(context, a, options)
    }

    fn analyse<T: Element>(this: &mut Solver<T>) -> Result<Analysis> {
        this.analyse()
    }

    fn factorize<T: Element>(this: &mut Solver<T>) -> Result<()> {
        this.factorize()
    }

    fn refactor<'a, T: Element>(this: &mut Solver<T>, values: impl Into<Columns<'a, T>>) -> Result<()> {
        this.refactor(values)
    }

    fn solve<'a, T: Element>(this: &mut Solver<T>, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        this.solve(b)
    }

    fn solve_into<'a, T: Element>(
        this: &mut Solver<T>,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.solve_into(b, x)
    }

    fn solve_as<'a, T: Element>(
        this: &mut Solver<T>,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
    ) -> Result<Vec<T>> {
        this.solve_as(operation, b)
    }

    fn solve_into_as<'a, T: Element>(
        this: &mut Solver<T>,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.solve_into_as(operation, b, x)
    }

    fn inertia<T: Element>(this: &mut Solver<T>) -> Result<Inertia> {
        this.inertia()
    }

    fn determinant<T: Element>(this: &mut Solver<T>) -> Result<Determinant<T>> {
        this.determinant()
    }

    fn reciprocal_condition<T: Element>(this: &mut Solver<T>) -> Result<f64> {
        this.reciprocal_condition()
    }

    fn report<T: Element>(this: &Solver<T>) -> &Report {
        this.report()
    }
}

mod krylov {
    use super::*;

    fn conjugate_gradients<T: Element>() -> Krylov<T> {
        Krylov::<T>::conjugate_gradients()
    }

    fn fgmres<T: Element>(restart: usize) -> Krylov<T> {
        Krylov::<T>::fgmres(restart)
    }

    fn tolerance<T: Element>(this: Krylov<T>, tolerance: f64) -> Krylov<T> {
        this.tolerance(tolerance)
    }

    fn max_steps<T: Element>(this: Krylov<T>, steps: usize) -> Krylov<T> {
        this.max_steps(steps)
    }

    fn read_every<T: Element>(this: Krylov<T>, read_every: usize) -> Krylov<T> {
        this.read_every(read_every)
    }

    fn solve<T: Element>(
        this: &mut Krylov<T>,
        a: &SparseMatrix<T>,
        preconditioner: &mut Solver<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<Convergence> {
        this.solve(a, preconditioner, b, x)
    }
}

mod pending {
    use super::*;

    fn call<T: Element>(this: &Pending<'_, T>) -> u64 {
        this.call()
    }

    fn wait<T: Element>(this: Pending<'_, T>) -> Result<()> {
        this.wait()
    }
}

mod schur {
    use super::*;

    fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, unknowns: &[usize]) -> Result<Schur<T>> {
        Schur::<T>::new(context, a, unknowns)
    }

    fn with_options<T: Element>(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        unknowns: &[usize],
        options: Options,
    ) -> Result<Schur<T>> {
        Schur::<T>::with_options(context, a, unknowns, options)
    }

    fn refactor<'a, T: Element>(this: &mut Schur<T>, values: impl Into<Columns<'a, T>>) -> Result<()> {
        this.refactor(values)
    }

    fn complement<T: Element>(this: &mut Schur<T>) -> Result<&[T]> {
        this.complement()
    }

    fn complement_into<'a, T: Element>(this: &mut Schur<T>, s: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        this.complement_into(s)
    }

    fn condense<'a, T: Element>(this: &mut Schur<T>, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        this.condense(b)
    }

    fn condense_into<'a, T: Element>(
        this: &mut Schur<T>,
        b: impl Into<Columns<'a, T>>,
        g: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.condense_into(b, g)
    }

    fn expand<'a, T: Element>(
        this: &mut Schur<T>,
        b: impl Into<Columns<'a, T>>,
        chosen: impl Into<Columns<'a, T>>,
    ) -> Result<Vec<T>> {
        this.expand(b, chosen)
    }

    fn expand_into<'a, T: Element>(
        this: &mut Schur<T>,
        b: impl Into<Columns<'a, T>>,
        chosen: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        this.expand_into(b, chosen, x)
    }

    fn took_solves<T: Element>(this: &Schur<T>) -> bool {
        this.took_solves()
    }

    fn report<T: Element>(this: &Schur<T>) -> &Report {
        this.report()
    }
}
