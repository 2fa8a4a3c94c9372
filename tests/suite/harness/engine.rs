//! The device that a test body runs on.

use std::sync::OnceLock;

use sparsefront::{ContextBuilder, Device, Element, MatrixView, Options, Result, Route, Solver, SparseContext};

pub struct Engine {
    pub device: Device,
    emulated: bool,
    maker: sparsefront::Engine,
    context: OnceLock<SparseContext>,
}

impl Engine {
    pub fn new(device: Device, emulated: bool) -> Self {
        Self { device, emulated, maker: sparsefront::Engine::Native, context: OnceLock::new() }
    }

    /// The same device, with cuSOLVER behind its solvers.
    pub fn with_cusolver(&self) -> Self {
        Self { maker: sparsefront::Engine::Cusolver, ..Self::new(self.device, self.emulated) }
    }

    pub fn is_cusolver(&self) -> bool {
        self.maker == sparsefront::Engine::Cusolver
    }

    pub fn options(&self) -> Options {
        Options::new().engine(self.maker)
    }

    pub fn name(&self) -> &'static str {
        match self.device {
            Device::Cpu => "cpu",
            _ if self.emulated => "emulator",
            _ => "cuda",
        }
    }

    /// The context that tests share, since a GPU's library handles take most of a second to make.
    pub fn context(&self) -> &SparseContext {
        self.context.get_or_init(|| self.builder().build().expect("the device was found, so it opens"))
    }

    /// For a test that needs a context of its own.
    pub fn builder(&self) -> ContextBuilder {
        SparseContext::builder().device(self.device)
    }

    /// A problem size. Races show only on large problems, which the emulator is too slow for and cannot race on.
    pub fn size(&self, emulated: usize, real: usize) -> usize {
        if self.emulated { emulated } else { real }
    }

    pub fn solver<'a, T: Element>(&self, a: impl Into<MatrixView<'a, T>>) -> Result<Solver<T>> {
        self.solver_with(a, Options::new())
    }

    /// A solver on fronts, which the CPU would otherwise pass over for most small LU factorizations.
    pub fn solver_with<'a, T: Element>(&self, a: impl Into<MatrixView<'a, T>>, options: Options) -> Result<Solver<T>> {
        Solver::with_options(
            self.context(),
            &self.context().upload(a)?,
            options.route(Route::Fronts).engine(self.maker),
        )
    }
}
