mod invariants;
mod patterns;
mod pivots;
mod slack;
mod subtree;

use std::collections::BTreeSet;

use super::{elimination::Elimination, *};
use crate::matrix::{Index, NONE};
use crate::order::positions;
use crate::progress::UNMONITORED;
use patterns::{Random, arrow, from_entries, grid, pieces, symmetric};

const NAMED: [Ordering; 4] = [Ordering::Auto, Ordering::MinimumDegree, Ordering::NestedDissection, Ordering::Natural];

fn checked(pattern: &Pattern, ordering: &Ordering) -> Plan {
    let (plan, used) = analyse(pattern, &ordering.clone().into(), &Pivots::Diagonal, UNMONITORED).unwrap();
    assert!(used != Ordering::Auto && (used == *ordering || *ordering == Ordering::Auto));
    invariants::check(pattern, &plan);
    assert_eq!(plan.order, plan.row_order);
    plan
}

/// The rows below the diagonal in each column of L, by making each pivot's later neighbours a clique.
fn eliminate(pattern: &Pattern, order: &[Index]) -> Vec<BTreeSet<Index>> {
    let position = positions(order);
    let mut columns = vec![BTreeSet::new(); order.len()];
    for (row, col) in (0..pattern.entries()).map(|slot| pattern.locate(slot)).filter(|(row, col)| row != col) {
        columns[position[row].min(position[col]) as usize].insert(position[row].max(position[col]));
    }
    for pivot in 0..order.len() {
        let clique: Vec<Index> = columns[pivot].iter().copied().collect();
        for (k, &column) in clique.iter().enumerate() {
            columns[column as usize].extend(&clique[k + 1..]);
        }
    }
    columns
}

fn fill(pattern: &Pattern, order: &[Index]) -> u64 {
    eliminate(pattern, order).iter().map(|rows| rows.len() as u64 + 1).sum()
}

#[test]
fn tree_and_counts_match_brute_force() {
    let mut random = Random(1);
    for _ in 0..300 {
        let pattern = random.pattern(60);
        let requested: Vec<Index> = random.permutation(pattern.rows).iter().map(|&v| v as Index).collect();
        let elimination = Elimination::new(&Graph::new(&pattern).unwrap(), &requested, Pairs::default());
        assert_eq!(elimination.factor_entries(), fill(&pattern, &requested));
        for (column, rows) in eliminate(&pattern, &elimination.order).iter().enumerate() {
            assert_eq!(elimination.parent[column], rows.first().copied().unwrap_or(NONE));
            assert_eq!(elimination.counts[column] as usize, rows.len() + 1);
        }
    }
}

#[test]
fn random_patterns_give_sound_plans_with_the_fill_that_was_asked_for() {
    let mut random = Random(2);
    for _ in 0..60 {
        let pattern = random.pattern(200);
        for ordering in &NAMED {
            let plan = checked(&pattern, ordering);
            assert_eq!(plan.factor_entries, fill(&pattern, &plan.order));
        }
        let given = random.permutation(pattern.rows);
        let expected = fill(&pattern, &given.iter().map(|&v| v as Index).collect::<Vec<_>>());
        let plan = checked(&pattern, &Ordering::Given(given));
        assert_eq!((plan.factor_entries, fill(&pattern, &plan.order)), (expected, expected));
    }
}

#[test]
fn edge_shapes_and_meshes_give_sound_plans() {
    let clique = |size| symmetric(size, (0..size).flat_map(|i| (0..i).map(move |j| (i, j))));
    let mut shapes = vec![from_entries(0, []), from_entries(1, []), from_entries(2000, []), clique(1), clique(130)];
    shapes.extend([arrow(9), arrow(700), pieces(3000, 150), grid(&[50, 50]), grid(&[13, 13, 13])]);
    shapes.extend((3..8).map(|seed| Random(seed).pattern(3000)));
    for pattern in &shapes {
        NAMED.iter().for_each(|ordering| drop(checked(pattern, ordering)));
    }
}

#[test]
fn an_arrow_does_not_fill() {
    assert_eq!(checked(&arrow(5), &Ordering::Auto).factor_entries, 9);
    assert_eq!(checked(&arrow(5), &Ordering::Natural).factor_entries, 15);
}

#[test]
fn long_and_wide_trees_stay_linear() {
    let size = 50_000;
    for pattern in [grid(&[size]), pieces(size, 1), pieces(size, 5), arrow(size)] {
        for ordering in [Ordering::Auto, Ordering::NestedDissection, Ordering::Given((0..size).rev().collect())] {
            let plan = checked(&pattern, &ordering);
            assert!(plan.layout.arena < 40 * size, "{ordering}: {}", plan.layout.arena);
            assert!(matches!(ordering, Ordering::Given(_)) || plan.levels.len() < 30);
        }
    }
}

