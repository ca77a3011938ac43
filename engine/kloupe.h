/* libkloupe: every command of kloupe, on a GPU or without one. See kloupe(3).
 * Outside programs may rely on this header and on no other. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KL_VERSION "0.2.0"

typedef enum {
    KL_OK,
    KL_INVALID,      /* the request or the data does not allow an answer */
    KL_FILE_ERROR,   /* a file is absent, damaged or cannot be written */
    KL_NO_MEMORY,    /* on the host or the GPU */
    KL_DEVICE_ERROR, /* no such GPU, or CUDA failed */
    KL_CANCELLED
} kl_status;

typedef enum {
    KL_TYPE_INT8,
    KL_TYPE_INT16,
    KL_TYPE_INT32,
    KL_TYPE_INT64,
    KL_TYPE_UINT8,
    KL_TYPE_UINT16,
    KL_TYPE_UINT32,
    KL_TYPE_UINT64,
    KL_TYPE_FLOAT32,
    KL_TYPE_FLOAT64,
    KL_TYPE_TEXT /* read it with kl_value_text */
} kl_type;

typedef enum { KL_ROW_MAJOR, KL_COLUMN_MAJOR } kl_order;

typedef enum { KL_HOST_MEMORY, KL_CUDA_MEMORY } kl_memory;

/* How messages speak: the shell's count rows from 0 and say missing=skip. MATLAB's count from 1 and say
 * 'missing', 'skip', in the commands sweep, kmeans, silhouette, count and add. */
typedef enum { KL_WORDING_SHELL, KL_WORDING_MATLAB } kl_wording;

/* Holds the devices, the settings, any named values, and what the last run had to say. A session and its
 * values are for one thread at a time. */
typedef struct kl_session kl_session;

/* An array, a table, or a result with named fields. It never changes. */
typedef struct kl_value kl_value;

/* Of Apache Arrow's C stream interface. */
struct ArrowArrayStream;

/* A command's argument: a `value`, or else a word of `text`, such as a file's name. With a `name`, it is
 * NAME=VALUE, or in a command that takes none, a value that expressions know by that name. A list of
 * arguments ends in one with neither text nor value, and may be NULL. */
typedef struct {
    const char *text;
    kl_value *value;
    const char *name;
} kl_argument;

/* A command's option. Its value is `text` or `array` if one is set, and else `number`. A list of options ends
 * in one with no name, and may be NULL. */
typedef struct {
    const char *name, *text;
    double number;
    kl_value *array;
} kl_option;

/* Row-major numbers that are lent, to the library or by it. They must stay as they are until `release`, which
 * may be NULL, is called. */
typedef struct {
    const void *data;
    kl_memory memory;
    kl_type type;
    int ndim; /* 0 to 8 */
    const int64_t *shape;
    void (*release)(void *owner);
    void *owner;
} kl_lent_array;

/* How a value's elements are kept. */
typedef struct {
    kl_type type;
    int is_flag, is_sparse;
    int gpu; /* the number of the GPU that alone holds them, or on which they were lent; or -1 */
} kl_storage;

/* Each may be NULL. They are called on the thread that runs the command, and may not run another. */
typedef struct {
    void *owner;
    void (*progress)(void *owner, double done);       /* from 0 to 1 */
    void (*partial)(void *owner, kl_value *result);   /* valid until it returns; do not free it */
    void (*warning)(void *owner, const char *text);   /* such as how long the command will take */
    double partial_interval_ms, progress_interval_ms; /* the least time between two calls */
} kl_callbacks;

/* An entry of the command table. Its texts are static. */
typedef struct {
    const char *name, *group;
    const char *arguments; /* like "A [B]" */
    const char *summary, *details, *example;
} kl_command_info;

typedef struct {
    const char *name, *type, *help;
    const char *default_text;   /* as it would be typed; or NULL */
    const char *const *choices; /* ending in NULL; or NULL */
} kl_option_info;

#pragma GCC visibility push(default)

/* The library's version, which may be later than this header's. */
const char *kl_version(void);

/* Each fills in `info` and returns 1, or returns 0 past the last entry. */
int kl_list_command(int index, kl_command_info *info);
int kl_list_option(const char *command, int index, kl_option_info *info);

/* Returns NULL if there is no memory. CUDA starts when a call first needs it, and lasts as long as the
 * session. */
kl_session *kl_session_open(void);

/* A session's values stay valid until they are freed. Takes NULL. */
void kl_session_close(kl_session *session);

/* Copies the callbacks. NULL removes them. */
void kl_session_watch(kl_session *session, const kl_callbacks *callbacks);

/* Makes the command that is running, if any, end with KL_CANCELLED. Safe on any thread, and in a signal
 * handler. */
void kl_session_cancel(kl_session *session);

void kl_session_set_wording(kl_session *session, kl_wording wording);

/* Names a value, for commands to refer to; and finds one by a text like "r.labels". */
kl_status kl_session_set(kl_session *session, const char *name, kl_value *value);
kl_status kl_session_get(kl_session *session, const char *name, kl_value **out);

