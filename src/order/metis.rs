//! Multilevel nested dissection (Karypis and Kumar, 1998), through METIS.

use std::sync::{Mutex, PoisonError};

use metis_sys::{METIS_NOPTIONS, METIS_NodeND, idx_t};

use super::Graph;
use crate::matrix::Index;
use crate::{Error, Result};

/// METIS keeps its random state in globals and swaps signal handlers, so only one call may run in the process.
static LOCK: Mutex<()> = Mutex::new(());

/// Any fixed value gives the same order on every run.
const SEED: idx_t = 1;

/// Stands for an option's default.
const DEFAULT: idx_t = -1;

/// A dissection order of a graph whose vertices have the given positive weights, which sum to at most `MAX_SIZE`.
pub fn dissect(mut graph: Graph, mut weights: Vec<Index>) -> Result<Vec<Index>> {
    let size = graph.vertices();
    Error::check_length("vertex weights", size, weights.len())?;
    let mut order: Vec<Index> = (0..size as Index).collect();
    if graph.edges() == 0 {
        return Ok(order);
    }

    let mut options = [DEFAULT; METIS_NOPTIONS as usize];
    options[metis_sys::moptions_et_METIS_OPTION_SEED as usize] = SEED;
    // Indistinguishable vertices are merged already.
    options[metis_sys::moptions_et_METIS_OPTION_COMPRESS as usize] = 0;

    let mut position: Vec<Index> = vec![0; size];
    let mut vertices = size as idx_t;
    let pointer = |indices: &mut [Index]| bytemuck::cast_slice_mut::<Index, idx_t>(indices).as_mut_ptr();
    let _guard = LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: a `Graph` is symmetric and free of loops, with `size + 1` offsets and every index in the range of
    // `idx_t`. The weights and both outputs have `size` elements, and the options `METIS_NOPTIONS`. All are borrowed
    // exclusively for the call, and the lock keeps this crate's other calls away from METIS's globals.
    let status = unsafe {
        METIS_NodeND(
            &mut vertices,
            pointer(&mut graph.offsets),
            pointer(&mut graph.adjacent),
            pointer(&mut weights),
            options.as_mut_ptr(),
            pointer(&mut order),
            pointer(&mut position),
        )
    };
    match status {
        metis_sys::rstatus_et_METIS_OK => Ok(order),
        // METIS does not say what it asked for; the size of the graph stands in.
        metis_sys::rstatus_et_METIS_ERROR_MEMORY => {
            Err(Error::OutOfMemory { memory: "host", bytes: size_of_val(graph.adjacent.as_slice()) as u64 })
        }
        _ => Err(Error::Device { call: "METIS_NodeND", cause: format!("status {status}") }),
    }
}
