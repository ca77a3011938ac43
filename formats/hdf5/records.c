/* Datasets of strings, of compound records, and of MATLAB's cells. */
#include "engine/core/memory.h"
#include "formats/hdf5/netcdf.h"
#include "formats/hdf5/read.h"

/* A number or a string within a record. */
typedef struct {
    kl_small_string name;
    int64_t offset;
    hid_t string_type; /* negative for a number */
    kl_encoding encoding;
    kl_value *numbers;
    kl_text_column texts;
} leaf;

typedef struct {
    kl_job *job;
    leaf *leaves;
    int64_t count;
    char left_out[400];
} record_form;

/* Flattens a type into leaves. Nested members are called a.b, and an array member's elements a_0, a_1... */
static void find_leaves(record_form *form, hid_t type, const char *name, int64_t offset)
{
    leaf found = {.offset = offset, .string_type = H5I_INVALID_HID};
    H5T_class_t class = H5Tget_class(type);
    bool is_plain = false;
    if (class == H5T_COMPOUND) {
        for (unsigned i = 0; (int)i < H5Tget_nmembers(type) && form->job->status == KL_OK; i++) {
            KL_SCOPED member = H5Tget_member_type(type, i);
            char *own = H5Tget_member_name(type, i);
            snprintf(found.name.text, sizeof found.name.text, "%.90s%s%.100s", name, name[0] ? "." : "",
                     own ? own : "");
            H5free_memory(own);
            find_leaves(form, member, found.name.text, offset + (int64_t)H5Tget_member_offset(type, i));
        }
    } else if (class == H5T_ARRAY) {
        KL_SCOPED element = H5Tget_super(type);
        int64_t size = KL_MAX(1, (int64_t)H5Tget_size(element));
        for (int64_t i = 0; i < (int64_t)H5Tget_size(type) / size && form->job->status == KL_OK; i++) {
            snprintf(found.name.text, sizeof found.name.text, "%.170s_%ld", name, i);
            find_leaves(form, element, found.name.text, offset + i * size);
        }
    } else if (class != H5T_STRING && !(kl_hdf5_encoding(type, &found.encoding, &is_plain) && is_plain)) {
        kl_append_to_list(form->left_out, sizeof form->left_out, name);
    } else if (form->count == KL_MAX_COLUMNS) {
        kl_fail(form->job, KL_FILE_ERROR, "a table can have %s columns at most",
                kl_format_count(KL_MAX_COLUMNS).text);
    } else if (kl_grow(form->job, &form->leaves, form->count + 1, sizeof found)) {
        snprintf(found.name.text, sizeof found.name.text, "%s", name);
        if (class == H5T_STRING) found.string_type = H5Tcopy(type);
        form->leaves[form->count++] = found;
    }
}

static void read_leaves(const kl_hdf5_file *file, hid_t id, hid_t type, record_form *form, int64_t rows,
                        int64_t columns)
{
    kl_job *job = file->job;
    int64_t size = (int64_t)H5Tget_size(type), band = KL_MIN(kl_hdf5_band_rows(id, type), rows);
    char *records = kl_allocate(job, band * columns, size);
    for (int64_t row = 0; columns > 0 && row < rows && kl_advance(job, (double)row / (double)rows) == KL_OK;
         row += band) {
        int64_t count = KL_MIN(band, rows - row) * columns;
        if (kl_hdf5_read_band(file, id, type, row, count / columns, records) != KL_OK) break;
        for (leaf *at = form->leaves; at && at < form->leaves + form->count; at++) {
            if (at->string_type >= 0)
                kl_hdf5_add_strings(job, &at->texts, at->string_type, records + at->offset, size, count);
            else
                kl_decode((char *)at->numbers->data + row * columns * kl_dtype_size(at->encoding.dtype),
                          records + at->offset, size, count, &at->encoding);
        }
        kl_hdf5_reclaim(type, records, count);
    }
    kl_free(records);
}

/* Every record becomes a row of the table, however many dimensions the dataset has. */
kl_value *kl_hdf5_read_records(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    kl_job *job = file->job;
    KL_SCOPED type = H5Dget_type(id);
    record_form form = {.job = job};
    find_leaves(&form, type, "", 0);
    int64_t rows = object.ndim == 0 ? 1 : limit ? KL_MIN(limit, object.shape[0]) : object.shape[0];
    double columns = 1;
    for (int i = 1; i < object.ndim; i++) columns *= (double)object.shape[i];
    kl_fits_in_memory(job, (double)KL_MAX(rows, 1) * columns * 8 * (double)KL_MAX(form.count, 1),
                      kl_hdf5_name(id).text);
    for (int64_t i = 0; job->status == KL_OK && i < form.count; i++)
        if (form.leaves[i].string_type < 0)
            form.leaves[i].numbers = kl_vector(job, form.leaves[i].encoding.dtype, rows * (int64_t)columns);
    if (job->status == KL_OK) read_leaves(file, id, type, &form, rows, (int64_t)columns);

    kl_value *table = kl_container(job, KL_TABLE);
    for (int64_t i = 0; i < form.count; i++) {
        leaf *at = &form.leaves[i];
        kl_add_field(job, table, at->name.text,
                     at->string_type < 0 ? at->numbers : kl_finish_text_column(job, &at->texts), 0);
        kl_hdf5_close(&at->string_type);
    }
    if (form.left_out[0])
        kl_note(job, "members that are neither plain numbers nor text are left out: %s", form.left_out);
    if (form.count == 0) kl_refuse_object(job, file->input, kl_hdf5_name(id).text, "opaque");
    kl_free(form.leaves);
    return kl_delivered(job, table);
}

/* Returns the strings, and then missing ones up to `count`. Takes over the reference. */
static kl_value *padded(kl_job *job, kl_value *strings, int64_t count)
{
    kl_value *longer = kl_vector(job, KL_INT32, count);
    if (longer) {
        memset(longer->data, -1, (size_t)kl_bytes(longer));
        memcpy(longer->data, strings->data, (size_t)kl_bytes(strings));
        longer->symbols = kl_texts_retain(strings->symbols);
    }
    kl_release(strings);
    return longer;
}

/* Reads strings as records of one member. */
kl_value *kl_hdf5_read_strings(const kl_hdf5_file *file, hid_t id, kl_object object, int64_t limit)
{
    kl_value *table = kl_hdf5_read_records(file, id, object, limit),
             *strings = table ? kl_retain(table->fields->value) : NULL;
    kl_release(table);
    if (strings && object.ndim == 1) {
        int64_t rows = kl_netcdf_rows(file->job, id, object.shape[0]);
        if (limit) rows = KL_MIN(rows, limit);
        if (rows > kl_rows(strings)) strings = padded(file->job, strings, rows);
    } else if (strings && object.ndim > 1) {
        strings->ndim = object.ndim;
        memcpy(strings->shape, object.shape, sizeof strings->shape);
        if (limit) strings->shape[0] = KL_MIN(limit, object.shape[0]);
    }
    return strings;
}
