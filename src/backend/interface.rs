//! The trait that every set of factors implements, and the types of its arguments and results.

use super::{Border, Findings, Panels, PivotProduct, Queue, Substitution, Values};
use crate::Result;
use crate::device::{Columns, ColumnsMut, Device, Shape};
use crate::numeric::{Element, Kind, Measures, Operation};
use crate::order::{Pivots, Scaling};

/// The most right-hand sides in one pass, which bounds the work space.
pub const MOST_COLUMNS: usize = 32;

/// A factorization on one device. Only the first five methods have no default.
///
/// A back end keeps no values of its own, judges nothing and repairs nothing. It says what it found, and the solver's
/// recovery policy decides what follows.
pub trait Backend<T>: Send + Sync {
    /// How it factorizes. This may change with each factorization.
    fn properties(&self) -> Properties;

    /// Its size, for the report.
    fn summary(&self) -> Summary;

    /// Factorizes the current values, and says what they showed. It may write to the values if it restores them.
    ///
    /// `border` is given for a Schur complement. If the back end ignores it, the complement is made from solves.
    fn factorize(&mut self, values: &mut Values<T>, border: Option<&mut Border<T>>) -> Result<Findings>;

    /// Makes one pass over some right-hand sides, and measures the answers. A back end on the CPU gets b and x on the
    /// host.
    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()>;

    /// The determinant of the factors in the caller's units and numbering, with the signs of their pivots.
    fn pivot_product(&mut self) -> Result<PivotProduct>;

    /// Completes x after the last pass, if passes leave it unfinished on a GPU.
    fn finish(&mut self, _x: &mut ColumnsMut<'_, T>) -> Result<()> {
        Ok(())
    }

    /// Overwrites a scaling of ones with that of the last factorization, if it scaled the matrix.
    fn read_scaling(&self, _to: &mut Scaling) -> Result<()> {
        Ok(())
    }

    /// Solves the scaled system for a b of size about 1 with no check, if that costs far less than a checked pass.
    fn growth(&mut self, _b: &[T]) -> Option<Growth> {
        None
    }

    /// The reciprocal condition number, if the back end has an estimate of its own.
    fn reciprocal_condition(&mut self) -> Result<Option<f64>> {
        Ok(None)
    }

    /// An orthonormal basis of the null space that the factors have found, column after column.
    fn null_space(&mut self, _values: &Values<T>, _operation: Operation) -> Result<Vec<T>> {
        Ok(Vec::new())
    }

    /// The order in which it took its pivots, if it chose that itself and a plan could follow it.
    fn pivot_order(&self) -> Option<PivotOrder> {
        None
    }

    /// Whether the last factorization, in single precision, has left its test solve to [`Self::test_solve`].
    fn needs_test_solve(&self) -> bool {
        false
    }

    /// Says whether the factors pass their test solve. A solve since the factorization may have done the work already.
    fn test_solve(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// Whether [`Self::add_slack`] might give better factors than the last ones.
    fn can_add_slack(&self) -> bool {
        false
    }

    /// Gives its fronts room for delayed pivots, or more room. That costs the factors,
    /// unless it says `false` and so has changed nothing.
    fn add_slack(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Takes that room away again, which may cost the factors.
    fn drop_slack(&mut self) -> Result<()> {
        Ok(())
    }

    /// The way to check [bounded](Pivoting::Bounded) factors for null pivots.
    fn substitution(&mut self) -> Option<&mut dyn Substitution<T>> {
        None
    }

    /// The way to compute with the factors themselves, if they are in the form that that needs.
    fn panels(&mut self) -> Option<&mut dyn Panels<T>> {
        None
    }

    /// The memory that each GPU or rank holds, the values included, if the factors are divided.
    fn bytes_of_parts(&self) -> &[u64] {
        &[]
    }

    /// The way to queue work without waiting for it. Without one, enqueued calls run at once.
    fn queue(&mut self) -> Option<&mut dyn Queue<T>> {
        None
    }

    /// The work that it has done since this was last called, beyond one factorization for each call of `factorize`.
    fn take_extra_work(&mut self) -> ExtraWork {
        ExtraWork::default()
    }
}

/// What recovery needs to know about a back end.
#[derive(Debug, Clone, Copy, Default)]
pub struct Properties {
    pub kind: Kind,
    pub pivoting: Pivoting,
    /// Whether the factors are in single precision for a system in double.
    pub single_precision: bool,
    pub device: Device,
}

/// How the pivots were chosen, which decides how far they can be trusted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pivoting {
    /// Cholesky needs no pivoting.
    #[default]
    None,
    /// Within each diagonal tile of a front. A tiny pivot is perturbed, so the factors may be those of another matrix.
    InTiles,
    /// In the same way, but a pivot that was small beside its column was delayed to the parent front, so L is bounded.
    Bounded,
    /// Not at all: each pivot has an expected sign, and is replaced if it has the other or is tiny.
    Signed,
    /// By a threshold, among all the rows that may serve. Both triangular factors are bounded.
    Threshold,
    /// By a search that the left-looking LU made for the current values.
    Searched,
    /// By a search that it made for earlier values.
    Replayed,
    /// QR needs no pivoting while the rank is full.
    Orthogonal,
    /// QR of a chosen set of independent columns.
    Columns,
}

impl Pivoting {
    /// Whether the pivots are those of the left-looking LU.
    pub fn is_left_looking(self) -> bool {
        matches!(self, Self::Searched | Self::Replayed)
    }
}

/// What threshold pivoting does with *null* pivots, which are those that are only rounding errors.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum NullPivots {
    /// It does not look for them. A pivot of exactly zero is a breakdown.
    #[default]
    Keep,
    /// It raises any that is far under the level of rounding to that level. A consistent b then gets a moderate x.
    Raise,
    /// It sets them to zero, and so has the rank and the null space.
    Drop,
}

