/* Values: arrays, tables, sequences and results. A value is immutable once built, so it is shared by
 * reference counting, and what is computed from it can be cached with it. Values belong to one thread at a
 * time. */
#pragma once

#include "engine/core/texts.h"

enum { KL_MAX_DIMENSIONS = 8, KL_MAX_TABLE_COLUMNS = 1 << 20 };

typedef enum {
    KL_ARRAY,
    KL_SEQUENCES, /* an array of all the symbols, end to end, with a field `starts` [sequences + 1] */
    KL_TABLE,     /* fields are its columns, each an array of rank 1 */
    KL_RESULT,
    KL_LIST /* fields without names */
} kl_kind;

/* Says what a result's fields mean, and so how it is drawn. */
typedef enum {
    KL_PLAIN_RESULT,
    KL_COUNT_RESULT,
    KL_HISTOGRAM_RESULT,
    KL_TRANSITIONS_RESULT,
    KL_SWEEP_RESULT,
    KL_KMEANS_RESULT,
    KL_SILHOUETTE_RESULT,
    KL_TIMING_RESULT,
    KL_BENCH_RESULT,
    KL_SIMILARITY_RESULT,
    KL_NEAREST_RESULT,
    KL_CROSSTAB_RESULT,
    KL_PROFILE_RESULT,
    KL_ASSIGN_RESULT,
    KL_NEIGHBORS_RESULT,
    KL_HDBSCAN_RESULT,
    KL_HIERARCHY_RESULT,
    KL_CLUSTER_RESULT,
    KL_STABILITY_RESULT,
    KL_MARKOV_RESULT,
    KL_PREDICT_RESULT,
    KL_KMERS_RESULT,
    KL_RESULT_TYPES
} kl_result_type;

/* The command that makes each type of result. */
extern const char *const kl_result_names[KL_RESULT_TYPES];

enum {
    KL_COLUMN = 1,      /* part of the result's main table */
    KL_LONG = 2,        /* kept, not printed */
    KL_HIDDEN = 4,      /* for other commands only */
    KL_NARROWED = 8,    /* labels, kept in bytes; kl_read_field gives them as int32 */
    KL_EXPORT_ONLY = 16 /* a column that files need and people do not */
};

typedef struct kl_lazy kl_lazy;

typedef struct {
    char *name;
    kl_value *value;
    unsigned flags;
} kl_field;

/* The part of an array that is resident on the GPU (see residence.h). */
typedef struct {
    void *memory;
    int64_t first, bytes; /* the part of the array that `memory` has room for */
    int64_t uploaded;     /* bytes that are valid, from the start of `memory` */
    uint64_t job;         /* the number of the last job to use it */
    kl_value *next;       /* in the context's LRU list */
    int ordinal;          /* of the GPU */
    bool is_borrowed;     /* the caller's memory, which is in no list and is never evicted */
    bool is_lent;         /* treated as borrowed, since the caller reads it; but freed with the array */
} kl_device_copy;

/* Memory that an array uses and does not own. `release(owner)` is called when the array is freed. */
typedef struct {
    void (*release)(void *owner);
    void *owner;
} kl_loan;

struct kl_value {
    kl_kind kind;
    int references;
    kl_context *context;
    uint64_t serial;                    /* unique within the context */
    kl_texts *row_names, *column_names; /* either may be NULL */
    kl_value *origin; /* a result with the `command`, `seed` and `version` that made this value; or NULL */
    kl_value *steps;  /* a list of the steps that prepared it (see engine/data/steps.h); or NULL */
    kl_value *cache;  /* whatever an analysis keeps with this value, for reuse */
    kl_timeline *timeline; /* of the first kl_run that returned this value, without its spans; or NULL */
    kl_field *fields;      /* an array may have some that describe it, like the loadings of `pca` */
    int field_count;
    kl_texts *field_index; /* the fields' names, hashed, once there are many */

    /* `kind` says which part is valid. The predicates below take a value of any kind. */
    union {
        struct { /* KL_ARRAY and KL_SEQUENCES */
            int64_t shape[KL_MAX_DIMENSIONS];
            int ndim; /* 0 for a single number, flag or string */
            kl_dtype dtype;
            kl_texts *symbols; /* if set, elements are indices into it, and any other element is missing */
            bool is_flag;
            bool is_vectors; /* rows are word vectors, named by their words */

            /* The elements are dense and row-major in `data`, or else `lazy` produces them on demand: from
             * a file, from another array, or from the GPU. Every analysis that reads by blocks takes both. */
            void *data;
            kl_lazy *lazy;
            bool owns_data;
            kl_loan loan;

            kl_device_copy copy;
            kl_extent extent; /* cached by kl_find_extent */
            bool has_extent;
        };
        struct {
            kl_value *documents; /* makes the table a collection of documents (see similarity/documents.h) */
            kl_value *matrix;    /* the numeric columns, cached by kl_table_matrix */
        } table;
        struct {
            kl_result_type type;
        } result;
    };
};

