//! The directed graph of a matched matrix, whose strong components are the diagonal blocks of its block triangular form
//! (Duff and Reid, 1978).

use super::Pivots;
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, filled};

/// A graph with an edge from each unknown to every unknown in the equation that holds its pivot.
#[derive(Clone, Copy)]
pub struct Digraph<'a> {
    pub pattern: &'a Pattern,
    pub pivots: &'a Pivots,
}

/// Strong components, numbered so that no edge leads to an earlier one.
pub struct Components {
    pub of_vertex: Vec<Index>,
    pub sizes: Vec<Index>,
}

impl Components {
    /// The size of a vertex's component.
    pub fn size_at(&self, vertex: Index) -> usize {
        self.sizes[self.of_vertex[vertex as usize] as usize] as usize
    }
}

impl<'a> Digraph<'a> {
    pub fn vertices(self) -> usize {
        self.pattern.rows
    }

    #[inline]
    pub fn successors(self, vertex: Index) -> &'a [Index] {
        self.pattern.row(self.pivots.row_of(vertex) as usize)
    }

    /// The edges that join two vertices of the same part, with a row for each vertex.
    pub fn within(self, part_of: &[Index]) -> Result<Pattern> {
        self.pattern.with_rows(|from| {
            let stays = move |&&to: &&Index| part_of[to as usize] == part_of[from] && to as usize != from;
            self.successors(from as Index).iter().filter(stays)
        })
    }

    /// The strong components that are left once the edges from the `removed` vertices are.
    pub fn components(self, removed: &[bool]) -> Result<Components> {
        components(self.vertices(), |vertex| if removed[vertex as usize] { &[] } else { self.successors(vertex) })
    }
}

/// The strong components of a graph (Tarjan, 1972).
fn components<'a>(size: usize, successors: impl Fn(Index) -> &'a [Index]) -> Result<Components> {
    // When each vertex was reached, and the earliest open vertex that its subtree has an edge to.
    let (mut reached, mut low) = (filled(NONE, size)?, filled(NONE, size)?);
    let (mut component, mut count, mut clock) = (filled(NONE, size)?, 0, 0);
    let (mut open, mut path) = (Vec::new(), Vec::new());
    for root in 0..size {
        if reached[root] == NONE {
            path.push((root, successors(root as Index).iter()));
        }
        while let Some((vertex, edges)) = path.last_mut() {
            let vertex = *vertex;
            if reached[vertex] == NONE {
                (reached[vertex], low[vertex]) = (clock, clock);
                clock += 1;
                open.push(vertex);
            }
            match edges.next().map(|&to| to as usize) {
                Some(to) if reached[to] == NONE => path.push((to, successors(to as Index).iter())),
                Some(to) if component[to] == NONE => low[vertex] = low[vertex].min(reached[to]),
                Some(_) => {}
                None => {
                    path.pop();
                    if low[vertex] == reached[vertex] {
                        while let Some(member) = open.pop_if(|member| reached[*member] >= reached[vertex]) {
                            component[member] = count;
                        }
                        count += 1;
                    } else if let Some(&(parent, _)) = path.last() {
                        low[parent] = low[parent].min(low[vertex]);
                    }
                }
            }
        }
    }
    // Tarjan's method finishes a component after all those that it leads to, so reverse the numbers.
    component.iter_mut().for_each(|component| *component = count - 1 - *component);
    let mut sizes = filled(0, count as usize)?;
    component.iter().for_each(|&component| sizes[component as usize] += 1);
    Ok(Components { of_vertex: component, sizes })
}
