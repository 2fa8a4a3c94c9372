//! The records of a saved analysis, which saved factors begin with too.

use std::sync::Arc;

use bytemuck::cast_slice;

use super::{Analysis, Structure, Subject};
use crate::device::SparseContext;
use crate::matrix::{Index, NONE, Pattern};
use crate::order::{Ordering, Pivots, Request};
use crate::progress::UNMONITORED;
use crate::solver::saved::records::{Reader, Writer, damaged, fault};
use crate::symbolic::{self, Outline, Plan};
use crate::{Result, ensure};

/// What an analysis is for, as files number it. Only one for fronts of the whole matrix is saved with its tree.
const FRONTS: u64 = 0;
const TIERS: u64 = 1;
const BLOCKS: u64 = 2;
const QR: u64 = 3;

/// The orderings, as files number them.
static ORDERINGS: [Ordering; 5] = [
    Ordering::Natural,
    Ordering::MinimumDegree,
    Ordering::NestedDissection,
    Ordering::Derived,
    Ordering::Given(Vec::new()),
];

/// The numbers of rows, columns and entries, and the CRC-32 of the offsets and the indices.
fn fingerprint(pattern: &Pattern) -> [u64; 4] {
    let mut sum = crc32fast::Hasher::new();
    [&pattern.offsets, &pattern.indices].into_iter().for_each(|list| sum.update(cast_slice(list)));
    [pattern.rows as u64, pattern.cols as u64, pattern.entries() as u64, sum.finalize().into()]
}

impl Analysis {
    /// Writes the analysis, with `plan` as its fronts if that is given.
    pub(in crate::solver) fn write(&self, plan: Option<&Plan>, writer: &mut Writer<'_>) -> Result<()> {
        let (purpose, plan) = match (&self.0.structure, plan) {
            (_, Some(plan)) => (FRONTS, Some(plan)),
            (Structure::Fronts(plan), None) => (FRONTS, Some(&**plan)),
            (Structure::Tiers(..), None) => (TIERS, None),
            (Structure::Blocks { .. }, None) => (BLOCKS, None),
            (Structure::Qr(_), None) => (QR, None),
        };
        let same = |ordering: &Ordering| std::mem::discriminant(ordering) == std::mem::discriminant(self.ordering());
        let (pivoting, pivots): (_, &[Index]) = match &*self.0.pivots {
            Pivots::Diagonal => (0, &[]),
            Pivots::Matched(rows) => (1, rows),
            Pivots::Paired(partners) => (2, partners),
        };
        writer.record(&fingerprint(&self.0.pattern))?;
        writer.record(&[purpose, ORDERINGS.iter().position(same).unwrap_or(1) as u64, pivoting])?;
        writer.record(pivots)?;
        let given = if let Ordering::Given(given) = self.ordering() { &given[..] } else { &[] };
        writer.record(&given.iter().map(|&unknown| unknown as Index).collect::<Vec<_>>())?;
        writer.record(plan.map_or(self.order(), |plan| &plan.postorder))?;
        let Some(plan) = plan else { return Ok(()) };
        writer.record(&[
            plan.fronts.len() as u64,
            plan.factor_entries,
            plan.flops.to_bits(),
            self.0.fresh_fill.to_bits(),
        ])?;
        writer.record(&plan.order)?;
        let counts = plan.fronts.iter().map(|front| [front.pivots, front.updates, front.children.len() as Index]);
        writer.record(&counts.collect::<Vec<_>>())?;
        writer.record(&plan.rows)
    }

