// The product A Bᴴ for one tile, by a block of 128 threads. Each warp owns a quarter of it, in the layout of the
// tensor cores' accumulators. Launch: shared memory for STAGES × 2 × DEPTH × PITCH elements.
#pragma once
#include "front.cuh"
#include "ptx.cuh"

// A stage holds DEPTH columns of A and of B. PITCH spreads the lanes of a fragment over all banks.
constexpr int STAGES = 3;
constexpr int DEPTH = sizeof(T) == 16 ? 8 : 16;
constexpr int PITCH = sizeof(T) == 16 ? TILE + 2 : TILE + 4;

// Where in the tile this thread's sum[p][q] lies.
DEVICE int product_row(int p) { return threadIdx.x / 32 % 2 * 32 + threadIdx.x % 32 / 4 + 8 * p; }
DEVICE int product_col(int q) { return threadIdx.x / 64 * 32 + threadIdx.x % 4 * 2 + q / 2 * 8 + q % 2; }

// sum += A Bᴴ over one stage.
template <class V>
DEVICE void multiply_stage(V (&sum)[4][8], const V* a, const V* b) {
#pragma unroll 4
    for (int k = 0; k < DEPTH; k++) {
        V left[4];
#pragma unroll
        for (int p = 0; p < 4; p++) left[p] = a[product_row(p) + k * PITCH];
#pragma unroll
        for (int q = 0; q < 8; q++) {
            const V right = conj(b[product_col(q) + k * PITCH]);
#pragma unroll
            for (int p = 0; p < 4; p++) add_product(sum[p][q], left[p], right);
        }
    }
}

#if HAS_DOUBLE_MMA
DEVICE void multiply_fragment(double& c00, double& c01, double& c10, double& c11, const double (&a)[4],
                              const double (&b)[2]) {
    mma(c00, c01, c10, c11, a, b);
}

DEVICE void multiply_fragment(Complex<double>& c00, Complex<double>& c01, Complex<double>& c10, Complex<double>& c11,
                              const Complex<double> (&a)[4], const Complex<double> (&b)[2]) {
    const double a_re[4] = {a[0].re, a[1].re, a[2].re, a[3].re}, a_im[4] = {a[0].im, a[1].im, a[2].im, a[3].im};
    const double b_re[2] = {b[0].re, b[1].re}, b_im[2] = {b[0].im, b[1].im}, minus_b_im[2] = {-b[0].im, -b[1].im};
    mma(c00.re, c01.re, c10.re, c11.re, a_re, b_re);
    mma(c00.im, c01.im, c10.im, c11.im, a_im, b_re);
    mma(c00.re, c01.re, c10.re, c11.re, a_im, b_im);
    mma(c00.im, c01.im, c10.im, c11.im, a_re, minus_b_im);
}

// The same on the tensor cores. Overload resolution picks it when T is in double precision.
DEVICE void multiply_stage(Wide (&sum)[4][8], const Wide* a, const Wide* b) {
    a += product_row(0) + threadIdx.x % 4 * PITCH;
    b += threadIdx.x / 64 * 32 + threadIdx.x % 32 / 4 + threadIdx.x % 4 * PITCH;
#pragma unroll
    for (int k = 0; k < DEPTH; k += 8) {
        Wide left[2][4];
#pragma unroll
        for (int e = 0; e < 8; e++) left[e / 4][e % 4] = a[e / 4 * 16 + e % 2 * 8 + (k + e % 4 / 2 * 4) * PITCH];
#pragma unroll
        for (int q = 0; q < 8; q += 2) {
            const Wide right[2] = {b[4 * q + k * PITCH], b[4 * q + (k + 4) * PITCH]};
#pragma unroll
            for (int p = 0; p < 4; p += 2)
                multiply_fragment(sum[p][q], sum[p][q + 1], sum[p + 1][q], sum[p + 1][q + 1], left[p / 2], right);
        }
    }
}
#endif

// A and B are `depth` columns of one panel, with a_rows and b_rows rows left in it.
struct Operands {
    const T *a, *b;
    Offset stride;
    int a_rows, b_rows, depth;
    bool a_upper;  // A counts as zero below its diagonal
};

DEVICE T* stage_memory(int stage) { return reinterpret_cast<T*>(shared_memory) + stage % STAGES * 2 * DEPTH * PITCH; }

DEVICE void fetch_stage(const Operands& from, int stage) {
    if (stage * DEPTH < from.depth) {
        const int i = threadIdx.x % TILE, first = stage * DEPTH + threadIdx.x / TILE;
        T* to = stage_memory(stage) + i + threadIdx.x / TILE * PITCH;
        const T* a = from.a + i + first * from.stride;
        const T* b = from.b + i + first * from.stride;
        const int a_starts = from.a_upper ? i - first : 0;
        const int a_ends = i < from.a_rows ? from.depth - first : 0, b_ends = i < from.b_rows ? from.depth - first : 0;
#pragma unroll
        for (int k = 0; k < DEPTH; k += 2) {
            copy_async(to + k * PITCH, a + k * from.stride, k >= a_starts && k < a_ends);
            copy_async(to + (DEPTH + k) * PITCH, b + k * from.stride, k < b_ends);
        }
    }
    commit_copies();
}

// c = −A Bᴴ. Callers add it to their tile afterwards: summing small terms into a large entry would round each at the
// size of that entry.
DEVICE void negative_product(T (&c)[4][8], const Operands& from) {
#pragma unroll
    for (int stage = 0; stage < STAGES - 1; stage++) fetch_stage(from, stage);
#pragma unroll
    for (int e = 0; e < 32; e++) c[e / 8][e % 8] = T{};
    for (int stage = 0; stage * DEPTH < from.depth; stage++) {
        await_copies<STAGES - 2>();
        __syncthreads();
        fetch_stage(from, stage + STAGES - 1);
        const T* a = stage_memory(stage);
        multiply_stage(c, a, a + DEPTH * PITCH);
    }
#pragma unroll
    for (int e = 0; e < 32; e++) c[e / 8][e % 8] = -c[e / 8][e % 8];
}
