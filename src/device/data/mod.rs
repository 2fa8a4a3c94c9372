//! Arrays and matrices on the host and on a GPU, and the copies between the two.
//!
//! The work is done on bytes, and compiled once. The types with an element parameter are thin wrappers.
//!
//! A file imports only from those before it in this order: `shape`, `device_buffer`, `staging`, `host`, `coherence`,
//! `buffer`, `scalar`, `columns`, `staged_columns`, `matrix`, `launch`.

mod buffer;
mod coherence;
mod columns;
mod device_buffer;
mod host;
mod launch;
mod matrix;
mod scalar;
mod shape;
mod staged_columns;
mod staging;

pub use buffer::{Buffer, Storable};
pub use coherence::Place;
pub use columns::{Columns, ColumnsMut, collect_columns};
pub use device_buffer::{DeviceBuffer, bytes_of};
pub use launch::Launch;
pub use matrix::{DeviceGather, DeviceMatrix, GatherArgument, SparseMatrix};
pub use scalar::{DeviceScalar, Scalar};
pub use shape::Shape;
pub use staged_columns::StagedColumns;
pub use staging::{Readback, Staging};
