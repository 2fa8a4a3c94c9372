//! Numbering the points of a box.

/// A box with this many points along each axis. The last axis runs fastest.
#[derive(Clone, Copy)]
pub struct Grid<const D: usize>(pub [usize; D]);

impl<const D: usize> Grid<D> {
    pub fn len(self) -> usize {
        self.0.iter().product()
    }

    /// How far apart the numbers of two neighbours along each axis are.
    pub fn strides(self) -> [usize; D] {
        std::array::from_fn(|axis| self.0[axis + 1..].iter().product())
    }

    #[inline]
    pub fn number(self, point: [usize; D]) -> usize {
        (0..D).fold(0, |number, axis| number * self.0[axis] + point[axis])
    }

    /// Each point's number and coordinates, in order.
    pub fn points(self) -> impl Iterator<Item = (usize, [usize; D])> {
        let mut next = [0; D];
        (0..self.len()).map(move |number| {
            let point = next;
            for axis in (0..D).rev() {
                next[axis] += 1;
                if next[axis] < self.0[axis] {
                    break;
                }
                next[axis] = 0;
            }
            (number, point)
        })
    }

    /// The grid of the edges along one axis, each at the coordinates of its lower end.
    pub fn edges(mut self, axis: usize) -> Self {
        self.0[axis] -= 1;
        self
    }
}
