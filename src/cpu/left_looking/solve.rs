//! Running the steps of a [`Layout`], for one right-hand side or for several side by side.

use std::ops::Range;

use super::layout::{Layout, Step};
use crate::cpu::parallel::{Shared, for_each_range};
use crate::matrix::Index;
use crate::numeric::Element;

impl Layout {
    /// Turns w = (b, 0) into (garbage, −B⁻¹ b) or, if `transposed`, w = (0, b) into (−B⁻ᵀ b, garbage).
    ///
    /// Without a transpose it runs the parts of divided blocks on the current pool's threads.
    pub fn solve<T: Element, const N: usize>(&self, factors: &[T], w: &mut [[T; N]], transposed: bool) {
        let (size, steps) = (self.pivots.len(), self.steps());
        assert!(w.len() == 2 * size && factors.len() == steps.len());
        let w = Shared::new(w);
        let list = |range: Range<Index>| {
            let range = range.start as usize..range.end as usize;
            steps[range.clone()].iter().copied().zip(factors[range].iter().copied())
        };
        if transposed {
            let exchanged = |(step, value): (Step, T)| (Step { target: step.source, source: step.target }, value);
            // SAFETY: a layout's steps stay within twice its size, and no other thread is at work.
            return unsafe { run(list(0..steps.len() as Index).rev().map(exchanged), w) };
        }
        let (mut done, mut long_rows) = (0, self.long_rows.iter().peekable());
        let mut alone = |mut range: Range<Index>| {
            // SAFETY: as for the transpose, since this runs between the parallel loops.
            unsafe {
                while let Some(row) = long_rows.next_if(|row| row.start < range.end) {
                    let within = row.start as usize..row.end as usize;
                    run(list(range.start..row.start), w);
                    sum_row(&steps[within.clone()], &factors[within], w);
                    range.start = row.end;
                }
                run(list(range), w);
            }
        };
        for (block, [forward, backward]) in &self.divided {
            let (parts, top) = (0..forward.len() - 1, block.top());
            // The block's part of z is still zero, and holds each part's sums for the rows of the top meanwhile.
            let sums = |part: usize| size + block.starts[0] as usize + part * top.len();
            alone(done..forward[0]);
            for_each_range(parts.clone(), 1, &|part| {
                let (part, top) = (part.start, top.start);
                let shift = (sums(part) - top as usize) as Index;
                let own = |(step, value): (Step, T)| {
                    let target = step.target + std::hint::select_unpredictable(step.target >= top, shift, 0);
                    (Step { target, ..step }, value)
                };
                // SAFETY: a part's columns of L reach only its own rows and those of the top, which go to its own sums.
                // The division has made sure that those fit the block. Its other steps read only later blocks' unknowns.
                unsafe { run(list(forward[part]..forward[part + 1]).map(own), w) };
            });
            for part in parts.clone() {
                // SAFETY: no other thread is at work, and the two ranges lie in different halves of w.
                let (y, sums) = unsafe { (w.write(top.start as usize, top.len()), w.write(sums(part), top.len())) };
                y.as_flattened_mut()
                    .iter_mut()
                    .zip(sums.as_flattened_mut())
                    .for_each(|(y, sum)| *y += std::mem::take(sum));
            }
            alone(forward[parts.end]..backward[0]);
            // SAFETY: these steps write only their part's rows, and read only those and the top's.
            for_each_range(parts.clone(), 1, &|part| unsafe { run(list(backward[part.start]..backward[part.end]), w) });
            done = backward[parts.end];
        }
        alone(done..steps.len() as Index);
    }
}

/// # Safety
/// Both ends of each step must lie within w. No other thread may use a target, or write to a source.
#[inline]
unsafe fn run<T: Element, const N: usize>(steps: impl Iterator<Item = (Step, T)>, w: Shared<'_, [T; N]>) {
    let w = w.start();
    for (Step { target, source }, value) in steps {
        // SAFETY: the caller vouches for both ends.
        let (known, target) = unsafe { (*w.add(source as usize), &mut *w.add(target as usize)) };
        target.iter_mut().zip(known).for_each(|(target, known)| *target += value * known);
    }
}

/// As [`run`], for steps that share one target. It keeps four sums, whose additions overlap.
unsafe fn sum_row<T: Element, const N: usize>(steps: &[Step], values: &[T], w: Shared<'_, [T; N]>) {
    let (w, mut sums) = (w.start(), [[T::default(); N]; 4]);
    let add = |sum: &mut [T; N], step: &Step, value: T| {
        // SAFETY: the caller vouches for the source.
        sum.iter_mut().zip(unsafe { *w.add(step.source as usize) }).for_each(|(sum, known)| *sum += value * known);
    };
    let ((fours, last_steps), (values, last_values)) = (steps.as_chunks::<4>(), values.as_chunks::<4>());
    for (steps, values) in fours.iter().zip(values) {
        (0..4).for_each(|k| add(&mut sums[k], &steps[k], values[k]));
    }
    last_steps.iter().zip(last_values).for_each(|(step, &value)| add(&mut sums[0], step, value));
    // SAFETY: the caller vouches for the target.
    let target = unsafe { &mut *w.add(steps[0].target as usize) };
    (0..N).for_each(|j| target[j] += (sums[0][j] + sums[1][j]) + (sums[2][j] + sums[3][j]));
}
