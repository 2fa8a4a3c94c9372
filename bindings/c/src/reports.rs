//! The fields of reports, by name. A field that has no value yet is NaN.

use std::ffi::CStr;

use sparsefront::{BatchReport, Device, Error, Estimate, Method, Report, Result, Route, Solved, UpdateReport};

/// Looks a name up among a structure's fields, and then among some other cases.
macro_rules! fields {
    ($name:expr, $from:expr, [$($field:ident),*] $(, $other:pat => $value:expr)* $(,)?) => {
        Ok(match $name {
            $(stringify!($field) => $from.$field.number(),)*
            $($other => $value,)*
            name => return Err(no_field(name)),
        })
    };
}

trait Field {
    fn number(&self) -> f64;
}

macro_rules! as_number {
    ($($Type:ty: |$value:ident| $number:expr),+ $(,)?) => {$(
        impl Field for $Type {
            fn number(&self) -> f64 {
                let $value = *self;
                $number
            }
        }
    )+};
}

as_number!(
    f64: |value| value,
    bool: |flag| u8::from(flag).into(),
    u32: |count| count.into(),
    u64: |count| count as f64,
    usize: |count| count as f64,
    std::time::Duration: |time| time.as_secs_f64(),
    Device: |device| if let Device::Cuda(ordinal) = device { ordinal as f64 } else { -1.0 },
);

impl<T: Field> Field for Option<T> {
    fn number(&self) -> f64 {
        self.as_ref().map_or(f64::NAN, T::number)
    }
}

fn no_field(name: &str) -> Error {
    Error::Invalid(format!("there is no such field as '{name}' here"))
}

pub fn of_solver(report: &Report, name: &str, origin: usize) -> Result<f64> {
    if let Some(rung) = name.strip_prefix("rungs.") {
        return fields!(
            rung,
            report.rungs,
            [
                scaling,
                matching,
                perturbation,
                refinement,
                double_precision,
                fgmres,
                delayed_pivots,
                rematching,
                threshold_pivoting,
                column_pivoting,
                explicit_factors
            ]
        );
    }
    if let Some(field) = name.strip_prefix("out_of_core.") {
        let bytes = fields!(
            field,
            report.out_of_core.unwrap_or_default(),
            [factor_bytes_on_gpu, factor_bytes_on_host, host_bytes]
        );
        return bytes.map(|bytes| report.out_of_core.map(|_| bytes).number());
    }
    if let Some(part) = name.strip_prefix("memory_bytes_per_part.") {
        let part: usize = part.parse().map_err(|_| no_field(name))?;
        return Ok(report.memory_bytes_per_part.get(part).copied().number());
    }
    fields!(
        name,
        report,
        [device, moved_to_gpu, without_cublas, mixed_precision, factor_entries, memory_bytes, analyses, factorizations,
         pivot_searches, analyse_time, factorize_time, solve_time, backward_error, normwise_backward_error, best_effort,
         probe_error, replaced_pivots, regularized, rank, residual_norm, refinement_steps],
        "moved_to_cpu" => report.moved_to_cpu.is_some().number(),
        "near_singular" => report.near_singular.number() + origin as f64,
        "out_of_core" => report.out_of_core.is_some().number(),
        "parts" => report.memory_bytes_per_part.len().number(),
    )
}

pub fn text_of_solver(report: &Report, name: &str) -> Result<&'static CStr> {
    Ok(match (name, report.method, report.route) {
        ("method", Method::Cholesky, _) => c"cholesky",
        ("method", Method::Ldl, _) => c"ldl",
        ("method", Method::Lu, _) => c"lu",
        ("method", Method::Qr, _) => c"qr",
        ("route", _, Route::Fronts) => c"fronts",
        ("route", _, Route::LeftLooking) => c"left-looking",
        ("route", _, Route::Simplicial) => c"simplicial",
        ("method" | "route", ..) => c"auto",
        _ => return Err(no_field(name)),
    })
}

pub fn of_batch(report: &BatchReport, name: &str) -> Result<f64> {
    fields!(
        name,
        report,
        [device, moved_to_gpu, instances, chunks, factor_entries, memory_bytes, analyses, analyse_time, factorize_time,
         solve_time],
        "moved_to_cpu" => report.moved_to_cpu.is_some().number(),
    )
}

/// A field of one system's result, or that system's error.
pub fn of_system(results: &[Result<Solved>], system: i64, name: &str, origin: usize) -> Result<f64> {
    let result = usize::try_from(system).ok().and_then(|system| results.get(system.checked_sub(origin)?));
    let missing =
        || Error::Invalid(format!("there is no system {system} among the {} of the last call", results.len()));
    let solved = result.ok_or_else(missing)?.clone()?;
    fields!(
        name,
        solved,
        [backward_error, normwise_backward_error, refinement_steps, best_effort],
        "near_singular" => solved.near_singular.number() + origin as f64,
    )
}

pub fn of_updated(report: &UpdateReport, name: &str, origin: usize) -> Result<f64> {
    fields!(
        name,
        report,
        [rank, refactorizations, backward_error, refinement_steps],
        "near_singular" => report.near_singular.number() + origin as f64,
    )
}

pub fn of_estimate(estimate: &Estimate, name: &str) -> Result<f64> {
    fields!(name, estimate, [factor_entries, cpu_bytes, gpu_bytes, least_gpu_bytes, gpu_host_bytes])
}
