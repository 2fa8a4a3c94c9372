//! Turning keyword arguments into the solver's options.

use std::fmt::Display;
use std::str::FromStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use sparsefront::{Device, Operation, Options, Ordering};

use crate::analysis::Analysis;
use crate::errors::invalid;
use crate::process::Hardware;

pub struct Settings {
    pub hardware: Hardware,
    pub progress: Option<Py<PyAny>>,
    pub options: Options,
}

impl Settings {
    /// A keyword whose value is `None` keeps its default.
    pub fn new(keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let mut settings = Self { hardware: Hardware::default(), progress: None, options: Options::new() };
        for (name, value) in keywords.iter().filter(|(_, value)| !value.is_none()) {
            let name: String = name.extract()?;
            settings = settings.with(&name, &value).map_err(|cause| {
                let message = format!("option '{name}': {}", cause.value(value.py()));
                if cause.is_instance_of::<PyTypeError>(value.py()) {
                    PyTypeError::new_err(message)
                } else {
                    invalid(message)
                }
            })?;
        }
        if settings.hardware.gpus.is_some() && settings.hardware.device != Device::Auto {
            return Err(invalid("the options 'device' and 'gpus' both name the device, so give only one".into()));
        }
        Ok(settings)
    }

    fn with(self, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(match name {
            "device" => Self { hardware: Hardware { device: parse(value)?, ..self.hardware }, ..self },
            "gpus" => Self { hardware: Hardware { gpus: Some(value.extract()?), ..self.hardware }, ..self },
            "threads" => Self { hardware: Hardware { threads: Some(value.extract()?), ..self.hardware }, ..self },
            "progress" if value.is_callable() => Self { progress: Some(value.clone().unbind()), ..self },
            "progress" => return Err(PyTypeError::new_err("it must be True, False or a function")),
            _ => Self { options: with_option(self.options, name, value)?, ..self },
        })
    }
}

fn with_option(options: Options, name: &str, value: &Bound<'_, PyAny>) -> PyResult<Options> {
    Ok(match name {
        "allow_singular" => options.allow_singular(value.extract()?),
        "analysis" => options.analysis(&value.cast::<Analysis>()?.get().0),
        "best_effort" => options.best_effort(parse(value)?),
        "check" => options.check(value.extract()?),
        "derived_from" => {
            let (earlier, numbers): (Bound<Analysis>, Vec<i64>) = value.extract()?;
            let numbers: Vec<_> = numbers.into_iter().map(|number| number.try_into().ok()).collect();
            options.derived_from(&earlier.get().0, &numbers)
        }
        "engine" => options.engine(parse(value)?),
        "expected_factorizations" => options.expected_factorizations(value.extract()?),
        "least_norm" => options.least_norm(value.extract()?),
        "matrix_type" => options.matrix_type(parse(value)?),
        "method" => options.method(parse(value)?),
        "mixed_precision" => options.mixed_precision(value.extract()?),
        "ordering" if value.is_instance_of::<PyString>() => options.ordering(parse(value)?),
        "ordering" => options.ordering(Ordering::Given(value.extract()?)),
        "out_of_core" => options.out_of_core(value.extract()?),
        "quasi_definite" => {
            let (signs, regularization): (Vec<f64>, f64) = value.extract()?;
            // Anything but ±1 becomes 0, which the library refuses.
            let signs: Vec<_> = signs.into_iter().map(|sign| i8::from(sign == 1.0) - i8::from(sign == -1.0)).collect();
            options.quasi_definite(&signs, regularization)
        }
        "rank_tolerance" => options.rank_tolerance(value.extract()?),
        "refine_above" => options.refine_above(value.extract()?),
        "route" => options.route(parse(value)?),
        "stay_on_gpu" => options.stay_on_gpu(value.extract()?),
        "tolerance" => options.tolerance(value.extract()?),
        _ => return Err(PyTypeError::new_err("there is no such option")),
    })
}

fn parse<T: FromStr<Err: Display>>(value: &Bound<'_, PyAny>) -> PyResult<T> {
    value.extract::<&str>()?.parse().map_err(|cause: T::Err| invalid(cause.to_string()))
}

/// The one of these `choices` that `name` names, in either letter case.
pub fn choice<T: Clone>(what: &str, name: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|(_, choice)| choice.clone()).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(known, _)| format!("'{known}'")).collect();
        invalid(format!("{what} must be one of {}, not '{name}'", names.join(", ")))
    })
}

/// The operation that SciPy's argument `trans` names.
pub fn operation(trans: &str) -> PyResult<Operation> {
    choice("trans", trans, &[("N", Operation::Plain), ("T", Operation::Transpose), ("H", Operation::Adjoint)])
}
