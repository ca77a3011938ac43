/* The table of formats, and how a file is matched to one. */
#include <strings.h>

#include "engine/core/memory.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/core/sparse.h"
#include "formats/output.h"
#include "formats/reader.h"

const char *const kl_format_names[KL_FORMATS + 1] = {"hdf5", "raw",   "npy",   "npz",     "mat",
                                                     "csv",  "fasta", "fastq", "vectors", "documents"};

static const struct {
    const char *description, *extensions;
    kl_reader *read;
    kl_lister *list; /* NULL: it holds one object, which must be read to be described */
    bool has_paths;
} formats[KL_FORMATS] = {
    [KL_HDF5] = {"HDF5", ".h5 .hdf5 .h5ad .nc", kl_read_hdf5, kl_list_hdf5, true},
    [KL_RAW] = {"raw binary", ".dat .bin .raw", kl_read_raw, NULL, false},
    [KL_NPY] = {"NumPy", ".npy", kl_read_npy, kl_list_npy, false},
    [KL_NPZ] = {"zipped NumPy", ".npz", kl_read_npz, kl_list_npz, true},
    [KL_MAT] = {"MATLAB", ".mat", kl_read_mat, kl_list_mat, true},
    [KL_CSV] = {"delimited text", ".csv", kl_read_delimited, NULL, false},
    [KL_FASTA] = {"FASTA", ".fa .fasta .fna .faa", kl_read_fasta, NULL, false},
    [KL_FASTQ] = {"FASTQ", ".fq .fastq .fq.gz .fastq.gz", kl_read_fasta, NULL, false},
    [KL_VECTORS] = {"word vectors", ".vec .vec.gz", kl_read_vectors, NULL, false},
    [KL_DOCUMENTS] = {"documents", KL_JSON_LINES_EXTENSIONS, kl_read_documents, NULL, false},
};

static const struct {
    const char *extensions;
    kl_writer *write;
} writers[] = {{".h5 .hdf5", kl_write_hdf5}, {".npy", kl_write_npy},          {".npz", kl_write_npz},
               {".mtx", kl_write_mtx},       {".mat", kl_write_mat},          {".csv", kl_write_csv},
               {".json", kl_write_json},     {".dat .bin .raw", kl_write_raw}};

