//! The `sparsefront` command, run as a user runs it. The tests pass with or without a GPU.

mod bench;
mod diagnosis;
mod folder;
mod info;
mod least_squares;
mod methods;
mod other_commands;
mod refusals;
mod solve;
