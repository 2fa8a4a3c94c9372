//! Our solver with default options, so every solve is checked.

use sparsefront::market::Matrix;
use sparsefront::{
    Buffer, Columns, ColumnsMut, Complex64, Device, Element, Engine, Method, Options, Solver, SparseContext,
    SparseMatrix, Triplets,
};

use super::{Class, Contender, FactorSize, MANY, Made, Problem, Result};

/// Where the values, b and x are.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Device,
    Host,
    Pinned,
}

impl Memory {
    fn input<T: Element>(self, buffer: &Buffer<T>) -> Result<Columns<'_, T>> {
        Ok(if self == Self::Device { buffer.into() } else { buffer.as_slice()?.into() })
    }

    fn output<T: Element>(self, buffer: &mut Buffer<T>) -> Result<ColumnsMut<'_, T>> {
        Ok(if self == Self::Device { buffer.into() } else { buffer.as_mut_slice()?.into() })
    }
}

struct Ours<T: Element> {
    solver: Solver<T>,
    /// The values, then b and x for one column, then for [`MANY`].
    data: [Buffer<T>; 5],
    memory: Memory,
    a: SparseMatrix<T>,
    engine: Engine,
    context: SparseContext,
}

pub fn make(problem: &Problem, device: Device, engine: Engine, memory: Memory) -> Made<'_> {
    if engine == Engine::Cusolver && problem.class == Class::Square {
        return Ok(None);
    }
    let context = SparseContext::builder().device(device).build()?;
    Ok(Some(match &problem.matrix {
        Matrix::Real(a) => Box::new(Ours::new(context, problem, a, engine, memory)?),
        Matrix::Complex(a) => Box::new(Ours::new(context, problem, a, engine, memory)?),
    }))
}

impl<T: Element> Ours<T> {
    fn new(
        context: SparseContext,
        problem: &Problem,
        entries: &Triplets<T>,
        engine: Engine,
        memory: Memory,
    ) -> Result<Self> {
        let (a, b) = (context.upload(entries)?, problem.right_sides());
        let zeros = |cols| vec![T::default(); cols * a.cols()];
        let arrays = [entries.values.clone(), b[..a.rows()].to_vec(), zeros(1), b, zeros(MANY)];
        let [values, b, x, many_b, many_x] = arrays.map(|array| context.buffer(&array));
        let mut data = [values?, b?, x?, many_b?, many_x?];
        if memory == Memory::Pinned {
            data.iter_mut().try_for_each(Buffer::pin)?;
        }
        Ok(Self { solver: Solver::new(&context, &a)?, data, memory, a, engine, context })
    }
}

impl<T: Element> Contender for Ours<T> {
    fn reset(&mut self) -> Result {
        let options = Options::new().engine(self.engine).expected_factorizations(u64::MAX);
        self.solver = Solver::with_options(&self.context, &self.a, options)?;
        Ok(())
    }

    fn analyse(&mut self) -> Result {
        self.solver.analyse()?;
        Ok(self.context.synchronize()?)
    }

    fn factorize(&mut self) -> Result {
        Ok(self.solver.factorize()?)
    }

    fn refactor(&mut self) -> Result {
        Ok(self.solver.refactor(self.memory.input(&self.data[0])?)?)
    }

    fn solve(&mut self, cols: usize) -> Result {
        let (b, x) = match &mut self.data {
            [_, b, x, ..] if cols == 1 => (b, x),
            [.., b, x] => (b, x),
        };
        let b = Columns::new(self.memory.input(b)?, self.a.rows(), cols);
        Ok(self.solver.solve_into(b, ColumnsMut::new(self.memory.output(x)?, self.a.cols(), cols))?)
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        Ok(self.data[2].as_slice()?.iter().map(|x| x.to_complex()).collect())
    }

    fn factor_size(&mut self) -> Result<Option<FactorSize>> {
        let (flops, report) = (self.solver.analyse()?.flops(), self.solver.report());
        if report.device == Device::Cpu && matches!(self.context.device(), Device::Cuda(_)) {
            return Err("it left the GPU".into());
        }
        let (sides, factor_bytes) =
            (1 + u64::from(report.method == Method::Lu), report.factor_entries * size_of::<T>() as u64);
        Ok(Some(FactorSize {
            entries: report.factor_entries,
            flops: flops * sides as f64 * if T::IS_COMPLEX { 4.0 } else { 1.0 },
            factor_bytes,
            solve_bytes: 2 * factor_bytes / sides,
            memory_bytes: report.memory_bytes,
            value_bytes: (self.data[0].len() * size_of::<T>()) as u64,
        }))
    }
}
