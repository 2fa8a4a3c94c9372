// Operations on vectors, element by element, and on scalars. Threads stride over the elements unless a kernel says
// otherwise. Launch: 256 threads, in any number of blocks.
#pragma once
#include "common/gather.cuh"

#define EACH(k, count) for (Offset k = blockIdx.x * 256 + threadIdx.x; k < count; k += gridDim.x * 256)

// A scalar. If `address` is null it is the complex number `factor`, and otherwise it is what is at the address times
// the real part of `factor`.
struct Term {
    const T* address;
    double factor[2];
};

#if COMPLEX
DEVICE Wide from_parts(double re, double im) { return {re, im}; }
DEVICE double imaginary(Wide z) { return z.im; }
// a / b, by the method of Smith (1962).
DEVICE Wide quotient(Wide a, Wide b) {
    if (fabs(b.re) < fabs(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
    const double ratio = b.im / b.re, size = b.re + b.im * ratio;
    return {(a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size};
}
#else
DEVICE Wide from_parts(double re, double) { return re; }
DEVICE double imaginary(Wide) { return 0; }
DEVICE Wide quotient(Wide a, Wide b) { return a / b; }
#endif

DEVICE T value_of(Term term) {
    if (term.address) return *term.address * Real(term.factor[0]);
    return narrow(from_parts(term.factor[0], term.factor[1]));
}

// y = alpha x + beta y. A null x stands for zero, and y is not read if beta is zero.
KERNEL(256) combine(Term alpha, const T* x, Term beta, T* y, Offset count) {
    const T a = value_of(alpha), b = value_of(beta);
    EACH(k, count) {
        T sum = from_real(0);
        if (size_of(b) != 0) sum = b * y[k];
        if (x) add_product(sum, a, x[k]);
        y[k] = sum;
    }
}

// Multiplies x by the weights or, with `inverse`, divides it by them.
KERNEL(256) weigh(T* x, const double* weights, int inverse, Offset count) {
    EACH(k, count) x[k] = narrow(widen(x[k]) * (inverse ? 1 / weights[k] : weights[k]));
}

// to = factor × from / weights, rounded to the element type.
KERNEL(256) narrow_unweighted(const Wide* from, const double* weights, double factor, T* to, Offset count) {
    EACH(k, count) to[k] = narrow(from[k] * (factor / weights[k]));
}

// to = weights × from / divisor, in double precision. Null weights stand for ones.
KERNEL(256) widen_weighted(const T* from, const double* weights, double divisor, Wide* to, Offset count) {
    EACH(k, count) to[k] = widen(from[k]) * ((weights ? weights[k] : 1) / divisor);
}

// *result = top / bottom. If `guarded`, a result that is not finite becomes zero. Launch: one thread.
KERNEL(256) divide(Term top, Term bottom, int guarded, T* result) {
    const T value = narrow(quotient(widen(value_of(top)), widen(value_of(bottom))));
    *result = guarded && !isfinite(size_of(value)) ? from_real(0) : value;
}

// Puts two scalars side by side, where cuSPARSE reads them. Launch: one thread.
KERNEL(256) place_scalars(Term alpha, Term beta, T* pair) {
    pair[0] = value_of(alpha);
    pair[1] = value_of(beta);
}

// Sets each row's weight to the reciprocal of its largest entry, or to 1 if either is not finite. Eight lanes share a
// row.
KERNEL(256) row_weights(const Index* offsets, const T* values, double* weights, Offset rows) {
    // Whole warps take part in each shuffle.
    EACH(k, (rows + 3) / 4 * 32) {
        const Offset row = k / 8;
        double largest = 0;
        for (Offset slot = row < rows ? offsets[row] + k % 8 : 0; row < rows && slot < offsets[row + 1]; slot += 8) {
            largest = fmax(largest, modulus(widen(values[slot])));
        }
        for (int mask = 4; mask > 0; mask /= 2) largest = fmax(largest, from_lane_xor(largest, mask));
        if (row < rows && k % 8 == 0) weights[row] = isfinite(largest) && isfinite(1 / largest) ? 1 / largest : 1;
    }
}

// Assembles the given values into their slots. If the map's offsets are null each slot has one source, which is
// conjugated if the signs differ.
KERNEL(256) gather(Gather map, const T* given, T* slots, Offset count) {
    EACH(slot, count) {
        if (map.offsets) {
            slots[slot] = gather_slot(map, given, 1, Index(slot));
        } else {
            slots[slot] = map.signs[0] == map.signs[1] ? given[map.sources[slot]] : conj(given[map.sources[slot]]);
        }
    }
}
