//! Dense arguments: their number of columns, their strides, and whether they are on the host or the device.

use sparsefront::{Device, SparseContext};

use crate::fronts::wide;
use crate::harness::heap::ALLOCATIONS;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: column_counts, strided_columns, long_transfers, buffers);
    suite.on_gpu("f64::host_values_of_any_memory", &[], values_of_any_memory);
    suite.on_gpu("f64::host_values_of_any_length", &[], values_of_any_length);
    suite.on_devices("f64::bad_views", &[], bad_views);
    suite.on_gpu("f64::buffer_of_another_device", &[], buffer_of_another_device);
}

/// The columns `stride` apart, with NaN between them, which would spread if it were read.
fn spread<T: Element>(packed: &[T], rows: usize, stride: usize) -> Vec<T> {
    let gap = vec![real(f64::NAN); stride - rows];
    packed.chunks(rows).collect::<Vec<_>>().join(&gap[..])
}

/// The inverse of [`spread`], which checks that the gaps are untouched.
fn packed<T: Element>(array: &[T], rows: usize, stride: usize) -> Vec<T> {
    let packed: Vec<T> = array.chunks(stride).flat_map(|column| &column[..rows]).copied().collect();
    assert!(bits(array) == bits(&spread(&packed, rows, stride)), "a gap between columns was written");
    packed
}

fn column_counts<T: Element>(target: &Target) -> Outcome {
    // The matrix has both small and large fronts, since each kind has its own triangular solve.
    let a = definite::<T>(&patterns::grid(6, 2).beside(patterns::dense(100)), 1);
    let mut solver = target.solver_with(&a, wide(Options::new()))?;
    for cols in [1, 3, 2, 9, 8, 33, 1, 70, 32, 17, 2] {
        case(cols, || check_solves(&mut solver, &a, cols))?;
    }
    assert_eq!(solver.solve(Columns::new(&reals::<T>(&[]), a.rows, 0))?, []);
    assert_eq!(solver.report().factorizations, 1);
    Ok(())
}

fn strided_columns<T: Element>(target: &Target) -> Outcome {
    let a = definite::<T>(&patterns::grid(5, 2), 2);
    let (n, mut solver) = (a.rows, target.solver(&a)?);
    for cols in [2, 5, 35] {
        let known = known_solution(&a, cols);
        let (b, blank) = (spread(&known.1, n, n + 3), spread(&vec![real::<T>(f64::NAN); n * cols], n, n + 6));
        let b_buffer = target.context().buffer(&b)?;
        for b in [Columns::new(&b, n, cols), Columns::new(&b_buffer, n, cols)] {
            let (mut x, mut x_buffer) = (blank.clone(), target.context().buffer(&blank)?);
            solver.solve_into(b.with_stride(n + 3), ColumnsMut::new(&mut x, n, cols).with_stride(n + 6))?;
            assert_solved(&solver, &a, &packed(&x, n, n + 6), &known);
            solver.solve_into(b.with_stride(n + 3), ColumnsMut::new(&mut x_buffer, n, cols).with_stride(n + 6))?;
            assert_solved(&solver, &a, &packed(&x_buffer.to_vec()?, n, n + 6), &known);
        }
    }
    Ok(())
}

/// Host arrays reach a GPU in chunks, on several threads. Here b, x and the values each take several, which end mid-column.
fn long_transfers<T: Element>(target: &Target) -> Outcome {
    const COLS: usize = 31;
    let mut graph = patterns::Graph::default();
    while graph.size * COLS * size_of::<T>() < 9 << 18 {
        graph.clique(COLS);
    }
    let a = whole(&definite::<T>(&graph, 3));
    let (n, known) = (a.rows, known_solution(&a, COLS));
    let mut solver = target.solver(&mapped(&a, |_, _, _| Complex64::ZERO))?;
    solver.refactor(&a.values)?;
    let (b, mut x) = (spread(&known.1, n, n + 1), spread(&known.1, n, n + 2));
    solver.solve_into(
        Columns::new(&b, n, COLS).with_stride(n + 1),
        ColumnsMut::new(&mut x, n, COLS).with_stride(n + 2),
    )?;
    assert_solved(&solver, &a, &packed(&x, n, n + 2), &known);
    Ok(())
}