/// What the report says about a back end.
#[derive(Debug, Clone, Copy, Default)]
pub struct Summary {
    /// The entries of the factors, with the diagonal once.
    pub factor_entries: u64,
    /// The memory held on its device, without the values and the plan.
    pub bytes: u64,
    /// Where the factors are, if some are in the host's memory while it works on a GPU.
    pub out_of_core: Option<OutOfCore>,
    /// Whether it eliminates row by row, with no fronts.
    pub simplicial: bool,
    /// Whether our kernels stand in for cuBLAS.
    pub without_cublas: bool,
    /// The numerical rank, if the factors show it.
    pub rank: Option<usize>,
    /// For QR, the first unknown that a deficient rank leaves at zero, or one that heavy rows leave in doubt.
    pub left_at_zero: Option<usize>,
}

/// What is kept where by a solver whose GPU cannot hold all of a factorization. With several GPUs or ranks these are sums.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfCore {
    /// The bytes of the factors that stay on the GPU.
    pub factor_bytes_on_gpu: u64,
    /// The bytes of the factors that are in the host's memory. Each pass of a solve takes them through the GPU twice.
    pub factor_bytes_on_host: u64,
    /// All the page-locked memory of the host, which also holds contribution blocks while they wait for their parents.
    pub host_bytes: u64,
}

/// Analyses and factorizations that a back end made on its own account.
#[derive(Debug, Clone, Copy, Default)]
pub struct ExtraWork {
    pub analyses: u64,
    pub factorizations: u64,
}

/// One pass over up to [`MOST_COLUMNS`] right-hand sides. The shapes of b and x have been checked.
pub struct Request<'a, T> {
    pub operation: Operation,
    pub pass: Pass,
    /// Whether refinement has no further step to take after this one.
    pub last: bool,
    pub b: Columns<'a, T>,
    pub x: ColumnsMut<'a, T>,
    /// The place for the measures of each column, which an unchecked pass need not fill.
    pub measures: &'a mut [Measures],
}

impl<'a, T: Element> Request<'a, T> {
    /// The first pass of a solve.
    pub fn new(operation: Operation, b: Columns<'a, T>, x: ColumnsMut<'a, T>, measures: &'a mut [Measures]) -> Self {
        Self { operation, pass: Pass::First, last: false, b, x, measures }
    }

    /// A pass over the same columns.
    pub fn again(&mut self, pass: Pass) -> Request<'_, T> {
        Request { pass, x: self.x.part(0..self.b.shape.cols), measures: self.measures, ..*self }
    }
}

/// Which pass over a set of right-hand sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// x = A \ b, with no measures.
    Unchecked,
    /// x = A \ b, measured.
    First,
    /// x += A \ r, for the residual r of the pass before, measured.
    Refine,
}

impl Pass {
    /// The measured pass that ends this many steps of refinement.
    pub fn checked(steps: u32) -> Self {
        if steps == 0 { Self::First } else { Self::Refine }
    }
}

/// The unknowns in the order of their elimination, and where their pivots were.
#[derive(Debug, Clone)]
pub struct PivotOrder {
    pub unknowns: Vec<usize>,
    pub pivots: Pivots,
}

/// How large the solution of the equilibrated system is for a random b of size about 1.
#[derive(Debug, Clone, Copy)]
pub struct Growth {
    /// ‖x‖ / ‖b‖, which is a lower bound on the norm of the inverse if x is accurate.
    pub factor: f64,
    /// Where x is largest.
    pub unknown: usize,
}

/// The arrays and shapes of b and x, on the host.
type HostViews<'a, T> = ((&'a [T], Shape), (&'a mut [T], Shape));

/// The arrays behind the views that a back end on the CPU is given.
pub fn on_host<'a, T>(b: Columns<'a, T>, x: ColumnsMut<'a, T>) -> Result<HostViews<'a, T>> {
    Ok((b.host_array()?, x.host_array()?))
}
