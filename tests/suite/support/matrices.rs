//! Making matrices, and storing them in other ways.

use super::patterns::Graph;
use super::*;

/// A small matrix written by rows, as in `"2 1; . 4"`, where `.` is not stored.
pub fn parse<T: Element>(text: &str) -> Triplets<T> {
    let size = text.split_terminator(';').count();
    let mut a = Triplets::new(size, size);
    for (row, line) in text.split(';').enumerate() {
        for (col, word) in line.split_whitespace().enumerate().filter(|&(_, word)| word != ".") {
            a.push(row, col, real(word.parse().unwrap()));
        }
    }
    a
}

/// The lower triangle of a well-conditioned Hermitian positive definite matrix, with the diagonal last.
///
/// With random signs, the norm of the off-diagonal part is about twice that of its longest row, so the diagonal need
/// not dominate. A dominant diagonal would shrink the Schur updates, and with them the effect of a mistake in computing
/// them.
pub fn definite<T: Element>(graph: &Graph, seed: u64) -> Triplets<T> {
    let (mut a, mut random) = (Triplets::new(graph.size, graph.size), Random(seed));
    let mut squares = vec![0.0; graph.size];
    for &(row, col) in &graph.edges {
        let value: T = random.element();
        a.push(row, col, value);
        squares[row] += value.to_complex().norm_sqr();
        squares[col] += value.to_complex().norm_sqr();
    }
    let longest = squares.into_iter().fold(1.0, f64::max).sqrt();
    for at in 0..graph.size {
        a.push(at, at, real(longest * random.between(2.5, 3.5)));
    }
    a.symmetry = Some(Symmetry::Hermitian);
    a
}

/// Visits each entry, and the mirror images of a triangle.
#[inline]
pub fn each_entry<T: Element>(a: &Triplets<T>, mut visit: impl FnMut(usize, usize, Complex64)) {
    for at in 0..a.values.len() {
        let (row, col, value) = (a.row_indices[at] as usize, a.col_indices[at] as usize, a.values[at].to_complex());
        visit(row, col, value);
        match a.symmetry {
            _ if row == col => {}
            None => {}
            Some(Symmetry::Symmetric) => visit(col, row, value),
            Some(Symmetry::Hermitian) => visit(col, row, value.conj()),
            Some(Symmetry::SkewSymmetric) => visit(col, row, -value),
            Some(other) => panic!("unknown symmetry {other:?}"),
        }
    }
}

/// The same matrix with both triangles stored.
pub fn whole<T: Element>(a: &Triplets<T>) -> Triplets<T> {
    let mut whole = Triplets::new(a.rows, a.cols);
    each_entry(a, |row, col, value| whole.push(row, col, T::from_complex(value)));
    whole
}

/// The conjugate transpose, which for a Hermitian triangle is the other triangle.
pub fn adjoint<T: Element>(a: &Triplets<T>) -> Triplets<T> {
    operated(a, Operation::Adjoint)
}

/// A, its transpose or its adjoint: the matrix of the system that `operation` solves.
pub fn operated<T: Element>(a: &Triplets<T>, operation: Operation) -> Triplets<T> {
    let mut a = a.clone();
    if operation != Operation::Plain {
        (a.rows, a.cols, a.row_indices, a.col_indices) = (a.cols, a.rows, a.col_indices, a.row_indices);
    }
    if operation == Operation::Adjoint {
        a.values.iter_mut().for_each(|value| *value = T::from_complex(value.to_complex().conj()));
    }
    a
}

/// The same pattern with other values.
pub fn mapped<T: Element>(a: &Triplets<T>, change: impl Fn(usize, usize, Complex64) -> Complex64) -> Triplets<T> {
    let mut changed = a.clone();
    changed.values = a.iter().map(|(row, col, value)| T::from_complex(change(row, col, value.to_complex()))).collect();
    changed
}

/// The same matrix with one stored entry replaced.
pub fn with_entry<T: Element>(a: &Triplets<T>, place: (usize, usize), new: Complex64) -> Triplets<T> {
    assert!(a.iter().any(|(row, col, _)| (row, col) == place), "{place:?} is not stored");
    mapped(a, |row, col, value| if (row, col) == place { new } else { value })
}

/// The same matrix as an assembly loop leaves it: each entry is split into up to three unequal duplicates, and all are
/// shuffled. The order depends only on the number of entries, so matrices with one pattern get one order.
pub fn scattered<T: Element>(a: &Triplets<T>) -> Triplets<T> {
    let shares: [&[f64]; 3] = [&[1.0], &[2.0, -1.0], &[0.25, 0.25, 0.5]];
    let mut parts = Vec::new();
    for ((row, col, value), shares) in a.iter().zip(shares.iter().cycle()) {
        parts.extend(shares.iter().map(|&share| (row, col, value * real::<T>(share))));
    }
    let mut scattered = Triplets::new(a.rows, a.cols);
    for at in Random(7).permutation(parts.len()) {
        scattered.push(parts[at].0, parts[at].1, parts[at].2);
    }
    scattered.symmetry = a.symmetry;
    scattered
}

/// Offsets, sorted indices and values.
pub type Compressed<T> = (Vec<usize>, Vec<usize>, Vec<T>);

pub fn by_rows<T: Element>(a: &Triplets<T>) -> Compressed<T> {
    compress(a.rows, a.iter().collect())
}

pub fn by_columns<T: Element>(a: &Triplets<T>) -> Compressed<T> {
    compress(a.cols, a.iter().map(|(row, col, value)| (col, row, value)).collect())
}

fn compress<T: Element>(outer: usize, mut entries: Vec<(usize, usize, T)>) -> Compressed<T> {
    entries.sort_by_key(|&(outer, inner, _)| (outer, inner));
    let offsets = (0..=outer).map(|at| entries.partition_point(|entry| entry.0 < at)).collect();
    (offsets, entries.iter().map(|entry| entry.1).collect(), entries.iter().map(|entry| entry.2).collect())
}
