//! Random patterns, and patterns whose trees are extreme.

use sparsefront::{Device, Route, SparseContext, model};

use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices:
        random_against_dense, diagonal, chain, arrow, wide_families, disconnected_pieces, elasticity,
    );
    suite.add("cpu::long_chain_on_a_small_stack", &[], long_chain_on_a_small_stack);
}

fn random_against_dense<T: Element>(target: &Target) -> Outcome {
    let orderings = [Ordering::Auto, Ordering::MinimumDegree, Ordering::NestedDissection, Ordering::Natural];
    for seed in 0..target.size(24, 120) as u64 {
        case(format!("seed {seed}"), || {
            let mut random = Random(seed);
            let size = 1 + random.below([12, 60, 160][seed as usize % 3]);
            let (mut graph, density) = (patterns::dense(size), random.between(0.0, 1.0).powi(4));
            graph.edges.retain(|_| random.between(0.0, 1.0) < density);
            let lower = definite::<T>(&graph, seed);
            let a = [adjoint(&lower), whole(&lower), scattered(&lower), lower][random.below(4)].clone();

            let cols = 1 + random.below(4);
            let b = random.vector::<T>(size * cols);
            let mut solver = target.solver_with(&a, Options::new().ordering(orderings[random.below(4)].clone()))?;
            let found = solver.solve(Columns::new(&b, size, cols))?;
            let x = dense_solve(&a.clone().cast(), &widened(&b)).into_iter().map(T::from_complex).collect();
            assert_solved(&solver, &a, &found, &(x, b));
            Ok(())
        })?;
    }
    Ok(())
}

fn check_graph<T: Element>(target: &Target, graph: &Graph, orderings: &[Ordering]) -> Outcome {
    let a = definite::<T>(graph, 1);
    orderings.iter().try_for_each(|ordering| {
        case((graph.size, ordering), || {
            let mut solver = target.solver_with(&a, Options::new().ordering(ordering.clone()))?;
            check_solves(&mut solver, &a, 1)?;
            check_solves(&mut solver, &a, 3)
        })
    })
}

const ORDERINGS: &[Ordering] = &[Ordering::Natural, Ordering::MinimumDegree, Ordering::NestedDissection];

/// On real devices there are more fronts in one level than the second dimension of a grid could hold.
fn diagonal<T: Element>(target: &Target) -> Outcome {
    check_graph::<T>(target, &patterns::diagonal(target.size(300, 70_000)), ORDERINGS)
}

fn chain<T: Element>(target: &Target) -> Outcome {
    check_graph::<T>(target, &patterns::chain(target.size(300, 10_000)), ORDERINGS)
}

/// Recursing on the depth of this tree would overflow the stack.
fn long_chain_on_a_small_stack() -> Outcome {
    let a = definite::<f64>(&patterns::chain(50_000), 1);
    let check = |(method, route)| {
        let context = SparseContext::builder().device(Device::Cpu).build()?;
        let options = Options::new().method(method).route(route).ordering(Ordering::Natural);
        let b = known_solution(&a, 1).1;
        let x = Solver::with_options(&context, &context.upload(&a)?, options)?.solve(&b)?;
        assert!(backward_error(&a, &x, &b).componentwise <= refinement_threshold::<f64>(), "{method}, {route}");
        Ok(())
    };
    let fronts = [Method::Cholesky, Method::Ldl, Method::Lu, Method::Qr].map(|method| (method, Route::Fronts));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).stack_size(256 << 10).build()?;
    pool.install(|| fronts.into_iter().chain([(Method::Lu, Route::LeftLooking)]).try_for_each(check))
}

/// The hubs' rows are so long that the residual's kernel gives each of them whole thread blocks.
fn arrow<T: Element>(target: &Target) -> Outcome {
    check_graph::<T>(target, &patterns::arrow(target.size(700, 5000), 3), &[Ordering::Auto, Ordering::NestedDissection])
}

/// A front gathers from at most eight children, so these need one and two levels of fronts in between.
fn wide_families<T: Element>(target: &Target) -> Outcome {
    [(9, 20, 3), (10, 20, 3), (80, 14, 5), (14, 30, 110)].into_iter().try_for_each(|(children, pivots, updates)| {
        check_graph::<T>(target, &patterns::family(children, pivots, updates), &[Ordering::Natural])
    })
}

fn disconnected_pieces<T: Element>(target: &Target) -> Outcome {
    let pieces = [patterns::diagonal(3), patterns::dense(110), patterns::chain(40), patterns::arrow(30, 2)];
    check_graph::<T>(target, &pieces.into_iter().fold(patterns::grid(8, 2), Graph::beside), ORDERINGS)
}

/// A real stiffness matrix, whose rows come in threes with one pattern.
fn elasticity<T: Element>(target: &Target) -> Outcome {
    let a = model::elasticity(target.size(4, 10))?.cast::<T>();
    let b = known_solution(&a, 1).1;
    let mut solver = target.solver(&a)?;
    let error = backward_error(&a, &solver.solve(&b)?, &b);
    assert!(error.componentwise <= refinement_threshold::<T>(), "{error:?}");
    assert_eq!(solver.report().refinement_steps, 0);
    Ok(())
}