    /// Reads an analysis, which must be of this pattern.
    pub(in crate::solver) fn read(
        context: &SparseContext,
        pattern: &Arc<Pattern>,
        reader: &mut Reader<'_>,
    ) -> Result<Self> {
        let (saved, own) = (reader.array()?, fingerprint(pattern));
        if saved != own {
            let [theirs, ours] =
                [saved, own].map(|[rows, cols, entries, _]| format!("{rows} by {cols} with {entries} entries"));
            let difference =
                if theirs == ours { "in other places".into() } else { format!("and the matrix is {ours}") };
            return Err(fault(format!("is for another pattern: {theirs}, {difference}")));
        }
        let ([purpose, ordering, pivoting], size) = (reader.array::<u64, 3>()?, pattern.rows.min(pattern.cols));
        let suits = if purpose == QR { pivoting == 0 } else { purpose < QR && pattern.rows == pattern.cols };
        let ordering = ORDERINGS.get(ordering as usize).filter(|_| suits && pivoting <= 2);
        let ordering = ordering.ok_or_else(|| damaged("it names no known kind of analysis"))?;
        let pivots = &Arc::new(match pivoting {
            0 => reader.record::<Index>(0).map(|_| Pivots::Diagonal)?,
            1 => Pivots::Matched(permutation(reader, size)?),
            _ => Pivots::Paired(partners(reader, size)?),
        });
        let as_given = |order: &[Index]| Ordering::Given(order.iter().map(|&unknown| unknown as usize).collect());
        let is_given = matches!(ordering, Ordering::Given(_));
        let (given, order) = (permutation(reader, if is_given { size } else { 0 })?, permutation(reader, size)?);
        let ordering = if is_given { as_given(&given) } else { ordering.clone() };
        // The diagonal blocks of a block triangular form on fronts are small, and are ordered again.
        let request: Request = match purpose {
            FRONTS => Request::default(),
            TIERS => ordering.clone().into(),
            _ => as_given(&order).into(),
        };
        let subject = Subject { context, pattern, pivots, request: &request, monitor: UNMONITORED };
        let (mut analysis, fill) = match purpose {
            FRONTS => read_fronts(subject, order, reader)?,
            TIERS => (subject.fronts_for_lu()?, None),
            BLOCKS => (subject.blocks()?, None),
            _ => (subject.qr()?, None),
        };
        let shared = Arc::get_mut(&mut analysis.0).expect("a new analysis has one owner");
        (shared.ordering, shared.fresh_fill) = (ordering, fill.unwrap_or(shared.fresh_fill));
        if let Structure::Blocks { later, .. } = &mut shared.structure {
            later.requested = if is_given { shared.ordering.clone().into() } else { Request::default() };
        }
        Ok(analysis)
    }

    /// The plan, if it was made for fronts of the whole matrix.
    pub(in crate::solver) fn own_fronts(&self) -> Option<&Arc<Plan>> {
        if let Structure::Fronts(plan) = &self.0.structure { Some(plan) } else { None }
    }
}

/// The analysis on the saved tree, and the fill that analyses derived from it compare theirs with.
fn read_fronts(
    subject: Subject<'_>,
    postorder: Vec<Index>,
    reader: &mut Reader<'_>,
) -> Result<(Analysis, Option<f64>)> {
    let [count, factor_entries, flops, fill] = reader.array::<u64, 4>()?;
    let (size, [flops, fill]) = (postorder.len(), [flops, fill].map(f64::from_bits));
    let is_plausible = count <= 2 * size as u64 && [flops, fill].iter().all(|value| (0.0..1e30).contains(value));
    let unsound = || damaged("its tree is not one of this matrix");
    ensure!(is_plausible, unsound());
    let (order, fronts) = (permutation(reader, size)?, reader.record::<[Index; 3]>(count as usize)?);
    let rows = reader.record(fronts.iter().map(|&[_, updates, _]| updates as usize).sum())?;
    let outline = Outline { order, postorder, fronts, rows, factor_entries, flops };
    let plan = subject.context.on_threads(|| symbolic::restore(subject.pattern, subject.pivots, outline))?;
    Ok((
        subject.finish(Ordering::Auto, factor_entries, flops, Structure::Fronts(Arc::new(plan.ok_or_else(unsound)?))),
        Some(fill),
    ))
}

fn permutation(reader: &mut Reader<'_>, size: usize) -> Result<Vec<Index>> {
    let (order, mut seen) = (reader.record::<Index>(size)?, vec![false; size]);
    let is_new = |&k: &Index| seen.get_mut(k as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    ensure!(order.iter().all(is_new), damaged("an order is not a permutation"));
    Ok(order)
}

fn partners(reader: &mut Reader<'_>, size: usize) -> Result<Vec<Index>> {
    let partners = reader.record::<Index>(size)?;
    let is_mutual =
        |(k, &other): (Index, &Index)| other == NONE || (other != k && partners.get(other as usize) == Some(&k));
    ensure!((0..).zip(&partners).all(is_mutual), damaged("its 2 by 2 pivots are not pairs"));
    Ok(partners)
}
