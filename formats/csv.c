#include "formats/csv.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "formats/cells.h"
#include "formats/reader.h"

/* Writes text, quoted if it needs it. With `guard`, an apostrophe goes before text that a spreadsheet would
 * run as a formula. Returns whether one did. */
static bool write_text(FILE *file, const char *text, bool guard)
{
    size_t length = strlen(text);
    const char *lead = text + strspn(text, " ");
    kl_cell_kind kind = kl_parse_cell((kl_text_cell){.start = text, .end = text + length}, '.', false).kind;
    bool guarded = guard && *lead && strchr("=+-@\t\r", *lead) && !kl_is_number(kind);
    bool quoted = strpbrk(text, ",;|\"\n\r\t ") || text[0] == '#' || kind == KL_NOT_AVAILABLE;
    if (quoted) fputc('"', file);
    if (guarded) fputc('\'', file);
    for (; *text; text++) {
        if (*text == '"') fputc('"', file);
        fputc(*text, file);
    }
    if (quoted) fputc('"', file);
    return guarded;
}

static int64_t write_row(FILE *file, const kl_grid *grid, int64_t row, bool guard)
{
    int64_t guarded = grid->row_names && write_text(file, kl_text(grid->row_names, row), guard);
    for (int64_t j = 0; j < grid->column_count; j++) {
        kl_cell cell = kl_grid_cell(grid, row, j);
        if (grid->job->status != KL_OK) break; /* a lazy array's file could not be read */
        if (j > 0 || grid->row_names) fputc(',', file);
        if (cell.kind != KL_CELL_TEXT) fputs(kl_cell_text(&cell), file);
        else if (!kl_is_missing_text(&cell)) guarded += write_text(file, kl_cell_text(&cell), guard);
        else fputs("NA", file); /* an empty line would be skipped */
    }
    fputc('\n', file);
    return guarded;
}

kl_status kl_write_csv_grid(kl_job *job, FILE *file, const kl_grid *grid, bool guard)
{
    int64_t guarded = 0, rows_per_check = 1 + 50000 / (grid->column_count + 1);
    if (grid->has_names || grid->row_names) {
        for (int64_t j = 0; j < grid->column_count; j++) {
            if (j > 0 || grid->row_names) fputc(',', file);
            guarded += write_text(file, kl_text(grid->names, j), guard);
        }
        fputc('\n', file);
    }
    for (int64_t row = 0; row < grid->rows && job->status == KL_OK && !ferror(file); row++) {
        if (row % rows_per_check == 0 && kl_advance(job, (double)row / (double)grid->rows) != KL_OK) break;
        guarded += write_row(file, grid, row, guard);
    }
    if (guarded)
        kl_note(job,
                "an apostrophe was put before text that a spreadsheet would run as a formula, in %s cells. "
                "save's guard=no leaves it out",
                kl_format_count(guarded).text);
    return job->status;
}

/* Makes `name` the header of a one-column grid, unless it looks like a number or a missing value, and so
 * would load back as a row. */
static void name_column(kl_job *job, kl_grid *grid, const char *name)
{
    kl_text_cell cell = {.start = name, .end = name + strlen(name)};
    if (kl_parse_cell(cell, '.', false).kind != KL_WORD || kl_parse_cell(cell, ',', false).kind != KL_WORD ||
        kl_is_placeholder(cell) || (name[0] == '0' && cell.end[-1] <= '9'))
        return;
    kl_texts_release(grid->names);
    grid->names = kl_texts_new(job);
    grid->has_names = kl_texts_add(job, grid->names, name, cell.end - name) >= 0;
}

kl_status kl_write_csv(kl_job *job, kl_value *value, const kl_output *output, kl_save_options options)
{
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK && grid.column_count == 0)
        kl_fail(job, KL_INVALID, "this value has no table to save");
    if (job->status == KL_OK && options.is_column && grid.column_count == 1)
        name_column(job, &grid, options.name);
    if (job->status == KL_OK) kl_write_csv_grid(job, output->file, &grid, options.guard);
    if (value->kind == KL_ARRAY && value->ndim > 2)
        kl_note(job, "CSV has two dimensions, so each row holds all the rest");
    if (value->kind == KL_SEQUENCES && kl_rows(value) > 1)
        kl_note(job, "the symbols are saved as one column, which does not say where each sequence ends. To "
                     "keep that, use: save all FILE.h5");
    kl_grid_free(&grid);
    return job->status;
}

/* `text` is a header and rows. The lock lets several scripts add to one file at once. */
static void append_text(kl_job *job, int file, const char *path, const char *text)
{
    flock(file, LOCK_EX);
    char old[1024] = "", last = '\n';
    off_t size = lseek(file, 0, SEEK_END);
    size_t header = strcspn(text, "\n");
    bool ok = size == 0 || (pread(file, old, sizeof old - 1, 0) > 0 && pread(file, &last, 1, size - 1) == 1);
    const char *first = kl_skip_bom(old);
    if (ok && size > 0 && (strcspn(first, "\r\n") != header || strncmp(first, text, header) != 0)) {
        kl_fail(
            job, KL_FILE_ERROR,
            "%s has another header, so nothing was added to it. Name a new file; the header would be: %.*s",
            path, (int)header, text);
        return;
    }
    if (size > 0) text += header + (last == '\n');
    errno = ENOSPC; /* which a short write does not set */
    if (ok && write(file, text, strlen(text)) == (ssize_t)strlen(text)) return;
    kl_fail(job, KL_FILE_ERROR, "cannot add to %s: %s", path, strerror(errno));
    if (ftruncate(file, size) != 0) kl_note(job, "the last line of %s may be cut short", path);
}

kl_status kl_append_csv(kl_job *job, const kl_value *table, const char *path)
{
    char *text = NULL;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    kl_grid grid;
    if (kl_grid_of(job, table, &grid) == KL_OK && memory) kl_write_csv_grid(job, memory, &grid, true);
    if (!memory || fclose(memory) != 0) kl_fail(job, KL_NO_MEMORY, "not enough memory");

    int file = job->status == KL_OK ? open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666) : -1;
    if (file < 0) kl_fail(job, KL_FILE_ERROR, "cannot write %s: %s", path, strerror(errno));
    if (file >= 0 && text) append_text(job, file, path, text);
    if (file >= 0) close(file);
    kl_grid_free(&grid);
    free(text);
    return job->status;
}
