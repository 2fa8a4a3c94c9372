//! Reports as dictionaries, from which `_reports.py` makes its classes.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use sparsefront::{BatchReport, Estimate, OutOfCore, Report, UpdateReport};

/// A dictionary of a structure's fields: those that stay as they are, those that become text, and the times.
macro_rules! fields {
    ($py:expr, $from:expr, [$($plain:ident),*], [$($text:ident),*], [$($time:ident),*]) => {{
        let fields = PyDict::new($py);
        $(fields.set_item(stringify!($plain), &$from.$plain)?;)*
        $(fields.set_item(stringify!($text), $from.$text.to_string())?;)*
        $(fields.set_item(stringify!($time), $from.$time.as_secs_f64())?;)*
        fields
    }};
}

pub fn report<'py>(py: Python<'py>, report: &Report) -> PyResult<Bound<'py, PyDict>> {
    let fields = fields!(
        py,
        report,
        [
            moved_to_cpu,
            moved_to_gpu,
            without_cublas,
            mixed_precision,
            factor_entries,
            memory_bytes,
            analyses,
            factorizations,
            pivot_searches,
            backward_error,
            normwise_backward_error,
            best_effort,
            probe_error,
            replaced_pivots,
            regularized,
            rank,
            residual_norm,
            refinement_steps,
            near_singular
        ],
        [method, route, engine, device],
        [analyse_time, factorize_time, solve_time]
    );
    fields.set_item("memory_bytes_per_part", PyTuple::new(py, &report.memory_bytes_per_part)?)?;
    fields.set_item("out_of_core", report.out_of_core.map(|kept| out_of_core(py, &kept)).transpose()?)?;
    fields.set_item("rungs", PyTuple::new(py, report.rungs.names().collect::<Vec<_>>())?)?;
    Ok(fields)
}

/// It lies within a report, so it is made as its class at once.
fn out_of_core<'py>(py: Python<'py>, kept: &OutOfCore) -> PyResult<Bound<'py, PyAny>> {
    let fields = fields!(py, kept, [factor_bytes_on_gpu, factor_bytes_on_host, host_bytes], [], []);
    py.import("sparsefront._reports")?.call_method("OutOfCore", (), Some(&fields))
}

pub fn batch_report<'py>(py: Python<'py>, report: &BatchReport) -> PyResult<Bound<'py, PyDict>> {
    Ok(fields!(
        py,
        report,
        [moved_to_cpu, moved_to_gpu, instances, chunks, factor_entries, memory_bytes, analyses],
        [device],
        [analyse_time, factorize_time, solve_time]
    ))
}

pub fn update_report<'py>(py: Python<'py>, report: &UpdateReport) -> PyResult<Bound<'py, PyDict>> {
    Ok(fields!(py, report, [rank, refactorizations, backward_error, refinement_steps, near_singular], [], []))
}

pub fn estimate<'py>(py: Python<'py>, estimate: &Estimate) -> PyResult<Bound<'py, PyDict>> {
    Ok(fields!(
        py,
        estimate,
        [factor_entries, cpu_bytes, gpu_bytes, least_gpu_bytes, gpu_host_bytes],
        [method, route],
        []
    ))
}
