//! Schur complements, against dense elimination.

use nalgebra::DMatrix;
use sparsefront::testing::tuned;
use sparsefront::{Complex32, Schur, model};

use crate::fronts::all_tiled;
use crate::mixed::springs;
use crate::recovery::{natural, singular_tile};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    for class in Class::all::<f64>() {
        let name = format!("f64::every_kernel_schur::{}", class.name());
        suite.on_devices(&name, &[], move |target| agrees::<f64>(target, class));
    }
    for class in Class::all::<Complex32>() {
        let name = format!("c32::every_kernel_schur::{}", class.name());
        suite.on_devices(&name, &[], move |target| agrees::<Complex32>(target, class));
    }
    suite.on_devices("f64::schur_of_any_set", &[], any_set);
    suite.on_devices("f64::schur_of_large_fronts", &[], large_fronts);
    suite.on_devices("f64::schur_of_meshes", &[], meshes);
    suite.on_devices("f64::schur_of_a_perturbed_interior", &[], perturbed_interior);
    suite.on_devices("f64::schur_may_be_singular", &[], may_be_singular);
    suite.on_devices("f64::schur_refuses_a_singular_interior", &[], singular_interior);
    suite.on_devices("f64::schur_falls_back_to_solves", &[], falls_back);
    suite.on_devices("f64::schur_unchecked_sees_unequal_couplings", &[], unequal_couplings);
    suite.on_devices("f64::schur_takes_buffers", &[], takes_buffers);
    suite.on_devices("f64::schur_refuses_bad_input", &[], bad_input);
}

fn schur<T: Element>(
    target: &Target,
    a: &Triplets<T>,
    chosen: &[usize],
    options: Options,
) -> sparsefront::Result<Schur<T>> {
    Schur::with_options(target.context(), &target.context().upload(a)?, chosen, options)
}

pub fn reference(a: Dense, chosen: &[usize]) -> DMatrix<Complex64> {
    let inner: Vec<_> = (0..a.0.nrows()).filter(|k| !chosen.contains(k)).collect();
    let block =
        |rows: &[usize], cols: &[usize]| DMatrix::from_fn(rows.len(), cols.len(), |i, j| a.0[(rows[i], cols[j])]);
    if inner.is_empty() {
        return block(chosen, chosen);
    }
    block(chosen, chosen) - block(chosen, &inner) * block(&inner, &inner).lu().solve(&block(&inner, chosen)).unwrap()
}

/// Checks the complement S, `condense` and `expand`. Falling back to solves would hide a wrong kernel, so it must
/// happen only if `by_solves` says so.
#[track_caller]
fn check<T: Element>(schur: &mut Schur<T>, a: &Triplets<T>, chosen: &[usize], by_solves: bool) -> Outcome {
    let (s, (x, b)) = (reference(Dense::new(a), chosen), known_solution(a, 2));
    assert_within(&widened(schur.complement()?), s.as_slice(), tolerance::<T>());
    assert_eq!(schur.took_solves(), by_solves, "{:?}", schur.report());
    let known: Vec<T> = x.chunks(a.rows).flat_map(|x| chosen.iter().map(|&k| x[k])).collect();
    let (b, g) = (Columns::new(&b, a.rows, 2), s * DMatrix::from_vec(chosen.len(), 2, widened(&known)));
    assert_within(&widened(&schur.condense(b)?), g.as_slice(), tolerance::<T>());
    assert_close(&schur.expand(b, Columns::new(&known, chosen.len(), 2))?, &x);
    Ok(())
}

/// A matrix of the class with `count` more unknowns, shuffled, and the indices of those. They are only weakly coupled,
/// so the interior keeps a good pivot in every row.
fn bordered<T: Element>(
    class: Class,
    graph: &patterns::Graph,
    count: usize,
    hollow: bool,
    seed: u64,
) -> (Triplets<T>, Vec<usize>) {
    let mut a = if hollow { class.hollow::<T>(graph, seed) } else { class.matrix::<T>(graph, seed) };
    let (mut places, mut random, size) = (Random(3), Random(seed), graph.size + count);
    (a.rows, a.cols) = (size, size);
    for row in graph.size..size {
        a.push(row, row, real(random.between(-1.0, 1.0)));
        for col in [places.below(graph.size), places.below(graph.size), places.below(row)] {
            a.push(row, col, random.element());
            if class == Class::General {
                a.push(places.below(graph.size), row, random.element());
            }
        }
    }
    let renumbered = places.permutation(size);
    a.row_indices.iter_mut().chain(&mut a.col_indices).for_each(|index| *index = renumbered[*index as usize] as _);
    (a, renumbered[graph.size..].to_vec())
}