/* Files that kloupe can name but not read. */
static const struct {
    const char *magic, *what;
} foreign[] = {
    {"# Created by Octave", "in Octave's own text format. Save it with -v7"},
    {"Octave-1-", "in Octave's own binary format. Save it with -v7"},
    {"RDX3\n", "an R workspace. Save the table with write.csv"},
    {"ARROW1", "an Arrow or Feather file. Save the table as CSV"},
    {"SQLite format 3", "an SQLite database. Export the table as CSV"},
    {"%PDF-", "a PDF. Save the table as CSV"},
    {"<?xml", "XML. Save the table as CSV"},
    {"\x80\x04\x95", "a Python pickle. Save the array with numpy.save"},
    {"\x80\x05\x95", "a Python pickle. Save the array with numpy.save"},
    {"CDF\5", "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {"\xd0\xcf\x11\xe0", "an old Excel or Office file. Save the sheet as CSV"},
    {"CDF\1", "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {"CDF\2", "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {"\xba\x16\x4f\x2f", "a whole fastText model. Load its .vec file"},
    {"PAR1", "a Parquet file. Save the table as CSV"},
    {"BZh9", "compressed with bzip2. Unpack it, or use gzip"},
    {"\xfd\x37zXZ", "compressed with xz. Unpack it, or use gzip"},
};

bool kl_has_extension(const char *path, const char *extensions)
{
    for (size_t length; *extensions; extensions += length + (extensions[length] == ' ')) {
        length = strcspn(extensions, " ");
        if (strlen(path) >= length && strncasecmp(path + strlen(path) - length, extensions, length) == 0)
            return true;
    }
    return false;
}

static bool starts_with(const kl_input *input, const char *magic)
{
    return strncmp(input->head, magic, strlen(magic)) == 0;
}

static bool looks_like_text(const kl_input *input)
{
    if (starts_with(input, "\xff\xfe") || starts_with(input, "\xfe\xff"))
        return !kl_has_extension(input->path, formats[KL_RAW].extensions);
    for (int i = 0; i < input->head_length; i++)
        if ((unsigned char)input->head[i] < ' ' &&
            !(input->head[i] && strchr("\t\n\r\f\x1a\x1b", input->head[i])))
            return false;
    return true;
}

static bool looks_like_fasta(const kl_input *input)
{
    const char *text = kl_skip_bom(input->head);
    text += strspn(text, " \t\r\n");
    const char *second = text + strcspn(text, "\r\n");
    return *text == '>' && strcspn(second, ",;0123456789") >= strcspn(second, ">");
}

static kl_format detect(kl_job *job, const kl_input *input, const kl_load_options *options)
{
    bool typed = options->raw.has_dtype,
         named_as_text = kl_has_extension(input->path, ".csv .tsv .txt .tab .gz");
    for (int i = 0; i < KL_LENGTH(foreign) && !typed; i++)
        if (starts_with(input, foreign[i].magic))
            kl_fail(job, KL_FILE_ERROR, "%s cannot be read: it is %s", input->path, foreign[i].what);
    if (input->is_folder) return KL_DOCUMENTS;
    if (kl_is_hdf5(input)) return starts_with(input, "MATLAB") ? KL_MAT : KL_HDF5;
    if (starts_with(input, "\x93NUMPY")) return KL_NPY;
    if (options->option_for[KL_DOCUMENTS] && !kl_looks_like_mat(input)) return KL_DOCUMENTS;
    if (typed && !named_as_text) return KL_RAW;
    if (starts_with(input, "PK") && kl_has_extension(input->path, ".xlsx .xlsm .ods"))
        kl_fail(job, KL_FILE_ERROR, "%s cannot be read: it is a workbook. Save the sheet as CSV",
                input->path);
    if (starts_with(input, "PK\3\4") || starts_with(input, "PK\5\6")) return KL_NPZ;
    if (kl_looks_like_mat(input)) return KL_MAT;
    if (kl_has_extension(input->path, ".json") && strchr("[{", input->head[0]))
        kl_fail(job, KL_FILE_ERROR,
                "%s is JSON, which is read only as documents, one object a line, with format=documents. Save "
                "a table as CSV",
                input->path);
    if (!options->option_for[KL_CSV] && kl_looks_like_vectors(input)) return KL_VECTORS;
    for (kl_format format = KL_FASTA; format <= KL_DOCUMENTS; format++)
        if (kl_has_extension(input->path, formats[format].extensions)) return format;
    if (input->size > 0 && looks_like_text(input)) return looks_like_fasta(input) ? KL_FASTA : KL_CSV;
    for (int format = 0; format < KL_FORMATS; format++)
        if (kl_has_extension(input->path, formats[format].extensions)) return (kl_format)format;
    return named_as_text || input->gzipped || input->size == 0 ? KL_CSV : KL_RAW;
}

static kl_status read_input(kl_job *job, kl_input *input, const kl_load_options *options, kl_value **out)
{
    kl_format format = options->format == KL_ANY_FORMAT ? detect(job, input, options) : options->format;
    if (format == KL_NPY && starts_with(input, "PK")) format = KL_NPZ;
    if (options->object && !formats[format].has_paths &&
        !(formats[format].list && strcmp(options->object, "/") == 0))
        kl_fail(job, KL_INVALID, "path= is for HDF5, MAT and .npz files, and %s is %s. Leave it out",
                input->path, formats[format].description);
    bool reads_cells = format == KL_DOCUMENTS && options->documents.column;
    if (input->is_folder && format != KL_DOCUMENTS)
        kl_fail(job, KL_FILE_ERROR, "%s is a folder. Name a file in it", input->path);
    for (int other = 0; other < KL_FORMATS; other++)
        if (other != (int)format && options->option_for[other] && !(other == KL_CSV && reads_cells))
            kl_fail(job, KL_INVALID, "%s= is for %s files, and %s is %s. Leave it out, or add format=%s",
                    options->option_for[other], formats[other].description, input->path,
                    formats[format].description, kl_format_names[other]);
    if (format < KL_CSV || input->compression == KL_ZSTD) kl_input_decompress(job, input);
    return job->status == KL_OK ? formats[format].read(job, input, options, out) : job->status;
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
        kl_lister *list = formats[detect(job, &input, &(kl_load_options){0})].list;
        if (job->status == KL_OK && list && !input.gzipped) list(job, &input, &objects);
        else list_by_reading(job, &input, &objects);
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
        if (kl_has_extension(path, writers[i].extensions)) write = writers[i].write;
    }
    kl_output output;
    if (kl_check_target(job, path, options.overwrite) != KL_OK) return job->status;
    if (!write)
        return kl_fail(job, KL_INVALID, "save goes by the extension, and cannot write %s. It knows: %s", path,
                       known);
    if (kl_output_open(job, path, options.overwrite, &output) == KL_OK) write(job, value, &output, options);
    return kl_output_close(job, &output);
}
