// The product L Rᴴ, or L G, for one tile, by a block of 128 threads. Each warp owns a quarter of it, in the
// layout of the tensor cores' accumulators. Launch: shared memory for STAGES × 2 × DEPTH × PITCH elements.
#pragma once
#include "common/tensor_cores.cuh"
#include "factor/kind.cuh"
#include "factor/operand_copies.cuh"

// Three blocks on a multiprocessor measured 6% faster on an H100 than four, whose registers spill. The sums of complex
// elements take twice the registers.
#define TILE_KERNEL extern "C" __global__ void __launch_bounds__(128, COMPLEX ? 2 : 3)

// Where in the tile this thread's sum[p][q] lies.
DEVICE int product_row(int p) { return threadIdx.x / 32 % 2 * 32 + threadIdx.x % 32 / 4 + 8 * p; }
DEVICE int product_col(int q) { return threadIdx.x / 64 * 32 + threadIdx.x % 4 * 2 + q / 2 * 8 + q % 2; }

// Loads an operand from shared memory. The tensor cores take the real parts of a fragment in adjacent registers, so in
// double precision the two parts of a complex number are loaded apart, straight into those.
template <class V>
DEVICE V operand_at(const V* place) {
    return *place;
}
#if HAS_DOUBLE_MMA
DEVICE Complex<double> operand_at(const Complex<double>* place) {
    const volatile double* parts = &place->re;
    return {parts[0], parts[1]};
}
#endif

// Entry (i, k) of the matrix B whose adjoint multiplies A. B is R in an UPDATE, and otherwise Gᴴ.
template <bool UPDATE>
DEVICE T right_operand(const T* b, int i, int k) {
    const T stored = operand_at(b + i + k * PITCH);
    return !UPDATE || KIND == SYMMETRIC ? conj(stored) : stored;
}

// sum += A Bᴴ over one stage, on the tensor cores. It is a template so that only GPUs with them compile it.
template <bool UPDATE, class V>
DEVICE void multiply_on_tensor_cores(V (&sum)[4][8], const V* a, const V* b) {
    const int col = threadIdx.x / 64 * 32 + threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    a += product_row(0) + t * PITCH;
#pragma unroll
    for (int k = 0; k < DEPTH; k += 8) {
        V left[2][4];
#pragma unroll
        for (int e = 0; e < 8; e++)
            left[e / 4][e % 4] = operand_at(a + e / 4 * 16 + e % 2 * 8 + (k + e % 4 / 2 * 4) * PITCH);
#pragma unroll
        for (int q = 0; q < 8; q += 2) {
            const V right[2] = {right_operand<UPDATE>(b, col + 4 * q, k + t),
                                right_operand<UPDATE>(b, col + 4 * q, k + t + 4)};
#pragma unroll
            for (int p = 0; p < 4; p += 2)
                multiply_fragment(sum[p][q], sum[p][q + 1], sum[p + 1][q], sum[p + 1][q + 1], left[p / 2], right);
        }
    }
}

// The same, without them.
template <bool UPDATE>
DEVICE void multiply_plainly(T (&sum)[4][8], const T* a, const T* b) {
#pragma unroll 4
    for (int k = 0; k < DEPTH; k++) {
        T left[4];
#pragma unroll
        for (int p = 0; p < 4; p++) left[p] = a[product_row(p) + k * PITCH];
#pragma unroll
        for (int q = 0; q < 8; q++) {
            const T right = conj(right_operand<UPDATE>(b, product_col(q), k));
#pragma unroll
            for (int p = 0; p < 4; p++) add_product(sum[p][q], left[p], right);
        }
    }
}

// sum += A Bᴴ over one stage. In single precision it uses the tensor cores only if it `splits`.
template <bool UPDATE>
DEVICE void multiply_stage(T (&sum)[4][8], const T* a, const T* b, bool splits = false) {
    if constexpr (ON_TENSOR_CORES && sizeof(Real) == 8) return multiply_on_tensor_cores<UPDATE>(sum, a, b);
    if constexpr (ON_TENSOR_CORES && sizeof(Real) == 4) {
        if (splits) {
            T terms[4][8] = {};
            multiply_on_tensor_cores<UPDATE>(terms, a, b);
#pragma unroll
            for (int e = 0; e < 32; e++) sum[e / 8][e % 8] = sum[e / 8][e % 8] + terms[e / 8][e % 8];
            return;
        }
    }
    multiply_plainly<UPDATE>(sum, a, b);
}

// A and B are `depth` columns of a front's panels, with a_rows and b_rows rows left in them.
struct Operands {
    const T *a, *b;
    const T* pivots;  // the pivots of those columns
    Index stride;
    int a_rows, b_rows, depth;
    bool a_upper;  // A counts as zero below its diagonal
    bool splits;   // a product in single precision may run on the tensor cores
};

