//! Finding NVIDIA's shared libraries at run time, and calling their functions.
//!
//! cudarc's own loader cannot be told where to look, panics on a missing symbol, and takes statuses as enums that lack
//! newer codes. So only its types are used. A file imports only from those before it in this order: `places`, `system`,
//! `library`, `status`, `functions`.

pub mod functions;
mod library;
mod places;
mod status;
mod system;

pub use library::{load, look_in, prefer_cuda};
pub use status::{Status, Version};
