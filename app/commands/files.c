#include <sys/stat.h>

#include "app/commands/commands.h"
#include "app/render/text.h"
#include "engine/core/collectives.h"
#include "formats/formats.h"

static const option load_options[] = {
    {"path", OPTION_OBJECT,
     .help = "The object within an HDF5, MAT (s/field), Octave or .npz file; a workbook's sheet; a Parquet "
             "or Feather column; or libsvm's labels. Without it, the only array or table."},
    {"columns", OPTION_COLUMNS, .help = "Parquet and Feather: the columns to read, by name or position."},
    {"format", OPTION_CHOICE, .help = "Overrides what the file's content and name suggest.",
     .choices = kl_format_names},
    {"limit", OPTION_INTEGER, .help = "Read only so many rows.", .min = 1},
    {0}};

static const option raw_options[] = {
    {"dtype", OPTION_CHOICE, .help = "Raw binary: the elements' type, which is never guessed.",
     .choices = kl_dtype_names},
    {"shape", OPTION_SHAPE, .help = "Raw binary: one side may be -1. Without it, a vector.", .min = -1},
    {"layout", OPTION_CHOICE, "c", "Raw binary: by rows as in C, or by columns as in Fortran and MATLAB.",
     .choices = (const char *const[]){"c", "f", NULL}},
    {"endian", OPTION_CHOICE, "little", "Raw binary: the byte order.",
     .choices = (const char *const[]){"little", "big", NULL}},
    {"offset", OPTION_SIZE, "0", .help = "Raw binary: bytes to skip first."},
    {0}};

static const char *const or_none[] = {"none", NULL};

static const option text_options[] = {
    {"header", OPTION_FLAG, .help = "Text: whether the first line names the columns."},
    {"sep", OPTION_TEXT, .help = "Text: the separator, one character or its name.",
     .choices = (const char *const[]){"comma", "semicolon", "tab", "space", "none", NULL}},
    {"decimal", OPTION_CHOICE, .help = "Text: the decimal mark.",
     .choices = (const char *const[]){".", ",", "point", "comma", NULL}},
    {"skip", OPTION_INTEGER, .help = "Text: lines to skip first."},
    {"text", OPTION_COLUMNS, .help = "Text: columns to keep as text, by name or position."},
    {"comment", OPTION_TEXT, .help = "Text: the character that starts a line of comment.",
     .choices = or_none},
    {"quote", OPTION_TEXT, .help = "Text: the character that quotes a cell.", .choices = or_none},
    {"na", OPTION_TEXT,
     .help = "Text: the words that mean missing, like NA,-999, or none. An empty cell is always missing.",
     .choices = or_none},
    {"thousands", OPTION_TEXT, .help = "Text: the character between groups of digits, or its name.",
     .choices = (const char *const[]){"comma", "point", "space", "none", NULL}},
    {"blank", OPTION_CHOICE, .help = "Text: whether a row of empty cells is skipped, or kept as missing.",
     .choices = (const char *const[]){"skip", "keep", NULL}},
    {0}};

const option documents_options[] = {
    {"column", OPTION_TEXT,
     .help = "Documents: the column of a table, or key of JSON Lines, that holds them."},
    {"case", OPTION_CHOICE, "fold", "Documents: whether Paris and paris are one term.",
     .choices = (const char *const[]){"fold", "keep", NULL}},
    {"stopwords", OPTION_FILE, "none", "Documents: words to leave out, in any case.",
     .choices = (const char *const[]){"none", "english", NULL}},
    {0}};

/* Returns the character that an option gives or names, or 0 if the option is not given. */
static char mark_of(call *in, const char *name)
{
    static const struct {
        const char *name;
        char mark;
    } names[] = {{"comma", ','}, {"semicolon", ';'}, {"point", '.'},      {"tab", '\t'},
                 {"\\t", '\t'},  {"space", ' '},     {"none", KL_NO_MARK}};
    const char *text = option_of(in, name)->text;
    if (!text) return '\0';
    for (int i = 0; i < KL_LENGTH(names); i++)
        if (strcmp(text, names[i].name) == 0) return names[i].mark;
    if (strlen(text) != 1 || text[0] & 0x80)
        kl_fail(&in->job, KL_INVALID,
                "%s= takes one character, or comma, semicolon, tab, space or none. Quote a semicolon: %s=';'",
                name, name);
    return text[0];
}

static void list_missing_words(call *in, const char *text, kl_delimited_options *options)
{
    const char **words = kl_arena_alloc(&in->arena, (int64_t)strlen(text) + 1, sizeof *words);
    char *rest = strcmp(text, "none") == 0 ? NULL : copied(in, text, strlen(text));
    for (char *each; (each = strsep(&rest, ","));)
        if (*each) words[options->missing_word_count++] = each;
    options->missing_words = words;
}

