// Elimination with complete pivoting inside the pivot block of a matrix that a block holds whole, in registers.
// src/cpu/fronts/pivot_tile.rs explains the method. SIDE × SIDE threads own the matrix as in factor/cholesky_tile.cuh.
#pragma once
#include "factor/delay.cuh"

// An off-diagonal entry of a symmetric matrix competes with the diagonal at this fraction of its size. Being under
// 1/√2, it keeps both pivots of a pair well away from zero.
constexpr Real PAIR_WEIGHT = 0.4;

// Where the columns of L and of R are written, and the position of the first pivot in the order of elimination.
struct PanelTarget {
    T *left, *right;
    Offset stride;
    Index first;
};

// The position of the largest entry of the pivot block whose row and column are live, which means not yet eliminated,
// as (row << 7 | column). Bit p of `rows` says that row x + SIDE p is live, and `cols` is the same for the columns.
template <int SIDE, int SPAN>
DEVICE unsigned find_pivot(const T (&a)[SPAN][SPAN], unsigned rows, unsigned cols) {
    __shared__ unsigned of_warp[SIDE * SIDE / 32];
    const int x = threadIdx.x % SIDE, y = threadIdx.x / SIDE;
    unsigned best = 0;
#pragma unroll
    for (int q = 0; q < SPAN && q * SIDE < 64; q++)
#pragma unroll
        for (int p = KIND == LU ? 0 : q; p < SPAN && p * SIDE < 64; p++) {
            const int i = x + SIDE * p, j = y + SIDE * q;
            const Real size = size_of(a[p][q]) * (KIND == LU || i == j ? 1 : PAIR_WEIGHT);
            // The key holds the size's leading 17 bits, a bit that marks a candidate, and the complement of the
            // position, so that the first position wins a tie.
            const unsigned key = magnitude_bits(size) >> 14 << 15 | (0x7fff - (i << 7 | j));
            if (rows >> p & cols >> q & 1) best = max(best, key);
        }
    best = warp_maximum(best);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = best;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < SIDE * SIDE / 32; warp++) best = max(best, of_warp[warp]);
    return ~best & 0x3fff;
}

// Copies column j to shared memory.
template <int SIDE, int SPAN>
DEVICE void publish_column(const T (&a)[SPAN][SPAN], int j, T* to) {
#pragma unroll
    for (int q = 0; q < SPAN; q++)
        if (int(threadIdx.x) / SIDE + SIDE * q == j) {
#pragma unroll
            for (int p = 0; p < SPAN; p++) to[threadIdx.x % SIDE + SIDE * p] = a[p][q];
        }
}

// Copies row i to shared memory.
template <int SIDE, int SPAN>
DEVICE void publish_row(const T (&a)[SPAN][SPAN], int i, T* to) {
#pragma unroll
    for (int p = 0; p < SPAN; p++)
        if (int(threadIdx.x) % SIDE + SIDE * p == i) {
#pragma unroll
            for (int q = 0; q < SPAN; q++) to[threadIdx.x / SIDE + SIDE * q] = a[p][q];
        }
}

// Clears row i and column j, which hold the inverses from now on, and marks them as no longer live.
template <int SIDE, int SPAN>
DEVICE void retire(T (&a)[SPAN][SPAN], int i, int j, unsigned& rows, unsigned& cols) {
    const unsigned row = threadIdx.x % SIDE == unsigned(i) % SIDE ? 1u << i / SIDE : 0;
    const unsigned col = threadIdx.x / SIDE == unsigned(j) % SIDE ? 1u << j / SIDE : 0;
    rows &= ~row;
    cols &= ~col;
#pragma unroll
    for (int q = 0; q < SPAN; q++)
#pragma unroll
        for (int p = 0; p < SPAN; p++)
            if ((row >> p | col >> q) & 1) a[p][q] = T{};
}

// a −= left rightᵀ, where the two vectors are given as functions of the index.
template <int SIDE, int SPAN, class Left, class Right>
DEVICE void subtract_outer(T (&a)[SPAN][SPAN], Left left, Right right) {
    T column[SPAN];
#pragma unroll
    for (int p = 0; p < SPAN; p++) column[p] = -left(threadIdx.x % SIDE + SIDE * p);
#pragma unroll
    for (int q = 0; q < SPAN; q++) {
        const T factor = right(threadIdx.x / SIDE + SIDE * q);
#pragma unroll
        for (int p = 0; p < SPAN; p++) add_product(a[p][q], column[p], factor);
    }
}

