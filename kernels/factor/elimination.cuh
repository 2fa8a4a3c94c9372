// The state of an elimination with pivoting, of a matrix that a block holds whole in registers.
//
// A pivot's row and column are replaced by those of the identity and eliminated further, which leaves the inverses of
// the factors in the pivot block. src/cpu/fronts/pivot_tile.rs explains the method.
#pragma once
#include "common/front.cuh"
#include "factor/cyclic.cuh"
#include "factor/kind.cuh"

// An off-diagonal entry competes with the diagonal at this fraction of its size. Being under 1/√2, it keeps both pivots
// of a symmetric pair well away from zero. LU's diagonal pivots have the same threshold.
constexpr Real PAIR_WEIGHT = 0.4;

// Where the columns of L and of R are written, and the position of the first pivot in the order of elimination.
struct PanelTarget {
    T *left, *right;
    Index stride, first;
};

// Thread i writes row i of each new column of the panels, and keeps the pivot of step i.
struct Elimination {
    const Plan& plan;
    const PanelTarget& to;
    int size, pivots, step = 0;
    // This thread's row of each panel is a row or a column of the matrix times this factor. For a row of the pivot
    // block the factor is zero until that has been a pivot's, and so has become a row of the inverse.
    T left_factor = from_real(int(threadIdx.x) < pivots ? 0 : 1), right_factor = left_factor;
    T own_pivot{};
    T *next_left = to.left + threadIdx.x, *next_right = to.right + threadIdx.x;

    // A bit for each row of the pivot block.
    DEVICE Offset whole_block() const { return pivots == 0 ? 0 : ~0ull >> (64 - pivots); }

    // Ends a step, given this thread's entries of the new column of L and of the new row of U. The next step overwrites
    // what one that does not count has written.
    DEVICE void record(T pivot, T left, T right, bool counts = true) {
        if (int(threadIdx.x) == step) own_pivot = pivot;
        store_if(int(threadIdx.x) < size, next_left, left);
        if (KIND == LU) store_if(int(threadIdx.x) < size, next_right, conj(right));
        const Index stride = counts ? to.stride : 0;
        step += counts, next_left += stride, next_right += stride;
    }

    DEVICE void store_pivots() const {
        if (int(threadIdx.x) < pivots) plan.pivots[to.first + threadIdx.x] = own_pivot;
    }
};

// A diagonal entry of a Hermitian matrix is real, whatever rounding has made of it.
DEVICE T as_diagonal(T entry) { return KIND == HERMITIAN ? from_real(real(entry)) : entry; }

// What a column of a symmetric kind is multiplied by to become one of L, which leaves only a sign of its pivot.
DEVICE T column_scale(T pivot) {
    return KIND == HERMITIAN ? from_real(reciprocal_root(fabs(real(pivot)))) : reciprocal_root(pivot);
}
