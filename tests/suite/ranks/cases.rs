//! What every rank does in the tests of `DistributedSolver`. Each rank makes the whole problem, and keeps its rows.

use std::ops::ControlFlow::{Break, Continue};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use sparsefront::{Complex32, Device, DistributedSolver, ErrorKind, Phase, Ranks, Report, Route, SparseContext, model};

use crate::support::*;

pub struct Rank {
    pub ranks: Ranks,
    pub context: SparseContext,
    /// The side of a grid, or the order of a dense matrix.
    pub size: usize,
}

pub type Case = fn(&Rank) -> Outcome;

pub const CASES: [(&str, Case); 7] = [
    ("against_one_solver", against_one_solver),
    ("layouts", layouts),
    ("forests_and_tiny_systems", forests_and_tiny_systems),
    ("recovery", recovery),
    ("faults_of_the_values", faults_of_the_values),
    ("strong_convection", strong_convection),
    ("faults_of_one_rank", faults_of_one_rank),
];

impl Rank {
    fn is_last(&self) -> bool {
        self.ranks.rank() + 1 == self.ranks.size()
    }

    fn even_rows(&self, size: usize) -> Range<usize> {
        size * self.ranks.rank() / self.ranks.size()..size * (self.ranks.rank() + 1) / self.ranks.size()
    }

    fn solver<T: Element>(&self, a: &Triplets<T>, options: Options) -> Outcome<DistributedSolver<T>> {
        Ok(DistributedSolver::new(&self.context, &self.ranks, &block(a, self.even_rows(a.rows)), options)?)
    }
}

fn block<T: Element>(a: &Triplets<T>, rows: Range<usize>) -> Triplets<T> {
    let mut block = Triplets::new(rows.len(), a.cols);
    whole(a)
        .iter()
        .filter(|(row, ..)| rows.contains(row))
        .for_each(|(row, col, value)| block.push(row - rows.start, col, value));
    block
}

fn single<T: Element>(a: &Triplets<T>, options: Options) -> Outcome<Solver<T>> {
    let context = SparseContext::builder().device(Device::Cpu).build()?;
    Ok(Solver::with_options(&context, &context.upload(a)?, options.route(Route::Fronts))?)
}

fn rows_of<T: Element>(columns: &[T], size: usize, rows: Range<usize>) -> Vec<T> {
    columns.chunks(size.max(1)).flat_map(|column| &column[rows.clone()]).copied().collect()
}

/// Solves for a known x, and compares this rank's rows.
fn check<T: Element>(solver: &mut DistributedSolver<T>, a: &Triplets<T>, operation: Operation, cols: usize) -> Outcome {
    let ((x, b), rows) = (known_solution(&operated(a, operation), cols), solver.rows());
    let found = solver.solve_as(operation, Columns::new(&rows_of(&b, a.rows, rows.clone()), rows.len(), cols))?;
    let expected = rows_of(&x, a.rows, rows);
    assert_eq!(found.len(), expected.len());
    let error = largest(
        found.iter().zip(&expected).map(|(found, expected)| modulus(found.to_complex() - expected.to_complex())),
    );
    assert!(error <= by_precision::<T>(1e-3, 1e-9), "x is off by {error}");
    Ok(())
}

