/* Where host memory comes from: the heap, or for large sizes a mapping of its own. memory.h is the interface
 * for jobs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KL_LARGE_BYTES = 2 << 20, KL_MAX_SPARES = 32 };

/* The mappings of arrays that were released. Zeroing fresh pages takes as long as filling them, so the next
 * array that is written whole takes these. Any other large allocation gives back as much, so they never raise
 * the peak. */
typedef struct {
    void *each[KL_MAX_SPARES];
    int count;
    int64_t bytes;
} kl_spare_pages;

/* Returns memory that is aligned for any SIMD vector, or NULL. */
void *kl_obtain(kl_spare_pages *spares, int64_t bytes, bool is_zeroed);

/* Returns the memory, lengthened with zeros and perhaps moved; or NULL, and then it is untouched. */
void *kl_lengthen(kl_spare_pages *spares, void *memory, int64_t bytes);

int64_t kl_size_of(void *memory);

/* Takes NULL. */
void kl_free(void *memory);

/* Frees memory, or keeps it if the spares then come to no more than `most` bytes. */
void kl_keep_spare(kl_spare_pages *spares, void *memory, int64_t most);

void kl_free_spares(kl_spare_pages *spares);
