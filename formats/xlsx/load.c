/* A worksheet is spelled as CSV, and loaded by the reader of delimited text. */
#include <strings.h>

#include "engine/core/memory.h"
#include "formats/reader.h"
#include "formats/xlsx/sheet.h"

/* With `max_cells` 1, the shapes are not the sheets' own. */
static kl_status list_sheets(const kl_workbook *book, int64_t max_cells, kl_objects *objects)
{
    kl_job *job = book->archive.job;
    kl_begin_step(job, 0);
    for (int64_t i = 0; job->status == KL_OK && i < book->sheet_names->count; i++) {
        kl_sheet sheet;
        kl_read_sheet(book, i, max_cells, &sheet);
        const kl_use use = sheet.rows == 0 ? KL_UNUSABLE : book->is_hidden[i] ? KL_LABELS : KL_DATA;
        kl_add_object(job, objects, kl_text(book->sheet_names, i),
                      (kl_object){NULL,
                                  2,
                                  {sheet.rows, sheet.end_column - sheet.first_column},
                                  book->is_hidden[i] ? "hidden sheet" : "sheet",
                                  use});
        kl_sheet_free(&sheet);
    }
    return job->status;
}

/* Excel's sheets' names differ in more than case. */
static int64_t find_sheet(const kl_workbook *book, const char *name)
{
    for (int64_t i = 0; i < book->sheet_names->count; i++)
        if (strcasecmp(kl_text(book->sheet_names, i), name + (*name == '/')) == 0) return i;
    return -1;
}

/* Returns the sheet that `name` names, or without one the only visible sheet that is not empty. */
static int64_t choose_sheet(const kl_workbook *book, const char *name)
{
    if (name && find_sheet(book, name) >= 0) return find_sheet(book, name);
    kl_job *job = book->archive.job;
    const char *path = book->archive.input->path;
    kl_objects sheets = {0};
    list_sheets(book, 1, &sheets);
    const kl_object_names found = kl_names_among(&sheets, "");
    if (name)
        kl_fail(job, KL_INVALID, "there is no sheet %s in %s. Its sheets are: %s", name, path, found.text);
    if (found.count > 1)
        kl_fail(job, KL_INVALID, "%s holds %ld sheets, so name one with path=: %s", path, found.count,
                found.text);
    const int64_t chosen = found.count ? kl_texts_find(book->sheet_names, found.last) : 0;
    kl_objects_free(&sheets);
    return chosen;
}

static void load_cells(kl_job *job, const kl_input *input, const kl_sheet *sheet, kl_load_options options,
                       kl_value **out)
{
    options.delimited.separator = ',';
    options.delimited.decimal = '.';
    options.delimited.quote = '"';
    options.delimited.thousands = KL_NO_MARK;
    if (!options.delimited.comment) options.delimited.comment = KL_NO_MARK;
    int64_t length;
    char *text = kl_sheet_as_csv(job, sheet, &length);
    kl_input csv;
    kl_input_in_memory(input->path, text, length, &csv);
    csv.is_sheet = true;
    if (job->status == KL_OK) kl_read_delimited(job, &csv, &options, out);
    kl_free(text);
}

kl_status kl_read_xlsx(kl_job *job, const kl_input *input, const kl_load_options *options, kl_value **out)
{
    const kl_delimited_options *given = &options->delimited;
    if (given->separator || given->decimal || given->quote || given->thousands)
        return kl_fail(
            job, KL_INVALID,
            "%s is a workbook, whose cells need no sep=, decimal=, quote= or thousands=. Leave that out",
            input->path);
    kl_workbook book;
    kl_sheet sheet = {0};
    const int64_t number =
        kl_workbook_open(job, input, &book) == KL_OK ? choose_sheet(&book, options->object) : 0;
    kl_begin_step(job, 0.8);
    if (job->status == KL_OK) kl_read_sheet(&book, number, INT64_MAX, &sheet);
    if (sheet.uncomputed)
        kl_note(job,
                "%s of the formulas have no stored value, and are missing. Open the workbook in a "
                "spreadsheet, and save it",
                kl_format_count(sheet.uncomputed).text);
    if (job->status == KL_OK && sheet.rows == 0)
        kl_fail(job, KL_FILE_ERROR, "the sheet %s of %s holds no data", kl_text(book.sheet_names, number),
                input->path);
    kl_workbook_close(&book);
    if (job->status == KL_OK) load_cells(job, input, &sheet, *options, out);
    kl_sheet_free(&sheet);
    return job->status;
}

kl_status kl_list_xlsx(kl_job *job, const kl_input *input, kl_objects *objects)
{
    kl_workbook book;
    if (kl_workbook_open(job, input, &book) == KL_OK) list_sheets(&book, INT64_MAX, objects);
    kl_workbook_close(&book);
    return job->status;
}
