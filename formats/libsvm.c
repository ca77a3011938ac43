/* The format of libsvm and SVMlight: each line is a label, an optional qid:N, and INDEX:VALUE for the row's
 * entries. As in scikit-learn, indices count from 1 unless one of them is 0. */
#include <ctype.h>

#include "engine/core/memory.h"
#include "formats/reader.h"
#include "formats/scanner.h"
#include "formats/sparse.h"

typedef struct {
    kl_stored_sparse features;
    kl_value *labels, *queries;
    const char *first_multilabel; /* the first line that has several labels, or none */
    bool has_queries;
} libsvm_file;

static const char *skip_labels(const char *at)
{
    double label;
    for (const char *end; (end = kl_parse_real(at, &label)) && *end != ':'; at = end + 1)
        if (*end != ',') return end;
    return at;
}

/* Returns the end of the INDEX:VALUE at `at`, or NULL. */
static const char *skip_pair(const char *at, bool *is_time)
{
    const char *colon = at + (strncmp(at, "qid:", 4) == 0 ? 3 : strspn(at, "0123456789"));
    double value = 0;
    const char *end = colon > at && *colon == ':' ? kl_parse_real(colon + 1, &value) : NULL;
    *is_time = end && colon - at <= 2 && strspn(colon + 1, "0123456789") == 2 && value < 60;
    return end && strchr(" \t\r\n#", *end) ? end : NULL;
}

/* A table may have cells like 12:30, 2:1 or 7:140453136 too. So some line must have a label and several
 * pairs, not all of which could be times of day. */
bool kl_looks_like_libsvm(const kl_input *input)
{
    const char *at = kl_skip_bom(input->head), *end = input->head + input->head_length;
    if (input->head_length == sizeof input->head - 1) /* the last word may be cut */
        while (end > at && !isspace((unsigned char)*--end)) continue;
    bool is_libsvm = false;
    for (; at < end; at += strcspn(at, "\r\n"), at += *at != '\0') {
        const char *start = at + strspn(at, " \t"), *after_labels = at = skip_labels(start);
        int pairs = 0, times = 0;
        for (bool is_time; (at += strspn(at, " \t")) < end && !strchr("#\r\n", *at);
             pairs++, times += is_time)
            if (!(at = skip_pair(at, &is_time))) return false;
        is_libsvm |= after_labels > start && pairs > 1 && times < pairs;
    }
    return is_libsvm;
}

static int64_t occurrences(const char *text, char byte)
{
    int64_t count = 0;
    for (; *text; text++) count += *text == byte;
    return count;
}

static void read_label(kl_scanner *from, libsvm_file *to, int64_t row)
{
    const char *end = skip_labels(from->at);
    if (kl_parse_real(from->at, (double *)to->labels->data + row) != end && !to->first_multilabel)
        to->first_multilabel = from->at;
    from->at = end;
    kl_skip_spaces(from);
    if (strncmp(from->at, "qid:", 4) != 0) return;
    from->at += 4;
    to->has_queries = kl_scan_element(from, to->queries, row);
}

/* Returns how many entries there are with this row's. */
static int64_t read_entries(kl_scanner *from, kl_stored_sparse *to, int64_t count)
{
    for (int64_t index = -1, previous = -1; kl_skip_spaces(from) != '\n' && *from->at != '#';
         previous = index) {
        if (!kl_scan_integer(from, 0, INT32_MAX - 1, "an index", &index)) break;
        if (*from->at != ':') kl_refuse_line(from, "INDEX:VALUE is wanted");
        if (index <= previous)
            kl_refuse_line(from, "indices must rise, and %ld follows %ld", index, previous);
        if (from->job->status != KL_OK) break;
        from->at++;
        if (!kl_scan_element(from, to->values, count)) break;
        ((int32_t *)to->minor->data)[count++] = (int32_t)index;
    }
    return count;
}

static void find_width(kl_stored_sparse *matrix, int64_t entries)
{
    int32_t *indices = matrix->minor->data, least = 1, most = 0;
    for (int64_t i = 0; i < entries; i++) {
        least = KL_MIN(least, indices[i]);
        most = KL_MAX(most, indices[i]);
    }
    for (int64_t i = 0; i < entries; i++) indices[i] -= least;
    matrix->shape[1] = KL_MAX(most + 1 - least, 1);
}