fn compare<T: Element>(rank: &Rank, class: Class) -> Outcome {
    let [first, second] = [1, 2].map(|seed| class.matrix::<T>(&patterns::grid(rank.size, 3), seed));
    let options = Options::new().ordering(Ordering::NestedDissection);
    let (mut solver, mut single) = (rank.solver(&first, options.clone())?, single(&second, options)?);
    check(&mut solver, &first, Operation::Plain, 1)?;
    solver.refactor(&block(&second, solver.rows()).values)?;
    for (operation, cols) in OPERATIONS.into_iter().zip([3, 1, 2]) {
        check(&mut solver, &second, operation, cols)?;
        assert_eq!(solver.report().refinement_steps, 0, "refinement may be hiding wrong factors");
    }
    assert_eq!(solver.inertia().ok(), single.inertia().ok());
    let [found, expected] = [solver.determinant()?, single.determinant()?];
    assert!(modulus(found.sign.to_complex() - expected.sign.to_complex()) < by_precision::<T>(1e-2, 1e-9));
    approx::assert_relative_eq!(found.log_modulus, expected.log_modulus, max_relative = by_precision::<T>(1e-4, 1e-11));
    let report = solver.report();
    assert_eq!((report.method, report.factor_entries), (class.method(), single.report().factor_entries));
    assert_eq!((report.device, report.memory_bytes_per_part.len()), (rank.context.device(), rank.ranks.size()));
    Ok(())
}

pub fn against_one_solver(rank: &Rank) -> Outcome {
    Class::all::<f64>().try_for_each(|class| compare::<f64>(rank, class))?;
    Class::all::<Complex32>().try_for_each(|class| compare::<Complex32>(rank, class))
}

/// One rank has the whole matrix as a triangle with duplicates, or one rank has no rows. Neither changes a bit of x.
fn layouts(rank: &Rank) -> Outcome {
    let a = definite::<f64>(&patterns::grid(rank.size, 3), 1);
    let (b, own, count) = (known_solution(&a, 1).1, rank.ranks.rank(), rank.ranks.size());
    let given = if rank.is_last() { scattered(&a) } else { Triplets::new(0, 0) };
    let mut on_one = DistributedSolver::new(&rank.context, &rank.ranks, &given, Options::new())?;
    on_one.refactor(&given.values)?;
    check(&mut on_one, &a, Operation::Plain, 35)?;
    let start = |rank: usize| if count == 1 { rank * a.rows } else { a.rows * rank.saturating_sub(1) / (count - 1) };
    let rows = start(own)..start(own + 1);
    let mut uneven = DistributedSolver::new(&rank.context, &rank.ranks, &block(&a, rows.clone()), Options::new())?;
    let mut x = vec![0.0; rows.len()];
    uneven.solve_into(&b[rows.clone()], &mut x)?;
    let mut buffer = rank.context.zeros(rows.len());
    uneven.solve_into(&b[rows.clone()], &mut buffer)?;
    assert_eq!(buffer.to_vec()?, x);
    let mut even = rank.solver(&a, Options::new())?;
    even.solve(&b[even.rows()])?;
    assert_eq!(uneven.report().backward_error, even.report().backward_error);
    check(&mut uneven, &a, Operation::Transpose, 2)
}

fn forests_and_tiny_systems(rank: &Rank) -> Outcome {
    let forest =
        patterns::grid(6, 3).beside(patterns::chain(40)).beside(patterns::dense(70)).beside(patterns::diagonal(9));
    for graph in
        [patterns::diagonal(1), patterns::dense(2), patterns::diagonal(50), patterns::family(20, 5, 70), forest]
    {
        for a in [Class::Definite, Class::General].map(|class| class.matrix::<f64>(&graph, 1)) {
            check(&mut rank.solver(&a, Options::new())?, &a, Operation::Plain, 2)?;
        }
    }
    assert!(rank.solver(&Triplets::<f64>::new(0, 0), Options::new())?.solve(&[])?.is_empty());
    Ok(())
}

/// Central differences give large entries of opposite signs, for which the diagonal is the right place to pivot.
fn strong_convection(rank: &Rank) -> Outcome {
    let (side, mut a) = (40, Triplets::new(1600, 1600));
    for k in 0..a.rows {
        a.push(k, k, 4.0);
        for step in [(k % side > 0).then_some(1), (k >= side).then_some(side)].into_iter().flatten() {
            a.push(k, k - step, -21.0);
            a.push(k - step, k, 19.0);
        }
    }
    let mut solver = rank.solver(&a, Options::new())?;
    check(&mut solver, &a, Operation::Plain, 1)?;
    let rungs = solver.report().rungs;
    assert!(!rungs.matching && !rungs.perturbation, "{rungs:?}");
    Ok(())
}

