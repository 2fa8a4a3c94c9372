// Moves single entries into the vectors of a narrow solve and out of them, for a solve that visits only some fronts. A
// thread owns an entry. Launch: 256 threads.
#pragma once
#include "solve/columns.cuh"

// An entry of b or of x: the caller's row, that row's place in the vectors, and for b the right-hand side.
struct Cell {
    Index row, position, col;
};

// Zeroes the rows that hold b. A row of the grid owns a right-hand side.
KERNEL(256) clear_rows(Vectors vectors) {
    const Index i = blockIdx.x * 256 + threadIdx.x;
    if (i < vectors.size) group_rows(vectors)[i].at[0] = T{};
}

KERNEL(256) load_cells(Vectors vectors, Mapping mapping, const Cell* cells, const T* values, Index count) {
    const Index e = blockIdx.x * 256 + threadIdx.x;
    if (e >= count) return;
    const Cell cell = cells[e];
    vectors.rows[Offset(cell.col) * vectors.stride + cell.position].at[0] = mapped(mapping, cell.row, values[e]);
}

// A row of the grid owns a right-hand side.
KERNEL(256) store_cells(Vectors vectors, Mapping mapping, const Cell* cells, Columns x, Index count) {
    const Index e = blockIdx.x * 256 + threadIdx.x;
    if (e >= count) return;
    x.data[e + blockIdx.y * x.stride] = mapped(mapping, cells[e].row, group_rows(vectors)[cells[e].position].at[0]);
}
