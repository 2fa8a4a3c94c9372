// Complete pivoting among the rows and columns of a pivot block that are still live, which means not yet eliminated.
#pragma once
#include "factor/elimination.cuh"

// This thread's live rows and columns: bit p of `rows` is for A::row(p), and bit q of `cols` for A::col(q).
template <class A>
struct Live {
    static constexpr int P = (A::SIZE < TILE ? A::SIZE : TILE) / A::X, Q = P * A::X / A::Y;  // within the pivot block
    unsigned rows = 0, cols = 0;

    DEVICE explicit Live(Offset all) {
#pragma unroll
        for (int p = 0; p < P; p++) rows |= unsigned(all >> A::row(p) & 1) << p;
#pragma unroll
        for (int q = 0; q < Q; q++) cols |= unsigned(all >> A::col(q) & 1) << q;
    }

    static DEVICE unsigned row_bit(int i) { return A::row(0) == i % A::X ? 1u << i / A::X : 0; }
    static DEVICE unsigned col_bit(int j) { return A::col(0) == j % A::Y ? 1u << j / A::Y : 0; }

    DEVICE void retire(int i, int j) { rows &= ~row_bit(i), cols &= ~col_bit(j); }
};

// The leading bits of a size, which as an integer are ordered like the sizes. The sign bit may be set.
DEVICE unsigned leading_bits(float x) { return __float_as_uint(x); }
DEVICE unsigned leading_bits(double x) { return Offset(__double_as_longlong(x)) >> 32; }
template <class R>
DEVICE unsigned leading_bits(Complex<R> z) {
    return leading_bits(size_of(z));
}

// The position of the largest live entry, as (row << 6 | column). It holds a barrier.
//
// An entry's key has the leading bits of its size, then a bit that marks a candidate, and then the complement of its
// position, so that the first position wins a tie.
template <class A>
DEVICE unsigned find_pivot(const A& a, Live<A> live) {
    constexpr unsigned CANDIDATE = 1 << 12, SIZE_BITS = 0x7fffffff & ~(2 * CANDIDATE - 1);
    __shared__ unsigned of_warp[A::X * A::Y / 32];
    unsigned best = 0;
#pragma unroll
    for (int q = 0; q < live.Q; q++) {
        unsigned of_column = 0;
#pragma unroll
        for (int p = KIND == LU ? 0 : A::diagonal_of(q); p < live.P; p++) {
            const unsigned mask = live.rows >> p & 1 ? ~0u : 0, row = CANDIDATE | (63 - A::row(p)) << 6;
            const bool is_boosted = KIND != LU && p == A::diagonal_of(q);
            const T entry = is_boosted ? a.at[p][q] * (A::row(p) == A::col(q) ? 1 / PAIR_WEIGHT : 1) : a.at[p][q];
            of_column = max(of_column, (leading_bits(entry) & (SIZE_BITS & mask)) | (row & mask));
        }
        if (live.cols >> q & 1) best = max(best, of_column | (63 - A::col(q)));
    }
    best = warp_maximum(best);
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.x / 32] = best;
    __syncthreads();
#pragma unroll
    for (int warp = 0; warp < A::X * A::Y / 32; warp++) best = max(best, of_warp[warp]);
    return ~best & (CANDIDATE - 1);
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
        int i = place >> 6, j = place & 63;
#pragma unroll
        for (int q = 0; q < live.Q; q++) {
            a.publish_column(q, j, first);
            if (KIND != LU && i != j) a.publish_column(q, i, second);
        }
#if KIND == LU
#pragma unroll
        for (int p = 0; p < live.P; p++) a.publish_row(p, i, second);
        __syncthreads();
        delays.test(first, second, i, j);
        delays.retire(i, j);
        live.retire(i, j);
        const T pivot = first[i], scale = inverse(usable(floor, pivot));
        const auto left = [&](int e) { return e == i ? scale : first[e] * scale; };
        const auto right = [&](int e) { return e == j ? T{1} : second[e]; };
        // The pivot's row and column hold the inverses from now on.
        a.clear(live.row_bit(i), live.col_bit(j));
        subtract_outer(a, left, right);
        if (me == j) own_row = i, state.left_factor = from_real(1);
        if (me == i) own_col = j, state.right_factor = from_real(1);
        state.record(pivot, left(own_row) * state.left_factor, right(own_col) * state.right_factor);
#else
        __syncthreads();
        delays.test(first, second, i, j);
        const bool pair = i != j && size_of(first[i]) >= Real(floor.tiny);
        live.retire(j, j), delays.retire(j, j);
        if (pair) live.retire(i, i), delays.retire(i, i);
        // The pivots' rows hold the inverse from now on.
        a.clear(live.row_bit(j) | (pair ? live.row_bit(i) : 0), 0);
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
