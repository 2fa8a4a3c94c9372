//! Element types, kinds of factorization and error measures: the arithmetic that both devices share.

mod element;
mod kind;
mod measures;
mod random;

pub use element::{Element, Number, Precision, convert};
pub use kind::{Kind, Operation, Orientation, perturbed_pivot, size, tiny_pivot};
pub use measures::{
    MEASURES, Maxima, TEST_SOLVE_STEPS, allowed_asymmetry, large_residual, larger, nearly_empty, rounding_asymmetry,
    underflow,
};
pub use random::random;
