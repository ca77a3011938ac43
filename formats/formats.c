/* The tables of readers and writers, and the options that each takes. */
#include <strings.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/sparse.h"
#include "formats/detect.h"
#include "formats/documents.h"
#include "formats/output.h"
#include "formats/reader.h"

const char *const kl_format_names[KL_FORMATS + 1] = {
    "hdf5",      "raw",   "npy",    "npz",  "mat",    "parquet",  "feather", "xlsx",
    "fvecs",     "ivecs", "bvecs",  "idx",  "csv",    "fasta",    "fastq",   "vectors",
    "documents", "mtx",   "libsvm", "arff", "octave", "sequences"};

enum {
    HAS_PATHS = 1,
    HAS_COLUMNS = 2, /* takes columns= */
    HAS_CELLS = 4,   /* takes the options of delimited text */
    IS_TABLE = 8     /* a column of it may be loaded as documents */
};

static const struct {
    const char *description, *extensions;
    kl_reader *read;
    kl_lister *list; /* NULL: it holds one object, which must be read to be described */
    unsigned flags;
} formats[KL_FORMATS] = {
    [KL_HDF5] = {"HDF5", ".h5 .hdf5 .h5ad .nc .loom", kl_read_hdf5, kl_list_hdf5, HAS_PATHS},
    [KL_RAW] = {"raw binary", ".dat .bin .raw", kl_read_raw, NULL, 0},
    [KL_NPY] = {"NumPy", ".npy", kl_read_npy, kl_list_npy, 0},
    [KL_NPZ] = {"zipped NumPy", ".npz", kl_read_npz, kl_list_npz, HAS_PATHS},
    [KL_MAT] = {"MATLAB", ".mat", kl_read_mat, kl_list_mat, HAS_PATHS},
    [KL_PARQUET] = {"Parquet", ".parquet .pq", kl_read_arrow, kl_list_arrow,
                    HAS_PATHS | HAS_COLUMNS | IS_TABLE},
    [KL_FEATHER] = {"Feather", ".feather .arrow .arrows .ipc", kl_read_arrow, kl_list_arrow,
                    HAS_PATHS | HAS_COLUMNS | IS_TABLE},
    [KL_XLSX] = {"a workbook", ".xlsx .xlsm", kl_read_xlsx, kl_list_xlsx, HAS_PATHS | HAS_CELLS | IS_TABLE},
    [KL_FVECS] = {"fvecs", ".fvecs", kl_read_fvecs, NULL, 0},
    [KL_IVECS] = {"ivecs", ".ivecs", kl_read_ivecs, NULL, 0},
    [KL_BVECS] = {"bvecs", ".bvecs", kl_read_bvecs, NULL, 0},
    [KL_IDX] = {"IDX", ".idx -ubyte", kl_read_idx, NULL, 0},
    [KL_CSV] = {"delimited text", ".csv .tsv .txt .tab", kl_read_delimited, NULL, 0},
    [KL_FASTA] = {"FASTA", ".fa .fasta .fna .faa", kl_read_fasta, NULL, 0},
    [KL_FASTQ] = {"FASTQ", ".fq .fastq", kl_read_fasta, NULL, 0},
    [KL_VECTORS] = {"word vectors", ".vec", kl_read_vectors, NULL, 0},
    [KL_DOCUMENTS] = {"documents", KL_JSON_LINES_EXTENSIONS, kl_read_documents, NULL, 0},
    [KL_MTX] = {"Matrix Market", ".mtx", kl_read_mtx, NULL, 0},
    [KL_LIBSVM] = {"libsvm", ".svm .libsvm .svmlight", kl_read_libsvm, kl_list_libsvm, HAS_PATHS},
    [KL_ARFF] = {"ARFF", ".arff", kl_read_arff, NULL, IS_TABLE},
    [KL_OCTAVE] = {"Octave's text", "", kl_read_octave, kl_list_octave, HAS_PATHS},
    [KL_RAGGED] = {"a sequence a line", "", kl_read_ragged, NULL, HAS_CELLS},
};

