// The program that factorizes by LDL or LU with slack for delayed pivots. It cuts every front into tiles.
#include "factor/complete_pivoting.cuh"
#include "factor/delay.cuh"
#include "factor/inspect.cuh"
#include "factor/large.cuh"
#include "factor/pivot_product.cuh"
#include "factor/pivoted_panel.cuh"

// Factorizes and inverts a diagonal tile. It delays the pivots that fail their test, and counts them. Pivoting is
// complete throughout, since the largest entry is the most likely to pass.
DEVICE void factor_diagonal(Work& work, Findings* findings) {
    __shared__ unsigned under[TILE];
    const int col = work.task.col, corner = col * TILE, counters_under = (work.rows() - 1) / TILE * SIDES;
    work.await(counters_under, [&](int k) { return work.counter(0, col + 1) + k; }, updated(col));
    measure_under_tile(work.tile(), work.front.panel_stride, work.rows(), work.cols(), under);

    DiagonalTile own(work);
    const FrontSlack slack = work.plan.slack[work.task.front];
    // The spare unknowns get their diagonal entries of 1.
    own.a.each([&](T& entry, int i, int j) {
        if (i == j && i < own.pivots && corner + i >= int(slack.own_pivots)) entry = entry + from_real(1);
    });
    const int first_row = int(slack.first_row) - corner, earlier = col == 0 ? 0 : slack.failures;
    Delays delays{own.at.left,     own.at.right, own.at.stride,        under,    first_row,
                  int(slack.rows), earlier,      work.plan.floor.tiny, findings, own.at.first};
    Elimination state{work.plan, own.at, own.size, own.pivots};
    pivot_completely(state, own.a, state.whole_block(), delays);
    state.store_pivots();
    if (threadIdx.x == 0) work.plan.slack[work.task.front].failures = delays.failures;
}
