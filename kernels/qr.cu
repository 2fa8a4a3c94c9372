// The program for least squares, for one element type. src/backend/qr/mod.rs explains the method and its notation, and
// src/cpu/qr is the reference implementation.
#include "common/gather.cuh"
#include "cusolver/qr.cuh"
#include "qr/check.cuh"
#include "qr/factor.cuh"
#include "qr/reflect.cuh"
#include "qr/scaling.cuh"
#include "qr/triangular_solve.cuh"
#include "qr/update.cuh"
