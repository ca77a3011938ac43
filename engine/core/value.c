#include "engine/core/value.h"

#include <sanitizer/asan_interface.h>
#include <stdio.h>

#include "engine/core/device_array.h"
#include "engine/core/lazy.h"
#include "engine/core/memory.h"
#include "engine/core/packed_text.h"
#include "engine/core/small_string.h"
#include "engine/core/sparse.h"

const char *const kl_result_names[KL_RESULT_TYPES] = {
    "result",    "count",      "histogram", "transitions", "sweep",   "kmeans", "silhouette", "timing",
    "bench",     "similarity", "nearest",   "crosstab",    "profile", "assign", "neighbors",  "hdbscan",
    "hierarchy", "cluster",    "stability", "markov",      "predict", "kmers"};

kl_value *kl_container(kl_job *job, kl_kind kind)
{
    kl_value *value = kl_allocate(job, 1, sizeof *value);
    if (!value) return NULL;
    *value =
        (kl_value){.kind = kind, .references = 1, .context = job->context, .serial = ++job->context->values};

    /* Lets AddressSanitizer catch a read of an array's members from a value of another kind. */
    if (!kl_has_elements(value))
        ASAN_POISON_MEMORY_REGION(&value->ndim, sizeof *value - offsetof(kl_value, ndim));
    return value;
}

kl_value *kl_result(kl_job *job, kl_result_type type)
{
    kl_value *result = kl_container(job, KL_RESULT);
    if (result) result->result.type = type;
    return result;
}

kl_value *kl_bare_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape)
{
    kl_value *array = kl_container(job, KL_ARRAY);
    if (!array) return NULL;
    array->dtype = dtype;
    array->ndim = ndim;
    for (int i = 0; i < ndim; i++) array->shape[i] = shape[i];
    return array;
}

static kl_value *new_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape, bool is_zeroed)
{
    /* In floating point, which cannot wrap. An empty array's other sides must have a product too. */
    double bytes = (double)kl_dtype_size(dtype), bytes_if_full = bytes;
    for (int i = 0; i < ndim; i++) {
        bytes *= (double)shape[i];
        bytes_if_full *= (double)KL_MAX(shape[i], 1);
    }
    if (bytes_if_full > 0x1p62) bytes = bytes_if_full;
    char what[256] = "";
    if (bytes > 1e6)
        snprintf(what, sizeof what, "a %s %s array", kl_format_shape(ndim, shape).text,
                 kl_dtype_names[dtype]);
    if (!kl_fits_in_memory(job, bytes, what)) return NULL;

    void *data = (is_zeroed ? kl_allocate : kl_allocate_unset)(job, (int64_t)bytes, 1);
    kl_value *array = kl_bare_array(job, dtype, ndim, shape);
    if (!array) {
        kl_free(data);
        return NULL;
    }
    array->data = data;
    array->owns_data = true;
    job->context->array_bytes += kl_bytes(array);
    return array;
}

kl_value *kl_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape)
{
    return new_array(job, dtype, ndim, shape, true);
}

kl_value *kl_unset_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape)
{
    return new_array(job, dtype, ndim, shape, false);
}

kl_value *kl_vector(kl_job *job, kl_dtype dtype, int64_t length)
{
    return kl_array(job, dtype, 1, &length);
}

kl_value *kl_matrix(kl_job *job, kl_dtype dtype, int64_t rows, int64_t columns)
{
    return kl_array(job, dtype, 2, (int64_t[]){rows, columns});
}

static kl_value *filled(kl_value *array, const void *data)
{
    if (array && kl_bytes(array) > 0) memcpy(array->data, data, (size_t)kl_bytes(array));
    return array;
}

kl_value *kl_vector_from(kl_job *job, kl_dtype dtype, int64_t length, const void *data)
{
    return filled(kl_vector(job, dtype, length), data);
}

kl_value *kl_integer(kl_job *job, int64_t number)
{
    return filled(kl_array(job, KL_INT64, 0, NULL), &number);
}

kl_value *kl_real(kl_job *job, double number)
{
    return filled(kl_array(job, KL_FLOAT64, 0, NULL), &number);
}

kl_value *kl_flag(kl_job *job, bool flag)
{
    kl_value *value = filled(kl_array(job, KL_UINT8, 0, NULL), &flag);
    if (value) value->is_flag = true;
    return value;
}

