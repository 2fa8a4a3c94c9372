//! The Python exception for each of the solver's errors. `_errors.py` defines the classes.

use pyo3::prelude::*;
use sparsefront::{Error, ErrorKind};

pub fn exception(py: Python<'_>, error: &Error) -> PyErr {
    if let Error::Io(cause) = error {
        return std::io::Error::new(cause.kind(), cause.to_string()).into();
    }
    let (class, unknown) = classify(error);
    // The library's hints name its own calls.
    let message = error.to_string().replace("`allow_singular`", "allow_singular=True");
    let message = message.replace("`.triangle()`", "triangle=\"symmetric\"");
    let made = py.import("sparsefront._errors").and_then(|module| module.call_method1(class, (message, unknown)));
    let made = made.and_then(|made| match error {
        Error::OnRank { rank, .. } => made.setattr("mpi_rank", rank).map(|()| made),
        _ => Ok(made),
    });
    made.map_or_else(|failure| failure, PyErr::from_value)
}

pub fn invalid(message: String) -> PyErr {
    Python::attach(|py| exception(py, &Error::Invalid(message)))
}

/// The name of the exception's class, and the unknown that it blames.
fn classify(error: &Error) -> (&'static str, Option<usize>) {
    match error {
        Error::Singular { unknown } | Error::StructurallySingular { unknown } => ("SingularError", Some(*unknown)),
        Error::Inconsistent { .. } => ("SingularError", None),
        Error::NotPositiveDefinite { col } => ("NotPositiveDefiniteError", Some(*col)),
        Error::NeedsCpu { unknown } | Error::NeedsOneRank { unknown, .. } => ("NumericalError", Some(*unknown)),
        Error::OutOfMemory { .. } => ("OutOfMemoryError", None),
        Error::Interior { cause } | Error::Instances { cause, .. } => classify(cause),
        _ => match error.kind() {
            ErrorKind::Numerical => ("NumericalError", None),
            ErrorKind::Input => ("InputError", None),
            _ => ("DeviceError", None),
        },
    }
}
