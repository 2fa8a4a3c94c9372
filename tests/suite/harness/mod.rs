//! Naming, skipping and running tests.

mod engine;
pub mod heap;
mod machine;
pub mod probes;

use std::panic::Location;
use std::process::ExitCode;
use std::sync::{Arc, PoisonError, RwLock};

use libtest_mimic::{Arguments, Completion, Trial};
use sparsefront::Device;

pub use engine::Engine;
pub use machine::{Machine, Need};

/// Why a test did not pass.
#[derive(Debug)]
pub enum Stop {
    Failed(String),
    Ignored(String),
}

pub type Outcome<T = ()> = Result<T, Stop>;

impl<E: std::error::Error> From<E> for Stop {
    #[track_caller]
    fn from(error: E) -> Self {
        Self::Failed(format!("{}: {error}", Location::caller()))
    }
}

/// Registers generic tests for all four element types, by [`Suite::on_engines`] or [`Suite::on_gpu`].
macro_rules! each_type {
    ($suite:ident . $method:ident : $($test:ident),+ $(,)?) => {$(
        $suite.$method(concat!("f32::", stringify!($test)), &[], $test::<f32>);
        $suite.$method(concat!("f64::", stringify!($test)), &[], $test::<f64>);
        $suite.$method(concat!("c32::", stringify!($test)), &[], $test::<sparsefront::Complex32>);
        $suite.$method(concat!("c64::", stringify!($test)), &[], $test::<sparsefront::Complex64>);
    )+};
}

/// Registers generic tests that take a [`Class`](crate::support::Class), for `all` classes or the `pivoted` ones, under
/// names such as `cpu::f64::small_fronts::general`.
macro_rules! each_class {
    ($suite:ident . $method:ident, $classes:ident : $($test:ident),+ $(,)?) => {$(
        each_class!(@ $suite, $method, $classes, $test, "f32", f32);
        each_class!(@ $suite, $method, $classes, $test, "f64", f64);
        each_class!(@ $suite, $method, $classes, $test, "c32", sparsefront::Complex32);
        each_class!(@ $suite, $method, $classes, $test, "c64", sparsefront::Complex64);
    )+};
    (@ $suite:ident, $method:ident, $classes:ident, $test:ident, $name:literal, $type:ty) => {
        for class in Class::$classes::<$type>() {
            let name = format!("{}::{}::{}", $name, stringify!($test), class.name());
            $suite.$method(&name, &[], move |engine| $test::<$type>(engine, class));
        }
    };
}

/// Asserts that a result is an error that matches a pattern.
macro_rules! assert_refused {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {
        match $result.map(drop) {
            Err($pattern) $(if $guard)? => {}
            other => panic!("expected {}, found {other:?}", stringify!($pattern $(if $guard)?)),
        }
    };
}

/// Held for writing by a test that reads counters of the whole process or device, and for reading by the rest.
static RUNNING: RwLock<()> = RwLock::new(());

pub struct Suite {
    pub machine: Machine,
    cpu: Arc<Engine>,
    gpu: Arc<Engine>,
    trials: Vec<Trial>,
    alone: bool,
    /// While tests are being added for cuSOLVER, those to leave out.
    not_shared: Option<&'static [&'static str]>,
}

impl Suite {
    pub fn new() -> Self {
        let machine = Machine::probe();
        let emulated = machine.lacks(Need::Emulator).is_none();
        let (cpu, gpu) = (Engine::new(Device::Cpu, false), Engine::new(Device::Cuda(0), emulated));
        Self { machine, cpu: cpu.into(), gpu: gpu.into(), trials: Vec::new(), alone: false, not_shared: None }
    }

    pub fn add(&mut self, name: &str, needs: &[Need], test: impl Fn() -> Outcome + Send + 'static) {
        self.push(name, needs, Box::new(test));
    }

    pub fn on_gpu(&mut self, name: &str, needs: &[Need], test: impl Fn(&Engine) -> Outcome + Send + 'static) {
        self.on(self.gpu.clone(), name, &[needs, &[Need::Cuda]].concat(), Box::new(test));
    }

    pub fn on_engines(
        &mut self,
        name: &str,
        needs: &[Need],
        test: impl Fn(&Engine) -> Outcome + Clone + Send + 'static,
    ) {
        self.on(self.cpu.clone(), name, needs, Box::new(test.clone()));
        self.on_gpu(name, needs, test);
    }

    /// No other test runs beside those that `register` adds.
    pub fn alone(&mut self, register: impl FnOnce(&mut Self)) {
        self.alone = true;
        register(self);
        self.alone = false;
    }

    /// The tests that `register` adds for the GPU run on cuSOLVER, under names such as `cuda::cusolver::f64::fill`,
    /// unless they are `not_shared`. Its others are not added again.
    pub fn on_cusolver(&mut self, not_shared: &'static [&'static str], register: impl FnOnce(&mut Self)) {
        self.not_shared = Some(not_shared);
        let cusolver = self.gpu.with_cusolver().into();
        let native = std::mem::replace(&mut self.gpu, cusolver);
        register(self);
        (self.gpu, self.not_shared) = (native, None);
    }

    pub fn run(self) -> ExitCode {
        let arguments = Arguments::from_args();
        let strict = match self.machine.check_required() {
            Ok(any_required) => any_required && !arguments.list,
            Err(cause) => {
                eprintln!("error: {cause}");
                return ExitCode::FAILURE;
            }
        };
        let conclusion = libtest_mimic::run(&arguments, self.trials);
        if conclusion.num_ignored > 0 {
            self.machine.explain_missing();
        }
        if strict && conclusion.num_passed + conclusion.num_failed == 0 {
            eprintln!("error: SPARSEFRONT_REQUIRE is set, but no test ran");
            return ExitCode::FAILURE;
        }
        conclusion.exit_code()
    }

    fn on(&mut self, engine: Arc<Engine>, name: &str, needs: &[Need], test: Box<dyn Fn(&Engine) -> Outcome + Send>) {
        let named = |left_out: &&str| name.split("::").any(|part| part == *left_out);
        let family = match self.not_shared {
            Some(not_shared) if !engine.is_cusolver() || not_shared.iter().any(named) => return,
            Some(_) => "cusolver::",
            None => "",
        };
        self.add(&format!("{}::{family}{name}", engine.name()), needs, move || test(&engine));
    }

    fn push(&mut self, name: &str, needs: &[Need], test: Box<dyn Fn() -> Outcome + Send>) {
        let missing = needs.iter().find_map(|&need| self.machine.lacks(need)).map(str::to_owned);
        let (ignored, alone) = (missing.is_some(), self.alone);
        let trial = Trial::ignorable_test(name, move || {
            let _alone = alone.then(|| RUNNING.write().unwrap_or_else(PoisonError::into_inner));
            let _shared = (!alone).then(|| RUNNING.read().unwrap_or_else(PoisonError::into_inner));
            match missing.map_or_else(test, |cause| Err(Stop::Ignored(cause))) {
                Ok(()) => Ok(Completion::Completed),
                Err(Stop::Ignored(cause)) => Ok(Completion::ignored_with(cause)),
                Err(Stop::Failed(cause)) => Err(cause.into()),
            }
        });
        self.trials.push(trial.with_ignored_flag(ignored));
    }
}
