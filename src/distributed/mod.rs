//! The back end for factors that are [divided](crate::symbolic::division) among MPI ranks.
//!
//! Every rank runs the whole solver, with the same decisions: it has the whole pattern and whole vectors, and all
//! evidence is combined over the ranks before anything reads it. Only the values and the factors are divided.

mod backend;
mod messages;
mod placement;
mod routes;
mod vectors;

pub use backend::Distributed;
pub use placement::Settings;
