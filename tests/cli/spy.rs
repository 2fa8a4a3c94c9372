//! `info --spy`, and the counting of a factor's entries behind it.

#[path = "../../src/bin/sparsefront/fill.rs"]
mod fill;

use std::collections::BTreeSet;
use std::{fs, io};

use serde_json::Value;

use crate::folder::Folder;

const SIDE: usize = 600;
const MARGIN: usize = 16;

/// What `info` says, and the pixels of each panel that are neither white nor grey.
fn draw(folder: &Folder, arguments: &str) -> (Value, [BTreeSet<(usize, usize)>; 2]) {
    let json = folder.json(&format!("info {arguments} --spy a.png"));
    let mut reader = png::Decoder::new(io::Cursor::new(fs::read(folder.path("a.png")).unwrap())).read_info().unwrap();
    let (width, height) = (2 * SIDE + 3 * MARGIN, SIDE + 2 * MARGIN);
    assert_eq!(reader.info().size(), (width as u32, height as u32));
    let mut pixels = vec![[0; 3]; width * height];
    reader.next_frame(pixels.as_flattened_mut()).unwrap();
    let panel = |left: usize| {
        let inked = |&(y, x): &(usize, usize)| matches!(pixels[(MARGIN + y) * width + left + x], [r, _, b] if r != b);
        (0..SIDE).flat_map(|y| (0..SIDE).map(move |x| (y, x))).filter(inked).collect()
    };
    (json, [panel(MARGIN), panel(SIDE + 2 * MARGIN)])
}

#[test]
fn each_entry_of_a_small_matrix_and_of_its_factors_is_drawn() {
    // Its pivots are off the diagonal, and two of its entries lie above its blocks.
    let reducible =
        "coordinate real general\n5 5 10\n1 2 9\n2 3 9\n3 1 9\n1 3 1\n2 1 1\n3 2 1\n4 5 9\n5 4 9\n1 4 1\n2 5 1";
    let wide = "coordinate real general\n3 5 6\n1 1 1\n1 2 1\n2 2 1\n2 3 1\n3 4 1\n3 5 1";
    let folder = Folder::with(&[("reducible.mtx", reducible), ("wide.mtx", wide)]);
    folder.succeeds("generate poisson2d-10 poisson.mtx");
    folder.succeeds("generate convection-5 convection.mtx");
    for (arguments, size) in [
        ("poisson.mtx", 100),
        ("poisson.mtx --method lu", 100),
        ("poisson.mtx --method qr", 100),
        ("convection.mtx", 125),
        ("reducible.mtx", 5),
        ("wide.mtx", 3),
    ] {
        let (json, [matrix, factors]) = draw(&folder, arguments);
        let cells = |pixels: &BTreeSet<(usize, usize)>, size: usize| {
            pixels.iter().map(|(y, x)| (y * size / SIDE, x * size / SIDE)).collect::<BTreeSet<_>>().len()
        };
        assert_eq!(json["entries"], cells(&matrix, json["cols"].as_u64().unwrap() as usize), "{arguments}");
        let above_blocks = if arguments == "reducible.mtx" { 2 } else { 0 };
        assert_eq!(json["factor_entries"], cells(&factors, size) - above_blocks, "{arguments}");
    }
}

#[test]
fn a_matrix_without_factors_is_drawn_alone() {
    let corners = "coordinate pattern general\n2000000000 2000000000 2\n1 2000000000\n1000000001 1";
    let folder = Folder::with(&[("a.mtx", corners), ("none.mtx", "coordinate real general\n0 0 0")]);
    assert_eq!(draw(&folder, "a.mtx").1, [[(0, 599), (300, 0)].into(), [].into()]);
    assert_eq!(draw(&folder, "none.mtx").1, [[].into(), [].into()]);
}

#[test]
fn bands_hold_what_elimination_fills() {
    for (size, band, step) in (1..60).flat_map(|size| [1, 3, 7].map(|band| (size, band, 5 + size * band % 41))) {
        let stored = |row: usize, col: usize| (row * row * 31 + col * col * col * 17 + row * col).is_multiple_of(step);
        let below = || (0..size).flat_map(|row| (0..row).map(move |col| (row, col)));
        let mut factor: Vec<Vec<bool>> = (0..size).map(|row| (0..row).map(|col| stored(row, col)).collect()).collect();
        let mut expected = vec![vec![0; size]; size];
        for (row, col) in below() {
            factor[row][col] |= (0..col).any(|k| factor[row][k] && factor[col][k]);
            expected[row][col / band] += u64::from(factor[row][col]);
        }
        (0..size).for_each(|k| expected[k][k / band] += 1);

        let lower: Vec<_> = below().filter(|&(row, col)| stored(row, col)).map(|(i, j)| (i as u32, j as u32)).collect();
        let mut found = vec![vec![0; size]; size];
        fill::count_factor(size, &lower, |col| col / band, |row, col, count| found[row][col / band] += count);
        assert_eq!(found, expected, "{size}, {band}");
    }
}