fn agrees<T: Element>(target: &Target, class: Class) -> Outcome {
    let graph = patterns::grid(target.size(5, 12), 2);
    for hollow in [false, true] {
        let [(first, chosen), (a, _)] = [1, 2].map(|seed| bordered::<T>(class, &graph, 7, hollow, seed));
        let mut schur = schur(target, &first, &chosen, Options::new())?;
        check(&mut schur, &first, &chosen, false)?;
        schur.refactor(&a.values)?;
        check(&mut schur, &a, &chosen, false)?;
        assert_eq!((schur.report().method, schur.report().device), (class.method(), target.device));
        assert_eq!(schur.report().refinement_steps, 0);
    }
    Ok(())
}

/// The chosen unknowns come in no order, cut a chain into many pieces, and leave some pieces untouched.
fn any_set(target: &Target) -> Outcome {
    let a = definite::<f64>(&patterns::chain(30).beside(patterns::grid(3, 2)).beside(patterns::diagonal(2)), 1);
    for (k, count) in [0, 1, 2, 14, 40, 41].into_iter().enumerate() {
        let chosen = &Random(k as u64).permutation(a.rows)[..count];
        let ordering = [Ordering::NestedDissection, Ordering::Natural, Ordering::MinimumDegree][k % 3].clone();
        case(count, || check(&mut schur(target, &a, chosen, Options::new().ordering(ordering))?, &a, chosen, false))?;
    }
    let mut empty = schur(target, &parse::<f64>(""), &[], Options::new())?;
    assert!(empty.complement()?.is_empty() && empty.condense(&[])?.is_empty() && empty.expand(&[], &[])?.is_empty());
    Ok(())
}

/// On a real device the blocks below the border come in strips.
fn large_fronts(target: &Target) -> Outcome {
    let count = if target.name() == "cuda" { 600 } else { 70 };
    for class in Class::all::<f64>() {
        let (a, chosen) = bordered::<f64>(class, &patterns::dense(70), count, false, 1);
        case(class, || {
            check(&mut schur(target, &a, &chosen, tuned(class.options(), all_tiled()))?, &a, &chosen, false)
        })?;
    }
    Ok(())
}

/// The chosen unknowns are scattered over a mesh too large for a dense reference, so S is judged by S x_B = g.
fn meshes(target: &Target) -> Outcome {
    let side = if target.name() == "cuda" { 20 } else { target.size(3, 8) };
    for family in ["elasticity", "stokes", "convection"] {
        let a: Triplets<f64> = model::generate(&format!("{family}-{side}"))?.into_triplets()?;
        let (chosen, (x, b)) = (&Random(1).permutation(a.rows / 2)[..side * side / 2], known_solution(&a, 1));
        let (mut schur, known) =
            (schur(target, &a, chosen, Options::new())?, chosen.iter().map(|&k| x[k]).collect::<Vec<_>>());
        let g = DMatrix::from_column_slice(known.len(), known.len(), schur.complement()?)
            * DMatrix::from_column_slice(known.len(), 1, &known);
        // A saddle point that has lost velocities may need a perturbed pivot.
        let perturbed = family == "stokes" && schur.report().rungs.perturbation;
        assert!(perturbed || !schur.took_solves(), "{family}: {:?}", schur.report());
        assert_within(&widened(&schur.condense(&b)?), &widened(g.as_slice()), 1e-10);
        assert_within(&widened(&schur.expand(&b, &known)?), &widened(&x), 1e-8);
    }
    Ok(())
}

/// Perturbed factors are those of another interior and give a wrong complement, so it must come from checked solves.
fn perturbed_interior(target: &Target) -> Outcome {
    for class in Class::pivoted::<f64>() {
        let mut a = whole(&singular_tile::<f64>(class, &[0.5, 0.25]));
        let last = a.rows;
        (a.rows, a.cols) = (last + 1, last + 1);
        for (k, value) in Random(1).vector(last).into_iter().enumerate() {
            a.push(last, k, value);
            a.push(k, last, value);
        }
        let mut schur = schur(target, &a, &[last], natural(class))?;
        case(class, || check(&mut schur, &a, &[last], true))?;
        assert!(schur.report().rungs.perturbation);
    }
    Ok(())
}

fn may_be_singular(target: &Target) -> Outcome {
    let (a, edge) = (springs(5, 0.0, 1), [0, 1, 2, 3, 4]);
    let mut schur = schur(target, &a, &edge, cholesky())?;
    check(&mut schur, &a, &edge, false)?;
    for column in schur.complement()?.chunks(5) {
        assert_abs_diff_eq!(column.iter().sum::<f64>(), 0.0, epsilon = 1e-13);
    }
    Ok(())
}

