// The permutation and the scaling between the caller's columns and the vectors of a solve.
#pragma once
#include "solve/vectors.cuh"

// How the caller's rows correspond to those of the vectors.
struct Mapping {
    const Index* position;
    const double* scale;  // null if there is no scaling
    int conjugate;
    Index size;  // the caller's rows; `position` goes on to the rows of any spare unknowns
};

DEVICE T mapped(const Mapping& mapping, Index i, T value) {
    if (mapping.scale) value = narrow(widen(value) * mapping.scale[i]);
    return mapping.conjugate ? conj(value) : value;
}
