#include "app/commands/commands.h"
#include "app/render/table.h"
#include "app/render/text.h"
#include "app/shell/subject.h"
#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/sequences.h"
#include "engine/core/sparse.h"
#include "engine/core/text_column.h"
#include "engine/data/select.h"
#include "formats/formats.h"
#include "formats/output.h"

static kl_value *first_rows(kl_job *job, kl_value *array, int64_t rows)
{
    int64_t count = rows * kl_columns(array);
    kl_value *head = array->lazy ? kl_vector(job, array->dtype, count) : kl_view(job, array, 0, count);
    if (!head) return NULL;
    if (array->lazy) {
        head->symbols = kl_texts_retain(array->symbols);
        kl_fetch_elements(job, array, 0, count, head->data);
    }
    head->ndim = array->ndim;
    memcpy(head->shape, array->shape, sizeof head->shape);
    head->shape[0] = rows;
    return head;
}

/* The first rows of an array or a table. `rows` 0 takes all. */
static kl_value *head_of(kl_job *job, kl_value *value, int64_t rows)
{
    if (rows == 0 || rows >= kl_rows(value)) return kl_retain(value);
    kl_value *head = value->kind == KL_TABLE ? kl_container(job, KL_TABLE) : first_rows(job, value, rows);
    if (!head) return NULL;
    for (int i = 0; value->kind == KL_TABLE && i < value->field_count; i++)
        kl_add_field(job, head, value->fields[i].name, head_of(job, value->fields[i].value, rows), 0);
    head->row_names = kl_texts_retain(value->row_names);
    head->column_names = kl_texts_retain(value->column_names);
    return head;
}

static void add_values(kl_job *job, kl_value *report, kl_value *shown)
{
    kl_value *text = shown->kind == KL_TABLE ? kl_result(job, KL_PLAIN_RESULT) : NULL;
    for (int i = 0; text && i < shown->field_count; i++)
        if (shown->fields[i].value->symbols)
            kl_add_field(job, text, shown->fields[i].name, kl_retain(shown->fields[i].value), 0);
    kl_value *values = !text                       ? kl_retain(shown)
                       : kl_numeric_columns(shown) ? kl_retain(kl_table_matrix(job, shown))
                                                   : kl_matrix(job, KL_FLOAT64, kl_rows(shown), 0);
    kl_add_field(job, report, "values", values, 0);
    kl_add_field(job, report, "text", text, 0);

    kl_value *names = shown->row_names ? kl_vector_of_names(job, shown->row_names) : NULL;
    if (names) kl_add_field(job, report, "row_names", kl_view(job, names, 0, kl_rows(shown)), 0);
    kl_release(names);
}

/* Returns a field of transitions, like t.count, with its states' names on it, for people to look at. Returns
 * NULL for any other value. */
static kl_value *with_state_names(call *in, const char *text, kl_value *field)
{
    kl_job *job = &in->job;
    const kl_value *result = job->status == KL_OK && field_name(text) ? root_of(in, text) : NULL;
    if (!result || !kl_is_result(result, KL_TRANSITIONS_RESULT) || kl_is_scalar(field) ||
        field == kl_get(result, "states"))
        return NULL;
    kl_grid grid;
    kl_grid_of(job, result, &grid);
    kl_value *named = first_rows(job, field, kl_rows(field));
    if (named) named->row_names = kl_texts_retain(grid.row_names);
    if (named && named->ndim == 2) named->column_names = kl_texts_retain(grid.names);
    kl_grid_free(&grid);
    return hold(in, named);
}

static const option show_options[] = {
    {"limit", OPTION_INTEGER, .help = "Show the first so many rows, and all of them.", .min = 1}, {0}};

