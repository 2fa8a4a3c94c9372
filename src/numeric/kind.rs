//! The kinds of factorization, and the systems that one set of factors can solve.

use super::Element;

/// Which factorization. All but QR have the form A = L Rᴴ, for some R, and the kernels know them by these numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Kind {
    /// L Lᴴ.
    #[default]
    Cholesky = 0,
    /// L D Lᴴ, which serves real symmetric matrices too.
    Hermitian = 1,
    /// L D Lᵀ of a complex symmetric matrix.
    Symmetric = 2,
    /// L U.
    Lu = 3,
    /// Q R, of a matrix of any shape.
    Qr = 4,
}

/// Which system a solve is for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// A x = b.
    #[default]
    Plain,
    /// Aᵀ x = b.
    Transpose,
    /// Aᴴ x = b, which for real elements is the transpose.
    Adjoint,
}

/// How the factors of A solve for an [`Operation`].
#[derive(Debug, Clone, Copy)]
pub struct Orientation {
    /// Solve with Aᴴ = R Lᴴ.
    pub exchange: bool,
    /// Conjugate b before and x after.
    pub conjugate: bool,
}

impl Kind {
    /// The entry across the diagonal from one that holds `value`, as the factors store it.
    #[inline]
    pub fn mirror<T: Element>(self, value: T) -> T {
        if self == Self::Symmetric { value } else { value.conjugate() }
    }

    /// For a symmetric kind, the entry of R that matches the entry `left` of L in a column with this pivot.
    #[inline]
    pub fn right_entry<T: Element>(self, left: T, pivot: T) -> T {
        match self {
            Self::Symmetric => left.conjugate(),
            _ if pivot.real_part() < 0.0 => -left,
            _ => left,
        }
    }

    /// The number of triangles that are assembled and updated.
    pub fn sides(self) -> usize {
        if self == Self::Lu { 2 } else { 1 }
    }

    /// The entries of all the factors, with the diagonal once, given those of one triangle of this order.
    pub fn factor_entries(self, triangle: u64, order: usize) -> u64 {
        if self == Self::Lu { 2 * triangle - order as u64 } else { triangle }
    }

    /// How factors of this kind solve for an operation.
    pub fn orient(self, operation: Operation) -> Orientation {
        let conjugated = if self == Self::Symmetric { Operation::Adjoint } else { Operation::Transpose };
        Orientation { exchange: self == Self::Lu && operation != Operation::Plain, conjugate: operation == conjugated }
    }
}

/// A pivot of the scaled matrix under this size is rounding noise, and is perturbed. Larger ones are kept, since
/// perturbing a true pivot would cost every solve of an ill-conditioned matrix its iterations.
pub fn tiny_pivot<T: Element>() -> f64 {
    0.5_f64.powi(if T::EPSILON == f64::EPSILON { 43 } else { 19 })
}

/// The size that a perturbed pivot is given: about √ε, which balances the change to the matrix against the growth in its factors.
pub fn perturbed_pivot<T: Element>() -> f64 {
    0.5_f64.powi(if T::EPSILON == f64::EPSILON { 26 } else { 12 })
}

/// |re| + |im|, a cheap stand-in for the modulus.
#[inline]
pub fn size<T: Element>(value: T) -> f64 {
    let value = value.to_complex();
    if T::IS_COMPLEX { value.re.abs() + value.im.abs() } else { value.re.abs() }
}
