// The program that solves and checks, for right-hand sides one by one or in groups of -DWIDTH.
#include "check/residual.cuh"
#include "solve/columns.cuh"

#if WIDTH == 1
#include "solve/narrow_large.cuh"
#include "solve/narrow_small.cuh"
#else
#include "solve/wide.cuh"
#endif
