//! Where a Cholesky factor has its entries, counted in bands of columns without visiting them one by one.
//!
//! Row i of L is the union of the paths in the elimination tree from the columns of row i of A up to i (Liu, 1990).
//! Cutting the tree into heavy paths (Sleator and Tarjan, 1983) makes that union a few stretches that do not overlap,
//! and the difference of two depths gives a stretch's share of a band.

/// Calls `add(row, col, count)` for `count` entries of a row of L in the band of `col`, until all are counted.
///
/// `lower` lists the (row, column) of A's entries below the diagonal, by ascending row. `band` never goes down.
pub fn count_factor(
    size: usize,
    lower: &[(u32, u32)],
    band: impl Fn(usize) -> usize,
    mut add: impl FnMut(usize, usize, u64),
) {
    let parent = elimination_tree(size, lower);
    let top = heavy_paths(&parent);
    // Each column's depth, and its first ancestor in a later band.
    let (mut depth, mut exit) = (vec![0_u64; size + 1], vec![size; size]);
    for (col, &above) in parent.iter().enumerate().rev() {
        depth[col] = depth[above] + 1;
        exit[col] = if above < size && band(above) == band(col) { exit[above] } else { above };
        add(col, col, 1);
    }

    // For each heavy path, the last row that reached it and how far down.
    let mut reached = vec![(usize::MAX, 0); size];
    for (row, mut col) in lower.iter().map(|&(row, col)| (row as usize, col as usize)) {
        if reached[top[row]].0 != row {
            reached[top[row]] = (row, row);
        }
        loop {
            let (path, (last_row, lowest)) = (top[col], reached[top[col]]);
            let end = if last_row == row { lowest } else { parent[path] };
            reached[path] = (row, col.min(end));
            while col < end {
                let next = exit[col].min(end);
                add(row, col, depth[col] - depth[next]);
                col = next;
            }
            if last_row == row {
                break;
            }
        }
    }
}

/// The parent of each column, or `size` for a root.
fn elimination_tree(size: usize, lower: &[(u32, u32)]) -> Vec<usize> {
    let (mut parent, mut ancestor) = (vec![size; size], vec![size; size]);
    for (row, mut col) in lower.iter().map(|&(row, col)| (row as usize, col as usize)) {
        while col < row {
            let next = std::mem::replace(&mut ancestor[col], row);
            parent[col] = parent[col].min(row);
            col = next;
        }
    }
    parent
}

/// The top of each column's path, which goes on into the child with the largest subtree.
fn heavy_paths(parent: &[usize]) -> Vec<usize> {
    let (mut weight, mut heaviest) = (vec![1_usize; parent.len() + 1], vec![(0, 0); parent.len() + 1]);
    for (col, &above) in parent.iter().enumerate() {
        weight[above] += weight[col];
        heaviest[above] = heaviest[above].max((weight[col], col));
    }
    let mut top = vec![0; parent.len()];
    for (col, &above) in parent.iter().enumerate().rev() {
        top[col] = if above < parent.len() && heaviest[above].1 == col { top[above] } else { col };
    }
    top
}