static kl_delimited_options delimited_options_of(call *in)
{
    const option_value *header = option_of(in, "header"), *decimal = option_of(in, "decimal"),
                       *text = option_of(in, "text"), *na = option_of(in, "na"),
                       *blank = option_of(in, "blank");
    kl_delimited_options options = {.separator = mark_of(in, "sep"),
                                    .skip = integer_option(in, "skip"),
                                    .text_columns = text->texts,
                                    .text_column_count = (int)text->count,
                                    .comment = mark_of(in, "comment"),
                                    .quote = mark_of(in, "quote"),
                                    .thousands = mark_of(in, "thousands")};
    if (options.separator == 't') options.separator = '\t'; /* an unquoted \t loses its \ */
    if (header->given) options.header = header->integer ? KL_HEADER : KL_NO_HEADER;
    if (decimal->given) options.decimal = ".,"[decimal->integer % 2];
    if (na->given) list_missing_words(in, na->text, &options);
    if (blank->given) options.blank = blank->integer ? KL_KEEP_BLANKS : KL_SKIP_BLANKS;

    const char quote = options.quote ? options.quote : '"';
    if (quote != KL_NO_MARK && options.separator == quote)
        kl_fail(&in->job, KL_INVALID,
                "%c cannot both separate cells and quote them. Change sep= or quote=", quote);
    if (options.decimal && options.decimal == options.thousands)
        kl_fail(&in->job, KL_INVALID, "decimal= and thousands= name the same mark. Change one");
    return options;
}

kl_documents_options documents_options_of(const call *in)
{
    const option_value *stopwords = option_of(in, "stopwords");
    return (kl_documents_options){option_of(in, "column")->text, integer_option(in, "case"),
                                  stopwords->integer == 1, stopwords->integer < 0 ? stopwords->text : NULL};
}

static kl_load_options load_options_of(call *in)
{
    const option_value *shape = option_of(in, "shape");
    kl_load_options options = {
        .format = option_of(in, "format")->given ? (kl_format)integer_option(in, "format") : KL_ANY_FORMAT,
        .object = option_of(in, "path")->text,
        .limit = integer_option(in, "limit"),
        .columns = option_of(in, "columns")->texts,
        .column_count = (int)option_of(in, "columns")->count,
        .raw = {option_of(in, "dtype")->given,
                (kl_dtype)integer_option(in, "dtype"),
                (int)shape->count,
                {0},
                integer_option(in, "layout"),
                integer_option(in, "endian"),
                integer_option(in, "offset")},
        .delimited = delimited_options_of(in),
        .documents = documents_options_of(in),
        .option_for = {[KL_RAW] = first_given(in, raw_options),
                       [KL_CSV] = first_given(in, text_options),
                       [KL_DOCUMENTS] = first_given(in, documents_options)}};
    for (int i = 0; i < shape->count; i++) options.raw.shape[i] = shape->list[i];
    return options;
}

static void run_load(call *in)
{
    const char *path = input_argument(in, 0);
    kl_load_options options = load_options_of(in);
    if (kl_has_extension(path, ".kl") && options.format == KL_ANY_FORMAT)
        kl_fail(&in->job, KL_INVALID,
                "%s is a script, not data. To run it: source %s, or from a shell: kloupe -f %s", path, path,
                path);
    struct stat status;
    if (stat(path, &status) == 0) expect_bytes(in, (double)status.st_size);
    kl_value *value = NULL;
    if (in->job.status == KL_OK) kl_load(&in->job, path, &options, &value);
    if (value) kl_check_same_on_all_ranks(&in->job, (uint64_t)kl_rows(value), "the number of rows");
    made_data(in, value);
}

/* Names a loaded value after its file: iris.csv.gz is iris, and 2024-sales.csv is _2024_sales. It is called
 * even if the call has failed. */
static const char *name_after_file(call *in)
{
    if (in->argument_count == 0) return NULL;
    const char *path = in->arguments[0]->text, *end = path + kl_length_uncompressed(path);
    while (end > path && end[-1] == '/') end--;
    const char *slash = memrchr(path, '/', (size_t)(end - path)), *base = slash ? slash + 1 : path,
               *dot = memrchr(base, '.', (size_t)(end - base));
    if (dot && dot > base) end = dot;
    if (end == base || strcmp(path, "-") == 0) return "ans";

    char *name = in->made_name.text, *next = name;
    if ((*base >= '0' && *base <= '9') || (end - base == 3 && strncmp(base, "all", 3) == 0)) *next++ = '_';
    for (const char *at = base; at < end && next + 1 < name + sizeof in->made_name.text; at++) {
        if ((*at & 0xc0) == 0x80) continue; /* one _ for a whole character */
        *next++ = name_length((char[]){'_', *at, '\0'}) == 2 ? *at : '_';
    }
    return name;
}

static void run_contents(call *in)
{
    kl_contents(&in->job, input_argument(in, 0), &in->made.report);
}

