//! Diffusion on an unstructured mesh.

use super::delaunay::{self, EXTENT, HULL, Point};
use super::{grid::Grid, size};
use crate::matrix::{Index, NONE, filled};
use crate::{Result, Triplets};

/// The side of a cell, in the units of the coordinates.
const CELL: i64 = 512;

/// More entries than a row has on average, which is about 16.3.
const ROW_ENTRIES: u128 = 17;

/// The edges of the Delaunay tetrahedra of a random point in each of k³ cells, each conducting as the reciprocal of its
/// length. The points of one more layer of cells are held at zero.
pub fn tetrahedra(k: usize) -> Result<Triplets<f64>> {
    let rows = size::checked_size(k, 1)?.pow(3);
    size::check_entries(ROW_ENTRIES * rows)?;
    debug_assert!((k as i64 + 2) * CELL <= EXTENT);

    let cells = Grid([k + 2; 3]);
    let mut points: Vec<Point> = filled([0; 3], HULL.len() + cells.len())?;
    let mut unknowns = filled(NONE, points.len())?;
    points[..HULL.len()].copy_from_slice(&HULL);
    let mut state = 1_u64;
    for (number, cell) in cells.points() {
        points[HULL.len() + number] = cell.map(|at| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            at as i64 * CELL + (state >> 33) as i64 % CELL
        });
        if cell.iter().all(|at| (1..=k).contains(at)) {
            unknowns[HULL.len() + number] = Grid([k; 3]).number(cell.map(|at| at - 1)) as Index;
        }
    }

    let edges = delaunay::edges(&points)?;
    let edges = edges.iter().map(|&(a, b)| {
        let squared: i64 = points[a as usize].iter().zip(points[b as usize]).map(|(a, b)| (a - b) * (a - b)).sum();
        ([a, b].map(|end| unknowns[end as usize]), CELL as f64 / (squared as f64).sqrt())
    });
    let mut diagonal = filled(0.0, rows as usize)?;
    for (ends, conductance) in edges.clone() {
        ends.into_iter().filter(|&end| end != NONE).for_each(|end| diagonal[end as usize] += conductance);
    }
    let mut inner = edges.filter(|(ends, _)| !ends.contains(&NONE)).peekable();
    let mut matrix = size::symmetric(rows, rows, inner.clone().count() as u128)?;
    for (row, &sum) in diagonal.iter().enumerate() {
        while let Some(([_, col], conductance)) = inner.next_if(|(ends, _)| ends[0] as usize == row) {
            matrix.push(row, col as usize, -conductance);
        }
        matrix.push(row, row, sum);
    }
    Ok(matrix)
}
