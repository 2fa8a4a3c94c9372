// The program for operations on whole vectors and on scalars, which src/vector launches.
#include "vector/elementwise.cuh"
#include "vector/lines.cuh"
#include "vector/outer.cuh"
#include "vector/product.cuh"
#include "vector/sums.cuh"