static const struct {
    const char *extensions;
    kl_writer *write;
} writers[] = {
    {".h5 .hdf5", kl_write_hdf5}, {".npy", kl_write_npy},         {".npz", kl_write_npz},
    {".mtx", kl_write_mtx},       {".mat", kl_write_mat},         {".csv", kl_write_csv},
    {".json", kl_write_json},     {".parquet", kl_write_parquet}, {".dat .bin .raw", kl_write_raw}};

static bool ends_in(const char *path, size_t end, const char *extensions)
{
    for (size_t length; *extensions; extensions += length + (extensions[length] == ' ')) {
        length = strcspn(extensions, " ");
        if (end >= length && strncasecmp(path + end - length, extensions, length) == 0) return true;
    }
    return false;
}

size_t kl_length_uncompressed(const char *path)
{
    const size_t length = strlen(path);
    return ends_in(path, length, ".gz .zst .zstd") ? (size_t)(strrchr(path, '.') - path) : length;
}

bool kl_has_extension(const char *path, const char *extensions)
{
    return ends_in(path, strlen(path), extensions) || ends_in(path, kl_length_uncompressed(path), extensions);
}

kl_format kl_format_named_by(const char *path)
{
    kl_format format = 0;
    while (format < KL_FORMATS && !kl_has_extension(path, formats[format].extensions)) format++;
    return format;
}

const char *kl_format_description(kl_format format)
{
    return formats[format].description;
}

/* Whether a file of one format takes the options that belong to another. */
static bool takes_options_of(kl_format format, kl_format owner, const kl_load_options *options)
{
    const bool names_column = options->documents.column;
    if (owner == KL_CSV && (formats[format].flags & HAS_CELLS || (format == KL_DOCUMENTS && names_column)))
        return true;
    return format == owner || (owner == KL_DOCUMENTS && formats[format].flags & IS_TABLE && names_column);
}

static kl_status check_options(kl_job *job, const kl_input *input, kl_format format,
                               const kl_load_options *options)
{
    const char *path = input->path, *description = formats[format].description;
    if (options->object && !(formats[format].flags & HAS_PATHS) &&
        !(formats[format].list && strcmp(options->object, "/") == 0))
        kl_fail(job, KL_INVALID, "path= is for files that hold several objects, and %s is %s. Leave it out",
                path, description);
    if (options->columns && !(formats[format].flags & HAS_COLUMNS))
        kl_fail(job, KL_INVALID,
                "columns= is for Parquet and Feather files, and %s is %s. Load it whole, and use select",
                path, description);
    if (input->is_folder && format != KL_DOCUMENTS)
        kl_fail(job, KL_FILE_ERROR, "%s is a folder. Name a file in it", path);
    for (kl_format owner = 0; owner < KL_FORMATS && job->status == KL_OK; owner++) {
        if (!options->option_for[owner] || takes_options_of(format, owner, options)) continue;
        kl_fail(job, KL_INVALID, "%s= is for %s files, and %s is %s. Leave it out",
                options->option_for[owner], formats[owner].description, path, description);
        if (owner == KL_DOCUMENTS && formats[format].flags & IS_TABLE) kl_advise(job, ", or add column=NAME");
        else if (kl_could_be(input, format, owner))
            kl_advise(job, ", or add format=%s", kl_format_names[owner]);
        else if (owner == KL_RAW && format == KL_CSV && !input->compression)
            kl_advise(job, ". Only to take the characters' codes for numbers, add format=raw");
    }
    return job->status;
}

/* Text is decompressed as it is read. Raw binary may start like a compressed file by chance, so it is read as
 * it is if it is not named as one and does not decompress. */
static kl_status make_seekable(kl_job *job, kl_input *input, kl_format format)
{
    if (format == KL_RAW && input->head_length == 0 && !input->path[kl_length_uncompressed(input->path)])
        input->compression = KL_UNCOMPRESSED;
    return format < KL_CSV ? kl_input_decompress(job, input) : job->status;
}

