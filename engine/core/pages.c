#include "engine/core/pages.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* AddressSanitizer guards only the heap, so under it nothing is mapped. GCC announces it by a macro, and
 * Clang by a feature; asan_interface.h defines __has_feature for a compiler that lacks it. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { UNDER_ASAN = true };
#else
enum { UNDER_ASAN = false };
#endif

enum { HEADER = 64, NOT_ZERO = 0xa5 };

static bool is_mapped(int64_t bytes)
{
    return bytes >= KL_LARGE_BYTES && !UNDER_ASAN;
}

/* The size comes before the memory, in a header that is poisoned so that AddressSanitizer reports an
 * underrun. */
static void *behind_header(void *start, int64_t bytes)
{
    *(int64_t *)start = bytes;
    ASAN_POISON_MEMORY_REGION(start, HEADER);
    return (char *)start + HEADER;
}

int64_t kl_size_of(void *memory)
{
    char *start = (char *)memory - HEADER;
    ASAN_UNPOISON_MEMORY_REGION(start, HEADER);
    const int64_t bytes = *(int64_t *)start;
    ASAN_POISON_MEMORY_REGION(start, HEADER);
    return bytes;
}

void kl_free(void *memory)
{
    if (!memory) return;
    const int64_t bytes = kl_size_of(memory);
    if (is_mapped(bytes)) munmap((char *)memory - HEADER, (size_t)bytes + HEADER);
    else free((char *)memory - HEADER);
}

static void *remapped(void *memory, int64_t bytes)
{
    void *start = mremap((char *)memory - HEADER, (size_t)kl_size_of(memory) + HEADER, (size_t)bytes + HEADER,
                         MREMAP_MAYMOVE);
    return start == MAP_FAILED ? NULL : behind_header(start, bytes);
}

/* Takes the spare that is nearest in size, or returns NULL. A reader's threads may allocate at once. */
static void *take_spare(kl_spare_pages *spares, int64_t bytes)
{
    void *taken = NULL;
#pragma omp critical(spare_pages)
    if (spares->count > 0) {
        int best = 0;
        for (int i = 1; i < spares->count; i++)
            if (labs(kl_size_of(spares->each[i]) - bytes) < labs(kl_size_of(spares->each[best]) - bytes))
                best = i;
        taken = spares->each[best];
        spares->each[best] = spares->each[--spares->count];
        spares->bytes -= kl_size_of(taken);
    }
    return taken;
}

static void give_back(kl_spare_pages *spares, int64_t bytes)
{
    for (void *spare; bytes > 0 && (spare = take_spare(spares, bytes)); kl_free(spare))
        bytes -= kl_size_of(spare);
}

void kl_free_spares(kl_spare_pages *spares)
{
    give_back(spares, spares->bytes);
}

void kl_keep_spare(kl_spare_pages *spares, void *memory, int64_t most)
{
    const int64_t bytes = kl_size_of(memory);
#pragma omp critical(spare_pages)
    if (is_mapped(bytes) && spares->count < KL_MAX_SPARES && spares->bytes + bytes <= most) {
        spares->each[spares->count++] = memory;
        spares->bytes += bytes;
        memory = NULL;
    }
    kl_free(memory);
}

/* A mapping comes zeroed, on huge pages, and goes back to the system when it is freed. */
static void *mapped(kl_spare_pages *spares, int64_t bytes, bool is_zeroed)
{
    void *spare = is_zeroed ? NULL : take_spare(spares, bytes);
    give_back(spares, bytes - (spare ? kl_size_of(spare) : 0));
    void *start = spare ? remapped(spare, bytes) : NULL;
    if (start) return start;
    kl_free(spare);
    start = mmap(NULL, (size_t)bytes + HEADER, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) return NULL;
    madvise(start, (size_t)bytes + HEADER, MADV_HUGEPAGE);
    return behind_header(start, bytes);
}

/* Heap memory that need not be zeroed is filled with something else, so that tests show a read of it. */
void *kl_obtain(kl_spare_pages *spares, int64_t bytes, bool is_zeroed)
{
    if (is_mapped(bytes)) return mapped(spares, bytes, is_zeroed);
    void *start;
    if (posix_memalign(&start, HEADER, (size_t)bytes + HEADER) != 0) return NULL;
    return memset(behind_header(start, bytes), is_zeroed ? 0 : NOT_ZERO, (size_t)bytes);
}

void *kl_lengthen(kl_spare_pages *spares, void *memory, int64_t bytes)
{
    const int64_t had = kl_size_of(memory);
    if (is_mapped(had)) {
        give_back(spares, bytes - had);
        return remapped(memory, bytes);
    }
    void *longer = kl_obtain(spares, bytes, true);
    if (!longer) return NULL;
    memcpy(longer, memory, (size_t)had);
    kl_free(memory);
    return longer;
}
