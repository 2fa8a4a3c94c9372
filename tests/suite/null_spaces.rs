//! Systems that are singular on purpose: their verdicts, solutions, ranks, null spaces and inertias.

use nalgebra::DMatrix;
use sparsefront::{BatchSolver, Device, MatrixType, Recovery};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_routes: closed_cavity, singular_is_allowed, inertia_of_free_truss, queries_of_exactly_singular);
    each_type!(suite.on_devices: batch_of_cavities, rank_follows_the_values);
    suite.on_routes("f64::rare_states", &[], rare_states);
    suite.on_routes("f64::many_small_floating_graphs", &[], many_small_floating_graphs);
    suite.on_devices("f64::rank_is_never_left_unknown", &[], rank_is_never_left_unknown);
    suite.on_routes("f64::large_floating_mesh", &[], large_floating_mesh);
    suite.on_routes("c64::damped_matrix_has_no_inertia", &[], damped_matrix_has_no_inertia);
}

fn allowed() -> Options {
    Options::new().allow_singular(true)
}

/// The Laplacian of a graph with random weights, whose null vectors are constant on each connected piece.
fn laplacian<T: Element>(graph: &patterns::Graph, seed: u64) -> Triplets<T> {
    let (mut a, mut random) = (Triplets::new(graph.size, graph.size), Random(seed));
    for &(i, j) in &graph.edges {
        let weight = real::<T>(random.between(0.5, 1.5));
        [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]
            .into_iter()
            .for_each(|(i, j, w)| a.push(i, j, w));
    }
    a
}

/// Flow in a closed box of k by k cells, with a velocity on each edge between cells. The pressures come last, and are
/// free up to a constant. `sign` is that of the continuity equations.
fn cavity<T: Element>(k: usize, viscosity: f64, sign: f64) -> Triplets<T> {
    let edges = patterns::grid(k, 2).edges;
    let mut a = Triplets::new(edges.len() + k * k, edges.len() + k * k);
    for (edge, &(i, j)) in edges.iter().enumerate() {
        a.push(edge, edge, real(3.0 * viscosity));
        (edge > 0).then(|| [(edge, edge - 1), (edge - 1, edge)].map(|(row, col)| a.push(row, col, real(-viscosity))));
        for (cell, slope) in [(edges.len() + i, 1.0), (edges.len() + j, -1.0)] {
            a.push(edge, cell, real(slope));
            a.push(cell, edge, real(sign * slope));
        }
    }
    a
}

/// Forces on the first few velocities of a cavity, and an inflow into its last cell.
fn cavity_load<T: Element>(size: usize, inflow: f64) -> Vec<T> {
    (0..size).map(|row| real(if row + 1 == size { inflow } else { f64::from(row < 3) })).collect()
}

/// ‖b − A x‖ / ‖b‖.
fn relative_residual<T: Element>(a: &Triplets<T>, x: &[T], b: &[T]) -> f64 {
    let sizes = |v: Vec<Complex64>| largest(v.into_iter().map(modulus));
    sizes(widened(&product(a, x)).iter().zip(widened(b)).map(|(ax, b)| ax - b).collect()) / sizes(widened(b))
}

/// Without the option, a singular matrix gets a small residual and a mark, or a refusal. It never gets a huge x.
fn closed_cavity<T: Element>(target: &Target) -> Outcome {
    let shapes = [(3, 0.1, -1.0), (4, 1.0, 1.0), (5, 0.3, 1.0), (7, 2.0, -1.0), (12, 0.01, 1.0), (3, 7.0, 1.0)];
    let mut answered = 0;
    for (k, viscosity, sign) in shapes.into_iter().take(target.size(3, 6)) {
        let a = cavity::<T>(k, viscosity, sign);
        let (mut solver, b) = (target.solver(&a)?, cavity_load(a.rows, 0.0));
        match solver.solve(&b) {
            Ok(x) => {
                assert!(relative_residual(&a, &x, &b) <= 100.0 * tolerance::<T>(), "{k} cells");
                assert!(solver.report().near_singular.is_some());
                answered += 1;
            }
            Err(error) => {
                assert!(matches!(error, Error::Singular { .. }) && error.to_string().contains("allow_singular"))
            }
        }
        assert_refused!(target.solver(&a)?.solve(&cavity_load(a.rows, 1.0)), Error::Singular { .. });
    }
    // cuSOLVER's QR finds the rank, and so refuses them all.
    assert!(answered > 0 || target.is_cusolver());
    Ok(())
}

