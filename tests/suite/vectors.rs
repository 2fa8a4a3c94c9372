//! Vector operations and sparse products, with scalars on the host and on the device.

use sparsefront::{Buffer, Device, DeviceScalar, Krylov, MatrixView, Scalar, SparseContext};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: every_kernel_of_vectors);
    suite.on_devices("f64::norm_has_the_whole_range", &[], norm_range);
    suite.on_devices("f64::product_edges", &[], product_edges);
    suite.on_devices("f64::set_values_leaves_solvers_alone", &[], set_values_leaves_solvers_alone);
    suite.on_gpu("f64::conjugate_gradient_step_never_waits", &[], step_never_waits);
}

/// A scalar that only the device holds.
fn computed<T: Element>(context: &SparseContext, value: T) -> Outcome<DeviceScalar<T>> {
    let mut scalar = context.scalar();
    context.negate(-value, &mut scalar)?;
    Ok(scalar)
}

fn every_kernel_of_vectors<T: Element>(target: &Target) -> Outcome {
    let large = if target.device == Device::Cpu { 5000 } else { target.size(700, 300_000) };
    [0, 1, large].into_iter().try_for_each(|len| case(len, || operations::<T>(target.context(), len)))?;
    products::<T>(target.context(), large.min(5000))?;

    // Only FGMRES uses the kernel that scales a vector by weights.
    let (context, entries) = (target.context(), parse::<T>("3 1; 1 2"));
    let (a, b, mut x) = (context.upload(&entries)?, context.buffer(&reals(&[5.0, 5.0]))?, context.zeros(2));
    Krylov::fgmres(2).solve(&a, &mut target.solver(&parse::<T>("1 .; . 4"))?, &b, &mut x)?;
    assert_close(x.as_slice()?, &reals(&[1.0, 2.0]));
    Ok(())
}

fn operations<T: Element>(context: &SparseContext, len: usize) -> Outcome {
    let mut random = Random(len as u64);
    let (u, v, alpha): (Vec<T>, Vec<T>, T) = (random.vector(len), random.vector(len), random.element());
    let (x, mut result, on_device) = (context.buffer(&u)?, context.scalar(), computed(context, alpha)?);
    let assert_is = |found: T, expected: Complex64| {
        let limit = tolerance::<T>() * expected.norm();
        assert_abs_diff_eq!(ByModulus(found.to_complex()), ByModulus(expected), epsilon = limit);
    };
    context.dot(&x, &context.buffer(&v)?, &mut result)?;
    assert_is(result.get()?, widened(&u).iter().zip(widened(&v)).map(|(u, v)| u.conj() * v).sum());
    context.norm(&x, &mut result)?;
    assert_is(result.get()?, widened(&u).iter().map(Complex64::norm_sqr).sum::<f64>().sqrt().into());

    for scalar in [Scalar::from(&on_device), alpha.into()] {
        let mut y = context.buffer(&v)?;
        context.axpy(scalar, &x, &mut y)?;
        context.scale(scalar, &mut y)?;
        let expected: Vec<T> = u.iter().zip(&v).map(|(&u, &v)| alpha * (alpha * u + v)).collect();
        assert_close(y.as_slice()?, &expected);
        for top in [Complex64::new(3.0, -1.0), Complex64::new(1.0, 7.0)].map(T::from_complex) {
            context.divide(top, scalar, &mut result)?;
            assert_is(result.get()?, top.to_complex() / alpha.to_complex());
            context.divide(scalar, top, &mut result)?;
            assert_is(result.get()?, alpha.to_complex() / top.to_complex());
        }
    }
    assert_eq!(on_device.get()?, alpha);
    assert_refused!(context.axpy(alpha, &x, &mut context.zeros(len + 1)), Error::Length { .. });
    assert_refused!(context.dot(&x, &context.zeros(len + 1), &mut result), Error::Length { .. });
    Ok(())
}