#[test]
fn a_heavy_child_of_a_wide_family_stays_direct() {
    // A clique of 100 and many single unknowns, all tied to the first unknown of a second clique.
    let edges = (0..100).flat_map(|i| (0..i).map(move |j| (i, j))).chain((0..1200).map(|v| (v, 1200)));
    let tail = (1200..1300).flat_map(|i| (1200..i).map(move |j| (i, j)));
    let plan = checked(&symmetric(1300, edges.chain(tail)), &Ordering::Natural);
    let children = plan.children(plan.fronts.last().unwrap());
    assert_eq!(children.len(), MAX_CHILDREN);
    assert!(children.iter().any(|child| child.pivots == 100));
    assert!(plan.levels.len() <= 6);
}

#[test]
fn the_automatic_choice_dissects_meshes_and_deep_trees_only() {
    let chosen =
        |pattern: Pattern| analyse(&pattern, &Ordering::Auto.into(), &Pivots::Diagonal, UNMONITORED).unwrap().1;
    assert_eq!(chosen(grid(&[20, 20])), Ordering::MinimumDegree);
    assert_eq!(chosen(pieces(20_000, 50)), Ordering::MinimumDegree);
    assert_eq!(chosen(grid(&[24, 24, 24])), Ordering::NestedDissection);
    assert_eq!(chosen(grid(&[20_000])), Ordering::NestedDissection);
}

#[test]
fn dissection_fills_no_more_than_the_reference() {
    // The entries of L under METIS, to three digits, from `benches/ordering.rs`.
    for (name, reference) in [
        ("poisson2d-100", 198_000),
        ("poisson3d-20", 576_000),
        ("elasticity-10", 779_000),
        ("tetrahedra-20", 1_170_000),
    ] {
        let matrix = crate::model::generate(name).unwrap().into_triplets::<f64>().unwrap();
        let pattern = from_entries(matrix.rows, matrix.iter().map(|(row, col, _)| (row, col)));
        let entries = analyse(&pattern, &Ordering::NestedDissection.into(), &Pivots::Diagonal, UNMONITORED)
            .unwrap()
            .0
            .factor_entries;
        assert!(entries <= reference + reference / 20, "{name}: {entries}");
    }
}

#[test]
fn the_plan_does_not_depend_on_the_thread_count() {
    let size = 20_000;
    let shuffled = Ordering::Given(Random(9).permutation(size));
    let mut cases = vec![(grid(&[150, 150]), Ordering::Auto), (grid(&[100, 100]), Ordering::MinimumDegree)];
    cases.extend([(grid(&[size]), Ordering::Natural), (pieces(size, 700), shuffled), (arrow(size), Ordering::Auto)]);
    for (pattern, ordering) in &cases {
        let with = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| analyse(pattern, &ordering.clone().into(), &Pivots::Diagonal, UNMONITORED).unwrap())
        };
        assert!(with(1) == with(5), "{ordering}");
    }
}

#[test]
fn bad_input_and_sizes_are_errors() {
    let wide = Pattern { rows: 1, cols: 2, offsets: vec![0, 1], indices: vec![1] };
    assert!(matches!(
        analyse(&wide, &Ordering::Auto.into(), &Pivots::Diagonal, UNMONITORED),
        Err(Error::NotSquare { .. })
    ));
    assert!(matches!(
        analyse(&arrow(3), &Ordering::Given(vec![0, 0, 1]).into(), &Pivots::Diagonal, UNMONITORED),
        Err(Error::Invalid(_))
    ));

    let mut tree = Tree::clone(&checked(&arrow(3), &Ordering::Natural));
    tree.fronts[0].pivots = crate::MAX_SIZE as Index;
    assert!(matches!(Layout::new(&tree), Err(Error::TooLarge { .. })));
}

#[test]
fn every_subtree_has_a_valid_layout() {
    let mut random = Random(20);
    for pattern in (0..30).map(|_| random.pattern(150)).chain([grid(&[12, 12, 12])]) {
        let plan = checked(&pattern, &Ordering::NestedDissection);
        for root in 0..plan.fronts.len() {
            let part = Plan::new(Arc::new(plan.subtree(root).0)).unwrap();
            invariants::check_layout(&part);
            assert_eq!(part.front(part.fronts.len() - 1).block_len(), plan.front(root).block_len());
        }
    }
}