/// Checks everything that the option offers against the SVD.
fn check_singular<T: Element>(target: &Target, a: &Triplets<T>, nullity: usize, options: Options) -> Outcome {
    let (n, accuracy) = (a.rows, by_precision::<T>(2e-3, 1e-10));
    let mut basic = target.solver_with(a, options.clone().allow_singular(true))?;
    let mut shortest = target.solver_with(a, options.allow_singular(true).least_norm(true))?;
    for operation in OPERATIONS.into_iter().take(2 + usize::from(T::IS_COMPLEX)) {
        let a = operated(a, operation);
        let (dense, (known, b)) = (Dense::new(&a).0, known_solution(&a, 2));
        let x = basic.solve_as(operation, Columns::new(&b, n, 2))?;
        assert!(backward_error(&a, &x, &b).relaxed <= tolerance::<T>() && relative_residual(&a, &x, &b) <= accuracy);
        assert_eq!(basic.report().rank, Some(n - nullity));

        let basis = DMatrix::from_vec(n, nullity, widened(&basic.null_space_as(operation)?));
        assert!((&dense * &basis).norm() <= accuracy * dense.norm(), "{operation:?}");
        assert!((basis.adjoint() * &basis - DMatrix::identity(nullity, nullity)).norm() <= accuracy);
        let known = DMatrix::from_vec(n, 2, widened(&known));
        let least = &known - &basis * (basis.adjoint() * &known);
        assert_within(&widened(&shortest.solve_as(operation, Columns::new(&b, n, 2))?), least.as_slice(), accuracy);

        // The second right-hand side gains a part outside the range.
        let left = if operation == Operation::Plain { Operation::Adjoint } else { Operation::Plain };
        let (mut b, outside) = (b, widened(&basic.null_space_as(left)?));
        for (b, part) in b[n..].iter_mut().zip(outside) {
            *b += T::from_complex(if operation == Operation::Transpose { part.conj() } else { part });
        }
        let outcome = basic.solve_as(operation, Columns::new(&b, n, 2));
        assert_refused!(outcome, Error::Inconsistent { col: 1, rank, .. } if rank == n - nullity);
    }
    assert_eq!((basic.determinant()?.sign, basic.reciprocal_condition()?), (T::default(), 0.0));
    Ok(())
}

fn singular_is_allowed<T: Element>(target: &Target) -> Outcome {
    // The last two vertices have no edge, so their rows are empty.
    let pieces = patterns::grid(5, 2).beside(patterns::chain(7)).beside(patterns::diagonal(2));
    let twist = |at: usize| if T::IS_COMPLEX { Complex64::cis(at as f64) } else { Complex64::ONE };
    let floating = laplacian::<T>(&patterns::grid(6, 2), 2);
    let matrices = [
        (laplacian(&pieces, 1), 4),
        (mapped(&floating, |row, col, value| twist(row) * value * twist(col).conj()), 1),
        (mapped(&floating, |row, col, value| twist(row) * value * twist(col)), 1),
        (mapped(&floating, |row, col, value| twist(row) * value * (1 + col % 3) as f64), 1),
        (cavity(4, 1.0, 1.0), 1),
        (cavity(4, 0.1, -1.0), 1),
        (parse("1 2 3; 2 4 6; -1 -2 -3"), 2),
        (parse(". 1 .; . . 1; . . ."), 1),
    ];
    for (number, (a, nullity)) in matrices.iter().enumerate().step_by(target.size(3, 1)) {
        case(number, || check_singular(target, a, *nullity, Options::new()))?;
    }
    check_singular(target, &floating, 1, Options::new().matrix_type(MatrixType::PositiveDefinite))
}

fn rank_follows_the_values<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver_with(&parse::<T>("0 0; 0 0"), allowed())?;
    for (values, rank) in
        [([0.0; 4], 0), ([2.0, 1.0, 1.0, 3.0], 2), ([1.0, 2.0, 2.0, 4.0], 1), ([4.0, 1.0, 1.0, 4.0], 2)]
    {
        solver.refactor(&reals::<T>(&values))?;
        assert_eq!((solver.report().rank, solver.null_space()?.len()), (Some(rank), 2 * (2 - rank)));
        assert_eq!(solver.report().device, if rank == 2 { target.device } else { Device::Cpu });
    }
    assert_bad_input(target.solver(&parse::<T>("1"))?.null_space(), "allow_singular");
    if target.device != Device::Cpu {
        let mut confined = target.solver_with(&parse::<T>("1 2; 2 4"), allowed().stay_on_gpu(true))?;
        assert_refused!(confined.factorize(), Error::RankNeedsCpu);
    }
    Ok(())
}

