#include "app/render/page.h"

#include <stdlib.h>

#include "app/render/kinds.h"
#include "app/render/table.h"
#include "app/render/text.h"
#include "engine/core/memory.h"

enum { WIDEST = 24, GAP = 2 };

static int64_t columns_of(const kl_value *value)
{
    return value->kind == KL_TABLE ? value->field_count : kl_columns(value);
}

static kl_grid_column column_from(const kl_value *value, int64_t column, int64_t row)
{
    if (value->kind == KL_TABLE) return (kl_grid_column){value->fields[column].value, row, .stride = 1};
    return (kl_grid_column){value, row * kl_columns(value) + column, .stride = kl_columns(value)};
}

bool has_pages(const kl_value *value)
{
    return (value->kind == KL_TABLE || (value->kind == KL_ARRAY && !kl_is_scalar(value))) &&
           columns_of(value) > 0;
}

static kl_small_string title_of(const figure_page *page)
{
    return formatted(page->first_column > 0 ? "%s: %s, %s, from column %ld" : "%s: %s, %s", page->name,
                     counted(page->rows, "row").text, counted(page->columns, "column").text,
                     page->first_column);
}

figure *start_pages(const char *name, const kl_value *value)
{
    figure *made = calloc(1, sizeof *made);
    if (!made) return NULL;
    made->kind = FIGURE_OF_PAGE;
    set_label(made->page.name, name);
    made->page.serial = value->serial;
    made->page.rows = kl_rows(value);
    made->page.columns = columns_of(value);
    made->title = title_of(&made->page);
    return made;
}

bool holds_page(const figure *shown, viewport view)
{
    const figure_page *page = &shown->page;
    return page->column_count > 0 && page->first_row == view.row && page->first_column == view.column;
}

/* Moves the columns that stay in the page to their new places, and clears the other places. */
static void shift_columns(figure_page *page, int64_t first_column)
{
    size_t by = (size_t)KL_MIN(llabs(first_column - page->first_column), PAGE_COLUMNS),
           kept = PAGE_COLUMNS - by;
    bool goes_right = first_column > page->first_column;
    memmove(page->each + (goes_right ? 0 : by), page->each + (goes_right ? by : 0),
            kept * sizeof *page->each);
    memset(page->each + (goes_right ? kept : 0), 0, by * sizeof *page->each);
    page->first_column = first_column;
}

void turn_page(kl_job *job, const kl_value *value, viewport view, figure *shown)
{
    figure_page *page = &shown->page;
    shift_columns(page, view.column);
    page->first_row = view.row;
    page->row_count = (int)KL_MIN(page->rows - view.row, PAGE_ROWS);
    page->column_count = (int)KL_MIN(page->columns - view.column, PAGE_COLUMNS);
    shown->title = title_of(page);
    kl_grid_column columns[PAGE_COLUMNS];
    kl_grid grid = {job, page->row_count, page->column_count, .columns = columns};
    kl_cell *cells = kl_allocate(job, (int64_t)PAGE_COLUMNS * PAGE_ROWS, sizeof *cells);
    if (!cells) return;
    for (int j = 0; j < page->column_count; j++) columns[j] = column_from(value, view.column + j, view.row);
    for (int i = 0; i < page->row_count; i++) { /* in the order of the rows, as a lazy array is best read */
        set_label(page->row_labels[i],
                  value->row_names ? fitted(kl_text(value->row_names, view.row + i), WIDEST * 2 / 3).text
                                   : formatted("%ld", view.row + i).text);
        for (int j = 0; j < page->column_count; j++) cells[j * PAGE_ROWS + i] = kl_grid_cell(&grid, i, j);
    }
    for (int j = 0; j < page->column_count; j++) {
        page_column *into = &page->each[j];
        const kl_value *array = columns[j].array;
        set_label(into->name, value->kind == KL_TABLE ? value->fields[view.column + j].name
                                                      : name_of_column(value, view.column + j).text);
        into->is_text = array->symbols;
        into->type = into->is_text ? "text" : kl_dtype_names[array->dtype];
        double numbers[PAGE_ROWS];
        for (int i = 0; i < page->row_count; i++) numbers[i] = cells[j * PAGE_ROWS + i].real;
        int decimals = decimals_for_numbers(numbers, page->row_count);
        for (int i = 0; i < page->row_count; i++)
            set_label(into->cells[i], format_cell_as(cells[j * PAGE_ROWS + i], decimals, WIDEST).text);
    }
    kl_free(cells);
}

bool summarise_next_column(kl_job *job, const kl_value *value, viewport view, figure *shown)
{
    figure_page *page = &shown->page;
    for (int j = 0; page->rows > 0 && j < KL_MIN(view.columns, page->column_count); j++) {
        page_column *into = &page->each[j];
        kl_grid_column column = column_from(value, page->first_column + j, 0);
        if (into->has_summary || column.array->lazy) continue;
        into->has_summary = kl_summarise_column(job, column, page->rows, &into->summary) == KL_OK;
        for (int i = 0; i < KL_SUMMARY_COMMONEST && into->summary.commonest[i].count > 0; i++)
            set_label(into->commonest[i], kl_text(column.array->symbols, into->summary.commonest[i].symbol));
        return true;
    }
    return false;
}

