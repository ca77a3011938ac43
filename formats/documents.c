/* Documents: one a line, one a file of a folder, or one a cell of a table's column. */
#include "formats/documents.h"

#include <errno.h>
#include <fts.h>
#include <stdlib.h>

#include "engine/core/memory.h"
#include "engine/core/small_string.h"
#include "engine/core/text_column.h"
#include "engine/similarity/documents.h"
#include "formats/json_lines.h"

/* Adds the column to the table if it has any text. Frees `column` either way. */
static void add_column(kl_job *job, kl_value *table, const char *name, kl_text_column *column)
{
    kl_value *array = kl_finish_text_column(job, column);
    if (array) array->row_names = kl_texts_retain(table->row_names);
    if (array && array->symbols->count > 0) kl_add_field(job, table, name, array, 0);
    else kl_release(array);
}

static kl_value *table_of_lines(kl_job *job, const kl_text_file *text, int64_t limit)
{
    kl_value *table = kl_container(job, KL_TABLE);
    kl_text_column lines = {0};
    for (const char *line = text->bytes, *end;
         *line && !(limit && lines.count == limit) && kl_check(job) == KL_OK; line = end + 1)
        kl_add_text(job, &lines, line, (end = strchr(line, '\n')) - line);
    add_column(job, table, "text", &lines);
    return table;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void add_file(kl_job *job, const char *path, kl_text_column *texts)
{
    if (kl_has_extension(path, ".parquet")) {
        kl_fail(job, KL_FILE_ERROR,
                "a folder of Parquet parts cannot be read as one table. Load a part, such as %s, or join "
                "them with pandas.read_parquet and save one file",
                path);
        return;
    }
    kl_text_file text;
    if (kl_read_text_at(job, path, &text) == KL_OK)
        kl_add_text(job, texts, text.bytes, KL_MAX(text.length - 1, 0));
    else kl_explain(job, "a folder's files are read as documents, so move out any that is not one: ");
    kl_free(text.bytes);
}

static bool is_system_file(const char *name)
{
    return name[0] == '.' || strcmp(name, "Thumbs.db") == 0 || strcmp(name, "desktop.ini") == 0 ||
           strcmp(name, "__MACOSX") == 0;
}

/* Rows are named by their paths within the folder. A subfolder's name is its files' label. */
static kl_value *table_of_folder(kl_job *job, const char *folder, int64_t limit)
{
    kl_value *table = kl_container(job, KL_TABLE);
    if (!table) return NULL;
    table->row_names = kl_texts_new(job);
    kl_text_column texts = {0}, labels = {0};
    FTS *walk = fts_open((char *const[]){(char *)folder, NULL}, FTS_LOGICAL, by_name);
    if (!walk) kl_fail(job, KL_FILE_ERROR, "cannot read %s: %s", folder, strerror(errno));
    for (FTSENT *entry;
         kl_check(job) == KL_OK && !(limit && texts.count == limit) && (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && is_system_file(entry->fts_name)) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_F) {
            const char *name = entry->fts_path + strlen(folder);
            name += strspn(name, "/");
            add_file(job, entry->fts_path, &texts);
            kl_add_text(job, &labels, entry->fts_level > 1 ? name : NULL, (int64_t)strcspn(name, "/"));
            kl_texts_add(job, table->row_names, name, (int64_t)strlen(name));
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_SLNONE) {
            kl_fail(job, KL_FILE_ERROR, "cannot read %s: %s", entry->fts_path,
                    strerror(entry->fts_errno ? entry->fts_errno : ENOENT));
        }
    }
    if (walk) fts_close(walk);
    add_column(job, table, "text", &texts);
    add_column(job, table, "label", &labels);
    return table;
}

/* Returns the text column that `name` names or numbers, or fails the job. */
static kl_value *column_of(kl_job *job, const kl_value *table, const char *name, const char *path)
{
    char names[400] = "", *end;
    long position = strtol(name, &end, 10);
    kl_value *column = kl_get(table, name);
    if (!column && !*end && position >= 0 && position < table->field_count)
        column = table->fields[position].value;
    for (int i = 0; i < table->field_count; i++)
        kl_append_to_list(names, sizeof names, table->fields[i].name);
    if (!column || !column->symbols)
        kl_fail(job, KL_INVALID, "%s has no column of text called %s. Its columns are: %s", path, name,
                names);
    return column;
}

static kl_value *table_of_cells(kl_job *job, const kl_input *input, const kl_load_options *options)
{
    kl_load_options own = *options;
    const char *column = options->documents.column;
    if (own.delimited.header == KL_DETECT_HEADER && column[strspn(column, "0123456789")])
        own.delimited.header = KL_HEADER;
    own.delimited.prose_column = column;
    kl_value *table = NULL;
    kl_read_delimited(job, input, &own, &table);
    return table;
}

