//! The systems of a batch as the diagonal blocks of one matrix.

use std::ops::Range;
use std::sync::Arc;

use crate::batch::all_succeeded;
use crate::device::{SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Gather, Index, MatrixView, Pattern, Symmetry, check_size, zeroed};
use crate::numeric::Element;
use crate::order::{for_each_in_parallel, map_in_parallel, split};
use crate::{Error, Result, ensure};

pub struct Stack<T> {
    /// Each system, on the host alone.
    pub systems: Vec<SparseMatrix<T>>,
    /// Where each system's rows start, and where its values do. Both end with the total.
    pub rows: Vec<Index>,
    pub values: Vec<Index>,
    /// What the systems that were given as triangles have in common.
    symmetry: Symmetry,
}

/// Where each of these lengths starts, and their sum.
fn offsets(what: &'static str, lengths: impl Iterator<Item = usize> + Clone) -> Result<Vec<Index>> {
    check_size(what, lengths.clone().sum())?;
    let ends = lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len as Index) + len as Index));
    Ok([0].into_iter().chain(ends).collect())
}

impl<T: Element> Stack<T> {
    pub fn new(context: &SparseContext, views: &[MatrixView<'_, T>]) -> Result<Self> {
        let assemble = |k: usize| {
            let (rows, cols) = views[k].shape();
            ensure!(rows == cols, Error::NotSquare { rows, cols });
            Ok(SparseMatrix::on_host(context, Assembled::new(views[k])?))
        };
        let systems = context.on_threads(|| map_in_parallel(views.len(), 1, assemble));
        all_succeeded(&systems)?;
        let systems: Vec<_> = systems.into_iter().flatten().collect();
        let plain =
            |symmetry| if symmetry == Symmetry::Hermitian && !T::IS_COMPLEX { Symmetry::Symmetric } else { symmetry };
        let mut symmetries = systems.iter().filter_map(|system| system.host().mirrored).map(plain);
        let symmetry = symmetries.next().unwrap_or(Symmetry::Symmetric);
        ensure!(
            symmetries.all(|other| other == symmetry),
            "the systems that are given as triangles must have one symmetry"
        );
        let rows = offsets("the number of rows in the batch", systems.iter().map(SparseMatrix::rows))?;
        let values = offsets("the number of values in the batch", systems.iter().map(|system| system.host().given))?;
        Ok(Self { systems, rows, values, symmetry })
    }

    pub fn rows_of(&self, system: usize) -> Range<usize> {
        self.rows[system] as usize..self.rows[system + 1] as usize
    }

    pub fn values_of(&self, system: usize) -> Range<usize> {
        self.values[system] as usize..self.values[system + 1] as usize
    }

    /// The systems with other values, which come in the caller's order.
    pub fn with_values(&self, given: &[T]) -> Vec<SparseMatrix<T>> {
        map_in_parallel(self.systems.len(), 1, |k| {
            let (host, context) = (self.systems[k].host(), self.systems[k].context());
            let mut slots = host.values.clone();
            host.gather_part(&given[self.values_of(k)], 0, &mut slots);
            if slots == host.values {
                self.systems[k].clone()
            } else {
                SparseMatrix::on_host(context, host.with_values(slots))
            }
        })
    }

    /// The block diagonal matrix, whose entries are those of one system after another.
    pub fn whole(&self) -> Result<Assembled<T>> {
        let hosts: Vec<&Assembled<T>> = self.systems.iter().map(|system| &**system.host()).collect();
        let slots = &offsets("the number of entries in the batch", hosts.iter().map(|host| host.values.len()))?;
        let (size, given) = (self.rows[hosts.len()] as usize, self.values[hosts.len()] as usize);
        let indices = joined(slots, 0, |k, at| self.rows[k] + hosts[k].pattern.indices[at])?;
        let ends = joined(&self.rows, 1, |k, row| slots[k] + hosts[k].pattern.offsets[row + 1])?;
        let values = joined(slots, 0, |k, slot| hosts[k].values[slot])?;
        let pattern = Arc::new(Pattern { rows: size, cols: size, offsets: ends, indices });
        if hosts.iter().all(|host| host.gather.is_none()) {
            return Ok(Assembled::from_parts(pattern, values, given, None));
        }
        let count = |host: &&Assembled<T>| host.gather.as_ref().map_or(host.given, |map| map.sources.len());
        let starts = &offsets("the number of entries in the batch", hosts.iter().map(count))?;
        let map = |k: usize| hosts[k].gather.as_ref();
        let offsets =
            joined(slots, 1, |k, slot| starts[k] + map(k).map_or(slot as Index + 1, |map| map.offsets[slot + 1]))?;
        let sources = joined(starts, 0, |k, at| self.values[k] + map(k).map_or(at as Index, |map| map.sources[at]))?;
        Ok(Assembled::from_parts(pattern, values, given, Some(Gather { offsets, sources, symmetry: self.symmetry })))
    }
}

/// `zeros` zeros, and then for each system k the elements `value(k, 0)` and on, as many as lie between its offsets.
fn joined<V: bytemuck::Zeroable + Send>(
    offsets: &[Index],
    zeros: usize,
    value: impl Fn(usize, usize) -> V + Sync,
) -> Result<Vec<V>> {
    let mut list = zeroed(zeros + offsets[offsets.len() - 1] as usize)?;
    let mut parts = split(&mut list[zeros..], offsets.windows(2).map(|pair| (pair[1] - pair[0]) as usize));
    for_each_in_parallel(&mut parts, 1, |k, part| part.iter_mut().enumerate().for_each(|(at, to)| *to = value(k, at)));
    Ok(list)
}