kl_value *kl_text_vector(kl_job *job, const char *const *texts, int64_t count)
{
    kl_value *vector = kl_vector(job, KL_INT32, count);
    if (!vector) return NULL;
    int32_t *codes = vector->data;
    vector->symbols = kl_texts_new(job);
    for (int64_t i = 0; i < count; i++)
        codes[i] = texts[i] ? kl_texts_intern(job, vector->symbols, texts[i], (int64_t)strlen(texts[i])) : -1;
    kl_texts_sort(job, vector->symbols, codes, count);
    return kl_delivered(job, vector);
}

kl_value *kl_string(kl_job *job, const char *text)
{
    kl_value *string = kl_array(job, KL_INT32, 0, NULL);
    if (!string) return NULL;
    string->symbols = kl_texts_new(job);
    *(int32_t *)string->data =
        text ? (int32_t)kl_texts_add(job, string->symbols, text, (int64_t)strlen(text)) : -1;
    return kl_delivered(job, string);
}

kl_value *kl_borrow_host_memory(kl_job *job, const void *memory, kl_dtype dtype, int ndim,
                                const int64_t *shape)
{
    kl_value *array = kl_bare_array(job, dtype, ndim, shape);
    if (array) array->data = (void *)memory;
    return array;
}

static void release_base(void *base)
{
    kl_release(base);
}

kl_value *kl_view(kl_job *job, kl_value *base, int64_t first, int64_t length)
{
    if (job->status != KL_OK) return NULL;
    kl_value *view = kl_borrow_host_memory(job, (char *)base->data + first * kl_dtype_size(base->dtype),
                                           base->dtype, 1, &length);
    if (!view) return NULL;
    view->loan = (kl_loan){release_base, kl_retain(base)};
    view->symbols = kl_texts_retain(base->symbols);
    return view;
}

kl_value *kl_with_names_of(const kl_value *base, kl_value *array)
{
    if (!array) return NULL;
    array->row_names = kl_texts_retain(base->row_names);
    array->column_names = kl_texts_retain(base->column_names);
    return array;
}

kl_value *kl_chosen_elements(kl_job *job, const kl_value *array, const int64_t *chosen, int64_t count)
{
    kl_value *vector = kl_vector(job, array->dtype, count);
    int64_t size = kl_dtype_size(array->dtype);
    if (!vector) return NULL;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        memcpy((char *)vector->data + i * size, (const char *)array->data + chosen[i] * size, (size_t)size);
    vector->symbols = kl_texts_retain(array->symbols);
    return vector;
}

/* Keeps the index of names in step with the fields. It starts once a search would be slow. */
static void index_fields(kl_job *job, kl_value *container)
{
    enum { MAX_SEARCHED = 32 };
    if (container->kind == KL_LIST || container->field_count <= MAX_SEARCHED) return;
    if (!container->field_index) container->field_index = kl_texts_new(job);
    for (kl_texts *index = container->field_index;
         job->status == KL_OK && index->count < container->field_count;)
        kl_texts_add_indexed(job, index, container->fields[index->count].name);
}

void kl_add_field(kl_job *job, kl_value *container, const char *name, kl_value *value, unsigned flags)
{
    char *copy = container && value ? kl_allocate(job, (int64_t)strlen(name) + 1, 1) : NULL;
    if (copy && kl_grow(job, &container->fields, container->field_count + 1, sizeof(kl_field))) {
        container->fields[container->field_count++] =
            (kl_field){memcpy(copy, name, strlen(name) + 1), value, flags};
        index_fields(job, container);
        return;
    }
    kl_free(copy);
    kl_release(value);
}

kl_status kl_deliver(kl_job *job, kl_value *value, kl_value **out)
{
    if (job->status == KL_OK) *out = value;
    else kl_release(value);
    return job->status;
}

kl_value *kl_delivered(kl_job *job, kl_value *value)
{
    return kl_deliver(job, value, &value) == KL_OK ? value : NULL;
}

const kl_field *kl_find_field(const kl_value *container, const char *name)
{
    const kl_texts *index = container->field_index;
    const int64_t found = index ? kl_texts_find(index, name) : -1;
    if (found >= 0) return &container->fields[found];
    for (int64_t i = index ? index->count : 0; i < container->field_count; i++)
        if (strcmp(container->fields[i].name, name) == 0) return &container->fields[i];
    return NULL;
}

kl_value *kl_get(const kl_value *container, const char *name)
{
    const kl_field *field = kl_find_field(container, name);
    return field ? field->value : NULL;
}

