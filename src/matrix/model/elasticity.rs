//! Linear elasticity by trilinear finite elements.
//!
//! A node's shape function is a product of three hat functions, so every integral over the cube is a product of
//! three integrals over a line. The matrix is therefore written row by row, with no elements to assemble.

use std::array::from_fn;

use super::grid::Grid;
use super::size::{checked_size, symmetric};
use crate::{Result, Triplets};

/// Lamé's parameters for Young's modulus 1.
const LAMBDA: f64 = POISSON_RATIO / ((1.0 + POISSON_RATIO) * (1.0 - 2.0 * POISSON_RATIO));
const MU: f64 = 1.0 / (2.0 * (1.0 + POISSON_RATIO));
const POISSON_RATIO: f64 = 0.3;

type Node = [usize; 3];

/// The stiffness matrix of a cube of k³ unit hexahedra, clamped at the face x = 0: positive definite.
///
/// Young's modulus is 1 and Poisson's ratio 0.3. Each of the k(k + 1)² free nodes has three consecutive
/// unknowns. Two nodes of one element are coupled by a full 3 × 3 block, in which sums that cancel are stored zeros.
pub fn elasticity(k: usize) -> Result<Triplets<f64>> {
    let n = checked_size(k, 1)?;
    let rows = 3 * n * (n + 1).pow(2);
    let entries = 9 * (3 * n - 2) * (3 * n + 1).pow(2);
    let mut matrix = symmetric(rows, rows, (entries - rows) / 2)?;

    let nodes = Grid([k + 1; 3]);
    let clamped = (k + 1).pow(2);
    let mut blocks = Vec::new();
    for (number, a) in nodes.points().skip(clamped) {
        blocks.clear();
        // The free nodes that share an element with this one, and do not come after it.
        for (_, step) in Grid([2, 3, 3]).points() {
            let b: Node = from_fn(|axis| (a[axis] + step[axis]).wrapping_sub(1));
            if b[0] > 0 && b[1] <= k && b[2] <= k && b <= a {
                blocks.push((3 * (nodes.number(b) - clamped), stiffness(k, a, b)));
            }
        }
        for i in 0..3 {
            let row = 3 * (number - clamped) + i;
            for (first, block) in &blocks {
                for (col, &value) in (*first..row + 1).zip(&block[i]) {
                    matrix.push(row, col, value);
                }
            }
        }
    }
    Ok(matrix)
}

/// The block that couples two nodes: λG + μGᵀ + μ tr(G) I, where `G[i][j]` = ∫ ∂ᵢφₐ ∂ⱼφ_b.
fn stiffness(k: usize, a: Node, b: Node) -> [[f64; 3]; 3] {
    let lines: [_; 3] = from_fn(|axis| line_integrals(k, a[axis], b[axis]));
    let factor = |axis: usize, i, j| lines[axis][usize::from(axis == i)][usize::from(axis == j)];
    let g: [[f64; 3]; 3] = from_fn(|i| from_fn(|j| factor(0, i, j) * factor(1, i, j) * factor(2, i, j)));
    let trace = g[0][0] + g[1][1] + g[2][2];
    from_fn(|i| from_fn(|j| LAMBDA * g[i][j] + MU * g[j][i] + if i == j { MU * trace } else { 0.0 }))
}

/// Entry `[r][s]` is the integral over 0 ≤ x ≤ k of derivative r of the hat at p times derivative s of the hat at q.
/// The points are equal or neighbours.
fn line_integrals(k: usize, p: usize, q: usize) -> [[f64; 2]; 2] {
    if p == q {
        let (left, right) = (f64::from(p > 0), f64::from(p < k));
        let mixed = (left - right) / 2.0;
        [[(left + right) / 3.0, mixed], [mixed, left + right]]
    } else {
        let slope_at_p = if p > q { 1.0 } else { -1.0 };
        [[1.0 / 6.0, -slope_at_p / 2.0], [slope_at_p / 2.0, -1.0]]
    }
}
