//! The four element types.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

use num_complex::{Complex32, Complex64};

/// A type that matrices can hold: `f32`, `f64`, [`Complex32`] or [`Complex64`].
///
/// Generic code can count on the items here, on `Copy`, `Default`, `Debug`, `PartialEq`, `Send`, `Sync` and
/// `bytemuck::Pod`, and on `+`, `-` and `*`. Whatever else the hidden supertrait brings is no part of the API.
pub trait Element: Number {
    /// Whether the type has an imaginary part.
    const IS_COMPLEX: bool;

    /// The distance from 1 to the next larger number of the type.
    const EPSILON: f64;

    /// The nearest element. A real type drops the imaginary part.
    fn from_complex(value: Complex64) -> Self;

    /// The same number in complex double precision.
    fn to_complex(self) -> Complex64;
}

/// Which element type, for choosing a kernel or a library routine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Precision {
    Single,
    Double,
    ComplexSingle,
    ComplexDouble,
}

/// The arithmetic that the crate needs of an [`Element`]. It cannot be named outside, which seals that trait.
#[doc(hidden)]
pub trait Number:
    faer::traits::ComplexField
    + bytemuck::Pod
    + Default
    + Debug
    + PartialEq
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
{
    const PRECISION: Precision;

    /// The double-precision type of the same kind, in which residuals are summed.
    type Wide: Element;

    /// The single-precision type of the same kind.
    type Single: Element;

    fn conjugate(self) -> Self;
    fn scaled(self, factor: f64) -> Self;
    fn real_part(self) -> f64;
    /// |z|, without overflow in the squares.
    fn modulus(self) -> f64;
    fn widen(self) -> Self::Wide;
}

impl Number for f32 {
    const PRECISION: Precision = Precision::Single;
    type Wide = f64;
    type Single = f32;

    #[inline]
    fn conjugate(self) -> Self {
        self
    }
    #[inline]
    fn scaled(self, factor: f64) -> Self {
        self * factor as f32
    }
    #[inline]
    fn real_part(self) -> f64 {
        self.into()
    }
    #[inline]
    fn modulus(self) -> f64 {
        self.abs().into()
    }
    #[inline]
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Number for f64 {
    const PRECISION: Precision = Precision::Double;
    type Wide = f64;
    type Single = f32;

    #[inline]
    fn conjugate(self) -> Self {
        self
    }
    #[inline]
    fn scaled(self, factor: f64) -> Self {
        self * factor
    }
    #[inline]
    fn real_part(self) -> f64 {
        self
    }
    #[inline]
    fn modulus(self) -> f64 {
        self.abs()
    }
    #[inline]
    fn widen(self) -> f64 {
        self
    }
}

impl Number for Complex32 {
    const PRECISION: Precision = Precision::ComplexSingle;
    type Wide = Complex64;
    type Single = Complex32;

    #[inline]
    fn conjugate(self) -> Self {
        self.conj()
    }
    #[inline]
    fn scaled(self, factor: f64) -> Self {
        self * factor as f32
    }
    #[inline]
    fn real_part(self) -> f64 {
        self.re.into()
    }
    #[inline]
    fn modulus(self) -> f64 {
        self.widen().norm_sqr().sqrt()
    }
    #[inline]
    fn widen(self) -> Complex64 {
        self.to_complex()
    }
}

impl Number for Complex64 {
    const PRECISION: Precision = Precision::ComplexDouble;
    type Wide = Complex64;
    type Single = Complex32;

    #[inline]
    fn conjugate(self) -> Self {
        self.conj()
    }
    #[inline]
    fn scaled(self, factor: f64) -> Self {
        self * factor
    }
    #[inline]
    fn real_part(self) -> f64 {
        self.re
    }
    #[inline]
    fn modulus(self) -> f64 {
        let square = self.norm_sqr();
        if square.is_normal() { square.sqrt() } else { self.norm() }
    }
    #[inline]
    fn widen(self) -> Complex64 {
        self
    }
}

impl Element for f32 {
    const IS_COMPLEX: bool = false;
    const EPSILON: f64 = f32::EPSILON as f64;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value.re as f32
    }
    #[inline]
    fn to_complex(self) -> Complex64 {
        f64::from(self).into()
    }
}

impl Element for f64 {
    const IS_COMPLEX: bool = false;
    const EPSILON: f64 = f64::EPSILON;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value.re
    }
    #[inline]
    fn to_complex(self) -> Complex64 {
        self.into()
    }
}

impl Element for Complex32 {
    const IS_COMPLEX: bool = true;
    const EPSILON: f64 = f32::EPSILON as f64;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        Self::new(value.re as f32, value.im as f32)
    }
    #[inline]
    fn to_complex(self) -> Complex64 {
        Complex64::new(self.re.into(), self.im.into())
    }
}

impl Element for Complex64 {
    const IS_COMPLEX: bool = true;
    const EPSILON: f64 = f64::EPSILON;

    #[inline]
    fn from_complex(value: Complex64) -> Self {
        value
    }
    #[inline]
    fn to_complex(self) -> Complex64 {
        self
    }
}

/// The nearest number of another element type.
#[inline]
pub fn convert<From: Element, To: Element>(value: From) -> To {
    To::from_complex(value.to_complex())
}
