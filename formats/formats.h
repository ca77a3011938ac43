/* Files to values and back. */
#pragma once

#include "engine/core/value.h"

/* The formats from KL_CSV on are text. */
typedef enum {
    KL_HDF5,
    KL_RAW,
    KL_NPY,
    KL_NPZ,
    KL_MAT,
    KL_PARQUET,
    KL_FEATHER,
    KL_XLSX,
    KL_FVECS,
    KL_IVECS,
    KL_BVECS,
    KL_IDX,
    KL_CSV,
    KL_FASTA,
    KL_FASTQ,
    KL_VECTORS,
    KL_DOCUMENTS,
    KL_MTX,
    KL_LIBSVM,
    KL_ARFF,
    KL_OCTAVE,
    KL_RAGGED,
    KL_FORMATS,
    KL_ANY_FORMAT = KL_FORMATS
} kl_format;

enum { KL_MAX_COLUMNS = KL_MAX_TABLE_COLUMNS }; /* of a table in a file */

/* In kl_format's order, and then NULL. */
extern const char *const kl_format_names[KL_FORMATS + 1];

typedef struct {
    bool has_dtype;
    kl_dtype dtype;
    int ndim;                         /* 0: one dimension, as long as the file allows */
    int64_t shape[KL_MAX_DIMENSIONS]; /* one dimension may be -1 */
    bool column_major, big_endian;
    int64_t offset;
} kl_raw_options;

/* As a separator, comment, quote or thousands mark: there is none. */
enum { KL_NO_MARK = '\n' };

/* An option left at 0 is detected. */
typedef struct {
    enum { KL_DETECT_HEADER, KL_HEADER, KL_NO_HEADER } header;
    char separator, decimal;
    int64_t skip;
    const char *const *text_columns; /* names or positions */
    int text_column_count;
    const char *prose_column; /* another text column, whose cells are kept even if they spell NA; or NULL */
    char comment, quote, thousands;
    const char *const *missing_words; /* NULL: the usual ones. An empty cell is always missing. */
    int missing_word_count;           /* may be 0 */
    enum { KL_DETECT_BLANKS, KL_SKIP_BLANKS, KL_KEEP_BLANKS } blank; /* rows whose cells are all empty */
} kl_delimited_options;

typedef struct {
    const char *column; /* of a table or of JSON Lines, or NULL */
    bool keeps_case, drops_english;
    const char *stopword_file; /* or NULL */
} kl_documents_options;

typedef struct {
    kl_format format;
    const char *object;         /* its path within the file, or NULL for the file's only array */
    int64_t limit;              /* rows; 0 reads all */
    const char *const *columns; /* of Parquet or Feather: names or positions. NULL reads all. */
    int column_count;
    kl_raw_options raw;
    kl_delimited_options delimited;
    kl_documents_options documents;
    const char *option_for[KL_FORMATS]; /* names an option that was given and that only this format takes */
} kl_load_options;

/* `path` "-" is standard input. */
kl_status kl_load(kl_job *job, const char *path, const kl_load_options *options, kl_value **out);

/* Lists a file's objects in a result: `path`, `shape` and `dtype`. */
kl_status kl_contents(kl_job *job, const char *path, kl_value **out);

typedef struct {
    bool overwrite;
    bool guard;             /* escapes text that a spreadsheet would run as a formula */
    const char *name;       /* the value's name, which a MAT variable or .npz member takes */
    const kl_value *origin; /* what made the value, or NULL */
    bool is_column;         /* the value is a table's column, so `name` is its header in CSV */
} kl_save_options;

/* Saves a value in the format that the extension names. The file appears whole or not at all. */
kl_status kl_save(kl_job *job, kl_value *value, const char *path, kl_save_options options);

/* kl_save_workspace saves every field of a result exactly, and kl_restore_workspace reads them back. */
kl_status kl_save_workspace(kl_job *job, const kl_value *values, const char *path, bool overwrite);
kl_status kl_restore_workspace(kl_job *job, const char *path, kl_value **out);

/* Whether a path ends in one of the space-separated extensions, in either case, with or without its .gz or
 * .zst. */
bool kl_has_extension(const char *path, const char *extensions);

/* Returns the length of a path without its last .gz or .zst. */
size_t kl_length_uncompressed(const char *path);