kl_value *kl_read_field(kl_job *job, const kl_field *field)
{
    if (kl_is_packed_text(field->value)) return kl_retain(kl_unpacked(job, field->value));
    if (!(field->flags & KL_NARROWED)) return kl_retain(field->value);
    kl_labels narrow = {.data = field->value->data};
    int64_t rows = kl_elements(field->value);
    kl_value *labels = kl_vector(job, KL_INT32, rows);
    if (!labels) return NULL;
    for (int64_t row = 0; row < rows; row++) ((int32_t *)labels->data)[row] = kl_label(narrow, 0, row);
    labels->row_names = kl_texts_retain(field->value->row_names);
    return labels;
}

kl_value *kl_retain(kl_value *value)
{
    if (value) value->references++;
    return value;
}

static void free_elements(kl_value *array)
{
    kl_lazy_free(array->lazy);
    array->lazy = NULL; /* so that eviction does not save the elements */
    kl_evict(array);
    kl_unpin(array);
    kl_texts_release(array->symbols);
    if (array->loan.release) array->loan.release(array->loan.owner);
    if (!array->owns_data) return;
    array->context->array_bytes -= kl_bytes(array);
    kl_recycle(array->context, array->data);
}

void kl_release(kl_value *value)
{
    if (!value || --value->references > 0) return;
    if (kl_has_elements(value)) free_elements(value);
    if (value->kind == KL_TABLE) {
        kl_release(value->table.documents);
        kl_release(value->table.matrix);
    }
    for (int i = 0; i < value->field_count; i++) {
        kl_free(value->fields[i].name);
        kl_release(value->fields[i].value);
    }
    kl_free(value->fields);
    kl_texts_release(value->field_index);
    kl_release(value->origin);
    kl_release(value->steps);
    kl_release(value->cache);
    kl_free(value->timeline);
    kl_texts_release(value->row_names);
    kl_texts_release(value->column_names);
    kl_free(value);
}

int64_t kl_columns(const kl_value *array)
{
    int64_t columns = 1;
    for (int i = 1; i < array->ndim; i++) columns *= array->shape[i];
    return columns;
}

int64_t kl_elements(const kl_value *array)
{
    return array->ndim ? array->shape[0] * kl_columns(array) : 1;
}

int64_t kl_bytes(const kl_value *array)
{
    return kl_elements(array) * kl_dtype_size(array->dtype);
}

int64_t kl_rows(const kl_value *value)
{
    if (value->kind == KL_ARRAY) return value->ndim ? value->shape[0] : 1;
    if (value->kind == KL_SEQUENCES) return kl_elements(kl_get(value, "starts")) - 1;
    if (value->kind == KL_TABLE) return value->field_count ? kl_rows(value->fields[0].value) : 0;
    return value->field_count;
}

bool kl_is_vector(const kl_value *array)
{
    int long_sides = 0;
    for (int i = 0; i < array->ndim; i++) long_sides += array->shape[i] != 1;
    return long_sides <= 1;
}

static int64_t footprint_of_elements(const kl_value *array)
{
    const kl_value *in_memory = array->lazy ? array->lazy->held : array;
    const kl_sparse *entries = kl_sparse_of(array);
    return (in_memory ? kl_bytes(in_memory) : 0) +
           (entries ? kl_bytes(entries->starts) + kl_bytes(entries->indices) + kl_bytes(entries->values)
                    : 0) +
           (array->symbols ? array->symbols->starts[array->symbols->count] : 0);
}

int64_t kl_footprint(const kl_value *value)
{
    int64_t bytes = kl_has_elements(value) ? footprint_of_elements(value) : 0;
    for (int i = 0; i < value->field_count; i++) bytes += kl_footprint(value->fields[i].value);
    return bytes + (kl_documents(value) ? kl_footprint(kl_documents(value)) : 0);
}

bool kl_is_on_gpu(const kl_value *value)
{
    if (kl_sparse_of(value) && kl_is_on_gpu(kl_sparse_of(value)->values)) return true;
    if (value->kind != KL_TABLE) return kl_has_elements(value) && value->copy.memory;
    return (value->table.matrix && kl_is_on_gpu(value->table.matrix)) ||
           (kl_documents(value) && kl_is_on_gpu(kl_get(kl_documents(value), "terms")));
}

const char *kl_kind_name(const kl_value *value)
{
    static const char *const names[] = {"array", "sequences", "table", "result", "list"};
    return kl_documents(value) ? "documents" : kl_is_word_vectors(value) ? "vectors" : names[value->kind];
}

const char *kl_text_at(const kl_value *array, int64_t index)
{
    int64_t code = kl_integer_at(array, index);
    return code >= 0 && code < array->symbols->count ? kl_text(array->symbols, code) : NULL;
}
