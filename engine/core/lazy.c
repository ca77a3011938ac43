#include "engine/core/lazy.h"

bool kl_wants_lazy(const kl_job *job, double bytes)
{
    return job->context->ranks.size > 1 || !kl_has_room(job, bytes);
}

void kl_lazy_free(kl_lazy *lazy)
{
    if (!lazy) return;
    if (lazy->close) lazy->close(lazy);
    kl_release(lazy->held);
    kl_release(lazy->reserved);
    kl_free(lazy->page.data);
    kl_free(lazy);
}

kl_value *kl_lazy_array(kl_job *job, kl_lazy *lazy, kl_dtype dtype, int ndim, const int64_t *shape)
{
    kl_value *array = kl_bare_array(job, dtype, ndim, shape);
    if (array) array->lazy = lazy;
    else kl_lazy_free(lazy);
    return array;
}

static kl_part in_whole_units(const kl_lazy *lazy, int64_t first, int64_t count)
{
    return (kl_part){first / lazy->unit * lazy->unit, kl_round_up(first + count, lazy->unit)};
}

/* Reads from a lazy array without moving the job's progress, which belongs to the pass that asked. */
static kl_status read_within(kl_job *job, kl_lazy *lazy, kl_part part, void *to)
{
    kl_outer_step outer = kl_begin_inner_step(job);
    if (job->status == KL_OK && part.end > part.first)
        lazy->read(job, lazy, part.first, part.end - part.first, to);
    kl_end_inner_step(job, outer);
    return job->status;
}

kl_value *kl_hold_own_part(kl_job *job, kl_value *array)
{
    if (!array || kl_ranks(job) == 1) return array;
    kl_lazy *lazy = array->lazy;
    kl_part own = kl_own_elements(job, array);
    own = in_whole_units(lazy, own.first, own.end - own.first);
    if (!kl_has_room(job, (double)(own.end - own.first) * (double)kl_dtype_size(array->dtype))) return array;
    kl_value *held = kl_vector(job, array->dtype, own.end - own.first);
    if (held) read_within(job, lazy, own, held->data);
    lazy->held = held;
    lazy->held_first = own.first;
    return kl_delivered(job, array);
}

const void *kl_elements_at(kl_job *job, const kl_value *array, int64_t first, int64_t count,
                           kl_buffer *buffer)
{
    if (job->status != KL_OK) return NULL;
    kl_lazy *lazy = array->lazy;
    int64_t size = kl_dtype_size(array->dtype);
    if (!lazy) return (const char *)array->data + first * size;
    if (lazy->held && first >= lazy->held_first && first + count <= lazy->held_first + lazy->held->shape[0])
        return (const char *)lazy->held->data + (first - lazy->held_first) * size;
    if (!buffer->data || first < buffer->first || first + count > buffer->first + buffer->count) {
        kl_part part = in_whole_units(lazy, first, count);
        buffer->count = 0;
        if (!kl_grow(job, &buffer->data, part.end - part.first, size) ||
            read_within(job, lazy, part, buffer->data) != KL_OK)
            return NULL;
        buffer->first = part.first;
        buffer->count = part.end - part.first;
    }
    return buffer->data + (first - buffer->first) * size;
}

/* The read-ahead page doubles while elements are read in order. */
const void *kl_element_at(kl_job *job, const kl_value *array, int64_t index)
{
    enum { FIRST_PAGE = 1 << 10 };
    if (!array->lazy) return (const char *)array->data + index * kl_dtype_size(array->dtype);
    kl_buffer *page = &array->lazy->page;
    bool is_there = index >= page->first && index < page->first + page->count;
    int64_t count = is_there ? 1
                    : index == page->first + page->count
                        ? KL_MAX(FIRST_PAGE, KL_MIN(2 * page->count, kl_host_scratch(job) / 8))
                        : FIRST_PAGE;
    return kl_elements_at(job, array, index, KL_MIN(count, kl_elements(array) - index), page);
}

kl_walk kl_walk_over(kl_job *job, const kl_value *array, kl_part elements)
{
    int64_t row = kl_is_vector(array) ? 1 : KL_MAX(1, kl_columns(array));
    int64_t rows = KL_MAX(1, kl_host_scratch(job) / kl_dtype_size(array->dtype) / row);
    return (kl_walk){job, array, .first = elements.first, .end = elements.end, .step = rows * row};
}

bool kl_walk_on(kl_walk *at)
{
    at->first += at->count;
    at->count = KL_MIN(at->step, at->end - at->first);
    at->data = at->count > 0 && kl_check(at->job) == KL_OK
                   ? kl_elements_at(at->job, at->array, at->first, at->count, &at->buffer)
                   : NULL;
    if (!at->data) kl_free(at->buffer.data);
    return at->data != NULL;
}

kl_status kl_fetch_elements(kl_job *job, const kl_value *array, int64_t first, int64_t count, void *to)
{
    int64_t size = kl_dtype_size(array->dtype);
    kl_part own = array->lazy ? kl_own_elements(job, array) : kl_all_elements(array);
    own = (kl_part){KL_MAX(own.first, first), KL_MIN(own.end, first + count)};
    if (own.end - own.first < count) memset(to, 0, (size_t)(count * size));
    for (kl_walk at = kl_walk_over(job, array, own); kl_walk_on(&at);)
        memcpy((char *)to + (at.first - first) * size, at.data, (size_t)(at.count * size));
    return array->lazy ? kl_allreduce_or(job, to, count * size) : job->status;
}

