/* kloupe-mpi: every rank runs the same script, and rank 0 prints. */
#include <fcntl.h>
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "app/program.h"
#include "engine/core/system.h"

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

/* Whether Open MPI bound this rank by its own default, which for two ranks is to one core each. The names are
 * those of versions 4 and 5. */
static bool is_bound_by_default(void)
{
    static const char *const asked[] = {
        "OMPI_MCA_hwloc_base_binding_policy",    "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_rmaps_base_mapping_policy",    "OMPI_MCA_orte_rankfile",
        "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy"};
    for (int i = 0; i < KL_LENGTH(asked); i++)
        if (getenv(asked[i])) return false;
    return getenv("OMPI_COMM_WORLD_SIZE") != NULL;
}

/* Gives the rank an equal share of the cores that mpirun itself may use, unless it was bound on purpose. */
static void take_share_of_cores(int local_size)
{
    cpu_set_t launchers;
    int cores = omp_get_num_procs();
    if (sched_getaffinity(getppid(), sizeof launchers, &launchers) != 0) return;
    if (is_bound_by_default() && sched_setaffinity(0, sizeof launchers, &launchers) == 0)
        cores = CPU_COUNT(&launchers);
    const int share = kl_threads_for(KL_MAX(cores, CPU_COUNT(&launchers)), local_size);
    if (!getenv("OMP_NUM_THREADS")) omp_set_num_threads(KL_MIN(cores, share));
}

int main(int count, char **words)
{
    int support;
    MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &support);
    kl_communicator ranks = join_ranks();
    take_share_of_cores(ranks.local_size);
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