pub fn dense_front(rank: &Rank) -> Outcome {
    dense_front_with(rank, Options::new()).map(drop)
}

/// In natural order an arrow fills in completely.
pub fn dense_front_with(rank: &Rank, options: Options) -> Outcome<Report> {
    let a = definite::<f64>(&patterns::arrow(rank.size, 1), 1);
    let mut solver = rank.solver(&a, options.ordering(Ordering::Natural))?;
    check(&mut solver, &a, Operation::Plain, 1)?;
    assert_eq!(solver.report().refinement_steps, 0);
    Ok(solver.report().clone())
}

fn recovery(rank: &Rank) -> Outcome {
    // Cholesky gives way to LDL, and that to LU.
    let a = whole(&definite::<f64>(&patterns::grid(rank.size, 2), 1));
    let mut solver = rank.solver(&a, Options::new())?;
    for (changed, method) in [
        (a.clone(), Method::Cholesky),
        (with_entry(&a, (7, 7), (-9.0).into()), Method::Ldl),
        (with_entry(&a, (1, 0), 0.7.into()), Method::Lu),
    ] {
        solver.refactor(&block(&changed, solver.rows()).values)?;
        check(&mut solver, &changed, Operation::Plain, 1)?;
        assert_eq!(solver.report().method, method);
    }
    // These need 2 × 2 pivots, and a matching.
    let stokes = model::generate(&format!("stokes-{}", rank.size / 2))?.into_triplets::<f64>()?;
    for a in [stokes, Class::General.hollow(&patterns::grid(rank.size, 2), 1)] {
        let (mut solver, mut single) = (rank.solver(&a, Options::new())?, single(&a, Options::new())?);
        check(&mut solver, &a, Operation::Plain, 2)?;
        assert_eq!(solver.inertia().ok(), single.inertia().ok());
        assert!((0.1..10.0).contains(&(solver.reciprocal_condition()? / single.reciprocal_condition()?)));
    }
    // Replaced pivots leave factors that only FGMRES can make up for.
    let signs: Vec<i8> = (0..a.rows).map(|row| if row % 20 == 3 { -1 } else { 1 }).collect();
    let mut solver = rank.solver(&a, Options::new().quasi_definite(&signs, 1.0))?;
    check(&mut solver, &a, Operation::Plain, 1)?;
    assert!(solver.report().rungs.fgmres || signs.len() > 400);
    // With so many wrong signs x overflows, which says nothing about the matrix.
    let mut shifted = whole(&model::poisson3d(9)?);
    (0..shifted.rows).for_each(|k| shifted.push(k, k, -3.3));
    let mut solver = rank.solver(&shifted, Options::new().quasi_definite(&[1; 729], 1e-8))?;
    assert_refused!(solver.solve(&vec![1.0; solver.rows().len()]), Error::NeedsOneRank { .. });
    Ok(())
}

