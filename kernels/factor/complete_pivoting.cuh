// Complete pivoting among the rows and columns of a pivot block that are still live, which means not yet eliminated.
#pragma once
#include "factor/elimination.cuh"

// This thread's live rows and columns: bit p of `rows` is for A::row(p), and bit q of `cols` for A::col(q).
template <class A>
struct Live {
    unsigned rows = 0, cols = 0;

    DEVICE explicit Live(Offset all) {
#pragma unroll
        for (int p = 0; p < min(A::P, TILE / A::X); p++) rows |= unsigned(all >> A::row(p) & 1) << p;
#pragma unroll
        for (int q = 0; q < min(A::Q, TILE / A::Y); q++) cols |= unsigned(all >> A::col(q) & 1) << q;
    }

    // Clears row i and column j, which hold the inverses from now on, and marks them as no longer live.
    DEVICE void retire(A& a, int i, int j) {
        const unsigned row = A::row(0) == i % A::X ? 1u << i / A::X : 0, col = A::col(0) == j % A::Y ? 1u << j / A::Y : 0;
        rows &= ~row;
        cols &= ~col;
#pragma unroll
        for (int q = 0; q < A::Q; q++)
#pragma unroll
            for (int p = 0; p < A::P; p++)
                if ((row >> p | (KIND == LU ? col >> q : 0)) & 1) a.at[p][q] = T{};
    }
};

// The position of the largest live entry, as (row << 7 | column). It holds a barrier.
template <class A>
DEVICE unsigned find_pivot(const A& a, Live<A> live) {
    __shared__ unsigned of_warp[A::X * A::Y / 32];
    unsigned best = 0;
#pragma unroll
    for (int q = 0; q < min(A::Q, TILE / A::Y); q++)
#pragma unroll
        for (int p = KIND == LU ? 0 : A::diagonal_of(q); p < min(A::P, TILE / A::X); p++) {
            const int i = A::row(p), j = A::col(q);
            const bool weighted = KIND != LU && (p != A::diagonal_of(q) || i != j);
            const Real size = size_of(a.at[p][q]) * (weighted ? PAIR_WEIGHT : 1);
            // The key holds the size's leading 17 bits, a bit that marks a candidate, and the complement of the
            // position, so that the first position wins a tie.
            const unsigned key = magnitude_bits(size) >> 14 << 15 | (0x7fff - (i << 7 | j));
            if (live.rows >> p & live.cols >> q & 1) best = max(best, key);
        }
    best = warp_maximum(best);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = best;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < A::X * A::Y / 32; warp++) best = max(best, of_warp[warp]);
    return ~best & 0x3fff;
}

// a −= left rightᵀ, where the two vectors are given as functions of the index.
template <class A, class Left, class Right>
DEVICE void subtract_outer(A& a, Left left, Right right) {
    T column[A::P];
#pragma unroll
    for (int p = 0; p < A::P; p++) column[p] = -left(A::row(p));
#pragma unroll
    for (int q = 0; q < A::Q; q++) {
        const T factor = right(A::col(q));
#pragma unroll
        for (int p = 0; p < A::P; p++) add_product(a.at[p][q], column[p], factor);
    }
}

// Eliminates the rows and columns whose bits are set in `left_over`. `delays` is a Delays or a NoDelays.
template <class A, class Test>
DEVICE void pivot_completely(Elimination& state, A& a, Offset left_over, Test& delays) {
    __shared__ T first[A::SIZE], second[A::SIZE];
    const PivotFloor floor = state.plan.floor;
    const int me = threadIdx.x;
    Live<A> live(left_over);
    // The row and the column of the matrix that hold this thread's rows of the panels.
    int own_row = min(me, A::SIZE - 1);
    [[maybe_unused]] int own_col = own_row;

    while (state.step < state.pivots) {
        // After the barrier in here, the last step's columns are no longer read.
        const unsigned place = find_pivot(a, live);
        int i = place >> 7, j = place & 127;
#pragma unroll
        for (int q = 0; q < min(A::Q, TILE / A::Y); q++) {
            a.publish_column(q, j, first);
            if (KIND != LU && i != j) a.publish_column(q, i, second);
        }
#if KIND == LU
#pragma unroll
        for (int p = 0; p < min(A::P, TILE / A::X); p++) a.publish_row(p, i, second);
        __syncthreads();
        delays.test(first, second, i, j);
        delays.retire(i, j);
        live.retire(a, i, j);
        const T pivot = first[i], scale = inverse(usable(floor, pivot));
        const auto left = [&](int e) { return e == i ? scale : first[e] * scale; };
        const auto right = [&](int e) { return e == j ? T{1} : second[e]; };
        subtract_outer(a, left, right);
        if (me == j) own_row = i, state.left_factor = from_real(1);
        if (me == i) own_col = j, state.right_factor = from_real(1);
        state.record(pivot, left(own_row) * state.left_factor, right(own_col) * state.right_factor);
#else
        __syncthreads();
        delays.test(first, second, i, j);
        const bool pair = i != j && size_of(first[i]) >= Real(floor.tiny);
        live.retire(a, j, j);
        delays.retire(j, j);
        if (pair) live.retire(a, i, i), delays.retire(i, i);
        if (me == j || (pair && me == i)) state.left_factor = from_real(1);

        // Eliminates the combination of columns j and i with these weights.
        const auto eliminate = [&](T of_j, T of_i, T pivot) {
            const T scale = column_scale(usable(floor, pivot));
            of_j = of_j * scale;
            of_i = of_i * scale;
            const auto left = [&](int e) {
                if (!pair) return e == j ? of_j : first[e] * of_j;
                return e == j ? of_j : e == i ? of_i : first[e] * of_j + second[e] * of_i;
            };
            subtract_outer(a, left, [&](int e) { return conj(right_entry(left(e), pivot)); });
            state.record(pivot, left(own_row) * state.left_factor, T{});
        };
        if (!pair) {
            eliminate(T{1}, T{}, as_diagonal(first[j]));
            continue;
        }
        const T between = first[i], other = as_diagonal(second[i]);
        const T phase = KIND == HERMITIAN ? between * Real(1 / modulus(widen(between))) : from_real(1);
        const T coupling = between + phase * other;
        const T pivot = as_diagonal(first[j] + phase * mirror(between) + mirror(phase) * coupling);
        const T multiplier = mirror(coupling) * inverse(usable(floor, pivot));
        eliminate(T{1}, phase, pivot);
        eliminate(-multiplier, T{1} - multiplier * phase, as_diagonal(other - multiplier * coupling));
#endif
    }

#if KIND == LU
    // The permutation's sign goes into the pivots, so that their product is the determinant.
    __shared__ int row_of_column[TILE];
    if (me < state.pivots) row_of_column[me] = own_row;
    __syncthreads();
    for (int later = me + 1; later < state.pivots; later++)
        if (row_of_column[later] < own_row) state.own_pivot = -state.own_pivot;
#endif
}
