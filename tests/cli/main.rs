//! The `sparsefront` command, run as a user runs it. The tests pass with or without a GPU.

mod bench;
mod folder;
mod info;
mod other_commands;
mod refusals;
mod solve;
