use super::regions::Regions;
use super::separator::{SEPARATOR, Separator};
use super::*;
use crate::model;
use crate::order::reduced::hash;
use crate::order::tests::{assert_permutation, graph};
use crate::progress::UNMONITORED;

fn random(seed: usize, limit: usize) -> usize {
    (hash(seed as Index) >> 33) as usize % limit
}

fn mesh(name: &str) -> Graph {
    let matrix = model::generate(name).unwrap().into_triplets::<f64>().unwrap();
    graph(matrix.rows, matrix.iter().map(|(row, col, _)| (row, col)))
}

fn dissect(graph: &Graph) -> Vec<Index> {
    Dissection::new(graph, &vec![1; graph.vertices()]).unwrap().order(UNMONITORED).unwrap()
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

/// A random graph whose separators are large enough to be refined in regions.
fn tangle() -> Graph {
    hostile(20_000).swap_remove(7)
}

#[test]
fn any_graph_with_any_weights_gets_a_permutation() {
    for size in [10, 300, 6000] {
        for graph in hostile(size) {
            assert_permutation(&dissect(&graph), size);
            let weight = |v: usize| if v == size / 2 { 1 << 30 } else { 1 << random(v, 10) };
            let weights: Vec<Index> = (0..size).map(weight).collect();
            assert_permutation(&Dissection::new(&graph, &weights).unwrap().order(UNMONITORED).unwrap(), size);
        }
    }
    assert!(dissect(&graph(0, [])).is_empty());
}

fn assert_separates(piece: &Piece, mut separator: Separator) {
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

#[test]
fn separators_separate_and_know_their_weights() {
    for graph in hostile(3000).into_iter().chain([mesh("tetrahedra-20"), mesh("poisson2d-40"), tangle()]) {
        let weights: Vec<Index> = (0..graph.vertices()).map(|v| 1 + random(v, 3) as Index).collect();
        for piece in
            piece::components(&graph, &weights).iter().filter(|piece| piece.originals.len() > leaf::MAX_VERTICES)
        {
            // The first search is thorough, and the second quick.
            for whole in [graph.vertices(), usize::MAX] {
                assert_separates(piece, Search::new(whole).bisect(piece, UNMONITORED).unwrap().0);
            }
        }
    }
}

/// A grid of 4,000 columns and these rows, cut in `thickness` rows from row `first`.
fn cut_strip(rows: usize, first: usize, thickness: usize) -> (Piece, Separator) {
    let size = 4000 * rows;
    let edges = (rows..size).map(|v| (v, v - rows)).chain((0..size).filter(|v| v % rows > 0).map(|v| (v, v - 1)));
    let piece = piece::components(&graph(size, edges), &vec![1; size]).swap_remove(0);
    let side = |row| if row < first { 0 } else { 1 + Side::from(row < first + thickness) };
    let sides: Vec<Side> = piece.originals.iter().map(|&name| side(name as usize % rows)).collect();
    let members = (0..size as Index).filter(|&vertex| sides[vertex as usize] == SEPARATOR).collect();
    let weights = [first, rows - first - thickness, thickness].map(|rows| 4000 * rows as Index);
    (piece, Separator { sides, members, weights })
}

#[test]
fn regions_thin_a_separator_together() {
    let (piece, mut separator) = cut_strip(41, 19, 3);
    assert!(Regions::new(&piece.graph, &separator).unwrap().pass(&mut separator, 0).is_some());
    assert!(separator.members.len() < 4100, "{}", separator.members.len());
    assert_separates(&piece, separator);
}

#[test]
fn regions_that_overshoot_the_balance_change_nothing() {
    // Each region would mend the balance by itself, and take all of its part of the larger side.
    let (piece, before) = cut_strip(9, 1, 1);
    let mut separator = before.clone();
    assert!(Regions::new(&piece.graph, &before).unwrap().pass(&mut separator, 0).is_none());
    assert!(separator.sides == before.sides && separator.weights == before.weights);
    refinement::Refiner::new(&piece.graph).refine(&mut separator);
    assert!(separator.cost() < before.cost() / 2.0);
    assert_separates(&piece, separator);
}

#[test]
fn a_separator_avoids_heavy_vertices() {
    // In a square grid only one row is light, and not the middle one.
    let weights: Vec<Index> = (0..1600).map(|v| if v / 40 == 17 { 1 } else { 3 }).collect();
    let order = Dissection::new(&mesh("poisson2d-40"), &weights).unwrap().order(UNMONITORED).unwrap();
    assert!(order[1560..].iter().all(|&vertex| vertex / 40 == 17));
}

#[test]
fn the_order_does_not_depend_on_the_thread_count() {
    // Each is large enough to be coarsened in several blocks.
    for graph in [mesh("tetrahedra-24"), mesh("poisson3d-30"), hostile(20_000).swap_remove(8), tangle()] {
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
