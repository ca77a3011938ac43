#include "engine/core/parallel.h"

enum { PIECE_STEPS = 1 << 19, PIECES_A_ROUND = 8 };

int64_t kl_piece_length(int64_t weight)
{
    return KL_MAX(1, PIECE_STEPS / KL_MAX(1, weight));
}

kl_status kl_in_parallel(kl_job *job, int64_t count, int64_t weight,
                         void (*work)(void *state, int64_t first, int64_t end), void *state)
{
    int threads = job->threads;
    int64_t piece = kl_piece_length(weight), round = piece * threads * PIECES_A_ROUND;
    for (int64_t start = 0; start < count && kl_advance(job, (double)start / (double)count) == KL_OK;
         start += round) {
        int64_t end = KL_MIN(start + round, count);
#pragma omp parallel for num_threads(threads) schedule(dynamic) if (end - start > piece)
        for (int64_t first = start; first < end; first += piece)
            work(state, first, KL_MIN(first + piece, end));
    }
    return kl_advance(job, 1);
}
