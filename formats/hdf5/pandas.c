/* pandas' stores. A frame's columns are kept in blocks of one type: each a dataset in the fixed format, and a
 * member of one compound dataset in the table format. */
#include "engine/core/memory.h"
#include "formats/dates.h"
#include "formats/hdf5/read.h"
#include "formats/pickle.h"

typedef struct {
    const kl_hdf5_file *file;
    kl_job *job;
    hid_t group;
    int64_t limit;
    kl_value *columns, *order, *index; /* a table in block order; column names in frame order; row labels */
} frame;

static kl_small_string joined(const char *first, const char *second)
{
    kl_small_string words;
    snprintf(words.text, sizeof words.text, "%.150s%.40s", first, second);
    return words;
}

static kl_value *dates_as_text(kl_job *job, const kl_value *column, int digits)
{
    kl_text_column dates = {0};
    for (int64_t i = 0; i < kl_elements(column); i++) {
        int64_t ticks = kl_integer_at(column, i);
        kl_small_string date = ticks == INT64_MIN ? (kl_small_string){""} : kl_moment_text(ticks, digits);
        kl_add_text(job, &dates, date.text[0] ? date.text : NULL, (int64_t)strlen(date.text));
    }
    return kl_finish_text_column(job, &dates);
}

static kl_value *durations_as_seconds(kl_job *job, const kl_value *column, int digits)
{
    kl_value *seconds = kl_vector(job, KL_FLOAT64, kl_elements(column));
    for (int64_t i = 0; seconds && i < kl_elements(column); i++) {
        int64_t ticks = kl_integer_at(column, i);
        ((double *)seconds->data)[i] = ticks == INT64_MIN ? (double)NAN : (double)ticks / pow(10, digits);
    }
    kl_note(job, "durations are read as seconds");
    return seconds;
}

/* Converts a column of dates to text, as in a CSV file, and one of durations to seconds. `type` is like
 * datetime64[ns]. Takes over the reference. */
static kl_value *with_times_decoded(kl_job *job, kl_value *column, const char *type)
{
    bool is_date = strncmp(type, "datetime", 8) == 0;
    if (!column || column->dtype != KL_INT64 || !(is_date || strncmp(type, "timedelta", 9) == 0))
        return column;
    int digits = strstr(type, "[s") ? 0 : strstr(type, "[ms") ? 3 : strstr(type, "[us") ? 6 : 9;
    kl_value *decoded = (is_date ? dates_as_text : durations_as_seconds)(job, column, digits);
    kl_release(column);
    return decoded;
}

static kl_value *pickled_attribute(kl_job *job, hid_t id, const char *name)
{
    kl_value *text = kl_hdf5_texts(job, id, name);
    const char *bytes = text && kl_elements(text) == 1 ? kl_text_at(text, 0) : NULL;
    kl_value *items = bytes ? kl_unpickle_list(job, bytes, (int64_t)strlen(bytes)) : NULL;
    kl_release(text);
    return items;
}

/* Marks as missing the text that is spelled `nan_rep`. Returns the column, which may be NULL. */
static kl_value *with_missing_text(kl_value *column, kl_small_string nan_rep)
{
    int64_t missing = column && column->symbols ? kl_texts_find(column->symbols, nan_rep.text) : -1;
    for (int64_t i = 0; missing >= 0 && i < kl_elements(column); i++)
        if (((int32_t *)column->data)[i] == missing) ((int32_t *)column->data)[i] = -1;
    return column;
}

/* Reads a dataset of the fixed format, row-major. Returns NULL if it is absent, empty, or holds objects other
 * than text. */
static kl_value *read_fixed(const frame *in, const char *name, int64_t limit)
{
    KL_SCOPED id = H5Dopen2(in->group, name, H5P_DEFAULT);
    if (id < 0 || kl_hdf5_has(id, "shape")) return NULL; /* "shape" marks an empty one */
    kl_small_string type = kl_hdf5_string(id, kl_hdf5_has(id, "value_type") ? "value_type" : "kind");
    kl_hdf5_object found = kl_hdf5_describe(id);
    kl_note_calendar(in->job, kl_hdf5_has(id, "tz"),
                     strcmp(kl_hdf5_string(id, "index_class").text, "period") == 0);
    if (found.form == KL_HDF5_NUMBERS || found.form == KL_HDF5_STRINGS)
        return with_times_decoded(
            in->job, with_missing_text(kl_hdf5_read(in->file, id, limit), kl_hdf5_string(id, "nan_rep")),
            type.text);
    KL_SCOPED bytes = H5Tvlen_create(H5T_NATIVE_UINT8);
    hvl_t pickle = {0};
    if (found.object.ndim != 1 || found.object.shape[0] != 1 || !kl_hdf5_has(id, "PSEUDOATOM") ||
        kl_hdf5_read_band(in->file, id, bytes, 0, 1, &pickle) != KL_OK || !pickle.p)
        return NULL;
    kl_value *items = kl_unpickle_list(in->job, pickle.p, (int64_t)pickle.len);
    kl_hdf5_reclaim(bytes, &pickle, 1);
    return items;
}

