/* Merges new scores into each row's sorted top k. A score that beats the k-th best is inserted at once if k
 * is small. Otherwise such scores are gathered, sorted, and merged in a batch. */
#include "kernels/cpu/passes.h"

enum { SMALL_K = 128 };

static int best_first(const void *a, const void *b)
{
    return kl_beats(*(const kl_match *)a, *(const kl_match *)b) ? -1 : 1;
}

/* Merges from the back, so that it needs no second list. */
static void merge(kl_match *best, int64_t top, kl_match *matches, int64_t count)
{
    qsort(matches, (size_t)count, sizeof *matches, best_first);
    for (int64_t held = top; count > 0;) {
        int64_t place = held + count - 1;
        kl_match worst =
            held > 0 && kl_beats(matches[count - 1], best[held - 1]) ? best[--held] : matches[--count];
        if (place < top) best[place] = worst;
    }
}

void VARIANT(top_k)(kl_device *device, const kl_top_k_pass *pass)
{
    double start = kl_now_ms();
    int64_t score_count = pass->scores ? pass->rows * pass->count : pass->count;
    int threads = kl_cpu_threads(device, score_count);
    kl_match *all_matches = kl_cpu_scratch(device, threads * (pass->top + 4) * (int64_t)sizeof *all_matches);
    if (!all_matches) return;
#pragma omp parallel for num_threads(threads)
    for (int64_t row = pass->first_row; row < pass->first_row + pass->rows; row++) {
        kl_match *best = pass->best + row * pass->top,
                 *matches = all_matches + omp_get_thread_num() * (pass->top + 4);
        int64_t first = kl_first_score(pass, row), end = kl_first_score(pass, row + 1), count = 0;
        for (int64_t at = first; at < end; at++) {
            kl_match match;
            if (!kl_enters_top_k(pass, row, first, at, best[pass->top - 1], &match)) continue;
            if (pass->top <= SMALL_K) {
                kl_insert_match(best, pass->top, match);
                continue;
            }
            matches[count++] = match;
            if (count < pass->top) continue;
            merge(best, pass->top, matches, count);
            count = 0;
        }
        merge(best, pass->top, matches, count);
    }
    free(all_matches);
    kl_cpu_record(device, "rank", start, (kl_block){NULL, KL_FLOAT64, score_count, 1, 0}, 1);
}
