// The tasks into which a level's large fronts are cut, and the counters through which they wait for each other.
//
// One launch holds all the tasks. A block draws a ticket when it starts, and runs the task with that number. The host
// lists each task after those that it waits for, so a block only ever waits for blocks that are running or done.
#pragma once
#include "common/findings.cuh"
#include "factor/kind.cuh"

// What a task does with its tile. `Job` in src/cuda/factor/tile_tasks.rs describes each.
enum Job : Index { PANEL, UPDATE_PANEL, FINISH_PANEL, BLOCK, ASSEMBLE_BLOCK };

struct TileTask {
    Index front;
    Index counters;  // where the front's counters start among those of the launch
    unsigned short row, col;
    Index job;
};

// LU runs each task twice, once for each side, and the other kinds once.
constexpr int SIDES = KIND == LU ? 2 : 1;

struct TileTasks {
    const TileTask* tasks;
    Index* counters;  // the next ticket, and then the fronts' counters, all of which start as zero
    Findings* findings;
    int is_assembled;     // whether the panels already hold everything but the matrix's entries
    int splits_products;  // whether products in single precision may run on the tensor cores
};

// The values of a row of tiles' counter once the tile in this column has had its updates, and once it is finished. The
// tiles of a row are finished from left to right, and the count goes on past the diagonal, through the tiles of the
// inverse.
DEVICE Index updated(int col) { return 2 * col + 1; }
DEVICE Index finished(int col) { return 2 * col + 2; }

// A block's task, which it keeps in shared memory to spare its registers for the product.
struct Work {
    Plan plan;  // for the block's side
    Front front;
    TileTask task;
    Index* counters;
    int side, splits_products;
    Index found;  // the result of a wait

    DEVICE int size() const { return front.pivots + front.updates; }
    DEVICE int other_side() const { return SIDES - 1 - side; }
    DEVICE Index* counter(int side, int row) const { return counters + row * SIDES + side; }
    DEVICE T* panel_at(int row, int col) const {
        return plan.arena + front.panel + row + Offset(col) * front.panel_stride;
    }

    // The panel's tile, and the rows and columns that the panel has from its corner on.
    DEVICE T* tile() const { return panel_at(task.row * TILE, task.col * TILE); }
    DEVICE int rows() const { return size() - task.row * TILE; }
    DEVICE int cols() const { return min(TILE, int(front.pivots) - task.col * TILE); }

    // Draws a ticket and loads its task. The whole block calls it.
    DEVICE void draw(const Plan& both, const TileTasks& all) {
        if (threadIdx.x == 0) {
            const Index ticket = atomicAdd(all.counters, 1u);
            task = all.tasks[ticket / SIDES];
            front = both.fronts[task.front];
            counters = all.counters + task.counters;
            // R's side goes first, because L's side factorizes the diagonal tiles of both.
            side = SIDES - 1 - ticket % SIDES;
            splits_products = all.splits_products;
            plan = side_of(both, side);
        }
        __syncthreads();
    }

    // Waits until `count` counters, which counter_of(k) gives, have reached `least`, and gives the lowest. The whole
    // block calls it, and passes a barrier.
    template <class CounterOf>
    DEVICE Index await(int count, CounterOf counter_of, Index least) {
        __syncthreads();
        if (threadIdx.x < 32) {
            Index lowest = NONE;
            for (int k = threadIdx.x; k < count; k += 32) lowest = min(lowest, acquire_at_least(counter_of(k), least));
            lowest = ~warp_maximum(~lowest);
            if (threadIdx.x == 0) found = lowest;
        }
        __syncthreads();
        return found;
    }

    DEVICE void await(const Index* counter, Index least) {
        if (threadIdx.x == 0) acquire_at_least(counter, least);
        __syncthreads();
    }

    // Publishes what the block has written, by raising its row's counter on this many sides, its own first.
    DEVICE void announce(Index value, int sides = 1) const {
        __syncthreads();
        if (int(threadIdx.x) < sides) release(counter(side + threadIdx.x, task.row), value);
    }
};
