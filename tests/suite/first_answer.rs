//! What shortens the time to the first answer: derived analyses, cheap orders, and factorizing only once.

use sparsefront::{Analysis, Method, Route, model};

use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    suite.on_devices("f64::derived_after_remeshing", &[], derived_after_remeshing);
    suite.on_cpu("f64::derived_after_any_change", &[], derived_after_any_change);
    suite.on_cpu("f64::derived_fill_does_not_drift", &[], fill_does_not_drift);
    suite.on_cpu("f64::poor_origins_are_not_kept", &[], poor_origins_are_not_kept);
    suite.on_cpu("f64::long_edges_in_a_lattice", &[], long_edges_in_a_lattice);
    suite.on_cpu("f64::bad_hints_are_refused", &[], bad_hints_are_refused);
    suite.on_cpu("f64::few_factorizations", &[], few_factorizations);
    suite.on_cpu("f64::waves_are_factorized_once", &[], waves_are_factorized_once);
}

/// The graph without the vertices that are `removed`, and the number that each of the others had.
fn without(graph: &Graph, removed: impl Fn(usize) -> bool) -> (Graph, Vec<Option<usize>>) {
    let kept: Vec<usize> = (0..graph.size).filter(|&vertex| !removed(vertex)).collect();
    let label = |vertex: usize| kept.binary_search(&vertex).ok();
    let edges = graph.edges.iter().filter_map(|&(a, b)| label(a).zip(label(b))).collect();
    (Graph { size: kept.len(), edges }, kept.into_iter().map(Some).collect())
}

fn analysed(target: &Target, graph: &Graph, options: Options) -> Outcome<Analysis> {
    Ok(target.solver_with(&definite::<f64>(graph, 1), options)?.analyse()?)
}

/// A region of a square is meshed again, in the middle where the first separators cross, or near a side.
fn derived_after_remeshing(target: &Target) -> Outcome {
    let side = target.size(40, 120);
    let mesh = patterns::grid(side, 2);
    let earlier = analysed(target, &mesh, Options::new().ordering(Ordering::NestedDissection))?;
    for centre in [side / 2, side / 5] {
        let inside =
            |vertex: usize| (vertex % side).abs_diff(centre).max((vertex / side).abs_diff(side / 2)) <= side / 20;
        let numbers: Vec<_> = (0..mesh.size).map(|vertex| Some(vertex).filter(|_| !inside(vertex))).collect();
        let mut changed = mesh.clone();
        changed.edges.extend((0..mesh.size).filter(|&v| inside(v) && inside(v + side + 1)).map(|v| (v + side + 1, v)));

        let a = definite::<f64>(&changed, 2);
        let mut solver = target.solver_with(&a, Options::new().derived_from(&earlier, &numbers))?;
        let (derived, fresh) =
            (solver.analyse()?, analysed(target, &changed, Options::new().ordering(Ordering::NestedDissection))?);
        assert_eq!(*derived.ordering(), Ordering::Derived);
        assert!(derived.factor_entries() * 100 <= fresh.factor_entries() * 105, "{derived:?} against {fresh:?}");
        check_solves(&mut solver, &a, 1)?;
    }
    Ok(())
}

/// Unknowns and entries come and go at random, under each kind of pivots.
fn derived_after_any_change(target: &Target) -> Outcome {
    let mut repaired = Tally::default();
    for seed in 0..seeds(60)? {
        case(seed, || {
            let mut random = Random(seed);
            let mesh = patterns::grid(8 + random.below(20), 2).beside(patterns::chain(1 + random.below(30)));
            let earlier = analysed(target, &mesh, Options::new())?;
            let (gap, first) = (random.below(40), random.below(mesh.size));
            let (mut changed, mut numbers) = without(&mesh, |vertex| (first..first + gap).contains(&vertex));
            for vertex in changed.size..changed.size + random.pick(&[0, 1, 5, 30, 500]) {
                changed.edges.extend((0..random.below(3)).map(|k| (vertex, (first + 2 * k) % vertex)));
                numbers.push(None);
            }
            changed.size = numbers.len();
            changed.edges.push((changed.size - 1, random.below(changed.size - 1)));
            changed.edges.sort_unstable();
            changed.edges.dedup();

            let mut a = whole(&definite::<f64>(&changed, seed));
            let method = random.pick(&[Method::Cholesky, Method::Ldl, Method::Lu]);
            if method == Method::Lu {
                a.row_indices.iter_mut().filter(|row| **row < 2).for_each(|row| *row = 1 - *row);
            }
            let options = Options::new().method(method).route(Route::Fronts).derived_from(&earlier, &numbers);
            let mut solver = target.solver_with(&a, options)?;
            repaired.record(*solver.analyse()?.ordering() == Ordering::Derived);
            check_solves(&mut solver, &a, 1)
        })?;
    }
    repaired.assert_share(0.6, "were repaired");
    Ok(())
}

