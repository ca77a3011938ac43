#include "formats/xlsx/sheet.h"

#include <stdlib.h>

#include "engine/core/memory.h"
#include "formats/dates.h"
#include "formats/scanner.h"

enum { MAX_ROWS = 1 << 24, MAX_COLUMNS = 1 << 20 }; /* both more than Excel's own */

typedef enum { NUMBER, SHARED_STRING, BOOLEAN, TEXT } cell_type;

typedef struct {
    kl_xml xml;
    const kl_workbook *book;
    kl_sheet *sheet;
    int64_t max_cells;
    int64_t row, column; /* of the current cell */
    cell_type type;
    int shown;
    bool has_formula;
    char *quoted;
} sheet_reader;

/* Returns the column that a reference like AB12 names. */
static int64_t column_of(const char *reference)
{
    int64_t column = 0;
    for (; *reference >= 'A' && *reference <= 'Z' && column <= MAX_COLUMNS; reference++)
        column = column * 26 + (*reference - 'A' + 1);
    return column - 1;
}

/* A row or cell with no reference follows the one before. */
static void start_element(kl_xml *own, const char *name, const char **attributes)
{
    sheet_reader *reader = (sheet_reader *)own;
    const char *reference = kl_xml_attribute(attributes, "r");
    if (strcmp(name, "c") == 0) {
        const char *type = kl_xml_attribute(attributes, "t");
        const long style = strtol(kl_xml_attribute(attributes, "s"), NULL, 10);
        reader->column = *reference ? column_of(reference) : reader->column + 1;
        reader->type = !*type || *type == 'n' ? NUMBER
                       : !strcmp(type, "s")   ? SHARED_STRING
                       : *type == 'b'         ? BOOLEAN
                                              : TEXT;
        reader->shown = style >= 0 && style < reader->book->style_count ? reader->book->styles[style] : 0;
        reader->has_formula = false;
        own->length = 0;
    } else if (strcmp(name, "row") == 0) {
        const long number = strtol(reference, NULL, 10);
        reader->row = *reference ? KL_MIN(KL_MAX(number, 0), MAX_ROWS + 1) - 1 : reader->row + 1;
        reader->column = -1;
    } else if (strcmp(name, "f") == 0) {
        reader->has_formula = true;
    }
}

/* A date is days since the epoch. That of 1900 counts a 29 February that never was, as day 60. */
static kl_small_string date_text(double days, int shown, bool counts_from_1904)
{
    enum { MS_A_DAY = 86400000, DAYS_FROM_1900 = 25569, DAYS_FROM_1904 = 24107 }; /* to 1970 */
    const int64_t ms = llround(days * MS_A_DAY),
                  epoch = counts_from_1904 ? DAYS_FROM_1904 : DAYS_FROM_1900 - (days < 60);
    if (shown & KL_SHOWS_ELAPSED || (!(shown & KL_SHOWS_DATE) && days < 1)) return kl_clock_text(ms, 3);
    if (shown == KL_SHOWS_DATE && ms % MS_A_DAY == 0) return kl_day_text(ms / MS_A_DAY - epoch);
    return kl_moment_text(ms - epoch * MS_A_DAY, 3);
}

static void add_cell(sheet_reader *reader, const char *text)
{
    kl_sheet *sheet = reader->sheet;
    const int64_t count = sheet->cells->count, row = reader->row, column = reader->column;
    if (row < 0 || row >= MAX_ROWS || column < 0 || column >= MAX_COLUMNS || row < sheet->rows - 1 ||
        (row == sheet->rows - 1 && column <= sheet->places[count - 1].column))
        kl_refuse_workbook(&reader->xml, "its cells are out of order");
    if (!kl_grow(reader->xml.job, &sheet->places, count + 1, sizeof *sheet->places)) return;
    sheet->places[count] = (kl_sheet_place){(int32_t)row, (int32_t)column};
    sheet->first_column = count ? KL_MIN(sheet->first_column, column) : column;
    sheet->end_column = KL_MAX(sheet->end_column, column + 1);
    sheet->rows = row + 1;
    kl_texts_add(reader->xml.job, sheet->cells, text, (int64_t)strlen(text));
    reader->xml.is_done = count + 1 == reader->max_cells;
}

static void add_text(sheet_reader *reader, const char *text)
{
    if (!*text || !kl_grow(reader->xml.job, &reader->quoted, 2 * (int64_t)strlen(text) + 3, 1)) return;
    char *to = reader->quoted;
    for (*to++ = '"'; *text; *to++ = *text++)
        if (*text == '"') *to++ = '"';
    memcpy(to, "\"", 2);
    add_cell(reader, reader->quoted);
}

/* Excel writes 0.001 as 1E-3, which in delimited text could be a code. */
static void add_number(sheet_reader *reader, const char *text)
{
    enum { LAST_DAY = 2958465 }; /* 9999-12-31 */
    double number;
    const char *end = kl_parse_real(text, &number);
    if (!end || *end) add_text(reader, text);
    else if (reader->shown && number >= 0 && number < LAST_DAY + 1)
        add_cell(reader, date_text(number, reader->shown, reader->book->counts_from_1904).text);
    else add_cell(reader, strchr(text, 'E') ? kl_format_real(number).text : text);
}

static void add_shared_string(sheet_reader *reader, const char *index)
{
    const long number = strtol(index, NULL, 10);
    if (number >= 0 && number < reader->book->strings->count)
        add_text(reader, kl_text(reader->book->strings, number));
    else kl_refuse_workbook(&reader->xml, "a cell's string is missing");
}

static void end_element(kl_xml *own, const char *name)
{
    sheet_reader *reader = (sheet_reader *)own;
    if (strcmp(name, "c") != 0) return;
    const char *text = kl_xml_text(own);
    if (!*text) reader->sheet->uncomputed += reader->has_formula && reader->type == NUMBER;
    else if (reader->type == NUMBER) add_number(reader, text);
    else if (reader->type == SHARED_STRING) add_shared_string(reader, text);
    else if (reader->type == BOOLEAN) add_cell(reader, *text == '0' || *text == 'f' ? "FALSE" : "TRUE");
    else add_text(reader, text);
}

kl_status kl_read_sheet(const kl_workbook *book, int64_t number, int64_t max_cells, kl_sheet *sheet)
{
    *sheet = (kl_sheet){.cells = kl_texts_new(book->archive.job)};
    sheet_reader reader = {book->archive, book, sheet, max_cells, .row = -1};
    reader.xml.start = start_element;
    reader.xml.end = end_element;
    kl_parse_xml(&reader.xml, kl_text(book->sheet_parts, number));
    kl_free(reader.quoted);
    return book->archive.job->status;
}

void kl_sheet_free(kl_sheet *sheet)
{
    kl_texts_release(sheet->cells);
    kl_free(sheet->places);
}

char *kl_sheet_as_csv(kl_job *job, const kl_sheet *sheet, int64_t *length)
{
    const kl_texts *cells = sheet->cells;
    char *text = kl_allocate(
             job, cells->starts[cells->count] + sheet->rows * (sheet->end_column - sheet->first_column) + 1,
             1),
         *to = text;
    for (int64_t row = 0, cell = 0; row < sheet->rows && kl_check(job) == KL_OK; row++)
        for (int64_t column = sheet->first_column; column < sheet->end_column; column++) {
            if (cell < cells->count && sheet->places[cell].row == row && sheet->places[cell].column == column)
                to = stpcpy(to, kl_text(cells, cell++));
            *to++ = column + 1 < sheet->end_column ? ',' : '\n';
        }
    *length = to - text;
    return text;
}
