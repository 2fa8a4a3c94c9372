// The measures of an answer, which src/cpu/residual.rs defines. They are maxima over the rows, as magnitude_bits.
#pragma once
#include "common/element.cuh"

// Column-major columns in the caller's numbering.
struct Columns {
    T* data;
    Offset stride;
};

enum { COMPONENTWISE, STRICT, RESIDUAL, RIGHT_SIDE, SCALED_RESIDUAL, SCALED_RIGHT_SIDE, MATRIX, SOLUTION, MEASURES };

DEVICE double ratio(double error, double bound) { return error == 0 ? 0 : error / (bound < 1.7e308 ? bound : 1.7e308); }

DEVICE double underflow(double sum) { return (sizeof(Real) == 8 ? 1e-292 : 1e-36) * (1 + sum); }

// Raises the measures to those of a row with these |r|, |b|, |A| |x|, (largest entry) ‖x‖ and sum of entries.
DEVICE void raise_row(unsigned (&bits)[SOLUTION], double error, double right_side, double terms, double reach,
                      double sum, double scale, double nearly_empty) {
    const bool empty = right_side <= underflow(sum) && terms + right_side <= nearly_empty * (reach + right_side);
    const double strict = ratio(error, terms + fmax(empty ? fmin(reach, underflow(sum)) : 0.0, right_side));
    const double found[SOLUTION] = {empty ? ratio(error, terms + fmax(reach, right_side)) : strict,
                                    strict, error, right_side, error * scale, right_side * scale, sum};
#pragma unroll
    for (int m = 0; m < SOLUTION; m++) bits[m] = max(bits[m], magnitude_bits(found[m]));
}
