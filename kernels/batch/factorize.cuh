// The factorization of every instance of a batch.
#pragma once
#include "batch/replay.cuh"
#include "common/gather.cuh"

// Where the instances' values come from. Entry e of instance k is at data[k / WIDTH × group_stride + k % WIDTH ×
// lane_stride + e × step].
struct Source {
    const T* data;
    Offset group_stride, lane_stride, step;
    Gather gather;  // with null offsets if the entries are the slots
};

// Copies each instance's values to its tape and factorizes them. A block owns a group of instances, as batch/replay.cuh
// describes. Launch: BATCH_THREADS threads.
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
