//! The integration tests: one executable that needs neither cargo nor the checkout.
//!
//! A test body runs on every device and element type, under names such as `cpu::f64::fill` and `cuda::c32::fill`. In
//! the emulator of `tests/emulator` the prefix is `emulator::`. Solvers take fronts, and the tests of accuracy run
//! again on the left-looking route, under `cpu::left_looking::`. A test whose GPU or data is missing is ignored.
//!
//! | variable | meaning |
//! | --- | --- |
//! | `SPARSEFRONT_MATRICES` | The folder of the public matrices, with their `MANIFEST.tsv`. |
//! | `SPARSEFRONT_SEEDS` | How many cases each random test draws, for a longer search than the default. |
//! | `SPARSEFRONT_SLOWEST` | How many of the slowest tests to list at the end, with their times. |
//! | `SPARSEFRONT_REQUIRE` | Any of `cuda`, `emulator`, `matrices` and `nvrtc`, with commas. The run fails if one is missing, or if no test runs. |

#[macro_use]
mod harness;
mod support;

mod accuracy;
mod allocation;
mod analysis;
mod batch;
mod batch_faults;
mod batch_instances;
mod blind_spots;
mod buffers;
mod cancellation;
mod capture;
mod circuits;
mod columns;
mod cusolver;
mod delays;
mod divided;
mod emulator;
mod enqueued;
mod fill;
mod first_answer;
mod fronts;
mod fuzzed_arrays;
mod fuzzed_files;
mod gradients;
mod growth;
mod hard_fits;
mod hard_systems;
mod interop;
mod kernels;
mod krylov;
mod late_start;
mod least_squares;
mod memory;
mod methods;
mod mixed;
mod null_spaces;
mod optimizers;
mod out_of_memory;
mod overlap;
mod partial_results;
mod pivoting_cases;
mod public;
mod public_fits;
mod qr_fronts;
mod queries;
mod ragged;
mod random_systems;
mod rank;
mod ranks;
mod recovery;
mod refactor;
mod refusals;
mod report;
mod reported_cases;
mod saved;
mod schur;
mod shapes;
mod shared_factors;
mod singular;
mod teardown;
mod threads;
mod updates;
mod upload;
mod vectors;

use std::process::ExitCode;

fn main() -> ExitCode {
    // This comes before the suite looks for a GPU, which starts CUDA.
    if let Some(status) = emulator::run_if_child() {
        return status;
    }
    let mut suite = harness::Suite::new();
    let topics = [
        reported_cases::register,
        pivoting_cases::register,
        upload::register,
        fuzzed_arrays::register,
        fuzzed_files::register,
        refactor::register,
        analysis::register,
        first_answer::register,
        late_start::register,
        refusals::register,
        accuracy::register,
        methods::register,
        recovery::register,
        delays::register,
        singular::register,
        growth::register,
        null_spaces::register,
        queries::register,
        optimizers::register,
        mixed::register,
        overlap::register,
        schur::register,
        enqueued::register,
        hard_systems::register,
        blind_spots::register,
        random_systems::register,
        circuits::register,
        columns::register,
        buffers::register,
        interop::register,
        capture::register,
        vectors::register,
        krylov::register,
        report::register,
        shapes::register,
        fronts::register,
        divided::register,
        ranks::register,
        fill::register,
        least_squares::register,
        qr_fronts::register,
        rank::register,
        hard_fits::register,
        public_fits::register,
        cusolver::register,
        batch::register,
        batch_faults::register,
        gradients::register,
        partial_results::register,
        ragged::register,
        saved::register,
        shared_factors::register,
        updates::register,
        kernels::register,
        threads::register,
        public::register,
        emulator::register,
        allocation::register,
        cancellation::register,
        memory::register,
        out_of_memory::register,
        teardown::register,
    ];
    for register in topics {
        register(&mut suite);
    }
    suite.run()
}
