/* kloupe-mpi: every rank runs the same script, and rank 0 prints. */
#include <fcntl.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

#include "app/program.h"

/* MPI's counts are ints, so large buffers go in pieces of this many elements. */
enum { PIECE = 1 << 27 };

static int allreduce_min(int number)
{
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return number;
}

static void allreduce_sum(void *words, int64_t count)
{
    for (int64_t at = 0; at < count; at += PIECE)
        MPI_Allreduce(MPI_IN_PLACE, (uint64_t *)words + at, (int)KL_MIN(PIECE, count - at), MPI_UINT64_T,
                      MPI_SUM, MPI_COMM_WORLD);
}

static void allreduce_or(void *data, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += PIECE)
        MPI_Allreduce(MPI_IN_PLACE, (char *)data + at, (int)KL_MIN(PIECE, bytes - at), MPI_BYTE, MPI_BOR,
                      MPI_COMM_WORLD);
}

static void ring_shift(const void *out, int64_t out_bytes, void *in, int64_t in_bytes)
{
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int64_t at = 0; at < KL_MAX(out_bytes, in_bytes); at += PIECE) {
        int64_t sent = KL_MAX(0, KL_MIN(PIECE, out_bytes - at)),
                taken = KL_MAX(0, KL_MIN(PIECE, in_bytes - at));
        MPI_Sendrecv(sent ? (const char *)out + at : out, (int)sent, MPI_BYTE,
                     sent ? (rank + 1) % size : MPI_PROC_NULL, 0, taken ? (char *)in + at : in, (int)taken,
                     MPI_BYTE, taken ? (rank + size - 1) % size : MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
    }
}

static kl_communicator join_ranks(void)
{
    kl_communicator ranks = {.allreduce_min = allreduce_min,
                             .allreduce_sum = allreduce_sum,
                             .allreduce_or = allreduce_or,
                             .ring_shift = ring_shift};
    MPI_Comm machine;
    MPI_Comm_rank(MPI_COMM_WORLD, &ranks.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks.size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &ranks.local_rank);
    MPI_Comm_size(machine, &ranks.local_size);
    MPI_Comm_free(&machine);
    return ranks;
}

int main(int count, char **words)
{
    int support;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &support);
    kl_communicator ranks = join_ranks();
    int nowhere = ranks.rank > 0 ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    if (nowhere >= 0) {
        dup2(nowhere, STDOUT_FILENO);
        dup2(nowhere, STDERR_FILENO);
    }
    exit_status status = run_program(count, words, &ranks);

    /* mpirun kills every rank once one exits with an error, so flush the message first. */
    fflush(NULL);
    MPI_Finalize();
    return ranks.rank == 0 ? (int)status : 0;
}
