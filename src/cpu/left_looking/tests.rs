use super::choose_sequence;
use crate::Error;
use crate::matrix::{Assembled, Triplets};
use crate::progress::UNMONITORED;

fn assembled(n: usize, entries: impl IntoIterator<Item = (usize, usize, f64)>) -> Assembled<f64> {
    let mut triplets = Triplets::new(n, n);
    entries.into_iter().for_each(|(row, col, value)| triplets.push(row, col, value));
    Assembled::new((&triplets).into()).unwrap()
}

/// A regular matrix with its rows rotated, and so few entries that it is often reducible.
fn random(n: usize, seed: u64) -> Assembled<f64> {
    let mut state = seed;
    let mut next = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize
    };
    let places: Vec<_> = (0..n * (2 + seed as usize % 4))
        .map(|k| if k < n { ((k + 3) % n, k) } else { (next() % n, next() % n) })
        .collect();
    assembled(n, places.into_iter().map(|(row, col)| (row, col, next() as f64 / 2e9 - 0.5)))
}

#[test]
fn structure_is_that_of_dense_elimination() {
    for seed in 0..200 {
        let n = 1 + seed as usize % 40;
        let a = random(n, seed);
        let sequence =
            choose_sequence(&a.pattern, &a.values, [1e-3, 0.1, 1.0][seed as usize % 3], UNMONITORED).unwrap().unwrap();
        let block = |k: usize| sequence.block_starts.partition_point(|&start| start as usize <= k);
        let stored = |i: usize, j: usize| a.pattern.find(sequence.row_order[i] as usize, sequence.order[j] as usize);
        let mut b: Vec<Vec<bool>> = (0..n).map(|i| (0..n).map(|j| stored(i, j).is_some()).collect()).collect();
        for k in 0..n {
            assert!(b[k][k]);
            let rows = |range: std::ops::Range<usize>| range.filter(|&i| b[i][k]).map(|i| i as u32);
            assert!(rows(k + 1..n).eq(sequence.lower(k).iter().copied()));
            assert!(rows(0..k).filter(|&i| block(i as usize) == block(k)).eq(sequence.upper(k).iter().copied()));
            for &i in sequence.lower(k) {
                assert_eq!(block(i as usize), block(k));
                (k..n).for_each(|j| b[i as usize][j] |= b[k][j]);
            }
        }
    }
}

#[test]
fn a_long_chain_is_all_blocks() {
    let n = 100_000;
    let a = assembled(n, (0..n).map(|k| (k, k, 2.0)).chain((1..n).map(|k| (k - 1, k, 1.0))));
    assert_eq!(choose_sequence(&a.pattern, &a.values, 0.1, UNMONITORED).unwrap().unwrap().block_starts.len(), n + 1);
}

#[test]
fn an_arrow_has_no_fill() {
    let n = 100_000;
    let a = assembled(n, (1..n).flat_map(|k| [(k, k, 2.0), (0, k, 1.0), (k, 0, -1.0), (0, 0, 1.0)]));
    let sequence = choose_sequence(&a.pattern, &a.values, 0.1, UNMONITORED).unwrap().unwrap();
    assert_eq!((sequence.lower.entries(), sequence.upper.entries()), (n - 1, n - 1));
}

#[test]
fn singular_matrices_are_refused() {
    let choose = |a: Assembled<f64>| choose_sequence(&a.pattern, &a.values, 0.1, UNMONITORED);
    let dependent = [(0, 0, 3.0), (1, 1, 1.0), (1, 2, 2.0), (2, 1, 2.0), (2, 2, 4.0)];
    assert!(matches!(choose(assembled(3, dependent)), Err(Error::Singular { unknown: 1 | 2 })));
    let no_column = [(0, 0, 1.0), (1, 0, 1.0)];
    assert!(matches!(choose(assembled(2, no_column)), Err(Error::StructurallySingular { unknown: 1 })));
}
