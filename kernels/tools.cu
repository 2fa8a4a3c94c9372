// The program for the work around a factorization that does not depend on its kind: Schur complements, factors in
// single precision, enqueued calls and cuSOLVER's Cholesky.
#include "check/call_log.cuh"
#include "cusolver/cholesky.cuh"
#include "factor/border.cuh"
#include "factor/single_precision.cuh"
