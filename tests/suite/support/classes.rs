//! Well-conditioned matrices for each kind of factorization, with values that make it pivot.

use std::collections::HashSet;

use sparsefront::MatrixType;

use super::patterns::Graph;
use super::*;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Class {
    Definite,
    /// Real symmetric or Hermitian.
    Indefinite,
    ComplexSymmetric,
    General,
}

impl Class {
    pub fn all<T: Element>() -> impl Iterator<Item = Self> {
        [Self::Definite].into_iter().chain(Self::pivoted::<T>())
    }

    pub fn pivoted<T: Element>() -> impl Iterator<Item = Self> {
        let classes = [Self::Indefinite, Self::ComplexSymmetric, Self::General];
        classes.into_iter().filter(|&class| T::IS_COMPLEX || class != Self::ComplexSymmetric)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Definite => "definite",
            Self::Indefinite => "indefinite",
            Self::ComplexSymmetric => "symmetric",
            Self::General => "general",
        }
    }

    /// The cheapest method that suits the class.
    pub fn method(self) -> Method {
        match self {
            Self::Definite => Method::Cholesky,
            Self::Indefinite | Self::ComplexSymmetric => Method::Ldl,
            Self::General => Method::Lu,
        }
    }

    /// Options that force the class's kind of factorization, even on values that a cheaper one would suit.
    pub fn options(self) -> Options {
        let declared = if self == Self::ComplexSymmetric { MatrixType::Symmetric } else { MatrixType::Unknown };
        Options::new().method(self.method()).matrix_type(declared)
    }

    pub fn symmetry(self) -> Option<Symmetry> {
        match self {
            Self::Definite | Self::Indefinite => Some(Symmetry::Hermitian),
            Self::ComplexSymmetric => Some(Symmetry::Symmetric),
            Self::General => None,
        }
    }

    /// A matrix whose largest entries lie near the diagonal, and mostly off it. The pattern is the same for all seeds.
    ///
    /// The diagonal is large enough to need no matching, so the fronts are those of the graph, and the edge of a tile
    /// may fall anywhere. It is also small enough that, inside a tile, off-diagonal and 2 × 2 pivots are chosen over
    /// it.
    pub fn matrix<T: Element>(self, graph: &Graph, seed: u64) -> Triplets<T> {
        self.with_weak_diagonal(graph, seed, Some(0.32))
    }

    /// Like [`Class::matrix`], but with the small diagonal entries left out, so that only matching finds the pivots.
    pub fn hollow<T: Element>(self, graph: &Graph, seed: u64) -> Triplets<T> {
        self.with_weak_diagonal(graph, seed, None)
    }

    fn with_weak_diagonal<T: Element>(self, graph: &Graph, seed: u64, weak: Option<f64>) -> Triplets<T> {
        if self == Self::Definite {
            return definite(graph, seed);
        }
        let (next, mut random) = (cycles(graph, self == Self::General), Random(seed));
        let mut degrees = vec![0; graph.size];
        graph.edges.iter().flat_map(|&(row, col)| [row, col]).for_each(|end| degrees[end] += 1);
        // This keeps the weak diagonal above the norm of the small entries.
        let large = 7.0 * f64::from(degrees.into_iter().fold(1, u32::max)).sqrt();
        let mut a = Triplets::new(graph.size, graph.size);
        let mut push = |row: usize, col: usize, size: f64| {
            let mut value = random.element::<T>().to_complex();
            value.im *= f64::from(row != col || self != Self::Indefinite);
            a.push(row, col, T::from_complex(value / modulus(value) * size * random.between(0.9, 1.0)));
        };
        for (at, &(i, j)) in graph.edges.iter().enumerate() {
            for (side, (row, col)) in
                [(i, j), (j, i)].into_iter().take(1 + usize::from(self == Self::General)).enumerate()
            {
                if next[row] == col {
                    push(row, col, large);
                } else if self != Self::General || at % 10 != 5 * side {
                    push(row, col, 1.0);
                }
            }
        }
        for (at, &next) in next.iter().enumerate() {
            let share = if next == at { Some(1.0) } else { weak };
            share.into_iter().for_each(|share| push(at, at, share * large));
        }
        a.symmetry = self.symmetry();
        a
    }
}

/// A permutation made of short cycles along the graph's edges, which places the large entries. With `threes` some
/// cycles have length three, so that the permutation differs from its inverse.
fn cycles(graph: &Graph, threes: bool) -> Vec<usize> {
    const REACH: usize = 9;
    let near: HashSet<_> = graph.edges.iter().copied().filter(|(row, col)| row - col <= REACH).collect();
    let (mut next, mut random): (Vec<_>, _) = ((0..graph.size).collect(), Random(0));
    for at in 0..graph.size {
        let free: Vec<_> = (at + 1..=at + REACH).filter(|&to| near.contains(&(to, at)) && next[to] == to).collect();
        if next[at] != at || free.is_empty() || random.below(5) == 0 {
            continue;
        }
        if threes && free.starts_with(&[at + 1, at + 2]) && near.contains(&(at + 2, at + 1)) {
            next[at..at + 3].rotate_left(1);
        } else {
            next.swap(at, free[random.below(free.len())]);
        }
    }
    next
}
