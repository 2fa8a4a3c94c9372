// Elimination with pivoting inside the pivot block of a matrix that a block holds whole, in registers.
#pragma once
#include "factor/complete_pivoting.cuh"
#include "factor/diagonal_pivots.cuh"

// What pivot_completely is given if the plan has no slack.
struct NoDelays {
    DEVICE void test(T*, T*, int&, int&) {}
    DEVICE void retire(int, int) {}
};

// Eliminates the first `pivots` (at most 64) of `size` rows and columns, and leaves the Schur complement in the others.
// It takes the diagonal entries that are large enough, and pivots completely on the rest.
template <class A>
DEVICE void eliminate_pivoted(const Plan& plan, A& a, int size, int pivots, const PanelTarget& to) {
    Elimination state{plan, to, size, pivots};
    NoDelays delays;
    const Offset left_over = take_diagonal_pivots(state, a);
    if (left_over != 0) pivot_completely(state, a, left_over, delays);
    state.store_pivots();
}
