//! Everything that a plan promises.

use std::ops::Range;

use crate::matrix::{Index, NONE, Pattern};
use crate::symbolic::layout::alignment;
use crate::symbolic::{Front, Level, MAX_CHILDREN, Plan};

pub fn check(pattern: &Pattern, plan: &Plan) {
    let mut sorted = plan.order.clone();
    sorted.sort_unstable();
    assert!(sorted.into_iter().eq(0..pattern.rows as Index));
    check_levels(plan);
    check_rows(plan);
    check_entries(pattern, plan);
    check_layout(plan);
    let lengths = plan.fronts.iter().flat_map(|front| front.updates as usize + 1..=front.size());
    let flops: f64 = lengths.map(|length| (length as f64).powi(2)).sum();
    assert!((plan.flops - flops).abs() <= 1e-9 * flops);
}

/// The unknown in one row of a front.
pub fn unknown(plan: &Plan, front: &Front, row: Index) -> Index {
    row.checked_sub(front.pivots).map_or(front.first + row, |update| plan.rows[front.update_rows()][update as usize])
}

fn check_levels(plan: &Plan) {
    let (mut previous, mut first) = (0..0, 0);
    for (k, level) in plan.levels.iter().enumerate() {
        assert!(!level.fronts.is_empty() && level.fronts.start == previous.end);
        let mut next_child = previous.start;
        for front in &plan.fronts[level.fronts.clone()] {
            assert_eq!((front.first as usize, front.children.start as usize), (first, next_child));
            assert!(front.children.len() <= MAX_CHILDREN);
            assert!(front.pivots > 0 || !front.children.is_empty());
            assert_eq!(front.updates == 0, k + 1 == plan.levels.len());
            (first, next_child) = (front.columns().end, front.children.end as usize);
        }
        assert_eq!(next_child, previous.end);
        previous = level.fronts.clone();
    }
    assert_eq!((previous.end, first), (plan.fronts.len(), plan.size()));
}

pub fn check_rows(plan: &Plan) {
    let mut rows_at = 0;
    for front in &plan.fronts {
        assert_eq!(front.rows_at, rows_at);
        rows_at = front.update_rows().end;
        let rows = &plan.rows[front.update_rows()];
        assert!(rows.is_sorted_by(|a, b| a < b));
        assert!(rows.iter().all(|&row| (front.columns().end..plan.size()).contains(&(row as usize))));

        // Every update row comes from a child or from the matrix.
        let mut used = vec![false; front.size()];
        for at in plan.children(front).iter().flat_map(Front::update_rows) {
            assert_eq!(unknown(plan, front, plan.parent_rows[at]), plan.rows[at]);
            used[plan.parent_rows[at] as usize] = true;
        }
        front.columns().flat_map(|column| plan.column(column)).for_each(|entry| used[entry.row as usize] = true);
        assert!(plan.slack.is_some() || used.iter().all(|&used| used));
    }
    assert_eq!((plan.rows.len(), plan.parent_rows.len()), (rows_at, rows_at));
}

pub fn check_entries(pattern: &Pattern, plan: &Plan) {
    assert_eq!(plan.entry_offsets.len(), plan.size() + 1);
    assert_eq!(plan.entry_offsets[plan.size()] as usize, plan.entries.len());
    let mut placed = 0;
    for (front, column) in plan.fronts.iter().flat_map(|front| front.columns().map(move |column| (front, column))) {
        let entries = plan.column(column);
        assert!(entries.is_sorted_by(|a, b| a.row < b.row));
        assert_eq!((entries[0].row, entries[0].lower), (column as Index - front.first, entries[0].upper));
        for entry in entries {
            let (i, j) = (unknown(plan, front, entry.row) as usize, column);
            let place = |row: usize, col: usize| (plan.row_order[row] as usize, plan.order[col] as usize);
            assert!(entry.lower == NONE || pattern.locate(entry.lower as usize) == place(i, j));
            assert!(entry.upper == NONE || pattern.locate(entry.upper as usize) == place(j, i));
            assert!(i == j || entry.lower != NONE || entry.upper != NONE);
            placed += usize::from(entry.lower != NONE) + usize::from(i != j && entry.upper != NONE);
        }
    }
    assert_eq!(placed, pattern.entries());
}

pub fn check_layout(plan: &Plan) {
    let mut arena = vec![(); plan.layout.arena];
    let (mut finished, mut previous_blocks) = (0, 0..0);
    assert_eq!((plan.layout.levels.len(), plan.layout.places.len()), (plan.levels.len(), plan.fronts.len()));
    for (level, Level { fronts }) in plan.layout.levels.iter().zip(&plan.levels) {
        assert_eq!(level.panels.start, finished);
        finished = level.panels.end;
        arena.get_disjoint_mut([level.panels.clone(), level.blocks.clone(), previous_blocks.clone()]).unwrap();
        for blocks in [&level.blocks, &previous_blocks] {
            assert!(blocks.is_empty() || blocks.start >= finished);
        }
        previous_blocks = level.blocks.clone();

        let (mut panels, mut blocks) = (level.panels.clone(), level.blocks.clone());
        for front in plan.placed(fronts.clone()) {
            let alignment = alignment(front.size());
            let take = |free: &mut Range<usize>, offset: usize, stride: usize, rows: usize, cols: usize| {
                assert_eq!(stride, rows.next_multiple_of(alignment));
                assert_eq!(offset, free.start.next_multiple_of(alignment));
                free.start = offset + stride * cols;
            };
            take(
                &mut panels,
                front.place.panel,
                front.place.panel_stride as usize,
                front.size(),
                front.pivots as usize,
            );
            take(&mut blocks, front.place.block, 0, 0, 0);
            for strip in front.strips() {
                let rows = front.updates as usize - strip.columns.start;
                take(&mut blocks, front.place.block + strip.offset, strip.stride, rows, strip.columns.len());
            }
        }
        assert_eq!((panels.start, blocks.start), (panels.end, blocks.end));
    }
}