static const option save_options[] = {
    {"guard", OPTION_FLAG, "yes",
     .help = "CSV: put an apostrophe before text that a spreadsheet would run as a formula."},
    {0}};

static void save_all(call *in, const char *path)
{
    kl_job *job = &in->job;
    const kl_workspace *workspace = &in->session->workspace;
    kl_value *values = hold(in, kl_result(job, KL_PLAIN_RESULT));
    for (int i = 0; i < workspace->count; i++) {
        const char *name = workspace->bindings[i].name;
        kl_add_field(job, values, name, kl_retain(named_value(in, name)), 0);
    }
    if (job->status == KL_OK) kl_save_workspace(job, values, path, integer_option(in, "overwrite"));
}

/* A field is saved under its own name, with the origin of the value that has it. */
static void save_value(call *in, const char *text, const char *path)
{
    kl_value *value = named_value(in, text);
    if (!value) return;
    const char *field = field_name(text);
    const kl_value *whole =
        field ? named_value(in, formatted("%.*s", (int)(field - 1 - text), text).text) : value;
    kl_save_options options = {integer_option(in, "overwrite"), integer_option(in, "guard"),
                               field ? field : text, whole ? whole->origin : NULL,
                               field && whole && whole->kind == KL_TABLE};
    kl_save(&in->job, value, path, options);
}

static void run_save(call *in)
{
    const char *text = in->arguments[0]->text, *path = path_argument(in, 1);
    if (field_name(text) && kl_look_up(&in->session->workspace, path))
        kl_fail(&in->job, KL_INVALID, "save takes the value first, and then the file: save %s %s", path,
                text);
    else if (strcmp(text, "all") == 0) save_all(in, path);
    else save_value(in, text, path);
    in->made.report = file_report(&in->job, path);
}

static void run_restore(call *in)
{
    kl_job *job = &in->job;
    kl_value *values = NULL;
    if (kl_restore_workspace(job, input_argument(in, 0), &values) != KL_OK || !hold(in, values)) return;
    const char **names = kl_arena_alloc(&in->arena, values->field_count, sizeof *names);
    for (int i = 0; names && i < values->field_count; i++) names[i] = values->fields[i].name;
    in->made.report = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, in->made.report, "restored", kl_text_vector(job, names, values->field_count),
                 KL_COLUMN);
    for (int i = 0; job->status == KL_OK && i < values->field_count; i++)
        kl_bind(job, &in->session->workspace, names[i], values->fields[i].value);
}

const command file_commands[] = {
    {"load",
     "FILE",
     "Read an array, a table, sequences, word vectors or documents",
     "It reads HDF5, MAT, .npy, .npz, Parquet, Feather, .xlsx, delimited text, raw binary, Matrix Market, "
     "libsvm, ARFF, "
     ".fvecs, .ivecs, .bvecs, IDX, Octave's text, FASTA and FASTQ. The format goes by the file's "
     "content, then by its name. A file may be gzipped or in zstd. How text is laid out "
     "is detected unless an option says. "
     "Numbers with no header make an array, and any other text a table. The value is named after the file "
     "unless it is given a name. "
     "Documents are a file's lines with format=documents, a folder's files, a column=, or JSON Lines of "
     "{\"term\": weight} maps. "
     "A sparse matrix stays sparse if that takes under a quarter of the room; an array's field storage says "
     "dense or sparse. "
     "FILE may be - for standard input.",
     "x = load $SAMPLES/points.h5 path=/points",
     MAKES_VALUE | IS_TIMED | SHARES_ROWS,
     run_load,
     {load_options, raw_options, text_options, documents_options},
     name_after_file,
     .synonyms = "open read import"},
    {"contents", "FILE", "List what a file holds", "Gives each object's path, shape and type.",
     "contents $SAMPLES/points.h5", .run = run_contents},
    {"save", "VALUE FILE", "Write a value, or all of them, to a file",
     "The format goes by the extension: .h5, .npy, .npz, .mtx, .mat, .parquet, .csv, .json, or raw for .dat, "
     ".bin and "
     ".raw. In HDF5, .npz, MAT and JSON a result has every field, with the command, seed and version that "
     "made it; in CSV and Parquet, its main table, which for a fit describes the clusters: save c.labels for "
     "each row's. A sparse matrix stays sparse in .npz, .mtx and a "
     "workspace, and is "
     "written dense to the others. "
     "save all FILE.h5 keeps every value exactly, for restore. The file appears whole or not at all.",
     "save all session.h5", IS_TIMED | BY_BLOCKS | ROOT_ONLY, run_save,
     .options = {overwrite_options, save_options}, .synonyms = "write export"},
    {"restore", "FILE", "Bring back the values that save all wrote",
     "They replace values of the same names. Field: the list restored.", "restore session.h5", IS_TIMED,
     .run = run_restore},
    {0}};
