// Moves vectors into and out of the augmented system and checks its solution, by the rules of src/cpu/qr/check.rs. A
// row of the grid owns a right-hand side. In check_rows and check_columns, threads own lines as sum_lines assigns them,
// and in the other kernels they stride over the elements. Launch: 256 threads, in any number of blocks.
#pragma once
#include "check/measures.cuh"
#include "qr/lines.cuh"

// The measures of one right-hand side. `Fit` in src/backend/qr defines them, in this order.
struct Fit {
    enum { RIGHT_SIDE, SOLUTION, R, X, COMPONENTWISE, F, TERMS, G, RELATIVE_MISFIT, MISFIT, MAXIMA };
    unsigned maxima[MAXIMA];  // as magnitude_bits
    double norm;
};

// The scaled vectors of the augmented system, with M's rows before its columns.
struct System {
    Vectors given, solution;
    Vectors step;  // the right-hand side of a pass, then its solution, then the residual
    double* terms;  // each row's denominator in the componentwise error
    double* norm_parts;
    Fit* fits;
    const Index* order;
    int least_norm, conjugate;
};

DEVICE Index first_place() { return blockIdx.x * 256 + threadIdx.x; }

// The entry of the caller's vector that corresponds to position `at` of the augmented system.
DEVICE T* callers_entry(const Matrix& m, const System& system, Vectors columns, Index at) {
    return own(columns) + (at < m.rows.count ? at : system.order[at - m.rows.count]);
}

// Clears the solution and scales b into place. When refining, it only measures b.
KERNEL(256) load_system(Matrix m, System system, Vectors b, int refine) {
    Maximum right_side;
    for (Index at = first_place(); at < m.rows.count + m.cols.count; at += gridDim.x * 256) {
        const T value = (at >= m.rows.count) == bool(system.least_norm) ? *callers_entry(m, system, b, at) : T{};
        right_side.raise(modulus(widen(value)));
        if (refine) continue;
        own(system.given)[at] = own(system.step)[at] =
            narrow(widen(system.conjugate ? conj(value) : value) * m.scales[at]);
        own(system.solution)[at] = T{};
    }
    right_side.publish(&system.fits[blockIdx.y].maxima[Fit::RIGHT_SIDE]);
}

// Adds the step to the solution, writes the part of it that the caller asked for to x, and measures the solution.
KERNEL(256) store_system(Matrix m, System system, Vectors x) {
    Maximum delivered, of_rows, of_cols;
    for (Index at = first_place(); at < m.rows.count + m.cols.count; at += gridDim.x * 256) {
        const bool row = at < m.rows.count;
        T sum = own(system.solution)[at] + own(system.step)[at];
        double size = modulus(widen(sum));
        if (row == bool(system.least_norm)) {
            const T value = narrow(widen(sum) * m.scales[at]);
            sum = narrow(widen(value) * (1 / m.scales[at]));
            *callers_entry(m, system, x, at) = system.conjugate ? conj(value) : value;
            delivered.raise(modulus(widen(value)));
            if (!row) size = modulus(widen(value));
        }
        own(system.solution)[at] = sum;
        of_rows.raise(row ? size : 0);
        of_cols.raise(row ? 0 : size);
    }
    Fit& fit = system.fits[blockIdx.y];
    delivered.publish(&fit.maxima[Fit::SOLUTION]);
    of_rows.publish(&fit.maxima[Fit::R]);
    of_cols.publish(&fit.maxima[Fit::X]);
}

// Sets the rows' part of the step to f = b − r − M x, and measures it. The misfit is b − M x.
KERNEL(256) check_rows(Matrix m, System system, double nearly_empty, int last) {
    Fit& fit = system.fits[blockIdx.y];
    const T *r = own(system.solution), *x = r + m.rows.count;
    const double most_r = magnitude_of(fit.maxima[Fit::R]), most_x = magnitude_of(fit.maxima[Fit::X]);
    Maximum componentwise, most_f, most_terms, relative_misfit, most_misfit;
    double norm = 0;
    const auto add = [&](Sums<false>& sums, Index entry, Index j) {
        const Wide value = widen(m.values[entry]), known = widen(x[j]);
        sums.add(value * known, modulus(value) * modulus(known));
    };
    sum_lines<false>(m.rows, add, [&](Index i, const Sums<false>& sums) {
        const Wide given = widen(own(system.given)[i]), misfit = given - sums.product, f = misfit - widen(r[i]);
        const double b = modulus(given), bound = sums.size + modulus(widen(r[i]));
        const double of_x = most_x * (system.least_norm ? 1 : m.norms[i]), reach = most_r + of_x;
        const double least = last ? nearly_empty * (system.least_norm ? reach : of_x) : 0;
        const double rounding = 64 * (sizeof(Real) == 8 ? 0x1p-52 : 0x1p-23) * bound;
        const bool empty = b <= rounding + underflow(1) && bound + b <= nearly_empty * (reach + b);
        const double terms = bound + fmax(empty ? reach : least, b);
        own(system.step)[i] = narrow(f);
        system.terms[Offset(blockIdx.y) * m.rows.count + i] = terms;
        if (system.least_norm || m.norms[i] > 0) componentwise.raise(ratio(modulus(f), terms));
        most_f.raise(modulus(f));
        most_terms.raise(bound + b);
        relative_misfit.raise(ratio(modulus(misfit), terms));
        most_misfit.raise(modulus(misfit));
        norm = length_of(norm, modulus(misfit) / m.scales[i]);
    });
    componentwise.publish(&fit.maxima[Fit::COMPONENTWISE]);
    most_f.publish(&fit.maxima[Fit::F]);
    most_terms.publish(&fit.maxima[Fit::TERMS]);
    relative_misfit.publish(&fit.maxima[Fit::RELATIVE_MISFIT]);
    most_misfit.publish(&fit.maxima[Fit::MISFIT]);
    if (!system.least_norm) publish_norm(norm, system.norm_parts);
}

