//! Small files that claim a huge size or unpack to one, and endless input, with the address space limited to 2 GiB.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use crate::folder::{Folder, SMALL};

const BANNER: &str = "%%MatrixMarket matrix coordinate real general";

/// Every command line that reads a file. The name of the file is appended.
const READERS: [&str; 4] = ["info", "solve", "bench", "solve small.mtx --rhs"];

fn capped(folder: &Folder, line: &str, status: i32, message: &str) {
    folder.shell(&format!("ulimit -v 2097152; {line}")).assert_ends(status, message);
}

#[test]
fn a_size_line_alone_takes_no_memory() {
    for (size, readers, status, message) in [
        ("2 2 1000000000000", &READERS[..], 2, "line 2: the number of entries `1000000000000` is above the limit"),
        ("2 2 2000000000", &READERS, 2, "ends after 1 of its 2000000000 entries"),
        ("2000000000 2000000000 1", &["solve", "bench", "bench --batch 2"], 1, "singular by its pattern"),
        ("2000000000 2000000000 1", &["solve --method qr"], 2, "empty rows or columns is 1999999999"),
        ("2 2000000000 1", &["solve", "bench"], 2, "empty rows or columns is 1999999999"),
        ("2000000000 1 1", &READERS[3..], 2, "but the system has 2 equations"),
        ("2 2000000000 1", &READERS[3..], 2, "values in the right-hand side is 4000000000"),
        ("2 30000000 1", &READERS[3..], 2, "empty columns in the right-hand side is 29999999"),
        ("2000000000 2000000000 1", &["info --spy a.png"], 0, ""),
    ] {
        let a = format!("coordinate real general\n{size}\n1 1 1");
        let folder = Folder::with(&[("small.mtx", SMALL), ("a.mtx", &a)]);
        readers.iter().for_each(|reader| capped(&folder, &format!("$0 {reader} a.mtx"), status, message));
    }
}

#[test]
fn endless_input_is_refused() {
    let folder = Folder::with(&[("small.mtx", SMALL)]);
    for reader in READERS {
        capped(&folder, &format!("$0 {reader} /dev/zero"), 2, "line 1: the line is longer than the limit");
        let entries = format!("(echo '{BANNER}'; echo 2 2 4; yes 1 1 1) | $0 {reader} /dev/stdin");
        capped(&folder, &entries, 2, "more entries than the 4");
    }
    capped(&folder, "yes 1 | $0 solve small.mtx --rhs /dev/stdin", 2, "line 3: there are more rows");
    capped(&folder, "yes '# note' | $0 solve small.mtx --rhs /dev/stdin", 2, "more than 64 MiB of blanks");
}

#[test]
fn gigabytes_of_padding_in_a_small_file_are_refused() {
    let gzip = |text: &str| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let folder = Folder::with(&[("small.mtx", SMALL)]);
    let padded_entry = format!("1 1 1{:1000}\n", "");
    for (unit, readers, message) in [
        (" ", &READERS[..], "line 3: the line is longer than the limit"),
        ("\n", &READERS[..1], "more than 64 MiB of blanks"),
        ("% a comment\n", &READERS[1..2], "more than 64 MiB of blanks"),
        (&padded_entry, &READERS[2..], "more than 64 MiB of blanks"),
    ] {
        // Each member unpacks to a mebibyte.
        let padding = gzip(&unit.repeat((1 << 20) / unit.len())).repeat(3 << 10);
        fs::write(folder.path("a.gz"), [gzip(&format!("{BANNER}\n2 2 2000000000\n")), padding].concat()).unwrap();
        readers.iter().for_each(|reader| capped(&folder, &format!("$0 {reader} a.gz"), 2, message));
    }
}
