#include "app/commands/commands.h"
#include "engine/data/columns.h"
#include "engine/data/derive.h"
#include "engine/data/select.h"
#include "engine/data/steps.h"

static const option describe_options[] = {
    {"by", OPTION_VALUE, .help = "Labels, or one of X's columns: describe each group of rows by itself."},
    {0}};

static void run_describe(call *in)
{
    kl_value *value = value_argument(in, 0), *by = groups_option(in, "by", value);
    in->made.max_rows = 200;
    if (kl_describe(&in->job, value, by, &in->made.value) != KL_OK) return;

    /* A vector is its own column 0. One that was taken from a table or a result has a better name. */
    const char *name = field_name(in->arguments[0]->text);
    kl_value *column = kl_get(in->made.value, "column");
    if (!name || column->symbols || !kl_has_elements(value) || kl_columns(value) != 1) return;
    column->symbols = kl_texts_new(&in->job);
    kl_texts_add(&in->job, column->symbols, name, (int64_t)strlen(name));
}

static const option scale_options[] = {
    {"method", OPTION_CHOICE, "zscore",
     "Columns to mean 0 and deviation 1 (with n - 1), columns to 0..1, rows to length 1, or rows to sum 1.",
     .choices = (const char *const[]){"zscore", "minmax", "unit", "total", NULL}},
    {0}};

static void run_scale(call *in)
{
    kl_value *made = NULL;
    kl_scale(&in->job, value_argument(in, 0), (kl_scaling)integer_option(in, "method"), &made);
    made_data(in, made);
}

static void run_transpose(call *in)
{
    kl_value *value = value_argument(in, 0), *made = NULL;
    if (kl_transpose(&in->job, value, &made) == KL_OK && value->steps)
        kl_remember_unrepeatable(&in->job, made, value, "transpose");
    made_data(in, made);
}

static const option pca_options[] = {{"dims", OPTION_INTEGER, "2", "How many components.", .min = 1}, {0}};

static void run_pca(call *in)
{
    kl_value *made = NULL;
    kl_pca(&in->job, value_argument(in, 0), integer_option(in, "dims"), &made);
    made_data(in, made);
    if (made) kl_add_field(&in->job, in->made.report, "explained", kl_retain(kl_get(made, "explained")), 0);
}

/* An expression that is not in quotes comes as several words. */
static void run_calc(call *in)
{
    size_t length = 0;
    for (int i = 0; i < in->argument_count; i++) length += strlen(in->arguments[i]->text) + 1;
    char *expression = kl_arena_alloc(&in->arena, (int64_t)length, 1), *end = expression;
    for (int i = 0; expression && i < in->argument_count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), in->arguments[i]->text);
    kl_value *made = NULL;
    if (expression) kl_calc_and_remember(&in->job, expression, scope_of(in), &made);
    made_data(in, made);
}

static void run_table(call *in)
{
    kl_named_value *parts = kl_arena_alloc(&in->arena, in->argument_count, sizeof *parts);
    for (int i = 0; i < in->argument_count && in->job.status == KL_OK; i++) {
        const word *given = in->arguments[i];
        const char *text = given->text, *sign = text, *field = field_name(text);
        while (*sign && (*sign != '=' || given->origin[sign - text] != TYPED)) sign++;
        char *name = *sign ? copied(in, text, (size_t)(sign - text)) : NULL;
        parts[i] = (kl_named_value){name    ? name
                                    : field ? field
                                            : text,
                                    named_value(in, *sign ? sign + 1 : text)};
        const kl_value *value = parts[i].value;
        if (name && value && value->kind == KL_TABLE && value->field_count == 1)
            parts[i].value = value->fields->value;
    }
    kl_value *made = NULL;
    kl_join(&in->job, parts, in->argument_count, &made);
    made_data(in, made);
}

enum { SHAPES = MAKES_VALUE | IS_TIMED | COMPUTES | SCALES_OUT };

const command shaping_commands[] = {
    {"describe", "X", "Summarise each column",
     "Fields: column, count, missing, min, max, mean and std (with n - 1); with by=, also group.",
     "describe x", SHAPES, run_describe, .options = {describe_options},
     .synonyms = "summary info stats mean std min max"},
    {"select", "X", "Choose rows and columns",
     "Row names go with their rows. A missing entry meets no where=, and a row whose if= is missing is not "
     "selected. A result serves as its main table.",
     "part = select x rows=0..99 columns=0,1", SHAPES, run_select, .options = {select_options, seed_options},
     .synonyms = "filter subset query"},
    {"scale", "X", "Put columns on one scale",
     "A constant column becomes 0, and so does a row of zeros; any other row that sums to 0 becomes missing "
     "under total. Missing cells are skipped, and stay missing. A table keeps its text columns.",
     "z = scale x", SHAPES, run_scale, .options = {scale_options}, .synonyms = "normalize normalise zscore"},
    {"transpose", "X", "Swap rows and columns", "A table gives its numeric columns, as rows.",
     "turned = transpose part", SHAPES, .run = run_transpose},
    {"pca", "X", "Project rows on their principal components",
     "It centres the columns, and does not scale them. A row with a missing cell stays missing. The result "
     "has two fields of its own: explained, each component's share of the variance, and loadings, a row for "
     "each component. Save those by name, or with save all.",
     "flat = pca x dims=2", SHAPES, run_pca, .options = {pca_options}},
    {"calc", "EXPRESSION...", "Work out an expression over arrays",
     "Arrays broadcast as in NumPy, but vectors of one length pair up however they lie. The result is "
     "float32 if "
     "every array in it is, and otherwise float64. See help expressions.",
     "y = calc \"log1p(abs(x) / rowsum(abs(x)))\"", SHAPES, .run = run_calc, .synonyms = "eval compute let"},
    {"table", "VALUE...", "Join columns into a table",
     "Each is a table, an array, or NAME=VECTOR. Their lengths, and any row names, must be the same.",
     "joined = table flat z", MAKES_VALUE | IS_TIMED | TAKES_ANY_WORDS, .run = run_table,
     .synonyms = "join cbind"},
    {0}};
