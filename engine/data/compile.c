#include "engine/data/compile.h"

#include "engine/core/lazy.h"
#include "engine/data/dates.h"

typedef struct {
    kl_job *job;
    const char *text;
    kl_value *kept;
    kl_compiled *into;
    int depth; /* of the stack */
} compiler;

static void refuse(const compiler *in, const kl_node *node, const char *message)
{
    if (in->job->status != KL_OK) return;
    kl_fail(in->job, KL_INVALID, "%s", message);
    kl_point_to(in->job, in->text, node->place);
}

/* `change` is what the instruction adds to the stack's depth. */
static void emit(compiler *in, kl_opcode opcode, int operand, int change)
{
    kl_program *program = &in->into->program;
    in->depth += change;
    if (program->length == KL_MAX_INSTRUCTIONS || operand == KL_MAX_OPERANDS || in->depth > KL_MAX_STACK)
        kl_fail(in->job, KL_INVALID,
                "this expression is too long or too deep for one pass. Work it out in steps");
    if (in->job->status != KL_OK) return;
    program->instructions[program->length].opcode = (uint8_t)opcode;
    program->instructions[program->length++].operand = (uint8_t)operand;
}

/* Returns the operand's number, which is KL_MAX_OPERANDS if there is no room for it. */
static int operand_for(const compiler *in, kl_value *array, kl_broadcast broadcast, double constant)
{
    kl_program *program = &in->into->program;
    int i = 0;
    while (i < program->operand_count &&
           (in->into->arrays[i] != array || program->operands[i].broadcast != broadcast ||
            kl_bits_of(program->operands[i].constant) != kl_bits_of(constant)))
        i++;
    if (i < program->operand_count || i == KL_MAX_OPERANDS) return i;
    program->operands[program->operand_count++] =
        (kl_operand){NULL, constant, array ? array->dtype : KL_FLOAT64, broadcast};
    in->into->arrays[i] = array;
    return i;
}

static void emit_constant(compiler *in, double constant)
{
    emit(in, KL_OP_CONSTANT, operand_for(in, NULL, KL_FOR_ALL, constant), 1);
}

static kl_value *keep(const compiler *in, kl_value *array)
{
    kl_add_field(in->job, in->kept, "", array, 0);
    return in->job->status == KL_OK ? array : NULL;
}

/* An array that serves every block whole is brought into memory, and a single number becomes a constant. */
static void emit_load(compiler *in, kl_opcode opcode, kl_value *array, kl_broadcast broadcast)
{
    if (array->lazy && (broadcast == KL_FOR_ALL || broadcast == KL_BY_COLUMN))
        array = keep(in, kl_in_memory(in->job, array));
    if (!array) return;
    if (broadcast != KL_FOR_ALL) emit(in, opcode, operand_for(in, array, broadcast, 0), 1);
    else if (opcode == KL_OP_LOAD) emit_constant(in, kl_real_at(array, 0));
    else emit_constant(in, kl_integer_part(opcode, array->data, array->dtype, 0));
}

/* How a child's elements serve the whole expression's, given how its parent's do. */
static kl_broadcast broadcast_of(const compiler *in, const kl_node *parent, int index, kl_broadcast parents)
{
    const kl_value *whole = parent->outline, *part = parent->children[index]->outline;
    if (kl_elements(part) == 1) return KL_FOR_ALL;
    if (kl_elements(part) == kl_elements(whole) || kl_elements(whole) == 0)
        return kl_elements(whole) ? parents : KL_BY_ELEMENT;
    const bool spans_rows = part->ndim == whole->ndim && part->shape[0] > 1;
    if (parents != KL_BY_ELEMENT || kl_elements(part) != (spans_rows ? kl_rows(whole) : kl_columns(whole)))
        refuse(
            in, parent,
            "past two dimensions, an array can be broadcast only along the first, or along all the others");
    return spans_rows ? KL_BY_ROW : KL_BY_COLUMN;
}

static void emit_node(compiler *in, const kl_node *node, kl_broadcast broadcast);