static kl_value *table_of_file(kl_job *job, const kl_input *input, const kl_load_options *options,
                               kl_term_options terms)
{
    const char *column = options->documents.column;
    kl_text_file text;
    kl_value *table = NULL;
    kl_text_options wanted = {.min_lines = column ? 0 : options->limit};
    if (kl_read_text(job, input, wanted, &text) == KL_OK) {
        bool is_json = kl_is_json_lines(input, &text);
        if (is_json && column) table = kl_table_of_json_lines(job, input, &text, options->limit, column);
        else if (is_json) table = kl_documents_of_maps(job, input, &text, options->limit, terms);
        else if (!column) table = table_of_lines(job, &text, options->limit);
        if (!is_json && !column && kl_has_extension(input->path, ".csv .tsv"))
            kl_note(job, "each whole line is a document. To take one column of a table, add column=NAME");
    }
    kl_free(text.bytes);
    return table || job->status != KL_OK ? table : table_of_cells(job, input, options);
}

static void note_empty(kl_job *job, const kl_value *csr)
{
    const kl_value *starts = kl_get(csr, "starts");
    int64_t empty = 0, first = 0;
    for (int64_t row = kl_elements(starts) - 2; row >= 0; row--) {
        if (kl_integer_at(starts, row) < kl_integer_at(starts, row + 1)) continue;
        empty++;
        first = row;
    }
    if (empty)
        kl_note(job, "%s document%s no terms, and will score 0; the first is row %ld",
                kl_format_count(empty).text, empty == 1 ? " has" : "s have", first);
}

/* Words have two or three syllables on average, so longer terms are phrases that nobody has cut into words.
 */
static void note_unspaced(kl_job *job, const kl_texts *terms)
{
    const double max_mean = 3;
    double total = 0, count = 0, most = 0;
    const char *longest = "";
    for (int64_t i = 0; i < terms->count; i++) {
        double syllables = kl_unspaced_syllables(kl_text(terms, i));
        total += syllables;
        count += syllables > 0;
        if (syllables > most) longest = kl_text(terms, i);
        most = fmax(most, syllables);
    }
    if (total > max_mean * count)
        kl_note(job,
                "Chinese, Japanese and Thai have no spaces between words, so all of \"%s\" is one term, and "
                "matches only itself. Put spaces in first, with a segmenter such as jieba or MeCab",
                kl_excerpt(longest, (int64_t)strlen(longest)).text);
}

/* `stopwords` receives the text of the stop words' file, if one was named, for the caller to free. */
static kl_term_options term_options(kl_job *job, kl_documents_options asked, kl_text_file *stopwords)
{
    *stopwords = (kl_text_file){0};
    if (asked.stopword_file) kl_read_text_at(job, asked.stopword_file, stopwords);
    return (kl_term_options){asked.keeps_case, stopwords->bytes      ? stopwords->bytes
                                               : asked.drops_english ? kl_english_stopwords
                                                                     : ""};
}

static void cut_into_terms(kl_job *job, const char *path, const char *column, kl_term_options terms,
                           kl_value *table)
{
    if (job->status == KL_OK && kl_rows(table) == 0)
        kl_fail(job, KL_FILE_ERROR, "%s holds no documents", path);
    kl_begin_step(job, 1);
    if (job->status == KL_OK && !kl_documents(table)) {
        table->table.documents =
            kl_vectorise_texts(job, column_of(job, table, column ? column : "text", path), terms);
        if (job->status == KL_OK) note_unspaced(job, kl_vocabulary(kl_documents(table)));
    }
    if (job->status == KL_OK) note_empty(job, kl_documents(table));
}

kl_status kl_documents_of_table(kl_job *job, const char *path, kl_documents_options options, kl_value *table,
                                kl_value **out)
{
    kl_text_file stopwords;
    kl_term_options terms = term_options(job, options, &stopwords);
    cut_into_terms(job, path, options.column, terms, table);
    kl_free(stopwords.bytes);
    return kl_deliver(job, table, out);
}

kl_status kl_read_documents(kl_job *job, const kl_input *input, const kl_load_options *options,
                            kl_value **out)
{
    kl_text_file stopwords;
    kl_term_options terms = term_options(job, options->documents, &stopwords);
    if (input->is_folder && options->documents.column)
        kl_fail(job, KL_INVALID, "column= is for a CSV or JSON Lines file, and %s is a folder", input->path);
    kl_value *table = job->status != KL_OK ? NULL
                      : input->is_folder   ? table_of_folder(job, input->path, options->limit)
                                           : table_of_file(job, input, options, terms);
    cut_into_terms(job, input->path, options->documents.column, terms, table);
    kl_free(stopwords.bytes);
    return kl_deliver(job, table, out);
}