/// Each error is the one that a single solver gives, and the solver goes on after it.
fn faults_of_the_values(rank: &Rank) -> Outcome {
    let a = whole(&definite::<f64>(&patterns::grid(rank.size.min(9), 3), 1));
    let (mut solver, mut single, last) = (rank.solver(&a, cholesky())?, single(&a, cholesky())?, a.rows - 1);
    for (place, value) in
        [((last, last), f64::INFINITY), ((5, 5), -1.0), ((last / 2, last / 2), -1.0), ((last, last), f64::NAN)]
    {
        let faulty = with_entry(&a, place, value.into());
        let error = solver.refactor(&block(&faulty, solver.rows()).values).unwrap_err();
        assert_eq!(error.to_string(), single.refactor(&faulty.values).unwrap_err().to_string());
        assert_eq!(solver.solve(&vec![1.0; solver.rows().len()]).unwrap_err().to_string(), error.to_string());
    }
    let unsymmetric = block(&with_entry(&a, (last, last - 1), 5.0.into()), solver.rows());
    assert_refused!(solver.refactor(&unsymmetric.values), Error::NotSymmetric { row, col } if row + col == 2 * last - 1);
    solver.refactor(&block(&a, solver.rows()).values)?;
    let b: Vec<_> = solver.rows().map(|row| if row == last { f64::NAN } else { 1.0 }).collect();
    assert_refused!(solver.solve(&b), Error::NotFinite { row, col: 0, .. } if row == last);
    check(&mut solver, &a, Operation::Plain, 1)?;

    let mut empty_row = rank.solver(&parse::<f64>("1 1 .; 1 2 .; 1 3 ."), Options::new())?;
    assert_refused!(empty_row.factorize(), Error::StructurallySingular { unknown: 2 });
    let mut singular = rank.solver(&parse::<f64>("1 2 3; 4 5 6; 7 8 9"), Options::new())?;
    let b = [1.0, 0.0, 0.0];
    assert_refused!(singular.solve(&b[singular.rows()]), Error::NeedsOneRank { .. } | Error::Singular { .. });
    Ok(())
}

#[track_caller]
fn assert_from_last<R>(rank: &Rank, result: sparsefront::Result<R>, words: &str) {
    let error = result.err().expect("the call succeeded");
    let is_named = matches!(error, Error::OnRank { rank: first, .. } if first + 1 == rank.ranks.size());
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains(words), "{error}");
    assert_eq!(is_named, rank.ranks.size() > 1);
}

fn faults_of_one_rank(rank: &Rank) -> Outcome {
    let (a, last) = (definite::<f64>(&patterns::grid(rank.size, 3), 1), rank.is_last());
    let own = block(&a, rank.even_rows(a.rows));
    let new = |rows: &Triplets<f64>, options| DistributedSolver::new(&rank.context, &rank.ranks, rows, options);
    let mut broken = own.clone();
    broken.col_indices[0] += if last { 1 << 30 } else { 0 };
    assert_from_last(rank, new(&broken, Options::new()), "entry 0 has column");
    let mut wider = own.clone();
    wider.cols += usize::from(last);
    assert_bad_input(new(&wider, Options::new()), if rank.ranks.size() > 1 { "columns" } else { "square" });
    assert_bad_input(new(&own, Options::new().method(Method::Qr)), "does not have QR");

    let stop = Arc::new(Mutex::new(None));
    let stopping = stop.clone();
    let options = Options::new().progress(move |now| {
        if last && *stopping.lock().unwrap() == Some(now.phase) && now.share > 0.0 { Break(()) } else { Continue(()) }
    });
    let mut solver = new(&own, options)?;
    for phase in [Phase::Ordering, Phase::Planning, Phase::Factorizing, Phase::Solving] {
        *stop.lock().unwrap() = Some(phase);
        assert_refused!(solver.solve(&vec![1.0; own.rows]), Error::Cancelled);
    }
    *stop.lock().unwrap() = None;
    check(&mut solver, &a, Operation::Plain, 1)?;
    assert_from_last(rank, solver.refactor(&own.values[usize::from(last)..]), "expected");
    assert_from_last(rank, solver.solve(&vec![1.0; own.rows + usize::from(last)]), "rows, but needs");
    if rank.ranks.size() > 1 {
        assert_bad_input(new(&own, Options::new().tolerance(if last { 1e-9 } else { 1e-12 })), "different options");
        let cols = 1 + usize::from(last);
        assert_bad_input(solver.solve(Columns::new(&vec![1.0; own.rows * cols], own.rows, cols)), "different numbers");
        assert_bad_input(
            if last { solver.determinant().map(drop) } else { solver.refactor(&own.values) },
            "different calls",
        );
    }
    check(&mut solver, &a, Operation::Plain, 1)
}
