//! Products of a column-major matrix with one vector. They are bound by memory, so they fetch the next columns ahead.

use faer::MatRef;

use super::simd::{Simd, prefetch};
use crate::numeric::Element;

/// The columns that are read side by side.
pub const GROUP: usize = 4;

/// How far ahead to fetch, in bytes of the columns that are being read. An estimate of what covers the latency of memory.
const AHEAD: usize = 4096;

/// The distance in elements to what will be read [`AHEAD`] bytes later or, for long columns, by the next group.
#[inline(always)]
fn ahead<T>(stride: isize, rows: usize) -> isize {
    let bytes = (rows * size_of::<T>()).next_power_of_two();
    stride * (AHEAD >> bytes.trailing_zeros()).clamp(GROUP, 4 * GROUP) as isize
}

/// Where the columns of a group start, relative to its first. A short group repeats its last column.
#[inline(always)]
fn offsets(count: usize, stride: isize) -> [isize; GROUP] {
    let last = count as isize - 1;
    [0, last.min(1) * stride, last.min(2) * stride, last.min(3) * stride]
}

/// y −= A x. The columns of A must be contiguous.
#[inline(always)]
pub fn subtract_columns<S: Simd, T: Element>(simd: S, y: &mut [T], a: MatRef<'_, T>, x: &[T]) {
    let (rows, lanes) = (y.len(), simd.lanes::<T>());
    if rows == 0 || x.is_empty() {
        return;
    }
    assert!(a.shape() == (rows, x.len()) && a.row_stride() == 1);
    let stride = a.col_stride();
    let (y, mask, ahead) = (y.as_mut_ptr(), simd.mask::<T>(rows % lanes), ahead::<T>(stride, rows));
    for (group, x) in x.chunks(GROUP).enumerate() {
        let (a, offsets) = (a.as_ptr().wrapping_offset((group * GROUP) as isize * stride), offsets(x.len(), stride));
        let mut factors = [simd.factor(T::default()); GROUP];
        for j in 0..GROUP {
            if j < x.len() {
                factors[j] = simd.factor(-x[j]);
            }
        }
        let mut i = 0;
        // SAFETY: y and the columns of A have `rows` entries each, and the mask keeps the last vector within them.
        unsafe {
            while i + lanes <= rows {
                let mut sum = simd.load(y.add(i));
                for j in 0..GROUP {
                    prefetch(a.add(i).wrapping_offset(offsets[j] + ahead));
                    sum = simd.add_multiple(sum, simd.load(a.offset(offsets[j]).add(i)), factors[j]);
                }
                simd.store(y.add(i), sum);
                i += lanes;
            }
            if i < rows {
                let mut sum = simd.load_masked(y.add(i), mask);
                for j in 0..GROUP {
                    prefetch(a.add(i).wrapping_offset(offsets[j] + ahead));
                    sum = simd.add_multiple(sum, simd.load_masked(a.offset(offsets[j]).add(i), mask), factors[j]);
                }
                simd.store_masked(y.add(i), mask, sum);
            }
        }
    }
}

/// y −= Aᴴ x or, unless `conjugate`, y −= Aᵀ x. The columns of A must be contiguous.
#[inline(always)]
pub fn subtract_dots<S: Simd, T: Element>(simd: S, y: &mut [T], a: MatRef<'_, T>, conjugate: bool, x: &[T]) {
    let (rows, lanes) = (x.len(), simd.lanes::<T>());
    if rows == 0 || y.is_empty() {
        return;
    }
    assert!(a.shape() == (rows, y.len()) && a.row_stride() == 1);
    let stride = a.col_stride();
    let (x, mask, ahead) = (x.as_ptr(), simd.mask::<T>(rows % lanes), ahead::<T>(stride, rows));
    for (group, y) in y.chunks_mut(GROUP).enumerate() {
        let (a, offsets) = (a.as_ptr().wrapping_offset((group * GROUP) as isize * stride), offsets(y.len(), stride));
        // The products of like parts, and for complex elements those of unlike parts.
        let (mut like, mut unlike) = ([simd.zero::<T>(); GROUP], [simd.zero::<T>(); GROUP]);
        let mut i = 0;
        while i < rows {
            let whole = i + lanes <= rows;
            // SAFETY: x and the columns of A have `rows` entries each, and the mask keeps the last vector within them.
            let known = unsafe { if whole { simd.load(x.add(i)) } else { simd.load_masked(x.add(i), mask) } };
            for j in 0..GROUP {
                let at = a.wrapping_offset(offsets[j]).wrapping_add(i);
                prefetch(at.wrapping_offset(ahead));
                // SAFETY: as for x.
                let entries = unsafe { if whole { simd.load(at) } else { simd.load_masked(at, mask) } };
                like[j] = simd.mul_add(entries, known, like[j]);
                if T::IS_COMPLEX {
                    unlike[j] = simd.mul_add(entries, simd.swap_parts(known), unlike[j]);
                }
            }
            i += lanes;
        }
        for j in 0..GROUP {
            if j < y.len() {
                let mut dot = simd.sum(like[j]);
                if T::IS_COMPLEX {
                    let (like, unlike) = (dot.to_complex(), simd.sum(unlike[j]).to_complex());
                    let sign = if conjugate { 1.0 } else { -1.0 };
                    dot = T::from_complex(num_complex::Complex64::new(
                        like.re + sign * like.im,
                        unlike.re - sign * unlike.im,
                    ));
                }
                y[j] -= dot;
            }
        }
    }
}

/// y += x, for lists of the same length.
#[inline(always)]
pub fn add_to<S: Simd, T: Element>(simd: S, y: &mut [T], x: &[T]) {
    assert!(x.len() == y.len());
    let (len, lanes, one) = (x.len(), simd.lanes::<T>(), simd.splat_parts::<T>(1.0, 1.0));
    let (x, y, mut i) = (x.as_ptr(), y.as_mut_ptr(), 0);
    // SAFETY: both lists have `len` entries, and the mask keeps the last vector within them.
    unsafe {
        while i + lanes <= len {
            simd.store(y.add(i), simd.mul_add(simd.load(x.add(i)), one, simd.load(y.add(i))));
            i += lanes;
        }
        if i < len {
            let mask = simd.mask::<T>(len - i);
            let sum = simd.mul_add(simd.load_masked(x.add(i), mask), one, simd.load_masked(y.add(i), mask));
            simd.store_masked(y.add(i), mask, sum);
        }
    }
}
