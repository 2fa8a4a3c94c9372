//! Saved analyses and factors: round trips between devices, the committed files, and files that are wrong.

use std::io::{self, Write};

use sparsefront::testing::tuned;
use sparsefront::{Analysis, Complex32, Device, Places, Route};

use crate::fronts::all_tiled;
use crate::partial_results::check_inverse;
use crate::support::{patterns::*, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: saved_factors_move_between_devices);
    suite.on_routes("f64::saved_analyses", &[], saved_analyses);
    suite.on_devices("saved::committed_files", &[], committed_files);
    suite.on_devices("saved::of_other_matrices", &[], of_other_matrices);
    suite.on_cpu("saved::damaged_files", &[], damaged_files);
    suite.on_cpu("saved::forged_files", &[], forged_files);
    suite.on_cpu("saved::failed_saves", &[], failed_saves);
}

fn factors_of<T: Element>(solver: &mut Solver<T>) -> Outcome<Vec<u8>> {
    let mut file = Vec::new();
    solver.save_factors(&mut file)?;
    Ok(file)
}

fn saved_factors_move_between_devices<T: Element>(target: &Target, class: Class) -> Outcome {
    let (graph, cpu) = (front(133, 9).beside(grid(4, 2)), &Target::new(Device::Cpu, false));
    let ([a, later], options) =
        ([1, 2].map(|seed| class.matrix::<T>(&graph, seed)), tuned(class.options(), all_tiled()));
    for (from, to) in [(cpu, target), (target, cpu)].into_iter().take(if target.device == Device::Cpu { 1 } else { 2 })
    {
        let file = factors_of(&mut from.solver_with(&a, options.clone().ordering(Ordering::Natural))?)?;
        let mut solver = to.solver_with(&a, options.clone())?;
        solver.load_factors(&file[..])?;
        check_solves_as(&mut solver, Operation::Adjoint, &a, 1)?;
        assert_determinant(solver.determinant()?, Dense::new(&a).determinant(), by_precision::<T>(1e-3, 1e-10));
        let report = solver.report();
        assert_eq!(
            (report.analyses, report.factorizations, report.method, report.device),
            (0, 0, class.method(), to.device)
        );
        solver.refactor(&later.values)?;
        check_solves(&mut solver, &later, 1)?;
    }
    Ok(())
}

fn saved_analyses(target: &Target) -> Outcome {
    let (context, mut triangular) = (target.context(), Triplets::new(216, 216));
    definite::<f64>(&grid(6, 3), 1).iter().for_each(|(row, col, value)| triangular.push(row, col, value));
    let cases = [
        (definite(&grid(9, 2).beside(family(20, 1, 3)), 1), Ordering::NestedDissection),
        (Class::Indefinite.hollow(&grid(7, 2), 1), Ordering::Given(Random(1).permutation(49))),
        (Class::General.hollow(&grid(7, 2), 1), Ordering::Auto),
        (triangular, Ordering::Auto),
        (Triplets::new(0, 0), Ordering::Auto),
        (adjoint(&incidence(&grid(5, 2), 1)), Ordering::Auto),
    ];
    for (a, ordering) in cases.into_iter().filter(|(a, _)| a.rows == a.cols || !target.is_left_looking()) {
        let (mut first, b) =
            (target.solver_with(&a, Options::new().ordering(ordering))?, Random(1).vector::<f64>(a.rows));
        let (analysis, mut file) = (first.analyse()?, Vec::new());
        analysis.save(&mut file)?;
        file.extend(b"more");
        let mut rest = &file[..];
        let loaded = Analysis::load(context, &context.upload(&a)?, &mut rest)?;
        assert_eq!(rest, b"more");
        let facts = |it: &Analysis| {
            (it.ordering().clone(), it.permutation(), it.row_permutation(), it.factor_entries(), it.flops())
        };
        assert_eq!(facts(&loaded), facts(&analysis));
        let mut second = target.solver_with(&a, Options::new().analysis(&loaded))?;
        second.analyse()?;
        assert_eq!(bits(&second.solve(&b)?), bits(&first.solve(&b)?));
        assert_eq!(second.report().analyses, 0);
    }
    Ok(())
}

