#include "engine/similarity/similarity.h"
#include "app/commands/commands.h"
#include "app/render/table.h"
#include "engine/data/tables.h"
#include "engine/similarity/document_matrix.h"
#include "formats/documents.h"

static const option ranking_options[] = {
    {"top", OPTION_INTEGER,
     .help = "Keep only each row's best so many matches, ties by index. Without B, a row is not its own.",
     .min = 1},
    {"above", OPTION_NUMBER,
     .help = "List only the pairs that score more than this. Without B, each pair comes once.", .min = -1},
    {"labels", OPTION_VALUE,
     .help = "One for each row of B. With top=, adds predicted: the matches' majority, ties to the nearest."},
    {0}};

static const char *const weights[] = {"tf", "tfidf", NULL};

static const option document_options[] = {
    {"query", OPTION_TEXT,
     .help = "Compare this one text with the documents. It is cut into terms as they were."},
    {"vectors", OPTION_VALUE, .help = "Word vectors. Without them, a term matches only itself."},
    {"threshold", OPTION_NUMBER, "0.45", "Two words count as alike if their cosine is above this.",
     .min = -1},
    {"exponent", OPTION_NUMBER, "1", .help = "Raise the words' cosine to this power."},
    {"weight", OPTION_CHOICE, "tf",
     "A term's count, or that times log2(N / df) over B, which is 0 for a term not in B.",
     .choices = weights},
    {"normalize", OPTION_FLAG, "yes", .help = "With no, give the raw sums."},
    {"denominator", OPTION_CHOICE, "norms",
     "With squared, divide words' dot products by their squared lengths, as programs that omit the roots do.",
     .choices = (const char *const[]){"norms", "squared", NULL}},
    {"explain", OPTION_LIST,
     .help = "I,J: list the 20 pairs of terms that add most to the score of A's row I and B's row J, as "
             "term_a, term_b, likeness and contribution."},
    {0}};

static void run_similarity(call *in)
{
    kl_job *job = &in->job;
    kl_value *a = value_argument(in, 0), *b = in->argument_count > 1 ? value_argument(in, 1) : NULL;
    const option_value *explain = option_of(in, "explain");
    if (a && !kl_documents(a) && first_given(in, document_options))
        kl_fail(
            job, KL_INVALID,
            "%s= is for documents, and %s is %s. Load text with format=documents, or give it to documents",
            first_given(in, document_options), in->arguments[0]->text, summary_of(a).text);
    if (explain->given && explain->count != 2)
        kl_fail(job, KL_INVALID, "explain= takes a row of A and a row of B, like explain=0,3");
    kl_similarity_options options = {integer_option(in, "top"),
                                     value_option(in, "labels"),
                                     option_of(in, "above")->given ? &option_of(in, "above")->number : NULL,
                                     option_of(in, "query")->text,
                                     value_option(in, "vectors"),
                                     {option_of(in, "threshold")->number, option_of(in, "exponent")->number,
                                      integer_option(in, "denominator")},
                                     .tfidf = integer_option(in, "weight"),
                                     .raw = !integer_option(in, "normalize"),
                                     .explained = explain->list};
    kl_similarity(job, a, b, options, &in->made.value);
}

static const option nearest_options[] = {{"top", OPTION_INTEGER, "10", "How many.", .min = 1}, {0}};

static void run_nearest(call *in)
{
    kl_nearest(&in->job, value_argument(in, 0), in->arguments[1]->text, integer_option(in, "top"),
               &in->made.value);
    in->made.max_rows = 200;
}

static void run_documents(call *in)
{
    kl_job *job = &in->job;
    kl_value *texts = value_argument(in, 0), *table = kl_container(job, KL_TABLE), *made = NULL;
    kl_documents_options options = documents_options_of(in);
    if (!table) return;
    table->row_names = kl_texts_retain(texts->row_names);
    if (texts->kind == KL_ARRAY && texts->symbols && kl_is_vector(texts))
        kl_add_column(job, table, "text", texts);
    else if (texts->kind != KL_TABLE)
        kl_fail(job, KL_INVALID, "documents takes a table or a vector of text, and %s is %s",
                in->arguments[0]->text, summary_of(texts).text);
    for (int j = 0; texts->kind == KL_TABLE && j < texts->field_count; j++)
        kl_add_column(job, table, texts->fields[j].name, texts->fields[j].value);
    if (!options.column && table->field_count == 1) options.column = table->fields->name;
    kl_documents_of_table(job, in->arguments[0]->text, options, kl_delivered(job, table), &made);
    made_data(in, made);
}

static const option terms_options[] = {
    {"weight", OPTION_CHOICE, "tf", "A term's count, or that times log2(N / df), as in similarity.",
     .choices = weights},
    {"min_count", OPTION_INTEGER, "1",
     "Leave out terms that occur fewer times than this in all the documents.", .min = 1},
    {0}};

static void run_terms(call *in)
{
    kl_document_matrix_options options = {integer_option(in, "weight"), integer_option(in, "min_count")};
    kl_value *made = NULL;
    kl_document_matrix(&in->job, value_argument(in, 0), options, &made);
    made_data(in, made);
}

const command similarity_commands[] = {
    {"similarity", "A [B]", "Score how alike documents, or rows of numbers, are",
     "For documents x and y, the raw sum is w(s, t) * x[s] * y[t] over every pair of their terms. w is 1 "
     "for the same term, and for others their vectors' cosine where that passes the threshold. The score "
     "is raw(x, y) over the root of raw(x, x) * raw(y, y), clipped to -1..1, and 0 for an empty document. "
     "A term takes the vector of its own spelling, else of the first word that folds to it. The pairs that "
     "pass are kept with B for the next query. For arrays the score is the cosine of rows, 0 for a zero "
     "row. Without B, B is A. Fields: shape; score, index and predicted, which are kept but not printed; "
     "with above=, pairs, and the lists row, column and score; and for documents vocabulary, coverage (its "
     "share with a vector), term_pairs, density (their share of all pairs with vectors) and clipped.",
     "similarity d vectors=v top=3", MAKES_VALUE | IS_TIMED | COMPUTES | SHARES_ROWS, run_similarity,
     .options = {ranking_options, document_options}},
    {"nearest", "V WORD", "List the words whose vectors are most like one word's",
     "Fields: the lists word and score, which is the cosine.", "nearest v doctor top=5",
     MAKES_VALUE | IS_TIMED | COMPUTES | SHARES_ROWS, run_nearest, .options = {nearest_options}},
    {"documents", "T", "Cut text that is already loaded into terms",
     "T is a vector of text, or a table, whose other columns stay beside the documents. The result is what "
     "load with column= would give.",
     "again = documents d.text stopwords=english", MAKES_VALUE | IS_TIMED, run_documents,
     .options = {documents_options}, .synonyms = "corpus tokenize"},
    {"terms", "D", "Turn documents into a matrix, to project or cluster them",
     "It has a row a document and a column a term, in byte order. Each row has length 1, or is all 0 if no "
     "term in it has weight. The matrix is float64, and sparse when that takes under a quarter of the "
     "room.",
     "bags = terms d weight=tfidf", MAKES_VALUE | IS_TIMED | COMPUTES, run_terms, .options = {terms_options},
     .synonyms = "tfidf vectorize vectorise"},
    {0}};