/// A Markov chain that drifts toward its first state. Eliminating the states in their order leaves no small pivot.
fn rare_states(target: &Target) -> Outcome {
    let (n, mut random) = (120, Random(3));
    let (mut a, mut stationary) = (Triplets::new(n, n), vec![1.0]);
    for state in 1..n {
        let (up, down) = (random.between(0.2, 0.4), random.between(0.9, 1.1));
        [(state, state - 1, up), (state - 1, state - 1, -up), (state - 1, state, down), (state, state, -down)]
            .into_iter()
            .for_each(|(row, col, rate)| a.push(row, col, rate));
        stationary.push(stationary[state - 1] * up / down);
    }
    let mut solver = target.solver_with(&a, allowed().ordering(Ordering::Natural))?;
    let found = solver.null_space()?;
    assert_eq!(solver.report().rank, Some(n - 1));
    assert_close(&found.iter().map(|share| share / found[0]).collect::<Vec<_>>(), &stationary);
    Ok(())
}

/// The rounding errors of b add up over the whole mesh, and must not be left in one row.
fn large_floating_mesh(target: &Target) -> Outcome {
    let graph = patterns::grid(target.size(12, 120), 2);
    let (a, x) = (laplacian::<f64>(&graph, 1), Random(1).vector::<f64>(graph.size));
    let mut b = product(&a, &x);
    b.iter_mut().for_each(|b| *b += 1e-14);
    let mut solver = target.solver_with(&a, allowed().least_norm(true))?;
    let (found, mean) = (solver.solve(&b)?, x.iter().sum::<f64>() / x.len() as f64);
    assert_within(&widened(&found), &widened(&x.iter().map(|x| x - mean).collect::<Vec<_>>()), 1e-10);
    b[0] += 1e-3;
    assert_refused!(solver.solve(&b), Error::Inconsistent { .. });
    Ok(())
}

fn batch_of_cavities<T: Element>(target: &Target) -> Outcome {
    let all = [1.0, 0.3, 2.0, 0.7].map(|viscosity| cavity::<T>(5, viscosity, 1.0));
    let (n, values) = (all[0].rows, all.iter().flat_map(|a| a.values.clone()).collect::<Vec<_>>());
    let b = [0.0, 1.0, 0.0, 1.0].map(|inflow| cavity_load::<T>(n, inflow));
    for allow in [false, true] {
        let (context, mut x) = (target.context(), vec![T::default(); 4 * n]);
        let mut batch =
            BatchSolver::with_options(context, &context.upload(&all[0])?, Options::new().allow_singular(allow))?;
        batch.refactor(Columns::new(&values, values.len() / 4, 4))?;
        assert_refused!(
            batch.solve_into(Columns::new(&b.concat(), n, 4), ColumnsMut::new(&mut x, n, 4)),
            Error::Instances { .. }
        );
        for (k, result) in batch.results().iter().enumerate() {
            match result {
                Ok(_) => assert!(
                    k % 2 == 0 && relative_residual(&all[k], &x[k * n..][..n], &b[k]) <= 100.0 * tolerance::<T>()
                ),
                Err(Error::Inconsistent { .. }) => assert!(allow && k % 2 == 1),
                Err(error) => assert!(!allow && matches!(error, Error::Singular { .. }), "{error}"),
            }
        }
    }
    Ok(())
}

