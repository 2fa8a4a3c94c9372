use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use super::{file, gzip, triplets};
use crate::Symmetry::{Hermitian, SkewSymmetric, Symmetric};
use crate::market::{Field, Format, read_from};
use crate::{Complex32, Complex64, Element, Triplets};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn read_back<T: Element>(text: &[u8]) -> Triplets<T> {
    read_from(text).unwrap().into_triplets().unwrap()
}

/// Reads `bits` as elements, and checks that those which are not NaN come back from a file unchanged.
fn assert_same_bits<T: Element>(bits: &[u64]) {
    let mut values = bytemuck::cast_slice::<_, T>(bits).to_vec();
    values.retain(|value| !value.to_complex().is_nan());
    let mut text = Vec::new();
    Format::new().write_dense_to(&mut text, values.len(), 1, &values).unwrap();
    let back = read_back::<T>(&text).to_dense().unwrap();
    assert_eq!(bytemuck::cast_slice::<_, u8>(&back), bytemuck::cast_slice::<_, u8>(&values));
}

fn sample_files() -> Vec<Vec<u8>> {
    let plain = [
        file("coordinate real general", "% note\n3 4 3\n1 1 1.5e3\n3 4 -2D-1\r\n2 2 inf\n"),
        file("coordinate complex hermitian", "3 3 2\n1 1 1 0\n3 2 4 -5\n"),
        file("coordinate pattern symmetric", "3 3 2\n1 2\n3 2\n"),
        file("array integer skew-symmetric", "3 3\n1\n2\n3\n"),
    ];
    plain.into_iter().flat_map(|text| [gzip(text.as_bytes()), text.into_bytes()]).collect()
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn values_keep_their_bits(values in vec(proptest::num::f64::ANY, 32), raw in vec(any::<u64>(), 32)) {
        let bits: Vec<_> = values.into_iter().map(f64::to_bits).chain(raw).collect();
        assert_same_bits::<f32>(&bits);
        assert_same_bits::<f64>(&bits);
        assert_same_bits::<Complex32>(&bits);
        assert_same_bits::<Complex64>(&bits);
    }

    #[test]
    fn every_format_round_trips(
        entries in vec((0..5_usize, 0..5_usize, -99..99_i32, -99..99_i32), 0..20),
        field in select(&[Field::Real, Field::Integer, Field::Complex][..]),
        symmetry in select(&[None, Some(Symmetric), Some(Hermitian), Some(SkewSymmetric)][..]),
    ) {
        let mut matrix = triplets([5, if symmetry.is_some() { 5 } else { 7 }], symmetry, &[]);
        for (row, col, re, im) in entries {
            let value = Complex64::new(re.into(), if field == Field::Complex { im.into() } else { 0.0 });
            match symmetry {
                None => matrix.push(row, col, value),
                Some(symmetry) if row == col => matrix.push(row, col, value + symmetry.mirror(value)),
                Some(_) => matrix.push(row.min(col), row.max(col), value),
            }
        }
        let dense = matrix.to_dense().unwrap();
        let format = symmetry.into_iter().fold(Format::new().field(field), Format::symmetry);
        let (mut coordinate, mut array) = (Vec::new(), Vec::new());
        format.write_to(&mut coordinate, &matrix).unwrap();
        format.write_dense_to(&mut array, matrix.rows, matrix.cols, &dense).unwrap();
        prop_assert_eq!(&read_back::<Complex64>(&coordinate).to_dense().unwrap(), &dense);
        prop_assert_eq!(&read_back::<Complex64>(&array).to_dense().unwrap(), &dense);
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn a_damaged_file_is_refused_or_read_in_range(
        mut bytes in select(sample_files()),
        edits in vec((any::<Index>(), 0..3_usize, vec(select(&b"0123459 \t\r\n%+-.,eD\0\xff"[..]), 0..3)), 1..4),
    ) {
        for (place, removed, inserted) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..bytes.len().min(start + removed), inserted);
        }
        if let Ok(matrix) = read_from(bytes.as_slice()) {
            let matrix = matrix.into_triplets::<Complex64>().unwrap();
            prop_assert!(matrix.iter().all(|(row, col, _)| row < matrix.rows && col < matrix.cols));
        }
    }
}
