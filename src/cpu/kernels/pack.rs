//! Copying an operand of a product into the order in which the tiles read it.

use super::operand::Operand;
use super::simd::{Simd, prefetch};
use super::tile::Slivers;
use crate::numeric::Element;

/// The columns that are read side by side, which is few enough for the processor to see each as a stream.
const STREAMS: usize = 8;

/// Cuts a matrix into slivers of `height` rows, and stores each column by column. Column k is negated if the real part
/// of `signs[k]` is negative. `signs` may be empty.
#[inline(always)]
pub fn pack<S: Simd, T: Element>(
    simd: S,
    from: Operand<'_, T>,
    signs: &[T],
    height: usize,
    to: &mut [T],
) -> Slivers<T> {
    let ((rows, depth), lanes) = (from.stored.shape(), simd.lanes::<T>());
    let (down, right) = (from.stored.row_stride(), from.stored.col_stride());
    let to = to[..rows.next_multiple_of(height) * depth].as_mut_ptr();
    let (plain, negated) = match from.conjugated {
        true => (simd.splat_parts::<T>(1.0, -1.0), simd.splat_parts::<T>(-1.0, 1.0)),
        false => (simd.splat_parts::<T>(1.0, 1.0), simd.splat_parts::<T>(-1.0, -1.0)),
    };
    for first in (0..depth).step_by(STREAMS) {
        for top in (0..rows).step_by(height) {
            let count = height.min(rows - top);
            let (whole, mask) = (count / lanes * lanes, simd.mask::<T>(count % lanes));
            for k in first..depth.min(first + STREAMS) {
                let negative = k < signs.len() && signs[k].real_part() < 0.0;
                let source = from.stored.as_ptr().wrapping_offset(top as isize * down + k as isize * right);
                let (target, ahead) = (to.wrapping_add(top * depth + k * height), STREAMS as isize * right);
                if down != 1 {
                    for i in 0..count {
                        let value = from.entry(top + i, k);
                        // SAFETY: the slicing above shows that every sliver fits.
                        unsafe { *target.add(i) = if negative { -value } else { value } };
                    }
                    continue;
                }
                let (factor, mut i) = (if negative { negated } else { plain }, 0);
                // SAFETY: the source has `count` adjacent entries here, and the target has room for them.
                unsafe {
                    while i < whole {
                        prefetch(source.add(i).wrapping_offset(ahead));
                        simd.store(target.add(i), simd.mul_add(simd.load(source.add(i)), factor, simd.zero()));
                        i += lanes;
                    }
                    if i < count {
                        prefetch(source.add(i).wrapping_offset(ahead));
                        let rest = simd.mul_add(simd.load_masked(source.add(i), mask), factor, simd.zero());
                        simd.store_masked(target.add(i), mask, rest);
                    }
                }
            }
        }
    }
    Slivers { start: to, across: 1, deeper: height as isize, next: (height * depth) as isize }
}
