/* Sorts a list of strings, and merges equal ones: an MSD radix sort whose large buckets are OpenMP tasks.
 * Unlike kl_radix_sort's keys, these change on the way down. One caches seven bytes of its string, and a
 * bucket whose keys are all equal loads the next seven. */
#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/texts.h"

enum { KEY_BYTES = 7, MAX_DIGIT_BITS = 12, FEW = 24, WORTH_A_TASK = 1 << 12, WEIGHT = 16, AHEAD = 16 };

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t number : 31;
    uint32_t is_repeat : 1; /* of the string before it, once they are in order */
} item;

/* An amount of strings, or a place in a list. */
typedef struct {
    int64_t count, bytes;
} extent;

typedef struct {
    const kl_job *job;
    const kl_texts *from;
    item *items, *spare;
    extent *pieces; /* what each piece of the items adds to `to`, and later where */
    kl_texts *to;
    int32_t *ranks;
} sorter;

/* Items whose strings share their first `depth` bytes, and whose keys hold the bytes after those. */
typedef struct {
    int64_t first, count, depth;
    bool is_in_spare;
} bucket;

/* A key is up to KEY_BYTES bytes, the first highest, and then how many the string has from `depth` on, up
 * to 8. So keys compare as their strings do. */
static uint64_t key_of(const kl_texts *texts, int64_t number, int64_t depth)
{
    const int64_t start = texts->starts[number] + depth, left = kl_text_length(texts, number) - depth;
    uint64_t word = 0;
    if (start + 8 <= texts->starts[texts->count]) memcpy(&word, texts->bytes + start, 8);
    else memcpy(&word, texts->bytes + start, (size_t)left);
    return (__builtin_bswap64(word) & ~(UINT64_MAX >> 8 * KL_MIN(left, KEY_BYTES))) |
           (uint64_t)KL_MIN(left, 8);
}

static bool ends_its_string(uint64_t key)
{
    return (key & 0xff) <= KEY_BYTES;
}

