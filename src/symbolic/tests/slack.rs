//! Trees with spare rows for delayed pivots.

use super::*;

#[test]
fn slack_adds_spare_unknowns_and_changes_nothing_else() {
    let mut random = Random(3);
    let mut patterns: Vec<_> = (0..60).map(|_| random.pattern(150)).collect();
    patterns.extend([arrow(400), grid(&[9, 9, 9]), pieces(300, 7)]);
    let (mut new_roots, mut passed_on) = (0, 0);
    for pattern in patterns {
        let plain = checked(&pattern, &Ordering::Auto);
        let wanted: Vec<_> = plain.fronts.iter().map(|_| random.below(9) as Index).collect();
        let plan = Plan::new(Arc::new(plain.with_slack(&wanted).unwrap())).unwrap();
        invariants::check_rows(&plan);
        invariants::check_entries(&pattern, &plan);
        invariants::check_layout(&plan);

        let is_own = |&unknown: &Index| (unknown as usize) < plan.unknowns();
        assert!(plan.order.iter().copied().filter(is_own).eq(plain.order.iter().copied()));
        assert!(plan.named_order().iter().all(is_own));
        // Each spare unknown is in the slack of exactly one front.
        let mut spare = Vec::new();
        for (front, slack) in plan.fronts.iter().zip(&plan.slack.as_ref().unwrap().fronts) {
            let rows = slack.first_row..slack.first_row + slack.rows;
            spare.extend(rows.map(|row| plan.order[invariants::unknown(&plan, front, row) as usize] as usize));
            assert_eq!(plan.order[front.columns()].partition_point(is_own), slack.own_pivots as usize);
        }
        spare.sort_unstable();
        assert!(spare.into_iter().eq(plain.size()..plan.size()));
        new_roots += plan.fronts.len() - plain.fronts.len();
        passed_on +=
            plain.fronts.iter().zip(&plan.fronts).filter(|(a, b)| b.pivots == 0 && b.updates > a.updates).count();
    }
    assert!(new_roots > 0 && passed_on > 0, "{new_roots} and {passed_on}");
}