/// The matrices of the files in data/saved, which must never change.
fn committed<T: Element>(class: Class) -> Triplets<T> {
    let mut a = Triplets::new(70, 70);
    for (row, col) in (0..70).flat_map(|row| (0..70).map(move |col| (row, col))) {
        let is_stored = row == col || (row.min(col) >= 3 && (row + col) % 2 == 1) || row + col == 69;
        let size = match (class, row == col) {
            (Class::Definite, true) => 200.0,
            (_, false) if row + col == 69 => 90.0,
            _ => ((row * 7 + col * 3) % 5) as f64 - 2.5,
        };
        if is_stored && (row >= col || class == Class::General) {
            a.push(row, col, T::from_complex(Complex64::new(size, f64::from(row != col))));
        }
    }
    a.symmetry = class.symmetry();
    a
}

macro_rules! file {
    ($name:literal) => {
        &include_bytes!(concat!("../../data/saved/", $name))[..]
    };
}

fn check_committed<T: Element>(target: &Target, class: Class, file: &[u8]) -> Outcome {
    let a = committed::<T>(class);
    let mut solver = target.solver(&a)?;
    solver.load_factors(file)?;
    check_inverse(&mut solver, &a)?;
    assert_determinant(solver.determinant()?, Dense::new(&a).determinant(), by_precision::<T>(1e-3, 1e-10));
    assert_eq!((solver.report().method, solver.report().factorizations), (class.method(), 0));
    Ok(())
}

fn committed_files(target: &Target) -> Outcome {
    check_committed::<f32>(target, Class::Definite, file!("cholesky-f32.factors"))?;
    check_committed::<f64>(target, Class::Indefinite, file!("ldl-f64.factors"))?;
    check_committed::<Complex32>(target, Class::ComplexSymmetric, file!("ldl-c32.factors"))?;
    check_committed::<f64>(target, Class::General, file!("lu-f64.factors"))?;
    let small = parse::<Complex64>("2 1 .; 1 -3 1; . 1 4");
    assert_says(target.solver(&small)?.load_factors(file!("quasi-definite-c64.factors")), "quasi-definite");
    let mut signed = target.solver_with(&small, Options::new().quasi_definite(&[1, -1, 1], 1e-8))?;
    signed.load_factors(file!("quasi-definite-c64.factors"))?;
    assert_eq!(signed.inertia()?, Inertia { positive: 2, negative: 1, zero: 0 });

    let (context, a) = (target.context(), committed::<f64>(Class::General));
    let cases = [
        (file!("fronts.analysis"), Options::new().route(Route::Fronts)),
        (file!("left-looking.analysis"), Options::new().route(Route::LeftLooking)),
        (file!("qr.analysis"), Options::new().method(Method::Qr)),
        (file!("lu-f64.factors"), Options::new()),
    ];
    for (file, options) in cases {
        let uploaded = context.upload(&a)?;
        let mut solver =
            Solver::with_options(context, &uploaded, options.analysis(&Analysis::load(context, &uploaded, file)?))?;
        let (x, b) = known_solution(&a, 1);
        assert_close(&solver.solve(&b)?, &x);
        assert_eq!(solver.report().analyses, 0);
    }
    Ok(())
}

#[track_caller]
fn assert_says<R>(result: sparsefront::Result<R>, words: &str) {
    assert_refused!(result, error @ Error::Saved { .. } if error.to_string().contains(words));
}

fn of_other_matrices(target: &Target) -> Outcome {
    let a = definite::<f64>(&grid(4, 2), 1);
    let (file, mut analysis) = (factors_of(&mut target.solver(&a)?)?, Vec::new());
    target.solver(&a)?.analyse()?.save(&mut analysis)?;
    let (mut moved, changed) =
        (a.clone(), mapped(&a, |row, col, value| if (row, col) == (5, 5) { value * (1.0 + 1e-11) } else { value }));
    moved.row_indices.iter_mut().chain(&mut moved.col_indices).for_each(|index| *index = (*index + 1) % 16);
    let cases = [
        (definite(&grid(5, 2), 1), &file, "another pattern: 16 by 16 with 64 entries, and the matrix is 25 by 25"),
        (moved, &file, "in other places"),
        (changed, &file, "with other values"),
        (a.clone(), &analysis, "no factors"),
    ];
    for (other, file, words) in cases {
        let mut solver = target.solver(&other)?;
        assert_says(solver.load_factors(&file[..]), words);
        check_solves(&mut solver, &other, 1)?;
    }
    target.solver(&mapped(&a, |_, _, value| value * (1.0 + f64::EPSILON)))?.load_factors(&file[..])?;
    let mut with_rank = target.solver_with(&a, Options::new().allow_singular(true))?;
    with_rank.load_factors(&file[..])?;
    assert_eq!(with_rank.report().rank, Some(16));
    assert_says(target.solver(&a.clone().cast::<f32>())?.load_factors(&file[..]), "in f64, but the matrix is in f32");
    assert_says(target.solver_with(&a, Options::new().method(Method::Lu))?.load_factors(&file[..]), "rule out");
    Ok(())
}

