//! One right-hand side through a wide panel, with look-ahead.
//!
//! The triangles on the diagonal are a chain that only one thread can follow. So the panel goes in blocks of columns, and
//! while one thread solves with the triangle of one block, the others multiply by the rectangle under a neighbouring block.

use std::ops::Range;

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::dense::{Workers, subtract};
use super::triangular_solve::Panel;
use crate::cpu::kernels::Operand;
use crate::numeric::Element;
use crate::order::join_if;
use crate::symbolic::TILE;

/// The columns of a block. On 16 Xeon cores, half and twice as many were no faster.
const BLOCK: usize = 2 * TILE;

/// Whether look-ahead serves right-hand sides of this shape. With two blocks, little could run beside the chain.
pub fn suits((pivots, columns): (usize, usize)) -> bool {
    columns == 1 && pivots > 2 * BLOCK
}

/// x₁ = L₁₁ \ x₁, and x₂ −= L₂₁ x₁.
pub fn forward<T: Element>(panel: Panel<'_, T>, mut x1: MatMut<'_, T>, mut x2: MatMut<'_, T>, workers: Workers<'_>) {
    let ((rows, pivots), alone, parallel) = (panel.left.shape(), Workers { pieces: 1, ..workers }, workers.pieces > 1);
    panel.columns(0..BLOCK).square().forward_square(x1.rb_mut().subrows_mut(0, BLOCK), alone);
    for (block, next) in blocks(pivots) {
        let (solved, later) = x1.rb_mut().split_at_row_mut(block.end);
        let (mut x_next, x_rest) = later.split_at_row_mut(next.len());
        let solved = Operand::from(solved.rb().subrows(block.start, block.len()));
        let under = |rows: Range<usize>| Operand::from(panel.left.get(rows, block.clone()));
        let chain = || {
            if !next.is_empty() {
                subtract(x_next.rb_mut(), under(next.clone()), solved, alone);
                panel.columns(next.clone()).square().forward_square(x_next, alone);
            }
        };
        let later_pivots = || subtract(x_rest, under(next.end..pivots), solved, workers);
        let update_rows = || subtract(x2.rb_mut(), under(pivots..rows), solved, workers);
        join_if(parallel, chain, || join_if(parallel, later_pivots, update_rows));
    }
}

/// x₁ = R₁₁ᴴ \ (x₁ − R₂₁ᴴ x₂).
pub fn backward<T: Element>(panel: Panel<'_, T>, mut x1: MatMut<'_, T>, x2: Operand<'_, T>, workers: Workers<'_>) {
    let ((rows, pivots), alone) = (panel.left.shape(), Workers { pieces: 1, ..workers });
    // Until it is solved, each row is kept multiplied by its sign.
    panel.apply_signs(x1.rb_mut());
    subtract(x1.rb_mut(), panel.right.block(pivots..rows, 0..pivots).adjoint(), x2, workers);
    // When its turn comes, a block lacks only the terms of the next one, which has just been solved.
    for (block, next) in blocks(pivots).rev() {
        let previous = block.start.saturating_sub(BLOCK)..block.start;
        let (unsolved, solved) = x1.rb_mut().split_at_row_mut(block.end);
        let (x_previous, mut x_block) = unsolved.split_at_row_mut(previous.start).1.split_at_row_mut(previous.len());
        let chain = || {
            let near = panel.right.block(next.clone(), block.clone()).adjoint();
            subtract(x_block.rb_mut(), near, solved.rb().subrows(0, next.len()).into(), alone);
            let triangle = panel.columns(block.clone()).square();
            triangle.apply_signs(x_block.rb_mut());
            triangle.backward_square(x_block, alone);
        };
        let far = panel.right.block(block.end..pivots, previous).adjoint();
        join_if(workers.pieces > 1, chain, || subtract(x_previous, far, solved.rb().into(), workers));
    }
}

/// The columns of each block and of the next one, which is empty after the last.
fn blocks(pivots: usize) -> impl DoubleEndedIterator<Item = (Range<usize>, Range<usize>)> {
    let block = move |start: usize| pivots.min(start)..pivots.min(start + BLOCK);
    (0..pivots).step_by(BLOCK).map(move |start| (block(start), block(start + BLOCK)))
}
