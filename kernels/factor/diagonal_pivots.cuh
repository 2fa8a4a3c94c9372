// Takes the diagonal entries of a pivot block as pivots, in their order, wherever they are large enough. Such a step
// needs no search and one barrier, and all its register indices are constants.
#pragma once
#include "factor/elimination.cuh"

// No diagonal pivot may have an entry larger than this in its column or row of the inverses of the unit triangular
// factors. Bounded multipliers alone let those grow exponentially, which would hide that a tile is nearly singular.
constexpr Real MOST_INVERSE_ENTRY = 8;

#ifndef SWEEPS
#define SWEEPS 2
#endif
#ifndef WEIGHT
#define WEIGHT PAIR_WEIGHT
#endif
// The most passes over the diagonal. The second takes the constraints that came before their unknowns.
constexpr int MOST_PASSES = SWEEPS;

// Whether a pivot is large enough beside its column and, for LU, its row. Bit e of `live` says that row and column e are
// in the pivot block and have not been eliminated. The whole warp must call it.
template <int SIZE>
DEVICE bool is_large_enough(const Elimination& state, T pivot, const T* column, const T* row, Offset live) {
    const Real bound = size_of(pivot) * (1 / Real(WEIGHT));
    bool fails = !(size_of(pivot) >= Real(state.plan.floor.tiny));
#pragma unroll
    for (int first = 0; first < min(SIZE, TILE); first += 32) {
        const int e = first + threadIdx.x % min(SIZE, 32);
        const Real most = live >> e & 1 ? bound : MOST_INVERSE_ENTRY;
        const bool counts = e < state.pivots;
        fails |= counts & !(size_of(column[counts ? e : 0]) <= most);
        if (KIND == LU) fails |= counts & !(size_of(row[counts ? e : 0]) <= most);
    }
    return !__any_sync(ALL_LANES, fails);
}

// It gives the rows and columns that are left, as bits. With expected signs it takes every pivot, and gives those of the
// wrong sign a value that the floor replaces.
template <class A>
DEVICE Offset take_diagonal_pivots(Elimination& state, A& a) {
    // Steps alternate between two buffers, so that one barrier for each is enough.
    __shared__ T columns[2][A::SIZE], rows[2][KIND == LU ? A::SIZE : 1];
    const Plan& plan = state.plan;
    const bool has_signs = KIND == HERMITIAN && plan.negative;
    Offset live = state.whole_block();
    int buffer = 0;

#pragma unroll 1
    for (int pass = 0, before = -1; pass < MOST_PASSES && live != 0 && state.step > before; pass++) {
        before = state.step;
#pragma unroll
        for (int s = 0; s < min(A::Q, TILE / A::Y); s++) {
            const int r = A::diagonal_of(s);
#pragma unroll 1
            for (unsigned waiting = unsigned(live >> s * A::Y) & ((1u << A::Y) - 1); waiting != 0; waiting &= waiting - 1) {
                const int j = s * A::Y + __ffs(waiting) - 1;
                T *column = columns[buffer], *row = KIND == LU ? rows[buffer] : column;
                buffer ^= 1;
                a.publish_column(s, j, column);
                if (KIND == LU) a.publish_row(r, j, row);
                __syncthreads();

                T pivot = as_diagonal(column[j]), divisor = pivot;
                if (has_signs) {
                    const Real sign = plan.negative[state.to.first + j] ? -1 : 1, tiny = Real(plan.floor.tiny);
                    if (!(sign * real(pivot) >= tiny)) pivot = from_real(sign * tiny / 2);
                    divisor = usable(plan.floor, pivot);
                }
                const T scale = KIND == LU ? inverse(divisor) : column_scale(divisor);
                const T reciprocal = KIND == LU ? scale : negated_if(KIND == HERMITIAN && real(divisor) < 0, scale * scale);
                const bool has_row = A::row(r) == j, has_column = KIND == LU && A::col(s) == j;
                T left[A::P];
#pragma unroll
                for (int p = 0; p < A::P; p++) left[p] = -(p == r && has_row ? from_real(1) : column[A::row(p)]) * reciprocal;
                if (!has_signs && !is_large_enough<A::SIZE>(state, pivot, column, row, live)) continue;

#pragma unroll
                for (int q = 0; q < A::Q; q++) {
                    const T right = KIND != LU ? mirror(column[A::col(q)]) : q == s && has_column ? from_real(1) : row[A::col(q)];
#pragma unroll
                    for (int p = 0; p < A::P; p++) {
                        if ((p == r && has_row) || (q == s && has_column)) a.at[p][q] = T{};
                        add_product(a.at[p][q], left[p], right);
                    }
                }
                live &= ~(1ull << j);
                if (int(threadIdx.x) == j) state.left_from = state.right_from = j;
                state.record(
                    pivot, [&](int e) { return e == j ? scale : column[e] * scale; },
                    [&](int e) { return e == j ? from_real(1) : row[e]; });
            }
        }
    }
    return live;
}