static void run_show(call *in)
{
    enum { HEAD_AND_TAIL = 20 };
    kl_job *job = &in->job;
    outcome *made = &in->made;
    kl_value *value = value_argument(in, 0);
    int64_t limit = integer_option(in, "limit");
    if (!value) return;
    made->max_rows = limit ? limit : value->kind == KL_RESULT ? 0 : HEAD_AND_TAIL;
    if (value->kind == KL_RESULT) {
        made->shown = kl_retain(value);
        made->report = kl_retain(value);
        return;
    }
    kl_value *named =
        in->session->format == FORMAT_TABLE ? with_state_names(in, in->arguments[0]->text, value) : NULL;
    if (named) value = named;
    made->shown =
        value->kind == KL_SEQUENCES ? kl_spelled_sequences(job, value, limit) : head_of(job, value, limit);
    made->report = description_of(job, value);
    if (job->status == KL_OK && in->session->format == FORMAT_JSON)
        add_values(job, made->report, made->shown);
}

static const option plot_options[] = {
    {"kind", OPTION_TEXT,
     .help = "A sweep's curve; for k-means, centroids or sizes; for other fits, scatter, sizes or hdbscan's "
             "tree; for k-mers, spectrum or counts; for data, scatter or heatmap.",
     .choices = (const char *const[]){"silhouette", "inertia", "calinski_harabasz", "davies_bouldin", "gap",
                                      "centroids", "sizes", "tree", "spectrum", "counts", "scatter",
                                      "heatmap", NULL}},
    {"x", OPTION_COLUMNS, .help = "The column to draw across, by name or position."},
    {"y", OPTION_COLUMNS,
     .help = "The column to draw upward. Without x=, it is drawn against the rows' numbers."},
    {"by", OPTION_VALUE,
     .help = "For an array or a table, labels or one of its columns, to colour its rows by."},
    {"log", OPTION_FLAG, "no", .help = "Use a logarithmic scale."},
    {"out", OPTION_FILE, .help = "Write the plot to this .svg file."},
    {0}};

static int64_t width_of(const kl_value *data)
{
    return data->kind == KL_TABLE ? data->field_count : kl_columns(data);
}

/* Returns the one column that option x= or y= names, as an array or a table of its own. */
static kl_value *axis_column(call *in, kl_value *data, const char *axis)
{
    kl_job *job = &in->job;
    const option_value *named = option_of(in, axis);
    kl_value *column = NULL;
    if (job->status != KL_OK ||
        kl_select(job, data, (kl_select_options){.columns = {named->texts, named->count}}, &column) != KL_OK)
        return NULL;
    bool is_table = hold(in, column) && column->kind == KL_TABLE;
    if (job->status != KL_OK) return NULL;
    if (width_of(column) != 1) kl_fail(job, KL_INVALID, "%s=%s must name one column", axis, named->text);
    else if (kl_is_text(is_table ? column->fields->value : column))
        kl_fail(job, KL_INVALID,
                "%s=%s is text, and an axis needs numbers. Colour by it with by=, or if it holds dates, "
                "derive a column with date()",
                axis, named->text);
    return job->status == KL_OK ? column : NULL;
}

/* Returns the columns that x= and y= name, side by side. */
static kl_value *axes_of(call *in, kl_value *data)
{
    kl_job *job = &in->job;
    if (!option_of(in, "y")->given) kl_fail(job, KL_INVALID, "x= needs y=, the column to draw against it");
    kl_value *y = axis_column(in, data, "y");
    if (!option_of(in, "x")->given) return y;
    kl_value *x = axis_column(in, data, "x"), *pair = NULL;
    if (job->status != KL_OK) return NULL;
    const char *const both[] = {option_of(in, "x")->texts[0], option_of(in, "y")->texts[0]};
    if (x && kl_select(job, data, (kl_select_options){.columns = {both, 2}}, &pair) == KL_OK &&
        width_of(pair) != 2)
        kl_fail(job, KL_INVALID, "x= and y= are the same column. Name two");
    return hold(in, pair);
}

