//! Seeded random numbers.

use std::f64::consts::TAU;

use num_complex::Complex64;

use super::Element;

/// The k-th number of the SplitMix64 sequence (Steele, Lea and Flood, 2014) that starts from `seed`, without
/// its last step, which changes only the low bits.
#[inline]
fn mixed(seed: u64, k: u64) -> u64 {
    let mut z = seed.wrapping_add(k.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb)
}

/// The top 53 bits, as a number from 0 up to 1.
#[inline]
fn fraction(bits: u64) -> f64 {
    (bits >> 11) as f64 / (1_u64 << 53) as f64
}

/// The k-th of a fixed sequence of numbers of either sign and of size ½ to 1.
pub fn random(k: u64) -> f64 {
    let centred = fraction(mixed(0, k)) - 0.5;
    centred + 0.5_f64.copysign(centred)
}

/// Columns of independent standard normal numbers, of which any can be computed alone.
/// Mirrors `Noise` in `kernels/solve/noise.cuh`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Noise {
    key: u64,
    first_column: u64,
}

impl Noise {
    /// The columns of this seed, from `first_column` on.
    pub fn new(seed: u64, first_column: usize) -> Self {
        Self { key: mixed(mixed(0, seed), 0), first_column: first_column as u64 }
    }

    /// The number of rows that one call of [`Self::rows`] gives.
    pub fn rows_at_once<T: Element>() -> usize {
        if T::IS_COMPLEX { 1 } else { 2 }
    }

    /// The k-th pair of real rows of a column, or its k-th complex row, by the transform of Box and Muller (1958).
    #[inline]
    pub fn rows<T: Element>(self, column: usize, k: usize) -> [T; 2] {
        let stream = mixed(self.key, self.first_column + column as u64);
        let [u, v] = [0, 1].map(|draw| fraction(mixed(stream, 2 * k as u64 + draw)));
        let radius = (-(Self::rows_at_once::<T>() as f64) * (1.0 - u).ln()).sqrt();
        let z = Complex64::from_polar(radius, TAU * v);
        [z, z.im.into()].map(T::from_complex)
    }
}
