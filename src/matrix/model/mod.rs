//! Model problems: matrices of any size from partial differential equations on grids and meshes.
//!
//! Grid points are numbered with the last coordinate running fastest. Symmetric matrices come as their lower
//! triangle, and no matrix has duplicates. A size of 0 is refused, and so is one that would give more than
//! [`MAX_SIZE`](crate::MAX_SIZE) entries.
//!
//! ```
//! let a = sparsefront::model::poisson2d(30)?;
//! assert_eq!((a.rows, a.cols), (900, 900));
//! assert_eq!(sparsefront::model::generate("poisson2d-30")?.into_triplets()?, a);
//! # Ok::<(), sparsefront::Error>(())
//! ```

mod delaunay;
mod differences;
mod elasticity;
mod grid;
mod size;
#[cfg(test)]
mod tests;
mod unstructured;

pub use differences::{poisson2d, poisson3d};
pub use elasticity::elasticity;

use crate::market::Matrix;
use crate::{Error, Result};

type Generator = fn(usize) -> Result<Matrix>;

const FAMILIES: &[(&str, Generator)] = &[
    ("poisson2d", |k| poisson2d(k).map(Matrix::Real)),
    ("poisson3d", |k| poisson3d(k).map(Matrix::Real)),
    ("elasticity", |k| elasticity(k).map(Matrix::Real)),
    ("tetrahedra", |k| unstructured::tetrahedra(k).map(Matrix::Real)),
    ("helmholtz", |k| differences::helmholtz(k).map(Matrix::Complex)),
    ("stokes", |k| differences::stokes(k).map(Matrix::Real)),
    ("convection", |k| differences::convection(k).map(Matrix::Real)),
    ("surface", |k| differences::surface(k).map(Matrix::Real)),
];

/// The model problem with a name of the form FAMILY-SIZE, such as `poisson3d-64`, in any letter case.
///
/// | family | problem of size k | matrix | columns |
/// | --- | --- | --- | --- |
/// | `poisson2d` | see [`poisson2d`] | positive definite | k² |
/// | `poisson3d` | see [`poisson3d`] | positive definite | k³ |
/// | `elasticity` | see [`elasticity()`] | positive definite | 3k(k + 1)² |
/// | `tetrahedra` | diffusion on the Delaunay mesh of random points | positive definite | k³ |
/// | `helmholtz` | damped waves at ten points a wavelength | complex symmetric | k³ |
/// | `stokes` | Stokes flow on a staggered grid, k ≥ 2 | symmetric saddle point | 4k³ − 3k² − 1 |
/// | `convection` | convection and diffusion in a swirling flow | unsymmetric | k³ |
/// | `surface` | a surface fitted to slopes and scattered heights | tall | k² |
///
/// # Errors
///
/// [`Error::Invalid`] for any other name, [`Error::TooLarge`] or [`Error::OutOfMemory`].
pub fn generate(name: &str) -> Result<Matrix> {
    let (family, size) = name.split_once('-').unwrap_or((name, ""));
    let Some((family, generator)) = FAMILIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(family)) else {
        let known = FAMILIES.iter().map(|&(known, _)| known).collect::<Vec<_>>().join(", ");
        return Err(Error::Invalid(format!("unknown model problem {name:?}: the families are {known}")));
    };
    generator(size.parse().map_err(|_| {
        Error::Invalid(format!("the model problem {name:?} has no valid size: write a name such as {family}-16"))
    })?)
}
