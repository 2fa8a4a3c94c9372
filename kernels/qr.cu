// The program for least squares, for one element type. src/cpu/qr is its reference, and explains the method.
#include "common/gather.cuh"
#include "cusolver/qr.cuh"
#include "qr/check.cuh"
#include "qr/factor.cuh"
#include "qr/reflect.cuh"
#include "qr/scaling.cuh"
#include "qr/triangular_solve.cuh"
#include "qr/update.cuh"
