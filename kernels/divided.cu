// The program for fronts that are cut into block columns, for one element type and one kind of factorization.
// src/symbolic/division explains the steps that its kernels carry out.
#include "divided/add.cuh"
#include "divided/update.cuh"