fn damaged_files(target: &Target) -> Outcome {
    let a = Class::General.hollow::<f64>(&grid(3, 2), 1);
    let (file, mut solver) = (factors_of(&mut target.solver(&a)?)?, target.solver(&a)?);
    assert_says(solver.load_factors(&b""[..]), "is empty");
    assert_says(solver.load_factors(&b"%%MatrixMarket matrix"[..]), "is not an analysis");
    (1..file.len()).for_each(|len| assert_says(solver.load_factors(&file[..len]), "is truncated"));
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 4 << (at % 5);
        let words =
            ["is not an analysis", "format version", "is damaged"][usize::from(at >= 12) + usize::from(at >= 16)];
        assert_says(solver.load_factors(&flipped[..]), words);
    }
    solver.load_factors(&file[..])?;
    check_solves(&mut solver, &a, 1)
}

/// Files with a word changed and their checksums mended either are refused or give right answers.
fn forged_files(target: &Target) -> Outcome {
    let (graph, count) = (grid(4, 2).beside(family(10, 1, 2)), seeds(700)?);
    for (class, seed) in Class::all::<f64>().flat_map(|class| (0..count).map(move |seed| (class, seed))) {
        let (a, mut random) = (class.hollow::<f64>(&graph, 1), Random(seed));
        let file = factors_of(&mut target.solver_with(&a, Options::new().ordering(Ordering::NestedDissection))?)?;
        let (mut records, mut at) = (Vec::new(), 16);
        while at < file.len() {
            let len = u64::from_le_bytes(file[at..at + 8].try_into()?) as usize;
            records.push(file[at..at + 8 + len].to_vec());
            at += 12 + len;
        }
        let chosen = random.below(records.len());
        let record = &mut records[chosen][8..];
        let [one, other] = [0; 2].map(|_| 4 * random.below(record.len().max(4) / 4));
        if let Some(old) =
            record.get(one..one + 4).map(|word| u32::from_le_bytes(word.try_into().expect("it has 4 bytes")))
        {
            match random.pick(&[
                None,
                None,
                Some(0),
                Some(old.wrapping_add(1)),
                Some(old.wrapping_sub(1)),
                Some(u32::MAX),
                Some(1 << 20),
            ]) {
                Some(new) => record[one..one + 4].copy_from_slice(&new.to_le_bytes()),
                None => (0..4).for_each(|byte| record.swap(one + byte, other + byte)),
            }
        }
        let (mut forged, mut sum) = (file[..16].to_vec(), flate2::Crc::new());
        sum.update(&forged);
        for record in records {
            sum.update(&record);
            forged.extend(record.into_iter().chain(sum.sum().to_le_bytes()));
        }
        case((class, seed), || {
            let (context, mut solver) = (target.context(), target.solver(&a)?);
            if let Ok(analysis) = Analysis::load(context, &context.upload(&a)?, &forged[..]) {
                check_recovers(&mut target.solver_with(&a, Options::new().analysis(&analysis))?, Operation::Plain, &a)?;
            }
            match solver.load_factors(&forged[..]) {
                Ok(()) => {
                    if solver.inverse(Places::Diagonal).is_ok() {
                        check_inverse(&mut solver, &a)?;
                    }
                }
                refused => assert_says(refused, ""),
            }
            check_recovers(&mut solver, Operation::Plain, &a)
        })?;
    }
    Ok(())
}

struct FullDisk;

impl Write for FullDisk {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        Err(io::ErrorKind::StorageFull.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn failed_saves(target: &Target) -> Outcome {
    let (folder, mut solver) = (tempfile::tempdir()?, target.solver(&parse::<f64>("2 1; 1 2"))?);
    let path = folder.path().join("factors");
    assert_refused!(solver.save_factors(FullDisk), Error::Io(_));
    solver.save_factors_to_file(&path)?;
    let old = std::fs::read(&path)?;
    assert_refused!(solver.refactor(&[1.0, 1.0, 1.0, f64::NAN]), Error::NotFinite { .. });
    assert_refused!(solver.save_factors_to_file(&path), Error::NotFinite { .. });
    assert_eq!((std::fs::read(&path)?, std::fs::read_dir(&folder)?.count()), (old, 1));
    Ok(())
}
