//! L D Lᴴ of a quasi-definite matrix, one row at a time, for factors that are too thin for dense kernels.
//!
//! Row k of L comes from a sparse triangular solve with the rows before it (Liu, 1991). Every order of a quasi-definite
//! matrix has such factors (Vanderbei, 1995), so the pattern of each row is found once and then only replayed.

use crate::Result;
use crate::backend::{
    Backend, Border, Findings, Pass, PivotProduct, Properties, Request, Setup, Summary, Values, on_host,
};
use crate::cpu::System;
use crate::cpu::fronts::inspect::{inspect_values_alone, value_at};
use crate::device::Device;
use crate::matrix::{Index, NONE, Pattern, check_size, filled, held, reserve};
use crate::numeric::{Element, Kind, PivotFloor};
use crate::symbolic::{Entry, Plan};

/// The rows that are factorized between two reports to the monitor.
const ROWS_PER_POLL: usize = 256;

/// Factors with unit L and real D, in the plan's order. The setup must have signs.
pub struct Simplicial<T> {
    setup: Setup,
    /// The matrix on and below its diagonal, row by row. Each entry's `row` holds its column.
    entry_offsets: Vec<Index>,
    entries: Vec<Entry>,
    /// The pattern of L below its diagonal, by rows in an order fit for the triangular solve, and by columns.
    by_rows: Pattern,
    by_columns: Pattern,
    /// The values of L, column by column.
    lower: Vec<T>,
    /// The end of what each column holds so far.
    ends: Vec<Index>,
    negative: Vec<bool>,
    floor: PivotFloor,
    /// The reciprocals of the pivots.
    inverse: Vec<f64>,
    /// One row or one right-hand side. It is all zeros between calls.
    work: Vec<T>,
    residual: Vec<T>,
}

