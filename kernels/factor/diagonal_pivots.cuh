// Takes the diagonal entries of a pivot block as pivots, in their order, wherever they are large enough.
//
// A step takes as long as one warp needs to issue its instructions, so it has few: there is no search and one barrier,
// and all register indices are constants. The pivot's row and column are left as they are, and not cleared and updated.
// That makes them those of the inverses but for a factor, which `Elimination` applies when it writes them.
#pragma once
#include "factor/elimination.cuh"

// No diagonal pivot may have an entry larger than this in its column or row of the inverses of the unit triangular
// factors. Bounded multipliers alone let those grow exponentially, which would hide that a tile is nearly singular.
constexpr Real MOST_INVERSE_ENTRY = 8;

// The most passes over the diagonal. The second takes the constraints that came before their unknowns.
constexpr int MOST_PASSES = 2;

// The test of a pivot against its column and, for LU, its row. Each warp makes the whole test, and a lane looks at
// every 32nd entry. An entry may be as large as `share` times the pivot plus `fixed`.
template <int SIZE>
struct PivotTest {
    static constexpr int COUNT = SIZE > 32 ? 2 : 1;
    Real share[COUNT], fixed[COUNT];

    static DEVICE int entry(int k) { return min(int(threadIdx.x % 32) + 32 * k, SIZE - 1); }

    DEVICE explicit PivotTest(int pivots) {
#pragma unroll
        for (int k = 0; k < COUNT; k++)
            share[k] = 1 / PAIR_WEIGHT, fixed[k] = entry(k) < pivots ? 0 : magnitude_of(INFINITE_BITS);
    }

    DEVICE bool passes(Real size, Real tiny, const T* column, const T* row) const {
        bool passes = size >= tiny;
#pragma unroll
        for (int k = 0; k < COUNT; k++) {
            const Real most = share[k] * size + fixed[k];
            passes &= size_of(column[entry(k)]) <= most;
            if (KIND == LU) passes &= size_of(row[entry(k)]) <= most;
        }
        return !__any_sync(ALL_LANES, !passes);
    }

    // Notes that row and column j, which lane entry k looks at, hold the inverses from now on.
    DEVICE void retire(int k, int j, Real size) {
        if (entry(k) == j) share[k] = 0, fixed[k] = MOST_INVERSE_ENTRY * size;
    }
};

// Replaces a pivot that lacks its expected sign, and gives the value to record for it.
DEVICE T enforce_sign(T& pivot, bool is_negative, PivotFloor floor) {
    const Real sign = is_negative ? -1 : 1, tiny = Real(floor.tiny);
    const T recorded = from_real(sign * real(pivot) >= tiny ? real(pivot) : sign * tiny / 2);
    pivot = usable(floor, recorded);
    return recorded;
}

// It gives the rows and columns that are left, as bits. With expected signs it takes every pivot.
template <class A>
DEVICE Offset take_diagonal_pivots(Elimination& state, A& a) {
    // Steps alternate between two buffers, so that one barrier for each is enough. A buffer holds the column, and then
    // the row for LU, or the value to record for a pivot with an expected sign.
    constexpr int BUFFER = A::SIZE + (KIND == LU ? A::SIZE : 1);
    __shared__ T buffers[2 * BUFFER];
    T* column = buffers;
    int to_other_buffer = BUFFER;

    const Plan& plan = state.plan;
    const bool has_signs = KIND == HERMITIAN && plan.negative;
    const Real tiny = Real(plan.floor.tiny);
    const int me = threadIdx.x, own = min(me, A::SIZE - 1);
    PivotTest<A::SIZE> test(state.pivots);
    Offset live = state.whole_block();

#pragma unroll 1
    for (int pass = 0, before = -1; pass < MOST_PASSES && live != 0 && state.step > before; pass++) {
        before = state.step;
#pragma unroll
        for (int s = 0; s < min(A::Q, TILE / A::Y); s++) {
            const int r = A::diagonal_of(s);
            unsigned waiting = unsigned(live >> s * A::Y) & ((1u << A::Y) - 1), taken = 0;
#pragma unroll 1
            for (unsigned bit; waiting != 0; waiting ^= bit) {
                bit = waiting & -waiting;
                const int j = s * A::Y + __popc(bit - 1);
                column += to_other_buffer, to_other_buffer = -to_other_buffer;
                T* row = column + A::SIZE;
                if (has_signs && A::row(r) == j && A::col(s) == j)
                    *row = enforce_sign(a.at[r][s], plan.negative[state.to.first + j], plan.floor);
                a.publish_column(s, j, column);
                if (KIND == LU) a.publish_row(r, j, row);
                __syncthreads();

                // There is no branch from here on, so that the test overlaps with the division. A pivot that fails
                // makes an update of zero.
                const T pivot = as_diagonal(column[j]), scale = KIND == LU ? inverse(pivot) : column_scale(pivot);
                const bool passes = test.passes(size_of(pivot), tiny, column, row) | has_signs;
                const bool is_negative = KIND == HERMITIAN && real(pivot) < 0;
                const T factor = !passes ? T{} : negated_if(!is_negative, KIND == LU ? scale : scale * scale);
                T left[A::P];
#pragma unroll
                for (int p = 0; p < A::P; p++) left[p] = (p == r && A::row(p) == j ? T{} : column[A::row(p)]) * factor;
#pragma unroll
                for (int k = 0; k < A::Q; k++) {
                    const int q = (s + k) % A::Q;
                    const T right = KIND != LU                 ? mirror(column[A::col(q)])
                                    : q == s && A::col(q) == j ? T{}
                                                               : row[A::col(q)];
#pragma unroll
                    for (int p = 0; p < A::P; p++) add_product(a.at[p][q], left[p], right);
                }

                const T own_left = (me == j ? from_real(1) : column[own] * state.left_factor) * scale;
                const T own_right = KIND != LU || me == j ? from_real(1) : row[own] * state.right_factor;
                state.record(KIND == HERMITIAN ? as_diagonal(column[has_signs ? A::SIZE : j]) : pivot, own_left,
                             own_right, passes);
                taken |= passes ? bit : 0;
                test.retire(s * A::Y / 32, passes ? j : -1, size_of(pivot));
                if (me == j) state.left_factor = state.right_factor = factor;
            }
            live ^= Offset(taken) << s * A::Y;
        }
    }
    return live;
}
