//! The Delaunay tetrahedra of points in space, by inserting one at a time (Bowyer, 1981; Watson, 1981).
//!
//! Coordinates are integers and every test is exact, so the mesh is the same on every machine.

use crate::Result;
use crate::matrix::{Index, NONE, try_with_capacity};

pub type Point = [i64; 3];

/// Coordinates are below this, which keeps the determinants within 128 bits.
pub const EXTENT: i64 = 1 << 18;

/// A cell of the mesh. Its corners are positively oriented, and neighbour `k` is across from corner `k`.
#[derive(Clone, Copy)]
struct Tetrahedron {
    corners: [Index; 4],
    neighbours: [Index; 4],
    alive: bool,
}

struct Mesh<'a> {
    points: &'a [Point],
    cells: Vec<Tetrahedron>,
    free: Vec<Index>,
}

/// The corners of a tetrahedron that holds every point.
pub const HULL: [Point; 4] = {
    let (near, far) = (-EXTENT, 8 * EXTENT);
    [[near, near, near], [far, near, near], [near, far, near], [near, near, far]]
};

/// The edges, each with its later end first, in order. The points are distinct, and start with [`HULL`].
pub fn edges(points: &[Point]) -> Result<Vec<(Index, Index)>> {
    // A point has about 6.8 tetrahedra and 7.8 edges.
    let mut mesh = Mesh { points, cells: try_with_capacity(8 * points.len())?, free: Vec::new() };
    mesh.cells.push(Tetrahedron { corners: [0, 1, 2, 3], neighbours: [NONE; 4], alive: true });
    (HULL.len()..points.len()).fold(0, |near, point| mesh.insert(point as Index, near));

    let mut edges = try_with_capacity(6 * mesh.cells.len())?;
    for Tetrahedron { corners, .. } in mesh.cells.iter().filter(|cell| cell.alive) {
        edges.extend(corners.iter().flat_map(|&a| corners.iter().filter(move |&&b| b < a).map(move |&b| (a, b))));
    }
    edges.sort_unstable();
    edges.dedup();
    Ok(edges)
}

impl Mesh<'_> {
    /// Replaces the cells whose circumspheres hold the point by new cells around it, and returns one of those. The
    /// search for the point starts at `cell`.
    fn insert(&mut self, point: Index, mut cell: Index) -> Index {
        while let Some(face) = self.volumes(cell, point).0.iter().position(|&volume| volume < 0) {
            cell = self.cells[cell as usize].neighbours[face];
        }
        // The faces of the cavity: the cell inside, which of its faces it is, and that cell as it was.
        let (mut cavity, mut faces, mut done) = (vec![cell], Vec::new(), 0);
        self.cells[cell as usize].alive = false;
        while let Some(&inside) = cavity.get(done) {
            done += 1;
            let old = self.cells[inside as usize];
            for (face, &other) in old.neighbours.iter().enumerate() {
                if other == NONE || (self.cells[other as usize].alive && !self.encloses(other, point)) {
                    faces.push((inside, face, old));
                } else if std::mem::take(&mut self.cells[other as usize].alive) {
                    cavity.push(other);
                }
            }
        }

        // Each new face has the point and an edge of the cavity, and exactly two new cells share it.
        let mut seams = Vec::new();
        for (inside, face, mut new) in faces {
            (new.corners[face], new.alive) = (point, true);
            cell = self.free.pop().unwrap_or(self.cells.len() as Index);
            match self.cells.get_mut(cell as usize) {
                Some(place) => *place = new,
                None => self.cells.push(new),
            }
            if let Some(outside) = self.cells.get_mut(new.neighbours[face] as usize) {
                outside.neighbours.iter_mut().filter(|other| **other == inside).for_each(|other| *other = cell);
            }
            for seam in (0..4).filter(|&seam| seam != face) {
                let mut corners = new.corners;
                corners[seam] = NONE;
                corners.sort_unstable();
                seams.push((corners, cell, seam));
            }
        }
        seams.sort_unstable();
        for &[(_, a, face_of_a), (_, b, face_of_b)] in seams.as_chunks().0 {
            self.cells[a as usize].neighbours[face_of_a] = b;
            self.cells[b as usize].neighbours[face_of_b] = a;
        }
        self.free.append(&mut cavity);
        cell
    }

    /// The signed volumes of a cell with the point in place of each corner, and the corners' squared distances from it.
    fn volumes(&self, cell: Index, point: Index) -> ([i128; 4], [i128; 4]) {
        let (corners, point) = (self.cells[cell as usize].corners, self.points[point as usize]);
        let [a, b, c, d] = corners.map(|corner| [0, 1, 2].map(|axis| self.points[corner as usize][axis] - point[axis]));
        let dot = |u: Point, v: Point| (0..3).map(|axis| i128::from(u[axis]) * i128::from(v[axis])).sum::<i128>();
        let cross = |u: Point, v: Point| [(1, 2), (2, 0), (0, 1)].map(|(i, j)| u[i] * v[j] - u[j] * v[i]);
        let (ab, cd) = (cross(a, b), cross(c, d));
        ([dot(b, cd), -dot(a, cd), dot(d, ab), -dot(c, ab)], [a, b, c, d].map(|corner| dot(corner, corner)))
    }

    /// Whether the point is strictly inside the sphere through a cell's corners.
    fn encloses(&self, cell: Index, point: Index) -> bool {
        let (volumes, distances) = self.volumes(cell, point);
        volumes.iter().zip(distances).map(|(volume, distance)| volume * distance).sum::<i128>() > 0
    }
}
