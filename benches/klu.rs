//! Refactorizing and solving on one thread, beside SuiteSparse's KLU with its default settings.
//!
//! `cargo bench --features klu --bench klu -- [FILE.mtx ...]` needs Debian's `libsuitesparse-dev`. It times the files
//! named, and the circuits of the folder `SPARSEFRONT_MATRICES` if that is set. Each solver gets the matrix in its own
//! layout, and ours has its default options, so every solve of ours is checked.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, error::Error, fs};

use sparsefront::{Device, MatrixView, Solver, SparseContext, market};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The solvers take turns for this long on each matrix, and the least time of each counts.
const TIME_PER_MATRIX: Duration = Duration::from_millis(600);
const LEAST_TURNS: usize = 5;
/// The length of a turn, or else one call.
const TURN: Duration = Duration::from_micros(500);

/// Room for a `klu_common`, which takes under 200 bytes.
type Common = [u64; 128];

#[link(name = "klu")]
unsafe extern "C" {
    fn klu_defaults(common: *mut Common) -> c_int;
    fn klu_analyze(n: c_int, offsets: *const c_int, rows: *const c_int, common: *mut Common) -> *mut c_void;
    fn klu_factor(
        offsets: *const c_int,
        rows: *const c_int,
        values: *const f64,
        symbolic: *mut c_void,
        common: *mut Common,
    ) -> *mut c_void;
    fn klu_refactor(
        offsets: *const c_int,
        rows: *const c_int,
        values: *const f64,
        symbolic: *mut c_void,
        numeric: *mut c_void,
        common: *mut Common,
    ) -> c_int;
    fn klu_solve(
        symbolic: *mut c_void,
        numeric: *mut c_void,
        stride: c_int,
        cols: c_int,
        b: *mut f64,
        common: *mut Common,
    ) -> c_int;
    fn klu_free_numeric(numeric: *mut *mut c_void, common: *mut Common) -> c_int;
    fn klu_free_symbolic(symbolic: *mut *mut c_void, common: *mut Common) -> c_int;
}

/// Compressed rows or columns of a square matrix.
struct Compressed {
    offsets: Vec<c_int>,
    indices: Vec<c_int>,
    values: Vec<f64>,
}

impl Compressed {
    fn new(n: usize, entries: impl Iterator<Item = (usize, usize, f64)>) -> Self {
        let (mut sorted, mut offsets) = (BTreeMap::new(), vec![0; n + 1]);
        entries.for_each(|(major, minor, value)| *sorted.entry((major, minor as c_int)).or_insert(0.0) += value);
        sorted.keys().for_each(|&(major, _)| offsets[major + 1] += 1);
        (0..n).for_each(|major| offsets[major + 1] += offsets[major]);
        Self { offsets, indices: sorted.keys().map(|key| key.1).collect(), values: sorted.into_values().collect() }
    }
}

struct Klu {
    a: Compressed,
    common: Common,
    symbolic: *mut c_void,
    numeric: *mut c_void,
}

impl Klu {
    fn new(a: Compressed) -> Result<Self> {
        let (mut common, offsets, rows) = ([0; _], a.offsets.as_ptr(), a.indices.as_ptr());
        // SAFETY: the arrays are compressed columns of this size, and KLU refuses a null `symbolic`.
        let (symbolic, numeric) = unsafe {
            klu_defaults(&mut common);
            let symbolic = klu_analyze(a.offsets.len() as c_int - 1, offsets, rows, &mut common);
            (symbolic, klu_factor(offsets, rows, a.values.as_ptr(), symbolic, &mut common))
        };
        let klu = Self { a, common, symbolic, numeric };
        if numeric.is_null() { Err("KLU could not factorize the matrix".into()) } else { Ok(klu) }
    }

    fn refactor(&mut self) {
        let (offsets, rows, values) = (self.a.offsets.as_ptr(), self.a.indices.as_ptr(), self.a.values.as_ptr());
        // SAFETY: these are the arrays that the two objects were made from.
        assert_eq!(unsafe { klu_refactor(offsets, rows, values, self.symbolic, self.numeric, &mut self.common) }, 1);
    }

    fn solve(&mut self, b: &[f64], x: &mut [f64]) {
        x.copy_from_slice(b);
        let stride = x.len() as c_int;
        // SAFETY: x holds one column of this stride, and KLU refuses a stride under the matrix's size.
        assert_eq!(unsafe { klu_solve(self.symbolic, self.numeric, stride, 1, x.as_mut_ptr(), &mut self.common) }, 1);
    }
}

