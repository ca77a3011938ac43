#include <stdlib.h>

#include "app/commands/commands.h"
#include "engine/data/arithmetic.h"
#include "engine/data/generate.h"
#include "engine/data/steps.h"

static uint64_t seed_of(const call *in)
{
    return (uint64_t)integer_option(in, "seed");
}

static void generate_integers(call *in, kl_integers_options options)
{
    double bytes = 4;
    for (int i = 0; i < options.ndim; i++) bytes *= (double)options.shape[i];
    expect_bytes(in, bytes);
    kl_value *value = NULL;
    kl_generate_integers(&in->job, options, &value);
    made_data(in, value);
}

static const option moves_options[] = {
    {"n", OPTION_INTEGER, "100000", "How many.", .min = 1},
    {"states", OPTION_INTEGER, "3", "They run from 0 to one less than this.", .min = 1, .max = INT32_MAX},
    {"order", OPTION_INTEGER, "0", "How many of the moves before it a move depends on.", .max = 32},
    {0}};

static void generate_player(call *in)
{
    const kl_player_options options = {integer_option(in, "n"), (int32_t)integer_option(in, "states"),
                                       (int)integer_option(in, "order"), seed_of(in)};
    kl_value *value = NULL;
    kl_generate_player(&in->job, options, &value);
    made_data(in, value);
}

static void run_moves(call *in)
{
    if (integer_option(in, "order") > 0) generate_player(in);
    else
        generate_integers(in, (kl_integers_options){1, &option_of(in, "n")->integer, 0,
                                                    (int32_t)integer_option(in, "states") - 1, KL_UNIFORM,
                                                    seed_of(in)});
}

static const option integers_options[] = {
    {"shape", OPTION_SHAPE, "8192x8192", "The array's sides.", .min = 1},
    {"range", OPTION_RANGE, "0..1023", .help = "The values, both ends included."},
    {"distribution", OPTION_CHOICE, "uniform",
     "Zipf's commonest value, and the constant, is the range's first.",
     .choices = (const char *const[]){"uniform", "zipf", "constant", NULL}},
    {0}};

static void run_integers(call *in)
{
    const option_value *shape = option_of(in, "shape");
    kl_range range = option_of(in, "range")->range;
    if (range.low < INT32_MIN || range.high > INT32_MAX)
        kl_fail(&in->job, KL_INVALID, "range=%s does not fit int32, which runs from %d to %d",
                option_of(in, "range")->text, INT32_MIN, INT32_MAX);
    generate_integers(
        in, (kl_integers_options){(int)shape->count, shape->list, (int32_t)range.low, (int32_t)range.high,
                                  (kl_distribution)integer_option(in, "distribution"), seed_of(in)});
}

static const option floats_options[] = {{"n", OPTION_INTEGER, "1e6", "How many.", .min = 1}, {0}};

static void run_floats(call *in)
{
    kl_value *value = NULL;
    expect_bytes(in, 4 * (double)integer_option(in, "n"));
    kl_generate_floats(&in->job, integer_option(in, "n"), seed_of(in), &value);
    made_data(in, value);
}

static const option blobs_options[] = {
    {"n", OPTION_INTEGER, "10000", "Rows.", .min = 1},
    {"d", OPTION_INTEGER, "2", "Columns.", .min = 1},
    {"k", OPTION_INTEGER, "5", "Clusters.", .min = 1},
    {"spread", OPTION_NUMBER, "1",
     .help = "Each cluster's standard deviation. Centres are at least 12 apart."},
    {0}};

static void run_blobs(call *in)
{
    kl_blobs_options options = {integer_option(in, "n"), integer_option(in, "d"), integer_option(in, "k"),
                                option_of(in, "spread")->number, seed_of(in)};
    kl_value *value = NULL;
    expect_bytes(in, 4 * (double)options.rows * (double)options.columns);
    kl_generate_blobs(&in->job, options, &value);
    made_data(in, value);
}

/* As in Python, 2 is an integer and 2.0 is not. So is 1e6, as everywhere in kloupe. */
static kl_value *number_or_value(call *in, const char *text)
{
    char *end;
    kl_int128 whole;
    double real = strtod(text, &end);
    if (name_length(text) > 0 || end == text || *end) return named_value(in, text);
    if (strchr(text, '.') || !parse_integer(text, end, &whole)) return hold(in, kl_real(&in->job, real));
    kl_value *number = hold(in, kl_integer(&in->job, (int64_t)whole));
    if (number && whole > INT64_MAX) number->dtype = KL_UINT64;
    return number;
}

static void run_arithmetic(call *in)
{
    kl_operation operation = KL_ADD;
    while (strcmp(kl_operation_name(operation), in->command->name) != 0) operation++;
    kl_value *a = value_argument(in, 0), *b = number_or_value(in, in->arguments[1]->text), *value = NULL;
    if (kl_arithmetic(&in->job, operation, a, b, block_threads(in), &value) == KL_OK)
        kl_remember_unrepeatable(&in->job, value, a->steps ? a : b, in->command->name);
    made_data(in, value);
}

static const char arithmetic_details[] =
    "B is an array of A's shape, or a number. The result has the type that NumPy would give it, but "
    "integer overflow is an error.";

enum { GENERATES = MAKES_VALUE | IS_TIMED, OPERATES = MAKES_VALUE | IS_TIMED | COMPUTES | SCALES_OUT };

const command data_commands[] = {
    {"generate blobs", "", "Make well-separated Gaussian clusters",
     "The rows are float32, and each joins a cluster at random.", "x = generate blobs n=1e5 d=8 k=6",
     GENERATES, run_blobs, .options = {blobs_options, seed_options}},
    {"generate integers", "", "Make a matrix of random int32",
     "With distribution=zipf, the i-th value's chance is proportional to 1/i.",
     "m = generate integers shape=1024x1024 distribution=zipf", GENERATES, run_integers,
     .options = {integers_options, seed_options}},
    {"generate moves", "", "Make a sequence of random states",
     "They are int32, independent and uniform. With order=, they are a player's: so many moves in a row have "
     "a favourite next move, which is taken half the time in place of a random one.",
     "moves = generate moves n=1e5 states=3", GENERATES, run_moves, .options = {moves_options, seed_options}},
    {"generate floats", "", "Make a vector of random float32",
     "They are uniform from 0 up to, but not including, 1.", "a = generate floats n=1e6", GENERATES,
     run_floats, .options = {floats_options, seed_options}},
    {"add", "A B", "Add, element by element", arithmetic_details, "c = add a a", OPERATES, run_arithmetic,
     .options = {block_options}},
    {"subtract", "A B", "Subtract, element by element", arithmetic_details, "c = subtract a 0.5", OPERATES,
     run_arithmetic, .options = {block_options}},
    {"multiply", "A B", "Multiply, element by element", arithmetic_details, "c = multiply a 2", OPERATES,
     run_arithmetic, .options = {block_options}},
    {"divide", "A B", "Divide, element by element", arithmetic_details, "c = divide a 4", OPERATES,
     run_arithmetic, .options = {block_options}},
    {0}};
