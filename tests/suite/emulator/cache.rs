//! The kernel cache on disk is only ever a shortcut.

use std::{fs, path::Path};

use super::{Scenario, add, gpu, in_child};
use crate::support::*;

pub const SCENARIOS: &[Scenario] =
    &[("solve", || check_gives(&mut gpu().solver(&parse::<f64>("3 1; 1 2"))?, &[5.0, 5.0], &[1.0, 2.0]))];

pub fn register(suite: &mut Suite) {
    add(suite, "damaged_cache", damaged_cache);
    add(suite, "unwritable_cache", unwritable_cache);
}

fn solve_with_cache(folder: &Path) -> Outcome {
    in_child("solve", &[("SPARSEFRONT_CACHE", folder.as_os_str())])
}

fn damaged_cache() -> Outcome {
    let folder = tempfile::tempdir()?;
    solve_with_cache(folder.path())?;
    let mut damaged = Vec::new();
    for entry in fs::read_dir(&folder)? {
        let path = entry?.path();
        let mut bytes = fs::read(&path)?;
        let middle = bytes.len() / 2;
        if damaged.is_empty() {
            bytes.truncate(middle);
        } else {
            bytes[middle] ^= 1;
        }
        fs::write(&path, &bytes)?;
        damaged.push((path, bytes));
    }
    assert!(damaged.len() >= 2, "the programs to factorize and to solve were not both cached");

    solve_with_cache(folder.path())?;
    for (path, bytes) in damaged {
        assert!(fs::read(&path)? != bytes, "{} was not replaced", path.display());
    }
    // The emulator compiles with g++, so with no PATH only the mended cache can supply the kernels.
    in_child("solve", &[("SPARSEFRONT_CACHE", folder.path().as_os_str()), ("PATH", folder.path().as_os_str())])
}

/// Permissions do not stop root, but a file in place of a folder does.
fn unwritable_cache() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    solve_with_cache(&file.path().join("cache"))
}
