// Selected inversion: the entries of Z = M⁻¹ on the fronts, level by level from the roots (Takahashi, 1973; Lin et al.,
// 2011). Let subscript 1 stand for some pivots of a front, and 2 for all its later rows. For M = L Rᴴ, with the
// multipliers Y = L₂₁ L₁₁⁻¹ and X = R₂₁ R₁₁⁻¹,
//
//     Z₂₁ = −Z₂₂ Y        Z₁₁ = R₁₁⁻ᴴ L₁₁⁻¹ − Xᴴ Z₂₁
//
// and the part of Z₂₂ in the update rows is a submatrix of the parent's Z.
//
// The lower triangle of a front's Z is stored as the front itself is, in a panel and a block. For LU a second row of the
// grid does the same for Mᴴ, which gives the upper triangle.
#pragma once
#include "common/front.cuh"
#include "factor/kind.cuh"

// What is added to the offsets of one level's panels and blocks to find them in the work space.
struct Shift {
    long long panels, blocks;
};

// The work space, as it is used for one level.
struct Inverse {
    T* work;
    long long other;  // the distance to the work space of the other side, which is 0 except for LU
    Shift own, parent;
    long long multipliers;     // the shift of Y, which is stored like the panels
    const Index* parents;      // each front's parent
    const Index* parent_rows;  // for each update row, its row in the parent
    int width;                 // the number of columns in the diagonal blocks whose inverses the factors hold
    int unused;
};

DEVICE Inverse own_side(Inverse inverse) {
    if (blockIdx.y == 1) inverse.work += inverse.other, inverse.other = -inverse.other;
    return inverse;
}

// The address that row 0 of a column of a front's Z has, or would have.
DEVICE T* z_column(const Inverse& inverse, Shift shift, const Front& front, Index col) {
    if (col < front.pivots) return inverse.work + (shift.panels + (long long)(front.panel + Offset(col) * front.panel_stride));
    return inverse.work + (shift.blocks + (long long)block_offset(front, col - front.pivots) - front.pivots);
}

// The first column of row i that a stored inverse has. With pivoting it has whole tiles on its diagonal.
DEVICE int inverse_starts(int i) { return KIND == CHOLESKY ? i : i & -TILE; }

// Entry (i, k) of R₁₁⁻ᴴ, where i and k are in one diagonal block of the front.
DEVICE T right_inverse(const Plan& plan, const Front& front, int i, int k) {
    return k >= inverse_starts(i) ? plan.arena[front.panel + i + Offset(k) * front.panel_stride] : T{};
}

// Entry (k, j) of L₁₁⁻¹.
DEVICE T left_inverse(const Plan& plan, const Front& front, int k, int j) {
    if (k < inverse_starts(j)) return T{};
    const T stored = (plan.arena + plan.right)[front.panel + j + Offset(k) * front.panel_stride];
    return conj(right_entry(stored, KIND == HERMITIAN ? plan.pivots[front.first + k] : T{}));
}
