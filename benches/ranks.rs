//! The times of a `DistributedSolver` on model problems whose rows are spread evenly over the ranks.
//!
//! ```sh
//! cargo bench --features mpi --bench ranks --no-run
//! RAYON_NUM_THREADS=1 mpirun -n 8 target/release/deps/ranks-* cpu poisson3d-64
//! ```
//!
//! The first argument is every rank's device. Each time is that of the slowest rank, and all but the first two are the
//! median of five calls.

use std::time::Instant;

use sparsefront::mpi::traits::CommunicatorCollectives;
use sparsefront::{Device, DistributedSolver, Options, Ranks, Result, SparseContext, Triplets, model, mpi};

fn main() -> Result<()> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI is started only here");
    let (world, mut arguments) = (universe.world(), std::env::args().skip(1).filter(|argument| argument != "--bench"));
    let (ranks, device) = (Ranks::of_mpi(&world), arguments.next().map_or(Ok(Device::Cpu), |name| name.parse())?);
    let context = ranks.agree(SparseContext::builder().device(device).build())?;
    let milliseconds = |calls: usize, call: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        let mut times = Vec::new();
        for _ in 0..calls {
            world.barrier();
            let start = Instant::now();
            call()?;
            times.push(1e3 * start.elapsed().as_secs_f64());
        }
        times.sort_by(f64::total_cmp);
        Ok(times[calls / 2])
    };
    if ranks.rank() == 0 {
        println!("workload\tranks\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\tbackward_error\tlargest_rank_bytes");
    }
    for name in arguments {
        let (a, b) = own_rows(&model::generate(&name)?.into_triplets()?, &ranks);
        let (mut solver, mut x) = (DistributedSolver::new(&context, &ranks, &a, Options::new())?, b.clone());
        let analyse = milliseconds(1, &mut || solver.analyse().map(drop))?;
        let factor = milliseconds(1, &mut || solver.factorize())?;
        let refactor = milliseconds(5, &mut || solver.refactor(&a.values))?;
        let solve = milliseconds(5, &mut || solver.solve_into(&b, &mut x))?;
        let (report, count) = (solver.report(), ranks.size());
        let (error, bytes) =
            (report.normwise_backward_error.unwrap_or(f64::NAN), report.memory_bytes_per_part.iter().max());
        if let Some(bytes) = bytes.filter(|_| ranks.rank() == 0) {
            println!("{name}\t{count}\t{analyse:.1}\t{factor:.1}\t{refactor:.1}\t{solve:.2}\t{error:.1e}\t{bytes}");
        }
    }
    Ok(())
}

/// This rank's rows of a real matrix, and of b = A x for x[i] = 1 + (i mod 7)/7.
fn own_rows(a: &Triplets<f64>, ranks: &Ranks) -> (Triplets<f64>, Vec<f64>) {
    let rows = a.rows * ranks.rank() / ranks.size()..a.rows * (ranks.rank() + 1) / ranks.size();
    let (mut block, mut b) = (Triplets::new(rows.len(), a.cols), vec![0.0; rows.len()]);
    let images =
        a.iter().filter(|(row, col, _)| a.symmetry.is_some() && row != col).map(|(row, col, value)| (col, row, value));
    for (row, col, value) in a.iter().chain(images).filter(|(row, ..)| rows.contains(row)) {
        block.push(row - rows.start, col, value);
        b[row - rows.start] += value * (1.0 + (col % 7) as f64 / 7.0);
    }
    (block, b)
}