static void run_plot(call *in)
{
    kl_job *job = &in->job;
    const char *name = in->argument_count ? in->arguments[0]->text : "ans",
               *path = option_of(in, "out")->text;
    bool of_timing = strcmp(name, "timing") == 0 && !kl_look_up(&in->session->workspace, name);
    kl_value *value = of_timing ? hold(in, last_timing(in)) : named_value(in, name);
    if (path && !kl_has_extension(path, ".svg"))
        kl_fail(job, KL_INVALID, "plots are written as SVG, so out=%s must end in .svg", path);
    kl_value *by = column_option(in, "by", value);
    const bool has_axes = option_of(in, "x")->given || option_of(in, "y")->given;
    const char *kind = option_of(in, "kind")->text;
    kl_value *named = with_state_names(in, name, value);
    if (named) value = named;
    if (named && !kind && !by && !has_axes) kind = "heatmap";
    if (has_axes && value && kl_is_partition(value)) {
        by = by ? by : kl_get(value, "labels");
        value = kl_get(value, "rows");
    }
    if (has_axes) value = axes_of(in, value);
    if (job->status != KL_OK) return;
    kl_small_string subject = value->kind == KL_RESULT ? subject_of_result(in->session, value)
                              : option_of(in, "by")->given
                                  ? formatted("%s by %s", name, option_of(in, "by")->text)
                                  : formatted("%s", name);
    if (in->session->arguments.count > 0) subject = (kl_small_string){""}; /* kl_run made their names up */
    in->made.figure = figure_of(job, value,
                                (figure_options){.kind = kind,
                                                 .log = integer_option(in, "log"),
                                                 .by = by,
                                                 .name = option_of(in, "y")->given ? NULL : field_name(name),
                                                 .subject = subject.text,
                                                 .is_pair = option_of(in, "x")->given});
    if (!in->made.figure || !path) return;

    kl_output output;
    if (kl_output_open(job, path, integer_option(in, "overwrite"), &output) == KL_OK)
        write_svg(output.file, in->made.figure);
    kl_output_close(job, &output);
    in->made.report = file_report(job, path);
}

static const option report_options[] = {
    {"out", OPTION_FILE, .help = "The .html file to write."},
    {"title", OPTION_TEXT, "kloupe report", .help = "The page's heading."},
    {0}};

static void run_report(call *in)
{
    kl_job *job = &in->job;
    const char *path = option_of(in, "out")->text;
    if (!path) kl_fail(job, KL_INVALID, "report needs a file to write, as in: report out=report.html");
    else if (!kl_has_extension(path, ".html .htm"))
        kl_fail(job, KL_INVALID, "a report is HTML, so out=%s must end in .html", path);
    if (in->session->journal.is_off && !in->session->journal.first)
        kl_fail(job, KL_INVALID,
                "no command has been kept for a report. Before those that it should hold: set journal=yes");
    if (job->status != KL_OK) return;
    kl_output output;
    if (kl_output_open(job, path, integer_option(in, "overwrite"), &output) == KL_OK)
        write_report(output.file, &in->session->journal, option_of(in, "title")->text);
    if (kl_output_close(job, &output) == KL_OK) in->made.report = file_report(job, path);
}