/* Why the last call that failed did so. */
const char *kl_session_error(const kl_session *session);

/* The last run's notes, which are NULL past the last, and its device: "cpu", or the GPU's name. Their text
 * lasts until the next run. */
const char *kl_session_note(const kl_session *session, int index);
const char *kl_session_device(const kl_session *session);

/* A result with the last run's `timing`, and with what it said of the array or table that it made. */
kl_status kl_session_report(kl_session *session, kl_value **out);

/* Runs any command of kloupe-commands(7). `out` receives the value that the command makes, or else a result
 * with what it would print. It may be NULL. Here and below, `out` is written only on success, and is for
 * kl_value_free. */
kl_status kl_run(kl_session *session, const char *command, const kl_argument *arguments,
                 const kl_option *options, kl_value **out);

/* Each is kl_run of that command, in the session of its values. */
kl_status kl_run_sweep(kl_value *points, const kl_option *options, kl_value **out);
kl_status kl_run_kmeans(kl_value *points, const kl_option *options, kl_value **out);
kl_status kl_run_silhouette(kl_value *points, kl_value *labels, const kl_option *options, kl_value **out);
kl_status kl_run_count(kl_value *values, const kl_option *options, kl_value **out);
kl_status kl_run_add(kl_value *a, kl_value *b, const kl_option *options, kl_value **out);

/* Makes a matrix from a copy of `data`. */
kl_status kl_value_new(kl_session *session, kl_type type, int64_t rows, int64_t columns, kl_order order,
                       const void *data, kl_value **out);

/* Makes a vector from copies of UTF-8 texts. A NULL among them is missing. */
kl_status kl_value_new_text(kl_session *session, int64_t count, const char *const *texts, kl_value **out);

/* Makes an array of the caller's memory, without a copy. If it fails, `release` is not called. */
kl_status kl_value_borrow(kl_session *session, const kl_lent_array *array, kl_value **out);

/* Makes a matrix from copies of three vectors in CSR form, whose entries may repeat and be in any order. */
kl_status kl_value_new_sparse(kl_value *starts, kl_value *indices, kl_value *entries, int64_t columns,
                              kl_value **out);

/* Makes a table from copies of a stream's columns, as load does of Parquet. It releases the stream, and
 * replaces the session's notes. */
kl_status kl_value_new_table(kl_session *session, struct ArrowArrayStream *stream, kl_value **out);

/* Takes NULL. */
void kl_value_free(kl_value *value);

/* "array", "vectors", "sequences", "table", "documents", "result" or "list". */
const char *kl_value_kind(const kl_value *value);

/* Writes an array's dimensions, up to 8, and returns how many it has. Returns 0 for any other kind. */
int kl_value_dimensions(const kl_value *value, int64_t shape[8]);

/* The name of a result's field or a table's column, or "" for a list's entry. Returns NULL past the last. */
const char *kl_value_field_name(const kl_value *value, int index);

kl_status kl_value_field(kl_value *value, const char *field, kl_value **out);
kl_status kl_value_field_at(kl_value *value, int index, kl_value **out);

/* Each returns NULL if the row or column has no name. */
const char *kl_value_row_name(const kl_value *value, int64_t row);
const char *kl_value_column_name(const kl_value *value, int64_t column);

/* Describes an array: one of a value's fields, or with `field` NULL the value itself. Any of the last three
 * may be NULL. */
kl_status kl_value_shape(kl_value *value, const char *field, kl_type *type, int64_t *rows, int64_t *columns);

/* Copies such an array's numbers to `to`, row by row. `count` must be rows * columns, and an integer type
 * must hold each number exactly. */
kl_status kl_value_read(kl_value *value, const char *field, kl_type type, void *to, int64_t count);

/* Finds one element of such an array of text. `*text` lasts as long as the value, and is NULL if it is
 * missing. */
kl_status kl_value_text(kl_value *value, const char *field, int64_t index, const char **text);

/* Lends an array's elements, without a copy if they are in that memory already. They must not be written, and
 * last until `out->release(out->owner)`. Those of text are integers, for kl_value_symbol. */
kl_status kl_value_lend(kl_value *value, kl_memory memory, kl_lent_array *out);

/* The text that an integer stands for in an array of text. NULL for one that is missing, and in any other
 * value. */
const char *kl_value_symbol(const kl_value *value, int64_t code);

/* Fills in `storage` and returns 1, or returns 0 for a value that has no elements of its own. */
int kl_value_storage(const kl_value *value, kl_storage *storage);

/* A result with a sparse matrix's vectors in CSR form: starts, indices and entries. */
kl_status kl_value_entries(kl_value *value, kl_value **out);

/* A result with a value as `text` and as `html`, which is a fragment with any plot in it. Both leave out the
 * middle of a long table. */
kl_status kl_value_render(kl_value *value, kl_value **out);

/* The `timing` of the first run that returned this value, however many have run since. */
kl_status kl_value_timing(kl_value *value, kl_value **out);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