/* Pushes the entry of `table` for each of a text array's codes. */
static void emit_look_up(compiler *in, kl_value *texts, kl_value *table, kl_broadcast broadcast)
{
    emit_load(in, KL_OP_LOAD, texts, broadcast);
    emit(in, KL_OP_LOOK_UP, operand_for(in, table, KL_FOR_ALL, (double)texts->symbols->count), 0);
}

/* Interns every text that a node could give. */
static void gather_texts(kl_job *job, const kl_node *node, kl_texts *all)
{
    if (!node->is_text) return;
    if (node->kind == KL_TEXT_NODE) kl_texts_intern(job, all, node->text, (int64_t)strlen(node->text));
    const kl_texts *symbols = node->kind == KL_ARRAY_NODE ? node->array->symbols : NULL;
    for (int64_t i = 0; symbols && i < symbols->count && kl_check(job) == KL_OK; i++)
        kl_texts_intern(job, all, kl_text(symbols, i), (int64_t)strlen(kl_text(symbols, i)));
    for (int c = 0; c < node->child_count; c++) gather_texts(job, node->children[c], all);
}

/* Returns every text that some nodes could give, in byte order. The list lasts as long as `kept`. */
static kl_texts *dictionary_of(const compiler *in, const kl_node *const *nodes, int count)
{
    kl_value *holder = keep(in, kl_container(in->job, KL_LIST));
    kl_texts *all = holder ? holder->row_names = kl_texts_new(in->job) : NULL;
    for (int i = 0; all && i < count; i++) gather_texts(in->job, nodes[i], all);
    return kl_texts_sort(in->job, all, NULL, 0) == KL_OK && kl_texts_index(in->job, all) ? all : NULL;
}

/* A text's rank in the dictionary. In a comparison, a midnight that directly follows its day takes that rank.
 */
static double rank_of(const kl_texts *dictionary, const char *text, bool is_compared)
{
    const int64_t rank = kl_texts_find(dictionary, text);
    return (double)(rank -
                    (is_compared && rank > 0 && kl_compare_texts(kl_text(dictionary, rank - 1), text) == 0));
}

/* Pushes a node's texts as their ranks in the dictionary, so that they compare as numbers do. */
static void emit_ranks(compiler *in, const kl_node *node, kl_broadcast broadcast, const kl_texts *dictionary,
                       bool is_compared)
{
    if (in->job->status != KL_OK) return;
    if (node->kind == KL_TEXT_NODE) {
        emit_constant(in, rank_of(dictionary, node->text, is_compared));
    } else if (node->kind == KL_ARRAY_NODE) {
        const kl_texts *symbols = node->array->symbols;
        kl_value *ranks = keep(in, kl_vector(in->job, KL_FLOAT64, symbols->count));
        for (int64_t i = 0; ranks && i < symbols->count; i++)
            ((double *)ranks->data)[i] = rank_of(dictionary, kl_text(symbols, i), is_compared);
        emit_look_up(in, node->array, ranks, broadcast);
    } else {
        for (int c = 0; c < node->child_count; c++) {
            const kl_broadcast own = broadcast_of(in, node, c, broadcast);
            if (node->opcode == KL_OP_IF && c == 0) emit_node(in, node->children[c], own);
            else emit_ranks(in, node->children[c], own, dictionary, is_compared);
        }
        emit(in, node->opcode, 0, 1 - node->child_count);
    }
}

static kl_compared_text compared_text(const kl_node *node)
{
    return (kl_compared_text){node->kind == KL_ARRAY_NODE ? node->array->symbols : NULL,
                              node->kind == KL_TEXT_NODE ? node->text : ""};
}

/* Pushes the children of a comparison of texts, or of missing(). */
static void emit_compared_texts(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    if (node->opcode >= KL_OP_BELOW && node->opcode <= KL_OP_AT_LEAST &&
        kl_refuse_ordering_dates(in->job, compared_text(node->children[0]),
                                 compared_text(node->children[1])) != KL_OK)
        kl_point_to(in->job, in->text, node->place);
    const kl_texts *dictionary = dictionary_of(in, (const kl_node *const *)node->children, node->child_count);
    for (int c = 0; c < node->child_count; c++)
        emit_ranks(in, node->children[c], broadcast_of(in, node, c, broadcast), dictionary, true);
}

