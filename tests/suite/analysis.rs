//! Orderings, and analyses that solvers share.

use std::thread;

use sparsefront::{Analysis, Complex32, Device, SparseContext};

use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    for class in Class::all::<f64>() {
        let name = format!("f64::permutation_reproduces_the_analysis::{}", class.name());
        suite.on_routes(&name, &[], move |target| permutation_reproduces_the_analysis::<f64>(target, class));
    }
    each_type!(suite.on_devices: every_ordering);
    suite.on_devices("shared_analysis", &[], shared_analysis);
    suite.on_devices("f64::mismatched_analysis", &[], mismatched_analysis);
}

/// The entries of L, by playing the elimination game on a dense table.
fn factor_entries(graph: &Graph, order: &[usize]) -> u64 {
    let mut joined = vec![vec![false; graph.size]; graph.size];
    graph.edges.iter().for_each(|&(i, j)| (joined[i][j], joined[j][i]) = (true, true));
    let mut entries = 0;
    for (step, &pivot) in order.iter().enumerate() {
        let later: Vec<_> = order[step + 1..].iter().copied().filter(|&other| joined[pivot][other]).collect();
        later.iter().for_each(|&i| later.iter().for_each(|&j| joined[i][j] = true));
        entries += 1 + later.len() as u64;
    }
    entries
}

fn every_ordering<T: Element>(target: &Target) -> Outcome {
    let graph = patterns::grid(14, 2);
    let a = definite::<T>(&graph, 1);
    let (natural, shuffled): (Vec<_>, _) = ((0..a.rows).collect(), Random(1).permutation(a.rows));
    let given = Ordering::Given(shuffled.clone());
    for ordering in [Ordering::Auto, Ordering::MinimumDegree, Ordering::NestedDissection, Ordering::Natural, given] {
        case(ordering.to_string(), || {
            let mut solver = target.solver_with(&a, Options::new().ordering(ordering.clone()))?;
            check_solves(&mut solver, &a, 1)?;
            let analysis = solver.analyse()?;
            let (mut order, entries) = (analysis.permutation(), analysis.factor_entries());
            assert_eq!(entries, factor_entries(&graph, &order));
            order.sort_unstable();
            assert_eq!(order, natural);
            match ordering {
                Ordering::Natural => assert_eq!(entries, factor_entries(&graph, &natural)),
                Ordering::Given(_) => assert_eq!(entries, factor_entries(&graph, &shuffled)),
                _ => assert!(entries < factor_entries(&graph, &natural)),
            }
            assert_ne!(*analysis.ordering(), Ordering::Auto);
            assert!(ordering == Ordering::Auto || *analysis.ordering() == ordering);
            Ok(())
        })?;
    }
    Ok(())
}

/// Sibling fronts, merged ones and pairs of pivots all come out as they were, so the answers have the same bits.
fn permutation_reproduces_the_analysis<T: Element>(target: &Target, class: Class) -> Outcome {
    for graph in [patterns::grid(9, 3), patterns::arrow(200, 3).beside(patterns::grid(20, 2))] {
        let a = class.hollow::<T>(&graph, 1);
        let b = known_solution(&a, 1).1;
        for ordering in [Ordering::MinimumDegree, Ordering::NestedDissection] {
            let mut first = target.solver_with(&a, Options::new().ordering(ordering))?;
            let analysis = first.analyse()?;
            let mut second =
                target.solver_with(&a, Options::new().ordering(Ordering::Given(analysis.permutation())))?;
            let again = second.analyse()?;
            assert_eq!(
                (again.permutation(), again.row_permutation()),
                (analysis.permutation(), analysis.row_permutation())
            );
            assert_eq!((again.factor_entries(), again.flops()), (analysis.factor_entries(), analysis.flops()));
            assert!(bits(&second.solve(&b)?) == bits(&first.solve(&b)?));
        }
    }
    Ok(())
}

fn shared_analysis(target: &Target) -> Outcome {
    fn solve_with<T: Element>(target: &Target, analysis: &Analysis) -> Outcome {
        let a = definite::<T>(&patterns::grid(10, 2), size_of::<T>() as u64);
        let mut solver = target.solver_with(&a, Options::new().analysis(analysis))?;
        check_solves(&mut solver, &a, 1)?;
        assert_eq!((solver.report().analyses, solver.report().factor_entries), (0, analysis.factor_entries()));
        Ok(())
    }
    // The analysis is made in another context, from the same pattern stored in another way, and outlives both.
    let analysis = {
        let context = SparseContext::builder().device(Device::Cpu).build()?;
        let a = context.upload(&scattered(&whole(&definite::<f64>(&patterns::grid(10, 2), 0))))?;
        Analysis::new(&context, &a, &Ordering::NestedDissection)?
    };
    let analysis = &analysis;
    let solves = [solve_with::<f32>, solve_with::<f64>, solve_with::<Complex32>, solve_with::<Complex64>];
    thread::scope(|scope| {
        let threads = solves.map(|solve| scope.spawn(move || solve(target, analysis)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn mismatched_analysis(target: &Target) -> Outcome {
    let analysis = target.solver(&parse::<f64>("4 1 .; 1 4 .; . . 4"))?.analyse()?;
    // The first of these patterns has the same size and number of entries as the one that was analysed.
    for other in ["4 . .; . 4 1; . 1 4", "4 . .; . 4 .; . . 4", "4 1; 1 4"] {
        let solver = target.solver_with(&parse::<f64>(other), Options::new().analysis(&analysis));
        assert_bad_input(solver, "the analysis is of another pattern");
    }
    Ok(())
}
