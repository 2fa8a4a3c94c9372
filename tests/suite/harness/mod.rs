//! Naming, skipping and running tests.

pub mod child;
pub mod heap;
mod machine;
pub mod probes;
mod target;

use std::env;
use std::panic::Location;
use std::process::ExitCode;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Completion, Trial};
use sparsefront::Device;

pub use machine::{Machine, Need};
pub use target::Target;

use crate::support::Class;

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

/// A test body. As a function pointer, it spares the compiler a copy of [`Suite`]'s methods for each test.
pub type Body = fn(&Target) -> Outcome;

/// Registers generic tests for all four element types, by [`Suite::on_devices`], [`Suite::on_routes`] or
/// [`Suite::on_gpu`].
macro_rules! each_type {
    ($suite:ident . $method:ident : $($test:ident),+ $(,)?) => {$(
        for (element, test) in [
            ("f32", $test::<f32> as $crate::harness::Body),
            ("f64", $test::<f64>),
            ("c32", $test::<sparsefront::Complex32>),
            ("c64", $test::<sparsefront::Complex64>),
        ] {
            $suite.$method(&format!("{element}::{}", stringify!($test)), &[], test);
        }
    )+};
}

/// Registers generic tests that take a [`Class`], for `all` classes or the `pivoted` ones, under names such as
/// `cpu::f64::small_fronts::general`.
macro_rules! each_class {
    ($suite:ident . $method:ident, $classes:ident : $($test:ident),+ $(,)?) => {$(
        each_class!(@ $suite, $method, $classes, $test, "f32", f32);
        each_class!(@ $suite, $method, $classes, $test, "f64", f64);
        each_class!(@ $suite, $method, $classes, $test, "c32", sparsefront::Complex32);
        each_class!(@ $suite, $method, $classes, $test, "c64", sparsefront::Complex64);
    )+};
    (@ $suite:ident, $method:ident, $classes:ident, $test:ident, $name:literal, $type:ty) => {
        for class in Class::$classes::<$type>() {
            let name = format!("{}::{}", concat!($name, "::", stringify!($test)), class.name());
            $suite.$method(&name, &[], $crate::harness::for_class($test::<$type>, class));
        }
    };
}

/// Binds a test to a class. The closure has one type for all tests, for the same reason as [`Body`].
pub fn for_class(test: fn(&Target, Class) -> Outcome, class: Class) -> impl Fn(&Target) -> Outcome + Clone {
    move |target| test(target, class)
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

/// The time and the name of each test that has ended.
static TIMES: Mutex<Vec<(Duration, String)>> = Mutex::new(Vec::new());

type Test = Box<dyn Fn() -> Outcome + Send>;

pub struct Suite {
    pub machine: Machine,
    arguments: Arguments,
    cpu: Arc<Target>,
    left_looking: Arc<Target>,
    gpu: Arc<Target>,
    trials: Vec<Trial>,
    /// Whether the tests that are being added must run with no other beside them.
    alone: bool,
    /// While tests are being added for cuSOLVER, the names of those to leave out.
    not_shared: Option<&'static [&'static str]>,
    /// In a child process, the name of the one test to run, and the tests that were added under that name.
    assigned: Option<(String, Vec<Test>)>,
}

impl Suite {
    pub fn new() -> Self {
        let machine = Machine::detect();
        let emulated = machine.lacks(Need::Emulator).is_none();
        Self {
            machine,
            arguments: Arguments::from_args(),
            cpu: Target::new(Device::Cpu, false).into(),
            left_looking: Target::left_looking().into(),
            gpu: Target::new(Device::Cuda(0), emulated).into(),
            trials: Vec::new(),
            alone: false,
            not_shared: None,
            assigned: child::assignment().map(|name| (name, Vec::new())),
        }
    }

    /// Adds a test that chooses its own device, under exactly this name.
    pub fn add(&mut self, name: &str, needs: &[Need], test: impl Fn() -> Outcome + Send + 'static) {
        if self.not_shared.is_none() {
            self.push(name, needs, false, Box::new(test));
        }
    }

    /// Adds a test for fronts on the CPU.
    pub fn on_cpu(&mut self, name: &str, needs: &[Need], test: impl Fn(&Target) -> Outcome + Send + 'static) {
        self.on(self.cpu.clone(), name, needs, Box::new(test));
    }

    /// Adds a test for the GPU, real or emulated.
    pub fn on_gpu(&mut self, name: &str, needs: &[Need], test: impl Fn(&Target) -> Outcome + Send + 'static) {
        self.on(self.gpu.clone(), name, needs, Box::new(test));
    }

    /// Adds a test for the CPU and for the GPU, both on fronts.
    pub fn on_devices(
        &mut self,
        name: &str,
        needs: &[Need],
        test: impl Fn(&Target) -> Outcome + Clone + Send + 'static,
    ) {
        self.on(self.cpu.clone(), name, needs, Box::new(test.clone()));
        self.on_gpu(name, needs, test);
    }

