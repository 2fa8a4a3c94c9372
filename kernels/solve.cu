// The program that solves and checks. Right-hand sides go in groups of -DWIDTH: a solve is narrow if that is 1, and
// otherwise wide.
#include "check/residual.cuh"
#include "solve/columns.cuh"
#include "solve/couplings.cuh"
#include "solve/noise.cuh"

#if WIDTH == 1
#include "solve/cells.cuh"
#include "solve/narrow_large.cuh"
#include "solve/narrow_small.cuh"
#else
#include "solve/wide.cuh"
#endif
