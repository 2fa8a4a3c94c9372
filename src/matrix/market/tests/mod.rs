mod columns;
mod files;
mod formats;
mod random;
mod reading;
mod writing;

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::{Element, Symmetry, Triplets};

fn triplets<T: Element>(size: [usize; 2], symmetry: Option<Symmetry>, entries: &[(usize, usize, T)]) -> Triplets<T> {
    let mut matrix = Triplets { symmetry, ..Triplets::new(size[0], size[1]) };
    for &(row, col, value) in entries {
        matrix.push(row, col, value);
    }
    matrix
}

/// A file from the last three words of its banner, and the lines that follow.
fn file(kind: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {kind}\n{body}")
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}