    /// Adds a test for both devices, and again for the left-looking route, under a name such as
    /// `cpu::left_looking::f64::floating_mesh`. The test must call [`Target::assert_route`].
    pub fn on_routes(
        &mut self,
        name: &str,
        needs: &[Need],
        test: impl Fn(&Target) -> Outcome + Clone + Send + 'static,
    ) {
        self.on_devices(name, needs, test.clone());
        self.on(self.left_looking.clone(), name, needs, Box::new(test));
    }

    /// The tests that `register` adds run with no other test in their process.
    pub fn alone(&mut self, register: impl FnOnce(&mut Self)) {
        self.alone = true;
        register(self);
        self.alone = false;
    }

    /// The tests that `register` adds for the GPU run on cuSOLVER, under names such as `cuda::cusolver::f64::fill`,
    /// unless they are in `not_shared`. Its other tests are not added a second time.
    pub fn on_cusolver(&mut self, not_shared: &'static [&'static str], register: impl FnOnce(&mut Self)) {
        self.not_shared = Some(not_shared);
        let cusolver = self.gpu.with_cusolver().into();
        let native = std::mem::replace(&mut self.gpu, cusolver);
        register(self);
        (self.gpu, self.not_shared) = (native, None);
    }

    pub fn run(self) -> ExitCode {
        if let Some((name, tests)) = self.assigned {
            let [test] = &tests[..] else { panic!("{} tests are named {name}", tests.len()) };
            return child::exit_status(test());
        }
        let strict = match self.machine.check_required() {
            Ok(any_required) => any_required && !self.arguments.list,
            Err(cause) => {
                eprintln!("error: {cause}");
                return ExitCode::FAILURE;
            }
        };
        let conclusion = libtest_mimic::run(&self.arguments, self.trials);
        print_slowest();
        if conclusion.num_ignored > 0 {
            self.machine.explain_missing();
        }
        if strict && conclusion.num_passed + conclusion.num_failed == 0 {
            eprintln!("error: SPARSEFRONT_REQUIRE is set, but no test ran");
            return ExitCode::FAILURE;
        }
        conclusion.exit_code()
    }

    fn on(&mut self, target: Arc<Target>, name: &str, needs: &[Need], test: Box<dyn Fn(&Target) -> Outcome + Send>) {
        let named = |left_out: &&str| name.split("::").any(|part| part == *left_out);
        let family = match self.not_shared {
            Some(not_shared) if !target.is_cusolver() || not_shared.iter().any(named) => return,
            Some(_) => "cusolver::",
            None if target.is_left_looking() => "left_looking::",
            None => "",
        };
        let name = format!("{}::{family}{name}", target.name());
        let needs = [needs, if target.device == Device::Cpu { &[] } else { &[Need::Cuda] }].concat();
        // The emulator runs all the kernels of a process under one lock, so its tests can use several cores only from
        // several processes. With one thread they stay in this process, where a debugger finds them.
        let in_child = target.emulated && self.arguments.test_threads != Some(1);
        self.push(&name, &needs, in_child, Box::new(move || test(&target)));
    }

    fn push(&mut self, name: &str, needs: &[Need], in_child: bool, test: Test) {
        if let Some((assigned, tests)) = &mut self.assigned {
            return tests.extend((assigned == name).then_some(test));
        }
        let missing = needs.iter().find_map(|&need| self.machine.lacks(need)).map(str::to_owned);
        // A child has the counters of its process and of its emulated device to itself.
        let (ignored, alone, own_name) = (missing.is_some(), self.alone && !in_child, name.to_owned());
        let trial = Trial::ignorable_test(name, move || {
            let _alone = alone.then(|| RUNNING.write().unwrap_or_else(PoisonError::into_inner));
            let _shared = (!alone).then(|| RUNNING.read().unwrap_or_else(PoisonError::into_inner));
            let start = Instant::now();
            let outcome = match missing {
                Some(cause) => Err(Stop::Ignored(cause)),
                None if in_child => child::in_child(&own_name, &[]),
                None => test(),
            };
            TIMES.lock().unwrap().push((start.elapsed(), own_name));
            match outcome {
                Ok(()) => Ok(Completion::Completed),
                Err(Stop::Ignored(cause)) => Ok(Completion::ignored_with(cause)),
                Err(Stop::Failed(cause)) => Err(cause.into()),
            }
        });
        // The tests of memory are long and are added last. In children they start first, so no core idles at the end.
        let position = if self.alone && in_child { 0 } else { self.trials.len() };
        self.trials.insert(position, trial.with_ignored_flag(ignored));
    }
}

/// Prints as many of the slowest tests as `SPARSEFRONT_SLOWEST` asks for.
fn print_slowest() {
    let count = env::var("SPARSEFRONT_SLOWEST").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
    let mut times = TIMES.lock().unwrap();
    times.sort_unstable();
    times.iter().rev().take(count).for_each(|(time, name)| eprintln!("{:8.2} s  {name}", time.as_secs_f64()));
}
