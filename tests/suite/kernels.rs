//! Compiling every kernel for real GPUs, and running every kernel on cases small enough for a sanitizer.

use sparsefront::testing::{Tuning, all_programs, compile};

use crate::fronts::{all_library, all_tiled, check_tuned, crowded};
use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_gpu, all: every_kernel);
    for (major, minor) in [(7, 5), (8, 0), (9, 0)] {
        suite.add(&format!("nvrtc::sm_{major}{minor}"), &[Need::Nvrtc], move || compiles((major, minor)));
    }
}

/// Only a CUBIN, unlike PTX, fails on an instruction that the architecture lacks.
fn compiles(capability: (u32, u32)) -> Outcome {
    let mut programs = all_programs();
    // The architectures differ only in instructions for double precision, and in some that all precisions share.
    programs.retain(|source| capability == (9, 0) || source.options.iter().any(|option| option == "-DREAL=double"));
    assert!(!programs.is_empty());
    for source in programs {
        let cubin = compile(&source, capability)?;
        assert!(cubin.starts_with(b"\x7fELF"), "{} {:?} is not a CUBIN", source.main, source.options);
    }
    Ok(())
}

/// Each case takes new values for unsorted entries, which a kernel gathers, and solves both ways at both widths.
fn every_kernel<T: Element>(engine: &Engine, class: Class) -> Outcome {
    // Two panels of the widest element must fit in shared memory, or the front would go to the tiles.
    let classes = [(8, 4), (20, 9), (24, 20), (20, 40), (16, 58)];
    let small = classes.into_iter().fold(Graph::default(), |all, (p, u)| all.beside(patterns::front(p, u)));
    let mut cases = vec![
        ("small fronts", small, Ordering::Natural, Tuning::default()),
        ("crowded levels", patterns::front(20, 9).beside(patterns::front(24, 20)), Ordering::Natural, crowded()),
        ("long rows", patterns::arrow(300, 1), Ordering::MinimumDegree, Tuning::default()),
        ("tiles and several inverses", patterns::front(135, 70), Ordering::Natural, all_tiled()),
        ("strips", patterns::family(2, 70, 515), Ordering::Natural, Tuning::default()),
    ];
    if class == Class::Definite {
        cases.push(("a row in parts", patterns::arrow(4200, 1), Ordering::MinimumDegree, Tuning::default()));
        cases.push(("the library", patterns::front(70, 40), Ordering::Natural, all_library()));
    }
    cases.into_iter().try_for_each(|(name, graph, ordering, tuning)| {
        case(name, || check_tuned::<T>(engine, class, &graph, ordering, tuning))
    })
}