static kl_status read_documents_in_table(kl_job *job, const kl_input *input, kl_format format,
                                         const kl_load_options *options, kl_value **out)
{
    kl_load_options own = *options;
    const char *column = own.delimited.prose_column = options->documents.column;
    if (own.delimited.header == KL_DETECT_HEADER && column[strspn(column, "0123456789")])
        own.delimited.header = KL_HEADER;
    kl_value *table = NULL;
    if (formats[format].read(job, input, &own, &table) == KL_OK && table->kind != KL_TABLE)
        kl_fail(job, KL_INVALID, "column= wants a table's column of text, and this part of %s is an array",
                input->path);
    return kl_documents_of_table(job, input->path, options->documents, kl_delivered(job, table), out);
}

static kl_status read_input(kl_job *job, kl_input *input, const kl_load_options *options, kl_value **out)
{
    const kl_format format = kl_detect_format(job, input, options);
    if (check_options(job, input, format, options) != KL_OK || make_seekable(job, input, format) != KL_OK)
        return job->status;
    if (format != KL_DOCUMENTS && options->documents.column)
        return read_documents_in_table(job, input, format, options, out);
    return formats[format].read(job, input, options, out);
}

kl_status kl_load(kl_job *job, const char *path, const kl_load_options *options, kl_value **out)
{
    double start = kl_now_ms();
    kl_input input;
    if (strcmp(path, "-") == 0 && job->context->ranks.size > 1)
        return kl_fail(job, KL_INVALID,
                       "only one rank gets the standard input. Name a file that all can read");
    kl_range_push("read");
    if (kl_input_open(job, path, &input) == KL_OK) {
        input.may_stream = !input.copied;
        read_input(job, &input, options, out);
    }
    if (job->status != KL_OK || !kl_is_lazy(*out) || kl_sparse_of(*out))
        kl_timeline_record(&job->timeline,
                           (kl_span){KL_READ, "read", start, kl_now_ms() - start, input.size, false});
    kl_input_close(&input);
    kl_range_pop();
    return job->status;
}

static void list_by_reading(kl_job *job, kl_input *input, kl_objects *objects)
{
    kl_value *value = NULL;
    if (read_input(job, input, &(kl_load_options){.format = KL_ANY_FORMAT}, &value) != KL_OK) return;
    for (int i = 0; i < (value->kind == KL_TABLE ? value->field_count : 1); i++) {
        const kl_value *array = value->kind == KL_TABLE ? value->fields[i].value : value;
        kl_object object = {.ndim = array->ndim,
                            .type = array->symbols ? "text" : kl_dtype_names[array->dtype]};
        memcpy(object.shape, array->shape, sizeof object.shape);
        kl_add_object(job, objects, value->kind == KL_TABLE ? value->fields[i].name : "/", object);
    }
    kl_release(value);
}

kl_status kl_contents(kl_job *job, const char *path, kl_value **out)
{
    kl_input input;
    kl_objects objects = {0};
    if (kl_input_open(job, path, &input) == KL_OK) {
        const kl_format format = kl_detect_format(job, &input, &(kl_load_options){.format = KL_ANY_FORMAT});
        if (!formats[format].list || input.is_folder) list_by_reading(job, &input, &objects);
        else if (make_seekable(job, &input, format) == KL_OK) formats[format].list(job, &input, &objects);
    }
    kl_deliver(job, kl_listing_of(job, &objects), out);
    kl_objects_free(&objects);
    kl_input_close(&input);
    return job->status;
}

kl_status kl_save(kl_job *job, kl_value *value, const char *path, kl_save_options options)
{
    kl_writer *write = NULL;
    char known[100] = "";
    for (int i = 0; i < KL_LENGTH(writers); i++) {
        kl_append_to_list(known, sizeof known, writers[i].extensions);
        if (ends_in(path, strlen(path), writers[i].extensions)) write = writers[i].write;
    }
    kl_output output;
    if (kl_check_target(job, path, options.overwrite) != KL_OK) return job->status;
    if (!write)
        return kl_fail(job, KL_INVALID, "save goes by the extension, and cannot write %s. It knows: %s", path,
                       known);
    if (kl_output_open(job, path, options.overwrite, &output) == KL_OK) write(job, value, &output, options);
    return kl_output_close(job, &output);
}
