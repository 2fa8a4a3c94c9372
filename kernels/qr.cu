// The program for least squares, for one element type. src/cpu/qr is its reference, and explains the method.
#include "gather.cuh"
#include "qr_check.cuh"
#include "qr_factor.cuh"
#include "qr_reflect.cuh"
#include "qr_scale.cuh"
#include "qr_triangle.cuh"
#include "qr_update.cuh"
#include "qr_witness.cuh"