static int compare(const kl_texts *texts, item a, item b, int64_t depth)
{
    if (a.key != b.key) return a.key < b.key ? -1 : 1;
    if (ends_its_string(a.key)) return 0;
    const int64_t a_length = kl_text_length(texts, a.number), b_length = kl_text_length(texts, b.number);
    const int order = memcmp(kl_text(texts, a.number) + depth, kl_text(texts, b.number) + depth,
                             (size_t)(KL_MIN(a_length, b_length) - depth));
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

static item *items_of(const sorter *in, bucket part)
{
    return (part.is_in_spare ? in->spare : in->items) + part.first;
}

/* Leaves the bucket in `items`. Equal strings take one comparison each, so there may be any number. */
static void insertion_sort(const sorter *in, bucket part)
{
    const item *unsorted = items_of(in, part);
    item *sorted = in->items + part.first;
    for (int64_t i = 0; i < part.count; i++) {
        item next = unsorted[i];
        int64_t at = i;
        int order = 1;
        for (; at > 0 && (order = compare(in->from, next, sorted[at - 1], part.depth)) < 0; at--)
            sorted[at] = sorted[at - 1];
        next.is_repeat = order == 0;
        sorted[at] = next;
    }
}

static uint64_t differing_bits(const item *items, int64_t count)
{
    uint64_t bits = 0;
    for (int64_t i = 1; i < count; i++) bits |= items[i].key ^ items[0].key;
    return bits;
}

/* Prefetches for a walk through `count` more items: a later one's start, and by that a nearer one's bytes. */
KL_INLINE void prefetch_ahead(const kl_texts *texts, const item *items, int64_t count, int64_t depth)
{
    if (count > 2 * AHEAD) __builtin_prefetch(&texts->starts[items[2 * AHEAD].number]);
    if (count > AHEAD) __builtin_prefetch(kl_text(texts, items[AHEAD].number) + depth);
}

static void load_keys(const kl_texts *texts, item *items, int64_t count, int64_t depth)
{
    if (count > 16 * WORTH_A_TASK) {
        for (int64_t first = 0; first < count; first += 16 * WORTH_A_TASK) {
#pragma omp task
            load_keys(texts, items + first, KL_MIN(16 * WORTH_A_TASK, count - first), depth);
        }
#pragma omp taskwait
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        prefetch_ahead(texts, items + i, count - i, depth);
        items[i].key = key_of(texts, items[i].number, depth);
    }
}

static void sort_bucket(const sorter *in, bucket part);

/* Divides a bucket by a digit that starts at the highest of the `differing` bits. Sorts all the new buckets
 * but the largest, and returns that one, so that the recursion is never deeper than log2 of the count. */
static bucket split(const sorter *in, bucket part, uint64_t differing)
{
    const int bits = KL_MIN(MAX_DIGIT_BITS, 63 - __builtin_clzll((uint64_t)part.count)),
              shift = KL_MAX(0, 64 - __builtin_clzll(differing) - bits);
    const uint32_t mask = (1u << bits) - 1;
    const item *from = items_of(in, part);
    part.is_in_spare = !part.is_in_spare;
    item *to = items_of(in, part);

    int32_t ends[1 << MAX_DIGIT_BITS];
    memset(ends, 0, sizeof *ends << bits);
    for (int64_t i = 0; i < part.count; i++) ends[from[i].key >> shift & mask]++;
    bucket largest = {.depth = part.depth, .is_in_spare = part.is_in_spare};
    for (int32_t digit = 0, start = 0; digit < 1 << bits; digit++) {
        const int32_t count = ends[digit];
        if (count > largest.count) largest.first = part.first + start, largest.count = count;
        ends[digit] = start;
        start += count;
    }
    for (int64_t i = 0; i < part.count; i++) to[ends[from[i].key >> shift & mask]++] = from[i];

    for (int32_t digit = 0, start = 0; digit < 1 << bits; start = ends[digit++]) {
        const bucket each = {part.first + start, ends[digit] - start, part.depth, part.is_in_spare};
        if (each.count == 0 || each.first == largest.first) continue;
        if (each.count < WORTH_A_TASK) {
            sort_bucket(in, each);
        } else {
#pragma omp task firstprivate(in, each)
            sort_bucket(in, each);
        }
    }
    return largest;
}

/* Leaves the bucket unsorted if the job is cancelled. */
static void sort_bucket(const sorter *in, bucket part)
{
    while (part.count > FEW) {
        if (part.count >= WORTH_A_TASK && kl_cancelled(in->job)) return;
        item *items = items_of(in, part);
        const uint64_t differing = differing_bits(items, part.count);
        if (differing) {
            part = split(in, part, differing);
        } else if (ends_its_string(items[0].key)) {
            break;
        } else {
            part.depth += KEY_BYTES;
            load_keys(in->from, items, part.count, part.depth);
        }
    }
    insertion_sort(in, part);
}

static void make_items(void *state, int64_t first, int64_t end)
{
    const sorter *in = state;
    for (int64_t i = first; i < end; i++)
        in->items[i] = (item){key_of(in->from, i, 0), (uint32_t)i & INT32_MAX, false};
}

static void measure_piece(void *state, int64_t first, int64_t end)
{
    const sorter *in = state;
    extent sum = {0};
    for (int64_t i = first; i < end; i++) {
        if (i + AHEAD < end) __builtin_prefetch(&in->from->starts[in->items[i + AHEAD].number]);
        if (!in->items[i].is_repeat)
            sum = (extent){sum.count + 1, sum.bytes + kl_text_length(in->from, in->items[i].number) + 1};
    }
    in->pieces[first / kl_piece_length(WEIGHT)] = sum;
}

static void copy_piece(void *state, int64_t first, int64_t end)
{
    const sorter *in = state;
    extent at = in->pieces[first / kl_piece_length(WEIGHT)];
    for (int64_t i = first; i < end; i++) {
        prefetch_ahead(in->from, in->items + i, end - i, 0);
        if (i + AHEAD < end) __builtin_prefetch(&in->ranks[in->items[i + AHEAD].number], 1);
        const item each = in->items[i];
        if (!each.is_repeat) {
            const int64_t bytes = kl_text_length(in->from, each.number) + 1;
            memcpy(in->to->bytes + at.bytes, kl_text(in->from, each.number), (size_t)bytes);
            in->to->starts[++at.count] = at.bytes += bytes;
        }
        in->ranks[each.number] = (int32_t)at.count - 1;
    }
}

/* Work of one piece is not cancelled: a command that has done its work may still spell its report. */
static void in_pieces(kl_job *job, int64_t count, void (*work)(void *, int64_t, int64_t), sorter *in)
{
    if (count > kl_piece_length(WEIGHT)) kl_in_parallel(job, count, WEIGHT, work, in);
    else if (job->status == KL_OK) work(in, 0, count);
}

static void sort_items(kl_job *job, sorter *in)
{
    const int64_t count = in->from->count;
    in->items = kl_allocate_unset(job, count, sizeof *in->items);
    in->spare = kl_allocate_unset(job, count, sizeof *in->spare);
    in_pieces(job, count, make_items, in);
    if (job->status == KL_OK && count < WORTH_A_TASK) {
        sort_bucket(in, (bucket){.count = count});
    } else if (job->status == KL_OK) {
#pragma omp parallel num_threads(job->threads)
#pragma omp single
        sort_bucket(in, (bucket){.count = count});
        kl_check(job);
    }
    kl_recycle(job->context, in->spare);
}

/* Fills `to` and `ranks` from the sorted items. */
static void copy_distinct(kl_job *job, sorter *in)
{
    const int64_t count = in->from->count, pieces = count / kl_piece_length(WEIGHT) + 1;
    in->pieces = kl_allocate(job, pieces, sizeof *in->pieces);
    in_pieces(job, count, measure_piece, in);
    extent total = {0};
    for (int64_t i = 0; job->status == KL_OK && i < pieces; i++) {
        const extent own = in->pieces[i];
        in->pieces[i] = total;
        total = (extent){total.count + own.count, total.bytes + own.bytes};
    }
    in->to->count = total.count;
    in->to->starts = kl_allocate(job, total.count + 1, sizeof *in->to->starts);
    in->to->bytes = kl_allocate(job, total.bytes, 1);
    in->ranks = kl_allocate_unset(job, count, sizeof *in->ranks);
    in_pieces(job, count, copy_piece, in);
    kl_free(in->pieces);
}

void kl_renumber(kl_job *job, int32_t *codes, int64_t count, const int32_t *numbers)
{
    if (job->status != KL_OK) return;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        if (codes[i] >= 0) codes[i] = numbers[codes[i]];
}

kl_status kl_texts_sort(kl_job *job, kl_texts *texts, int32_t *codes, int64_t count)
{
    if (job->status != KL_OK) return job->status;
    kl_free(texts->index);
    texts->index = NULL;
    texts->index_size = 0;
    kl_texts other = {.references = texts->references};
    sorter in = {job, texts, .to = &other};
    const kl_outer_step outer = kl_begin_inner_step(job);
    sort_items(job, &in);
    copy_distinct(job, &in);
    kl_renumber(job, codes, count, in.ranks);
    kl_end_inner_step(job, outer);
    if (job->status == KL_OK) {
        const kl_texts sorted = other;
        other = *texts;
        *texts = sorted;
    }
    kl_free(other.starts);
    kl_free(other.bytes);
    kl_recycle(job->context, in.items);
    kl_recycle(job->context, in.ranks);
    return job->status;
}