static bool is_integer(const kl_node *node)
{
    return node->kind == KL_ARRAY_NODE ? !kl_is_float(node->array->dtype) : node->is_integer;
}

/* Whether float64 might round it. */
static bool is_long(const kl_node *node)
{
    return node->kind == KL_ARRAY_NODE ? kl_dtype_size(node->array->dtype) == 8
                                       : fabs(node->number) >= 0x1p53;
}

/* Pushes a number with the sign of the difference of two integers, and then 0. Their high parts and their low
 * parts are each subtracted exactly. */
static void emit_difference(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    for (kl_opcode part = KL_OP_LOAD_HIGH; part <= KL_OP_LOAD_LOW; part++) {
        for (int c = 0; c < 2; c++) {
            const kl_node *child = node->children[c];
            const __int128_t low = child->integer & UINT32_MAX;
            if (child->kind == KL_ARRAY_NODE)
                emit_load(in, part, child->array, broadcast_of(in, node, c, broadcast));
            else emit_constant(in, (double)(part == KL_OP_LOAD_LOW ? low : child->integer - low));
        }
        emit(in, KL_OP_SUBTRACT, 0, -1);
    }
    emit(in, KL_OP_ADD, 0, -1);
    emit_constant(in, 0);
}

static void emit_operation(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    const kl_node *first = node->children[0], *last = node->children[node->child_count - 1];
    const bool compares = node->opcode >= KL_OP_EQUAL && node->opcode <= KL_OP_AT_LEAST;
    if (compares && first->is_text != last->is_text)
        refuse(in, node,

               first->kind == KL_DATE_NODE || last->kind == KL_DATE_NODE
                   ? "this compares a date with text. Write date() around both"
                   : "this compares text with a number. Text goes in single quotes, and a number in none");
    else if ((compares || node->opcode == KL_OP_MISSING) && first->is_text)
        emit_compared_texts(in, node, broadcast);
    else if (node->opcode >= KL_OP_YEAR && node->opcode <= KL_OP_WEEKDAY && first->is_text)
        refuse(in, node, "this takes a date, and was given text. Read it first, as in: year(date(TEXT))");
    else if (compares && is_integer(first) && is_integer(last) && (is_long(first) || is_long(last)))
        emit_difference(in, node, broadcast);
    else
        for (int c = 0; c < node->child_count; c++)
            emit_node(in, node->children[c], broadcast_of(in, node, c, broadcast));
    emit(in, node->opcode, 0, 1 - node->child_count);
}

static void emit_node(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    if (in->job->status != KL_OK) return;
    if (node->is_text)
        refuse(in, node,
               "this is text, which can only be compared, read by date(), tested with missing(), or chosen "
               "beside other text by if() or fill()");
    else if (node->kind == KL_DATE_NODE) emit_look_up(in, node->children[0]->array, node->array, broadcast);
    else if (node->kind == KL_NUMBER_NODE) emit_constant(in, node->number);
    else if (node->kind == KL_ARRAY_NODE) emit_load(in, KL_OP_LOAD, node->array, broadcast);
    else emit_operation(in, node, broadcast);
}

kl_status kl_compile(kl_job *job, const char *text, const kl_node *tree, kl_value *kept, kl_compiled *into)
{
    *into = (kl_compiled){0};
    emit_node(&(compiler){job, text, kept, into, 0}, tree, KL_BY_ELEMENT);
    return job->status;
}

kl_status kl_compile_text(kl_job *job, const char *text, const kl_node *tree, kl_value *kept,
                          kl_compiled *into)
{
    compiler in = {job, text, kept, into, 0};
    *into = (kl_compiled){.symbols = dictionary_of(&in, &tree, 1)};
    emit_ranks(&in, tree, KL_BY_ELEMENT, into->symbols, false);
    return job->status;
}
