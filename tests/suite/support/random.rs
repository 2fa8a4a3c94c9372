//! Seeded random numbers that are the same on every machine.

use sparsefront::{Complex64, Element};

/// SplitMix64 (Steele, Lea and Flood, 2014).
pub struct Random(pub u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.next() % bound as u64) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// The real and imaginary parts have either sign and a size from 0.5 to 1, so that a missing term always shows.
    pub fn element<T: Element>(&mut self) -> T {
        let mut part = || self.between(0.5, 1.0) * [1.0, -1.0][self.below(2)];
        T::from_complex(Complex64::new(part(), part()))
    }

    pub fn vector<T: Element>(&mut self, len: usize) -> Vec<T> {
        (0..len).map(|_| self.element()).collect()
    }

    pub fn permutation(&mut self, len: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..len).collect();
        for last in 1..len {
            order.swap(last, self.below(last + 1));
        }
        order
    }
}
