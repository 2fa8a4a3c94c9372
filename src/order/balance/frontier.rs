//! Dijkstra's method for whole-number lengths, on a radix heap (Ahuja, Mehlhorn, Orlin and Tarjan, 1990).

use crate::matrix::Index;

/// The best distances so far, and the vertices whose edges are still to be followed. It yields those from the nearest
/// on, each with its final distance.
pub struct Frontier {
    pub distances: Vec<i64>,
    /// The distance of the last vertex that was yielded.
    settled: i64,
    /// Bucket b has the waiting vertices whose distances first differ from `settled` in bit b − 1, and bucket 0 those
    /// at that very distance. A vertex stays in its old bucket too when its distance falls.
    buckets: [Vec<(Index, i64)>; 65],
}

impl Frontier {
    /// No vertex is waiting yet.
    pub fn new(distances: Vec<i64>) -> Self {
        Self { distances, settled: i64::MIN, buckets: [const { Vec::new() }; 65] }
    }

    /// Records a path to a vertex, if it is shorter than the best so far.
    #[inline]
    pub fn reach(&mut self, vertex: usize, distance: i64) {
        if distance < self.distances[vertex] {
            self.distances[vertex] = distance;
            self.enqueue((vertex as Index, distance));
        }
    }

    #[inline]
    fn enqueue(&mut self, waiting @ (_, distance): (Index, i64)) {
        self.buckets[64 - (distance ^ self.settled).leading_zeros() as usize].push(waiting);
    }
}

impl Iterator for Frontier {
    type Item = (usize, i64);

    #[inline]
    fn next(&mut self) -> Option<(usize, i64)> {
        while self.buckets[0].is_empty() {
            let mut nearest = std::mem::take(self.buckets.iter_mut().find(|bucket| !bucket.is_empty())?);
            nearest.retain(|&(vertex, distance)| self.distances[vertex as usize] == distance);
            self.settled = nearest.iter().map(|&(_, distance)| distance).min().unwrap_or(self.settled);
            nearest.into_iter().for_each(|waiting| self.enqueue(waiting));
        }
        self.buckets[0].pop().map(|(vertex, distance)| (vertex as usize, distance))
    }
}
