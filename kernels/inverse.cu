// The program for selected inversion, for one element type and one kind of factorization.
#include "inverse/large.cuh"
#include "inverse/picks.cuh"
#include "inverse/pivot_rows.cuh"
#include "inverse/small.cuh"
