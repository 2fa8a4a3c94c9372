// The inversion of small fronts, whose pivots are all in one diagonal block.
#pragma once
#include "inverse/level.cuh"

// A block owns a front, and gathers its Z₂₂ into shared memory. It takes Z₁₁ as R₁₁⁻ᴴ (L₁₁⁻¹ − R₂₁ᴴ Z₂₁), which needs no
// multipliers of the other side. Launch: up to 256 threads, and for a front of p pivots and u update rows, shared
// memory for (u | 1)(u + 2p) + p² elements.
KERNEL(256) invert_small(Plan both, Inverse whole, const Tile* tiles) {
    const Plan plan = own_side(both);
    const Inverse inverse = own_side(whole);
    const Index index = tiles[blockIdx.x].front;
    const Front front = plan.fronts[index];
    const int p = front.pivots, u = front.updates, pitch = u | 1, stride = front.panel_stride;
    T* z22 = reinterpret_cast<T*>(shared_memory);
    T *y = z22 + pitch * u, *z21 = y + pitch * p, *w = z21 + pitch * p;
    T* panel = z_column(inverse, inverse.own, front, 0);

    if (u > 0) {
        const Front parent = plan.fronts[inverse.parents[index]];
        const Index* rows = inverse.parent_rows + front.rows_at;
        for (int e = threadIdx.x; e < u * u; e += blockDim.x) {
            const int i = e % u, j = e / u;
            if (i < j) continue;
            const T* from = z_column(inverse, inverse.parent, parent, rows[j]) + rows[i];
            const T lower = *from;
            z22[j + i * pitch] = mirror(KIND == LU ? from[inverse.other] : lower);
            z22[i + j * pitch] = lower;
            if (front.children > 0) z_column(inverse, inverse.own, front, p + j)[p + i] = lower;
        }
    }
    for (int e = threadIdx.x; e < u * p; e += blockDim.x) {
        const int i = e % u, j = e / u;
        const T* l21 = plan.arena + front.panel + p + i;
        T sum{};
        for (int k = inverse_starts(j); k < p; k++) add_product(sum, l21[k * stride], left_inverse(plan, front, k, j));
        y[i + j * pitch] = sum;
    }
    __syncthreads();
    for (int e = threadIdx.x; e < u * p; e += blockDim.x) {
        const int i = e % u, j = e / u;
        T sum{};
        for (int k = 0; k < u; k++) add_product(sum, z22[i + k * pitch], y[k + j * pitch]);
        panel[p + i + j * stride] = z21[i + j * pitch] = -sum;
    }
    __syncthreads();
    for (int e = threadIdx.x; e < p * p; e += blockDim.x) {
        const int j = e % p, i = e / p;
        // Row i of Z₁₁ reads only the rows of W from its tile on, and only up to its diagonal.
        if (KIND == CHOLESKY && i < j) continue;
        const T* r21 = plan.arena + plan.right + front.panel + p + i * stride;
        const T pivot = KIND == HERMITIAN ? plan.pivots[front.first + i] : T{};
        T sum{};
        for (int k = 0; k < u; k++) add_product(sum, conj(right_entry(r21[k], pivot)), z21[k + j * pitch]);
        w[j + i * p] = left_inverse(plan, front, i, j) - sum;
    }
    __syncthreads();
    for (int e = threadIdx.x; e < p * p; e += blockDim.x) {
        const int j = e % p, i = e / p;
        if (i < j) continue;
        T sum{};
        for (int k = inverse_starts(i); k < p; k++) add_product(sum, right_inverse(plan, front, i, k), w[j + k * p]);
        panel[i + j * stride] = sum;
    }
}
