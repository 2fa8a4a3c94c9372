// The program that factorizes, for one element type and one kind of factorization.
#include "factor/kind.cuh"

#if KIND == CHOLESKY
#include "factor/cholesky_panel.cuh"
#include "factor/cholesky_small.cuh"
#else
#include "factor/pivoted_panel.cuh"
#include "factor/pivoted_small.cuh"
#include "factor/scaling.cuh"
#endif

#include "factor/inspect.cuh"
#include "factor/large.cuh"
#include "factor/pivot_product.cuh"

#if KIND != CHOLESKY
// Factorizes and inverts a diagonal tile, and records its pivots.
DEVICE void factor_diagonal(Work& work, Findings*) {
    DiagonalTile own(work);
    eliminate_pivoted(work.plan, own.a, own.size, own.pivots, own.at);
}
#endif

// Each of these assembles and factorizes small fronts of at most as many rows as its name says. A block owns a front.
// The `few` kernels give a front more threads, for levels with too few fronts to fill the GPU. Launch: the number of
// threads in each heading, and shared memory as the header of factor_small states.
KERNEL(64) factor_small_16(Plan plan, const Tile* tiles) { factor_small<Cyclic<16, 8>>(plan, tiles); }
KERNEL(64) factor_small_32(Plan plan, const Tile* tiles) { factor_small<Cyclic<32, 8>>(plan, tiles); }
RESIDENT_KERNEL(64, 8) factor_small_48(Plan plan, const Tile* tiles) { factor_small<Cyclic<48, 8>>(plan, tiles); }
KERNEL(256) factor_few_32(Plan plan, const Tile* tiles) { factor_small<Cyclic<32, 16>>(plan, tiles); }
KERNEL(256) factor_few_48(Plan plan, const Tile* tiles) { factor_small<Cyclic<48, 16>>(plan, tiles); }
RESIDENT_KERNEL(256, 4) factor_small_64(Plan plan, const Tile* tiles) { factor_small<Cyclic<64, 16>>(plan, tiles); }
RESIDENT_KERNEL(256, 2) factor_small_96(Plan plan, const Tile* tiles) { factor_small<Cyclic<96, 16>>(plan, tiles); }