static void run_list(call *in)
{
    kl_job *job = &in->job;
    const kl_workspace *workspace = &in->session->workspace;
    const char **texts = kl_arena_alloc(&in->arena, 5 * (int64_t)workspace->count, sizeof *texts);
    int64_t *bytes = kl_arena_alloc(&in->arena, workspace->count, sizeof *bytes), count = 0;
    if (!bytes) return;
    bool has_sparse = false;
    const char **names = texts, **kinds = names + workspace->count, **types = kinds + workspace->count,
               **places = types + workspace->count, **storages = places + workspace->count;
    kl_value *shapes = kl_container(job, KL_LIST),
             *report = in->made.report = kl_result(job, KL_PLAIN_RESULT);
    for (const kl_binding *binding = workspace->bindings;
         binding && binding < workspace->bindings + workspace->count; binding++) {
        const kl_value *value = binding->value;
        if (!value) continue;
        kl_value *described = value->kind == KL_RESULT ? NULL : description_of(job, value);
        kl_add_field(job, shapes, "",
                     described && job->status == KL_OK ? kl_retain(kl_get(described, "shape"))
                                                       : kl_vector(job, KL_INT64, 0),
                     0);
        kl_release(described);
        names[count] = binding->name;
        kinds[count] = kl_kind_name(value);
        types[count] = type_name_of(value);
        places[count] = kl_is_on_gpu(value)                                               ? "gpu"
                        : kl_is_lazy(value) && !value->lazy->held && !kl_sparse_of(value) ? "file"
                                                                                          : "host";
        storages[count] = kl_sparse_of(value) ? "sparse" : "dense";
        has_sparse |= kl_sparse_of(value) != NULL;
        bytes[count++] = kl_footprint(value);
    }
    kl_add_field(job, report, "names", kl_text_vector(job, names, count), KL_COLUMN);
    kl_add_field(job, report, "kind", kl_text_vector(job, kinds, count), KL_COLUMN);
    kl_add_field(job, report, "shape", shapes, KL_COLUMN);
    kl_add_field(job, report, "dtype", kl_text_vector(job, types, count), KL_COLUMN);
    kl_add_field(job, report, "bytes", kl_vector_from(job, KL_INT64, count, bytes), KL_COLUMN);
    kl_add_field(job, report, "where", kl_text_vector(job, places, count), KL_COLUMN);
    kl_add_field(job, report, "storage", kl_text_vector(job, storages, count), has_sparse ? KL_COLUMN : 0);
    in->made.max_rows = count;
}

const command looking_commands[] = {
    {"show", "VALUE", "Print a value",
     "As a table it shows the first and last rows; CSV and JSON have them all. In JSON a table's numbers "
     "are its values, and its text columns are under text.",
     "show s.centroids", ALWAYS_PRINTS | BY_BLOCKS | ROOT_ONLY, run_show, .options = {show_options},
     .synonyms = "head tail print disp cat view"},
    {"plot", "[VALUE]", "Draw a value",
     "An array or a table is a scatter of up to 4,096 of its rows: on the columns x= and y=, or else on "
     "the first two principal components if it has more than two. Axes in like units share a scale. The 20 "
     "largest groups of by= have a colour each, and the rest are grey. A k-means fit is its clusters' "
     "sizes over a heat map of its centroids, and any other fit a scatter of its rows, with noise in grey. "
     "Neighbours are a histogram of the distance to the last. Silhouettes are a knife for each cluster. "
     "Counts, histograms, predictions and timings are bars, k-mers are their spectrum, and a sweep or markov "
     "is a curve. Transitions, similarities, "
     "crosstabs and profiles are heat maps; where one shade stands for several cells, no numbers are "
     "printed and a note says how many. Without VALUE it draws ans; plot timing draws the last breakdown.",
     "plot s kind=inertia", ALWAYS_PRINTS | BY_BLOCKS | ROOT_ONLY, run_plot,
     .options = {plot_options, overwrite_options}, .synonyms = "draw scatter"},
    {"report", "", "Write the session as one HTML page",
     "The page has each command that succeeded, with its table, notes, plot and time, and needs no other "
     "file. It holds data: the first and last three rows of each table that was made, and whatever show "
     "and plot showed. A result of over 262,144 numbers appears only through show or plot. Past 32 MiB, or "
     "about 150 plots, the earliest commands are left out, and the page says so.",
     "report out=analysis.html title=Segments", ROOT_ONLY, run_report,
     .options = {report_options, overwrite_options}, .synonyms = "html export publish"},
    {"list", "", "List the values",
     "A table's shape and dtype are those of its numeric columns. A value whose place is gpu has a copy "
     "there, and is not uploaded again. One whose place is file is read by blocks.",
     "list", .run = run_list, .synonyms = "ls who whos"},
    {0}};
