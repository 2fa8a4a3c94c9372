// The product L Rᴴ, or L G, for one tile, by a block of 128 threads. Each warp owns a quarter of it, in the
// layout of the tensor cores' accumulators. Launch: shared memory for STAGES × 2 × DEPTH × PITCH elements.
#pragma once
#include "common/front.cuh"
#include "common/tensor_cores.cuh"
#include "factor/kind.cuh"

// The operands pass through shared memory in a pipeline of STAGES stages, each of which holds DEPTH columns of A and of
// B. The columns are PITCH apart, which spreads the lanes of a fragment over all banks. For the Hermitian kind, the
// padding after each column of B holds its pivot, whose sign is needed.
constexpr int STAGES = 3;
constexpr int DEPTH = sizeof(T) == 16 ? 8 : 16;
constexpr int PITCH = sizeof(T) == 16 ? TILE + 2 : TILE + 4;

// Where in the tile this thread's sum[p][q] lies.
DEVICE int product_row(int p) { return threadIdx.x / 32 % 2 * 32 + threadIdx.x % 32 / 4 + 8 * p; }
DEVICE int product_col(int q) { return threadIdx.x / 64 * 32 + threadIdx.x % 4 * 2 + q / 2 * 8 + q % 2; }

// Entry (i, k) of the matrix B whose adjoint multiplies A. B is R in an UPDATE, and otherwise Gᴴ.
template <bool UPDATE, class V>
DEVICE V right_operand(const V* b, int i, int k) {
    if (!UPDATE) return conj(b[i + k * PITCH]);
    return right_entry(b[i + k * PITCH], b[(KIND == HERMITIAN ? TILE : i) + k * PITCH]);
}

// sum += A Bᴴ over one stage.
template <bool UPDATE, class V>
DEVICE void multiply_stage(V (&sum)[4][8], const V* a, const V* b) {
#pragma unroll 4
    for (int k = 0; k < DEPTH; k++) {
        V left[4];
#pragma unroll
        for (int p = 0; p < 4; p++) left[p] = a[product_row(p) + k * PITCH];
#pragma unroll
        for (int q = 0; q < 8; q++) {
            const V right = conj(right_operand<UPDATE>(b, product_col(q), k));
#pragma unroll
            for (int p = 0; p < 4; p++) add_product(sum[p][q], left[p], right);
        }
    }
}

#if HAS_DOUBLE_MMA
// sum += A Bᴴ over one stage, on the tensor cores. Overload resolution picks it when T is in double precision.
template <bool UPDATE>
DEVICE void multiply_stage(Wide (&sum)[4][8], const Wide* a, const Wide* b) {
    a += product_row(0) + threadIdx.x % 4 * PITCH;
    b += threadIdx.x % 4 * PITCH;
    const int col = threadIdx.x / 64 * 32 + threadIdx.x % 32 / 4;
#pragma unroll
    for (int k = 0; k < DEPTH; k += 8) {
        Wide left[2][4];
#pragma unroll
        for (int e = 0; e < 8; e++) left[e / 4][e % 4] = a[e / 4 * 16 + e % 2 * 8 + (k + e % 4 / 2 * 4) * PITCH];
#pragma unroll
        for (int q = 0; q < 8; q += 2) {
            const Wide right[2] = {right_operand<UPDATE>(b, col + 4 * q, k),
                                   right_operand<UPDATE>(b, col + 4 * q, k + 4)};
#pragma unroll
            for (int p = 0; p < 4; p += 2)
                multiply_fragment(sum[p][q], sum[p][q + 1], sum[p + 1][q], sum[p + 1][q + 1], left[p / 2], right);
        }
    }
}
#endif

// A and B are `depth` columns of a front's panels, with a_rows and b_rows rows left in them.
struct Operands {
    const T *a, *b;
    const T* pivots;  // the pivots of those columns
    Offset stride;
    int a_rows, b_rows, depth;
    bool a_upper;  // A counts as zero below its diagonal
};

DEVICE T* stage_memory(int stage) { return reinterpret_cast<T*>(shared_memory) + stage % STAGES * 2 * DEPTH * PITCH; }

// Starts copying a stage's columns into shared memory, with zeros beyond the operands' edges.
template <bool UPDATE>
DEVICE void fetch_stage(const Operands& from, int stage) {
    if (stage * DEPTH < from.depth) {
        const int i = threadIdx.x % TILE, first = stage * DEPTH + threadIdx.x / TILE;
        T* to = stage_memory(stage) + i + threadIdx.x / TILE * PITCH;
        const T* a = from.a + i + first * from.stride;
        const Offset b_stride = UPDATE ? from.stride : 1;
        const T* b = from.b + i * (UPDATE ? 1 : from.stride) + first * b_stride;
        const int a_starts = from.a_upper ? i - first : 0;
        const int a_ends = i < from.a_rows ? from.depth - first : 0, b_ends = i < from.b_rows ? from.depth - first : 0;
#pragma unroll
        for (int k = 0; k < DEPTH; k += 2) {
            copy_async(to + k * PITCH, a + k * from.stride, k >= a_starts && k < a_ends);
            copy_async(to + (DEPTH + k) * PITCH, b + k * b_stride, k < b_ends);
        }
        const int k = stage * DEPTH + threadIdx.x;
        if (UPDATE && KIND == HERMITIAN && threadIdx.x < DEPTH)
            copy_async(stage_memory(stage) + (DEPTH + threadIdx.x) * PITCH + TILE, from.pivots + k, k < from.depth);
    }
    commit_copies();
}

// c = −L Rᴴ in an UPDATE, and otherwise L G. Callers add an update to their tile afterwards: summing small terms into
// a large entry would round each at the size of that entry.
template <bool UPDATE>
DEVICE void tile_product(T (&c)[4][8], const Operands& from) {
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) fetch_stage<UPDATE>(from, stage);
#pragma unroll
    for (int e = 0; e < 32; e++) c[e / 8][e % 8] = T{};
    for (int stage = 0; stage * DEPTH < from.depth; stage++) {
        await_copies<STAGES - 2>();
        __syncthreads();
        fetch_stage<UPDATE>(from, stage + STAGES - 1);
        const T* a = stage_memory(stage);
        multiply_stage<UPDATE>(c, a, a + DEPTH * PITCH);
    }
#pragma unroll
    for (int e = 0; e < 32; e++) c[e / 8][e % 8] = UPDATE ? -c[e / 8][e % 8] : c[e / 8][e % 8];
}

DEVICE void store_product(const T (&c)[4][8], T* to, Offset stride, int rows, int cols) {
#pragma unroll
    for (int q = 0; q < 8; q++)
#pragma unroll
        for (int p = 0; p < 4; p++)
            if (product_row(p) < rows && product_col(q) < cols) to[product_row(p) + product_col(q) * stride] = c[p][q];
}
