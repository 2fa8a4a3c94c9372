// The ways in which a block of 128 threads copies the operands of a product of tiles to shared memory.
#pragma once
#include "common/front.cuh"

// The operands pass through shared memory in a pipeline of STAGES stages, each of which holds DEPTH columns of A and of
// B. The columns are PITCH apart, which spreads the lanes of a fragment over all banks.
constexpr int STAGES = 3;
constexpr int DEPTH = sizeof(T) == 16 ? 8 : 16;
constexpr int PITCH = TILE + 2 * WORD;

// Copies an operand to shared memory, a stage at a time, in words. Its columns must start on a word.
struct WordCopy {
    static constexpr int WORDS = TILE / WORD, WORDS_IN_LINE = 8;
    const T* from;  // this thread's word in its first column of the next stage
    Index stride;
    int row, count;  // the word's first row, and its rows within the operand

    static DEVICE int col() { return threadIdx.x / WORDS; }

    // Eight adjacent lanes make one request to the L2 cache for each line of 128 bytes that they touch. So the words of
    // a column are dealt to its threads from the first whole line on, and those before that line come last. On an H100
    // that takes a product whose columns start within a line from 38 to 46 TFLOP/s.
    DEVICE WordCopy(const T* first, Index stride, int rows) : from(first + col() * Offset(stride)), stride(stride) {
        row = (threadIdx.x - Index(Offset(from) / 16 % WORDS_IN_LINE)) % WORDS * WORD;
        from += row, count = min(max(rows - row, 0), WORD);
    }

    // Starts copying the next stage, with zeros from its column `cols` on.
    DEVICE void next(T* to, int cols) {
        to += row + col() * PITCH, cols -= col();
#pragma unroll
        for (int k = 0; k < DEPTH; k += 2 * WORD, from += 2 * WORD * Offset(stride))
            copy_word_async(to + k * PITCH, from, k < cols ? count : 0);
    }

    // Negates what this thread has copied of the columns whose bits are set.
    DEVICE void negate(T* stage, unsigned cols) const {
        struct alignas(16) Word {
            T at[WORD];
        };
#pragma unroll
        for (int k = 0; k < DEPTH; k += 2 * WORD) {
            if (!(cols >> col() >> k & 1)) continue;
            Word* place = reinterpret_cast<Word*>(stage + row + (col() + k) * PITCH);
            Word word = *place;
#pragma unroll
            for (int e = 0; e < WORD; e++) word.at[e] = negated_if(true, word.at[e]);
            *place = word;
        }
    }
};

// The same, element by element, for any stride. With `is_upper`, the operand counts as zero below its diagonal.
struct ElementCopy {
    const T* from;
    Index stride;
    int zeros;  // the columns of the next stage that count as zero in this thread's row, from the first on

    static DEVICE int row() { return threadIdx.x % TILE; }
    static DEVICE int col() { return threadIdx.x / TILE; }

    DEVICE ElementCopy(const T* first, Index stride, int rows, bool is_upper = false)
        : from(first + row() + col() * Offset(stride)),
          stride(stride),
          zeros(row() >= rows ? 0x7fffffff
                : is_upper    ? row()
                              : 0) {}

    DEVICE void next(T* to, int cols) {
#pragma unroll 4
        for (int k = 0; k < DEPTH; k += 2, from += 2 * Offset(stride))
            copy_async(to + row() + (col() + k) * PITCH, from, col() + k >= zeros && col() + k < cols);
        zeros -= DEPTH;
    }

    DEVICE void negate(T* stage, unsigned cols) const {
#pragma unroll 1
        for (int k = col(); k < DEPTH; k += 2)
            stage[row() + k * PITCH] = negated_if(cols >> k & 1, stage[row() + k * PITCH]);
    }
};

// The same for an operand that is stored as its transpose.
struct TransposedCopy {
    static constexpr int ROWS_AT_ONCE = 128 / DEPTH;
    const T* from;
    Index stride;
    int rows;

    static DEVICE int row() { return threadIdx.x / DEPTH; }
    static DEVICE int col() { return threadIdx.x % DEPTH; }

    DEVICE TransposedCopy(const T* first, Index stride, int all_rows)
        : from(first + col() + row() * Offset(stride)), stride(stride), rows(all_rows - row()) {}

    DEVICE void next(T* to, int cols) {
#pragma unroll
        for (int i = 0; i < TILE; i += ROWS_AT_ONCE)
            copy_async(to + row() + i + col() * PITCH, from + i * Offset(stride), i < rows && col() < cols);
        from += DEPTH;
    }
};