// c += A Bᴴ, for operands that these copy.
template <bool UPDATE, class CopyA, class CopyB>
DEVICE void run_pipeline(T (&c)[4][8], const Operands& operands, CopyA a, CopyB b) {
    constexpr int OPERAND = DEPTH * PITCH, STAGE = 2 * OPERAND;
    T* stages = reinterpret_cast<T*>(shared_memory);
    const bool has_entries = product_row(0) / 32 * 32 < operands.a_rows && product_col(0) / 32 * 32 < operands.b_rows;
    const int depth = operands.depth;
    [[maybe_unused]] Real pivot = 0;  // lane k has that of column k of the next stage to be multiplied
    // Each round starts the copies of the stage at column `first`, and multiplies the stage that is STAGES − 1 before
    // it.
#pragma unroll 1
    for (int first = 0, newest = 0; first < depth + (STAGES - 1) * DEPTH; first += DEPTH) {
        const int oldest = newest == (STAGES - 1) * STAGE ? 0 : newest + STAGE;
        const bool multiplies = first >= (STAGES - 1) * DEPTH;
        if (multiplies) await_copies<STAGES - 2>();
        if constexpr (UPDATE && KIND == HERMITIAN) {
            // R's columns have the signs of their pivots. Applying those here, once, keeps the loop of products bare.
            const unsigned negative = __ballot_sync(ALL_LANES, is_below_zero(pivot));
            if (negative != 0) b.negate(stages + oldest + OPERAND, negative);
            const int next = first - (STAGES - 2) * DEPTH + threadIdx.x % DEPTH;
            pivot = next >= 0 && next < depth ? real(operands.pivots[next]) : 0;
        }
        if (multiplies) __syncthreads();
        if (first < depth) a.next(stages + newest, depth - first), b.next(stages + newest + OPERAND, depth - first);
        commit_copies();
        if (multiplies && has_entries)
            multiply_stage<UPDATE>(c, stages + oldest, stages + oldest + OPERAND, operands.splits);
        newest = oldest;
    }
}

// c += L Rᴴ in an UPDATE, and otherwise c += L G. The block must have passed a barrier since it last used its dynamic
// shared memory. A product that is cut at multiples of TILE columns has the same bits as the whole one.
template <bool UPDATE>
DEVICE void add_tile_product(T (&c)[4][8], const Operands& of) {
    const Index stride = of.stride;
    const bool in_words = stride % WORD == 0 && (Offset(of.a) | Offset(of.b)) % 16 == 0 && !of.a_upper;
    if (UPDATE && in_words)
        run_pipeline<true>(c, of, WordCopy(of.a, stride, of.a_rows), WordCopy(of.b, stride, of.b_rows));
    else if (UPDATE)
        run_pipeline<true>(c, of, ElementCopy(of.a, stride, of.a_rows, of.a_upper),
                           ElementCopy(of.b, stride, of.b_rows));
    else if (in_words)
        run_pipeline<false>(c, of, WordCopy(of.a, stride, of.a_rows), TransposedCopy(of.b, stride, of.b_rows));
    else
        run_pipeline<false>(c, of, ElementCopy(of.a, stride, of.a_rows), TransposedCopy(of.b, stride, of.b_rows));
}

// Calls visit(entry, is_within, place) for this thread's entries of a tile, where `place` is the entry's address in a
// matrix of rows × cols. The places of a column differ by constants, which keeps the address arithmetic short.
template <class Entry, class Visit>
DEVICE void each_place(Entry (&c)[4][8], T* matrix, Offset stride, int rows, int cols, Visit visit) {
    matrix += product_row(0) + product_col(0) * stride;
    rows -= product_row(0), cols -= product_col(0);
#pragma unroll
    for (int q = 0; q < 8; q++) {
        const int j = q / 2 * 8 + q % 2;
        T* column = matrix + j * stride;
#pragma unroll
        for (int p = 0; p < 4; p++) visit(c[p][q], 8 * p < (j < cols ? rows : 0), column + 8 * p);
    }
}

DEVICE void store_product(const T (&c)[4][8], T* to, Offset stride, int rows, int cols) {
    each_place(c, to, stride, rows, cols, [](T entry, bool is_within, T* place) {
        if (is_within) *place = entry;
    });
}

// Subtracts a product from a tile or, if the tile is `fresh`, from zero. A product is summed by itself and subtracted
// afterwards, because summing small terms into a large entry would round each at the size of that entry.
DEVICE void subtract_product(T (&c)[4][8], T* from, Offset stride, int rows, int cols, bool fresh = false) {
    each_place(c, from, stride, fresh ? 0 : rows, cols,
               [](T& entry, bool is_within, T* place) { entry = (is_within ? *place : T{}) - entry; });
    store_product(c, from, stride, rows, cols);
}
