// The program for batches: many sets of values, called instances, with one pattern and one sequence of pivots.
#include "batch/factorize.cuh"
#include "batch/solve.cuh"
