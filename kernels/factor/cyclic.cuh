// A square matrix that a block holds in registers.
#pragma once
#include "common/ptx.cuh"

// X × Y threads own the matrix cyclically: thread (x, y) has at[p][q] = A(x + X p, y + Y q). Y must divide X.
template <int SIZE_, int X_, int Y_ = X_>
struct Cyclic {
    static constexpr int SIZE = SIZE_, X = X_, Y = Y_, P = SIZE / X, Q = SIZE / Y;
    T at[P][Q];

    static DEVICE int row(int p) { return threadIdx.x % X + X * p; }
    static DEVICE int col(int q) { return threadIdx.x / X + Y * q; }

    // The p of the rows that cross the diagonal in the columns with this q.
    static constexpr DEVICE int diagonal_of(int q) { return Y * q / X; }

    // Calls visit(entry, i, j) for this thread's entries. With LOWER it leaves out those that lie above the diagonal in
    // every thread.
    template <bool LOWER = false, class Visit>
    DEVICE void each(Visit visit) {
#pragma unroll
        for (int q = 0; q < Q; q++)
#pragma unroll
            for (int p = LOWER ? diagonal_of(q) : 0; p < P; p++) visit(at[p][q], row(p), col(q));
    }

    // Calls visit(entry, i, j, place) in the same way, where `place` is the entry's address in a column-major matrix.
    template <bool LOWER = false, class Visit>
    DEVICE void each_place(T* matrix, Offset stride, Visit visit) {
        matrix += row(0) + col(0) * stride;
#pragma unroll
        for (int q = 0; q < Q; q++, matrix += Y * stride)
#pragma unroll
            for (int p = LOWER ? diagonal_of(q) : 0; p < P; p++) visit(at[p][q], row(p), col(q), matrix + X * p);
    }

    // Zeroes this thread's rows and columns whose p and q are among these bits.
    DEVICE void clear(unsigned rows, unsigned cols) {
#pragma unroll
        for (int p = 0; p < P; p++)
            if (rows >> p & 1) {
#pragma unroll
                for (int q = 0; q < Q; q++) at[p][q] = T{};
            }
#pragma unroll
        for (int q = 0; q < Q; q++)
            if (cols >> q & 1) {
#pragma unroll
                for (int p = 0; p < P; p++) at[p][q] = T{};
            }
    }

    // Copies column j to shared memory, if it is among the columns with this q.
    DEVICE void publish_column(int q, int j, T* to) const {
        if (col(q) != j) return;
#pragma unroll
        for (int p = 0; p < P; p++) to[row(p)] = at[p][q];
    }

    // Copies row i to shared memory, if it is among the rows with this p.
    DEVICE void publish_row(int p, int i, T* to) const {
        if (row(p) != i) return;
#pragma unroll
        for (int q = 0; q < Q; q++) to[col(q)] = at[p][q];
    }
};