/// A rectangle with duplicates and a long row, a single row, and a triangle, each before and after new values.
fn products<T: Element>(context: &SparseContext, rows: usize) -> Outcome {
    let (mut wide, mut random) = (Triplets::new(rows, 90), Random(3));
    (0..2 * rows).for_each(|k| wide.push(random.below(rows) * (k % 2), random.below(90), random.element()));
    let mut one_row = Triplets::new(1, 301);
    (0..301).for_each(|col| one_row.push(0, col, random.element()));
    for mut entries in [wide, one_row, definite::<T>(&patterns::grid(5, 2), 1)] {
        let mut a = context.upload(&entries)?;
        for (round, cols) in [1, 3, 1, 6].into_iter().enumerate() {
            if round > 1 {
                entries.values = random.vector(entries.values.len());
                let values = context.buffer(&entries.values)?;
                a.set_values(if round == 2 { Columns::from(&values) } else { (&entries.values).into() })?;
            }
            for (operation, kinds) in OPERATIONS.into_iter().zip(round..) {
                let operated = operated(&entries, operation);
                let (m, n, [alpha, beta]) = (operated.rows, operated.cols, [(); 2].map(|()| random.element::<T>()));
                let (u, v): (Vec<T>, Vec<T>) = (random.vector((n + 1) * cols), random.vector((m + 2) * cols));
                let (x, scalars) = (context.buffer(&u)?, [computed(context, alpha)?, computed(context, beta)?]);
                let run = || -> Outcome<Vec<T>> {
                    let mut y = context.buffer(&v)?;
                    let pick =
                        |k: usize, value| if kinds >> k & 1 == 1 { (&scalars[k]).into() } else { Scalar::Host(value) };
                    let (from, to) = (Columns::new(&x, n, cols), ColumnsMut::new(&mut y, m, cols).with_stride(m + 2));
                    context.multiply(pick(0, alpha), &a, operation, from.with_stride(n + 1), pick(1, beta), to)?;
                    Ok(y.to_vec()?)
                };
                let mut expected = v.clone();
                for (u, expected) in u.chunks(n + 1).zip(expected.chunks_mut(m + 2)) {
                    expected.iter_mut().zip(product(&operated, &u[..n])).for_each(|(y, p)| *y = alpha * p + beta * *y);
                }
                let found = run()?;
                assert_close(&found, &expected);
                assert!(bits(&run()?) == bits(&found), "another run differs");
            }
        }
    }
    Ok(())
}

fn norm_range(target: &Target) -> Outcome {
    let (context, mut result) = (target.context(), target.context().scalar());
    let mut norm =
        |x: &[f64]| context.buffer(x).and_then(|x| context.norm(&x, &mut result)).and_then(|()| result.get());
    // The norm keeps separate sums for small, medium and large entries. Two of these exponents split the entries
    // between two sums.
    for exponent in [-1070, -600, -482, 0, 478, 600, 1020] {
        let unit = 2f64.powi(exponent / 2) * 2f64.powi(exponent / 2);
        let found = norm(&[3.0 * unit, 0.0, -4.0 * unit, 12.0 * unit])? / unit;
        assert!(abs_diff_eq!(found, 13.0, epsilon = 1e-14), "{found} at the exponent {exponent}");
    }
    assert!(norm(&[f64::INFINITY, f64::NAN])?.is_nan());
    assert_eq!(norm(&[1.0, f64::NEG_INFINITY])?, f64::INFINITY);
    Ok(())
}

