//! Our solver with default options, so every solve is checked.

use sparsefront::market::Matrix;
use sparsefront::{
    Buffer, Columns, ColumnsMut, Complex64, Device, Element, Engine, Method, Options, Solver, SparseContext,
    SparseMatrix, Triplets,
};

use super::{Class, Contender, FactorSize, MANY, Made, Problem, Result};

/// The values, then b and x for one column, then for [`MANY`].
#[expect(clippy::large_enum_variant, reason = "there is only one")]
enum Data<T: Element> {
    Buffers([Buffer<T>; 5]),
    Host([Vec<T>; 5]),
}

struct Ours<T: Element> {
    solver: Solver<T>,
    data: Data<T>,
    a: SparseMatrix<T>,
    engine: Engine,
    context: SparseContext,
}

pub fn make(problem: &Problem, device: Device, engine: Engine, buffers: bool) -> Made<'_> {
    if engine == Engine::Cusolver && problem.class == Class::Square {
        return Ok(None);
    }
    let context = SparseContext::builder().device(device).build()?;
    Ok(Some(match &problem.matrix {
        Matrix::Real(a) => Box::new(Ours::new(context, problem, a, engine, buffers)?),
        Matrix::Complex(a) => Box::new(Ours::new(context, problem, a, engine, buffers)?),
    }))
}

impl<T: Element> Ours<T> {
    fn new(
        context: SparseContext,
        problem: &Problem,
        entries: &Triplets<T>,
        engine: Engine,
        buffers: bool,
    ) -> Result<Self> {
        let (a, b) = (context.upload(entries)?, problem.right_sides());
        let zeros = |cols| vec![T::default(); cols * a.cols()];
        let arrays = [entries.values.clone(), b[..a.rows()].to_vec(), zeros(1), b, zeros(MANY)];
        let data = if buffers {
            let [values, b, x, many_b, many_x] = arrays.map(|array| context.buffer(&array));
            Data::Buffers([values?, b?, x?, many_b?, many_x?])
        } else {
            Data::Host(arrays)
        };
        Ok(Self { solver: Solver::new(&context, &a)?, data, a, engine, context })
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
        Ok(match &self.data {
            Data::Buffers([values, ..]) => self.solver.refactor(values),
            Data::Host([values, ..]) => self.solver.refactor(values),
        }?)
    }

    fn solve(&mut self, cols: usize) -> Result {
        let (rows, unknowns) = (self.a.rows(), self.a.cols());
        let (b, x) = match &mut self.data {
            Data::Buffers([_, b, x, ..]) if cols == 1 => (Columns::from(&*b), ColumnsMut::from(x)),
            Data::Host([_, b, x, ..]) if cols == 1 => (Columns::from(&*b), ColumnsMut::from(x)),
            Data::Buffers([.., b, x]) => (Columns::new(&*b, rows, cols), ColumnsMut::new(x, unknowns, cols)),
            Data::Host([.., b, x]) => (Columns::new(&*b, rows, cols), ColumnsMut::new(x, unknowns, cols)),
        };
        Ok(self.solver.solve_into(b, x)?)
    }

    fn solution(&self) -> Result<Vec<Complex64>> {
        let x = match &self.data {
            Data::Buffers([_, _, x, ..]) => x.as_slice()?,
            Data::Host([_, _, x, ..]) => x,
        };
        Ok(x.iter().map(|x| x.to_complex()).collect())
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
        }))
    }
}
