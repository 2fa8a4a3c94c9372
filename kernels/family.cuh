// The children of a small front, as a block keeps them in shared memory. Their blocks are small, and so one strip each.
#pragma once
#include "front.cuh"

template <int MOST_ROWS>
struct Family {
    Offset block[MAX_CHILDREN];
    Index stride[MAX_CHILDREN];
    signed char source[MAX_CHILDREN][MOST_ROWS];  // as in Plan::sources

    // The whole block calls it, and then needs a barrier.
    DEVICE void load(const Plan& plan, const Front& front) {
        if (front.children == 0) return;
        const Index size = front.pivots + front.updates, me = threadIdx.x;
        const Front* child = plan.fronts + front.first_child;
        const int* sources = plan.sources + child->sources_at;
        if (me < front.children) block[me] = child[me].block, stride[me] = child[me].block_stride;
#pragma unroll 4
        for (Index e = me; e < front.children * MOST_ROWS; e += blockDim.x) {
            const Index c = e / MOST_ROWS, i = e % MOST_ROWS;
            source[c][i] = i < size ? sources[c * size + i] : -1;
        }
    }
};
