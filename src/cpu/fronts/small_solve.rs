//! One right-hand side through a small front, in plain loops. A dense library spends longer on dispatch than on these.

use crate::numeric::Element;
use crate::symbolic::{PlacedFront, TILE};

/// The most entries in a panel for which plain loops are faster. An estimate.
const MOST_ENTRIES: usize = 512;

/// The panels of a front whose pivots fit one tile.
pub struct SmallFront<'a, T> {
    left: &'a [T],
    right: &'a [T],
    stride: usize,
    /// Whether the top squares hold inverse(R)ᴴ and inverse(L)ᴴ instead of triangles.
    inverted: bool,
}

impl<'a, T: Element> SmallFront<'a, T> {
    /// The front's panels in the arenas of L and of R, or `None` if they are not small.
    #[inline]
    pub fn new(front: PlacedFront<'_>, [left, right]: [&'a [T]; 2], inverted: bool) -> Option<Self> {
        let (pivots, start, stride) = (front.pivots as usize, front.place.panel, front.place.panel_stride as usize);
        let small = pivots <= TILE && pivots * front.size() <= MOST_ENTRIES;
        small.then(|| Self { left: &left[start..], right: &right[start..], stride, inverted })
    }

    /// Solves for the pivots' rows x, and subtracts their share from the update rows.
    pub fn forward(&self, x: &mut [T], updates: &mut [T]) {
        if self.inverted {
            let mut b = [T::default(); TILE];
            let b = &mut b[..x.len()];
            b.copy_from_slice(x);
            x.iter_mut().zip(self.right.chunks(self.stride)).for_each(|(x, column)| *x = dot(column, b));
        }
        for (k, column) in self.left.chunks(self.stride).take(x.len()).enumerate() {
            if !self.inverted {
                x[k] = x[k].scaled(column[k].real_part().recip());
                let (solved, rest) = x.split_at_mut(k + 1);
                subtract_multiple(rest, &column[k + 1..], solved[k]);
            }
            subtract_multiple(updates, &column[x.len()..], x[k]);
        }
    }

    /// Solves for the pivots' rows x, given the solution in the update rows.
    pub fn backward(&self, x: &mut [T], updates: &[T]) {
        let pivots = x.len();
        x.iter_mut().zip(self.right.chunks(self.stride)).for_each(|(x, column)| *x -= dot(&column[pivots..], updates));
        if self.inverted {
            let mut b = [T::default(); TILE];
            x.swap_with_slice(&mut b[..pivots]);
            b[..pivots]
                .iter()
                .zip(self.left.chunks(self.stride))
                .for_each(|(&b, column)| subtract_multiple(x, column, -b));
            return;
        }
        for k in (0..pivots).rev() {
            let column = &self.right[k * self.stride + k..];
            x[k] = (x[k] - dot(&column[1..], &x[k + 1..])).scaled(column[0].real_part().recip());
        }
    }
}

/// aᴴ x, over the length of x.
#[inline]
fn dot<T: Element>(a: &[T], x: &[T]) -> T {
    a.iter().zip(x).fold(T::default(), |sum, (&a, &x)| sum + a.conjugate() * x)
}

/// y −= a times the factor, over the length of y.
#[inline]
fn subtract_multiple<T: Element>(y: &mut [T], a: &[T], factor: T) {
    y.iter_mut().zip(a).for_each(|(y, &a)| *y -= a * factor);
}
