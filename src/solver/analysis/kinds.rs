//! Which kinds of factorization the options allow, and the combinations of options that allow none.

use std::sync::Arc;

use crate::backend::Signs;
use crate::backend::qr::no_pivots;
use crate::device::{Device, SparseContext};
use crate::matrix::Pattern;
use crate::numeric::Kind;
use crate::solver::{Engine, MatrixType, Method, Options, Route};
use crate::{Error, Result, ensure};

impl Options {
    /// The kinds that are allowed for a square or rectangular, complex or real matrix, the cheapest first.
    pub(in crate::solver) fn kinds(&self, square: bool, complex: bool) -> &'static [Kind] {
        use Kind::*;
        let cusolver = self.engine == Engine::Cusolver;
        match (self.method, self.matrix_type) {
            _ if self.signs.is_some() => &[Hermitian],
            _ if self.route == Route::LeftLooking => &[Lu],
            (Method::Qr, _) => &[Qr],
            (Method::Auto, MatrixType::Unknown | MatrixType::General) if !square => &[Qr],
            (Method::Auto, MatrixType::General) if cusolver => &[Qr],
            _ if cusolver => &[Cholesky],
            (Method::Cholesky, _) | (Method::Auto, MatrixType::PositiveDefinite) => &[Cholesky],
            (Method::Lu, _) | (Method::Auto, MatrixType::General) => &[Lu],
            (Method::Auto, MatrixType::Unknown) if complex => &[Cholesky, Hermitian, Symmetric, Lu],
            (Method::Auto, MatrixType::Unknown) => &[Cholesky, Hermitian, Lu],
            (_, MatrixType::Symmetric) if complex => &[Symmetric],
            (_, MatrixType::Unknown | MatrixType::General) if complex => &[Hermitian, Symmetric],
            _ => &[Hermitian],
        }
    }

    /// Fails unless the options can serve this pattern in this context.
    pub(in crate::solver) fn check_serves(&self, context: &SparseContext, pattern: &Arc<Pattern>) -> Result<()> {
        let Pattern { rows, cols, .. } = **pattern;
        if rows != cols && self.kinds(false, false) != [Kind::Qr] {
            return Err(Error::NotSquare { rows, cols });
        }
        if self.engine == Engine::Cusolver {
            if self.route == Route::LeftLooking || matches!(self.method, Method::Ldl | Method::Lu) {
                return Err(Error::Invalid("the cusolver engine has only Cholesky and QR".into()));
            }
            if context.device() == Device::Cpu {
                return Err(Error::Invalid(
                    "the cusolver engine needs a GPU, but the context's device is the CPU".into(),
                ));
            }
            context.required_gpu()?;
        }
        self.check_signs(rows)?;
        ensure!(self.factorizations != Some(0), "the expected number of factorizations is 0, but must be at least 1");
        self.origin.iter().try_for_each(|origin| origin.check(cols))?;
        self.analysis.iter().try_for_each(|analysis| analysis.check_pattern(pattern))
    }

    /// Fails unless the expected signs, if there are any, fit the matrix and the other options.
    fn check_signs(&self, size: usize) -> Result<()> {
        let Some(Signs { expected, regularization }) = self.signs.as_deref() else {
            ensure!(self.route != Route::Simplicial, "the simplicial route is only for a quasi-definite matrix");
            return Ok(());
        };
        Error::check_length("the number of expected signs", size, expected.len())?;
        if let Some(at) = expected.iter().position(|&sign| sign != 1 && sign != -1) {
            return Err(Error::Invalid(format!("expected sign {at} is {}, but must be 1 or -1", expected[at])));
        }
        ensure!(
            (1e-30..=1e30).contains(regularization),
            "the regularization is {regularization:e}, but must be between 1e-30 and 1e30"
        );
        let ldl = matches!(self.method, Method::Auto | Method::Ldl) && self.route != Route::LeftLooking;
        ensure!(
            ldl && self.engine == Engine::Native,
            "a quasi-definite matrix is factorized by LDL on the default engine, so no other method can be chosen for it"
        );
        Ok(())
    }

    /// Fails unless the options lead to our own Cholesky, LDL or LU, which `user` needs.
    pub(crate) fn require_triangular_factors(&self, pattern: &Pattern, user: &str) -> Result<()> {
        self.require_triangular_method(pattern, user)?;
        ensure!(self.engine != Engine::Cusolver, "{user} needs the default engine, not cusolver");
        Ok(())
    }

    /// The same, for a `user` that can change the engine.
    pub(crate) fn require_triangular_method(&self, &Pattern { rows, cols, .. }: &Pattern, user: &str) -> Result<()> {
        ensure!(rows == cols, Error::NotSquare { rows, cols });
        if self.method == Method::Qr { Err(no_pivots(user)) } else { Ok(()) }
    }
}
