//! The fill, flops and time of our nested dissection, beside METIS's with its default options.
//!
//! `cargo bench --features metis --bench ordering -- [NAME | FILE.mtx ...]` needs a C compiler. It orders the model
//! problems and files named, and the square matrices of 1,000 rows or more in the folder `SPARSEFRONT_MATRICES` if that
//! is set. Both orders are of the graph of A + Aᵀ. We time our whole analysis, but METIS's order alone.

use std::time::{Duration, Instant};
use std::{env, error::Error, fs, path::Path, ptr};

use metis_sys::{METIS_NodeND, idx_t};
use sparsefront::market::{self, Matrix};
use sparsefront::{Analysis, Complex64, Device, Ordering, SparseContext, Triplets, model};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The graph of A + Aᵀ, as a sorted list of neighbours for each vertex.
fn graph(matrix: Matrix) -> Result<Vec<Vec<usize>>> {
    let matrix = matrix.into_triplets::<Complex64>()?;
    let mut lists = vec![Vec::new(); matrix.rows];
    for (row, col, _) in matrix.iter().filter(|(row, col, _)| row != col) {
        lists[row].push(col);
        lists[col].push(row);
    }
    for list in &mut lists {
        list.sort_unstable();
        list.dedup();
    }
    Ok(lists)
}

fn metis(lists: &[Vec<usize>]) -> Result<(Vec<usize>, Duration)> {
    let mut adjacent: Vec<idx_t> = lists.iter().flatten().map(|&vertex| vertex as idx_t).collect();
    let mut offsets = vec![0];
    lists.iter().for_each(|list| offsets.push(offsets[offsets.len() - 1] + list.len() as idx_t));
    let (mut order, mut position, mut size) = (vec![0; lists.len()], vec![0; lists.len()], lists.len() as idx_t);
    let start = Instant::now();
    // SAFETY: the graph is symmetric and free of loops, with `size + 1` offsets, and both outputs have `size` elements.
    // Null stands for unit weights and default options. No other thread calls METIS.
    let status = unsafe {
        let (offsets, adjacent, none) = (offsets.as_mut_ptr(), adjacent.as_mut_ptr(), ptr::null_mut());
        METIS_NodeND(&mut size, offsets, adjacent, none, none, order.as_mut_ptr(), position.as_mut_ptr())
    };
    if status != metis_sys::rstatus_et_METIS_OK {
        return Err(format!("METIS failed with status {status}").into());
    }
    Ok((order.into_iter().map(|vertex| vertex as usize).collect(), start.elapsed()))
}

/// Prints one line, and returns our fill and flops over METIS's.
fn compare(context: &SparseContext, name: &str, lists: &[Vec<usize>]) -> Result<[f64; 2]> {
    // A positive definite matrix has its pivots on the diagonal.
    let mut laplacian = Triplets::new(lists.len(), lists.len());
    for (row, list) in lists.iter().enumerate() {
        laplacian.push(row, row, list.len() as f64 + 1.0);
        list.iter().for_each(|&col| laplacian.push(row, col, -1.0));
    }
    let a = context.upload(&laplacian)?;
    let start = Instant::now();
    let ours = Analysis::new(context, &a, &Ordering::NestedDissection)?;
    let time = start.elapsed();
    let (order, their_time) = metis(lists)?;
    let theirs = Analysis::new(context, &a, &Ordering::Given(order))?;

    let (entries, milliseconds) = (ours.factor_entries(), [time, their_time].map(|time| time.as_secs_f64() * 1e3));
    let [fill, flops] = [entries as f64 / theirs.factor_entries() as f64, ours.flops() / theirs.flops()];
    println!("{name}\t{}\t{entries}\t{fill:.3}\t{flops:.3}\t{:.1}\t{:.1}", a.rows(), milliseconds[0], milliseconds[1]);
    Ok([fill, flops])
}

fn main() -> Result<()> {
    let mut names: Vec<String> = env::args().skip(1).filter(|name| !name.starts_with("--")).collect();
    let named = names.len();
    if let Some(folder) = env::var_os("SPARSEFRONT_MATRICES") {
        let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path().display().to_string());
        names.extend(paths.filter(|path| path.ends_with(".mtx.gz")));
        names[named..].sort();
    }

    let context = SparseContext::builder().device(Device::Cpu).build()?;
    let mut ratios = Vec::new();
    println!("matrix\trows\tfactor_entries\tfill_ratio\tflops_ratio\tanalyse_ms\tmetis_ms");
    for (k, name) in names.iter().enumerate() {
        let matrix = if name.contains(".mtx") { market::read(name)? } else { model::generate(name)? };
        if matrix.rows() == matrix.cols() && (k < named || matrix.rows() >= 1000) {
            let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
            ratios.push(compare(&context, &name, &graph(matrix)?)?);
        }
    }
    let mean = |k: usize| (ratios.iter().map(|ratio| ratio[k].ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("geometric mean\t\t\t{:.3}\t{:.3}", mean(0), mean(1));
    Ok(())
}