/* Adds each column of a block to the frame. Takes over both references. */
static void add_block(frame *to, kl_value *names, kl_value *values)
{
    kl_job *job = to->job;
    kl_texts *own = names ? kl_names_of_vector(job, names) : NULL;
    int64_t width = own && values ? own->count : 0, rows = width ? kl_elements(values) / width : 0;
    if (to->limit) rows = KL_MIN(rows, to->limit);
    int64_t *places = kl_allocate(job, rows, sizeof *places);
    for (int64_t j = 0; places && j < width; j++) {
        for (int64_t i = 0; i < rows; i++) places[i] = i * width + j;
        kl_add_field(job, to->columns, kl_text(own, j), kl_chosen_elements(job, values, places, rows), 0);
    }
    kl_free(places);
    kl_texts_release(own);
    kl_release(names);
    kl_release(values);
}

static void gather_fixed(frame *to)
{
    if (H5Lexists(to->group, "values", H5P_DEFAULT) > 0) {
        kl_small_string name = kl_hdf5_string(to->group, "name");
        to->order = kl_string(to->job, name.text[0] && strcmp(name.text, "N.") != 0 ? name.text : "values");
        to->index = read_fixed(to, "index", to->limit);
        add_block(to, kl_retain(to->order), read_fixed(to, "values", to->limit));
        return;
    }
    to->order = read_fixed(to, "axis0", 0);
    to->index = read_fixed(to, "axis1", to->limit);
    for (int block = 0; to->job->status == KL_OK; block++) {
        char stem[32];
        snprintf(stem, sizeof stem, "block%d", block);
        if (H5Lexists(to->group, joined(stem, "_items").text, H5P_DEFAULT) <= 0) break;
        add_block(to, read_fixed(to, joined(stem, "_items").text, 0),
                  read_fixed(to, joined(stem, "_values").text, to->limit));
    }
}

/* Returns how a block of the table format spells missing text. The frame may have one spelling, or else the
 * pickle of None. pandas 3 then gives one to each block that needs it, and earlier versions mean "nan". */
static kl_small_string nan_rep_of(const frame *in, hid_t dataset, const char *block)
{
    kl_small_string shared = kl_hdf5_string(in->group, "nan_rep"), own = joined(block, "_nan_rep");
    bool is_none = strcmp(shared.text, "N.") == 0;
    if (kl_hdf5_has(dataset, own.text) || (is_none && kl_hdf5_has(in->group, "data_col_nan_rep")))
        return kl_hdf5_string(dataset, own.text);
    return is_none ? (kl_small_string){"nan"} : shared;
}

/* Decodes a column of the table format, which keeps categories in a table of their own. */
static kl_value *decoded_member(const frame *in, hid_t dataset, const char *block, kl_value *column)
{
    if (strcmp(kl_hdf5_string(dataset, joined(block, "_meta").text).text, "category") == 0) {
        kl_value *meta = kl_hdf5_read_child(in->file, in->group,
                                            joined(joined("meta/", block).text, "/meta/table").text, 0);
        kl_value *categories = meta && meta->field_count
                                   ? kl_retain(meta->fields[meta->field_count - 1].value)
                                   : kl_retain(meta);
        kl_release(meta);
        return kl_decode_categories(in->job, kl_retain(column), categories);
    }
    with_missing_text(column, nan_rep_of(in, dataset, block));
    return with_times_decoded(in->job, kl_retain(column),
                              kl_hdf5_string(dataset, joined(block, "_dtype").text).text);
}

