//! Which kind of factors a matrix and its options lead to, and the combinations that lead to none.

use super::{Engine, MatrixType, Method, Options, Route};
use crate::device::{Device, SparseContext, SparseMatrix};
use crate::numeric::Element;
use crate::{Error, Result};

impl Options {
    /// Whether a solver starts with QR. It fails if no factorization can serve.
    pub(super) fn takes_qr<T: Element>(&self, context: &SparseContext, a: &SparseMatrix<T>) -> Result<bool> {
        let (rows, cols, left_looking) = (a.rows(), a.cols(), self.route == Route::LeftLooking);
        let library = self.engine == Engine::Cusolver;
        let qr = match (self.method, self.matrix_type) {
            _ if left_looking => false,
            (Method::Auto, MatrixType::Unknown) => rows != cols,
            (Method::Auto, MatrixType::General) => rows != cols || library,
            (method, _) => method == Method::Qr,
        };
        if rows != cols && !qr {
            return Err(Error::NotSquare { rows, cols });
        }
        if library && (left_looking || matches!(self.method, Method::Ldl | Method::Lu)) {
            return Err(Error::Invalid("the cusolver engine has only Cholesky and QR".into()));
        }
        if library && context.device() == Device::Cpu {
            return Err(Error::Invalid("the cusolver engine needs a GPU, but the context's device is the CPU".into()));
        }
        library.then(|| context.required_gpu()).transpose()?;
        Ok(qr)
    }

    /// Whether a solver moves on to QR after this error, as it would to LDL or LU on the default engine.
    pub(super) fn falls_to_qr(&self, error: &Error) -> bool {
        let open = match error {
            Error::NotPositiveDefinite { .. } => self.matrix_type != MatrixType::PositiveDefinite,
            Error::NotSymmetric { .. } => matches!(self.matrix_type, MatrixType::Unknown | MatrixType::Symmetric),
            _ => false,
        };
        open && self.engine == Engine::Cusolver && self.method == Method::Auto
    }

    /// Fails unless these lead to the default engine's Cholesky, LDL or LU, which `user` needs.
    pub(super) fn require_triangles<T: Element>(&self, a: &SparseMatrix<T>, user: &str) -> Result<()> {
        match (self.method, self.engine) {
            _ if a.rows() != a.cols() => Err(Error::NotSquare { rows: a.rows(), cols: a.cols() }),
            (Method::Qr, _) => Err(not_by_qr(user)),
            (_, Engine::Cusolver) => Err(Error::Invalid(format!("{user} needs the default engine, not cusolver"))),
            _ => Ok(()),
        }
    }
}

pub fn not_by_qr(user: &str) -> Error {
    Error::Invalid(format!("{user} needs Cholesky, LDL or LU, but the method is QR"))
}
