/* The pass that evaluates an expression: a stack machine over float64, which runs the whole program on a few
 * elements at a time, so that no intermediate result goes to memory. NaN is missing. */
#pragma once

#include "kernels/block.h"
#include "kernels/data/elementary.h"
#include "kernels/data/scale.h"

KL_INLINE double kl_python_remainder(double a, double b)
{
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Returns `value`, unless a or b is missing. */
KL_INLINE double kl_if_present(double a, double b, double value)
{
    return ((a == a) & (b == b)) ? value : KL_NAN;
}

KL_INLINE double kl_truth(double a, double b, bool holds)
{
    return kl_if_present(a, b, holds ? 1.0 : 0.0);
}

/* Returns the whole hours in so many days. The hour that a date's fraction was rounded from counts as
 * reached. */
KL_INLINE double kl_whole_hours(double days)
{
    return floor(fma(fabs(days), 24 * 0x1p-51, 24 * days));
}

typedef enum { KL_YEAR, KL_MONTH, KL_DAY, KL_HOUR, KL_WEEKDAY } kl_date_part;

/* A part of a Gregorian date, given as days since 1970-01-01. It is missing beyond some 100,000 years. Years
 * are counted from 1 March of an early one that 400 divides, so that a leap day is the last of its year. */
KL_INLINE double kl_part_of_date(double days, kl_date_part part)
{
    const uint32_t cycle = 146097, cycles_back = 300;
    const bool is_date = fabs(days) < 4e7;
    const int32_t hours = (int32_t)kl_whole_hours(is_date ? days : 0);
    const uint32_t all_hours = (uint32_t)hours + 24 * (719468 + cycles_back * cycle), day = all_hours / 24,
                   century = (4 * day + 3) / cycle, of_century = (4 * day + 3) % cycle / 4,
                   year = (4 * of_century + 3) / 1461, of_year = (4 * of_century + 3) % 1461 / 4,
                   month = (5 * of_year + 2) / 153;
    const uint32_t found = part == KL_YEAR    ? 100 * century + year + (month >= 10) - 400 * cycles_back
                           : part == KL_MONTH ? (month + 2) % 12 + 1
                           : part == KL_DAY   ? of_year - (153 * month + 2) / 5 + 1
                           : part == KL_HOUR  ? all_hours % 24
                                              : (day + 2) % 7;
    return is_date ? (double)(int32_t)found : KL_NAN;
}

/* Each expands X(name, formula) for the operations on one, two and three values: a, b and c. */
#define KL_EACH_UNARY(X)                                                                                     \
    X(NEGATE, -a)                                                                                            \
    X(NOT, kl_truth(a, a, a == 0))                                                                           \
    X(SQUARE, (a) * (a))                                                                                     \
    X(ABS, fabs(a))                                                                                          \
    X(SQRT, sqrt(a))                                                                                         \
    X(EXP, kl_exp(a, 0))                                                                                     \
    X(LOG, kl_scaled_log(a, 1, 0))                                                                           \
    X(LOG1P, kl_log1p(a))                                                                                    \
    X(LOG2, kl_log2(a))                                                                                      \
    X(LOG10, kl_log10(a))                                                                                    \
    X(FLOOR, floor(a))                                                                                       \
    X(ROUND, rint(a))                                                                                        \
    X(YEAR, kl_part_of_date(a, KL_YEAR))                                                                     \
    X(MONTH, kl_part_of_date(a, KL_MONTH))                                                                   \
    X(DAY, kl_part_of_date(a, KL_DAY))                                                                       \
    X(HOUR, kl_part_of_date(a, KL_HOUR))                                                                     \
    X(WEEKDAY, kl_part_of_date(a, KL_WEEKDAY))                                                               \
    X(MISSING, a == a ? 0.0 : 1.0)
#define KL_EACH_BINARY(X)                                                                                    \
    X(ADD, a + b)                                                                                            \
    X(SUBTRACT, a - b)                                                                                       \
    X(MULTIPLY, (a) * (b))                                                                                   \
    X(DIVIDE, a / b)                                                                                         \
    X(REMAINDER, kl_python_remainder(a, b))                                                                  \
    X(POWER, kl_pow(a, b))                                                                                   \
    X(EQUAL, kl_truth(a, b, a == b))                                                                         \
    X(UNEQUAL, kl_truth(a, b, a != b))                                                                       \
    X(BELOW, kl_truth(a, b, a < b))                                                                          \
    X(AT_MOST, kl_truth(a, b, a <= b))                                                                       \
    X(ABOVE, kl_truth(a, b, a > b))                                                                          \
    X(AT_LEAST, kl_truth(a, b, a >= b))                                                                      \
    X(AND, kl_truth(a, b, (a != 0) & (b != 0)))                                                              \
    X(OR, kl_truth(a, b, (a != 0) | (b != 0)))                                                               \
    X(MIN, kl_if_present(a, b, KL_MIN(a, b)))                                                                \
    X(MAX, kl_if_present(a, b, KL_MAX(a, b)))                                                                \
    X(FILL, a == a ? a : b)
#define KL_EACH_TERNARY(X)                                                                                   \
    X(IF, kl_if_present(a, a, a != 0 ? b : c))                                                               \
    X(CLIP, kl_if_present(a, b, kl_if_present(c, c, KL_MIN(KL_MAX(a, b), c))))

#define KL_OPCODE(name, formula) KL_OP_##name,
typedef enum {
    KL_OP_CONSTANT,  /* pushes the operand's `constant` */
    KL_OP_LOAD,      /* pushes the operand's element */
    KL_OP_LOAD_HIGH, /* pushes an integer element without its low 32 bits, which makes it exact in float64 */
    KL_OP_LOAD_LOW,  /* pushes those bits */
    KL_OP_LOOK_UP,   /* replaces a code by the operand's entry for it; any other code is missing */
    KL_EACH_UNARY(KL_OPCODE) KL_EACH_BINARY(KL_OPCODE) KL_EACH_TERNARY(KL_OPCODE)
} kl_opcode;
#undef KL_OPCODE

/* Which of an operand's elements serves each element of the result. */
typedef enum { KL_FOR_ALL, KL_BY_ROW, KL_BY_COLUMN, KL_BY_ELEMENT } kl_broadcast;

typedef struct {
    const void *data; /* from the block's first row on, if it goes by row or by element */
    double constant;  /* for KL_OP_LOOK_UP, the number of entries */
    kl_dtype dtype;
    kl_broadcast broadcast;
} kl_operand;

/* The limits keep a pass within the 4 KiB of a CUDA kernel's parameters. */
enum { KL_MAX_INSTRUCTIONS = 512, KL_MAX_OPERANDS = 112, KL_MAX_STACK = 24 };

typedef struct {
    struct {
        uint8_t opcode, operand;
    } instructions[KL_MAX_INSTRUCTIONS];
    int length;
    kl_operand operands[KL_MAX_OPERANDS];
    int operand_count;
} kl_program;

/* Evaluates the program for each of some rows' entries. Their `data` is not read. */
typedef struct {
    kl_program program;
    void *to;
    kl_dtype dtype;
    uint64_t *undefined; /* counts the results that are missing although nothing that they read is */
} kl_evaluate_pass;

KL_INLINE int64_t kl_row_of_entry(const kl_entries *rows, int64_t entry)
{
    if (!rows->starts) return entry / rows->block.columns;
    int64_t row = 0;
    for (int64_t left = rows->block.rows; left > 1; left -= left / 2)
        row += kl_row_start(rows, row + left / 2) <= entry ? left / 2 : 0;
    return row;
}

KL_INLINE int64_t kl_operand_index(const kl_entries *rows, kl_broadcast broadcast, int64_t entry)
{
    if (broadcast == KL_BY_ELEMENT) return entry;
    if (broadcast == KL_BY_ROW) return kl_row_of_entry(rows, entry);
    return rows->starts ? rows->indices[entry] : entry % rows->block.columns;
}

/* The part of an integer that KL_OP_LOAD_HIGH or KL_OP_LOAD_LOW pushes. */
KL_INLINE double kl_integer_part(kl_opcode opcode, const void *data, kl_dtype dtype, int64_t index)
{
    const uint64_t bits = (uint64_t)kl_read_integer(data, dtype, index), low = bits & UINT32_MAX;
    if (opcode == KL_OP_LOAD_LOW) return (double)low;
    return dtype == KL_UINT64 ? (double)(bits - low) : (double)(int64_t)(bits - low);
}

KL_INLINE double kl_looked_up(const kl_operand *table, double code)
{
    return code >= 0 && code < table->constant ? ((const double *)table->data)[(int64_t)code] : KL_NAN;
}

/* The bytes that a pass reads and writes, for its timing. */
KL_INLINE int64_t kl_evaluated_bytes(const kl_entries *rows, const kl_evaluate_pass *pass)
{
    int64_t size = kl_dtype_size(pass->dtype);
    for (int i = 0; i < pass->program.operand_count; i++)
        if (pass->program.operands[i].broadcast == KL_BY_ELEMENT)
            size += kl_dtype_size(pass->program.operands[i].dtype);
    return size * rows->count;
}
