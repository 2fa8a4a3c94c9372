//! What a test body runs on.

use std::sync::OnceLock;

use sparsefront::{
    ContextBuilder, Device, Element, Engine, MatrixView, Method, Options, Result, Route, Solver, SparseContext,
};

/// A device, with the engine and the route that a test's solvers use on it.
pub struct Target {
    pub device: Device,
    pub route: Route,
    pub(super) emulated: bool,
    engine: Engine,
    context: OnceLock<SparseContext>,
}

impl Target {
    /// The route is fronts, since the CPU would otherwise take the left-looking one for most small LU factorizations.
    pub fn new(device: Device, emulated: bool) -> Self {
        Self { device, route: Route::Fronts, emulated, engine: Engine::Native, context: OnceLock::new() }
    }

    /// The CPU on the left-looking route.
    pub fn left_looking() -> Self {
        Self { route: Route::LeftLooking, ..Self::new(Device::Cpu, false) }
    }

    /// The same device, with cuSOLVER behind its solvers.
    pub fn with_cusolver(&self) -> Self {
        Self { engine: Engine::Cusolver, ..Self::new(self.device, self.emulated) }
    }

    pub fn is_cusolver(&self) -> bool {
        self.engine == Engine::Cusolver
    }

    pub fn is_left_looking(&self) -> bool {
        self.route == Route::LeftLooking
    }

    /// The default options with this target's engine.
    pub fn options(&self) -> Options {
        Options::new().engine(self.engine)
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

    /// A builder for a test that needs a context of its own.
    pub fn builder(&self) -> ContextBuilder {
        SparseContext::builder().device(self.device)
    }

    /// Picks a problem size. Races show only on large problems, and the emulator is too slow for those and has no races.
    pub fn size(&self, emulated: usize, real: usize) -> usize {
        if self.emulated { emulated } else { real }
    }

    pub fn solver<'a, T: Element>(&self, a: impl Into<MatrixView<'a, T>>) -> Result<Solver<T>> {
        self.solver_with(a, Options::new())
    }

    /// A solver with these options, except that the route and the engine are this target's.
    pub fn solver_with<'a, T: Element>(&self, a: impl Into<MatrixView<'a, T>>, options: Options) -> Result<Solver<T>> {
        Solver::with_options(self.context(), &self.context().upload(a)?, options.route(self.route).engine(self.engine))
    }

    /// Asserts that the solver has factorized, and did so on this target's route. Only threshold pivoting, the last
    /// rung of every route, may have moved it to fronts.
    #[track_caller]
    pub fn assert_route<T: Element>(&self, solver: &Solver<T>) {
        let report = solver.report();
        assert!(report.route == self.route || report.rungs.threshold_pivoting, "another route was taken: {report:?}");
    }

    /// The method that the report names for a matrix that fronts factorize by `method`.
    pub fn method(&self, method: Method) -> Method {
        if self.is_left_looking() { Method::Lu } else { method }
    }
}
