//! Factorizing one diagonal tile, D = L Rᴴ, with complete pivoting.
//!
//! L and R are triangular only after permutations, but nothing needs them: the rest of the panel and the solves take
//! their inverses, into which the permutations and the 2 × 2 pivots vanish. So no row outside the tile is ever moved.
//! The inverses come as in Gauss-Jordan elimination: a finished pivot row and column are replaced by those of the
//! identity and eliminated further.
//!
//! The symmetric kinds pivot as Bunch and Parlett (1971) do. A 2 × 2 pivot is taken as two 1 × 1 pivots, first on a
//! combination of its columns that has a large diagonal. Each column is divided by the root of its pivot, so that
//! only a sign is left of D, and the signs are the inertia.

use faer::MatMut;
use faer::reborrow::ReborrowMut;
use num_complex::Complex64;

use super::dense::contiguous;
use crate::cpu::kernels::vectorized;
use crate::numeric::{Element, Kind, PivotFloor, size};

/// An off-diagonal entry of a symmetric matrix competes with the diagonal at this fraction of its size. Under 1/√2,
/// it keeps both pivots of a pair well away from zero.
const PAIR_WEIGHT: f64 = 0.4;

/// The entries that the search for a pivot compares at once. The size of a tile is a multiple of it.
const LANES: usize = 8;

/// Marks a row or a column that has had no pivot yet.
const OPEN: u8 = u8::MAX;

/// The same part of a front's panels: that of L and, for LU, that of R.
pub type Panels<'a, T> = (MatMut<'a, T>, Option<MatMut<'a, T>>);

/// How pivots are chosen and replaced, from some pivot on.
#[derive(Clone, Copy)]
pub struct PivotRule<'a> {
    pub kind: Kind,
    pub floor: PivotFloor,
    /// Whether each pivot is expected to be negative. If this is empty pivots are searched for, and otherwise they are
    /// taken in their order.
    pub negative: &'a [bool],
}

impl PivotRule<'_> {
    /// The rule after this many pivots.
    pub fn after(self, pivots: usize) -> Self {
        Self { negative: self.negative.get(pivots..).unwrap_or_default(), ..self }
    }
}

/// Factorizes a tile of at most `N` rows, and leaves inverse(R)ᴴ in `left` and for LU inverse(L)ᴴ in `right`.
///
/// On entry `left` holds the tile's lower triangle, and for LU `right` holds the adjoint of its upper triangle.
/// `pivots` get their values from before any perturbation, with det D as their product.
pub fn invert_tile<T: Element, const N: usize>(rule: PivotRule<'_>, (left, right): Panels<'_, T>, pivots: &mut [T]) {
    const { assert!(N.is_multiple_of(LANES) && N < OPEN as usize) };
    let (n, PivotRule { kind, floor, negative }) = (pivots.len(), rule);
    let mut a = [[T::default(); N]; N];
    for j in 0..n {
        for i in j..n {
            a[i][j] = kind.mirror(right.as_ref().unwrap_or(&left)[(i, j)]);
            a[j][i] = left[(i, j)];
        }
    }
    let mut tile = Tile { kind, floor, a, row_of_col: [OPEN; N], col_of_row: [OPEN; N], step: 0, left, right, pivots };
    for (j, &negative) in negative.iter().enumerate().take(n) {
        tile.a[j][j] = T::from_complex(floor.with_sign(tile.a[j][j].real_part(), negative).into());
        tile.symmetric_step(j, j);
    }
    while tile.step < n {
        let (i, j) = tile.find_pivot();
        if kind == Kind::Lu { tile.unsymmetric_step(i, j) } else { tile.symmetric_step(i, j) }
    }
    let rows = &tile.row_of_col[..n];
    if (0..n).map(|j| rows[j..].iter().filter(|&&later| later < rows[j]).count()).sum::<usize>() % 2 == 1 {
        tile.pivots[0] = -tile.pivots[0];
    }
}

struct Tile<'a, T, const N: usize> {
    kind: Kind,
    floor: PivotFloor,
    /// The tile as it is being eliminated, column by column.
    a: [[T; N]; N],
    /// The row of the pivot in each column that has had one, and otherwise [`OPEN`]. `col_of_row` is the inverse map.
    row_of_col: [u8; N],
    col_of_row: [u8; N],
    step: usize,
    left: MatMut<'a, T>,
    right: Option<MatMut<'a, T>>,
    pivots: &'a mut [T],
}

