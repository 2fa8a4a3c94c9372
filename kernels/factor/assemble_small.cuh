// The parts of a small front's assembly that do not depend on earlier kernels, and so can overlap with them.
#pragma once
#include "common/front.cuh"
#include "factor/kind.cuh"

// Sets a packed panel in shared memory to the matrix's entries, and for LU a second panel after it to those of Aᴴ. The
// whole block calls it, and needs a barrier before it reads the panels.
DEVICE void scatter_entries(const Plan& plan, const Front& front, T* panels) {
    const int pivots = front.pivots, size = pivots + front.updates;
    for (int e = threadIdx.x; e < (KIND == LU ? 2 : 1) * size * pivots; e += blockDim.x) panels[e] = T{};
    __syncthreads();
    // Four lanes a column: most columns have only a few entries, and each costs three dependent loads.
    for (int j = threadIdx.x / 4; j < pivots; j += blockDim.x / 4) {
        const Index* offsets = plan.entry_offsets + front.first + j;
        for (Index e = offsets[0] + threadIdx.x % 4; e < offsets[1]; e += 4) {
            const Entry entry = plan.entries[e];
            panels[entry.row + j * size] = value_at(plan, entry.lower);
            if (KIND == LU) panels[entry.row + (pivots + j) * size] = conj(value_at(plan, entry.upper));
        }
    }
}

// Where a small front's children keep their contribution blocks, in shared memory. Each block is small enough to be one
// strip.
template <int MOST_ROWS>
struct Children {
    Offset block[MAX_CHILDREN];
    Index stride[MAX_CHILDREN];
    signed char source[MAX_CHILDREN][MOST_ROWS];  // as in Plan::sources

    // The whole block calls it, and needs a barrier before it reads the result.
    DEVICE void load(const Plan& plan, const Front& front) {
        if (front.children == 0) return;
        const Index size = front.pivots + front.updates, me = threadIdx.x;
        const Front* child = plan.fronts + front.first_child;
        const int* sources = plan.sources + front.sources_at;
        if (me < front.children) block[me] = child[me].block, stride[me] = child[me].block_stride;
#pragma unroll 4
        for (Index e = me; e < front.children * MOST_ROWS; e += blockDim.x) {
            const Index c = e / MOST_ROWS, i = e % MOST_ROWS;
            source[c][i] = i < size ? sources[c * size + i] : -1;
        }
    }
};