/// The plan's entries, sorted by their rows in the order of elimination.
fn entries_by_rows(plan: &Plan) -> Result<(Vec<Index>, Vec<Entry>)> {
    let all = || {
        plan.fronts.iter().flat_map(|front| {
            let updates = &plan.rows[front.update_rows()];
            let row =
                |local: Index| local.checked_sub(front.pivots).map_or(front.first + local, |k| updates[k as usize]);
            let column =
                move |j| plan.column(j).iter().map(move |e| (row(e.row) as usize, Entry { row: j as Index, ..*e }));
            front.columns().flat_map(column)
        })
    };
    let mut offsets = filled(0, plan.size() + 2)?;
    all().for_each(|(row, _)| offsets[row + 2] += 1);
    (1..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
    let mut entries = filled(Entry { row: 0, lower: NONE, upper: NONE }, plan.entries.len())?;
    for (row, entry) in all() {
        entries[offsets[row + 1] as usize] = entry;
        offsets[row + 1] += 1;
    }
    offsets.pop();
    Ok((offsets, entries))
}

/// The pattern of L by rows. Row k holds the paths in the elimination tree from the matrix's entries up to k.
fn row_patterns(entry_offsets: &[Index], entries: &[Entry]) -> Result<Pattern> {
    let n = entry_offsets.len() - 1;
    let (mut parent, mut seen) = (filled(NONE, n)?, filled(NONE, n)?);
    let mut pattern = Pattern { rows: n, cols: n, offsets: filled(0, n + 1)?, indices: Vec::new() };
    let mut row = Vec::new();
    for k in 0..n {
        seen[k] = k as Index;
        row.clear();
        for entry in &entries[entry_offsets[k] as usize..entry_offsets[k + 1] as usize] {
            let mut j = entry.row as usize;
            while std::mem::replace(&mut seen[j], k as Index) != k as Index {
                row.push(j as Index);
                parent[j] = parent[j].min(k as Index);
                j = parent[j] as usize;
            }
        }
        row.sort_unstable();
        check_size("the number of entries in a simplicial factor", pattern.indices.len() + row.len())?;
        reserve(&mut pattern.indices, row.len())?;
        pattern.indices.extend(&row);
        pattern.offsets[k + 1] = pattern.indices.len() as Index;
    }
    Ok(pattern)
}

impl<T: Element> Simplicial<T> {
    pub fn new(setup: &Setup) -> Result<Self> {
        let ((entry_offsets, entries), n) = (entries_by_rows(&setup.plan)?, setup.plan.size());
        let by_rows = row_patterns(&entry_offsets, &entries)?;
        Ok(Self {
            setup: setup.clone(),
            entry_offsets,
            entries,
            by_columns: by_rows.transposed()?.pattern,
            lower: filled(T::default(), by_rows.entries())?,
            by_rows,
            ends: filled(0, n)?,
            negative: setup.negative_pivots(),
            floor: setup.floor::<T>(),
            inverse: filled(0.0, n)?,
            work: filled(T::default(), n)?,
            residual: Vec::new(),
        })
    }

    fn factorize_slots(&mut self, values: &[T]) -> Result<Findings> {
        let Self { by_rows, by_columns, floor, .. } = self;
        let (lower, ends, inverse, y) =
            (&mut self.lower[..], &mut self.ends[..], &mut self.inverse[..], &mut self.work[..]);
        let (mut flawless, mut replaced, share) = (true, 0, self.setup.plan.flops / y.len() as f64);
        for (k, entries) in self.entry_offsets.windows(2).enumerate() {
            if k % ROWS_PER_POLL == ROWS_PER_POLL - 1 {
                self.setup.monitor.advance((share * ROWS_PER_POLL as f64) as usize)?;
            }
            for entry in &self.entries[entries[0] as usize..entries[1] as usize] {
                let value = value_at(values, entry.lower);
                flawless &= value == value_at(values, entry.upper).conjugate();
                y[entry.row as usize] = value;
            }
            // y = conj(L) \ A(k, :)ᵀ, and row k of L is y / D.
            let mut pivot = std::mem::take(&mut y[k]).real_part();
            for &j in by_rows.row(k) {
                let (j, solved) = (j as usize, std::mem::take(&mut y[j as usize]));
                let so_far = by_columns.offsets[j] as usize..ends[j] as usize;
                for (&i, &l) in by_columns.indices[so_far.clone()].iter().zip(&lower[so_far.clone()]) {
                    y[i as usize] -= l.conjugate() * solved;
                }
                let l = solved.scaled(inverse[j]);
                pivot -= (l * solved.conjugate()).real_part();
                (lower[so_far.end], ends[j]) = (l, ends[j] + 1);
            }
            flawless &= pivot.is_finite();
            let signed = floor.with_sign(pivot, self.negative[k]);
            replaced += usize::from(signed != pivot);
            (inverse[k], ends[k]) = (floor.usable(signed).re.recip(), by_columns.offsets[k]);
        }
        let inspected = (!flawless).then(|| inspect_values_alone(&self.setup.plan, Kind::Hermitian, values));
        Ok(Findings { replaced, ..inspected.unwrap_or_default() })
    }

    /// work = Lᴴ \ (D \ (L \ work)).
    fn substitute(&mut self) {
        let (pattern, x) = (&self.by_columns, &mut self.work[..]);
        let column = |j: usize| pattern.row(j).iter().zip(&self.lower[pattern.slots(j)]);
        for j in 0..x.len() {
            let known = x[j];
            column(j).for_each(|(&i, &l)| x[i as usize] -= l * known);
        }
        for j in (0..x.len()).rev() {
            x[j] = column(j).fold(x[j].scaled(self.inverse[j]), |rest, (&i, &l)| rest - l.conjugate() * x[i as usize]);
        }
    }
}

impl<T: Element> Backend<T> for Simplicial<T> {
    fn properties(&self) -> Properties {
        self.setup.properties(Device::Cpu, false)
    }

    fn summary(&self) -> Summary {
        let patterns = [&self.by_rows, &self.by_columns].map(|pattern| held(&pattern.offsets) + held(&pattern.indices));
        let maps = patterns[0] + patterns[1] + held(&self.entry_offsets) + held(&self.entries) + held(&self.ends);
        let numbers = held(&self.lower) + held(&self.inverse) + held(&self.work) + held(&self.residual);
        let factor_entries = (self.lower.len() + self.inverse.len()) as u64;
        Summary { factor_entries, bytes: maps + numbers, simplicial: true, ..Summary::default() }
    }

    fn factorize(&mut self, values: &mut Values<T>, _: Option<&mut Border<T>>) -> Result<Findings> {
        self.setup.clone().monitored(|| self.factorize_slots(values.on_host()?))
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let (((b, b_shape), (x, x_shape)), n) = (on_host(b, x)?, self.work.len());
        if self.residual.len() < n * measures.len() {
            self.residual = filled(T::default(), n * measures.len())?;
        }
        let conjugate = Kind::Hermitian.orient(operation).conjugate;
        let oriented = |value: T| if conjugate { value.conjugate() } else { value };
        let system = System::new(values.assembled(), values.on_host()?, operation, None)?;
        for (col, measures) in measures.iter_mut().enumerate() {
            self.setup.monitor.poll()?;
            let (b, x) = (&b[b_shape.column(col)], &mut x[x_shape.column(col)]);
            let from = if pass == Pass::Refine { &self.residual[col * n..][..n] } else { b };
            self.work.iter_mut().zip(&self.setup.plan.order).for_each(|(to, &row)| *to = oriented(from[row as usize]));
            self.substitute();
            for (solved, &unknown) in self.work.iter_mut().zip(&self.setup.plan.order) {
                let x = &mut x[unknown as usize];
                *x = oriented(std::mem::take(solved)) + if pass == Pass::Refine { *x } else { T::default() };
            }
            if pass != Pass::Unchecked {
                *measures = system.alone().measure(b, x, &mut self.residual[col * n..][..n]);
            }
        }
        Ok(())
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Ok(PivotProduct::of(self.inverse.iter().map(|inverse| inverse.recip().into())))
    }
}
