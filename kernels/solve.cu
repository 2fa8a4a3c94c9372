// The program that solves and checks, for right-hand sides in groups of -DWIDTH. Every grid has one row a group.
#include "residual.cuh"
#include "solve_large.cuh"
#include "solve_small.cuh"
