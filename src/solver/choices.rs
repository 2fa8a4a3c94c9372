//! The choices that a caller can make in the options, and their names as text.

use std::{fmt, str::FromStr};

use crate::numeric::Kind;
use crate::{Error, Result};

/// How a matrix is factorized. As text it is `auto`, `cholesky`, `ldl`, `lu` or `qr`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// The cheapest that the values allow, or QR if the matrix is not square. If later values do not suit it, the
    /// solver moves on to another.
    #[default]
    Auto,
    /// A = L Lᴴ, for symmetric or Hermitian positive definite matrices.
    Cholesky,
    /// A = L D Lᴴ or, for a complex symmetric matrix, L D Lᵀ, with 1 × 1 and 2 × 2 pivots.
    Ldl,
    /// A = L U, for any square matrix.
    Lu,
    /// A = Q R, for a matrix of any shape and rank. It gives the least-squares solution of a system with more
    /// equations than unknowns, and the solution of least norm of one with fewer. If the rank is not full it gives a
    /// *basic* least-squares solution, in which only as many unknowns as the rank are not zero, unless
    /// [`Options::least_norm`](crate::Options::least_norm) is set.
    Qr,
}

/// Whose code factorizes. As text it is `native` or `cusolver`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Engine {
    /// This crate's.
    #[default]
    Native,
    /// cuSOLVER's factor-once `csrchol` and `csrqr`, after this crate's ordering and with its checks. It needs a GPU,
    /// and has no LDL, LU, mixed precision or solution of least norm. The automatic method moves from Cholesky to QR.
    /// NVIDIA has deprecated these routines, and a library without them is [`Error::Unavailable`].
    Cusolver,
}

/// How the elimination is organized. As text it is `auto`, `fronts`, `left-looking` or `simplicial`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Fronts, unless the factors are on the CPU and have little dense structure. LU is then left-looking, and the LDL of
    /// a quasi-definite matrix simplicial.
    #[default]
    Auto,
    /// Dense fronts, on the GPU or on the CPU's threads.
    Fronts,
    /// Sparse LU of each block of the block triangular form, on the CPU, whatever method and device are named. New
    /// values keep the pivots for as long as those serve. It suits circuits. It factorizes on the calling thread, and
    /// solves there too unless the factors have 2¹⁸ entries or more.
    ///
    /// An [`Ordering`](crate::Ordering) orders the unknowns within each block, and the automatic one is minimum degree.
    /// Pivoting orders the equations.
    LeftLooking,
    /// LDL of a [quasi-definite](crate::Options::quasi_definite) matrix, row by row, on the calling thread, whatever
    /// device is named. It suits thin KKT systems.
    Simplicial,
}

/// How far a [best-effort](crate::Options::best_effort) solve goes. As text it is `refinement`, `fgmres` or `full`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Recovery {
    /// Iterative refinement with the factors as they come, on their device.
    Refinement,
    /// That, and then FGMRES with the same factors.
    Fgmres,
    /// All that a strict solve does, new factors included.
    Full,
}

impl From<Kind> for Method {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Cholesky => Self::Cholesky,
            Kind::Hermitian | Kind::Symmetric => Self::Ldl,
            Kind::Lu => Self::Lu,
            Kind::Qr => Self::Qr,
        }
    }
}

/// What the caller knows about every set of values that a solver will get. Values that lack the symmetry or
/// definiteness which the chosen method relies on are refused. As text it is `unknown`, `general`, `symmetric`,
/// `hermitian` or `positive-definite`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MatrixType {
    /// Nothing: the solver looks at the values.
    #[default]
    Unknown,
    /// No symmetry is to be relied on.
    General,
    /// A = Aᵀ, whether real or complex.
    Symmetric,
    /// A = Aᴴ.
    Hermitian,
    /// A = Aᴴ, with positive eigenvalues.
    PositiveDefinite,
}

/// Implements `Display` and `FromStr` for a choice, given what to call it in an error and the name of each variant.
macro_rules! names {
    ($Choice:ident, $what:literal, $($variant:ident = $name:literal),+) => {
        impl fmt::Display for $Choice {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => $name),+ })
            }
        }

        impl FromStr for $Choice {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let [others @ .., last] = [$($name),+];
                match text.trim().to_ascii_lowercase().as_str() {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(Error::Invalid(format!("unknown {} '{text}': expected {} or {last}", $what, others.join(", ")))),
                }
            }
        }
    };
}

names!(Method, "method", Auto = "auto", Cholesky = "cholesky", Ldl = "ldl", Lu = "lu", Qr = "qr");
names!(Engine, "engine", Native = "native", Cusolver = "cusolver");
names!(Route, "route", Auto = "auto", Fronts = "fronts", LeftLooking = "left-looking", Simplicial = "simplicial");
names!(Recovery, "limit on recovery", Refinement = "refinement", Fgmres = "fgmres", Full = "full");
names!(
    MatrixType,
    "type of matrix",
    Unknown = "unknown",
    General = "general",
    Symmetric = "symmetric",
    Hermitian = "hermitian",
    PositiveDefinite = "positive-definite"
);