/* Every constructor returns NULL once the job has failed. Arrays start as zeros. */
kl_value *kl_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape);
kl_value *kl_vector(kl_job *job, kl_dtype dtype, int64_t length);
kl_value *kl_matrix(kl_job *job, kl_dtype dtype, int64_t rows, int64_t columns);
kl_value *kl_vector_from(kl_job *job, kl_dtype dtype, int64_t length, const void *data);
kl_value *kl_text_vector(kl_job *job, const char *const *texts, int64_t count); /* NULL entries are missing */
kl_value *kl_integer(kl_job *job, int64_t number);
kl_value *kl_real(kl_job *job, double number);
kl_value *kl_flag(kl_job *job, bool flag);
kl_value *kl_string(kl_job *job, const char *text);
kl_value *kl_container(kl_job *job, kl_kind kind);
kl_value *kl_result(kl_job *job, kl_result_type type);

/* Like kl_array, with any contents, for a caller that writes every element. */
kl_value *kl_unset_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape);

/* `length` elements of `base` from `first` on, as a vector that shares its memory. */
kl_value *kl_view(kl_job *job, kl_value *base, int64_t first, int64_t length);

/* An array with neither data nor a lazy source yet. */
kl_value *kl_bare_array(kl_job *job, kl_dtype dtype, int ndim, const int64_t *shape);

/* An array over memory that it does not own. The caller sets its `loan`. */
kl_value *kl_borrow_host_memory(kl_job *job, const void *memory, kl_dtype dtype, int ndim,
                                const int64_t *shape);

/* Gives `array`, which may be NULL, the row and column names of `base`. Returns it. */
kl_value *kl_with_names_of(const kl_value *base, kl_value *array);

/* Some elements of an array, in the order given, as a vector. */
kl_value *kl_chosen_elements(kl_job *job, const kl_value *array, const int64_t *chosen, int64_t count);

/* Takes over the reference to `value`. Does nothing more if either is NULL. */
void kl_add_field(kl_job *job, kl_value *container, const char *name, kl_value *value, unsigned flags);

/* Hands a finished value to `out`, or releases it if the job has failed. */
kl_status kl_deliver(kl_job *job, kl_value *value, kl_value **out);

/* Returns a finished value, or releases it and returns NULL if the job has failed. */
kl_value *kl_delivered(kl_job *job, kl_value *value);

/* Both return NULL if there is no such field. */
const kl_field *kl_find_field(const kl_value *container, const char *name);
kl_value *kl_get(const kl_value *container, const char *name);

/* A new reference to a field's value as users see it. */
kl_value *kl_read_field(kl_job *job, const kl_field *field);

/* Both take NULL. */
kl_value *kl_retain(kl_value *value);
void kl_release(kl_value *value);

static inline bool kl_has_elements(const kl_value *value)
{
    return value->kind <= KL_SEQUENCES;
}

static inline bool kl_is_scalar(const kl_value *value)
{
    return value->kind == KL_ARRAY && value->ndim == 0;
}

static inline bool kl_is_text(const kl_value *value)
{
    return kl_has_elements(value) && value->symbols;
}

static inline bool kl_is_lazy(const kl_value *value)
{
    return kl_has_elements(value) && value->lazy;
}

static inline bool kl_is_word_vectors(const kl_value *value)
{
    return value->kind == KL_ARRAY && value->is_vectors;
}

static inline bool kl_is_result(const kl_value *value, kl_result_type type)
{
    return value->kind == KL_RESULT && value->result.type == type;
}

/* Whether a value is a clustering that keeps its rows (see engine/hierarchy/partition.h). */
static inline bool kl_is_partition(const kl_value *value)
{
    return kl_is_result(value, KL_HDBSCAN_RESULT) || kl_is_result(value, KL_HIERARCHY_RESULT) ||
           kl_is_result(value, KL_CLUSTER_RESULT);
}

/* The CSR term counts of a collection of documents. NULL for any other value. */
static inline kl_value *kl_documents(const kl_value *value)
{
    return value->kind == KL_TABLE ? value->table.documents : NULL;
}

int64_t kl_elements(const kl_value *array);
int64_t kl_bytes(const kl_value *array);
int64_t kl_rows(const kl_value *value);    /* of an array or a table; how many sequences or list entries */
int64_t kl_columns(const kl_value *array); /* all dimensions but the first */
bool kl_is_vector(const kl_value *array);  /* at most one dimension is longer than 1 */

/* The memory that a value holds, its fields' included. */
int64_t kl_footprint(const kl_value *value);

/* Whether a value's numbers have a copy on the GPU. */
bool kl_is_on_gpu(const kl_value *value);

/* The kind's name, as `list` shows it. */
const char *kl_kind_name(const kl_value *value);

static inline double kl_real_at(const kl_value *array, int64_t index)
{
    return kl_read_real(array->data, array->dtype, index);
}

static inline int64_t kl_integer_at(const kl_value *array, int64_t index)
{
    return kl_read_integer(array->data, array->dtype, index);
}

/* Returns an element as a long double, which holds every dtype without rounding. */
static inline long double kl_exactly_at(const kl_value *array, int64_t index)
{
    if (kl_is_float(array->dtype)) return kl_real_at(array, index);
    return array->dtype == KL_UINT64 ? (long double)(uint64_t)kl_integer_at(array, index)
                                     : (long double)kl_integer_at(array, index);
}

/* Returns an element of an array with symbols, or NULL where it is missing. */
const char *kl_text_at(const kl_value *array, int64_t index);
