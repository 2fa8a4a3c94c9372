//! Householder QR of one front, down to its staircase.
//!
//! A reflector is I − τ v vᴴ with a real τ, so it is its own inverse. The product of a panel's reflectors is I − V T
//! Vᴴ.

use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use crate::backend::qr::PANEL;
use crate::matrix::Index;
use crate::numeric::{Element, Number, convert};
use crate::order::for_each_chunk;
use crate::progress::Monitor;

/// The columns that one thread updates at a time.
const STRIP: usize = 128;

/// Up to this many columns, or this many rows under the diagonal, plain loops beat products of matrices. An estimate.
const UNBLOCKED: usize = 48;

/// Under this sum of squares the rest of a column counts as zero, since its squares are losing digits.
const NEGLIGIBLE: f64 = 1e-280;

/// Σ conj(a) b, in four running sums so that it is not bound by the latency of one.
#[inline]
pub fn dot<T: Element>(a: &[T], b: &[T]) -> T::Wide {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let mut sums = [T::Wide::default(); 4];
    let mut add = |a: &[T], b: &[T]| {
        sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a.widen().conjugate() * b.widen());
    };
    a.iter().zip(b).for_each(|(a, b)| add(a, b));
    add(a_rest, b_rest);
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

/// The reflector that maps x to β e₁. Returns β, the factor that scales `x[1..]` into `v[1..]`, and τ.
pub fn reflector<T: Element>(x: &[T]) -> (T, T::Wide, f64) {
    let (below, size) = (dot(&x[1..], &x[1..]).real_part(), x[0].modulus());
    if below < NEGLIGIBLE {
        return (x[0], T::Wide::default(), 0.0);
    }
    let norm = (size * size + below).sqrt();
    let phase = T::Wide::from_complex(if size > NEGLIGIBLE { x[0].to_complex() / size } else { 1.0.into() });
    (convert(phase.scaled(-norm)), phase.conjugate().scaled((size + norm).recip()), 1.0 + size / norm)
}

/// x −= τ v vᴴ x, where v is 1 and then `rest`.
#[inline]
pub fn reflect<T: Element>(rest: &[T], tau: f64, x: &mut [T]) {
    let weight: T = convert((x[0].widen() + dot(rest, &x[1..])).scaled(tau));
    x[0] -= weight;
    x[1..].iter_mut().zip(rest).for_each(|(x, &v)| *x -= v * weight);
}

/// Factorizes a front of `rows` rows.
///
/// Unless `swaps` is empty, each reflector follows an exchange of rows that brings the column's largest entry to the
/// diagonal, and `swaps` gets the other row. That keeps the rounding errors of heavy rows out of light ones (Powell and
/// Reid, 1969). Both rows are above the stair, so the staircase stays.
pub fn factorize<T: Element>(
    front: &mut [T],
    rows: usize,
    stairs: &[Index],
    taus: &mut [f64],
    swaps: &mut [Index],
    monitor: &Monitor,
) {
    let (cols, reflectors) = (stairs.len(), rows.min(stairs.len()));
    for first in (0..reflectors).step_by(PANEL) {
        let end = reflectors.min(first + PANEL);
        let bottom = (stairs[end - 1] as usize).max(end);
        let middle = first.midpoint(end);
        if monitor.advance(4 * (end - first) * (bottom - middle) * (cols - middle)).is_err() {
            return;
        }
        let blocked = cols - first > UNBLOCKED && bottom - first > UNBLOCKED && end < cols;
        for j in first..end {
            if let Some(swap) = swaps.get_mut(j) {
                let best = j + largest(&front[j * rows..][j..(stairs[j] as usize).max(j + 1)]);
                // A blocked update needs the exchange in the panel's earlier reflectors too, until it is done.
                exchange(&mut front[rows * if blocked { first } else { j }..], rows, j, best);
                *swap = best as Index;
            }
            let (done, later) = front[..rows * if blocked { end } else { cols }].split_at_mut((j + 1) * rows);
            let column = &mut done[j * rows..][..(stairs[j] as usize).max(j + 1)];
            let scale;
            (column[j], scale, taus[j]) = reflector(&column[j..]);
            column[j + 1..].iter_mut().for_each(|x| *x = convert(x.widen() * scale));
            if taus[j] != 0.0 {
                later.chunks_exact_mut(rows).for_each(|later| reflect(&column[j + 1..], taus[j], &mut later[j..]));
            }
        }
        if blocked {
            let (done, later) = front.split_at_mut(end * rows);
            let panel = MatRef::from_column_major_slice(done, rows, end).get(first..bottom, first..end);
            update(panel, &taus[first..end], later, (first, rows));
            for (j, &other) in swaps.iter().enumerate().take(end).skip(first).rev() {
                exchange(&mut done[first * rows..j * rows], rows, j, other as usize);
            }
        }
    }
}

