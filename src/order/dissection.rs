//! Nested dissection, one connected component at a time.

use super::{Graph, metis, minimum_degree::minimum_degree};
use crate::Result;
use crate::matrix::{Index, NONE};

/// Components of up to this many vertices are ordered by minimum degree, as METIS orders its own pieces of this size.
const SMALL_COMPONENT: usize = 120;

/// An order that puts each separator after the two parts that it separates. `weights` are the vertices' sizes.
///
/// Components need no separator, and a bisection that grows a region has to start anew in each, so they are taken apart
/// first.
pub fn dissection(graph: &Graph, weights: &[Index]) -> Result<Vec<Index>> {
    let (small, large) = components(graph);
    let mut label = vec![NONE; graph.vertices()];
    let mut subgraph = |vertices: &[Index]| {
        for (k, &vertex) in vertices.iter().enumerate() {
            label[vertex as usize] = k as Index;
        }
        graph.induced(vertices, &label)
    };

    let mut order: Vec<Index> = minimum_degree(&subgraph(&small))?.iter().map(|&k| small[k as usize]).collect();
    for component in large {
        let weights: Vec<Index> = component.iter().map(|&vertex| weights[vertex as usize]).collect();
        order.extend(metis::dissect(subgraph(&component), weights)?.iter().map(|&k| component[k as usize]));
    }
    Ok(order)
}

/// The vertices of all small components together, and those of each large one. Every list ascends.
fn components(graph: &Graph) -> (Vec<Index>, Vec<Vec<Index>>) {
    let (mut small, mut large) = (Vec::new(), Vec::new());
    let mut reached = vec![false; graph.vertices()];
    let mut queue = Vec::new();
    for start in 0..graph.vertices() {
        if std::mem::replace(&mut reached[start], true) {
            continue;
        }
        queue.push(start as Index);
        let mut head = 0;
        while let Some(&vertex) = queue.get(head) {
            head += 1;
            let neighbours = graph.neighbours(vertex).iter();
            queue.extend(neighbours.filter(|&&u| !std::mem::replace(&mut reached[u as usize], true)));
        }
        if queue.len() <= SMALL_COMPONENT {
            small.append(&mut queue);
        } else {
            queue.sort_unstable();
            large.push(std::mem::take(&mut queue));
        }
    }
    small.sort_unstable();
    (small, large)
}