/* Release the file's parts whatever this returns. */
static kl_status read_rows(kl_scanner *from, libsvm_file *to)
{
    kl_job *job = from->job;
    int64_t rows = 0, entries = 0;
    for (kl_scanner ahead = *from; kl_skip_to_content(&ahead, '#'); kl_skip_line(&ahead)) rows++;
    if (rows == 0) kl_fail(job, KL_FILE_ERROR, "%s holds no data", from->input->path);
    const int64_t room = occurrences(from->at, ':');
    *to = (libsvm_file){{KL_SPARSE_CSR,
                         {rows},
                         kl_vector(job, KL_INT64, rows + 1),
                         kl_vector(job, KL_INT32, room),
                         kl_vector(job, KL_FLOAT64, room)},
                        .labels = kl_vector(job, KL_FLOAT64, rows),
                        .queries = kl_vector(job, KL_INT64, rows)};
    for (int64_t row = 0; kl_skip_to_content(from, '#'); row++, kl_skip_line(from)) {
        read_label(from, to, row);
        ((int64_t *)to->features.major->data)[row + 1] = entries = read_entries(from, &to->features, entries);
    }
    if (job->status == KL_OK) find_width(&to->features, entries);
    return job->status;
}

static void close_file(kl_scanner *from, libsvm_file *file)
{
    kl_release(file->features.major);
    kl_release(file->features.minor);
    kl_release(file->features.values);
    kl_release(file->labels);
    kl_release(file->queries);
    kl_free(from->text.bytes);
}

/* Classes are integers; the targets of a regression stay float64. */
static kl_dtype dtype_of_labels(const kl_value *labels)
{
    for (int64_t i = 0; i < kl_elements(labels); i++)
        if (!(fabs(kl_real_at(labels, i)) <= 0x1p53) || kl_real_at(labels, i) != floor(kl_real_at(labels, i)))
            return KL_FLOAT64;
    return KL_INT64;
}

static void list_parts(kl_job *job, const libsvm_file *file, kl_objects *objects)
{
    const int64_t rows = file->features.shape[0];
    kl_add_object(job, objects, "features",
                  (kl_object){NULL, 2, {rows, file->features.shape[1]}, "float64", KL_DATA});
    kl_add_object(job, objects, "labels",
                  (kl_object){NULL, 1, {rows}, kl_dtype_names[dtype_of_labels(file->labels)], KL_DATA});
    if (file->has_queries) kl_add_object(job, objects, "qid", (kl_object){NULL, 1, {rows}, "int64", KL_DATA});
}

static kl_value *first_rows_as(kl_job *job, const kl_value *vector, kl_dtype dtype, int64_t limit)
{
    kl_value *rows = kl_first_rows(job, dtype, 1, vector->shape, limit);
    for (int64_t i = 0; rows && i < kl_elements(rows); i++)
        kl_convert(rows->data, dtype, vector->data, vector->dtype, i);
    return rows;
}

static kl_value *take_part(kl_scanner *from, libsvm_file *file, const char *path, int64_t limit)
{
    kl_job *job = from->job;
    if (!path) kl_note(job, "these are the features. For the labels, add path=labels");
    const char *name = path ? path + (*path == '/') : "features";
    if (strcmp(name, "features") == 0) {
        const kl_stored_sparse features = file->features;
        file->features = (kl_stored_sparse){0};
        return kl_matrix_of_stored(job, from->input->path, features, limit);
    }
    if (strcmp(name, "qid") == 0 && file->has_queries)
        return first_rows_as(job, file->queries, KL_INT64, limit);
    if (strcmp(name, "labels") != 0) {
        kl_objects objects = {0};
        list_parts(job, file, &objects);
        kl_refuse_path(job, from->input, path, &objects);
        kl_objects_free(&objects);
    } else if (file->first_multilabel) {
        kl_fail(job, KL_FILE_ERROR, "line %ld of %s has several labels, or none, so they make no vector",
                kl_line_of(&from->text, file->first_multilabel), from->input->path);
    }
    return first_rows_as(job, file->labels, dtype_of_labels(file->labels), limit);
}

/* Every line is read, even with a limit, since any of them may set the width. */
kl_status kl_read_libsvm(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_scanner from;
    libsvm_file file;
    kl_scanner_open(job, input, "libsvm", (kl_text_options){0}, &from);
    kl_value *value =
        read_rows(&from, &file) == KL_OK ? take_part(&from, &file, options->object, options->limit) : NULL;
    close_file(&from, &file);
    return kl_deliver(job, value, out);
}

kl_status kl_list_libsvm(kl_job *job, const kl_input *input, kl_objects *objects)
{
    kl_scanner from;
    libsvm_file file;
    kl_scanner_open(job, input, "libsvm", (kl_text_options){0}, &from);
    if (read_rows(&from, &file) == KL_OK) list_parts(job, &file, objects);
    close_file(&from, &file);
    return job->status;
}
