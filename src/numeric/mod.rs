//! Element types, kinds of factorization and error measures: the arithmetic that both devices share.

mod accuracy;
mod element;
mod floor;
mod kind;
mod measures;
mod precompiled;
mod random;

pub use accuracy::{Accuracy, MOST_REFINEMENT_STEPS, Refinement, TEST_SOLVE_STEPS};
pub use element::{Element, Number, Precision, convert};
pub use floor::PivotFloor;
pub use kind::{Kind, Operation, Orientation, perturbed_pivot, size, tiny_pivot};
pub use measures::{
    MEASURES, Measures, allowed_asymmetry, larger, nearly_empty, norm, ratio, rounding_asymmetry, underflow,
};
pub(crate) use precompiled::precompiled;
pub use random::{Noise, random};
