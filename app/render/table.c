#include "app/render/table.h"

#include "app/render/text.h"
#include "engine/core/operand.h"
#include "engine/core/sparse.h"
#include "engine/similarity/documents.h"

enum { MAX_CELL_WIDTH = 48, GAP = 2, ROW_LABELS = -1, LEFT_OUT = -2 };

kl_small_string summary_of(const kl_value *value)
{
    if (kl_documents(value))
        return formatted("%s, %s", counted(kl_rows(value), "document").text,
                         counted(kl_vocabulary(kl_documents(value))->count, "term").text);
    switch (value->kind) {
    case KL_ARRAY:
        return formatted("%s %s%s", kl_format_shape(value->ndim, value->shape).text,
                         value->symbols ? "text" : kl_dtype_names[value->dtype],
                         value->is_vectors     ? " vectors"
                         : kl_sparse_of(value) ? " sparse"
                                               : "");
    case KL_TABLE: return formatted("%ldx%d table", kl_rows(value), value->field_count);
    case KL_SEQUENCES:
        return formatted("%s, %s", counted(kl_rows(value), "sequence").text,
                         counted(kl_elements(value), "symbol").text);
    default: return formatted("%s", kl_result_names[value->result.type]);
    }
}

static int64_t row_after(const grid_layout *plan, int64_t row)
{
    return row + 1 == plan->head ? plan->tail : row + 1;
}

kl_small_string format_cell_as(kl_cell cell, int decimals, int widest)
{
    if (cell.kind == KL_CELL_TEXT)
        return fitted(kl_is_missing_text(&cell) ? "NA" : kl_cell_text(&cell), widest);
    if (cell.kind == KL_CELL_INTEGER) return cell.spelled;
    return decimals >= 0 && isfinite(cell.real) ? formatted("%.*f", decimals, cell.real)
                                                : short_number(cell.real);
}

kl_small_string format_cell(const grid_layout *plan, placed_column at, int64_t row)
{
    const kl_grid *grid = plan->grid;
    if (at.column == LEFT_OUT) return formatted("...");
    if (at.column == ROW_LABELS)
        return row < 0           ? (kl_small_string){""}
               : grid->row_names ? fitted(kl_text(grid->row_names, row), plan->widest)
                                 : formatted("%ld", row);
    if (row < 0) return fitted(kl_text(grid->names, at.column), plan->widest);
    return format_cell_as(kl_grid_cell(grid, row, at.column), at.decimals, plan->widest);
}

/* Returns one number of decimals for the whole column, so that the points line up, or -1 if none suits. It
 * shows six digits of the largest number, or as many more as tell the column's numbers apart, and adds no
 * zeros that none of them needs. */
static int shared_decimals(const grid_layout *plan, int64_t column)
{
    double largest = 0, smallest = (double)INFINITY, low = (double)INFINITY, high = -(double)INFINITY;
    for (int64_t row = 0; row < plan->grid->rows; row = row_after(plan, row)) {
        double value = kl_grid_cell(plan->grid, row, column).real;
        if (!isfinite(value)) continue;
        largest = fmax(largest, fabs(value));
        if (value != 0) smallest = fmin(smallest, fabs(value));
        low = fmin(low, value);
        high = fmax(high, value);
    }
    if (largest == 0) return 0;
    if (largest >= 1e15 || smallest < 1e-5) return -1;
    int magnitude = (int)floor(log10(largest)),
        max_decimals = KL_MAX(5 - magnitude, 1 - (int)floor(log10(smallest)));
    if (high > low)
        max_decimals = KL_MAX(max_decimals, KL_MIN(2 - (int)floor(log10(high - low)), 14 - magnitude));
    int needed = 0;
    for (int64_t row = 0; max_decimals > 0 && row < plan->grid->rows; row = row_after(plan, row)) {
        double value = kl_grid_cell(plan->grid, row, column).real;
        kl_small_string words = formatted("%.*f", max_decimals, isfinite(value) ? value : 0);
        int decimals = max_decimals;
        for (const char *end = words.text + strlen(words.text); end[-1] == '0'; end--) decimals--;
        needed = KL_MAX(needed, decimals);
    }
    return needed;
}

int decimals_for_numbers(const double *numbers, int64_t count)
{
    kl_value vector = {.dtype = KL_FLOAT64, .data = (void *)numbers};
    kl_grid grid = {.rows = count, .columns = &(kl_grid_column){&vector, .stride = 1}};
    return shared_decimals(&(grid_layout){&grid, .head = -1}, 0);
}

static placed_column place(const grid_layout *plan, int64_t column)
{
    placed_column at = {column, 0, -1, column == ROW_LABELS && plan->grid->row_names};
    if (column >= 0 && plan->grid->rows > 0) {
        at.is_text = kl_grid_cell(plan->grid, 0, column).kind == KL_CELL_TEXT;
        at.decimals = shared_decimals(plan, column);
    }
    for (int64_t row = -1; row < plan->grid->rows; row = row_after(plan, row))
        at.width = KL_MAX(at.width, text_width(format_cell(plan, at, row).text));
    return at;
}

/* Takes columns from the left while they fit, and always the last. */
static void place_columns(grid_layout *plan, int width, bool number_rows)
{
    int64_t columns = plan->grid->column_count;
    if (number_rows || plan->grid->row_names) plan->columns[plan->count++] = place(plan, ROW_LABELS);
    while (columns > 0 && plan->grid->columns[columns - 1].is_export_only) columns--;
    if (columns == 0) return;
    placed_column last = place(plan, columns - 1);
    int used = last.width + (plan->count ? plan->columns[0].width + GAP : 0);
    for (int64_t column = 0; column < columns - 1; column++) {
        if (plan->grid->columns[column].is_export_only) continue;
        placed_column next = place(plan, column);
        used += next.width + GAP;
        bool fits = column == 0 || (plan->count < MAX_PLACED_COLUMNS &&
                                    used + (column < columns - 2 ? 3 + GAP : 0) <= width);
        plan->columns[plan->count++] = fits ? next : place(plan, LEFT_OUT);
        if (!fits) break;
    }
    plan->columns[plan->count++] = last;
}