/* Never says 0% of some, or 100% of less than all. */
static kl_small_string format_share(int64_t part, int64_t whole)
{
    double percent = 100 * (double)part / (double)whole;
    return part > 0 && percent < 1        ? formatted("<1%%")
           : part < whole && percent > 99 ? formatted(">99%%")
                                          : formatted("%.0f%%", percent);
}

static kl_small_string format_bound(double value)
{
    return fabs(value) < 1e7 && value == floor(value) ? formatted("%.0f", value) : rounded_number(value);
}

/* Draws bars over the column's range, or its commonest texts. */
static void draw_summary(const figure_page *page, const page_column *column, canvas *on, area place)
{
    const kl_column_summary *summary = &column->summary;
    int width = (int)(place.right - place.left), top = (int)place.top, last = (int)place.bottom - 1;
    for (int i = 0; column->is_text && top + i <= last && summary->commonest[i].count > 0; i++) {
        kl_small_string share = format_share(summary->commonest[i].count, page->rows);
        on->draw->text(on, place.left, top + i, ALIGN_LEFT, INK_SERIES,
                       fitted(column->commonest[i], width - text_width(share.text) - 1).text);
        on->draw->text(on, place.right, top + i, ALIGN_RIGHT, INK_FAINT, share.text);
    }
    if (summary->bin_count == 0 || width < summary->bin_count) return;
    int64_t tallest = 1;
    for (int bin = 0; bin < summary->bin_count; bin++) tallest = KL_MAX(tallest, summary->bins[bin]);
    int step = width / summary->bin_count;
    for (int bin = 0, left = (int)place.left; bin < summary->bin_count; bin++, left += step) {
        double height = (last - top) * (double)summary->bins[bin] / (double)tallest;
        if (height > 0) on->draw->column(on, (area){left, last - height, left + step, last}, INK_SERIES);
    }
    kl_small_string low = format_bound(summary->low), high = format_bound(summary->high);
    int end = KL_MAX(step * summary->bin_count, text_width(low.text) + 1 + text_width(high.text));
    if (end > width) return;
    on->draw->text(on, place.left, last, ALIGN_LEFT, INK_FAINT, low.text);
    on->draw->text(on, place.left + end, last, ALIGN_RIGHT, INK_FAINT, high.text);
}

static int width_of(const page_column *column, int rows)
{
    int width =
        KL_MAX(KL_MIN(text_width(column->name), WIDEST), text_width(column->type) + text_width(" 100% NA"));
    for (int i = 0; i < rows; i++) width = KL_MAX(width, text_width(column->cells[i]));
    if (column->summary.bin_count == 0) return width;
    return KL_MAX(width, text_width(format_bound(column->summary.low).text) + 1 +
                             text_width(format_bound(column->summary.high).text));
}

/* `place` is the column's heading, under which go `rows` of its cells. */
static void draw_column(const figure_page *page, const page_column *column, canvas *on, area place, int rows)
{
    int width = (int)(place.right - place.left), top = (int)place.bottom;
    on->draw->text(on, place.left, 0, ALIGN_LEFT, INK_BOLD, fitted(column->name, width).text);
    if (top > 1) on->draw->text(on, place.left, 1, ALIGN_LEFT, INK_FAINT, column->type);
    if (top > 1 && column->has_summary)
        on->draw->text(on, place.right, 1, ALIGN_RIGHT, column->summary.missing ? series_ink(1) : INK_FAINT,
                       formatted("%s NA", format_share(column->summary.missing, page->rows).text).text);
    if (top > 2 && column->has_summary)
        draw_summary(page, column, on, (area){place.left, 2, place.right, top});
    for (int i = 0; i < rows; i++)
        on->draw->text(on, column->is_text ? place.left : place.right, top + i,
                       column->is_text ? ALIGN_LEFT : ALIGN_RIGHT,
                       strcmp(column->cells[i], column->is_text ? "NA" : "NaN") == 0 ? series_ink(1)
                                                                                     : INK_PLAIN,
                       fitted(column->cells[i], width).text);
}

/* Until the page that `view` asks for has come, this draws the one that it has. */
void draw_page(const figure *drawn, canvas *on, viewport *view)
{
    const figure_page *page = &drawn->page;
    int top = on->height >= 16  ? 2 + KL_SUMMARY_COMMONEST
              : on->height >= 7 ? 4
                                : 1,
        room = KL_MAX(1, KL_MIN(on->height - top, PAGE_ROWS)), rows = KL_MIN(room, page->row_count), x = 0,
        columns = 0;
    for (int i = 0; i < rows; i++) {
        on->draw->text(on, 0, top + i, ALIGN_LEFT, INK_FAINT, page->row_labels[i]);
        x = KL_MAX(x, text_width(page->row_labels[i]) + GAP);
    }
    for (; columns < page->column_count && x < on->width; columns++) {
        int width = width_of(&page->each[columns], rows);
        if (columns > 0 && x + width > on->width) break;
        draw_column(page, &page->each[columns], on, (area){x, 0, KL_MIN(x + width, on->width), top}, rows);
        x += width + GAP;
    }
    if (page->is_lost) *view = (viewport){.row = page->first_row, .column = page->first_column};
    else
        *view = (viewport){KL_MAX(0, KL_MIN(view->row, page->rows - room)),
                           KL_MAX(0, KL_MIN(view->column, page->columns - 1)), room, KL_MAX(columns, 1),
                           room < page->rows || columns < page->columns};
}
