// The measures of an answer's error, which src/numeric/measures.rs defines. Each is a maximum over the rows, kept as
// magnitude_bits.
#pragma once
#include "common/element.cuh"

// A dense, column-major matrix, such as the right-hand sides, in the caller's numbering.
struct Columns {
    T* data;
    Offset stride;
};

// The positions of one right-hand side's measures. COMPONENTWISE is the relaxed measure of the backward error.
enum { COMPONENTWISE, STRICT, RESIDUAL, RIGHT_SIDE, SCALED_RESIDUAL, SCALED_RIGHT_SIDE, MATRIX, SOLUTION, MEASURES };

DEVICE double ratio(double error, double bound) { return error == 0 ? 0 : error / (bound < 1.7e308 ? bound : 1.7e308); }

// The size at which the terms of a row whose entries have this sum lose digits to underflow.
DEVICE double underflow(double sum) { return (sizeof(Real) == 8 ? 1e-292 : 1e-36) * (1 + sum); }

// Raises the maxima in `bits` to the measures of one row. For that row, `error` is |r|, `right_side` is |b|, `terms` is
// |A| |x|, `reach` is its largest entry times ‖x‖, `sum` is the sum of its entries' moduli, and `scale` equilibrates
// it.
DEVICE void raise_row(unsigned (&bits)[SOLUTION], double error, double right_side, double terms, double reach,
                      double sum, double scale, double nearly_empty) {
    const bool empty = right_side <= underflow(sum) && terms + right_side <= nearly_empty * (reach + right_side);
    const double strict = ratio(error, terms + fmax(empty ? fmin(reach, underflow(sum)) : 0.0, right_side));
    const double found[SOLUTION] = {empty ? ratio(error, terms + fmax(reach, right_side)) : strict,
                                    strict, error, right_side, error * scale, right_side * scale, sum};
#pragma unroll
    for (int m = 0; m < SOLUTION; m++) bits[m] = max(bits[m], magnitude_bits(found[m]));
}
