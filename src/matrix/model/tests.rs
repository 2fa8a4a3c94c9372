use super::{FAMILIES, elasticity, generate, poisson2d, poisson3d};
use crate::market::Matrix;
use crate::{Complex64, Element, Error, Triplets};

fn named<T: Element>(name: &str) -> Triplets<T> {
    generate(name).unwrap().into_triplets().unwrap()
}

fn row<T: Element>(matrix: &Triplets<T>, wanted: usize) -> Vec<(usize, T)> {
    matrix.iter().filter(|entry| entry.0 == wanted).map(|(_, col, value)| (col, value)).collect()
}

fn assert_well_formed<T: Element>(matrix: &Triplets<T>) {
    let places: Vec<_> = matrix.iter().map(|(row, col, _)| (row, col)).collect();
    assert!(places.is_sorted_by(|a, b| a < b));
    assert!(places.iter().all(|&(row, col)| col < matrix.cols && (matrix.symmetry.is_none() || col <= row)));
    assert_eq!(places.last().unwrap().0, matrix.rows - 1);
    assert_eq!(matrix.values.capacity(), places.len(), "the count that is checked against the limit is exact");
}

#[test]
fn every_family_is_sorted_and_counted_right() {
    for (family, generator) in FAMILIES {
        for k in 1 + usize::from(*family == "stokes")..7 {
            match generator(k).unwrap() {
                Matrix::Real(matrix) => assert_well_formed(&matrix),
                Matrix::Complex(matrix) => assert_well_formed(&matrix),
            }
        }
    }
}

#[test]
fn stencils_have_their_values() {
    let expected = [4., -1., -1., 0., -1., 4., 0., -1., -1., 0., 4., -1., 0., -1., -1., 4.];
    assert_eq!(poisson2d(2).unwrap().to_dense().unwrap(), expected);
    assert_eq!(row(&poisson3d(3).unwrap(), 13), [(4, -1.0), (10, -1.0), (12, -1.0), (13, 6.0)]);
    let diagonal = named::<Complex64>("Helmholtz-1").values[0];
    assert!((diagonal - Complex64::new(5.605215823956, -0.019739208802)).norm() < 1e-12);
    // The pressure of cell (0, 0, 1), which has one face along each axis.
    assert_eq!(row(&named("stokes-2"), 12), [(1, -1.0), (5, -1.0), (8, 1.0)]);
    // The point x = 0, y = 1, z = -1, where the velocity is (1.9, 0, 0.7).
    let expected = [(6, -1.0 - 1.9), (12, -1.0), (15, 6.0), (16, -1.0 + 0.7), (24, -1.0 + 1.9)];
    assert_eq!(row(&named("convection-3"), 15), expected);
    let surface = named::<f64>("SURFACE-5");
    assert_eq!((surface.rows, surface.cols), (42, 25));
    assert_eq!(row(&surface, 24), [(5, -1.0), (6, 1.0)]);
    assert_eq!(row(&surface, 41), [(17, 1.0)]);
}

#[test]
fn elasticity_gives_the_exact_energy_of_trilinear_fields() {
    let (lambda, mu) = (0.3 / 0.52, 1.0 / 2.6);
    let k = 3;
    let matrix = elasticity(k).unwrap();
    let energy = |field: fn(f64, f64) -> [f64; 3]| {
        let nodes = (1..=k).flat_map(|x| (0..=k).flat_map(move |y| vec![field(x as f64, y as f64); k + 1]));
        let u: Vec<f64> = nodes.flatten().collect();
        matrix.iter().map(|(i, j, value)| if i == j { 1.0 } else { 2.0 } * u[i] * value * u[j]).sum::<f64>()
    };
    // Over the cube, ∫ 1 = 27, ∫ x = 40.5 and ∫ x² = ∫ y² = 81.
    assert!((energy(|x, _| [x, 0.0, 0.0]) - 27.0 * (lambda + 2.0 * mu)).abs() < 1e-10);
    assert!((energy(|x, _| [0.0, 0.0, x]) - 27.0 * mu).abs() < 1e-10);
    let coupled = lambda * (27.0 + 2.0 * 40.5 + 81.0) + mu * (2.0 * 27.0 + 2.0 * 81.0 + 81.0);
    assert!((energy(|x, y| [x, x * y, 0.0]) - coupled).abs() < 1e-10);
}

#[test]
fn the_unstructured_mesh_is_delaunay() {
    use super::delaunay::{HULL, edges};
    let mut state = 7_i64;
    let mut next = || (state = state * 48_271 % 2_147_483_647, state % 1000).1;
    let points: Vec<_> = HULL.into_iter().chain((0..150).map(|_| [next(), next(), next()])).collect();
    let edges = edges(&points).unwrap();
    // Two points are joined if the sphere that has them as its poles is empty.
    let outside = |a: usize, b: usize, p: &[i64; 3]| {
        (0..3).map(|k| (points[a][k] - p[k]) * (points[b][k] - p[k])).sum::<i64>() >= 0
    };
    let pairs = (4..points.len()).flat_map(|a| (4..a).map(move |b| (a, b)));
    let empty: Vec<_> = pairs.filter(|&(a, b)| points.iter().all(|p| outside(a, b, p))).collect();
    assert!(empty.len() > 300 && edges.len() < 8 * points.len());
    assert!(empty.iter().all(|&(a, b)| edges.contains(&(a as u32, b as u32))));
}

#[test]
fn bad_names_and_sizes_are_refused() {
    let message = |name| generate(name).unwrap_err().to_string();
    assert!(message("laplace-3").contains("poisson2d, poisson3d, elasticity"));
    for name in ["poisson2d", "poisson2d-", "poisson2d--1", "poisson2d-3.5"] {
        assert!(message(name).contains("poisson2d-16"));
    }
    assert!(message("stokes-1").contains("at least 2"));
    for (_, generator) in FAMILIES {
        assert!(matches!(generator(0), Err(Error::Invalid(_))));
        for k in [30_000, crate::MAX_SIZE, usize::MAX] {
            assert!(matches!(generator(k), Err(Error::TooLarge { .. })));
        }
    }
}
