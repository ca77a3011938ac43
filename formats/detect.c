#include "formats/detect.h"

#include "formats/cell_ranger.h"
#include "formats/reader.h"

#define MAGIC(bytes) .magic = bytes, .length = sizeof(bytes) - 1

/* Files that kloupe can name but not read. One must have the magic, and if any are listed, one of the
 * extensions. */
static const struct {
    const char *magic;
    size_t length;
    const char *what, *extensions;
    int offset;
} foreign[] = {
    {MAGIC("1AY&SY"), "compressed with bzip2. Unpack it, or use gzip or zstd", .offset = 4},
    {MAGIC("\xfd\x37zXZ"), "compressed with xz. Unpack it, or use gzip or zstd"},
    {MAGIC("\x04\x22\x4d\x18"), "compressed with lz4. Unpack it, or use gzip or zstd"},
    {MAGIC("\x1f\x8b\x08"), "compressed twice. Unpack it once"},
    {MAGIC("7z\xbc\xaf\x27\x1c"), "a 7-Zip archive. Unpack it"},
    {MAGIC("Rar!\x1a\x07"), "a RAR archive. Unpack it"},
    {MAGIC("ustar\0"), "a tar archive. Unpack it", .offset = 257},
    {MAGIC("ustar  \0"), "a tar archive. Unpack it", .offset = 257},
    {MAGIC("\xd0\xcf\x11\xe0"), "an old Excel (.xls) or Office file, or one with a password. Save the sheet "
                                "as .xlsx with none, or as CSV"},
    {MAGIC("PK"), "a workbook, but not .xlsx. Save the sheet as .xlsx or CSV",
     .extensions = ".ods .xlsb .numbers"},
    {MAGIC("PK"), "a word processor's or presentation's file. Save it as plain text",
     .extensions = ".docx .odt .pptx"},
    {MAGIC("PK"), "a PyTorch file. Save the tensor with numpy.save", .extensions = ".pt .pth .ckpt"},
    {MAGIC("\x80"), "a Python pickle. Save the array with numpy.save",
     .extensions = ".pkl .pickle .joblib .pt .pth"},
    {MAGIC("\x80\x04\x95"), "a Python pickle. Save the array with numpy.save"},
    {MAGIC("\x80\x05\x95"), "a Python pickle. Save the array with numpy.save"},
    {MAGIC("\0\0\0\0{"), "a safetensors file. Save the tensor with numpy.save", .extensions = ".safetensors",
     .offset = 4},
    {MAGIC("GGUF\3\0"), "a GGUF model. Save the tensor with numpy.save"},
    {MAGIC("\xba\x16\x4f\x2f"), "a whole fastText model. Load its .vec file"},
    {MAGIC("Octave-1-"), "in Octave's own binary format. Save it with -v7"},
    {MAGIC("RDX2\n"), "an R workspace. Save the table with write.csv"},
    {MAGIC("RDX3\n"), "an R workspace. Save the table with write.csv"},
    {MAGIC("X\n\0\0\0"), "an R object (.rds). Save the table with write.csv"},
    {MAGIC("<stata_dta>"), "a Stata data set. Export it as CSV"},
    {MAGIC("$FL2@"), "an SPSS data set. Export it as CSV"},
    {MAGIC("\xc2\xea\x81\x60\xb3\x14\x11\xcf"), "a SAS data set. Export it as CSV", .offset = 12},
    {MAGIC("SQLite format 3"), "an SQLite database. Export the table as CSV"},
    {MAGIC("DUCK"), "a DuckDB database. Export the table as Parquet", .extensions = ".duckdb .db",
     .offset = 8},
    {MAGIC("ORC"), "an ORC file. Save the table as Parquet", .extensions = ".orc"},
    {MAGIC("Obj\1"), "an Avro file. Save the table as Parquet"},
    {MAGIC("PARE\x15"), "an encrypted Parquet file. Save it without encryption"},
    {MAGIC("FEA1\0"), "in Feather's first version. Save it again with pyarrow"},
    {MAGIC("CDF\1"), "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {MAGIC("CDF\2"), "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {MAGIC("CDF\5"), "classic netCDF-3, which is not HDF5. Convert it with nccopy -k nc4"},
    {MAGIC("\x0e\x03\x13\x01"), "HDF4, which is not HDF5. Convert it with h4toh5"},
    {MAGIC("BAM\1"), "a BAM file. Convert it with samtools fastq"},
    {MAGIC("\x89PNG\r\n"), "a PNG image. Save its pixels with numpy.save"},
    {MAGIC("\xff\xd8\xff"), "a JPEG image. Save its pixels with numpy.save", .extensions = ".jpg .jpeg"},
    {MAGIC("%PDF-"), "a PDF. Save the table as CSV"},
    {MAGIC("<?xml"), "XML. Save the table as CSV"},
    {MAGIC("<!DOCTYPE html"), "a web page. If it should be data, fetch the raw file"},
    {MAGIC("<!doctype html"), "a web page. If it should be data, fetch the raw file"},
    {MAGIC("<html"), "a web page. If it should be data, fetch the raw file"},
    {MAGIC("<table"), "a table in HTML. Open it in a spreadsheet, and save it as .xlsx or CSV",
     .extensions = ".xls .html .htm"},
};

static bool starts_with(const kl_input *input, const char *magic)
{
    return strncmp(input->head, magic, strlen(magic)) == 0;
}

/* Returns what the file is, and the way out; or NULL. */
static const char *foreign_kind(const kl_input *input)
{
    const size_t blank = strspn(input->head, "\r\n"); /* a web page may start with empty lines */
    for (int i = 0; i < KL_LENGTH(foreign); i++) {
        const size_t offset = foreign[i].magic[0] == '<' ? blank : (size_t)foreign[i].offset;
        if (offset + foreign[i].length <= (size_t)input->head_length &&
            memcmp(input->head + offset, foreign[i].magic, foreign[i].length) == 0 &&
            (!foreign[i].extensions || kl_has_extension(input->path, foreign[i].extensions)))
            return foreign[i].what;
    }
    return NULL;
}

/* A Git LFS or git-annex pointer is refused whatever the options say. */
static void refuse_pointer(kl_job *job, const kl_input *input)
{
    if (starts_with(input, "version https://git-lfs.github.com/spec/"))
        kl_fail(job, KL_FILE_ERROR, "%s is a Git LFS pointer, not the data. Fetch that with: git lfs pull",
                input->path);
    if (starts_with(input, "/annex/objects/"))
        kl_fail(job, KL_FILE_ERROR, "%s is a git-annex pointer, not the data. Fetch that with: git annex get",
                input->path);
}

static bool looks_like_text(const kl_input *input)
{
    if (starts_with(input, "\xff\xfe") || starts_with(input, "\xfe\xff"))
        return kl_format_named_by(input->path) >= KL_CSV; /* unless it is named as binary */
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

/* FASTQ starts with a name after an @, a line of letters, and a line that starts with +. The letters of a
 * long read may fill the rest of the input's head. */
static bool looks_like_fastq(const kl_input *input)
{
    const char *text = kl_skip_bom(input->head), *letters = text + strcspn(text, "\r\n");
    letters += strspn(letters, "\r\n");
    const char *end = letters + strspn(letters, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz."),
               *third = end + strspn(end, "\r\n");
    return *text == '@' && end > letters && (*third == '+' || third == input->head + sizeof input->head - 1);
}

static bool looks_like_workbook(const kl_input *input)
{
    static const char *const parts[] = {"[Content_Types].xml", "_rels/.rels", "docProps/", "xl/work"};
    for (int i = 0; i < KL_LENGTH(parts); i++)
        if (memmem(input->head, (size_t)input->head_length, parts[i], strlen(parts[i]))) return true;
    return false;
}

/* These three return KL_ANY_FORMAT if the content does not say. */
static kl_format by_unmistakable_magic(const kl_input *input)
{
    if (kl_is_hdf5(input) || starts_with(input, "\x89HDF\r\n"))
        return starts_with(input, "MATLAB") ? KL_MAT : KL_HDF5;
    return starts_with(input, "\x93NUMPY") ? KL_NPY : KL_ANY_FORMAT;
}

static kl_format by_magic(const kl_input *input)
{
    if (starts_with(input, "PK\3\4") || starts_with(input, "PK\5\6"))
        return kl_format_named_by(input->path) == KL_XLSX || looks_like_workbook(input) ? KL_XLSX : KL_NPZ;
    if (kl_looks_like_mat(input)) return KL_MAT;
    if (looks_like_text(input)) return KL_ANY_FORMAT;
    if (starts_with(input, "PAR1")) return KL_PARQUET;
    return starts_with(input, "ARROW1") ? KL_FEATHER : KL_ANY_FORMAT;
}

static kl_format by_grammar(const kl_input *input)
{
    if (kl_looks_like_mtx(input)) return KL_MTX;
    if (kl_looks_like_octave(input)) return KL_OCTAVE;
    if (kl_looks_like_arff(input)) return KL_ARFF;
    if (looks_like_fastq(input)) return KL_FASTQ;
    return kl_looks_like_libsvm(input) ? KL_LIBSVM : KL_ANY_FORMAT;
}

/* An option of delimited text asks for the file's lines as they are. */
static kl_format as_delimited(kl_job *job, const kl_input *input, kl_format format, const char *option)
{
    kl_note(job,
            "%s is %s, but with %s= it is read as delimited text. Leave that out to read it as it was meant",
            input->path, kl_format_description(format), option);
    return KL_CSV;
}

static kl_format by_text_or_name(kl_job *job, const kl_input *input, const kl_load_options *options)
{
    const kl_format named = kl_format_named_by(input->path);
    const bool is_text = input->size > 0 && looks_like_text(input);
    const char *text_option = options->option_for[KL_CSV];
    const kl_format grammar = is_text ? by_grammar(input) : KL_ANY_FORMAT;
    if (grammar != KL_ANY_FORMAT)
        return text_option ? as_delimited(job, input, grammar, text_option) : grammar;
    if (kl_has_extension(input->path, ".json") && strchr("[{", input->head[0]))
        kl_fail(job, KL_FILE_ERROR,
                "%s is JSON, which is read only as documents, one object a line, with format=documents. Save "
                "a table as CSV",
                input->path);
    if (!text_option && kl_looks_like_vectors(input)) return KL_VECTORS;
    if (named >= KL_FASTA && named <= KL_DOCUMENTS) return named;
    if (is_text && (named == KL_MTX || named == KL_ARFF || named == KL_LIBSVM) && !text_option) return named;
    if (is_text) return looks_like_fasta(input) ? KL_FASTA : KL_CSV;
    if ((named == KL_ANY_FORMAT || named == KL_RAW) && kl_looks_like_idx(input)) return KL_IDX;
    if (named != KL_ANY_FORMAT) return named;
    return input->size == 0 || (input->compression && input->head_length == 0) ? KL_CSV : KL_RAW;
}

/* Returns the format that format= names; but for documents in a table's column, that of the table. */
static kl_format by_option(kl_job *job, const kl_input *input, const kl_load_options *options)
{
    const kl_format asked = options->format, found = by_magic(input);
    if (asked == KL_NPY && starts_with(input, "PK")) return KL_NPZ;
    if (asked == KL_DOCUMENTS && options->documents.column && found != KL_ANY_FORMAT) return found;
    if (asked >= KL_CSV && (found == KL_PARQUET || found == KL_FEATHER || found == KL_XLSX))
        kl_fail(job, KL_INVALID, "%s is %s, not text. %s", input->path, kl_format_description(found),
                asked == KL_DOCUMENTS ? "Name the column that holds the documents, with column="
                                      : "Leave out format=");
    return asked;
}

kl_format kl_detect_format(kl_job *job, const kl_input *input, const kl_load_options *options)
{
    refuse_pointer(job, input);
    if (options->format != KL_ANY_FORMAT) return by_option(job, input, options);
    if (input->is_folder) kl_refuse_cell_ranger_folder(job, input->path);
    if (input->is_folder) return kl_format_named_by(input->path) == KL_PARQUET ? KL_PARQUET : KL_DOCUMENTS;

    const char *what = foreign_kind(input);
    const kl_format certain = by_unmistakable_magic(input), likely = by_magic(input);
    if (what && !options->raw.has_dtype)
        kl_fail(job, KL_FILE_ERROR, "%s cannot be read: it is %s", input->path, what);
    if (certain != KL_ANY_FORMAT) return certain;
    if (options->raw.has_dtype && kl_format_named_by(input->path) != KL_CSV && likely != KL_PARQUET &&
        likely != KL_FEATHER && likely != KL_XLSX) {
        if (what) kl_note(job, "its bytes are read as they are, though %s seems to be %s", input->path, what);
        return KL_RAW;
    }
    if (likely != KL_ANY_FORMAT) return likely;
    if (options->option_for[KL_DOCUMENTS]) return kl_looks_like_arff(input) ? KL_ARFF : KL_DOCUMENTS;
    return by_text_or_name(job, input, options);
}

bool kl_could_be(const kl_input *input, kl_format detected, kl_format other)
{
    const bool is_guess =
        detected == KL_RAW || detected == KL_CSV || detected == KL_VECTORS || detected == KL_DOCUMENTS;
    return is_guess && !input->is_folder && (other >= KL_CSV) == looks_like_text(input);
}
