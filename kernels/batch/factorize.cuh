// The factorization of every instance of a batch.
#pragma once
#include "batch/replay.cuh"
#include "common/gather.cuh"

// Values of the instances: entry e of instance k is at k / WIDTH × group_stride + k % WIDTH × lane_stride + e × step.
// It mirrors src/cuda/batch.rs.
struct Source {
    const T* data;
    Offset group_stride, lane_stride, step;
    Gather gather;  // with null offsets if the entries are the slots
};

RESIDENT_KERNEL(BATCH_THREADS, 2) batch_factorize(Batch batch, Source source, Steps steps) {
    const Tape tape = own_tape(batch);
    const Index k = own_instance(batch);
    const T* given = source.data + k / WIDTH * source.group_stride + k % WIDTH * source.lane_stride;
#pragma unroll 4
    for (Index slot = tape.worker; slot < batch.slots; slot += WORKERS)
        tape[slot] = source.gather.offsets ? gather_slot(source.gather, given, source.step, slot)
                                           : given[slot * source.step];
    if (tape.worker == 0) tape[batch.slots] = T{-1};
    replay(tape, steps);
}
