//! Multifrontal factorization on a GPU.

pub mod border;
pub mod graph;
pub mod launcher;
pub mod parts;
pub mod scaling;
pub mod schedule;
mod tile_tasks;