/// Distant unknowns come into contact and part again, and each leaves a separator thicker than it need be.
fn fill_does_not_drift(target: &Target) -> Outcome {
    let (mesh, mut random) = (patterns::grid(50, 2), Random(1));
    let (mut analysis, mut repairs) = (analysed(target, &mesh, Options::new())?, 0);
    let (numbers, first): (Vec<_>, _) = ((0..mesh.size).map(Some).collect(), analysis.factor_entries());
    for _ in 0..60 {
        let mut changed = mesh.clone();
        changed.edges.extend((0..3).map(|k| (mesh.size - 1 - 3 * random.below(300) - k, random.below(900))));
        analysis = analysed(target, &changed, Options::new().derived_from(&analysis, &numbers))?;
        repairs += usize::from(*analysis.ordering() == Ordering::Derived);
        assert!(analysis.factor_entries() < first * 13 / 10);
    }
    assert!((30..60).contains(&repairs), "{repairs}");
    Ok(())
}

/// The graph with this many edges between random vertices.
fn with_contacts(graph: &Graph, count: usize) -> Graph {
    let (mut tied, mut random) = (graph.clone(), Random(2));
    tied.edges.extend((0..count).map(|k| (graph.size - 1 - 7 * k, random.below(graph.size / 2))));
    tied
}

/// One is the natural order, and the other was made for contacts that have since parted.
fn poor_origins_are_not_kept(target: &Target) -> Outcome {
    let mesh = patterns::grid(80, 2);
    let (fresh, numbers) = (analysed(target, &mesh, Options::new())?, (0..mesh.size).map(Some).collect::<Vec<_>>());
    let natural = analysed(target, &mesh, Options::new().ordering(Ordering::Natural))?;
    for earlier in [natural, analysed(target, &with_contacts(&mesh, 300), Options::new())?] {
        let derived = analysed(target, &mesh, Options::new().derived_from(&earlier, &numbers))?;
        assert_eq!(derived.factor_entries(), fresh.factor_entries());
    }
    Ok(())
}

/// Long edges shorten the distances from the landmarks. The first vertex is one of those by which a lattice is known.
fn long_edges_in_a_lattice(target: &Target) -> Outcome {
    let (mesh, side) = (patterns::grid(200, 2), 200);
    let mut tied = with_contacts(&mesh, 20);
    tied.edges.extend((1..4).map(|k| (k * 53 * side + 37 * k, 0)));
    let [plain, tied] = [mesh, tied].map(|graph| analysed(target, &graph, Options::new()));
    assert!(tied?.factor_entries() < plain?.factor_entries() * 13 / 10);
    Ok(())
}

fn bad_hints_are_refused(target: &Target) -> Outcome {
    let (a, earlier) = (parse::<f64>("4 1; 1 3"), analysed(target, &patterns::chain(3), Options::new())?);
    let derived = |numbers: &[Option<usize>]| target.solver_with(&a, Options::new().derived_from(&earlier, numbers));
    assert_refused!(derived(&[Some(0)]), Error::Length { .. });
    assert_refused!(derived(&[Some(0), Some(3)]), Error::Invalid(cause) if cause.contains("unknown 1 is said to have been 3"));
    assert_refused!(derived(&[Some(2), Some(2)]), Error::Invalid(cause) if cause.contains("0 and 1 are both"));
    assert_refused!(target.solver_with(&a, Options::new().expected_factorizations(0)), Error::Invalid(_));
    check_gives(&mut derived(&[None, None])?, &[5.0, 4.0], &[1.0, 1.0])
}

/// Minimum degree gives a chain the least fill and the deepest tree, which only many factorizations repay mending.
fn few_factorizations(target: &Target) -> Outcome {
    let chain = definite::<f64>(&patterns::chain(5000), 1);
    for a in [chain, model::generate("tetrahedra-16")?.into_triplets()?] {
        let many = target.solver(&a)?.analyse()?;
        let mut solver = target.solver_with(&a, Options::new().expected_factorizations(1))?;
        assert!(solver.analyse()?.factor_entries() * 10 <= many.factor_entries() * 11);
        check_solves(&mut solver, &a, 1)?;
        let endless = target.solver_with(&a, Options::new().expected_factorizations(u64::MAX))?.analyse()?;
        assert_eq!(endless.permutation(), many.permutation());
    }
    Ok(())
}

/// The diagonal is positive either way, but Cholesky is set up only for the definite matrix.
fn waves_are_factorized_once(target: &Target) -> Outcome {
    for (shift, method) in [(0.6, Method::Ldl), (0.0, Method::Cholesky)] {
        let a = mapped(&model::poisson2d(240)?, |row, col, value| if row == col { value - shift } else { value });
        let mut solver = target.solver::<f64>(&a)?;
        solver.factorize()?;
        assert_eq!((solver.report().method, solver.report().factorizations), (method, 1));
    }
    Ok(())
}
