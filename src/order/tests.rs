use super::*;
use crate::matrix::{Index, Pattern};
use crate::progress::UNMONITORED;

pub fn graph(size: usize, entries: impl IntoIterator<Item = (usize, usize)>) -> Graph {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_unstable();
    entries.dedup();
    let offsets = (0..=size).map(|row| entries.partition_point(|entry| entry.0 < row) as Index).collect();
    let indices = entries.iter().map(|entry| entry.1 as Index).collect();
    Graph::new(&Pattern { rows: size, cols: size, offsets, indices }).unwrap()
}

pub fn assert_permutation(order: &[Index], size: usize) {
    checked_order(&order.iter().map(|&vertex| vertex as usize).collect::<Vec<_>>(), size).unwrap();
}

#[test]
fn the_graph_is_symmetric_and_has_no_loops() {
    let graph = graph(4, [(0, 0), (0, 2), (2, 0), (1, 2), (3, 0)]);
    let lists: Vec<&[Index]> = (0..4).map(|vertex| graph.neighbours(vertex)).collect();
    assert_eq!(lists, [&[2, 3][..], &[2], &[0, 1], &[0]]);
    assert_eq!(graph.edges(), 3);
}

#[test]
fn indistinguishable_vertices_merge_and_stay_together() {
    // A chain of nodes with three unknowns each, numbered component by component.
    let nodes = 200;
    let pairs = (0..3 * nodes).flat_map(|i| (0..i).map(move |j| (i, j)));
    let whole = graph(3 * nodes, pairs.filter(|(i, j)| (i % nodes).abs_diff(j % nodes) <= 1));
    let reduced = Reduced::new(&whole);
    assert_eq!((reduced.graph.vertices(), reduced.graph.edges()), (nodes, nodes - 1));
    assert_eq!(reduced.weights, vec![3; nodes]);
    for order in [reduced.minimum_degree().unwrap(), reduced.dissection(Workload::default(), UNMONITORED).unwrap()] {
        assert_permutation(&order, 3 * nodes);
        assert!(order.chunks(3).all(|node| node.iter().all(|&v| v % nodes as Index == node[0])));
    }
}

#[test]
fn dense_vertices_go_last() {
    let size = 1000;
    let rails = (0..size).map(|v| (7, v)).chain((0..size / 2).map(|v| (v, 900)));
    let whole = graph(size, (1..size).map(|v| (v, v - 1)).chain(rails));
    let reduced = Reduced::new(&whole);
    for order in [reduced.minimum_degree().unwrap(), reduced.dissection(Workload::default(), UNMONITORED).unwrap()] {
        assert_permutation(&order, size);
        assert_eq!(order[size - 2..], [900, 7]);
    }
}

#[test]
fn spokes_go_first_and_leave_their_fill() {
    // Each vertex of a long chain is tied to two of 20 hubs, which are too small to count as dense.
    let (hubs, size) = (20, 20_000);
    let hub = |seed: usize| reduced::hash(seed as Index) as usize % hubs;
    let ties = (hubs..size).flat_map(|v| [(v, hub(v)), (v, hub(v + size))]).filter(|&(v, _)| v % 2 == 0);
    let graph = graph(size, ties.chain((hubs + 1..size).map(|v| (v, v - 1))));
    let rounds::Remainder { graph: rest, kept, eliminated } = rounds::eliminate(&graph).unwrap().unwrap();
    assert_permutation(&[&kept[..], &eliminated].concat(), size);
    let label = |vertex: &Index| kept.binary_search(vertex).expect("no two spokes that go are adjacent") as Index;
    for &spoke in &eliminated {
        let clique: Vec<Index> = graph.neighbours(spoke).iter().map(label).collect();
        assert!(clique.iter().all(|a| clique.iter().all(|b| a == b || rest.neighbours(*a).binary_search(b).is_ok())));
    }
    assert_permutation(&Reduced::new(&graph).minimum_degree().unwrap(), size);
    assert!(rounds::eliminate(&self::graph(size, (1..size).map(|v| (v, v - 1)))).unwrap().is_none());
}

#[test]
fn low_degrees_go_first_in_a_network_but_not_in_a_mesh_or_a_band() {
    // Each vertex is tied to two earlier ones, so the late ones have the least degree.
    let size = 40_000;
    let earlier = |v: usize, k: usize| (v, reduced::hash((2 * v + k) as Index) as usize % v);
    let network = graph(size, (1..size).flat_map(|v| [earlier(v, 0), earlier(v, 1)]));
    let rounds::Remainder { eliminated, .. } = rounds::eliminate(&network).unwrap().unwrap();
    assert!(eliminated.len() > size / 4 && eliminated.iter().all(|&vertex| network.neighbours(vertex).len() <= 2));
    assert_permutation(&Reduced::new(&network).minimum_degree().unwrap(), size);
    let mesh = graph(size, (200..size).flat_map(|v| [(v, v - 200), (v, v - 1)]));
    let band = graph(size, (3..size).flat_map(|v| [(v, v - 1), (v, v - 2 - earlier(v, 0).1 % 2)]));
    assert!([mesh, band].iter().all(|graph| rounds::eliminate(graph).unwrap().is_none()));
}

#[test]
fn equal_counts_above_and_below_the_diagonal_do_not_pass_for_symmetry() {
    assert_eq!(graph(3, [(0, 1), (2, 1)]), graph(3, [(0, 1), (1, 0), (1, 2), (2, 1)]));
}

#[test]
fn a_bad_given_order_names_its_fault() {
    assert_eq!(checked_order(&[2, 0, 1], 3).unwrap(), [2, 0, 1]);
    for (given, fault) in [(&[0, 1][..], "length"), (&[1, 2, 3], "out of range"), (&[0, 0, 1], "repeated")] {
        let message = checked_order(given, 3).unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}
