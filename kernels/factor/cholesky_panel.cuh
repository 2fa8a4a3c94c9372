// Cholesky factorization of one column of tiles of a large panel: first its diagonal tile, then the others.
#pragma once
#include "common/front.cuh"
#include "factor/cholesky_tile.cuh"

// Factorizes and inverts a diagonal tile, and records its pivots. A block owns a tile. Launch: 256 threads.
KERNEL(256) factor_diagonal(Plan plan, const Tile* tiles) {
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int corner = tile.col * TILE;
    const int rows = front.pivots + front.updates - corner, cols = min(TILE, int(front.pivots) - corner);
    const Offset stride = front.panel_stride;
    T* diagonal = plan.arena + front.panel + corner + corner * stride;
    const int x = threadIdx.x % 16, y = threadIdx.x / 16;

    T a[4][4];
#pragma unroll
    for (int q = 0; q < 4; q++)
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const int i = x + 16 * p, j = y + 16 * q;
            a[p][q] = i >= j && i < rows && j < cols ? diagonal[i + j * stride] : T{};
        }
    const Real* pivots = eliminate<16>(a, cols);
    if (int(threadIdx.x) < cols) plan.pivots[front.first + corner + threadIdx.x] = T{pivots[threadIdx.x]};
#pragma unroll
    for (int q = 0; q < 4; q++)
#pragma unroll
        for (int p = 0; p < 4; p++) {
            const int i = x + 16 * p, j = y + 16 * q;
            if (i < rows && j < cols) diagonal[i + j * stride] = a[p][q];
        }
}

// In shared memory the diagonal tile is four strips of STRIP columns, each stored from its own diagonal down.
constexpr int STRIP = 16;
constexpr int PACKED_TILE = STRIP * (64 + 48 + 32 + 16);
struct alignas(16) StripColumn {
    T at[STRIP];
};
DEVICE int strip_start(int strip) { return STRIP * strip * (2 * TILE + STRIP - STRIP * strip) / 2; }

// X = X / Lᴴ, for a tile X and the diagonal tile L of its column. It uses substitution, because multiplying by the
// inverse would lose the definiteness of ill-conditioned matrices. A block owns a tile, and a thread one row of one
// strip. Launch: 256 threads, and shared memory for PACKED_TILE + STRIP × TILE elements.
KERNEL(256) divide_tiles(Plan plan, const Tile* tiles) {
    const Tile tile = tiles[blockIdx.x];
    const Front front = plan.fronts[tile.front];
    await_earlier_kernels();
    const int corner = tile.col * TILE, cols = min(TILE, int(front.pivots) - corner);
    const Offset stride = front.panel_stride;
    const T* diagonal = plan.arena + front.panel + corner + corner * stride;
    const int lane = threadIdx.x % TILE, strip = threadIdx.x / TILE;
    const Index row = tile.row * TILE + lane;
    const int owned = row < front.pivots + front.updates ? cols - strip * STRIP : 0;
    T* mine = plan.arena + front.panel + row + (corner + strip * STRIP) * stride;

    T x[STRIP];
#pragma unroll
    for (int c = 0; c < STRIP; c++) x[c] = c < owned ? mine[c * stride] : T{};

    T* packed = reinterpret_cast<T*>(shared_memory);
    T* solved = packed + PACKED_TILE;
    if (lane >= strip * STRIP) {
        T* to = packed + strip_start(strip) + lane - strip * STRIP;
#pragma unroll
        for (int c = 0; c < STRIP; c++) {
            const int j = strip * STRIP + c;
            to[c * (TILE - strip * STRIP)] = lane >= j && lane < cols ? conj(diagonal[lane + j * stride]) : T{};
        }
    }

#pragma unroll 1
    for (int s = 0; s * STRIP < cols; s++) {
        const int height = TILE / STRIP - s;
        const StripColumn* l = reinterpret_cast<const StripColumn*>(packed + strip_start(s)) + strip - s;
        __syncthreads();
        if (strip == s) {
#pragma unroll
            for (int j = 0; j < STRIP; j++) {
                x[j] = x[j] * real(l[j * height].at[j]);  // the diagonal holds reciprocals
                solved[lane + j * TILE] = x[j];
#pragma unroll
                for (int c = j + 1; c < STRIP; c++) add_product(x[c], -x[j], l[j * height].at[c]);
            }
        }
        __syncthreads();
        if (strip > s && strip * STRIP < cols) {
#pragma unroll 4
            for (int j = 0; j < STRIP; j++) {
                const T left = -solved[lane + j * TILE];
#pragma unroll
                for (int c = 0; c < STRIP; c++) add_product(x[c], left, l[j * height].at[c]);
            }
        }
    }

#pragma unroll
    for (int c = 0; c < STRIP; c++)
        if (c < owned) mine[c * stride] = x[c];
}
