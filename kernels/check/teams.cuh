// How the kernels that go between the caller's columns and a wide solve divide their work. Launch: 256 threads, in any
// number of blocks.
//
// A team of WIDTH adjacent lanes owns a row, and each lane has one right-hand side of every group. So a team moves
// whole groups of a row of interleaved vectors, and a block moves runs of 32 rows of the caller's columns.
#pragma once
#include "check/measures.cuh"

// The most groups of right-hand sides: MOST_COLUMNS in src/backend, over WIDTH.
constexpr int GROUPS = 32 / WIDTH;
constexpr Index TEAMS = 256 / WIDTH;

DEVICE Index team() { return threadIdx.x / WIDTH; }
DEVICE Index own_column(int group) { return group * WIDTH + threadIdx.x % WIDTH; }

// The team's first row and the distance to its next, if all blocks of the grid stride over the rows.
DEVICE Index first_row() { return (blockIdx.y * gridDim.x + blockIdx.x) * TEAMS + team(); }
DEVICE Index row_step() { return gridDim.y * gridDim.x * TEAMS; }

// Raises measure m of each of `count` right-hand sides to the block's maximum of bits[group][m].
template <int COUNT>
DEVICE void raise_maxima(const unsigned (&bits)[GROUPS][COUNT], Index count, unsigned* measures) {
    __shared__ unsigned of_warp[8][COUNT][32];
#pragma unroll
    for (int e = 0; e < GROUPS * COUNT; e++) {
        unsigned most = bits[e / COUNT][e % COUNT];
        for (int mask = WIDTH; mask < 32; mask *= 2) most = max(most, from_lane_xor(most, mask));
        if (threadIdx.x % 32 < WIDTH) of_warp[threadIdx.x / 32][e % COUNT][own_column(e / COUNT)] = most;
    }
    __syncthreads();
    const Index column = threadIdx.x % 32, m = threadIdx.x / 32;
    if (m >= COUNT || column >= count) return;
    unsigned most = 0;
    for (int warp = 0; warp < 8; warp++) most = max(most, of_warp[warp][m][column]);
    // A stale read costs only a needless atomic.
    if (most > measures[column * MEASURES + m]) atomicMax(measures + column * MEASURES + m, most);
}

// Reads the thread's entries of row i of `count` columns, with zeros beyond those.
DEVICE void read_row(Columns from, Index i, Index count, T (&row)[GROUPS]) {
#pragma unroll
    for (int q = 0; q < GROUPS; q++) row[q] = own_column(q) < count ? from.data[i + own_column(q) * from.stride] : T{};
}
