#include "app/commands/commands.h"
#include "app/render/text.h"
#include "engine/core/operand.h"
#include "engine/sequence/log_columns.h"
#include "engine/sequence/sequence.h"

enum { MAX_WINDOW = 63 };

static const option log_options[] = {
    {"by", OPTION_VALUE,
     .help = "For an event log, each event's id: a vector, or another column of X's table. Each id is its "
             "own sequence."},
    {"time", OPTION_VALUE,
     .help = "Likewise, numbers or dates, to the nanosecond, that put the events in order. Ties keep the "
             "rows' order."},
    {0}};

/* Returns a column's name as it is typed, with its option. */
static kl_small_string column_as_option(const char *name, const char *column)
{
    const char *quote = (size_t)name_length(column) == strlen(column) ? "" : "\"";
    return formatted("%s=%s%s%s", name, quote, column, quote);
}

static void note_unsplit_log(call *in, const kl_value *table, const char *states)
{
    const char *ids = kl_id_column(&in->job, table, states),
               *times = option_of(in, "time")->given ? NULL : kl_time_column(table, states);
    if (!ids) return;
    kl_note(&in->job,
            "%s looks like an id, but all the rows are taken as one sequence. To give each id its own, add "
            "%s%s%s",
            ids, column_as_option("by", ids).text, times ? " " : "",
            times ? column_as_option("time", times).text : "");
}

static void note_wide_table(call *in, const kl_value *table, const char *name)
{
    const bool is_text = kl_numeric_columns(table) == 0;
    if (is_text)
        kl_note(&in->job,
                "each row is taken as a sequence of %d states. For a log with an event in each row, name the "
                "column of states after a dot, and give by=",
                table->field_count);
    const kl_field *first = table->fields;
    if (kl_is_named_like_id(first->name) && is_text == kl_is_text(first->value))
        kl_note(
            &in->job,
            "%s looks like an id, but its cells are taken as states. To leave it out, first: select %s %s",
            first->name, name, column_as_option("without", first->name).text);
}

/* Returns by= and time=, and notes what suggests that they were forgotten. */
static kl_log_keys log_keys_of(call *in, const kl_value *states)
{
    const char *text = in->arguments[0]->text;
    const kl_value *table = root_of(in, text);
    const kl_log_keys keys = {column_option(in, "by", table), column_option(in, "time", table)};
    if (in->job.status != KL_OK || keys.ids || table->kind != KL_TABLE) return keys;
    if (field_name(text)) note_unsplit_log(in, table, field_name(text));
    else if (!keys.times && states->field_count > 1 && !kl_documents(states))
        note_wide_table(in, states, text);
    return keys;
}

static const option transitions_options[] = {
    {"range", OPTION_RANGE, .help = "The states. Without it, those that occur."},
    {"order", OPTION_INTEGER, "1", "How many states in a row make a context, the oldest most significant.",
     .min = 1, .max = 4096},
    {"lag", OPTION_INTEGER, "1", "How much later than the context's last state the next one is.", .min = 1,
     .max = INT64_C(1) << 48},
    {0}};

static void run_transitions(call *in)
{
    kl_value *value = value_argument(in, 0);
    const kl_transitions_options options = {option_of(in, "range")->range, (int)integer_option(in, "order"),
                                            integer_option(in, "lag"), log_keys_of(in, value)};
    kl_transitions(&in->job, value, options, &in->made.value);
}

static const option markov_options[] = {{"order", OPTION_LIST, "0..3",
                                         "The orders to score. Order 0 is independent draws.",
                                         .max = MAX_WINDOW - 1},
                                        {0}};

static void run_markov(call *in)
{
    const option_value *listed = option_of(in, "order");
    bool is_listed[MAX_WINDOW] = {0};
    for (int64_t i = 0; i < listed->count; i++) is_listed[listed->list[i]] = true;
    int64_t orders[MAX_WINDOW], count = 0;
    for (int order = 0; order < MAX_WINDOW; order++)
        if (is_listed[order]) orders[count++] = order;
    kl_value *value = value_argument(in, 0);
    kl_markov(&in->job, value, (kl_markov_options){orders, count, log_keys_of(in, value)}, &in->made.value);
}

static const option predict_options[] = {
    {"after", OPTION_STATES,
     .help = "The states so far, the oldest first. Only as many as the order matter."},
    {0}};

static void run_predict(call *in)
{
    const option_value *after = option_of(in, "after");
    kl_predict(&in->job, value_argument(in, 0), after->texts, after->count, &in->made.value);
}

static const option kmers_options[] = {
    {"k", OPTION_INTEGER, .help = "Their length: up to 31 for DNA, 14 for proteins, or what fits 64 bits.",
     .min = 1, .max = MAX_WINDOW},
    {"canonical", OPTION_FLAG, "no",
     .help = "Count a k-mer together with its reverse complement, under the lesser."},
    {"top", OPTION_INTEGER, .help = "List only so many, the most frequent first.", .min = 1},
    {0}};

static void run_kmers(call *in)
{
    kl_value *value = value_argument(in, 0);
    need_option(in, "k");
    const kl_kmers_options options = {(int)integer_option(in, "k"), integer_option(in, "canonical"),
                                      integer_option(in, "top"), log_keys_of(in, value)};
    kl_kmers(&in->job, value, options, &in->made.value);
    in->made.max_rows = options.top;
}

enum { COUNTS = MAKES_VALUE | IS_TIMED | COMPUTES | BY_BLOCKS };

const command sequence_commands[] = {
    {"transitions", "X", "Count which state follows which",
     "A vector is one sequence. Each row of a matrix or of a table of text is its own, and so is each FASTA "
     "record, each line under format=sequences, and each id of by=. "
     "No pair spans two sequences, or holds a missing or out-of-range value. An event with no id or time is "
     "left out. Fields: states, count and probability (a row a context, a column a next state), total, "
     "order, lag; "
     "and with order 1, stationary, each state's share of the long run, unless a note says why there is no "
     "single one.",
     "t = transitions moves", COUNTS | SHARES_ROWS, run_transitions,
     .options = {transitions_options, log_options}, .synonyms = "stationary bigrams"},
    {"markov", "X", "Find how much memory a sequence has",
     "It fits a Markov chain of each order to sequences as transitions takes them. All are scored on the "
     "same positions: those with a whole context of the highest order. "
     "With s states, order m has s^m (s - 1) parameters, and bic is parameters ln(total) - 2 log_likelihood. "
     "The least wins. Fields: the lists order, log_likelihood, parameters and bic; best_order; total.",
     "markov moves order=0..4", COUNTS, run_markov, .options = {markov_options, log_options},
     .synonyms = "order bic"},
    {"predict", "TRANSITIONS", "Say which state comes next",
     "It lists every state, the likeliest first and ties by state. A context that was never followed by "
     "anything is an error. Fields: the lists state and probability; after; and total, how often the context "
     "was seen.",
     "predict t after=2", MAKES_VALUE, run_predict, .options = {predict_options}, .synonyms = "next"},
    {"kmers", "X", "Count the words of k symbols in sequences",
     "No k-mer spans two sequences or holds a missing symbol. Symbols that are not single letters are joined "
     "by spaces. K-mers that outgrow memory are counted in several passes, and then only top= keeps the "
     "result small. "
     "Fields: as for count, with missing the k-mers left out; k; canonical; and kept but not printed, "
     "spectrum, which is how many k-mers occur as often as multiplicity says.",
     "kmers moves k=3 top=5", COUNTS, run_kmers, .options = {kmers_options, log_options},
     .synonyms = "kmer ngrams kmc jellyfish"},
    {0}};
