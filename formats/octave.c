/* Octave's text files. A variable is lines like "# name: x", "# type: matrix" and "# rows: 2", and then its
 * numbers; a cell array or struct is followed by the variables within it. */
#include <float.h>
#include <stdio.h>

#include "engine/core/memory.h"
#include "formats/binary.h"
#include "formats/reader.h"
#include "formats/scanner.h"
#include "formats/sparse.h"

typedef enum {
    BY_ROWS,
    BY_COLUMNS,
    DIAGONAL,
    PERMUTATION,
    SPARSE,
    RANGE,
    STRING,
    CELL,
    STRUCT,
    OTHER
} variable_form;

typedef struct {
    variable_form form;
    kl_object object;
    kl_dtype dtype;
    int64_t entries; /* of a sparse matrix */
    double range[3]; /* base, limit and increment */
    bool permutes_rows;
    const char *elements; /* where they start in the text */
} variable;

typedef struct {
    kl_scanner from;
    kl_objects *objects;
    variable *variables; /* one for each of `objects` */
} octave_file;

bool kl_looks_like_octave(const kl_input *input)
{
    static const char *const types[] = {"matrix", "scalar", "range", "bool", "string", "cell", "struct"};
    const char *text = kl_skip_bom(input->head), *second = text + strcspn(text, "\r\n");
    second += strspn(second, "\r\n");
    if (strncmp(text, "# Created by Octave", 19) == 0) return true;
    for (int i = 0; i < KL_LENGTH(types) && !strncmp(text, "# name: ", 8) && !strncmp(second, "# type: ", 8);
         i++)
        if (memmem(second, strcspn(second, "\r\n"), types[i], strlen(types[i]))) return true;
    return false;
}

/* Moves past "# key:" if that comes next. */
static bool take_key(kl_scanner *from, const char *key)
{
    const size_t length = strlen(key);
    if (!kl_skip_to_content(from, 0) || strncmp(from->at, "# ", 2) != 0 ||
        strncmp(from->at + 2, key, length) != 0 || from->at[2 + length] != ':')
        return false;
    from->at += length + 3;
    kl_skip_spaces(from);
    return true;
}

static bool take_count(kl_scanner *from, const char *key, int64_t *count)
{
    return take_key(from, key) && kl_scan_integer(from, 0, INT32_MAX, "a size", count);
}

/* `type` is words, like "global sparse bool matrix". */
static variable variable_of_type(const char *type)
{
    static const struct {
        const char *word, *description;
        variable_form form;
    } forms[] = {{"complex", "complex", OTHER},   {"string", "char", STRING},
                 {"cell", "cell", CELL},          {"scalar struct", "struct", STRUCT},
                 {"struct", "struct", OTHER},     {"range", NULL, RANGE},
                 {"diagonal", NULL, DIAGONAL},    {"permutation", NULL, PERMUTATION},
                 {"sparse", NULL, SPARSE},        {"matrix", NULL, BY_ROWS},
                 {"scalar", NULL, BY_ROWS},       {"bool", NULL, BY_ROWS},
                 {"function", "function", OTHER}, {"", "object", OTHER}};
    kl_dtype dtype = strstr(type, "bool") ? KL_UINT8 : strstr(type, "float") ? KL_FLOAT32 : KL_FLOAT64;
    for (kl_dtype integer = 0; !kl_is_float(integer); integer++)
        if (strstr(type, kl_dtype_names[integer])) dtype = integer;
    int i = 0;
    while (!strstr(type, forms[i].word)) i++;
    const char *description = forms[i].description;
    return (variable){forms[i].form,
                      {NULL,
                       2,
                       {1, 1},
                       description ? description : kl_dtype_names[dtype],
                       description ? KL_UNUSABLE : KL_DATA},
                      .dtype = dtype};
}

/* A range's last element may pass its limit by rounding. An increment of 0 comes with a length for a limit.
 */
static void read_range(kl_scanner *from, variable *to)
{
    for (int i = 0; i < 3 && kl_skip_to_content(from, '#'); i++) kl_scan_real(from, &to->range[i]);
    const double base = to->range[0], limit = to->range[1], increment = to->range[2],
                 slack = 3 * DBL_EPSILON * fmax(fabs(base), fabs(limit)),
                 length = increment == 0 ? limit
                                         : floor((limit - base + copysign(slack, increment)) / increment) + 1;
    if (length <= INT32_MAX) to->object.shape[1] = (int64_t)fmax(length, 0);
    else kl_refuse_line(from, "the range is too long");
}

