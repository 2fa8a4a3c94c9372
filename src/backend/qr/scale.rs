//! How QR scales its matrix.

/// What is brought to a norm between 1 and 2. The kernels know the choices by these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Equilibration {
    /// The largest column, by one factor for all.
    Uniform = 0,
    /// Each column.
    Columns = 1,
    /// The rows, then the columns. It changes a least-squares problem, so it is for square matrices.
    Both = 2,
}

/// What scaling found.
#[derive(Debug, Clone, Copy)]
pub struct Inspection {
    /// The first of the caller's slots that holds NaN or infinity.
    pub not_finite: Option<usize>,
    /// The largest norm of a column, after the rows' scaling and before the columns'.
    pub largest: f64,
}

impl Inspection {
    /// The norm that a relative tolerance on the rank refers to, after scaling.
    pub fn reference(&self, equilibration: Equilibration) -> f64 {
        if equilibration == Equilibration::Uniform { self.largest * power_below(self.largest) } else { 1.0 }
    }
}

/// The power of two that brings a norm to between 1 and 2, as far as that is in range.
pub fn power_below(norm: f64) -> f64 {
    let exponent = (norm.abs().to_bits() >> 52).clamp(1, 2045);
    if norm == 0.0 { 1.0 } else { f64::from_bits((2046 - exponent) << 52) }
}
