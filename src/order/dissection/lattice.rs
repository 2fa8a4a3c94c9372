//! Dissecting a lattice, such as that of a five- or seven-point stencil, without reading its edges again.
//!
//! The vertices at one distance from a landmark separate the nearer ones from the farther ones, in the whole graph and so
//! in any part of it. In a lattice they form a diagonal plane, which is the best kind of cut. So the distances from a few
//! landmarks are found once, and serve as coordinates: a part is cut by counting its vertices at each distance.

use super::{breadth_first::BreadthFirst, separator::cost};
use crate::matrix::Index;
use crate::order::{Graph, map_in_parallel, tabulate};

/// The landmarks in three dimensions. Those of a box are its corners.
const LANDMARKS: usize = 8;

/// The number of vertices at which the graph is checked for being a lattice, and two landmarks for giving the same planes.
const SAMPLES: usize = 64;

/// The greatest cost of a cut through n vertices is this multiple of n^−½ in a plane lattice, and of n^−⅓ in a solid one.
/// A square has 1 and a cube 0.75. With wider bounds, balls and porous solids took over a tenth more flops than by a search.
const PLANE_CUT: f64 = 1.05;
const SOLID_CUT: f64 = 0.85;

/// A vertex with its distance from each landmark.
#[derive(Clone, Copy)]
pub struct Site {
    pub vertex: Index,
    distances: [u16; LANDMARKS],
}

/// The sites at one distance from a landmark.
#[derive(Default)]
struct Plane {
    landmark: usize,
    distance: u16,
    /// The numbers of sites that are nearer, farther and on it.
    weights: [Index; 3],
    cost: f64,
}

/// What is needed to cut the sites of one lattice.
#[derive(Clone, Copy)]
pub struct Lattice {
    landmarks: usize,
    is_plane: bool,
}

impl Lattice {
    /// The lattice and its sites, if the graph is connected and evenly weighted, and most of the sampled vertices
    /// have four to six neighbours and no triangles.
    pub fn new(graph: &Graph, weights: &[Index]) -> Option<(Self, Vec<Site>)> {
        let size = graph.vertices();
        let samples = (0..SAMPLES).map(|k| (k * size / SAMPLES + k * k) % size);
        let around = || samples.clone().map(|vertex| graph.neighbours(vertex as Index));
        let has_triangle = |list: &[Index]| list.iter().any(|&a| graph.neighbours(a).iter().any(|b| list.contains(b)));
        let mut degrees: Vec<_> = around().map(<[Index]>::len).collect();
        degrees.sort_unstable();
        let degree = degrees[SAMPLES * 3 / 4];
        // A few long edges shorten many distances. In a plane the bound on cuts shows that, but a slab passes its bound anyway.
        let has_long_edges = || (0..size as Index).any(|vertex| graph.neighbours(vertex).len() > degree);
        if !(4..=6).contains(&degree) || around().any(has_triangle) || (degree > 4 && has_long_edges()) {
            return None;
        }
        let weight = weights[size / 2];
        if weights.iter().filter(|&&other| other != weight).count() > size / 16 {
            return None;
        }
        let is_plane = degree == 4;
        let landmarks = landmarks(graph, if is_plane { LANDMARKS / 2 } else { LANDMARKS });
        let all = map_in_parallel(landmarks.len(), 1, |k| distances_from(graph, landmarks[k]));
        let mut kept: Vec<Vec<u16>> = Vec::new();
        for distances in all {
            let distances = distances?;
            // Opposite corners give the same planes.
            let sum = |other: &[u16], vertex: usize| distances[vertex].wrapping_add(other[vertex]);
            if !kept.iter().any(|other| samples.clone().all(|vertex| sum(other, vertex) == sum(other, 0))) {
                kept.push(distances);
            }
        }
        let site = |vertex: usize| Site {
            vertex: vertex as Index,
            distances: std::array::from_fn(|k| kept.get(k).map_or(0, |of| of[vertex])),
        };
        Some((Self { landmarks: kept.len(), is_plane }, tabulate(size, site)))
    }

