// sparsefront on MPI ranks. The library links no MPI: your mpicc compiles these functions, which lend it yours.
// The guide is docs/guide/c.md. Of the names here, only sparsefront_solver_create_mpi is for you to call.

#ifndef SPARSEFRONT_MPI_H
#define SPARSEFRONT_MPI_H

#include <mpi.h>
#include <string.h>

#include "sparsefront.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

// MPI's handles are integers in MPICH and pointers in Open MPI. Either fits in the bytes of a pointer, so nothing here
// allocates, which could fail on one rank alone.
typedef union sparsefront_mpi_handle {
    void* pointer;
    MPI_Comm communicator;
    MPI_Request request;
} sparsefront_mpi_handle;

typedef char sparsefront_mpi_handles_fit[sizeof(sparsefront_mpi_handle) == sizeof(void*) ? 1 : -1];

static inline sparsefront_mpi_handle sparsefront_mpi_unpack(void* pointer) {
    sparsefront_mpi_handle handle;
    memcpy(&handle, &pointer, sizeof pointer);
    return handle;
}

static inline void* sparsefront_mpi_pack(const sparsefront_mpi_handle* handle) {
    void* pointer;
    memcpy(&pointer, handle, sizeof pointer);
    return pointer;
}

// Almost any other call of MPI ends the program unless this holds.
static inline int sparsefront_mpi_is_running(void) {
    int initialized = 0, finalized = 0;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    return initialized && !finalized;
}

static inline int sparsefront_mpi_is_cuda_aware(void) {
#if (defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT) || \
    (defined(MPIX_GPU_SUPPORT_CUDA) && defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40100000)
    return MPIX_Query_cuda_support() == 1;
#else
    return 0;
#endif
}

static inline int32_t sparsefront_mpi_start_send(void* user, int32_t to, const void* bytes, int32_t count,
                                                 void** request) {
    sparsefront_mpi_handle within = sparsefront_mpi_unpack(user), started = {NULL};
    int code = MPI_ERR_COMM;
    if (sparsefront_mpi_is_running()) {
        code = MPI_Isend(bytes, count, MPI_BYTE, to, 0, within.communicator, &started.request);
    }
    *request = sparsefront_mpi_pack(&started);
    return code;
}

static inline int32_t sparsefront_mpi_start_receive(void* user, int32_t from, void* bytes, int32_t count,
                                                    void** request) {
    sparsefront_mpi_handle within = sparsefront_mpi_unpack(user), started = {NULL};
    int code = MPI_ERR_COMM;
    if (sparsefront_mpi_is_running()) {
        code = MPI_Irecv(bytes, count, MPI_BYTE, from, 0, within.communicator, &started.request);
    }
    *request = sparsefront_mpi_pack(&started);
    return code;
}

// MPI replaces a finished request by the null request, for which the later wait returns at once.
static inline int32_t sparsefront_mpi_poll(void* user, void** request) {
    sparsefront_mpi_handle started = sparsefront_mpi_unpack(*request);
    int is_done, code = MPI_Test(&started.request, &is_done, MPI_STATUS_IGNORE);
    (void)user;
    *request = sparsefront_mpi_pack(&started);
    return code;
}

static inline int32_t sparsefront_mpi_wait(void* user, void** request) {
    sparsefront_mpi_handle started = sparsefront_mpi_unpack(*request);
    (void)user;
    return MPI_Wait(&started.request, MPI_STATUS_IGNORE);
}

static inline void sparsefront_mpi_release(void* user) {
    sparsefront_mpi_handle within = sparsefront_mpi_unpack(user);
    if (sparsefront_mpi_is_running()) MPI_Comm_free(&within.communicator);
}

// Makes one solver on all ranks of `communicator`, each of which gives its block of rows. See
// sparsefront_solver_create_distributed in sparsefront.h for the rules.
//
// The solver has a duplicate of the communicator, with the same error handler, so its messages cannot meet yours. It
// calls MPI only on the thread that calls it, so it needs no more than MPI_THREAD_FUNNELED.
static inline sparsefront_status sparsefront_solver_create_mpi(MPI_Comm communicator, const sparsefront_matrix* rows,
                                                               const sparsefront_options* options,
                                                               sparsefront_solver** solver) {
    sparsefront_mpi_handle own = {NULL};
    sparsefront_communicator table;
    int has_two_groups = 1, rank = 0, size = 0;
    if (sparsefront_mpi_is_running() && communicator != MPI_COMM_NULL) {
        MPI_Comm_test_inter(communicator, &has_two_groups);
    }
    if (has_two_groups || MPI_Comm_dup(communicator, &own.communicator) != MPI_SUCCESS) {
        return sparsefront_solver_create_distributed(NULL, rows, options, solver);
    }
    MPI_Comm_rank(own.communicator, &rank);
    MPI_Comm_size(own.communicator, &size);
    table.version = SPARSEFRONT_COMMUNICATOR_VERSION;
    table.rank = rank;
    table.size = size;
    table.is_cuda_aware = sparsefront_mpi_is_cuda_aware();
    table.user = sparsefront_mpi_pack(&own);
    table.start_send = sparsefront_mpi_start_send;
    table.start_receive = sparsefront_mpi_start_receive;
    table.poll = sparsefront_mpi_poll;
    table.wait = sparsefront_mpi_wait;
    table.release = sparsefront_mpi_release;
    return sparsefront_solver_create_distributed(&table, rows, options, solver);
}

#ifdef __cplusplus
}  // extern "C"
#endif

#endif  // SPARSEFRONT_MPI_H
