//! A program that uses every public item of the release, and needs none of its Cargo features.
//!
//! `fields`, `functions` and `traits` list the whole API, and only have to compile. The rest runs on the CPU.

// This file is also the root of the package in ../minimal. A new lint or a deprecation must not force an edit.
#![allow(warnings, future_incompatible, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]

/// Makes a list of [`Test`]s from functions, each named by its path.
macro_rules! tests {
    ($($test:expr),* $(,)?) => {
        vec![$((concat!(module_path!(), "::", stringify!($test)), $test as fn() -> Outcome)),*]
    };
}

mod fields;
mod functions;
mod traits;

mod devices;
mod matrices;
mod names;
mod solvers;

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, fs, process};

use sparsefront::{Complex64, Device, Element, SparseContext};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// A name, and a function that fails by an error or a panic.
pub type Test = (&'static str, fn() -> Outcome);

/// The ordinal of a GPU that no machine has.
pub const ABSENT_GPU: usize = 1_000_000;

pub fn tests() -> Vec<Test> {
    [devices::tests(), matrices::tests(), names::tests(), solvers::tests()].concat()
}

pub fn cpu() -> sparsefront::Result<SparseContext> {
    SparseContext::builder().device(Device::Cpu).build()
}

/// Real numbers as elements of any type.
fn elements<T: Element>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::from_complex(value.into())).collect()
}

/// Allows an error of √ε. The systems here are tiny and well conditioned, so any sound method is far within that.
#[track_caller]
pub fn assert_close<T: Element>(found: &[T], expected: &[impl Copy + Into<Complex64>]) {
    let expected: Vec<Complex64> = expected.iter().map(|&value| value.into()).collect();
    let is_close = |(found, expected): (&T, &Complex64)| {
        (found.to_complex() - expected).norm_sqr() <= T::EPSILON * expected.norm_sqr().max(1.0)
    };
    assert!(
        found.len() == expected.len() && found.iter().zip(&expected).all(is_close),
        "{found:?} is not {expected:?}"
    );
}

/// An empty folder, which is removed with its files when this drops.
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn new() -> Outcome<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        loop {
            let path = env::temp_dir().join(format!("sparsefront-{}-{}", process::id(), COUNT.fetch_add(1, Relaxed)));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => return Ok(made.map(|()| Self(path))?),
            }
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
