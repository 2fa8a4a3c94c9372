// Reads the pivoting within each diagonal tile off the tile's inverse, as `PivotRows` in src/backend/panels.rs describes.
#pragma once
#include "inverse/level.cuh"

// Finds each row's step, and the two entries of the inverse there, for L or else for R. A block owns a front, and its
// threads stride over the pivots. Launch: 64 threads.
KERNEL(64) find_pivot_rows(Plan plan, int of_right, Index* steps, T* entries) {
    const Front front = plan.fronts[blockIdx.x];
    for (int row = threadIdx.x; row < int(front.pivots); row += TILE) {
        const int end = min((row | (TILE - 1)) + 1, int(front.pivots));
        const auto entry = [&](int k) {
            if (k >= end) return T{};
            return of_right ? conj(right_inverse(plan, front, row, k)) : left_inverse(plan, front, k, row);
        };
        int step = row & -TILE;
        while (step + 1 < end && size_of(entry(step)) == 0) step++;
        steps[front.first + row] = front.first + step;
        entries[2 * Offset(front.first + row)] = entry(step);
        entries[2 * Offset(front.first + row) + 1] = entry(step + 1);
    }
}