static void gather_table(frame *to)
{
    kl_job *job = to->job;
    KL_SCOPED dataset = H5Dopen2(to->group, "table", H5P_DEFAULT);
    kl_value *members = kl_hdf5_read_child(to->file, to->group, "table", to->limit),
             *blocks = pickled_attribute(job, to->group, "values_cols"),
             *axes = pickled_attribute(job, to->group, "non_index_axes");
    kl_value *info = kl_hdf5_texts(job, to->group, "info");
    const char *pickle = info && kl_elements(info) == 1 ? kl_text_at(info, 0) : NULL;
    kl_small_string index_kind = kl_hdf5_string(dataset, "index_kind");
    if (pickle)
        kl_note_calendar(job, strstr(pickle, "Vtz\n"),
                         strstr(pickle, ".offsets\n") && strcmp(index_kind.text, "integer") == 0);
    kl_release(info);
    if (axes && kl_elements(axes) > 1)
        to->order = kl_view(job, axes, 1, kl_elements(axes) - 1); /* after the axis's number */
    kl_value *index = members ? kl_retain(kl_get(members, "index")) : NULL;
    to->index = with_times_decoded(job, with_missing_text(index, kl_hdf5_string(dataset, "index_nan_rep")),
                                   index_kind.text);
    for (int64_t b = 0, next = 1;
         job->status == KL_OK && blocks && b < kl_elements(blocks) && kl_text_at(blocks, b); b++) {
        const char *block = kl_text_at(blocks, b);
        kl_value *names = pickled_attribute(job, dataset, joined(block, "_kind").text);
        for (int64_t j = 0; names && j < kl_elements(names) && next < members->field_count; j++, next++)
            if (kl_text_at(names, j) && strncmp(members->fields[next].name, block, strlen(block)) == 0)
                kl_add_field(job, to->columns, kl_text_at(names, j),
                             decoded_member(to, dataset, block, members->fields[next].value), 0);
        kl_release(names);
    }
    kl_release(members);
    kl_release(blocks);
    kl_release(axes);
}

/* Returns the index as row names, or NULL if it is just 0, 1, 2... */
static kl_texts *row_names_of(kl_job *job, const kl_value *index, int64_t rows)
{
    bool counts = index && !index->symbols;
    for (int64_t i = 0; counts && i < kl_elements(index); i++) counts = kl_real_at(index, i) == (double)i;
    kl_value *head =
        index && !counts && kl_elements(index) >= rows ? kl_view(job, (kl_value *)index, 0, rows) : NULL;
    kl_texts *names = head ? kl_names_of_vector(job, head) : NULL;
    kl_release(head);
    return names;
}

static kl_value *in_order(const frame *from)
{
    kl_job *job = from->job;
    kl_value *table = kl_container(job, KL_TABLE);
    kl_texts *order = kl_names_of_vector(job, from->order), *found = kl_texts_new(job);
    for (int i = 0; i < from->columns->field_count; i++) {
        const char *name = from->columns->fields[i].name;
        if (kl_texts_intern(job, found, name, (int64_t)strlen(name)) != i)
            kl_fail(job, KL_FILE_ERROR, "two columns of the frame are called %s. Rename one in pandas", name);
    }
    if (job->status == KL_OK) table->row_names = row_names_of(job, from->index, kl_rows(from->columns));
    char left_out[400] = "";
    for (int64_t j = 0; job->status == KL_OK && j < order->count; j++) {
        int64_t place = kl_texts_find(found, kl_text(order, j));
        if (place < 0) kl_append_to_list(left_out, sizeof left_out, kl_text(order, j));
        else
            kl_hdf5_add_column(from->file, table, kl_text(order, j),
                               kl_retain(from->columns->fields[place].value));
    }
    if (left_out[0]) kl_note(job, "columns that hold objects other than text are left out: %s", left_out);
    if (!from->index) kl_note(job, "the frame's index is not one vector, and is left out");
    kl_texts_release(order);
    kl_texts_release(found);
    return table;
}

kl_value *kl_hdf5_read_pandas(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    (void)object;
    kl_job *job = file->job;
    frame found = {file, job, id, limit, .columns = kl_container(job, KL_TABLE)};
    (H5Lexists(id, "table", H5P_DEFAULT) > 0 ? gather_table : gather_fixed)(&found);
    if (job->status == KL_OK && (!found.order || found.columns->field_count == 0))
        kl_fail(
            job, KL_FILE_ERROR,
            "%s in %s is a pandas %s that is empty, holds only objects, or has several levels of columns. "
            "Save it with plain columns",
            kl_hdf5_name(id).text, file->input->path, kl_hdf5_string(id, "pandas_type").text);
    kl_value *table = job->status == KL_OK ? in_order(&found) : NULL;
    kl_release(found.columns);
    kl_release(found.order);
    kl_release(found.index);
    return kl_delivered(job, table);
}
