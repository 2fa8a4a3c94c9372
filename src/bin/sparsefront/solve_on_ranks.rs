//! `sparsefront solve` under `mpirun`. The first rank reads and writes all files, and prints everything.

use std::num::NonZero;
use std::{env, panic, process, thread};

use sparsefront::market::Matrix;
use sparsefront::mpi::topology::SimpleCommunicator;
use sparsefront::mpi::traits::{Communicator, Equivalence, Root};
use sparsefront::{
    Columns, Complex64, Device, DistributedSolver, Element, Error, MatrixView, Ranks, SparseContext, Triplets, mpi,
};

use super::diagnosis::Diagnosis;
use super::failure::{Blame, Failure};
use super::outcome::Outcome;
use super::right_side::Dense;
use super::solve::{self, Arguments, Given};
use super::terminal;
use super::upload::Uploaded;

/// Gives the exit status. A failure is printed before MPI ends, since `mpirun` stops all ranks once one has failed.
pub fn run(arguments: &Arguments) -> Result<u8, Failure> {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).expect("MPI is started only here");
    let (world, print_panic) = (universe.world(), panic::take_hook());
    // Unwinding would finalize MPI, which waits for the other ranks.
    panic::set_hook(Box::new(move |cause| {
        print_panic(cause);
        process::abort()
    }));
    if world.rank() > 0 {
        terminal::silence();
    }
    Ok(Job { arguments, ranks: Ranks::of_mpi(&world), world }.run().map_or_else(Failure::report, |()| 0))
}

struct Job<'a> {
    arguments: &'a Arguments,
    ranks: Ranks,
    world: SimpleCommunicator,
}

impl Job<'_> {
    fn run(&self) -> Result<(), Failure> {
        let arguments = self.arguments;
        let line = format!("{:?}", env::args_os().skip(1).collect::<Vec<_>>()).into_bytes();
        let differs = Error::Invalid("the ranks solve one system together, but were given different arguments".into());
        self.ranks.agree(if self.of_first(line.clone()) == line { Ok(()) } else { Err(differs) })?;
        if arguments.factors.is_some() {
            return Err(Error::Invalid("--factors does not work under MPI".into()).into());
        }
        let context = self.agree(self.context())?;
        let read = || solve::check_outputs(arguments).and_then(|()| solve::read(arguments));
        let system = self.agree((self.ranks.rank() == 0).then(read).transpose())?;
        let is_complex = matches!(system, Some((Matrix::Complex(_), _) | (_, Some((Matrix::Complex(_), _)))));
        match self.of_first(vec![is_complex])[0] {
            true => self.solve::<Complex64>(&context, system),
            false => self.solve::<f64>(&context, system),
        }
    }

    /// The ranks of a machine share its cores, unless `RAYON_NUM_THREADS` says how many each takes.
    fn context(&self) -> Result<SparseContext, Failure> {
        let machine = self.world.split_shared(0);
        let share = sysinfo::System::physical_core_count().map_or(usize::MAX, |cores| cores / machine.size() as usize);
        let default = thread::available_parallelism().map_or(1, NonZero::get).min(share).max(1);
        let threads = if env::var_os("RAYON_NUM_THREADS").is_some() { rayon::current_num_threads() } else { default };
        Ok(self.arguments.solver.context_of_rank(machine.rank() as usize, threads)?)
    }

    /// As `Ranks::agree`. The rank that failed keeps the name of the file.
    fn agree<R>(&self, result: Result<R, Failure>) -> Result<R, Failure> {
        let agreed = self.ranks.agree(result.as_ref().map(drop).map_err(|failure| failure.error.clone()));
        result.and_then(|value| Ok(agreed.map(|()| value)?))
    }

    /// The first rank's list.
    fn of_first<V: Equivalence + Clone + Default>(&self, mut list: Vec<V>) -> Vec<V> {
        let (first, mut len) = (self.world.process_at_rank(0), list.len());
        first.broadcast_into(&mut len);
        list.resize(len, V::default());
        // An empty list of bytes has the address 1, which Open MPI takes for `MPI_IN_PLACE`.
        if len > 0 {
            first.broadcast_into(&mut list[..]);
        }
        list
    }

    /// The first rank's matrix and right-hand sides, and the number of entries. The other ranks have no rows.
    fn prepare<T: Element>(
        &self,
        system: Option<(Matrix, Option<Given>)>,
    ) -> Result<(Triplets<T>, Dense<T>, usize), Failure> {
        let Some((a, b)) = system else {
            return Ok((Triplets::new(0, 0), Dense { rows: 0, cols: 0, values: Vec::new() }, 0));
        };
        let (a, host) = (a.into_triplets::<T>()?, SparseContext::builder().device(Device::Cpu).build()?);
        let uploaded = Uploaded::new(&host, &a, self.arguments.keep_zeros).blame(&self.arguments.matrix)?;
        let b = solve::right_sides(self.arguments, &host, (&uploaded, a.clone()), b)?;
        Ok((a, b, uploaded.entries))
    }

    fn solve<T: Element>(
        &self,
        context: &SparseContext,
        system: Option<(Matrix, Option<Given>)>,
    ) -> Result<(), Failure> {
        let (arguments, (a, b, entries)) = (self.arguments, self.agree(self.prepare::<T>(system))?);
        let options = arguments.solver.options_with(&self.of_first(arguments.solver.signs(&a)), 1);
        let view = if arguments.keep_zeros { MatrixView::from(&a) } else { MatrixView::from(&a).without_zeros() };
        let mut solver = DistributedSolver::new(context, &self.ranks, view, options).blame(&arguments.matrix)?;
        drop(a);
        let solved = solver.solve_as(arguments.operator().0, Columns::new(&b.values, b.rows, b.cols));
        let (x, is_first) = (Dense { values: solved.blame(&arguments.matrix)?, ..b }, self.ranks.rank() == 0);
        self.agree(if is_first { solve::write(arguments, &x) } else { Ok(()) })?;
        let outcome = Outcome {
            rows: x.rows,
            cols: x.rows,
            entries,
            right_hand_sides: x.cols,
            ordering: solver.analyse()?.ordering().clone(),
            ranks: self.ranks.size(),
            least_norm: false,
            report: solver.report().clone(),
            diagnosis: Diagnosis::of(&mut solver, arguments.json),
        };
        if is_first { solve::print(arguments, &outcome) } else { Ok(()) }
    }
}