static void read_shape(kl_scanner *from, variable *to)
{
    int64_t *shape = to->object.shape, ndim;
    take_count(from, "nnz", &to->entries);
    if (take_key(from, "ndims") &&
        kl_scan_integer(from, 2, KL_MAX_DIMENSIONS, "a number of dimensions", &ndim)) {
        to->object.ndim = (int)ndim;
        for (int i = 0; i < ndim && kl_skip_to_content(from, 0); i++)
            kl_scan_integer(from, 0, INT32_MAX, "a size", &shape[i]);
        if (to->form == BY_ROWS) to->form = BY_COLUMNS;
        else if (to->object.use == KL_DATA) kl_refuse_line(from, "# rows: is wanted");
    } else if (take_count(from, "size", &shape[0])) {
        shape[1] = shape[0];
        to->permutes_rows = take_key(from, "orient") && *from->at == 'r';
        kl_skip_line(from);
    } else if (take_count(from, "rows", &shape[0]) && !take_count(from, "columns", &shape[1])) {
        kl_refuse_line(from, "# columns: is wanted");
    }
    if (to->form == RANGE && to->object.use == KL_DATA) {
        shape[0] = 1;
        read_range(from, to);
    }
}

/* A string may hold lines that look like a variable's, so it is skipped by its length. */
static void skip_strings(kl_scanner *from, kl_object *object)
{
    int64_t rows = take_count(from, "elements", &object->shape[0]) ? object->shape[0] : 0;
    for (; rows > 0 && take_count(from, "length", &object->shape[1]); rows--) {
        kl_skip_line(from);
        from->at += strnlen(from->at, (size_t)object->shape[1]);
    }
}

/* Moves to the next variable. Returns how many a line "# length: N" on the way says are within this one. */
static double skip_to_variable(kl_scanner *from)
{
    int64_t length = 0;
    while (kl_skip_to_content(from, 0) && strncmp(from->at, "# name:", 7) != 0)
        if (!take_count(from, "length", &length)) kl_skip_line(from);
    return (double)length;
}

/* Lists the next variable, and a struct's fields as s/field. With `parent` NULL it is only skipped. */
static void list_variable(octave_file *in, const char *parent, int depth)
{
    enum { MAX_DEPTH = 64 };
    kl_scanner *from = &in->from;
    char path[512], type[64];
    if (depth > MAX_DEPTH) kl_refuse_line(from, "it is nested too deeply");
    if (!take_key(from, "name")) kl_refuse_line(from, "# name: is wanted");
    snprintf(path, sizeof path, "%.255s%s%.*s", parent ? parent : "", depth ? "/" : "",
             (int)KL_MIN(strcspn(from->at, "\n"), 255), from->at);
    kl_skip_line(from);
    if (!take_key(from, "type")) kl_refuse_line(from, "# type: is wanted");
    snprintf(type, sizeof type, "%.*s", (int)KL_MIN(strcspn(from->at, "\n"), 63), from->at);
    kl_skip_line(from);

    variable found = variable_of_type(type);
    read_shape(from, &found);
    found.elements = from->at;
    if (found.form == STRING) skip_strings(from, &found.object);
    if (parent && kl_grow(from->job, &in->variables, in->objects->count + 1, sizeof found)) {
        in->variables[in->objects->count] = found;
        kl_add_object(from->job, in->objects, path, found.object);
    }
    double within = skip_to_variable(from);
    for (int i = 0; found.form == CELL && i < found.object.ndim; i++)
        within = (i ? within : 1) * (double)found.object.shape[i];
    for (int64_t i = 0; (double)i < within && from->job->status == KL_OK; i++)
        list_variable(in, parent && found.form == STRUCT ? path : NULL, depth + 1);
}

static kl_status open_file(kl_job *job, const kl_input *input, octave_file *in)
{
    kl_scanner_open(job, input, "Octave's text", (kl_text_options){.keeps_bytes = true}, &in->from);
    skip_to_variable(&in->from);
    while (kl_skip_to_content(&in->from, 0)) list_variable(in, "", 0);
    return job->status;
}

static bool read_element(kl_scanner *from, kl_value *array, int64_t index)
{
    kl_skip_to_content(from, 0);
    if (from->job->status != KL_OK) return false;
    if (!kl_is_float(array->dtype) || *from->at != 'N' || !kl_take_word(from, "NA"))
        return kl_scan_element(from, array, index);
    kl_set_real(array, index, (double)NAN);
    return true;
}

static kl_value *read_dense(kl_scanner *from, const variable *of, int64_t limit)
{
    kl_job *job = from->job;
    kl_layout layout = {kl_native(of->dtype), .ndim = of->object.ndim};
    memcpy(layout.shape, of->object.shape, sizeof layout.shape);
    kl_expect_numbers(from, kl_stored_bytes(&layout) / layout.encoding.size);
    kl_value *stored =
        kl_first_rows(job, of->dtype, layout.ndim, layout.shape, of->form == BY_ROWS ? limit : 0);
    for (int64_t i = 0, count = stored ? kl_elements(stored) : 0; i < count && read_element(from, stored, i);
         i++)
        continue;
    if (of->form == BY_ROWS || job->status != KL_OK) return stored;
    kl_value *array = kl_from_column_major(job, stored->data, layout, limit);
    kl_release(stored);
    return array;
}

