use super::regions::Regions;
use super::separator::{SEPARATOR, Separator, Side};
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
    Dissection::new(graph, &vec![1; graph.vertices()]).map(order).unwrap()
}

fn order(dissection: Dissection) -> Vec<Index> {
    dissection.order(Workload::default(), &false.into(), UNMONITORED).unwrap()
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
            assert_permutation(&order(Dissection::new(&graph, &weights).unwrap()), size);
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
                assert_separates(
                    piece,
                    Search::new(whole, Effort::CAREFUL).bisect(piece, UNMONITORED).unwrap().separator,
                );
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
    refinement::Refiner::new(&piece.graph).refine(&mut separator, 10);
    assert!(separator.cost() < before.cost() / 2.0);
    assert_separates(&piece, separator);
}

#[test]
fn a_separator_avoids_heavy_vertices() {
    // In a square grid only one row is light, and not the middle one.
    let weights: Vec<Index> = (0..1600).map(|v| if v / 40 == 17 { 1 } else { 3 }).collect();
    let order = order(Dissection::new(&mesh("poisson2d-40"), &weights).unwrap());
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

/// The seven-point lattice of those points of a cube that `keeps` accepts.
fn lattice(side: usize, keeps: impl Fn([usize; 3]) -> bool) -> Graph {
    let points: Vec<usize> = (0..side.pow(3)).filter(|v| keeps([v % side, v / side % side, v / side / side])).collect();
    let steps = |(at, &point): (usize, &usize)| {
        let inside = [1, side, side * side].into_iter().filter(move |step| point / step % side > 0);
        inside.map(move |step| (at, point - step))
    };
    let edges = points.iter().enumerate().flat_map(steps);
    graph(points.len(), edges.filter_map(|(at, point)| Some((at, points.binary_search(&point).ok()?))))
}

#[test]
fn cuts_of_a_lattice_separate() {
    for graph in [lattice(24, |_| true), lattice(28, |[x, y, _]| x < 14 || y < 14), mesh("poisson2d-150")] {
        let (lattice, mut sites) = Lattice::new(&graph, &vec![1; graph.vertices()]).unwrap();
        let [first, second] = lattice.cut(&mut sites).unwrap();
        let mut sides = vec![SEPARATOR; sites.len()];
        (0..first + second).for_each(|k| sides[sites[k].vertex as usize] = Side::from(k >= first));
        let sides_at = |v: usize| graph.neighbours(v as Index).iter().map(|&u| sides[u as usize]);
        assert!((0..sides.len()).all(|v| sides_at(v).all(|side| side + sides[v] != 1)));
        assert!(first.min(second) > sides.len() / 4 && first + second > sides.len() * 19 / 20);
    }
}

#[test]
fn lattices_of_any_shape_get_a_permutation() {
    let solid = lattice(28, |_| true);
    assert!(Dissection::new(&solid, &vec![1; solid.vertices()]).unwrap().lattice.is_some());
    let shapes: [fn([usize; 3]) -> bool; 5] = [
        |_| true,
        |[x, ..]| x != 9,
        |[x, y, z]| random(x + 28 * (y + 28 * z), 30) > 0,
        |[x, y, z]| [x, y, z].iter().map(|k| k.abs_diff(14).pow(2)).sum::<usize>() < 190,
        |[x, y, z]| x % 7 < 4 || y % 7 < 4 || z < 2,
    ];
    for graph in shapes.map(|keeps| lattice(28, keeps)) {
        assert_permutation(&dissect(&graph), graph.vertices());
    }
}

#[test]
fn inherited_hierarchies_give_separators() {
    let graph = mesh("tetrahedra-20");
    let mut piece = piece::components(&graph, &vec![1; graph.vertices()]).swap_remove(0);
    let mut hierarchy = hierarchy::Hierarchy::new(&piece.graph, 2, UNMONITORED).unwrap();
    for side in [0, 1, 1, 0] {
        piece.guide = piece::Guide::Inherited(hierarchy);
        let separator = Search::new(0, Effort::CAREFUL).bisect(&piece, UNMONITORED).unwrap().separator;
        assert_separates(&piece, separator.clone());
        let piece::Guide::Inherited(whole) = &piece.guide else { unreachable!() };
        piece = piece.side(&separator.sides, side, whole);
        assert_eq!(piece.graph.total, separator.weights[side as usize]);
        let piece::Guide::Inherited(part) = std::mem::replace(&mut piece.guide, piece::Guide::Levels(Vec::new()))
        else {
            unreachable!()
        };
        assert!(part.0.iter().all(|coarse| coarse.graph.total == piece.graph.total));
        hierarchy = part;
    }
}

#[test]
fn supply_rails_tell_a_circuit_from_a_wide_mesh() {
    let is_wide = |name, has_dense_row: bool| {
        let a = model::generate(name).unwrap().into_triplets::<f64>().unwrap();
        let dense_row = (0..a.rows).filter(|_| has_dense_row).map(|col| (0, col));
        let Graph { offsets, adjacent, .. } = graph(a.rows, a.iter().map(|(row, col, _)| (row, col)).chain(dense_row));
        is_wide_mesh(&Pattern { rows: a.rows, cols: a.rows, offsets, indices: adjacent })
    };
    assert_eq!([is_wide("poisson3d-30", false), is_wide("poisson3d-30", true)], [true, false]);
    assert!(is_wide("elasticity-14", true));
}