/// The position of the first entry of largest modulus.
pub fn largest<T: Element>(x: &[T]) -> usize {
    (1..x.len()).fold(0, |best, i| if x[i].modulus() > x[best].modulus() { i } else { best })
}

/// Exchanges the rows i and k of some columns.
pub fn exchange<T>(columns: &mut [T], rows: usize, i: usize, k: usize) {
    if i != k {
        columns.chunks_exact_mut(rows).for_each(|column| column.swap(i, k));
    }
}

/// C = (I − V T Vᴴ)ᴴ C, for the rows of the `later` columns from `first` on.
fn update<T: Element>(panel: MatRef<'_, T>, taus: &[f64], later: &mut [T], (first, rows): (usize, usize)) {
    let (width, one) = (taus.len(), T::from_complex(1.0.into()));
    let (mut top, mut t) = ([T::default(); PANEL * PANEL], [T::default(); PANEL * PANEL]);
    for j in 0..width {
        top[j + j * width] = one;
        (j + 1..width).for_each(|i| top[i + j * width] = panel[(i, j)]);
    }
    let v = [MatRef::from_column_major_slice(&top[..width * width], width, width), panel.split_at_row(width).1];
    let project = |mut to: MatMut<'_, T>, c: [MatRef<'_, T>; 2]| {
        matmul(to.rb_mut(), Accum::Replace, v[0].adjoint(), c[0], one, Par::Seq);
        matmul(to, Accum::Add, v[1].adjoint(), c[1], one, Par::Seq);
    };

    // T takes the place of Vᴴ V, column by column (Schreiber and Van Loan, 1989).
    let mut t = MatMut::from_column_major_slice_mut(&mut t[..width * width], width, width);
    project(t.rb_mut(), v);
    for (j, &tau) in taus.iter().enumerate() {
        for i in 0..j {
            t[(i, j)] = (i..j).fold(T::default(), |sum, k| sum + t[(i, k)] * t[(k, j)]).scaled(-tau);
        }
        t[(j, j)] = one.scaled(tau);
        (j + 1..width).for_each(|i| t[(i, j)] = T::default());
    }

    for_each_chunk(later, STRIP * rows, 0, &|_, strip| {
        let cols = strip.len() / rows;
        let c = MatMut::from_column_major_slice_mut(strip, rows, cols).subrows_mut(first, panel.nrows());
        let (c_top, c_bottom) = c.split_at_row_mut(width);
        let mut memory = [[T::default(); PANEL * STRIP]; 2];
        let [mut along, mut weights] = memory
            .each_mut()
            .map(|memory| MatMut::from_column_major_slice_mut(&mut memory[..width * cols], width, cols));
        project(along.rb_mut(), [c_top.rb(), c_bottom.rb()]);
        matmul(weights.rb_mut(), Accum::Replace, t.rb().adjoint(), along.rb(), one, Par::Seq);
        matmul(c_top, Accum::Add, v[0], weights.rb(), -one, Par::Seq);
        matmul(c_bottom, Accum::Add, v[1], weights.rb(), -one, Par::Seq);
    });
}