    /// Rearranges sites into two parts and then their separator, and gives the sizes of the parts. It gives `None` if no
    /// cut is as small as those of a compact lattice are.
    pub fn cut(self, sites: &mut [Site]) -> Option<[usize; 2]> {
        let (mut least, mut most) = ([u16::MAX; LANDMARKS], [0; LANDMARKS]);
        for Site { distances, .. } in &*sites {
            (0..LANDMARKS).for_each(|k| (least[k], most[k]) = (least[k].min(distances[k]), most[k].max(distances[k])));
        }
        let span = 1 + (0..self.landmarks).map(|k| usize::from(most[k] - least[k])).max()?;
        let mut counts = vec![[0 as Index; LANDMARKS]; span];
        for Site { distances, .. } in &*sites {
            (0..self.landmarks).for_each(|k| counts[usize::from(distances[k] - least[k])][k] += 1);
        }

        let (total, mut best) = (sites.len() as Index, Plane { cost: f64::INFINITY, ..Plane::default() });
        for (landmark, &least) in least[..self.landmarks].iter().enumerate() {
            let mut nearer = 0;
            for (distance, count) in (usize::from(least)..).zip(counts.iter().map(|counts| counts[landmark])) {
                let weights = [nearer, total - nearer - count, count];
                if cost(weights) < best.cost {
                    best = Plane { cost: cost(weights), landmark, distance: distance as u16, weights };
                }
                nearer += count;
            }
        }
        let Plane { cost, landmark, distance, weights: [nearer, farther, _] } = best;
        let (bound, dimensions) = if self.is_plane { (PLANE_CUT, 2) } else { (SOLID_CUT, 3) };
        // This is cost > bound × total^(−1 / dimensions), in arithmetic that rounds alike everywhere.
        if std::iter::repeat_n(cost / bound, dimensions).product::<f64>() * f64::from(total) > 1.0 {
            return None;
        }
        move_to_front(sites, |site| site.distances[landmark] < distance);
        move_to_front(&mut sites[nearer as usize..], |site| site.distances[landmark] > distance);
        Some([nearer as usize, farther as usize])
    }
}

/// Some vertices of the least degree, spread evenly over those that there are.
fn landmarks(graph: &Graph, count: usize) -> Vec<Index> {
    let degree = |vertex: &Index| graph.neighbours(*vertex).len();
    let least = (0..graph.vertices() as Index).map(|vertex| degree(&vertex)).min();
    let corners: Vec<Index> = (0..graph.vertices() as Index).filter(|vertex| Some(degree(vertex)) == least).collect();
    let count = count.min(corners.len());
    (0..count).map(|k| corners[k * corners.len() / count]).collect()
}

/// The distance of each vertex from a landmark, unless one is unreachable or too far away.
fn distances_from(graph: &Graph, landmark: Index) -> Option<Vec<u16>> {
    let mut search = BreadthFirst::new((&graph.offsets, &graph.adjacent), vec![false; graph.vertices()]);
    let (vertices, levels) = search.around(landmark);
    let mut distances = (vertices.len() == graph.vertices()).then(|| vec![0; vertices.len()])?;
    for (distance, ends) in levels.windows(2).enumerate() {
        let distance = u16::try_from(distance).ok()?;
        vertices[ends[0] as usize..ends[1] as usize].iter().for_each(|&vertex| distances[vertex as usize] = distance);
    }
    Some(distances)
}

/// Moves the wanted sites to the front, and keeps their order.
fn move_to_front(sites: &mut [Site], is_wanted: impl Fn(&Site) -> bool) {
    let mut taken = 0;
    for at in 0..sites.len() {
        if is_wanted(&sites[at]) {
            sites.swap(taken, at);
            taken += 1;
        }
    }
}
