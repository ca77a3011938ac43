/* Three steps go over the tree. The first binds its names (bind.h). The second works out the reductions and
 * reads the dates, from the innermost. What is left is then one pass. */
#include "engine/data/calc.h"

#include "engine/core/computed.h"
#include "engine/core/small_string.h"
#include "engine/data/bind.h"
#include "engine/data/dates.h"
#include "engine/data/evaluate.h"
#include "engine/data/levels.h"
#include "engine/data/median.h"
#include "engine/data/moments.h"
#include "engine/data/rows.h"

static void ranks_to_codes(kl_job *job, const kl_value *base, const kl_value *facts, const void *from,
                           int64_t first, int64_t count, void *to)
{
    (void)base, (void)facts, (void)first;
    const double *ranks = from;
#pragma omp parallel for num_threads(job->threads) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++) ((int32_t *)to)[i] = isnan(ranks[i]) ? -1 : (int32_t)ranks[i];
}

/* Returns the values of a node that is text, in memory. */
static kl_value *texts_of(kl_calculation *in, const kl_node *node)
{
    kl_job *job = in->job;
    kl_compiled compiled;
    if (kl_compile_text(job, in->formula->text, node, in->kept, &compiled) != KL_OK) return NULL;
    kl_value *ranks = kl_expression_array(job, &compiled, node->outline, KL_FLOAT64),
             *codes = ranks ? kl_mapped_lazily(job, ranks, KL_INT32, ranks->lazy->unit, ranks_to_codes, NULL)
                            : NULL;
    if (codes) codes->symbols = kl_texts_retain(compiled.symbols);
    kl_value *texts = kl_in_memory(job, codes);
    kl_release(codes);
    kl_release(ranks);
    return texts;
}

/* Returns a node's values: a sparse matrix if they can be one, and otherwise a computed array. */
static kl_value *values_of(kl_calculation *in, const kl_node *node, kl_dtype dtype)
{
    kl_compiled compiled;
    if (kl_compile(in->job, in->formula->text, node, in->kept, &compiled) != KL_OK) return NULL;
    kl_value *sparse = kl_evaluate_sparse(in->job, &compiled, dtype, &in->undefined);
    return sparse ? sparse : kl_expression_array(in->job, &compiled, node->outline, dtype);
}

/* Returns whether any cell was missing. */
static bool reduce_columns(const kl_calculation *in, kl_node *node, kl_value *from)
{
    const int64_t columns = kl_columns(from);
    node->array =
        kl_keep(in, kl_with_names_of(node->outline, kl_array(in->job, KL_FLOAT64, node->outline->ndim,
                                                             node->outline->shape)));
    if (!node->array) return false;
    double *results = node->array->data;
    if (node->reduction == KL_MEDIAN) return kl_column_medians(in->job, from, results) > 0;
    kl_moments *moments = kl_moments_of(in->job, from, columns);
    bool has_missing = false;
    for (int64_t j = 0; moments && j < columns; j++) {
        results[j] = (node->reduction == KL_SUM    ? kl_sum
                      : node->reduction == KL_MEAN ? kl_mean
                                                   : kl_deviation)(moments[j]);
        has_missing |= moments[j].missing > 0;
    }
    kl_free(moments);
    return has_missing;
}

/* Returns whether any row's result is missing. */
static bool reduce_rows(const kl_calculation *in, kl_node *node, kl_value *from)
{
    const kl_row_pass pass = {node->reduction == KL_ROWSUM ? KL_ROW_SUM : KL_ROW_NORM, KL_WRITE_STATISTIC,
                              .dtype = KL_FLOAT64};
    node->array =
        kl_keep(in, kl_evaluated(in->job, kl_reduced_rows(in->job, from, kl_columns(from), pass), NULL));
    kl_extent extent = {0};
    if (node->array) kl_find_extent(in->job, node->array, &extent);
    return extent.flags & KL_HAS_MISSING;
}

static void work_out_reduction(kl_calculation *in, kl_node *node)
{
    const kl_node *argument = node->children[0];
    const bool is_plain = argument->kind == KL_ARRAY_NODE && !argument->is_text;
    const kl_stage outer = kl_begin_stage(in->job, 0.4);
    kl_value *from = is_plain ? kl_retain(argument->array) : values_of(in, argument, KL_FLOAT64);
    const bool has_missing = from && (kl_is_of_rows(node) ? reduce_rows : reduce_columns)(in, node, from);
    if (has_missing && !is_plain && kl_is_computed_on_device(from))
        in->undefined += kl_findings_of(in->job, from).count;
    if (!kl_is_of_rows(node)) kl_store_fitted(in, node, kl_retain(node->array));
    kl_end_stage(in->job, outer);
    kl_release(from);
    node->kind = KL_ARRAY_NODE;
    node->child_count = 0;
}

