//! The `sparsefront` command, run as a user runs it. The tests pass with or without a GPU.

mod bench;
mod diagnosis;
mod factors;
mod folder;
mod info;
mod large;
mod least_squares;
mod limits;
mod methods;
mod optimizers;
mod other_commands;
mod outputs;
mod plain_columns;
mod refusals;
mod solve;
mod spy;
