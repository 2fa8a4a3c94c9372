//! The kernels' text, and the programs built from it.

use crate::backend::batch::GROUP;
use crate::device::{Gpu, Source};
use crate::numeric::{Element, Kind, Precision};

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../kernels/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "algebra.cu",
    "batch.cu",
    "factor.cu",
    "qr.cu",
    "solve.cu",
    "tools.cu",
    "batch/factorize.cuh",
    "batch/replay.cuh",
    "batch/residual.cuh",
    "batch/solve.cuh",
    "check/call_log.cuh",
    "check/measures.cuh",
    "check/residual.cuh",
    "common/element.cuh",
    "common/findings.cuh",
    "common/front.cuh",
    "common/gather.cuh",
    "common/ptx.cuh",
    "common/refinement.cuh",
    "common/tensor_cores.cuh",
    "cusolver/cholesky.cuh",
    "cusolver/qr.cuh",
    "factor/assemble_large.cuh",
    "factor/assemble_small.cuh",
    "factor/border.cuh",
    "factor/cholesky_panel.cuh",
    "factor/cholesky_small.cuh",
    "factor/cholesky_tile.cuh",
    "factor/inspect.cuh",
    "factor/kind.cuh",
    "factor/pivoted_panel.cuh",
    "factor/pivoted_small.cuh",
    "factor/pivoted_tile.cuh",
    "factor/scaling.cuh",
    "factor/single_precision.cuh",
    "factor/tile_product.cuh",
    "factor/update.cuh",
    "qr/check.cuh",
    "qr/factor.cuh",
    "qr/front.cuh",
    "qr/lines.cuh",
    "qr/reflect.cuh",
    "qr/scaling.cuh",
    "qr/triangular_solve.cuh",
    "qr/update.cuh",
    "solve/columns.cuh",
    "solve/dot_products.cuh",
    "solve/narrow_large.cuh",
    "solve/narrow_small.cuh",
    "solve/vectors.cuh",
    "solve/wide.cuh",
    "vector/elementwise.cuh",
    "vector/sums.cuh",
];

/// The right-hand sides that share each read of the factor, when there are many.
pub const WIDE: usize = 8;

/// A matrix with fewer entries than this seldom has a front large enough for cuBLAS, whose handle takes 0.3 s to make.
const LIBRARY_LIKELY_FROM: usize = 2_000_000;

fn source(main: &'static str, precision: Precision, more: String) -> Source {
    let (real, complex) = match precision {
        Precision::Single => ("float", 0),
        Precision::Double => ("double", 0),
        Precision::ComplexSingle => ("float", 1),
        Precision::ComplexDouble => ("double", 1),
    };
    let options = ["--std=c++17".to_owned(), format!("-DREAL={real}"), format!("-DCOMPLEX={complex}")];
    Source::file(main, FILES, options.into_iter().chain([more]).collect())
}

pub fn algebra_program(precision: Precision) -> Source {
    source("algebra.cu", precision, "-DWIDTH=1".into())
}

pub fn factor_program(precision: Precision, kind: Kind) -> Source {
    source("factor.cu", precision, format!("-DKIND={}", kind as u8))
}

pub fn solve_program(precision: Precision, width: usize) -> Source {
    source("solve.cu", precision, format!("-DWIDTH={width}"))
}

pub fn batch_program(precision: Precision) -> Source {
    source("batch.cu", precision, format!("-DWIDTH={GROUP}"))
}

pub fn tools_program(precision: Precision) -> Source {
    source("tools.cu", precision, "-DWIDTH=1".into())
}

pub fn qr_program(precision: Precision) -> Source {
    source("qr.cu", precision, "-DWIDTH=1".into())
}

/// Every program that the engine can ask for.
#[cfg(feature = "testing")]
pub fn all_programs() -> Vec<Source> {
    let precisions = [Precision::Single, Precision::Double, Precision::ComplexSingle, Precision::ComplexDouble];
    let of_precision = |precision| {
        let complex = matches!(precision, Precision::ComplexSingle | Precision::ComplexDouble);
        let kinds = [Kind::Cholesky, Kind::Hermitian, Kind::Lu].into_iter().chain(complex.then_some(Kind::Symmetric));
        kinds
            .map(move |kind| factor_program(precision, kind))
            .chain([algebra_program(precision)])
            .chain([1, WIDE].map(|w| solve_program(precision, w)))
            .chain([tools_program, batch_program, qr_program].map(|program| program(precision)))
    };
    precisions.into_iter().flat_map(of_precision).collect()
}

/// Gets ready what a first solve needs, on other threads, while `work` runs on this one.
///
/// Failures are dropped here: whatever needs the same thing later tries again, and reports them.
pub fn warm_up<T: Element, R>(gpu: &Gpu, kind: Kind, entries: usize, work: impl FnOnce() -> R) -> R {
    std::thread::scope(|scope| {
        let _ =
            std::thread::Builder::new().spawn_scoped(scope, || gpu.program(&factor_program(T::PRECISION, kind)).ok());
        let _ = std::thread::Builder::new().spawn_scoped(scope, || {
            let _ = gpu.program(&solve_program(T::PRECISION, 1));
            if kind == Kind::Cholesky && entries >= LIBRARY_LIKELY_FROM {
                let _ = gpu.with_blas(|_| Ok(()));
            }
        });
        work()
    })
}

/// Likewise for QR.
pub fn warm_up_qr<T: Element, R>(gpu: &Gpu, work: impl FnOnce() -> R) -> R {
    std::thread::scope(|scope| {
        let _ = std::thread::Builder::new().spawn_scoped(scope, || gpu.program(&qr_program(T::PRECISION)).ok());
        work()
    })
}
