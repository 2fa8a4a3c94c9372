// The program around a factorization that does not depend on its kind: mixed precision, borders and enqueued work.
#include "border.cuh"
#include "ledger.cuh"
#include "mixed.cuh"