/* Leaves the node's first child an array of text, and gives the node each symbol's days. */
static void read_dates(kl_calculation *in, kl_node *node)
{
    kl_job *job = in->job;
    kl_node *child = node->children[0];
    kl_value *texts =
        kl_keep(in, child->kind == KL_ARRAY_NODE ? kl_as_texts(job, child->array) : texts_of(in, child));
    const kl_value *fitted = kl_fitted_for(in, node);
    kl_date_order order = fitted ? (kl_date_order)kl_integer_at(fitted, 0) : KL_ORDER_UNKNOWN;
    if (texts)
        node->array =
            kl_keep(in, kl_days_of_symbols(job, texts, node->child_count > 1 ? node->children[1]->text : NULL,
                                           &order));
    if (job->status == KL_INVALID) kl_point_to(job, in->formula->text, node->place);
    if (!fitted) kl_store_fitted(in, node, kl_integer(job, order));
    *child =
        (kl_node){KL_ARRAY_NODE, child->place, .array = texts, .outline = child->outline, .is_text = true};
}

static void reduce(kl_calculation *in, kl_node *node)
{
    if (node->is_reduced) return;
    node->is_reduced = true;
    for (int c = 0; c < node->child_count; c++) reduce(in, node->children[c]);
    if (in->job->status != KL_OK) return;
    if (node->kind == KL_REDUCTION_NODE) work_out_reduction(in, node);
    else if (node->kind == KL_DATE_NODE) read_dates(in, node);
}

/* Returns the tree, ready to be compiled, or NULL if the job fails. */
static kl_node *prepare(kl_calculation *in, kl_arena *arena)
{
    kl_node *tree = kl_parse_expression(arena, in->formula->text);
    if (tree) kl_bind_tree(in, tree);
    if (tree && kl_choose_device(in->job, in->work) == KL_OK) reduce(in, tree);
    kl_begin_step(in->job, 1);
    return in->job->status == KL_OK ? tree : NULL;
}

static kl_value *evaluated(kl_calculation *in, const kl_node *tree, kl_dtype dtype)
{
    kl_value *made = tree->is_text ? texts_of(in, tree) : values_of(in, tree, dtype);
    kl_findings found = {0};
    if (made && kl_is_computed_on_device(made)) made = kl_evaluated(in->job, made, &found);
    const uint64_t undefined = in->undefined + found.count;
    const char *name = in->formula->name;
    if (made && undefined > 0)
        kl_note(in->job, "%s %s%s%s %s undefined, like log(-1) or 0/0, and so missing",
                kl_format_count((int64_t)undefined).text, undefined > 1 ? "values" : "value",
                name ? " of " : "", name ? name : "", undefined > 1 ? "are" : "is");
    return made;
}

kl_status kl_calc(kl_job *job, const kl_formula *formula, kl_value **out)
{
    kl_arena arena = {.job = job};
    kl_calculation in = {job, formula, kl_container(job, KL_LIST), .dtype = KL_DTYPES};
    const kl_node *tree = prepare(&in, &arena);
    kl_value *made = tree ? evaluated(&in, tree, in.dtype == KL_FLOAT32 ? KL_FLOAT32 : KL_FLOAT64) : NULL;
    kl_release(in.kept);
    kl_arena_free(&arena);
    return kl_deliver(job, made, out);
}

static bool gives_zero_or_one(const kl_node *node)
{
    return node->kind == KL_OPERATION_NODE && (node->opcode == KL_OP_NOT || node->opcode == KL_OP_MISSING ||
                                               (node->opcode >= KL_OP_EQUAL && node->opcode <= KL_OP_OR));
}

static void check_column(kl_job *job, const kl_node *tree, int64_t rows, kl_column_use use)
{
    const kl_value *outline = tree->outline;
    if (!kl_is_vector(outline) || (kl_elements(outline) != rows && kl_elements(outline) != 1))
        kl_fail(job, KL_INVALID, "the expression must give one value for each of the %s rows, and gives %s",
                kl_format_count(rows).text, kl_format_shape(outline->ndim, outline->shape).text);
    if (use == KL_AS_CONDITION && tree->is_text)
        kl_fail(job, KL_INVALID,
                "the expression gives text, which is neither true nor false. Compare it, with ==");
}

kl_value *kl_calc_column(kl_job *job, const kl_formula *formula, int64_t rows, kl_column_use use)
{
    kl_arena arena = {.job = job};
    kl_calculation in = {job, formula, kl_container(job, KL_LIST), .dtype = KL_DTYPES};
    const kl_node *tree = prepare(&in, &arena);
    if (tree) check_column(job, tree, rows, use);
    kl_value *column = NULL;
    if (tree && job->status == KL_OK) {
        const bool is_narrow = use == KL_AS_CONDITION && gives_zero_or_one(tree);
        const bool is_bare = tree->kind == KL_ARRAY_NODE && in.undefined == 0;
        kl_value *made =
            is_bare ? kl_retain(tree->array) : evaluated(&in, tree, is_narrow ? KL_FLOAT32 : KL_FLOAT64);
        column = kl_keep(&in, kl_in_memory(job, kl_keep(&in, made)));
    }
    const int64_t *zeros = column && kl_elements(column) != rows ? kl_arena_alloc(&arena, rows, 8) : NULL;
    column = zeros ? kl_chosen_elements(job, column, zeros, rows) : kl_retain(column);
    kl_release(in.kept);
    kl_arena_free(&arena);
    return kl_delivered(job, column);
}
