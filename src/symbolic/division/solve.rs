//! The tasks of one part's triangular solves.
//!
//! On the way up, each part adds its terms to its own copy of a shared block column's rows, and sends their sum to the
//! owner just before that solves for them. On the way down, the owner sends the solution back.

use std::ops::Range;

use super::{Action, Division, Lane, Piece, Step};
use crate::matrix::Index;
use crate::symbolic::Tree;

/// One part's steps, without the places of the panels, and the number of rows from `inbox` on in which it receives sums. `local` has the part's number
/// for each place in the tree's order.
pub fn tasks(tree: &Tree, division: &Division, part: usize, (local, inbox): (&[Index], usize)) -> (Vec<Step>, usize) {
    let compute = |action| Step::new(action, Lane::Compute, 0..0, 0..0);
    let send = |to, rows| Step::new(Action::SendRows(to), Lane::Send, rows, 0..0);
    let receive = |from, rows| Step::new(Action::ReceiveRows(from), Lane::Receive, 0..0, rows);
    // `down` is filled in reverse.
    let (mut up, mut down, mut pieces, mut widest) = (Vec::new(), Vec::new(), 0, 0);
    let mut solve = |up: &mut Vec<Step>, down: &mut Vec<Step>| {
        up.push(compute(Action::Forward(pieces)));
        down.push(compute(Action::Backward(pieces)));
        pieces += 1;
    };
    for piece in &division.pieces {
        match piece {
            Piece::Subtrees { part: owner, .. } if *owner == part => solve(&mut up, &mut down),
            Piece::Front(split) if split.group.contains(&part) => {
                for column in &split.columns[..split.panels] {
                    let first = local[column.pivots(&tree.fronts[split.index]).start] as usize;
                    let [rows, received]: [Range<usize>; 2] = [first, inbox].map(|at| at..at + column.shape.width);
                    if column.owner != part {
                        up.push(send(column.owner, rows.clone()));
                        down.push(receive(column.owner, rows));
                        continue;
                    }
                    for other in split.group.clone().filter(|&other| other != part) {
                        up.push(receive(other, received.clone()));
                        up.push(Step::new(Action::AddRows, Lane::Compute, received.clone(), rows.clone()));
                        down.push(send(other, rows.clone()));
                        widest = widest.max(rows.len());
                    }
                    solve(&mut up, &mut down);
                }
            }
            _ => {}
        }
    }
    up.extend(down.into_iter().rev());
    (up, widest)
}
