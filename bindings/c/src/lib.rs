//! The C interface. The comments of its public items become those of `include/sparsefront.h`, so they speak C.

#![warn(clippy::undocumented_unsafe_blocks)]
#![allow(clippy::missing_safety_doc, reason = "the rules at the top of the header hold for every function")]

mod any_solver;
mod arguments;
mod arrays;
mod handle;
mod reports;

// The header lists these modules' items in this order.
pub mod status;

pub mod context;

pub mod matrix;

pub mod options;

pub mod communicator;

pub mod solver;

pub mod factors;

pub mod analysis;

pub mod batch;

pub mod ragged;

pub mod schur;

pub mod updated;
