/* The expression machine. Each place on its stack is a strip of elements, so an instruction is decoded once
 * for a whole vectorised loop. */
#include "kernels/cpu/data/rows.h"

/* NOLINTBEGIN(clang-analyzer-core.*): a program writes each place on the stack before it reads it */
static void load_broadcast(const kl_entries *rows, const kl_operand *from, int64_t first, int64_t count,
                           double *to)
{
    for (int64_t i = 0, row = kl_row_of_entry(rows, first); i < count; row++) {
        const int64_t length = KL_MIN(count - i, kl_row_start(rows, row + 1) - first - i);
        if (from->broadcast == KL_BY_ROW) {
            const double value = kl_read_real(from->data, from->dtype, row);
            for (int64_t j = i; j < i + length; j++) to[j] = value;
        } else if (rows->starts) {
            for (int64_t j = i; j < i + length; j++)
                to[j] = kl_read_real(from->data, from->dtype, rows->indices[first + j]);
        } else {
            load_reals(from->data, from->dtype, first + i - kl_row_start(rows, row), length, to + i);
        }
        i += length;
    }
}

/* The codes are checked and made integers in a loop that vectorises, so that reading the table takes no
 * branch. */
static void look_up(kl_operand table, int64_t count, double *codes)
{
    static const double none = KL_NAN;
    const double *entries = table.constant > 0 ? table.data : &none;
    int32_t places[STRIP];
    double found[STRIP];
    for (int64_t i = 0; i < count; i++)
        places[i] = (int32_t)(((codes[i] >= 0) & (codes[i] < table.constant)) ? codes[i] : 0);
    for (int64_t i = 0; i < count; i++) found[i] = entries[places[i]];
    for (int64_t i = 0; i < count; i++)
        codes[i] = ((codes[i] >= 0) & (codes[i] < table.constant)) ? found[i] : KL_NAN;
}

static void load(kl_opcode opcode, const kl_entries *rows, const kl_operand *from, int64_t first,
                 int64_t count, double *to)
{
    if (opcode == KL_OP_CONSTANT)
        for (int64_t i = 0; i < count; i++) to[i] = from->constant;
    else if (opcode == KL_OP_LOOK_UP) look_up(*from, count, to);
    else if (opcode != KL_OP_LOAD)
        for (int64_t i = 0; i < count; i++)
            to[i] = kl_integer_part(opcode, from->data, from->dtype,
                                    kl_operand_index(rows, from->broadcast, first + i));
    else if (from->broadcast == KL_BY_ELEMENT) load_reals(from->data, from->dtype, first, count, to);
    else load_broadcast(rows, from, first, count, to);
}

#define OPERATE(name, arity, formula)                                                                        \
    case KL_OP_##name:                                                                                       \
        top -= (arity)-1;                                                                                    \
        for (int64_t i = 0; i < count; i++) {                                                                \
            __attribute__((unused)) const double a = top[0][i], b = top[(arity) > 1][i],                     \
                                                 c = top[(arity)-1][i];                                      \
            top[0][i] = formula;                                                                             \
        }                                                                                                    \
        return top;
#define UNARY(name, formula) OPERATE(name, 1, formula)
#define BINARY(name, formula) OPERATE(name, 2, formula)
#define TERNARY(name, formula) OPERATE(name, 3, formula)

typedef double place[STRIP];

/* Returns the stack's new top. */
static place *operate(kl_opcode opcode, place *top, int64_t count)
{
    switch (opcode) {
        KL_EACH_UNARY(UNARY)
        KL_EACH_BINARY(BINARY)
        KL_EACH_TERNARY(TERNARY)
    default: return top;
    }
}

/* Whether a result can be missing although nothing that was read is. Comparisons and logic cannot make it so.
 */
static bool may_be_undefined(const kl_program *program)
{
    for (int at = 0; at < program->length; at++) {
        const kl_opcode opcode = program->instructions[at].opcode;
        if (opcode > KL_OP_LOOK_UP && opcode != KL_OP_NOT && (opcode < KL_OP_EQUAL || opcode > KL_OP_OR))
            return true;
    }
    return false;
}

/* Returns how many results are undefined, if it `counts` them. */
static uint64_t evaluate_strip(const kl_entries *rows, const kl_evaluate_pass *pass, int64_t first,
                               int64_t count, bool counts)
{
    _Alignas(64) place stack[1 + KL_MAX_STACK];
    place *top = stack;
    int64_t read_missing[STRIP], undefined = 0;
    if (counts) memset(read_missing, 0, sizeof read_missing);
    for (int at = 0; at < pass->program.length; at++) {
        const kl_opcode opcode = pass->program.instructions[at].opcode;
        if (opcode > KL_OP_LOOK_UP) {
            top = operate(opcode, top, count);
            continue;
        }
        top += opcode != KL_OP_LOOK_UP;
        load(opcode, rows, &pass->program.operands[pass->program.instructions[at].operand], first, count,
             *top);
        for (int64_t i = 0; i < (counts ? count : 0); i++) read_missing[i] |= (*top)[i] != (*top)[i];
    }
    if (top != stack + 1) __builtin_unreachable(); /* a program leaves one value */
    for (int64_t i = 0; i < (counts ? count : 0); i++)
        undefined += ((*top)[i] != (*top)[i]) > read_missing[i];
    store_reals(pass->to, pass->dtype, first, count, *top);
    return (uint64_t)undefined;
}

/* NOLINTEND(clang-analyzer-core.*) */

void VARIANT(evaluate)(kl_device *device, kl_entries rows, const kl_evaluate_pass *pass)
{
    const double start = kl_now_ms();
    const bool counts = may_be_undefined(&pass->program);
    uint64_t undefined = 0;
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows.count)) reduction(+ : undefined)
    for (int64_t first = 0; first < rows.count; first += STRIP)
        undefined += evaluate_strip(&rows, pass, first, KL_MIN(STRIP, rows.count - first), counts);
    *pass->undefined += undefined;
    kl_cpu_record(device, "evaluate", start,
                  (kl_block){NULL, KL_UINT8, kl_evaluated_bytes(&rows, pass), 1, 0}, 1);
}
