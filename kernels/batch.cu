// The program for batches: many value sets with one pattern and one sequence of pivots.
//
// A block owns a group of WIDTH instances from start to end, so a barrier is all that orders its steps. Thread t
// serves instance t % WIDTH, and the threads of one instance are its workers. Launch: BATCH_THREADS threads.
#include "batch/factorize.cuh"
#include "batch/solve.cuh"