// Eliminates the first `pivots` (at most 64) of `size` rows and columns, and leaves the Schur complement in the others.
// Thread i writes row i of each new column of the panels. With expected signs, the pivots are taken in their order.
// `delays` is a Delays or a NoDelays.
template <int SIDE, int SPAN, class Test = NoDelays>
DEVICE void eliminate_pivoted(const Plan& plan, T (&a)[SPAN][SPAN], int size, int pivots, const PanelTarget& to,
                              Test&& delays = {}) {
    __shared__ T first[SIDE * SPAN], second[SIDE * SPAN];
    const int me = threadIdx.x;
    unsigned rows = 0, cols = 0;
#pragma unroll
    for (int p = 0; p < SPAN; p++) {
        rows |= unsigned(me % SIDE + SIDE * p < pivots) << p;
        cols |= unsigned(me / SIDE + SIDE * p < pivots) << p;
    }
    // The row or column of the matrix that holds this thread's row of each panel. A row of the pivot block has none,
    // written −1, until it has been a pivot's and so has become a row of the inverse.
    int left_from = me < pivots ? -1 : me;
    [[maybe_unused]] int right_from = left_from;
    T my_pivot{};
    const bool in_order = KIND == HERMITIAN && plan.negative;

    for (int step = 0; step < pivots;) {
        // Either way there is a barrier here, after which the last step's columns are no longer read.
        if (in_order) __syncthreads();
        const unsigned place = in_order ? step << 7 | step : find_pivot<SIDE>(a, rows, cols);
        int i = place >> 7, j = place & 127;
        publish_column<SIDE>(a, j, first);
#if KIND == LU
        publish_row<SIDE>(a, i, second);
        __syncthreads();
        delays.test(first, second, i, j);
        delays.retire(i, j);
        retire<SIDE>(a, i, j, rows, cols);
        const T pivot = first[i], scale = inverse(usable(plan.floor, pivot));
        const auto left = [&](int e) { return e == i ? scale : first[e] * scale; };
        const auto right = [&](int e) { return e == j ? T{1} : second[e]; };
        subtract_outer<SIDE>(a, left, right);
        if (me == j) left_from = i;
        if (me == i) right_from = j;
        if (me == step) my_pivot = pivot;
        if (me < size) {
            to.left[me + step * to.stride] = left_from < 0 ? T{} : left(left_from);
            to.right[me + step * to.stride] = right_from < 0 ? T{} : conj(right(right_from));
        }
        step++;
#else
        if (i != j) publish_column<SIDE>(a, i, second);
        __syncthreads();
        delays.test(first, second, i, j);
        const auto diagonal = [](T entry) { return KIND == HERMITIAN ? from_real(real(entry)) : entry; };
        const bool pair = i != j && size_of(first[i]) >= Real(plan.floor.tiny);
        retire<SIDE>(a, j, j, rows, cols);
        delays.retire(j, j);
        if (pair) retire<SIDE>(a, i, i, rows, cols), delays.retire(i, i);
        if (me == j || (pair && me == i)) left_from = me;

        // Eliminates the combination of columns j and i with these weights.
        const auto eliminate = [&](T of_j, T of_i, T pivot) {
            const T square = usable(plan.floor, pivot);
            const T scale = KIND == HERMITIAN ? from_real(inverse_root(size_of(square))) : inverse_root(square);
            of_j = of_j * scale;
            of_i = of_i * scale;
            const auto left = [&](int e) {
                if (!pair) return e == j ? of_j : first[e] * of_j;
                return e == j ? of_j : e == i ? of_i : first[e] * of_j + second[e] * of_i;
            };
            subtract_outer<SIDE>(a, left, [&](int e) { return conj(right_entry(left(e), pivot)); });
            if (me == step) my_pivot = pivot;
            if (me < size) to.left[me + step * to.stride] = left_from < 0 ? T{} : left(left_from);
            step++;
        };
        if (!pair) {
            T pivot = diagonal(first[j]);
            if (in_order) {
                const Real sign = plan.negative[to.first + j] ? -1 : 1, tiny = Real(plan.floor.tiny);
                if (!(sign * real(pivot) >= tiny)) pivot = from_real(sign * tiny / 2);
            }
            eliminate(T{1}, T{}, pivot);
            continue;
        }
        const T between = first[i], other = diagonal(second[i]);
        const T phase = KIND == HERMITIAN ? between * Real(1 / modulus(widen(between))) : from_real(1);
        const T coupling = between + phase * other;
        const T pivot = diagonal(first[j] + phase * mirror(between) + mirror(phase) * coupling);
        const T multiplier = mirror(coupling) * inverse(usable(plan.floor, pivot));
        eliminate(T{1}, phase, pivot);
        eliminate(-multiplier, T{1} - multiplier * phase, diagonal(other - multiplier * coupling));
#endif
    }

#if KIND == LU
    // The permutation's sign goes into the pivots, so that their product is the determinant.
    __shared__ int row_of_column[64];
    if (me < pivots) row_of_column[me] = left_from;
    __syncthreads();
    for (int later = me + 1; later < pivots; later++)
        if (row_of_column[later] < left_from) my_pivot = -my_pivot;
#endif
    if (me < pivots) plan.pivots[to.first + me] = my_pivot;
}
