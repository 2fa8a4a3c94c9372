//! The interface between the solver and its factors, and what the back ends on both devices share.
//!
//! A *back end* is one way to factorize and solve on one device. The solver holds a `Box<dyn Backend>`, lends it the
//! [`Values`], and knows it only by its [`Properties`].

pub mod batch;
mod border;
mod call_log;
mod findings;
mod gather;
mod interface;
mod panels;
mod pivots;
pub mod qr;
mod selection;
mod setup;
mod substitution;
mod symmetry;
mod values;
mod worker;

pub use border::{Border, Coupling};
pub use call_log::{CallLog, Fault, Queue, Rule};
pub use findings::Findings;
pub use interface::{
    Backend, ExtraWork, Growth, MOST_COLUMNS, NullPivots, OutOfCore, Pass, PivotOrder, Pivoting, Properties, Request,
    Summary, on_host,
};
pub use panels::{Cell, HostPanels, Input, Panels, PathSolve, PivotRows, panel};
pub use pivots::PivotProduct;
pub use selection::{Pick, Picks, Selection, Twist};
pub use setup::{Setup, Signs};
pub use substitution::{MOST_SUBSTITUTED, Substitution};
pub use symmetry::asymmetry;
pub use values::Values;
pub use worker::{PartFindings, PartMemory, Worker};