/* Rows that lie within a granule of one another are read together. */
kl_status kl_read_listed_rows(kl_job *job, const kl_value *array, kl_part part, int64_t columns,
                              const int64_t *rows, int64_t count, void *to)
{
    const int64_t bytes = columns * kl_dtype_size(array->dtype),
                  granule = array->lazy ? KL_MIN(array->lazy->granule, 1 + kl_host_scratch(job) / 8) : 1;
    kl_buffer buffer = {0};
    for (int64_t i = 0, last = 0; i < count && kl_check(job) == KL_OK; i++) {
        const int64_t first = rows[i] * columns;
        if (first < part.first || first >= part.end) continue;
        for (last = KL_MAX(last, i);
             last + 1 < count &&
             rows[last + 1] * columns < KL_MIN(part.end, (first / granule + 1) * granule);)
            last++;
        const void *row = kl_elements_at(job, array, first, (rows[last] + 1) * columns - first, &buffer);
        if (row) memcpy((char *)to + i * bytes, row, (size_t)bytes);
    }
    kl_free(buffer.data);
    return job->status;
}

kl_value *kl_fetch_rows(kl_job *job, const kl_value *array, int64_t columns, const int64_t *rows,
                        int64_t count)
{
    kl_value *fetched = kl_matrix(job, array->dtype, count, columns);
    if (fetched && array->lazy && array->lazy->gather && array->lazy->gather(job, array->lazy, rows, fetched))
        return kl_delivered(job, fetched);
    const int64_t bytes = columns * kl_dtype_size(array->dtype);
    if (!array->lazy) {
#pragma omp parallel for num_threads(job->threads) if (count * bytes > 1 << 20)
        for (int64_t i = 0; i < (fetched ? count : 0); i++)
            memcpy((char *)fetched->data + i * bytes, (const char *)array->data + rows[i] * bytes,
                   (size_t)bytes);
        return kl_delivered(job, fetched);
    }
    if (fetched)
        kl_read_listed_rows(job, array, kl_own_elements(job, array), columns, rows, count, fetched->data);
    kl_allreduce_or(job, fetched ? fetched->data : NULL, count * bytes);
    return kl_delivered(job, fetched);
}

kl_status kl_materialise(kl_job *job, kl_value *array)
{
    kl_value *copy = array->lazy->reserved ? kl_retain(array->lazy->reserved)
                                           : kl_array(job, array->dtype, array->ndim, array->shape);
    if (copy && read_within(job, array->lazy, kl_all_elements(array), copy->data) == KL_OK) {
        kl_lazy_free(array->lazy);
        array->lazy = NULL;
        array->data = copy->data;
        array->owns_data = true;
        copy->owns_data = false;
    }
    kl_release(copy);
    return job->status;
}

kl_value *kl_in_memory(kl_job *job, kl_value *array)
{
    if (!array || !kl_is_lazy(array)) return kl_retain(array);
    if (job->status != KL_OK) return NULL;
    if (array->lazy->is_on_gpu) return kl_materialise(job, array) == KL_OK ? kl_retain(array) : NULL;
    kl_value *copy = kl_with_names_of(array, kl_array(job, array->dtype, array->ndim, array->shape));
    if (!copy) {
        kl_explain(job, "this cannot work by blocks, and ");
        kl_advise(job, ". Or work on a part: select X sample=N, or load with limit=");
        return NULL;
    }
    copy->symbols = kl_texts_retain(array->symbols);
    copy->is_vectors = array->is_vectors;
    kl_fetch_elements(job, array, 0, kl_elements(array), copy->data);
    return kl_delivered(job, copy);
}

typedef struct {
    kl_lazy lazy;
    kl_value *base, *facts;
    kl_mapping *map;
    kl_dtype dtype;
} mapped;

static kl_status read_mapped(kl_job *job, kl_lazy *lazy, int64_t first, int64_t count, void *to)
{
    const mapped *own = (const mapped *)lazy;
    kl_walk at = kl_walk_over(job, own->base, (kl_part){first, first + count});
    for (at.step = kl_round_up(at.step, lazy->unit); kl_walk_on(&at);)
        own->map(job, own->base, own->facts, at.data, at.first, at.count,
                 (char *)to + (at.first - first) * kl_dtype_size(own->dtype));
    return job->status;
}

static void close_mapped(kl_lazy *lazy)
{
    kl_release(((mapped *)lazy)->base);
    kl_release(((mapped *)lazy)->facts);
}

kl_value *kl_mapped(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                    kl_value *facts)
{
    /* Ranks differ in their free memory, and must all choose alike. */
    bool fits =
        kl_ranks(job) > 1 || kl_has_room(job, (double)kl_elements(base) * (double)kl_dtype_size(dtype));
    if (base->lazy || !fits) return kl_mapped_lazily(job, base, dtype, unit, map, facts);
    kl_value *array = kl_with_names_of(base, kl_array(job, dtype, base->ndim, base->shape));
    if (array) map(job, base, facts, base->data, 0, kl_elements(base), array->data);
    return kl_delivered(job, array);
}

kl_value *kl_mapped_lazily(kl_job *job, kl_value *base, kl_dtype dtype, int64_t unit, kl_mapping *map,
                           kl_value *facts)
{
    mapped *own = kl_allocate(job, 1, sizeof *own);
    if (own)
        *own = (mapped){
            {read_mapped, close_mapped, KL_MAX(unit, 1), .granule = base->lazy ? base->lazy->granule : 1},
            kl_retain(base),
            kl_retain(facts),
            map,
            dtype};
    return kl_hold_own_part(
        job, kl_with_names_of(base, kl_lazy_array(job, (kl_lazy *)own, dtype, base->ndim, base->shape)));
}
