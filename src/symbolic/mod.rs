//! Pattern in, [`Plan`] out.

mod plan;

pub use plan::{Entry, Front, Level, MAX_CHILDREN, Plan};
