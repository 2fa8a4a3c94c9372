//! Counting the cases of a random test that reach its checks, so that it cannot pass by skipping or refusing them all.

use crate::harness::Outcome;

/// How many random cases to draw: `SPARSEFRONT_SEEDS` if that is set, and otherwise `usual`.
pub fn seeds(usual: usize) -> Outcome<u64> {
    Ok(std::env::var("SPARSEFRONT_SEEDS").map_or(Ok(usual as u64), |count| count.parse())?)
}

/// The number of cases so far, and of those that had some property.
#[derive(Default)]
pub struct Tally {
    cases: u32,
    hits: u32,
}

impl Tally {
    pub fn record(&mut self, hit: bool) {
        self.cases += 1;
        self.hits += u32::from(hit);
    }

    /// Asserts that the hits are not fewer than cases drawn with the probability `share` would give.
    ///
    /// The bound is three standard deviations below the mean, so it holds for any number of seeds and tightens as they
    /// grow. The random tests pass a `share` a little under what 2,000 or more seeds give on the CPU, to allow for cases
    /// that a GPU's rounding decides the other way.
    #[track_caller]
    pub fn assert_share(&self, share: f64, property: &str) {
        let (Self { cases, hits, .. }, mean) = (self, share * f64::from(self.cases));
        let least = (mean - 3.0 * (mean * (1.0 - share)).sqrt()).floor();
        assert!(f64::from(*hits) >= least, "only {hits} of {cases} {property}, but at least {least} should be");
    }
}
