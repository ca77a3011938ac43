#include "engine/data/compile.h"

#include "engine/core/lazy.h"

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

static bool is_text(const kl_node *node)
{
    return node->kind == KL_TEXT_NODE || (node->kind == KL_ARRAY_NODE && node->array->symbols);
}

static int64_t text_count(const kl_node *node)
{
    return node->kind == KL_TEXT_NODE ? 1 : node->array->symbols->count;
}

/* Pushes each child, all of which are text, as its texts' ranks among all of theirs, in byte order. */
static void emit_ranks(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    kl_job *job = in->job;
    int64_t count = 0;
    for (int c = 0; c < node->child_count; c++) count += text_count(node->children[c]);
    kl_texts *all = kl_texts_new(job);
    int32_t *ranks = kl_allocate(job, count, sizeof *ranks), *next = ranks;
    for (int c = 0; ranks && c < node->child_count; c++) {
        const kl_node *child = node->children[c];
        for (int64_t i = 0; i < text_count(child); i++) {
            const char *text = child->kind == KL_TEXT_NODE ? child->text : kl_text(child->array->symbols, i);
            *next++ = kl_texts_intern(job, all, text, (int64_t)strlen(text));
        }
    }
    kl_texts_sort(job, all, ranks, count);
    next = ranks;
    for (int c = 0; job->status == KL_OK && c < node->child_count; next += text_count(node->children[c++])) {
        const kl_node *child = node->children[c];
        if (child->kind == KL_TEXT_NODE) {
            emit_constant(in, *next);
            continue;
        }
        kl_value *table = keep(in, kl_vector(job, KL_FLOAT64, text_count(child)));
        for (int64_t i = 0; table && i < text_count(child); i++) ((double *)table->data)[i] = next[i];
        emit_load(in, KL_OP_LOAD, child->array, broadcast_of(in, node, c, broadcast));
        emit(in, KL_OP_LOOK_UP, operand_for(in, table, KL_FOR_ALL, (double)text_count(child)), 0);
    }
    kl_free(ranks);
    kl_texts_release(all);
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

static void emit_node(compiler *in, const kl_node *node, kl_broadcast broadcast);

static void emit_operation(compiler *in, const kl_node *node, kl_broadcast broadcast)
{
    const kl_node *first = node->children[0], *last = node->children[node->child_count - 1];
    const bool compares = node->opcode >= KL_OP_EQUAL && node->opcode <= KL_OP_AT_LEAST;
    if (compares && is_text(first) != is_text(last))
        refuse(in, node,
               "this compares text with a number. Text goes in single quotes, and a number in none");
    else if ((compares || node->opcode == KL_OP_MISSING) && is_text(first)) emit_ranks(in, node, broadcast);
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
    if (is_text(node)) refuse(in, node, "this is text, which can only be compared, or tested with missing()");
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
