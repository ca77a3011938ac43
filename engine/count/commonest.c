/* The top N by count, through a heap of N entries. */
#include "engine/core/memory.h"
#include "engine/count/runs.h"

/* Whether entry `a` comes after entry `b` in a list by frequency. */
static bool is_rarer(const int64_t *counts, int64_t a, int64_t b)
{
    return counts[a] != counts[b] ? counts[a] < counts[b] : a > b;
}

/* The heap has its rarest entry on top. */
static void sift_down(int64_t *heap, int64_t length, int64_t at, const int64_t *counts)
{
    for (int64_t child; (child = 2 * at + 1) < length; at = child) {
        if (child + 1 < length && is_rarer(counts, heap[child + 1], heap[child])) child++;
        if (!is_rarer(counts, heap[child], heap[at])) return;
        int64_t entry = heap[at];
        heap[at] = heap[child];
        heap[child] = entry;
    }
}

int64_t *kl_commonest(kl_job *job, const int64_t *counts, int64_t length, int64_t top)
{
    int64_t *heap = kl_allocate(job, top, sizeof *heap);
    if (!heap || top == 0) return heap;
    for (int64_t i = 0; i < top; i++) heap[i] = i;
    for (int64_t i = top / 2; i-- > 0;) sift_down(heap, top, i, counts);
    for (int64_t i = top, least = counts[heap[0]]; i < length; i++) {
        if (counts[i] <= least) continue;
        heap[0] = i;
        sift_down(heap, top, 0, counts);
        least = counts[heap[0]];
    }
    for (int64_t left = top; left-- > 0;) {
        const int64_t rarest = heap[0];
        heap[0] = heap[left];
        heap[left] = rarest;
        sift_down(heap, left, 0, counts);
    }
    return heap;
}

static void replace_by_chosen(kl_job *job, kl_value **vector, const int64_t *chosen, int64_t count)
{
    kl_value *whole = *vector;
    *vector = kl_chosen_elements(job, whole, chosen, count);
    kl_release(whole);
}

void kl_keep_commonest(kl_job *job, kl_value **values, kl_value **counts, int64_t top)
{
    if (job->status != KL_OK) return;
    const int64_t length = kl_elements(*counts), kept = KL_MIN(top, length);
    int64_t *chosen = kl_commonest(job, (*counts)->data, length, kept);
    if (!chosen) return;
    replace_by_chosen(job, values, chosen, kept);
    replace_by_chosen(job, counts, chosen, kept);
    kl_free(chosen);
}
