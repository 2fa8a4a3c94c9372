// The program around a factorization that does not depend on its kind: mixed precision, borders, enqueued work and
// cuSOLVER.
#include "border.cuh"
#include "ledger.cuh"
#include "library.cuh"
#include "mixed.cuh"
