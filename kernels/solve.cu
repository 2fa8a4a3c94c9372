// The program that solves and checks. Right-hand sides go in groups of -DWIDTH: a solve is narrow if that is 1, and
// otherwise wide.
#include "solve/couplings.cuh"
#include "solve/noise.cuh"

#if WIDTH == 1
#include "solve/cells.cuh"
#include "solve/columns.cuh"
#include "solve/narrow.cuh"
#else
#include "check/wide_residual.cuh"
#include "solve/wide.cuh"
#include "solve/wide_columns.cuh"
#endif
