// The kind of factorization that a program is compiled for, by -DKIND. Every kind is A = L Rᴴ.
#pragma once
#include "common/element.cuh"

#define CHOLESKY 0   // R = L
#define HERMITIAN 1  // R = L S, where S holds the signs of the pivots
#define SYMMETRIC 2  // R = conj(L)
#define LU 3         // R = Uᴴ, stored like L in a second arena

// The entry across the diagonal from x, as the arena holds it.
DEVICE T mirror(T x) { return KIND == SYMMETRIC ? x : conj(x); }

// An entry of R, given the value that is stored in its place and the pivot of its column.
DEVICE T right_entry(T stored, T pivot) {
    if (KIND == HERMITIAN) return negated_if(real(pivot) < 0, stored);
    return KIND == SYMMETRIC ? conj(stored) : stored;
}
