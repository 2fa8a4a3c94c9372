//! Dense kernels for one thread, in the widest vector registers that the processor has.
//!
//! Most fronts are so small that a general library spends longer on dispatch than on their arithmetic, and the largest
//! are shared between threads. So these kernels cost little to call, and the sum for an entry of a result is taken in an
//! order that does not depend on which other entries are computed with it.

mod extend_add;
mod matrix_vector;
mod operand;
mod pack;
mod product;
mod scratch;
mod simd;
#[cfg(test)]
mod tests;
mod tile;
mod triangle;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use extend_add::extend_add;
pub use matrix_vector::{GROUP, add_to, subtract_columns, subtract_dots};
pub use operand::{Operand, Part};
pub use product::{DEPTH, Mode, multiply, multiply_in_place};
pub use scratch::{CACHE_LINE, Scratch};
pub(super) use simd::vectorized;
pub use simd::{InstructionSet, Simd};
pub use triangle::{cholesky, divide};
