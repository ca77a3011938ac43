/* An expression gives each row the number of its pair of labels, and those numbers are counted. */
#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/core/text_column.h"
#include "engine/count/count.h"
#include "engine/data/evaluate.h"
#include "engine/data/explain.h"
#include "engine/data/groups.h"

enum { MAX_CELLS = 1 << 26, MAX_DIRECT_SLOTS = 1 << 10, ROW_WORK = 128 };

/* One side's labels. Those that span few numbers are their own codes, and others are encoded. */
typedef struct {
    kl_value *codes;  /* from `low` on, in `slots` slots; a missing one is NaN, or in no group */
    kl_value *values; /* each group's label */
    bool is_encoded;
    int64_t low, slots;
} axis;

static axis open_axis(kl_job *job, kl_value *value, int64_t rows)
{
    kl_groups groups;
    axis side = {0};
    if (kl_groups_open(job, value, rows, &groups) == KL_OK && groups.count > 0) {
        const double low = kl_real_at(groups.values, 0), high = kl_real_at(groups.values, groups.count - 1);
        side.is_encoded = high - low >= MAX_DIRECT_SLOTS || fabs(low) > 0x1p52;
        side.low = side.is_encoded ? 0 : (int64_t)low;
        side.slots = side.is_encoded ? groups.count : (int64_t)(high - low) + 1;
    }
    if (side.is_encoded) kl_encode(job, groups.labels, &side.values, &side.codes);
    else side.codes = kl_retain(groups.labels), side.values = kl_retain(groups.values);
    kl_groups_close(&groups);
    return side;
}

static void append(kl_compiled *to, kl_opcode opcode, kl_value *array, kl_broadcast broadcast,
                   double constant)
{
    kl_program *program = &to->program;
    program->instructions[program->length].opcode = (uint8_t)opcode;
    program->instructions[program->length++].operand = (uint8_t)program->operand_count;
    if (opcode > KL_OP_LOOK_UP) return;
    to->arrays[program->operand_count] = array;
    program->operands[program->operand_count++] =
        (kl_operand){NULL, constant, array ? array->dtype : KL_FLOAT64, broadcast};
}

/* Returns each slot's group times `stride`, or NaN for a slot that is no group's. */
static kl_value *cells_of_slots(kl_job *job, const axis *side, int64_t stride)
{
    kl_value *table = kl_vector(job, KL_FLOAT64, side->slots);
    for (int64_t slot = 0; table && slot < side->slots; slot++) ((double *)table->data)[slot] = KL_NAN;
    for (int64_t group = 0; table && group < kl_elements(side->values); group++)
        ((double *)table->data)[side->is_encoded ? group : kl_integer_at(side->values, group) - side->low] =
            (double)(group * stride);
    return table;
}

/* Returns a count for each of the first side's groups, and each of the second's. */
static kl_value *count_pairs(kl_job *job, const axis sides[2])
{
    const int64_t height = kl_elements(sides[0].values), width = kl_elements(sides[1].values);
    if ((double)height * (double)width > MAX_CELLS)
        kl_fail(job, KL_INVALID, "%s labels by %s are too many to cross. Choose columns with fewer values",
                kl_format_count(height).text, kl_format_count(width).text);
    if (height == 0 || width == 0) return kl_vector(job, KL_INT64, 0);
    kl_value *tables[2] = {cells_of_slots(job, &sides[0], width), cells_of_slots(job, &sides[1], 1)};
    kl_compiled sum = {0};
    for (int i = 0; i < 2; i++) {
        append(&sum, KL_OP_LOAD, sides[i].codes, KL_BY_ELEMENT, 0);
        append(&sum, KL_OP_CONSTANT, NULL, KL_FOR_ALL, (double)sides[i].low);
        append(&sum, KL_OP_SUBTRACT, NULL, KL_FOR_ALL, 0);
        append(&sum, KL_OP_LOOK_UP, tables[i], KL_FOR_ALL, (double)sides[i].slots);
    }
    append(&sum, KL_OP_ADD, NULL, KL_FOR_ALL, 0);
    const kl_value outline = {.ndim = 1, .shape = {kl_elements(sides->codes)}};
    kl_value *cells = kl_evaluated(job,
                                   kl_expression_array(job, &sum, &outline,
                                                       height * width <= 1 << 24 ? KL_FLOAT32 : KL_FLOAT64),
                                   NULL),
             *counted = kl_count_quietly(job, cells, height * width),
             *counts = counted ? kl_retain(kl_get(counted, "count")) : NULL;
    kl_release(counted);
    kl_release(cells);
    kl_release(tables[0]);
    kl_release(tables[1]);
    return counts;
}

