//! Options, which are set by name so that later releases can add more.

use std::ffi::{CString, c_char, c_void};
use std::ops::ControlFlow::{Break, Continue};
use std::ptr;

use sparsefront::{Error, Ordering, Result};

use crate::analysis::Analysis;
use crate::arguments::{borrow, create, destroy, from_zero, list, null, text};
use crate::handle::exported;
use crate::status::Status;

/// Options for solvers. A solver copies them when it is made, and null stands for the defaults.
#[derive(Default)]
pub struct Options {
    settled: sparsefront::Options,
    /// These two hold indices, which count as the matrix will.
    permutation: Option<Vec<i64>>,
    derived_from: Option<(sparsefront::Analysis, Vec<i64>)>,
}

/// Gets the name of the phase and its share done, on any of the solver's threads. It cancels the call by returning
/// anything but 0.
pub type Progress = Option<unsafe extern "C" fn(user: *mut c_void, phase: *const c_char, share: f64) -> i32>;

impl Options {
    /// The options behind a handle, for a matrix that counts from `origin`.
    pub(crate) unsafe fn resolve(options: *const Self, origin: usize) -> Result<sparsefront::Options> {
        // SAFETY: the caller promises a valid handle.
        let Some(options) = (unsafe { options.as_ref() }) else { return Ok(Default::default()) };
        let mut resolved = options.settled.clone();
        if let Some(permutation) = &options.permutation {
            resolved = resolved.ordering(Ordering::Given(from_zero(permutation, origin, "the permutation")?));
        }
        if let Some((earlier, numbers)) = &options.derived_from {
            let convert = |&number: &i64| usize::try_from(number).ok()?.checked_sub(origin);
            resolved = resolved.derived_from(earlier, &numbers.iter().map(convert).collect::<Vec<_>>());
        }
        Ok(resolved)
    }

    fn change(&mut self, change: impl FnOnce(sparsefront::Options) -> sparsefront::Options) -> Result<()> {
        self.settled = change(self.settled.clone());
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let bad = |expected| Error::Invalid(format!("the option '{name}' must be {expected}, not '{value}'"));
        let flag = || match value.trim().to_ascii_lowercase().as_str() {
            "1" | "true" => Ok(true),
            "0" | "false" => Ok(false),
            _ => Err(bad("1, 0, true or false")),
        };
        let (number, options) = (|| value.trim().parse().map_err(|_| bad("a number")), self.settled.clone());
        self.settled = match name {
            "allow_singular" => options.allow_singular(flag()?),
            "best_effort" => options.best_effort(value.parse()?),
            "check" => options.check(flag()?),
            "engine" => options.engine(value.parse()?),
            "expected_factorizations" => {
                options.expected_factorizations(value.trim().parse().map_err(|_| bad("a count"))?)
            }
            "least_norm" => options.least_norm(flag()?),
            "matrix_type" => options.matrix_type(value.parse()?),
            "method" => options.method(value.parse()?),
            "mixed_precision" => options.mixed_precision(flag()?),
            "ordering" => {
                value.parse().map(|ordering| options.ordering(ordering)).inspect(|_| self.permutation = None)?
            }
            "out_of_core" => options.out_of_core(flag()?),
            "rank_tolerance" => options.rank_tolerance(number()?),
            "refine_above" => options.refine_above(number()?),
            "route" => options.route(value.parse()?),
            "stay_on_gpu" => options.stay_on_gpu(flag()?),
            "tolerance" => options.tolerance(number()?),
            _ => return Err(Error::Invalid(format!("there is no option '{name}'"))),
        };
        Ok(())
    }
}

unsafe fn editing<'a>(options: *mut Options) -> Result<&'a mut Options> {
    // SAFETY: the caller promises a valid handle that no other thread is using.
    unsafe { options.as_mut() }.ok_or_else(|| null("options"))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_create(options: *mut *mut Options) -> Status {
    exported!(create(options, || Ok(Options::default())))
}

/// Sets an option from text, such as "method" to "cholesky", "tolerance" to "1e-10", or "allow_singular" to "1".
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set(
    options: *mut Options,
    name: *const c_char,
    value: *const c_char,
) -> Status {
    exported!(editing(options)?.set(text(name, "name")?, text(value, "value")?))
}

/// Sets an option whose value is a number, or is 1 or 0 for yes or no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_number(
    options: *mut Options,
    name: *const c_char,
    value: f64,
) -> Status {
    exported!(editing(options)?.set(text(name, "name")?, &value.to_string()))
}

/// Gives the order of elimination: element k of `permutation` is the unknown that is eliminated k-th.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_permutation(
    options: *mut Options,
    count: i64,
    permutation: *const i64,
) -> Status {
    exported!({
        editing(options)?.permutation = Some(list(permutation, count, "permutation")?);
        Ok(())
    })
}

/// Declares the matrix quasi-definite, with a sign of 1 or -1 for the pivot of each unknown.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_quasi_definite(
    options: *mut Options,
    count: i64,
    signs: *const i8,
    regularization: f64,
) -> Status {
    exported!({
        let signs = list(signs, count, "signs")?;
        editing(options)?.change(|options| options.quasi_definite(&signs, regularization))
    })
}

/// Reuses an analysis of the same pattern.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_analysis(options: *mut Options, analysis: *const Analysis) -> Status {
    exported!({
        let analysis = borrow(analysis, "analysis")?;
        editing(options)?.change(|options| options.analysis(&analysis.inner))
    })
}

/// Derives the order from the analysis of a similar pattern. `numbers` has each unknown's index there, or -1 if it is new.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_derived_from(
    options: *mut Options,
    analysis: *const Analysis,
    count: i64,
    numbers: *const i64,
) -> Status {
    exported!({
        let earlier = borrow(analysis, "analysis")?.inner.clone();
        editing(options)?.derived_from = Some((earlier, list(numbers, count, "numbers")?));
        Ok(())
    })
}

/// Sets a function to be called as long work goes on. `user` is passed to it, and must outlive the solvers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_set_progress(
    options: *mut Options,
    progress: Progress,
    user: *mut c_void,
) -> Status {
    exported!({
        let (callback, user) = (progress.ok_or_else(|| null("progress"))?, user.expose_provenance());
        editing(options)?.change(|options| {
            options.progress(move |progress| {
                let phase = CString::new(progress.phase.to_string()).unwrap_or_default();
                let stops = callback(ptr::with_exposed_provenance_mut(user), phase.as_ptr(), progress.share) != 0;
                if stops { Break(()) } else { Continue(()) }
            })
        })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_options_destroy(options: *mut Options) -> Status {
    exported!(destroy(options))
}
