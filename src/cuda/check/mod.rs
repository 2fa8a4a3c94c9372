//! Checking answers on a GPU.

pub mod call_log;
pub mod long_rows;
pub mod residual;
