use super::separator::SEPARATOR;
use super::*;
use crate::model;
use crate::order::reduced::hash;
use crate::order::tests::{assert_permutation, graph};
use crate::progress::UNWATCHED;

fn random(seed: usize, limit: usize) -> usize {
    (hash(seed as Index) >> 33) as usize % limit
}

fn mesh(name: &str) -> Graph {
    let matrix = model::generate(name).unwrap().into_triplets::<f64>().unwrap();
    graph(matrix.rows, matrix.iter().map(|(row, col, _)| (row, col)))
}

fn dissect(graph: &Graph) -> Vec<Index> {
    Dissection::new(graph, &vec![1; graph.vertices()]).unwrap().order(UNWATCHED).unwrap()
}

/// Graphs of `size` vertices that are nothing like meshes.
fn hostile(size: usize) -> Vec<Graph> {
    let each = || 1..size;
    let clique = size.isqrt() * 3;
    vec![
        graph(size, []),
        // A star, a ring, a binary tree, a wheel, and a star with three hubs.
        graph(size, each().map(|v| (v, 0))),
        graph(size, (0..size).map(|v| (v, (v + 1) % size))),
        graph(size, each().map(|v| (v, v / 2))),
        graph(size, each().flat_map(|v| [(v, 0), (v, v % (size - 1) + 1)])),
        graph(size, each().flat_map(|v| [(v, 0), (v, 1), (v, 2)])),
        // Random graphs: in many pieces, in one, and with a power law of degrees.
        graph(size, each().map(|k| (random(2 * k, size), random(2 * k + 1, size)))),
        graph(size, (0..4 * size).map(|k| (k / 4, random(k, size)))),
        graph(size, (0..3 * size).map(|k| (k / 3, random(2 * k, random(2 * k + 1, k / 3 + 1) + 1)))),
        // A clique with a long and thick tail, and many small cliques.
        graph(size, each().flat_map(|v| (if v < clique { 0 } else { v - 3 }..v).map(move |u| (v, u)))),
        graph(size, each().flat_map(|v| (v - v % 5..v).map(move |u| (v, u)))),
    ]
}

#[test]
fn any_graph_with_any_weights_gets_a_permutation() {
    for size in [10, 300, 6000] {
        for graph in hostile(size) {
            assert_permutation(&dissect(&graph), size);
            let weight = |v: usize| if v == size / 2 { 1 << 30 } else { 1 << random(v, 10) };
            let weights: Vec<Index> = (0..size).map(weight).collect();
            assert_permutation(&Dissection::new(&graph, &weights).unwrap().order(UNWATCHED).unwrap(), size);
        }
    }
    assert!(dissect(&graph(0, [])).is_empty());
}

#[test]
fn separators_separate_and_know_their_weights() {
    for graph in hostile(3000).into_iter().chain([mesh("tetrahedra-20"), mesh("poisson2d-40")]) {
        let weights: Vec<Index> = (0..graph.vertices()).map(|v| 1 + random(v, 3) as Index).collect();
        for piece in piece::components(&graph, &weights).iter().filter(|piece| piece.names.len() > leaf::MAX_VERTICES) {
            // The first search is thorough, and the second quick.
            for whole in [graph.vertices(), usize::MAX] {
                let (mut separator, _) = Search::new(whole).bisect(piece, UNWATCHED).unwrap();
                let (mut sums, mut members) = ([0; 3], Vec::new());
                for (vertex, &side) in (0..).zip(&separator.sides) {
                    sums[side as usize] += piece.graph.weights[vertex as usize];
                    members.extend((side == SEPARATOR).then_some(vertex));
                    assert!(piece.graph.neighbours(vertex).iter().all(|&u| separator.sides[u as usize] + side != 1));
                }
                separator.members.sort_unstable();
                assert!(!members.is_empty());
                assert_eq!((separator.weights, separator.members), (sums, members));
            }
        }
    }
}

#[test]
fn a_separator_avoids_heavy_vertices() {
    // In a square grid only one row is light, and not the middle one.
    let weights: Vec<Index> = (0..1600).map(|v| if v / 40 == 17 { 1 } else { 3 }).collect();
    let order = Dissection::new(&mesh("poisson2d-40"), &weights).unwrap().order(UNWATCHED).unwrap();
    assert!(order[1560..].iter().all(|&vertex| vertex / 40 == 17));
}

#[test]
fn the_order_does_not_depend_on_the_thread_count() {
    // Each is large enough to be coarsened in several blocks.
    for graph in [mesh("tetrahedra-24"), mesh("poisson3d-30"), hostile(20_000).swap_remove(8)] {
        let with =
            |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| dissect(&graph));
        let expected = with(1);
        assert!(with(2) == expected && with(7) == expected);
    }
}

#[test]
fn only_large_meshes_pass_for_meshes() {
    let is_mesh = |graph: &Graph| Dissection::new(graph, &vec![1; graph.vertices()]).unwrap().is_mesh();
    assert!(["tetrahedra-20", "poisson2d-150", "elasticity-8"].map(mesh).iter().all(is_mesh));
    assert!(!is_mesh(&mesh("poisson2d-40")));
    assert!(!hostile(20_000)[..9].iter().any(is_mesh));
}
