// The program around a factorization that does not depend on its kind: mixed precision, borders, enqueued work and
// cuSOLVER.
#include "check/call_log.cuh"
#include "cusolver/cholesky.cuh"
#include "factor/border.cuh"
#include "factor/single_precision.cuh"
