// Takes the selected entries out of one level's Z.
#pragma once
#include "inverse/level.cuh"

// An entry of the inverse: its front and its place there, the caller's row and column, and its place in the result.
struct Pick {
    Index front, row, col, unknown, equation, to;
};

struct Twist {
    int conjugate, negate;
};

// Adds each entry, in the caller's units, to the result. The scales are null if there is no scaling. A thread owns an
// entry. Launch: 256 threads.
KERNEL(256) add_picks(Plan plan, Inverse inverse, const Pick* picks, Index count, Twist twist, const double* row_scales,
                      const double* col_scales, T* result) {
    const Index e = blockIdx.x * 256 + threadIdx.x;
    if (e >= count) return;
    const Pick pick = picks[e];
    const T* at = z_column(inverse, inverse.own, plan.fronts[pick.front], min(pick.row, pick.col)) + max(pick.row, pick.col);
    T value = pick.row >= pick.col ? *at : mirror(at[inverse.other]);
    if ((KIND == CHOLESKY || KIND == HERMITIAN) && pick.row == pick.col) value = from_real(real(value));
    if (row_scales) value = narrow(widen(value) * col_scales[pick.unknown] * row_scales[pick.equation]);
    if (twist.conjugate) value = conj(value);
    result[pick.to] = twist.negate ? result[pick.to] - value : result[pick.to] + value;
}
