// The program that solves and checks, for right-hand sides one by one or in groups of -DWIDTH.
#include "residual.cuh"

#if WIDTH == 1
#include "solve_large.cuh"
#include "solve_small.cuh"
#else
#include "solve_wide.cuh"
#endif