/// A braced cube of bars with no supports has six rigid motions.
fn inertia_of_free_truss<T: Element>(target: &Target) -> Outcome {
    for side in 2..target.size(4, by_precision::<T>(5.0, 7.0) as usize) {
        let (nodes, mut random) = (side * side * side, Random(side as u64));
        let cell = |node: usize| [node % side, node / side % side, node / side / side];
        let places: Vec<_> =
            (0..nodes).map(|node| cell(node).map(|at| at as f64 + random.between(-0.2, 0.2))).collect();
        let mut a = Triplets::<T>::new(3 * nodes, 3 * nodes);
        let bars = (0..nodes).flat_map(|i| (0..i).map(move |j| (i, j)));
        for (i, j) in bars.filter(|&(i, j)| cell(i).iter().zip(cell(j)).all(|(i, j)| i.abs_diff(j) <= 1)) {
            let ends = [(i, 1.0), (j, -1.0)]
                .map(|(node, sign)| [0, 1, 2].map(|d| (3 * node + d, sign * (places[i][d] - places[j][d]))));
            let ends = ends.as_flattened();
            ends.iter().for_each(|&(row, u)| ends.iter().for_each(|&(col, v)| a.push(row, col, real(u * v))));
        }
        for options in [Options::new(), allowed()] {
            let inertia = target.solver_with(&a, options)?.inertia()?;
            assert_eq!(inertia, Inertia { positive: 3 * nodes - 6, negative: 0, zero: 6 }, "{side} nodes a side");
        }
    }
    Ok(())
}

fn queries_of_exactly_singular<T: Element>(target: &Target) -> Outcome {
    for (text, [positive, negative, zero]) in
        [("1 2; 2 4", [1, 0, 1]), ("-1 . .; . . .; . . 2", [1, 1, 1]), ("0", [0, 0, 1])]
    {
        let mut solver = target.solver(&parse::<T>(text))?;
        assert_eq!(solver.determinant()?, Determinant { sign: T::default(), log_modulus: f64::NEG_INFINITY });
        let before = solver.report().factorizations;
        for _ in 0..2 {
            assert_eq!(solver.inertia()?, Inertia { positive, negative, zero });
            assert_eq!(
                solver.report().factorizations,
                before + 1,
                "the extra factorization is reported, and made once"
            );
        }
        assert_refused!(solver.factorize(), Error::Singular { .. } | Error::StructurallySingular { .. });
    }
    Ok(())
}

fn damped_matrix_has_no_inertia(target: &Target) -> Outcome {
    let damped = |loss: f64| with_entry(&parse::<Complex64>("2 1; 1 -3"), (1, 1), Complex64::new(-3.0, loss));
    let mut warm = target.solver(&damped(0.0))?;
    for loss in [1e-6, 1e-10, 1e-12] {
        assert_refused!(target.solver(&damped(loss))?.inertia(), Error::NotSymmetric { row: 1, col: 1 });
        warm.refactor(&damped(0.0).values)?;
        assert_eq!(warm.inertia()?, Inertia { positive: 1, negative: 1, zero: 0 });
        warm.refactor(&damped(loss).values)?;
        assert_refused!(warm.inertia(), Error::NotSymmetric { .. });
    }
    Ok(())
}

/// Among many matrices, some have a null vector that is nearly orthogonal to the solver's random right-hand side.
fn many_small_floating_graphs(target: &Target) -> Outcome {
    let count = if target.device == Device::Cpu { 4000 } else { 20 };
    for seed in 0..count {
        let (size, mut random) = (6 + seed as usize % 5, Random(seed));
        let mut a = Triplets::<f64>::new(size, size);
        for (i, j) in (1..size).flat_map(|i| [(i, i - 1), (i, i / 3)]) {
            let weight = 10_f64.powf(random.between(-3.0, 3.0));
            for (row, col, sign) in [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)] {
                a.push(row, col, sign * weight);
            }
        }
        let unbalanced = vec![1.0; size];
        let outcome = target.solver(&a)?.solve(&unbalanced);
        assert!(matches!(outcome, Err(Error::Singular { .. })), "seed {seed}: {outcome:?}");
        let mut solver = target.solver_with(&a, allowed())?;
        assert_eq!(solver.null_space()?.len(), size, "seed {seed}");
    }
    Ok(())
}

fn rank_is_never_left_unknown(target: &Target) -> Outcome {
    let a = laplacian::<f64>(&patterns::grid(4, 2), 1);
    let limited = target.solver_with(&a, allowed().best_effort(Recovery::Refinement));
    assert!(matches!(limited, Err(Error::Invalid(cause)) if cause.contains("best_effort")));

    let (mut solver, mut regular) = (target.solver_with(&a, allowed())?, a.values.clone());
    regular[0] += 1.0;
    solver.refactor(&regular)?;
    solver.enqueue_refactor(&target.context().buffer(&a.values)?)?;
    solver.wait()?;
    assert_eq!(solver.null_space()?.len(), a.rows);
    Ok(())
}
