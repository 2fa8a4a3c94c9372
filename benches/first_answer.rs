//! What a finite-element program waits for before it can factorize: the upload, a whole analysis, and a derived one.
//!
//! `cargo bench --bench first_answer -- cuda` prints a tab-separated row for a plane mesh and for a solid one.

use std::time::Instant;

use sparsefront::{Analysis, Device, Options, Ordering, Result, Solver, SparseContext, Triplets};

const HEADER: &str = "mesh\tunknowns\ttriplets\tupload_ms\tanalyse_ms\tderived_ms\tderived_fill";

/// Each call is timed this many times, and the quickest counts.
const CALLS: usize = 3;

/// The share of the elements that change.
const CHANGED: f64 = 0.01;

/// A square or a cube of elements, with as many unknowns at each node as it has dimensions.
#[derive(Clone, Copy)]
struct Mesh {
    side: usize,
    dimensions: usize,
}

impl Mesh {
    fn nodes(self) -> usize {
        (self.side + 1).pow(self.dimensions as u32)
    }

    /// The whole element matrices, one after another. Each element of the region that is `refined` gets a node in its middle.
    fn assemble(self, refined: f64) -> Triplets<f64> {
        let Self { side, dimensions } = self;
        let region = side / 3..side / 3 + (side as f64 * refined.powf(1.0 / dimensions as f64)).round() as usize;
        let (mut a, mut next_node) = (Triplets::new(0, 0), self.nodes());
        for element in 0..side.pow(dimensions as u32) {
            let place: Vec<_> = (0..dimensions).map(|axis| element / side.pow(axis as u32) % side).collect();
            let step = |corner: usize, axis: usize| (place[axis] + (corner >> axis & 1)) * (side + 1).pow(axis as u32);
            let corners = (0..1 << dimensions).map(|corner| (0..dimensions).map(|axis| step(corner, axis)).sum());
            let middle = place.iter().all(|at| region.contains(at)).then_some(next_node);
            next_node += usize::from(middle.is_some());
            let unknowns: Vec<usize> =
                corners.chain(middle).flat_map(|node| node * dimensions..(node + 1) * dimensions).collect();
            for (&row, &col) in unknowns.iter().flat_map(|row| unknowns.iter().map(move |col| (row, col))) {
                a.push(row, col, if row == col { unknowns.len() as f64 } else { -1.0 });
            }
        }
        (a.rows, a.cols) = (next_node * dimensions, next_node * dimensions);
        a
    }
}

/// The milliseconds of the quickest of some calls, and the last one's result. Dropping a result is not timed.
fn quickest<R>(mut call: impl FnMut() -> Result<R>) -> Result<(f64, R)> {
    let mut timed = || {
        let start = Instant::now();
        call().map(|result| (start.elapsed().as_secs_f64() * 1e3, result))
    };
    (1..CALLS).try_fold(timed()?, |(least, _), _| timed().map(|(time, result)| (least.min(time), result)))
}

fn main() -> Result<()> {
    let device: Device = std::env::args().skip(1).find(|word| word != "--bench").as_deref().unwrap_or("cpu").parse()?;
    let context = SparseContext::builder().device(device).build()?;
    let analyse = |triplets: &Triplets<f64>, options: Options| -> Result<(f64, Analysis)> {
        let a = context.upload(triplets)?;
        let (time, (_, analysis)) = quickest(|| {
            let mut solver = Solver::with_options(&context, &a, options.clone())?;
            solver.analyse().map(|analysis| (solver, analysis))
        })?;
        Ok((time, analysis))
    };
    println!("{HEADER}");
    for (name, mesh) in [("plane", Mesh { side: 400, dimensions: 2 }), ("solid", Mesh { side: 46, dimensions: 3 })] {
        let (before, after) = (mesh.assemble(0.0), mesh.assemble(CHANGED));
        let (upload, _) = quickest(|| context.upload(&before))?;
        let (_, earlier) = analyse(&before, Options::new())?;
        let numbers: Vec<_> = (0..after.rows).map(|unknown| (unknown < before.rows).then_some(unknown)).collect();
        let (whole_time, whole) = analyse(&after, Options::new())?;
        let (derived_time, derived) = analyse(&after, Options::new().derived_from(&earlier, &numbers))?;
        assert_eq!(*derived.ordering(), Ordering::Derived);
        let fill = derived.factor_entries() as f64 / whole.factor_entries() as f64;
        let (unknowns, triplets) = (before.rows, before.values.len());
        println!("{name}\t{unknowns}\t{triplets}\t{upload:.1}\t{whole_time:.1}\t{derived_time:.1}\t{fill:.3}");
    }
    Ok(())
}
