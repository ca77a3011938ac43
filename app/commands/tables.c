#include "app/commands/commands.h"
#include "engine/data/derive.h"
#include "engine/data/encode.h"
#include "engine/data/sort.h"

/* The name ends at the first = outside quotes, or if the whole word is quoted, at the first of all. */
static kl_derivation derivation_of(call *in, const word *given)
{
    const char *text = given->text, *sign = text;
    while (*sign && (*sign != '=' || given->origin[sign - text] != TYPED)) sign++;
    if (!*sign) sign = text + strcspn(text, "=");
    size_t length = (size_t)(sign - text);
    while (length > 0 && text[length - 1] == ' ') length--;
    if (!*sign || length == 0 || !sign[1] || sign[1] == '=' || strchr("<>!", text[length - 1]))
        kl_fail(&in->job, KL_INVALID,
                "\"%s\" is not NAME=EXPRESSION. Put an expression with spaces in double quotes, as in: "
                "total=\"a + b\"",
                kl_excerpt(text, (int64_t)strlen(text)).text);
    const size_t quotes = length > 2 && text[0] == '`' && text[length - 1] == '`';
    return (kl_derivation){copied(in, text + quotes, length - 2 * quotes), *sign ? sign + 1 : sign};
}

static void run_derive(call *in)
{
    kl_value *table = value_argument(in, 0), *made = NULL;
    const int count = in->argument_count - 1;
    kl_derivation *columns = kl_arena_alloc(&in->arena, count, sizeof *columns);
    for (int i = 0; columns && i < count; i++) columns[i] = derivation_of(in, in->arguments[i + 1]);
    kl_derive(&in->job, table, columns, count, scope_of(in), &made);
    made_data(in, made);
}

static const option sort_options[] = {
    {"by", OPTION_COLUMNS, .help = "The columns to sort by, the first foremost. A - before one descends."},
    {0}};

static void run_sort(call *in)
{
    kl_value *made = NULL;
    kl_sort(&in->job, value_argument(in, 0), columns_option(in, "by"), &made);
    made_data(in, made);
}

static const option encode_options[] = {
    {"columns", OPTION_COLUMNS,
     .help = "Encode only these, however many levels they have. They may hold whole numbers."},
    {0}};

static void run_encode(call *in)
{
    kl_value *made = NULL;
    kl_encode_table(&in->job, value_argument(in, 0), columns_option(in, "columns"), &made);
    made_data(in, made);
}

enum { MAKES_TABLE = MAKES_VALUE | IS_TIMED | COMPUTES };

const command table_commands[] = {
    {"derive", "T NAME=EXPRESSION...", "Add or replace a table's columns",
     "Each expression sees the columns before it, and gives float64 or text. A name is one of T's columns "
     "first, and then a value. T may be a result, for its main table. To name a column device or threads, "
     "put "
     "the name in quotes. See help expressions.",
     "wider = derive joined radius=\"sqrt(pc1^2 + pc2^2)\" side=\"if(pc1 < 0, 'left', 'right')\"",
     MAKES_TABLE | TAKES_PAIRS, run_derive, .synonyms = "mutate transform with_columns"},
    {"sort", "T", "Put rows in order",
     "It is stable, text goes by its bytes, and missing cells go last. T may be an array, or a result for "
     "its "
     "main table. It runs on the CPU, whatever the device.",
     "sort wider by=side,-radius", MAKES_TABLE, run_sort, .options = {sort_options},
     .synonyms = "order arrange sort_values sortrows"},
    {"encode", "T", "Turn text columns into columns of 0 and 1",
     "In place of each comes a uint8 column COLUMN=LEVEL for each level, in byte order. A missing cell is "
     "all "
     "zeros. A column of over 50 levels stays text unless it is named. It runs on the CPU, whatever the "
     "device.",
     "encode wider", MAKES_TABLE, run_encode, .options = {encode_options},
     .synonyms = "onehot one_hot dummies get_dummies"},
    {0}};