fn product_edges(target: &Target) -> Outcome {
    let context = target.context();
    let a = context.upload(MatrixView::csr(2, 3, &[0, 2, 3], &[0, 1, 2], &[1.0, 2.0, 3.0]))?;
    let empty = context.upload(&Triplets::<f64>::new(2, 0))?;
    let (zero, plain) = (computed(context, 0.0)?, Operation::Plain);
    for (beta, cols) in [(Scalar::Host(0.0), 1), (Scalar::Host(0.0), 2), ((&zero).into(), 1), ((&zero).into(), 2)] {
        let (x, mut y) = (vec![1.0; 3 * cols], vec![f64::NAN; 2 * cols]);
        context.multiply(2.0, &a, plain, Columns::new(&x, 3, cols), beta, ColumnsMut::new(&mut y, 2, cols))?;
        assert_eq!(y, vec![6.0; 2 * cols]);
    }
    let mut y = context.buffer(&[1.0, 2.0])?;
    context.multiply(5.0, &empty, plain, &[], 3.0, &mut y)?;
    context.multiply(5.0, &empty, Operation::Adjoint, &y, 3.0, &mut [])?;
    assert_bad_input(context.multiply(1.0, &a, plain, &[1.0; 2], 0.0, &mut y), "length of the vector: expected 3");
    assert_bad_input(context.multiply(1.0, &a, Operation::Transpose, &[1.0; 2], 0.0, &mut y), "rows of the product");
    assert_bad_input(context.multiply(1.0, &a, plain, Columns::new(&[1.0; 2], 3, 1), 0.0, &mut y), "takes 3 elements");
    assert_eq!(y.as_slice()?, [3.0, 6.0]);
    Ok(())
}

fn set_values_leaves_solvers_alone(target: &Target) -> Outcome {
    let context = target.context();
    let mut a = context.upload(&parse::<f64>("3 1; 1 2"))?;
    let (clone, mut factorized, mut waiting) = (a.clone(), Solver::new(context, &a)?, Solver::new(context, &a)?);
    factorized.factorize()?;
    a.set_values(&context.buffer(&[4.0, 0.0, 0.0, 1.0])?)?;
    assert_refused!(a.set_values(&[1.0]), Error::Length { expected: 4, found: 1, .. });
    let mut later = Solver::new(context, &a)?;
    assert_eq!([a.multiply(&[1.0, 2.0])?, clone.multiply(&[1.0, 2.0])?], [[4.0, 2.0], [5.0, 5.0]]);
    a.set_values(&[9.0; 4])?;
    check_gives(&mut factorized, &[5.0, 5.0], &[1.0, 2.0])?;
    check_gives(&mut waiting, &[5.0, 5.0], &[1.0, 2.0])?;
    check_gives(&mut later, &[4.0, 2.0], &[1.0, 2.0])
}

/// Plain conjugate gradients, as a caller would write them.
fn step_never_waits(target: &Target) -> Outcome {
    let (context, entries) = (target.builder().build()?, definite::<f64>(&patterns::grid(target.size(6, 100), 2), 1));
    let (a, (expected, b)) = (context.upload(&entries)?, known_solution(&entries, 1));
    let (mut r, mut p) = (context.buffer(&b)?, context.buffer(&b)?);
    let [mut x, mut q]: [Buffer<f64>; 2] = [(); 2].map(|()| context.zeros(b.len()));
    let [mut rho, mut other, mut step] = [(); 3].map(|()| context.scalar());
    context.dot(&r, &r, &mut rho)?;
    let mut before = context.counters();
    for steps in 0..35 {
        context.multiply(1.0, &a, Operation::Plain, &p, 0.0, &mut q)?;
        context.dot(&p, &q, &mut other)?;
        context.divide(&rho, &other, &mut step)?;
        context.axpy(&step, &p, &mut x)?;
        context.negate(&step, &mut other)?;
        context.axpy(&other, &q, &mut r)?;
        context.dot(&r, &r, &mut other)?;
        context.divide(&other, &rho, &mut step)?;
        std::mem::swap(&mut rho, &mut other);
        context.scale(&step, &mut p)?;
        context.axpy(1.0, &r, &mut p)?;
        if steps == 0 {
            before = context.counters();
        }
    }
    assert_eq!(context.counters(), before);
    assert_close(x.as_slice()?, &expected);
    Ok(())
}