impl Drop for Klu {
    fn drop(&mut self) {
        // SAFETY: each object is KLU's own or null, and is not used again.
        unsafe {
            klu_free_numeric(&mut self.numeric, &mut self.common);
            klu_free_symbolic(&mut self.symbolic, &mut self.common);
        }
    }
}

/// Prints one row, and returns our times over KLU's for refactorizing, and for that with a solve.
fn compare(context: &SparseContext, path: &Path) -> Result<[f64; 2]> {
    let triplets = market::read(path)?.into_triplets::<f64>()?;
    if triplets.symmetry.is_some() || triplets.rows != triplets.cols {
        return Err("the matrix must be square and stored whole".into());
    }
    let (n, rows) = (triplets.rows, Compressed::new(triplets.rows, triplets.iter()));
    let columns = Compressed::new(n, triplets.iter().map(|(row, col, value)| (col, row, value)));
    let a = context.upload(MatrixView::csr(n, n, &rows.offsets, &rows.indices, &rows.values))?;
    let (b, mut x) = (a.multiply(&(0..n).map(|k| 1.0 + (k % 7) as f64 / 7.0).collect::<Vec<_>>())?, vec![0.0; n]);

    let start = Instant::now();
    let mut solver = Solver::new(context, &a)?;
    solver.factorize()?;
    let first = start.elapsed();
    let mut klu = Klu::new(columns)?;
    let klu_first = start.elapsed() - first;

    let (mut least, mut calls, mut turns, start) = ([f64::INFINITY; 4], 1, 0, Instant::now());
    while turns < LEAST_TURNS || start.elapsed() < TIME_PER_MATRIX {
        for (job, least) in least.iter_mut().enumerate() {
            let (ours, solves, start) = (job % 2 == 0, job >= 2, Instant::now());
            for _ in 0..calls {
                if ours {
                    solver.refactor(&rows.values)?
                } else {
                    klu.refactor()
                }
                if solves {
                    if ours { solver.solve_into(&b, &mut x)? } else { klu.solve(&b, &mut x) }
                }
            }
            *least = least.min(start.elapsed().as_secs_f64() / calls as f64);
        }
        (calls, turns) = ((TURN.as_secs_f64() / least[1]).ceil() as usize, turns + 1);
    }

    let (name, report) = (path.file_name().unwrap_or_default().to_string_lossy(), solver.report());
    let [refactor, klu_refactor, pair, klu_pair] = least.map(|seconds| seconds * 1e6);
    let ratios = [refactor / klu_refactor, pair / klu_pair];
    println!(
        "| {} | {} | {} | {:.2} | {:.2} | {refactor:.1} | {klu_refactor:.1} | {:.2} | {pair:.1} | {klu_pair:.1} | {:.2} \
         | {} | {} | {:.0e} |",
        name.trim_end_matches(".gz").trim_end_matches(".mtx"),
        report.route,
        report.factor_entries,
        first.as_secs_f64() * 1e3,
        klu_first.as_secs_f64() * 1e3,
        ratios[0],
        ratios[1],
        report.pivot_searches,
        report.refinement_steps,
        report.backward_error.unwrap_or(f64::NAN),
    );
    Ok(ratios)
}

fn main() -> Result<()> {
    let mut paths = Vec::new();
    if let Some(folder) = env::var_os("SPARSEFRONT_MATRICES").map(PathBuf::from) {
        let manifest = fs::read_to_string(folder.join("MANIFEST.tsv"))?;
        let circuits = manifest.lines().filter(|line| line.split('\t').any(|cell| cell == "circuit"));
        paths.extend(circuits.filter_map(|line| Some(folder.join(format!("{}.mtx.gz", line.split_once('\t')?.0)))));
    }
    paths.extend(env::args().skip(1).filter(|argument| !argument.starts_with("--")).map(PathBuf::from));
    if paths.is_empty() {
        return Err("name Matrix Market files, or set SPARSEFRONT_MATRICES".into());
    }

    let context = SparseContext::builder().device(Device::Cpu).threads(1).build()?;
    println!(
        "| matrix | route | entries | first, ms | KLU | refactor, µs | KLU | ratio | with solve, µs | KLU | ratio \
         | searches | refinements | error |\n|{}",
        " --- |".repeat(14)
    );
    let mut means = [1.0; 2];
    for path in &paths {
        let ratios = compare(&context, path).map_err(|error| format!("{}: {error}", path.display()))?;
        means = [0, 1].map(|k| means[k] * ratios[k].powf(1.0 / paths.len() as f64));
    }
    println!("| geometric mean | | | | | | | {:.2} | | | {:.2} | | | |", means[0], means[1]);
    Ok(())
}