/* The groups of one side that are in some pair, with their totals. */
typedef struct {
    int64_t *groups, *totals, count;
} margin;

static margin margin_of(kl_arena *arena, const int64_t *counts, int64_t length, int64_t stride,
                        int64_t others, int64_t other_stride)
{
    margin made = {kl_arena_alloc(arena, length, 8), kl_arena_alloc(arena, length, 8), 0};
    for (int64_t group = 0; made.totals && group < length; group++) {
        int64_t total = 0;
        for (int64_t other = 0; other < others; other++)
            total += counts[group * stride + other * other_stride];
        made.groups[made.count] = group;
        made.totals[made.count] = total;
        made.count += total > 0;
    }
    return made;
}

/* The root of chi-squared over its greatest possible value, with no continuity correction. */
static double cramers_v(const kl_value *count, margin rows, margin columns, double total)
{
    double chi_squared = 0;
    for (int64_t i = 0; i < rows.count; i++)
        for (int64_t j = 0; j < columns.count; j++) {
            const double expected = (double)rows.totals[i] * (double)columns.totals[j] / total,
                         excess = kl_real_at(count, i * columns.count + j) - expected;
            chi_squared += excess * excess / expected;
        }
    const int64_t freedom = KL_MIN(rows.count, columns.count) - 1;
    return freedom > 0 ? fmin(1, sqrt(chi_squared / (total * (double)freedom))) : KL_NAN;
}

static kl_value *report(kl_job *job, const axis sides[2], const int64_t *counts)
{
    kl_arena arena = {.job = job};
    const int64_t height = kl_elements(sides[0].values), width = kl_elements(sides[1].values);
    const margin rows = margin_of(&arena, counts, height, width, width, 1),
                 columns = margin_of(&arena, counts, width, 1, height, width);
    kl_value *result = kl_result(job, KL_CROSSTAB_RESULT),
             *across = kl_chosen_elements(job, sides[1].values, columns.groups, columns.count),
             *count = kl_matrix(job, KL_INT64, rows.count, columns.count);
    int64_t total = 0;
    for (int64_t i = 0; count && i < rows.count; i++)
        for (int64_t j = 0; j < columns.count; j++)
            total += ((int64_t *)count->data)[i * columns.count + j] =
                counts[rows.groups[i] * width + columns.groups[j]];
    if (count) count->column_names = kl_names_of_vector(job, across);
    const double association = count ? cramers_v(count, rows, columns, (double)total) : 0;
    kl_add_field(job, result, "rows", kl_chosen_elements(job, sides[0].values, rows.groups, rows.count),
                 KL_COLUMN);
    kl_add_field(job, result, "columns", across, 0);
    kl_add_field(job, result, "count", count, KL_COLUMN);
    kl_add_field(job, result, "total", kl_integer(job, total), 0);
    kl_add_field(job, result, "missing", kl_integer(job, kl_elements(sides->codes) - total), 0);
    kl_add_field(job, result, "cramers_v", kl_real(job, association), 0);
    kl_arena_free(&arena);
    return result;
}

kl_status kl_crosstab(kl_job *job, kl_value *first, kl_value *second, kl_value **out)
{
    const kl_value *labels = kl_as_labels(job, first, -1);
    if (!labels || kl_choose_device(job, ROW_WORK * (double)kl_elements(labels)) != KL_OK) return job->status;
    axis sides[2];
    sides[0] = open_axis(job, first, -1);
    sides[1] = open_axis(job, second, kl_elements(labels));
    kl_value *counts = job->status == KL_OK ? count_pairs(job, sides) : NULL,
             *result = counts ? report(job, sides, counts->data) : NULL;
    kl_release(counts);
    for (int i = 0; i < 2; i++) {
        kl_release(sides[i].codes);
        kl_release(sides[i].values);
    }
    return kl_deliver(job, result, out);
}
