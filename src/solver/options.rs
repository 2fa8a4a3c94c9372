//! A solver's settings.

use std::{fmt, str::FromStr};

use super::Analysis;
use crate::cuda::Tuning;
use crate::order::Ordering;
use crate::{Error, Result};

/// How a matrix is factorized. As text it is `auto` or `cholesky`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The solver's choice.
    #[default]
    Auto,
    /// A = L Lᴴ, for symmetric or Hermitian positive definite matrices.
    Cholesky,
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Cholesky => "cholesky",
        })
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cholesky" => Ok(Self::Cholesky),
            _ => Err(Error::Invalid(format!("unknown method '{text}': expected auto or cholesky"))),
        }
    }
}

/// The settings of a [`Solver`](crate::Solver).
///
/// ```
/// use sparsefront::{Method, Options, Ordering};
///
/// let options = Options::new().method(Method::Cholesky).ordering(Ordering::NestedDissection).tolerance(1e-10);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(super) method: Method,
    pub(super) ordering: Ordering,
    pub(super) analysis: Option<Analysis>,
    pub(super) tolerance: Option<f64>,
    pub(super) refine_above: Option<f64>,
    pub(super) unchecked: bool,
    pub(crate) tuning: Tuning,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the factorization. The default is [`Method::Auto`].
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Chooses the order of elimination. The default is [`Ordering::Auto`].
    pub fn ordering(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }

    /// Reuses an analysis of the same pattern, and with it its ordering.
    pub fn analysis(self, analysis: &Analysis) -> Self {
        Self { analysis: Some(analysis.clone()), ..self }
    }

    /// The largest componentwise backward error that a solve returns as `Ok`: by default 1e-12, or 1e-4 in single
    /// precision.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The backward error above which a solve refines: by default 1e-13, or 1e-5 in single precision. A solve always
    /// refines above the tolerance. With 0 it refines for as long as that helps.
    pub fn refine_above(self, backward_error: f64) -> Self {
        Self { refine_above: Some(backward_error), ..self }
    }

    /// Turns the check of each solve, and with it refinement, on (the default) or off. With it off, `Ok` says nothing
    /// about the answer.
    pub fn check(self, check: bool) -> Self {
        Self { unchecked: !check, ..self }
    }
}