impl<T: Element, const N: usize> Tile<'_, T, N> {
    /// The row and the column of the first entry, column by column, that has the largest weighted size. NaN is passed over
    /// unless there is nothing else.
    fn find_pivot(&self) -> (usize, usize) {
        let (n, symmetric) = (self.pivots.len(), self.kind != Kind::Lu);
        let (largest, found_in) = vectorized!(|_simd| self.largest_in_lanes());
        let first_open = |list: &[u8; N]| list.iter().position(|&other| other == OPEN).unwrap_or(0);
        // The size, the column and the row. An entry of the diagonal comes before the others of its column.
        let mut best = (-1.0, first_open(&self.row_of_col), first_open(&self.col_of_row));
        let mut consider = |size: f64, col: usize, row: usize| {
            if size > best.0 || (size == best.0 && size >= 0.0 && (col, row) < (best.1, best.2)) {
                best = (size, col, row);
            }
        };
        for (largest, at) in
            largest.into_iter().zip(found_in).zip(0..).map(|((size, at), lane)| (size, at as usize + lane))
        {
            consider(largest, at / N, at % N);
        }
        if symmetric {
            (0..n).filter(|&j| self.row_of_col[j] == OPEN).for_each(|j| consider(size(self.a[j][j]), j, j));
        }
        (best.2, best.1)
    }

    /// For each row modulo [`LANES`], the largest weighted size of an open entry, or a negative number, and the position
    /// in the tile of the first group of entries that has it. A symmetric tile is searched only in its lower triangle.
    #[inline(always)]
    fn largest_in_lanes(&self) -> ([f64; LANES], [u64; LANES]) {
        let (n, symmetric) = (self.pivots.len(), self.kind != Kind::Lu);
        let (weight, mut weights) = (if symmetric { PAIR_WEIGHT } else { 1.0 }, [f64::NAN; N]);
        for (i, (to, &col)) in weights.iter_mut().zip(&self.col_of_row).enumerate() {
            *to = if i < n && col == OPEN { weight } else { f64::NAN };
        }
        let (mut largest, mut found_in) = ([-1.0; LANES], [0; LANES]);
        for j in 0..n.min(N) {
            if self.row_of_col[j] == OPEN {
                let (column, all) = (self.a[j].as_chunks::<LANES>().0, weights.as_chunks::<LANES>().0);
                let top = if symmetric { j } else { 0 };
                for group in top / LANES..n.div_ceil(LANES) {
                    let (entries, weights, at) = (column[group], all[group], (j * N + group * LANES) as u64);
                    for lane in 0..LANES {
                        let size = size(entries[lane]) * weights[lane];
                        let better = (size > largest[lane]) & (group * LANES + lane >= top);
                        largest[lane] = if better { size } else { largest[lane] };
                        found_in[lane] = if better { at } else { found_in[lane] };
                    }
                }
            }
        }
        (largest, found_in)
    }

    /// Clears row i and column j, which hold the inverses from now on.
    fn retire(&mut self, i: usize, j: usize) {
        (self.row_of_col[j], self.col_of_row[i]) = (i as u8, j as u8);
        self.a[j] = [T::default(); N];
        self.a[..self.pivots.len()].iter_mut().for_each(|column| column[i] = T::default());
    }

    /// A −= l rᴴ, and the parts of l and r that belong to the inverses become their next columns.
    fn eliminate(&mut self, l: [T; N], r: [T; N], pivot: T) {
        let n = self.pivots.len();
        let (columns, groups) = (&mut self.a[..n], n.div_ceil(LANES).min(N / LANES));
        vectorized!(|_simd| for (column, r) in columns.iter_mut().zip(&r) {
            let (factor, column, l) = (r.conjugate(), column.as_chunks_mut::<LANES>().0, l.as_chunks::<LANES>().0);
            for group in 0..N / LANES {
                if group < groups {
                    let mut entries = column[group];
                    for (entry, &l) in entries.iter_mut().zip(&l[group]) {
                        *entry -= l * factor;
                    }
                    column[group] = entries;
                }
            }
        });
        let step = self.step;
        let keep = |inverse: MatMut<'_, T>, entries: &[T; N], sources: &[u8; N]| {
            let column = contiguous(inverse.subcols_mut(step, 1)).iter_mut().zip(sources);
            column.for_each(|(to, &source)| *to = entries.get(source as usize).copied().unwrap_or_default());
        };
        keep(self.left.rb_mut(), &l, &self.row_of_col);
        self.right.rb_mut().into_iter().for_each(|right| keep(right, &r, &self.col_of_row));
        self.pivots[self.step] = pivot;
        self.step += 1;
    }

    fn unsymmetric_step(&mut self, i: usize, j: usize) {
        let pivot = self.a[j][i];
        let scale = T::from_complex(self.floor.usable(pivot).inv());
        let (mut l, mut r) = (self.a[j].map(|a| a * scale), std::array::from_fn(|col| self.a[col][i].conjugate()));
        (l[i], r[j]) = (scale, T::from_complex(Complex64::ONE));
        self.retire(i, j);
        self.eliminate(l, r, pivot);
    }

    fn symmetric_step(&mut self, i: usize, j: usize) {
        let (kind, zero, one) = (self.kind, T::default(), T::from_complex(Complex64::ONE));
        let diagonal = |a: T| if kind == Kind::Hermitian { T::from_complex(a.real_part().into()) } else { a };
        let (mut first, mut second) = (self.a[j], self.a[i]);
        let (own, between, other) = (diagonal(first[j]), first[i], diagonal(second[i]));
        self.retire(j, j);
        first[j] = one;
        if i == j || size(between) < self.floor.tiny {
            return self.eliminate_symmetric(first, own);
        }
        self.retire(i, i);
        (first[i], second[j], second[i]) = (zero, zero, one);
        let phase = if kind == Kind::Hermitian { between.scaled(1.0 / between.modulus()) } else { one };
        let coupling = between + phase * other;
        let pivot = diagonal(own + phase * kind.mirror(between) + kind.mirror(phase) * coupling);
        let multiplier = kind.mirror(coupling) * T::from_complex(self.floor.usable(pivot).inv());
        let combined: [T; N] = std::array::from_fn(|e| first[e] + second[e] * phase);
        self.eliminate_symmetric(combined, pivot);
        let rest = std::array::from_fn(|e| second[e] - combined[e] * multiplier);
        self.eliminate_symmetric(rest, diagonal(other - multiplier * coupling));
    }

    fn eliminate_symmetric(&mut self, column: [T; N], pivot: T) {
        let square = self.floor.usable(pivot);
        let scale =
            if self.kind == Kind::Hermitian { square.re.abs().sqrt().recip().into() } else { square.sqrt().inv() };
        let l = column.map(|a| a * T::from_complex(scale));
        self.eliminate(l, l.map(|l| self.kind.right_entry(l, pivot)), pivot);
    }
}