// Sets the columns' part of the step to g = c − Mᴴ r, and measures it.
KERNEL(256) check_columns(Matrix m, System system) {
    const T* r = own(system.solution);
    const double* terms = system.terms + Offset(blockIdx.y) * m.rows.count;
    Maximum componentwise, most_g;
    double norm = 0;
    const auto add = [&](Sums<false>& sums, Index entry, Index i) {
        const Wide value = widen(m.values[entry]);
        sums.add(conj(value) * widen(r[i]), modulus(value) * terms[i]);
    };
    sum_lines<false>(m.cols, add, [&](Index j, const Sums<false>& sums) {
        const Index at = m.rows.count + j;
        const Wide given = widen(own(system.given)[at]), g = given - sums.product;
        own(system.step)[at] = narrow(g);
        componentwise.raise(ratio(modulus(g), sums.size + modulus(given)));
        most_g.raise(ratio(modulus(g), m.norms[at]));
        norm = length_of(norm, modulus(g) / m.scales[at]);
    });
    componentwise.publish(&system.fits[blockIdx.y].maxima[Fit::COMPONENTWISE]);
    most_g.publish(&system.fits[blockIdx.y].maxima[Fit::G]);
    if (system.least_norm) publish_norm(norm, system.norm_parts);
}

// Clears each f in the step that is within `rounding` of its terms. `ignored_shares` in src/backend/qr says why.
// Threads own the rows as sum_lines assigns them.
KERNEL(256) drop_row_rounding(Matrix m, System system, double rounding) {
    const T *r = own(system.solution), *x = r + m.rows.count;
    const auto add = [&](Sums<false>& sums, Index entry, Index j) {
        sums.add(Wide{}, modulus(widen(m.values[entry])) * modulus(widen(x[j])));
    };
    sum_lines<false>(m.rows, add, [&](Index i, const Sums<false>& sums) {
        const double terms = sums.size + modulus(widen(r[i])) + modulus(widen(own(system.given)[i]));
        if (modulus(widen(own(system.step)[i])) <= rounding * terms) own(system.step)[i] = T{};
    });
}

// The same for each g. Threads own the columns as sum_lines assigns them.
KERNEL(256) drop_column_rounding(Matrix m, System system, double rounding) {
    const T* r = own(system.solution);
    const auto add = [&](Sums<true>& sums, Index entry, Index i) {
        sums.add(Wide{}, modulus(widen(m.values[entry])) * modulus(widen(r[i])));
    };
    sum_lines<true>(m.cols, add, [&](Index j, const Sums<true>& sums) {
        const Index at = m.rows.count + j;
        const double terms = sums.size + modulus(widen(own(system.given)[at]));
        if (modulus(widen(own(system.step)[at])) <= rounding * terms) own(system.step)[at] = T{};
    });
}

// v = factor × from.
KERNEL(256) scale_vector(T* v, const T* from, Index count, double factor) {
    for (Index at = first_place(); at < count; at += gridDim.x * 256) v[at] = narrow(widen(from[at]) * factor);
}

// Stores each block's part of the 2-norm of v.
KERNEL(256) start_norm(const T* v, Index count, double* parts) {
    double norm = 0;
    for (Index at = first_place(); at < count; at += gridDim.x * 256) norm = length_of(norm, modulus(widen(v[at])));
    publish_norm(norm, parts);
}

// Merges the parts of a 2-norm that `count` blocks stored. Launch: one block in each row of the grid.
KERNEL(256) finish_norm(const double* parts, Index count, Fit* fits) {
    Sums<true> sums{};
    for (Index at = threadIdx.x; at < count; at += 256) sums.add(Wide{}, parts[blockIdx.y * count + at]);
    sums.merge_block();
    if (threadIdx.x == 0) fits[blockIdx.y].norm = sums.size;
}
