//! Plans for pivots off the diagonal.

use super::*;
use crate::progress::UNMONITORED;

fn orderings(random: &mut Random, size: usize) -> Vec<Ordering> {
    NAMED.into_iter().chain([Ordering::Given(random.permutation(size))]).collect()
}

#[test]
fn a_matched_plan_is_that_of_the_permuted_matrix() {
    let mut random = Random(3);
    for _ in 0..30 {
        let pattern = random.pattern(200);
        let row_of_col: Vec<Index> = random.permutation(pattern.rows).iter().map(|&row| row as Index).collect();
        let moved_to = positions(&row_of_col);
        let entries = (0..pattern.entries()).map(|slot| pattern.locate(slot));
        let permuted = from_entries(pattern.rows, entries.map(|(row, col)| (moved_to[row] as usize, col)));
        for ordering in orderings(&mut random, pattern.rows) {
            let (plan, _) =
                analyse(&pattern, &ordering.clone().into(), &Pivots::Matched(row_of_col.clone()), UNMONITORED).unwrap();
            invariants::check(&pattern, &plan);
            assert!(plan.order.iter().map(|&col| &row_of_col[col as usize]).eq(&plan.row_order));
            let expected = checked(&permuted, &ordering);
            assert!(plan.order == expected.order && plan.fronts == expected.fronts);
            assert_eq!(plan.factor_entries, expected.factor_entries);
        }
    }
}

/// Pairs the ends of some entries.
fn random_partners(random: &mut Random, pattern: &Pattern) -> Vec<Index> {
    let mut partners = vec![NONE; pattern.rows];
    for _ in 0..random.below(pattern.entries() + 1) {
        let (i, j) = pattern.locate(random.below(pattern.entries()));
        if i != j && partners[i] == NONE && partners[j] == NONE {
            (partners[i], partners[j]) = (j as Index, i as Index);
        }
    }
    partners
}

#[test]
fn partners_share_a_front_and_a_tile() {
    let mut random = Random(4);
    let mut patterns = vec![grid(&[11, 11, 11]), arrow(700), pieces(300, 2)];
    patterns.extend((0..30).map(|_| random.pattern(400)));
    for pattern in patterns {
        let partners = random_partners(&mut random, &pattern);
        for ordering in orderings(&mut random, pattern.rows) {
            let (plan, _) =
                analyse(&pattern, &ordering.clone().into(), &Pivots::Paired(partners.clone()), UNMONITORED).unwrap();
            invariants::check(&pattern, &plan);
            assert_eq!(plan.order, plan.row_order);
            for pivots in plan.fronts.iter().map(|front| &plan.order[front.columns()]) {
                for (k, &unknown) in pivots.iter().enumerate() {
                    assert!(partners[unknown as usize] == NONE || partners[unknown as usize] == pivots[k ^ 1]);
                }
            }
        }
    }
}

#[test]
fn both_columns_of_a_pair_count_the_rows_of_either() {
    // On the path 0 - 1 - 2, the pivot (0, 1) fills the entry (2, 0).
    let (plan, _) =
        analyse(&grid(&[3]), &Ordering::Natural.into(), &Pivots::Paired(vec![1, 0, NONE]), UNMONITORED).unwrap();
    assert_eq!(plan.factor_entries, 6);
}
