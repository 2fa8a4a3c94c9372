//! Block triangular form: the strong components of a matched matrix (Duff and Reid, 1978).

use super::{Graph, Ordering, Pivots, Reduced, check_memory, checked_order};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, accumulate, filled};
use crate::progress::{Monitor, Phase};

/// Orders under which A(`row_order`, `order`) is block upper triangular, with the expected pivots on its diagonal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocks {
    pub row_order: Vec<Index>,
    pub order: Vec<Index>,
    /// Where each diagonal block starts, followed by the size of the matrix.
    pub starts: Vec<Index>,
}

impl Blocks {
    /// Finds the diagonal blocks of a square matrix and orders each by `ordering`, where `Auto` means minimum degree.
    /// It also returns the graph of the entries inside the blocks, in the caller's numbering of the unknowns, since
    /// only those entries cause fill.
    pub fn new(pattern: &Pattern, pivots: &Pivots, ordering: &Ordering, monitor: &Monitor) -> Result<(Self, Graph)> {
        monitor.reach(Phase::Ordering, 0.0)?;
        check_memory(pattern)?;
        let size = pattern.rows;
        let successors = |col: Index| pattern.row(pivots.row_of(col) as usize);
        let (block, count) = components(size, successors)?;

        let block = &block;
        let inside = pattern
            .with_rows(|col| successors(col as Index).iter().filter(move |&&to| block[to as usize] == block[col]))?;
        // No edge joins two blocks, so one ordering of the whole graph orders each of them.
        let graph = Graph::new(&inside)?;
        monitor.poll()?;
        let mut order = match ordering {
            Ordering::Auto | Ordering::MinimumDegree => Reduced::new(&graph).minimum_degree()?,
            Ordering::NestedDissection => Reduced::new(&graph).dissection(monitor)?,
            Ordering::Natural => (0..size as Index).collect(),
            Ordering::Given(given) => checked_order(given, size)?,
        };
        monitor.finish(Phase::Ordering)?;
        order.sort_by_key(|&col| block[col as usize]);

        let mut starts = filled(0, count + 1)?;
        block.iter().for_each(|&block| starts[block as usize + 1] += 1);
        accumulate(&mut starts);
        Ok((Self { row_order: order.iter().map(|&col| pivots.row_of(col)).collect(), order, starts }, graph))
    }
}

/// The strong component of each vertex, numbered so that no edge leads to an earlier one, and their count (Tarjan, 1972).
fn components<'a>(size: usize, successors: impl Fn(Index) -> &'a [Index]) -> Result<(Vec<Index>, usize)> {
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
    Ok((component, count as usize))
}
