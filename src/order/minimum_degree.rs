//! Approximate minimum degree (Amestoy, Davis and Duff, 1996), through faer.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::{SymbolicSparseColMatRef, linalg::amd};

use super::{Graph, rounds};
use crate::matrix::{Index, check_size};
use crate::{Error, Result};

/// An order that eliminates a vertex of nearly least degree at each step.
pub fn minimum_degree(graph: &Graph) -> Result<Vec<Index>> {
    // Each round takes a fixed share of the vertices or more, which bounds the depth.
    let Some(rounds::Remainder { graph, kept, eliminated: mut order }) = rounds::eliminate(graph)? else {
        return approximate(graph);
    };
    order.extend(minimum_degree(&graph)?.iter().map(|&vertex| kept[vertex as usize]));
    Ok(order)
}

fn approximate(graph: &Graph) -> Result<Vec<Index>> {
    let (size, entries) = (graph.vertices(), graph.adjacent.len());
    let mut order: Vec<Index> = (0..size as Index).collect();
    if entries == 0 {
        return Ok(order);
    }
    // faer addresses its quotient graph, which has 20% of spare space, by signed 32-bit offsets.
    check_size("the workspace of minimum degree", entries.saturating_add(entries / 5).saturating_add(size))?;

    let scratch = amd::order_scratch::<Index>(size, entries);
    let out_of_memory = || Error::allocation_failed::<u8>(scratch.size_bytes());
    let mut buffer = MemBuffer::try_new(scratch).map_err(|_| out_of_memory())?;
    let matrix = SymbolicSparseColMatRef::new_checked(size, size, &graph.offsets, None, &graph.adjacent);
    let mut position = vec![0; size];
    amd::order(&mut order, &mut position, matrix, amd::Control::default(), MemStack::new(&mut buffer))
        .map_err(|_| out_of_memory())?;
    Ok(order)
}
