//! Real files with seeded damage. Each is refused with a line and a cause, or read as a sound matrix.

use std::io::{Cursor, Read, Write};
use std::{fs, path::Path};

use flate2::{Compression, write::GzEncoder};
use sparsefront::market::{self, Format, Matrix};
use sparsefront::{Device, ErrorKind, SparseContext};
use zip::{CompressionMethod, ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::support::*;

const PLAIN: [&str; 4] =
    ["1.5\n-2\n3e1\n", "# b\n1 2\r\n3\t4\r\n5 6 % c", "1.5,2.5\n3,-4\n5, 6\n", "1+2i\n(3-4j)\n5j\n"];

const OTHERS: [&[u8]; 6] = [
    include_bytes!("../../data/formats/rows.npy"),
    include_bytes!("../../data/formats/columns.npy"),
    include_bytes!("../../data/formats/scipy.rua"),
    b"t\n5 1 1 2 1\nCHA 2 2 2 0\n(3I1) (2I1) (1P,2(1X,D7.1))\nF 1\n133\n12\n  1.0D+0     0.0\n -2.0D+0 3.0-100\n",
    b"t\n2 1 1 0\npsa 3 3 3\n(4I2) (3I2)\n 1 2 3 4\n 1 2 3\n",
    b"# name: a\n# type: sparse complex matrix\n# nnz: 2\n# rows: 3\n# columns: 2\n1 1 (1,2)\n3 2 (0,-1)\n",
];

const ARCHIVES: [&[u8]; 6] = [
    include_bytes!("../../data/formats/csr.npz"),
    include_bytes!("../../data/formats/csc.npz"),
    include_bytes!("../../data/formats/coo.npz"),
    include_bytes!("../../data/formats/dia.npz"),
    include_bytes!("../../data/formats/bsr.npz"),
    include_bytes!("../../data/formats/column.npz"),
];

/// The words that damage inserts. It may also insert any byte, or a copy of a part of the file.
const WORDS: &str = "0|1|2|-1|+|-|.|,|;|e|D|i|(|%|#| |\t|\r|\n|\r\n|\0|\x0b|\x0c|\u{feff}|nan|inf|1e999|1e-999|2147483647|\
    2147483648|4294967297|18446744073709551617|array|coordinate|complex|pattern|integer|symmetric|skew-symmetric|hermitian";

/// A matrix that was read is also solved with, if it has at most this many rows and columns.
const SOLVED: usize = 100;

pub fn register(suite: &mut Suite) {
    let folder = suite.machine.matrices.join("format");
    suite.add("files::fuzzed_samples", &[Need::Matrices], move || fuzz(&samples(&folder)?, [0.035, 0.95, 0.024]));
    suite.add("files::fuzzed_plain_columns", &[], || fuzz(&PLAIN.map(Vec::from), [0.12, 0.86, 0.115]));
    suite.add("files::fuzzed_other_formats", &[], || fuzz(&OTHERS.map(Vec::from), [0.063, 0.93, 0.05]));
    suite.add("files::fuzzed_archives", &[], || fuzz(&ARCHIVES.map(Vec::from), [0.28, 0.71, 0.25]));
}

fn samples(folder: &Path) -> Outcome<Vec<Vec<u8>>> {
    let entries = fs::read_dir(folder.join("valid"))?.chain(fs::read_dir(folder.join("invalid"))?);
    let mut files = entries.map(|entry| fs::read(entry?.path())).collect::<Result<Vec<_>, _>>()?;
    files.sort();
    Ok(files)
}

/// The `shares` are those of the damaged files that a reader should take, that both readers should refuse, and that
/// should be solved with.
fn fuzz(files: &[Vec<u8>], shares: [f64; 3]) -> Outcome {
    let context = SparseContext::builder().device(Device::Cpu).build()?;
    let [mut taken, mut refused, mut solved] = <[Tally; 3]>::default();
    for seed in 0..seeds(10_000)? {
        let mut random = Random(seed);
        let mut bytes = files[random.below(files.len())].clone();
        if bytes.starts_with(b"PK") && seed % 4 > 0 {
            bytes = with_damaged_member(&bytes, &mut random)?;
        } else {
            (0..=random.below(3)).for_each(|_| damage(&mut bytes, &mut random));
        }
        if seed % 50 == 0 {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&bytes)?;
            bytes = encoder.finish()?;
            damage(&mut bytes, &mut random);
        }
        case((seed, bytes.escape_ascii().to_string()), || {
            let reads = [market::read_from(&bytes[..]), market::read_columns_from(&bytes[..], 3)];
            taken.record(reads.iter().any(Result::is_ok));
            refused.record(reads.iter().all(Result::is_err));
            let mut any_solved = false;
            for read in reads {
                match read {
                    Ok(matrix) => any_solved |= check_sound(&context, matrix)?,
                    Err(Error::Format { line, cause, .. }) => {
                        assert!(line >= 1 && cause.is_ascii() && cause.len() < 400)
                    }
                    Err(error) => assert!(error.to_string().contains("gzip"), "{error}"),
                }
            }
            solved.record(any_solved);
            check_paths_agree(&bytes);
            Ok(())
        })?;
    }
    taken.assert_share(shares[0], "files were read");
    refused.assert_share(shares[1], "files were refused");
    solved.assert_share(shares[2], "files were solved with");
    Ok(())
}

fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    let mut part = |most: usize| {
        // Late places are likelier, since files start with long comments.
        let start = random.below(bytes.len() + 1).max(random.below(bytes.len() + 1));
        start..bytes.len().min(start + random.below(most))
    };
    let (place, copy, long) = (part(3), part(30), part(200));
    match random.below(8) {
        0 => drop(bytes.drain(long)),
        1 => drop(bytes.splice(place, bytes[copy].to_vec())),
        2 => drop(bytes.splice(place, [random.below(256) as u8])),
        _ => drop(bytes.splice(place, random.pick(&WORDS.split('|').collect::<Vec<_>>()).bytes())),
    }
}

/// A sound archive in which one array is damaged, since the checksum would catch any damage from outside.
fn with_damaged_member(bytes: &[u8], random: &mut Random) -> Outcome<Vec<u8>> {
    let (mut old, mut new) = (ZipArchive::new(Cursor::new(bytes))?, ZipWriter::new(Cursor::new(Vec::new())));
    let victim = random.below(old.len());
    for number in 0..old.len() {
        let (mut member, mut array) = (old.by_index(number)?, Vec::new());
        member.read_to_end(&mut array)?;
        // A new digit changes a shape, and a small byte an index.
        let (at, is_digit) = (random.below(array.len()), |byte: u8| byte.is_ascii_digit());
        match (number == victim).then(|| random.below(3)) {
            None => {}
            Some(0) => damage(&mut array, random),
            Some(1) => array
                .iter_mut()
                .skip(at % 70)
                .filter(|byte| is_digit(**byte))
                .take(1)
                .for_each(|byte| *byte = b'0' + random.below(10) as u8),
            Some(_) => {
                *array.iter_mut().rev().nth(at % 48).expect("a header is longer") =
                    random.pick(&[0, 1, 2, 3, 9, 127, 255])
            }
        }
        new.start_file(member.name()?, SimpleFileOptions::default().compression_method(CompressionMethod::Stored))?;
        new.write_all(&array)?;
    }
    Ok(new.finish()?.into_inner())
}

/// Checks that the matrix is written and read back unchanged, and that a solver either solves with it or blames the
/// matrix. Returns whether it was solved with.
fn check_sound(context: &SparseContext, matrix: Matrix) -> Outcome<bool> {
    let (a, mut text) = (matrix.into_triplets::<Complex64>()?, Vec::new());
    match Format::new().write_to(&mut text, &a) {
        Err(Error::BothTriangles { .. }) => return Ok(false),
        written => written?,
    }
    let back = market::read_from(&text[..])?.into_triplets::<Complex64>()?;
    assert_eq!((back.rows, back.cols), (a.rows, a.cols));
    if a.rows.max(a.cols) <= SOLVED {
        for (back, first) in back.to_dense()?.iter().zip(a.to_dense()?) {
            assert!(*back == first || (back.is_nan() && first.is_nan()), "{back} was {first}");
        }
        let solved = Solver::new(context, &context.upload(&a)?)?.solve(&vec![Complex64::ONE; a.rows]);
        assert!(solved.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::Resource), "{solved:?}");
        return Ok(solved.is_ok());
    }
    Ok(false)
}

/// Checks the reader's fast path against its word-by-word one, which is forced by turning each space into a form feed.
fn check_paths_agree(bytes: &[u8]) {
    if !bytes.to_ascii_lowercase().windows(12).any(|word| word == b"matrixmarket") {
        return;
    }
    let slow: Vec<u8> = bytes.iter().map(|&byte| if byte == b' ' { b'\x0c' } else { byte }).collect();
    let [fast, slow] = [bytes, &slow].map(|text| format!("{:?}", market::read_from(text)));
    assert!(fast == slow || bytes.starts_with(b"\x1f\x8b"), "{fast} and {slow}");
}
