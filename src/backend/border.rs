//! A Schur complement as a by-product of factorizing the interior.
//!
//! The *border* B is the set of unknowns that are left uneliminated, and the *interior* I is the rest. The solver's
//! matrix is A_II beside an identity, with zeros stored where A_IB and A_BI, the *couplings*, would be. So pivoting,
//! checks and recovery see only A_II.
//!
//! The couplings are put in place only while the fronts are factorized. The last contribution blocks then sum to
//! −A_BI A_II⁻¹ A_IB. Taking the border's rows out of the panels leaves the factors of the solver's own matrix.

use bytemuck::{Pod, Zeroable};

use crate::device::Buffer;
use crate::matrix::Index;

/// Where an entry of A_IB or A_BI is. Mirrors `Coupling` in `kernels/factor/border.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Coupling {
    pub slot: Index,
    pub row: Index,
    pub col: Index,
}

/// What goes into a factorization with a border, and what comes out.
pub struct Border<T> {
    pub unknowns: Vec<Index>,
    pub couplings: Vec<Coupling>,
    /// The value of each coupling.
    pub values: Buffer<T>,
    /// −A_BI A_II⁻¹ A_IB by columns.
    pub update: Buffer<T>,
    /// Whether the last factorization left `update`.
    pub updated: bool,
}
