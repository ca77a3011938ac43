#include "app/commands/commands.h"
#include "engine/core/operand.h"
#include "engine/similarity/term_counts.h"

enum { OF_VALUES, OF_TERMS };

static const option count_options[] = {
    {"of", OPTION_CHOICE, "values", "With terms, X is documents, and the terms in them are counted.",
     .choices = (const char *const[]){"values", "terms", NULL}},
    {"range", OPTION_RANGE, .help = "List every value in it, zeros too. The others are counted as outside."},
    {"top", OPTION_INTEGER, .help = "List only so many, the most frequent first.", .min = 1},
    {"strategy", OPTION_CHOICE, "auto",
     "How threads share the work. All give the same counts; see help strategies.",
     .choices =
         (const char *const[]){"auto", "per-value-naive", "per-value", "per-tile-naive", "per-tile", NULL}},
    {0}};

/* Adds a note when several columns of a table are counted together, since they seldom measure the same
 * thing. */
static void note_pooling(call *in, const kl_value *value)
{
    if (in->job.status != KL_OK || value->kind != KL_TABLE || kl_numeric_columns(value) < 2) return;
    const kl_field *first = value->fields;
    while (first->value->symbols) first++;
    const char *quote = (size_t)name_length(first->name) == strlen(first->name) ? "" : "\"";
    kl_note(&in->job, "the %s numeric columns are counted together. For one alone, name it: %s %s.%s%s%s",
            kl_format_count(kl_numeric_columns(value)).text, in->command->name, in->arguments[0]->text, quote,
            first->name, quote);
}

static void count_terms(call *in)
{
    static const char *const for_values[] = {"range", "strategy", "block"};
    for (int i = 0; i < KL_LENGTH(for_values); i++)
        if (option_of(in, for_values[i])->given)
            kl_fail(&in->job, KL_INVALID, "%s= does not apply to of=terms. Leave it out", for_values[i]);
    kl_count_terms(&in->job, value_argument(in, 0), integer_option(in, "top"), &in->made.value);
}

static void count_values(call *in)
{
    in->job.needs_gpu |= option_of(in, "strategy")->given;
    kl_count_options options = {option_of(in, "range")->range, integer_option(in, "top"),
                                (kl_strategy)integer_option(in, "strategy"), block_threads(in)};
    kl_value *value = value_argument(in, 0);
    bool may_mean_terms = value && kl_documents(value) && !option_of(in, "of")->given;
    if (may_mean_terms && value->field_count > 1 && kl_numeric_columns(value) == 0)
        kl_fail(&in->job, KL_INVALID,
                "%s is documents. To count their terms, add of=terms; or name one column after a dot",
                in->arguments[0]->text);
    if (kl_count(&in->job, value, options, &in->made.value) == KL_OK && may_mean_terms)
        kl_note(&in->job, "whole cells are counted. To count the documents' terms, add of=terms");
    note_pooling(in, value);
}

static void run_count(call *in)
{
    if (integer_option(in, "of") == OF_TERMS) count_terms(in);
    else count_values(in);
    in->made.max_rows = integer_option(in, "top");
}

static const option histogram_options[] = {
    {"bins", OPTION_INTEGER, "20", "How many, all of one width.", .min = 1},
    {"range", OPTION_INTERVAL,
     .help = "From the first edge to the last. Without it, the finite values' own."},
    {0}};

static void run_histogram(call *in)
{
    const option_value *range = option_of(in, "range");
    kl_histogram_options options = {integer_option(in, "bins"), range->given, range->number, range->last};
    kl_value *value = value_argument(in, 0);
    kl_histogram(&in->job, value, options, &in->made.value);
    note_pooling(in, value);
}

enum { COUNTS = MAKES_VALUE | IS_TIMED | COMPUTES | SCALES_OUT };

const command counting_commands[] = {
    {"count", "X", "Count how often each value occurs",
     "X holds any 64-bit integers, whole floats or text. Values are listed in rising order. Fields: value, "
     "count, total, distinct, outside, missing.",
     "count m range=0..1023", COUNTS, run_count, .options = {count_options, block_options},
     .synonyms = "unique bincount tabulate value_counts"},
    {"histogram", "X", "Count values in equal intervals",
     "Bins are as in numpy.histogram on float64: each holds its lower edge, and the last holds both. Fields: "
     "edges, count, total, below, above, missing.",
     "histogram a bins=50", COUNTS, run_histogram, .options = {histogram_options}},
    {0}};
