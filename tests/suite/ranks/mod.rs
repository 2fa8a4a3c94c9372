//! `DistributedSolver`, with threads in place of MPI's processes. `tests/mpi.rs` runs the same cases under `mpirun`.

mod cases;
mod threads;

use sparsefront::{Device, Ranks, SparseContext};

use crate::divided::squeezed;
use crate::support::*;
use cases::{CASES, Rank};

pub fn register(suite: &mut Suite) {
    for (name, case) in CASES {
        for count in [1, 2, 3, 5] {
            suite.on_cpu(&format!("ranks::{name}_on_{count}"), &[], move |_| run(count, |_| Device::Cpu, 12, case));
        }
        suite.on_gpu(&format!("ranks::{name}"), &[], move |target| run(3, |_| target.device, target.size(7, 24), case));
    }
    suite.on_cpu("ranks::many_ranks", &[], |_| run(11, |_| Device::Cpu, 900, cases::dense_front));
    suite.on_gpu("ranks::on_both_kinds_of_device", &[], |target| {
        run(
            3,
            |rank| if rank == 1 { Device::Cpu } else { target.device },
            target.size(9, 24),
            cases::against_one_solver,
        )
    });
    suite.on_gpu("ranks::cuda_aware", &[], |target| {
        let transfer = if target.name() == "emulator" { threads::copy_on_host } else { threads::copy_through_cuda };
        threads::run(3, Some(transfer), |ranks| {
            cases::against_one_solver(&Rank { ranks, context: target.builder().build()?, size: target.size(7, 24) })
        })
    });
    suite.on_gpu("ranks::out_of_core", &[], |target| {
        run(
            2,
            |_| target.device,
            1600,
            |rank| {
                cases::dense_front_with(rank, squeezed(Options::new()))
                    .map(|report| assert!(report.out_of_core.is_some()))
            },
        )
    });
}

fn run(count: usize, device: impl Fn(usize) -> Device + Sync, size: usize, case: fn(&Rank) -> Outcome) -> Outcome {
    threads::run(count, None, |ranks: Ranks| {
        let context = SparseContext::builder().device(device(ranks.rank())).threads(1 + ranks.rank() % 2).build()?;
        case(&Rank { ranks, context, size })
    })
}