/// These arrays are longer than the ring of pinned memory that they pass through, unless they are pinned
/// themselves. Duplicates make the values long while the matrix stays small.
fn values_of_any_memory(target: &Target) -> Outcome {
    const LEN: usize = 1_200_000;
    let (mut a, context) = (Triplets::new(4, 4), target.builder().threads(3).build()?);
    (0..LEN).for_each(|k| a.push(k % 4, k % 4, (k % 1000) as f64));
    let sums: Vec<f64> = (0..4).map(|row| a.values[row..].iter().step_by(4).sum()).collect();
    let mut solver = Solver::new(&context, &context.upload(&a)?)?;
    solver.factorize()?;
    let mut pinned = context.buffer(&a.values)?;
    pinned.pin()?;
    for (values, is_pinned) in [(&a.values[..], false), (pinned.as_slice()?, true)] {
        solver.refactor(&vec![1.0; LEN])?;
        let (allocations, before) = (ALLOCATIONS.get(), context.counters());
        solver.refactor(values)?;
        assert_eq!((ALLOCATIONS.get(), context.counters().since(before).uploads == 1), (allocations, is_pinned));
        assert_close(&solver.solve(&sums)?, &[1.0; 4]);
    }
    for len in [LEN / 4 + 1, 2 * LEN + 3] {
        let values = Random(1).vector::<f64>(len);
        let mut buffer = context.buffer(&values)?;
        buffer.device_address_mut()?;
        assert!(buffer.as_slice()? == values);
    }
    Ok(())
}

/// The ring of pinned memory is as long as the values, up to 8 MiB. These lengths lie on both sides of those at which it
/// gets a second chunk, threads, its most chunks, and its full size.
fn values_of_any_length(target: &Target) -> Outcome {
    const RUN: usize = 4000;
    let context = target.builder().threads(3).build()?;
    for len in [1 << 15, 1 << 17, 1 << 18, 1 << 20].into_iter().flat_map(|len| [len - 1, len, len + 1]) {
        // Each row sums a run of neighbouring values, so a piece in the wrong place changes the matrix.
        let rows = usize::div_ceil(len, RUN);
        let mut a = Triplets::new(rows, rows);
        (0..len).for_each(|k| a.push(k / RUN, k / RUN, 1.0));
        let mut solver = Solver::new(&context, &context.upload(&a)?)?;
        solver.factorize()?;
        let values: Vec<f64> = (0..len).map(|k| (k + 1) as f64).collect();
        let sums: Vec<f64> = values.chunks(RUN).map(|run| run.iter().sum()).collect();
        solver.refactor(&values)?;
        assert_close(&solver.solve(&sums)?, &vec![1.0; rows]);
    }
    Ok(())
}

fn buffers<T: Element>(target: &Target) -> Outcome {
    for len in [0, 1, 300_000] {
        let (old, new) = (Random(1).vector::<T>(len), Random(2).vector(len));
        let mut buffer = target.context().buffer(&old)?;
        assert_eq!((buffer.len(), buffer.is_empty()), (len, len == 0));
        assert_eq!(buffer.device_address()?.is_some(), target.device != Device::Cpu);
        assert_refused!(buffer.write(&reals(&[1.0, 2.0])), Error::Length { expected, found: 2, .. } if expected == len);
        assert!(buffer.to_vec()? == old);
        buffer.write(&new)?;
        assert!(buffer.to_vec()? == new);
    }
    Ok(())
}

fn bad_views(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<f64>("2 1; 1 3"))?;
    let b = [1.0; 4];
    assert_bad_input(solver.solve(&b), "rows of the right-hand side: expected 2, found 4");
    assert_bad_input(solver.solve(Columns::new(&b, 2, 3)), "takes 6 elements, but its array has 4");
    assert_bad_input(solver.solve(Columns::new(&b, 2, 1)), "takes 2 elements, but its array has 4");
    assert_bad_input(solver.solve(Columns::new(&b, 2, usize::MAX)), "but its array has 4");
    assert_bad_input(solver.refactor(Columns::new(&b, 1, 2).with_stride(3)), "in the view: expected 4, found 2");
    let b = Columns::new(&b, 2, 2);
    assert_bad_input(solver.solve(b.with_stride(1)), "a stride of 1, less than its 2 rows");
    assert_bad_input(solver.solve(b.with_stride(3)), "takes 5 elements");
    assert_bad_input(solver.solve(b.with_stride(usize::MAX)), "but its array has 4");
    assert_bad_input(solver.solve_into(b, &mut [0.0; 4]), "rows of the solution: expected 2, found 4");
    assert_bad_input(solver.solve_into(b, &mut [0.0; 2]), "columns of the solution: expected 2, found 1");
    let mut short = target.context().buffer(&[0.0; 3])?;
    assert_bad_input(solver.solve_into(b, ColumnsMut::new(&mut short, 2, 2)), "the solution is 2 by 2");
    check_gives(&mut solver, &[4.0, 7.0], &[1.0, 2.0])
}

fn buffer_of_another_device(target: &Target) -> Outcome {
    let mut buffer = target.context().buffer(&[4.0])?;
    for device in [Device::Cpu, Device::Auto] {
        let context = SparseContext::builder().device(device).build()?;
        let mut solver = Solver::new(&context, &context.upload(&parse::<f64>("4"))?)?;
        solver.solve_into(&[64.0], &mut buffer)?;
        buffer.device_address_mut()?;
        assert_eq!(solver.solve(&buffer)?, [4.0]);
        solver.refactor(&buffer)?;
        check_gives(&mut solver, &[2.0], &[0.125])?;
    }
    Ok(())
}
