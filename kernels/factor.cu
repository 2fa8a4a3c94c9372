// The program that factorizes.
#include "assemble.cuh"
#include "factor_panel.cuh"
#include "factor_small.cuh"
#include "update.cuh"
#include "values.cuh"
