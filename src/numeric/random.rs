//! Seeded random numbers.

/// The k-th of a fixed sequence of numbers of either sign and of size ½ to 1, by the SplitMix64 mixer.
pub fn random(k: u64) -> f64 {
    let mut z = (k + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    let centred = (z >> 11) as f64 / (1_u64 << 53) as f64 - 0.5;
    centred + 0.5_f64.copysign(centred)
}