fn singular_interior(target: &Target) -> Outcome {
    let mut floating = springs(3, 0.0, 1);
    (floating.rows, floating.cols) = (10, 10);
    [(9, 9, 1.0), (9, 0, 1.0), (0, 9, 1.0), (9, 1, -1.0), (1, 9, -1.0)]
        .into_iter()
        .for_each(|(i, j, v)| floating.push(i, j, v));
    for a in [parse::<f64>(". 1; 1 1"), parse("0 1; 1 1"), parse("1 1 1; 1 1 .; 1 . 1"), floating] {
        for options in [Options::new(), cholesky(), Class::General.options()] {
            let mut schur = schur(target, &a, &[a.rows - 1], options)?;
            assert_refused!(schur.complement(), Error::Interior { .. });
            let error = schur.condense(&vec![1.0; a.rows]).unwrap_err().to_string();
            assert!(error.contains("interior") && error.contains("singular"), "{error}");
        }
    }
    let mut schur = schur(target, &parse::<f64>("0 1; 1 1"), &[1], Options::new())?;
    assert_refused!(schur.complement(), Error::Interior { .. });
    schur.refactor(&[2.0, 1.0, 1.0, 1.0])?;
    assert_close(schur.complement()?, &[0.5]);
    Ok(())
}

/// Cholesky's factors hold one triangle of the couplings, so they miss an asymmetry there, even in a small column.
fn falls_back(target: &Target) -> Outcome {
    let (a, chosen) = bordered::<f64>(Class::Definite, &patterns::grid(4, 2), 34, false, 1);
    let a = mapped(&whole(&a), |_, col, value| if col == chosen[33] { value * 1.000001 } else { value });
    check(&mut schur(target, &a, &chosen, cholesky())?, &a, &chosen, true)?;
    check(&mut schur(target, &a, &chosen, Options::new())?, &a, &chosen, false)?;

    let a = parse::<f64>("2 1 3e-30; 1 1 .; 1e-30 . 1e-60");
    let mut schur = schur(target, &a, &[1, 2], cholesky())?;
    let scaled: Vec<f64> =
        schur.complement()?.iter().zip([1.0, 1e30, 1e30, 1e60]).map(|(s, scale)| s * scale).collect();
    assert_close(&scaled, &[0.5, -0.5, -1.5, -0.5]);
    Ok(())
}

fn takes_buffers(target: &Target) -> Outcome {
    let (context, a) = (target.context(), parse::<f64>("2 2 4; 2 5 1; 4 1 9"));
    let mut schur = schur(target, &mapped(&a, |_, _, _| Complex64::ZERO), &[2, 1], Options::new())?;
    schur.refactor(&context.buffer(&a.values)?)?;
    let (b, known) = (context.buffer(&[18.0, 15.0, 33.0])?, context.buffer(&[3.0, 2.0])?);
    let (mut s, mut g, mut x) = (context.buffer(&[7.0; 5])?, context.zeros(2), context.zeros(3));
    schur.complement_into(ColumnsMut::new(&mut s, 2, 2).with_stride(3))?;
    schur.condense_into(&b, &mut g)?;
    schur.expand_into(&b, &known, &mut x)?;
    assert_close(&[s.to_vec()?, g.to_vec()?, x.to_vec()?].concat(), &[1., -3., 7., -3., 3., -3., -3., 1., 2., 3.]);
    assert_bad_input(schur.complement_into(&mut s), "2 by 2");
    Ok(schur.complement_into(&mut [0.0; 4])?)
}

fn bad_input(target: &Target) -> Outcome {
    let a = parse::<f64>("4 1; 1 3");
    assert_bad_input(schur(target, &a, &[1, 0, 1], Options::new()), "chosen twice");
    assert_bad_input(schur(target, &a, &[2], Options::new()), "only 2");
    assert_bad_input(schur(target, &Triplets::<f64>::new(2, 3), &[0], Options::new()), "square");
    assert_bad_input(schur(target, &a, &[1], Options::new().analysis(&target.solver(&a)?.analyse()?)), "analysis");
    let mut schur = schur(target, &a, &[1], Options::new())?;
    assert_bad_input(schur.refactor(&[1.0]), "number of values");
    assert_bad_input(schur.condense(&[1.0]), "needs 2");
    assert_bad_input(schur.expand(&[1.0, 1.0], &[1.0, 1.0]), "needs 1");
    assert_refused!(schur.condense(&[1.0, f64::NAN]), Error::NotFinite { row: 1, .. });
    assert_refused!(schur.expand(&[1.0, 1.0], &[f64::INFINITY]), Error::NotFinite { row: 0, .. });
    assert_refused!(schur.refactor(&[4.0, 1.0, 1.0, f64::NAN]), Error::NotFinite { row: 1, col: 1, .. });
    assert_refused!(schur.complement(), Error::NotFinite { .. });
    schur.refactor(&[1.0, 1e200, 1e200, 1.0])?;
    assert_refused!(schur.complement(), Error::OutOfRange { col: 0 });
    Ok(())
}

fn unequal_couplings(target: &Target) -> Outcome {
    let mut schur = schur(target, &parse::<f64>("4 1; 1 3"), &[1], Options::new().check(false))?;
    assert_close(schur.complement()?, &[2.75]);
    schur.refactor(&[4.0, 2.0, -8.0, 3.0])?;
    assert_close(schur.complement()?, &[7.0]);
    Ok(())
}
