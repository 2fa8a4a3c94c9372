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

#include "factor/assemble_large.cuh"
#include "factor/inspect.cuh"
#include "factor/pivot_product.cuh"
#include "factor/update.cuh"

// Each of these assembles and factorizes small fronts of at most as many rows as its name says. A block owns a front.
// The `few` kernels give a front more threads, for levels with too few fronts to fill the GPU. Launch: the number of
// threads in each heading, and shared memory as the header of factor_small states.
KERNEL(64) factor_small_16(Plan plan, const Tile* tiles) { factor_small<8, 2>(plan, tiles); }
KERNEL(64) factor_small_32(Plan plan, const Tile* tiles) { factor_small<8, 4>(plan, tiles); }
RESIDENT_KERNEL(64, 8) factor_small_48(Plan plan, const Tile* tiles) { factor_small<8, 6>(plan, tiles); }
KERNEL(256) factor_few_32(Plan plan, const Tile* tiles) { factor_small<16, 2>(plan, tiles); }
KERNEL(256) factor_few_48(Plan plan, const Tile* tiles) { factor_small<16, 3>(plan, tiles); }
RESIDENT_KERNEL(256, 4) factor_small_64(Plan plan, const Tile* tiles) { factor_small<16, 4>(plan, tiles); }
RESIDENT_KERNEL(256, 2) factor_small_96(Plan plan, const Tile* tiles) { factor_small<16, 6>(plan, tiles); }