static void print_row(FILE *out, const grid_layout *plan, int64_t row)
{
    for (int i = 0; i < plan->count; i++) {
        placed_column at = plan->columns[i];
        kl_small_string words = format_cell(plan, at, row);
        int padding = at.width - text_width(words.text);
        fprintf(out, "%*s%s%*s", (i ? GAP : 0) + (at.is_text ? 0 : padding), "", words.text,
                at.is_text && i + 1 < plan->count ? padding : 0, "");
    }
    fputc('\n', out);
}

static void print_gap(FILE *out, const grid_layout *plan)
{
    fprintf(out, "... %s\n", counted(plan->tail - plan->head, "more row").text);
}

grid_layout lay_out_grid(const kl_grid *grid, int64_t max_rows, int width, bool number_rows)
{
    grid_layout plan = {.grid = grid,
                        .head = -1,
                        .widest =
                            grid->column_count <= 3 ? KL_MAX(MAX_CELL_WIDTH, width * 3 / 4) : MAX_CELL_WIDTH};
    if (grid->rows > max_rows) {
        plan.head = (max_rows + 1) / 2;
        plan.tail = grid->rows - max_rows / 2;
    }
    place_columns(&plan, width, number_rows);
    return plan;
}

void print_rows(FILE *out, const grid_layout *plan, void (*put_row)(FILE *, const grid_layout *, int64_t),
                void (*put_gap)(FILE *, const grid_layout *))
{
    if (plan->grid->has_names || plan->grid->column_count > 1) put_row(out, plan, -1);
    for (int64_t row = 0; row < plan->grid->rows; row = row_after(plan, row)) {
        put_row(out, plan, row);
        if (row + 1 == plan->head) put_gap(out, plan);
    }
}

static bool is_score_matrix(const kl_value *result, const kl_grid *grid)
{
    return kl_is_result(result, KL_SIMILARITY_RESULT) && grid->columns->array == kl_get(result, "score");
}

bool has_numbered_rows(const kl_value *value, const kl_grid *grid)
{
    return value->kind == KL_RESULT ? is_score_matrix(value, grid) : !kl_is_scalar(value);
}

void print_grid(FILE *out, const kl_grid *grid, int64_t max_rows, int width, bool number_rows)
{
    grid_layout plan = lay_out_grid(grid, max_rows, width, number_rows);
    print_rows(out, &plan, print_row, print_gap);
}

kl_small_string format_scalar(const kl_value *scalar)
{
    kl_cell cell = kl_cell_of(scalar, 0);
    return cell.kind == KL_CELL_INTEGER ? kl_format_count(kl_integer_at(scalar, 0))
                                        : format_cell_as(cell, -1, 80);
}

static void print_scalars(FILE *out, const char *name, const kl_value *result, int width)
{
    int column = 0;
    for (const kl_field *field = result->fields; field && field < result->fields + result->field_count;
         field++) {
        const kl_value *value = field->value;
        if (!kl_is_scalar(value) || field->flags & KL_HIDDEN) continue;
        kl_small_string pair = formatted("%s %s", field->name, format_scalar(value).text);
        if (column == 0) column = name ? fprintf(out, "%s: ", name) : 0;
        else if (column + 3 + text_width(pair.text) > width) column = fprintf(out, "\n  ") - 1;
        else column += fprintf(out, "   ");
        column += fprintf(out, "%s", pair.text);
    }
    if (column) fputc('\n', out);
}

/* Prints the stationary distribution of a chain with few enough states to read in a line or two. */
static void print_stationary(FILE *out, const kl_value *transitions, int width)
{
    enum { MOST = 20 };
    const kl_value *shares = kl_get(transitions, "stationary");
    if (!shares || kl_elements(shares) > MOST) return;
    int column = fprintf(out, "stationary");
    for (int64_t i = 0; i < kl_elements(shares); i++) {
        const kl_small_string pair =
            formatted("%s: %.3g%%", format_cell_as(kl_cell_of(kl_get(transitions, "states"), i), -1, 40).text,
                      100 * kl_real_at(shares, i));
        if (i > 0 && column + 3 + text_width(pair.text) > width) column = fprintf(out, "\n") - 1;
        column += fprintf(out, "   %s", pair.text);
    }
    fputc('\n', out);
}

void print_result(kl_job *job, FILE *out, const char *name, const kl_value *result, int64_t max_rows,
                  int width)
{
    kl_grid grid;
    bool has_matches = kl_is_result(result, KL_SIMILARITY_RESULT) && kl_get(result, "index") &&
                       !kl_get(result, "contribution");
    if (has_matches) print_matches(out, result, max_rows, width);
    if (kl_grid_of(job, result, &grid) == KL_OK && grid.column_count > 0 && !has_matches)
        print_grid(out, &grid, max_rows, width, is_score_matrix(result, &grid));
    kl_grid_free(&grid);
    print_scalars(out, name, result, width);
    if (kl_is_result(result, KL_TRANSITIONS_RESULT)) print_stationary(out, result, width);
    if (verdict_of(result)) put_wrapped(out, verdict_of(result), 0, 0, width);
}
