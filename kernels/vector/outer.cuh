// An outer product, sampled at the caller's entries of a sparse matrix.
#pragma once
#include "vector/elementwise.cuh"

// The product U Vᴴ of `each` columns of u and of v, for each of several matrices with one pattern. `places` has the row
// and the column of each entry, the latter marked as MIRRORED if the entry stands for its mirror image too.
struct Outer {
    const Index* places;
    const T* u;
    const T* v;
    T* to;
    Offset u_stride, v_stride, to_stride, entries, matrices, each;
    int signs[2];  // as in Gather
};

// Sets each entry to minus the product at its places, or with `add` subtracts that from it. Launch: 256 threads, in any
// number of blocks.
KERNEL(256) subtract_outer(Outer outer, int add) {
    EACH(k, outer.entries * outer.matrices) {
        const Offset entry = outer.matrices == 1 ? k : k % outer.entries, matrix = outer.matrices == 1 ? 0 : k / outer.entries;
        const Index row = outer.places[2 * entry], marked = outer.places[2 * entry + 1], col = marked & ~MIRRORED;
        T sum{}, image{};
        for (Offset c = matrix * outer.each; c < (matrix + 1) * outer.each; c++) {
            const T *u = outer.u + c * outer.u_stride, *v = outer.v + c * outer.v_stride;
            add_product(sum, u[row], conj(v[col]));
            if (marked & MIRRORED) add_product(image, u[col], conj(v[row]));
        }
        sum = sum + (outer.signs[0] == outer.signs[1] ? image : conj(image)) * Real(outer.signs[0]);
        T& to = outer.to[entry + matrix * outer.to_stride];
        to = add ? to - sum : -sum;
    }
}
