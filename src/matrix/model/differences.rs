//! Finite differences with unit spacing and zero boundary values.

use std::f64::consts::TAU;

use super::grid::Grid;
use super::size::{checked_size, general, symmetric};
use crate::{Complex64, Element, Result, Triplets};

/// The five-point Laplacian on a k × k grid, with 4 on the diagonal and −1 for each neighbour: positive definite.
pub fn poisson2d(k: usize) -> Result<Triplets<f64>> {
    laplacian::<_, 2>(k, 4.0)
}

/// The seven-point Laplacian on a k × k × k grid, with 6 on the diagonal and −1 for each neighbour: positive definite.
pub fn poisson3d(k: usize) -> Result<Triplets<f64>> {
    laplacian::<_, 3>(k, 6.0)
}

/// −Δ − ω²(1 + 0.05i), at ten points a wavelength.
pub fn helmholtz(k: usize) -> Result<Triplets<Complex64>> {
    let omega = TAU / 10.0;
    laplacian::<_, 3>(k, 6.0 - omega * omega * Complex64::new(1.0, 0.05))
}

/// [−Δ, G; Gᵀ, 0], with each velocity component on the faces between cells and then the pressures in the cells.
/// The first pressure is pinned, which removes the constant from the null space.
pub fn stokes(k: usize) -> Result<Triplets<f64>> {
    let n = checked_size(k, 2)?;
    let velocities = 3 * n * n * (n - 1);
    let viscous = 3 * (n * n * (n - 2) + 2 * n * (n - 1) * (n - 1));
    let mut matrix = symmetric(velocities + n.pow(3) - 1, velocities, viscous + 2 * velocities - 3)?;
    let cells = Grid([k; 3]);
    let faces = cells.edges(0).len();
    for axis in 0..3 {
        push_laplacian(&mut matrix, cells.edges(axis), axis * faces, 6.0);
    }
    for (cell, point) in cells.points().skip(1) {
        let pressure = 3 * faces + cell - 1;
        for axis in 0..3 {
            let grid = cells.edges(axis);
            let face_above = axis * faces + grid.number(point);
            if point[axis] > 0 {
                matrix.push(pressure, face_above - grid.strides()[axis], 1.0);
            }
            if point[axis] + 1 < k {
                matrix.push(pressure, face_above, -1.0);
            }
        }
    }
    Ok(matrix)
}

/// −Δ + 2v·∇ by central differences, where v swirls about the z axis of [−1, 1]³.
pub fn convection(k: usize) -> Result<Triplets<f64>> {
    let n = checked_size(k, 1)?;
    let mut matrix = general(n.pow(3), n.pow(3), n.pow(3) + 6 * n * n * (n - 1))?;
    let grid = Grid([k; 3]);
    let strides = grid.strides();
    let spacing = 2.0 / (k - 1).max(1) as f64;
    for (row, point) in grid.points() {
        let [x, y, _] = point.map(|index| index as f64 * spacing - 1.0);
        let velocity = [1.9 * y * (1.0 - x * x), -1.9 * x * (1.0 - y * y), 0.7];
        for axis in (0..3).filter(|&axis| point[axis] > 0) {
            matrix.push(row, row - strides[axis], -1.0 - velocity[axis]);
        }
        matrix.push(row, row, 6.0);
        for axis in (0..3).rev().filter(|&axis| point[axis] + 1 < k) {
            matrix.push(row, row + strides[axis], -1.0 + velocity[axis]);
        }
    }
    Ok(matrix)
}

/// One equation for the slope of each edge of a k × k grid, and then one for the height of every 17th point.
pub fn surface(k: usize) -> Result<Triplets<f64>> {
    const HEIGHT_STEP: usize = 17;
    let n = checked_size(k, 1)?;
    let (slopes, heights) = (2 * n * (n - 1), (n * n).div_ceil(HEIGHT_STEP as u128));
    let mut matrix = general(slopes + heights, n * n, 2 * slopes + heights)?;
    let grid = Grid([k; 2]);
    for (axis, stride) in grid.strides().into_iter().enumerate() {
        let edges = grid.edges(axis);
        let first = axis * edges.len();
        for (edge, point) in edges.points() {
            matrix.push(first + edge, grid.number(point), -1.0);
            matrix.push(first + edge, grid.number(point) + stride, 1.0);
        }
    }
    for (height, col) in (0..grid.len()).step_by(HEIGHT_STEP).enumerate() {
        matrix.push(slopes as usize + height, col, 1.0);
    }
    Ok(matrix)
}

fn laplacian<T: Element, const D: usize>(k: usize, diagonal: T) -> Result<Triplets<T>> {
    let n = checked_size(k, 1)?;
    let points = n.pow(D as u32);
    let mut matrix = symmetric(points, points, D as u128 * (points - points / n))?;
    push_laplacian(&mut matrix, Grid([k; D]), 0, diagonal);
    Ok(matrix)
}

/// Adds the lower triangle of a grid's Laplacian as the diagonal block that starts at row `first`.
fn push_laplacian<T: Element, const D: usize>(matrix: &mut Triplets<T>, grid: Grid<D>, first: usize, diagonal: T) {
    let neighbour = T::from_complex((-1.0).into());
    let strides = grid.strides();
    for (number, point) in grid.points() {
        let row = first + number;
        for axis in (0..D).filter(|&axis| point[axis] > 0) {
            matrix.push(row, row - strides[axis], neighbour);
        }
        matrix.push(row, row, diagonal);
    }
}
