// The state of an elimination with pivoting, of a matrix that a block holds whole in registers.
//
// A pivot's row and column are replaced by those of the identity and eliminated further, which leaves the inverses of
// the factors in the pivot block. src/cpu/fronts/pivot_tile.rs explains the method.
#pragma once
#include "common/front.cuh"
#include "factor/cyclic.cuh"
#include "factor/kind.cuh"

// An off-diagonal entry competes with the diagonal at this fraction of its size. Being under 1/√2, it keeps both pivots
// of a symmetric pair well away from zero.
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
    // The row or column of the matrix that holds this thread's row of each panel. A row of the pivot block has none,
    // written −1, until it has been a pivot's and so has become a row of the inverse.
    int left_from = int(threadIdx.x) < pivots ? -1 : int(threadIdx.x), right_from = left_from;
    T own_pivot{};

    // A bit for each row of the pivot block.
    DEVICE Offset whole_block() const { return pivots == 0 ? 0 : ~0ull >> (64 - pivots); }

    // Ends a step. left(e) is the new column of L at row e of the matrix, and right(e) the new row of U at column e.
    template <class Left, class Right>
    DEVICE void record(T pivot, Left left, Right right) {
        const int me = threadIdx.x;
        if (me == step) own_pivot = pivot;
        if (me < size) {
            to.left[me + step * to.stride] = left_from < 0 ? T{} : left(left_from);
            if (KIND == LU) to.right[me + step * to.stride] = right_from < 0 ? T{} : conj(right(right_from));
        }
        step++;
    }

    DEVICE void store_pivots() const {
        if (int(threadIdx.x) < pivots) plan.pivots[to.first + threadIdx.x] = own_pivot;
    }
};

// A diagonal entry of a Hermitian matrix is real, whatever rounding has made of it.
DEVICE T as_diagonal(T entry) { return KIND == HERMITIAN ? from_real(real(entry)) : entry; }

// What a column of a symmetric kind is multiplied by to become one of L, which leaves only a sign of its pivot.
DEVICE T column_scale(T pivot) { return KIND == HERMITIAN ? from_real(inverse_root(fabs(real(pivot)))) : inverse_root(pivot); }