/* Sparse, diagonal and permutation matrices each list their entries. */
static kl_value *read_entries(kl_scanner *from, const variable *of, const char *path, int64_t limit)
{
    kl_job *job = from->job;
    const int64_t *shape = of->object.shape,
                  count = of->form == SPARSE ? of->entries : KL_MIN(shape[0], shape[1]);
    kl_expect_numbers(from, (double)count);
    kl_stored_sparse stored = {KL_SPARSE_COO,
                               {shape[0], shape[1]},
                               kl_vector(job, KL_INT32, count),
                               kl_vector(job, KL_INT32, count),
                               kl_vector(job, of->dtype, count)};
    for (int64_t i = 0; i < count && job->status == KL_OK; i++) {
        int64_t row = i + 1, column = i + 1;
        kl_skip_to_content(from, 0);
        if (of->form == SPARSE || (of->form == PERMUTATION && !of->permutes_rows))
            kl_scan_integer(from, 1, shape[0], "a row", &row);
        if (of->form == SPARSE || of->permutes_rows) kl_scan_integer(from, 1, shape[1], "a column", &column);
        if (of->form == PERMUTATION) kl_write_integer(stored.values->data, of->dtype, i, 1);
        else read_element(from, stored.values, i);
        kl_write_integer(stored.major->data, KL_INT32, i, row - 1);
        kl_write_integer(stored.minor->data, KL_INT32, i, column - 1);
    }
    return kl_matrix_of_stored(job, path, stored, limit);
}

static kl_value *expanded_range(kl_job *job, const variable *of)
{
    const double base = of->range[0], limit = of->range[1], increment = of->range[2];
    kl_value *row = kl_matrix(job, KL_FLOAT64, 1, of->object.shape[1]);
    for (int64_t i = 0; row && i < of->object.shape[1]; i++) {
        const double element = base + (double)i * increment;
        ((double *)row->data)[i] = (element - limit) * increment > 0 ? limit : element;
    }
    return row;
}

/* A struct's field may be s/field or s.field. */
static bool is_same_path(const char *listed, const char *given)
{
    for (given += *given == '/'; *listed && *listed == (*given == '.' ? '/' : *given); listed++) given++;
    return !*listed && !*given;
}

static kl_value *read_variable(octave_file *in, const char *path, int64_t limit)
{
    kl_scanner *from = &in->from;
    int64_t i = in->objects->count - 1; /* of two with one name, save -append means the later */
    while (i >= 0 && !is_same_path(in->objects->each[i].path, path) && in->objects->each[i].path != path) i--;
    if (i < 0 || in->variables[i].form == STRUCT) kl_refuse_path(from->job, from->input, path, in->objects);
    else if (in->variables[i].form == CELL || in->variables[i].form == STRING)
        kl_fail(from->job, KL_FILE_ERROR,
                "%s in %s holds %s data, and only numbers are read from Octave's text. Save it with -v7%s",
                path, from->input->path, in->variables[i].object.type,
                in->variables[i].form == STRING ? ", after cellstr" : "");
    else if (in->variables[i].object.use != KL_DATA)
        kl_refuse_object(from->job, from->input, path, in->variables[i].object.type);
    if (i < 0 || from->job->status != KL_OK) return NULL;
    const variable *of = &in->variables[i];
    from->at = from->reported = of->elements;
    if (of->form == RANGE) return expanded_range(from->job, of);
    return of->form == BY_ROWS || of->form == BY_COLUMNS ? read_dense(from, of, limit)
                                                         : read_entries(from, of, path, limit);
}

kl_status kl_read_octave(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_objects objects = {0};
    octave_file in = {.objects = &objects};
    open_file(job, input, &in);
    const char *path = options->object ? options->object : kl_only_object(job, input, &objects);
    kl_value *value = job->status == KL_OK ? read_variable(&in, path, options->limit) : NULL;
    kl_objects_free(&objects);
    kl_free(in.variables);
    kl_free(in.from.text.bytes);
    return kl_deliver(job, value, out);
}

kl_status kl_list_octave(kl_job *job, const kl_input *input, kl_objects *objects)
{
    octave_file in = {.objects = objects};
    open_file(job, input, &in);
    kl_free(in.variables);
    kl_free(in.from.text.bytes);
    return job->status;
}
