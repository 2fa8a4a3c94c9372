// The product of a sparse matrix and dense columns, with each sum in a fixed order.
#pragma once
#include "vector/elementwise.cuh"

// A matrix in CSR, the columns x that it multiplies, and the columns y of the result, which is `rows` by `cols`.
struct Product {
    const Index* offsets;
    const Index* indices;
    const T* values;
    const T* x;
    T* y;
    Offset x_stride, y_stride, rows, cols;
};

// The columns that share one reading of a row.
constexpr int PRODUCT_COLUMNS = 4;

// y = alpha A x + beta y, where y is not read if beta is zero. A group of `lanes` lanes, a power of two up to 32, owns
// one row in a few columns. Launch: 256 threads, in any number of blocks.
KERNEL(256) multiply(Term alpha, Term beta, Product product, int lanes) {
    const T a = value_of(alpha), b = value_of(beta);
    // Whole warps take part in each shuffle.
    const Offset threads = (product.rows * lanes + 31) / 32 * 32;
    EACH(k, threads * ((product.cols + PRODUCT_COLUMNS - 1) / PRODUCT_COLUMNS)) {
        const Offset row = k % threads / lanes, lane = k % lanes, first = k / threads * PRODUCT_COLUMNS;
        const Offset end = row < product.rows ? product.offsets[row + 1] : 0;
        T sums[PRODUCT_COLUMNS] = {};
        for (Offset slot = row < product.rows ? product.offsets[row] + lane : 0; slot < end; slot += lanes) {
            const T value = product.values[slot], *x = product.x + product.indices[slot];
            for (int c = 0; c < PRODUCT_COLUMNS; c++) {
                if (first + c < product.cols) add_product(sums[c], value, x[(first + c) * product.x_stride]);
            }
        }
        for (int c = 0; c < PRODUCT_COLUMNS; c++) {
            const T sum = sum_over_lanes(sums[c], lanes);
            if (lane != 0 || row >= product.rows || first + c >= product.cols) continue;
            T& y = product.y[(first + c) * product.y_stride + row];
            T result = size_of(b) != 0 ? b * y : from_real(0);
            add_product(result, a, sum);
            y = result;
        }
    }
}
