/* Three steps go over the tree. The first gives each name its array and each node its shape. The second works
 * out the reductions, from the innermost. What is left is then one pass. */
#include "engine/data/calc.h"

#include "engine/core/computed.h"
#include "engine/core/operand.h"
#include "engine/data/evaluate.h"
#include "engine/data/median.h"
#include "engine/data/moments.h"
#include "engine/data/rows.h"

enum { NODE_WORK = 16 };

typedef struct {
    kl_job *job;
    const char *text;
    kl_scope scope;
    kl_value *kept; /* a list of what the nodes refer to */
    kl_dtype dtype; /* of the result; KL_DTYPES until an array is met */
    double work;
    uint64_t undefined;
} calculation;

static kl_value *keep(const calculation *in, kl_value *value)
{
    kl_add_field(in->job, in->kept, "", value, 0);
    return in->job->status == KL_OK ? value : NULL;
}

static kl_value *outline(const calculation *in, int ndim, const int64_t *shape)
{
    return keep(in, kl_bare_array(in->job, KL_FLOAT64, ndim, shape));
}

/* Widens `whole` by NumPy's rules, but for two cases. Vectors of one length pair up however they lie, and a
 * single number leaves the other's shape as it is. */
static void broadcast(kl_job *job, kl_value *whole, const kl_value *part)
{
    const bool pairs = kl_is_vector(whole) && kl_is_vector(part) && kl_elements(whole) == kl_elements(part);
    if (pairs ? whole->ndim >= part->ndim : kl_elements(part) == 1) return;
    if (pairs || kl_elements(whole) == 1) whole->ndim = 0;
    const int ndim = KL_MAX(whole->ndim, part->ndim);
    int64_t shape[KL_MAX_DIMENSIONS] = {0};
    for (int back = 1; back <= ndim; back++) {
        const int64_t a = back <= whole->ndim ? whole->shape[whole->ndim - back] : 1,
                      b = back <= part->ndim ? part->shape[part->ndim - back] : 1;
        if (a != b && a != 1 && b != 1)
            kl_fail(job, KL_INVALID, "the shapes %s and %s do not fit together%s",
                    kl_format_shape(whole->ndim, whole->shape).text,
                    kl_format_shape(part->ndim, part->shape).text,
                    whole->ndim + part->ndim == 3 && whole->shape[0] == part->shape[0]
                        ? ". A plain vector goes along the columns. To give each row one of its numbers, "
                          "write rowsum(VECTOR)"
                        : "");
        shape[ndim - back] = a == 1 ? b : a;
    }
    whole->ndim = ndim;
    memcpy(whole->shape, shape, sizeof shape);
}

static void take_names(kl_value *whole, const kl_value *part)
{
    const bool is_alike = kl_elements(part) == kl_elements(whole) || part->ndim == whole->ndim;
    if (!whole->row_names && part->row_names && is_alike && part->row_names->count == kl_rows(whole))
        whole->row_names = kl_texts_retain(part->row_names);
    if (!whole->column_names && part->column_names && whole->ndim > 1 &&
        part->column_names->count == kl_columns(whole))
        whole->column_names = kl_texts_retain(part->column_names);
}

static void bind_name(calculation *in, kl_node *node)
{
    kl_value *value = in->scope.find(in->scope.owner, node->text);
    node->array = node->outline = value ? kl_as_symbols(in->job, value) : NULL;
    node->kind = KL_ARRAY_NODE;
    if (node->array && node->array->ndim > 0)
        in->dtype = in->dtype == KL_FLOAT64 ? KL_FLOAT64 : kl_real_dtype(node->array);
}

static bool is_of_rows(const kl_node *node)
{
    return node->reduction >= KL_ROWSUM;
}

static void outline_reduction(const calculation *in, kl_node *node)
{
    const kl_value *from = node->children[0]->outline;
    const int ndim = KL_MAX(from->ndim, 2);
    int64_t shape[KL_MAX_DIMENSIONS];
    for (int i = 0; i < ndim; i++)
        shape[i] = i < from->ndim && (i == 0) == is_of_rows(node) ? from->shape[i] : 1;
    node->outline = outline(in, ndim, shape);
    if (node->outline && is_of_rows(node)) node->outline->row_names = kl_texts_retain(from->row_names);
    else if (node->outline) node->outline->column_names = kl_texts_retain(from->column_names);
}

static void bind(calculation *in, kl_node *node)
{
    for (int c = 0; c < node->child_count && !node->outline; c++) bind(in, node->children[c]);
    if (in->job->status != KL_OK || node->outline) return;
    if (node->kind == KL_NAME_NODE) {
        bind_name(in, node);
    } else if (node->kind == KL_REDUCTION_NODE) {
        outline_reduction(in, node);
    } else if ((node->outline = outline(in, 0, NULL))) {
        for (int c = 0; c < node->child_count; c++)
            broadcast(in->job, node->outline, node->children[c]->outline);
        for (int c = 0; c < node->child_count; c++) take_names(node->outline, node->children[c]->outline);
    }
    if (in->job->status == KL_INVALID) kl_point_to(in->job, in->text, node->place);
    else if (node->outline) in->work += NODE_WORK * (double)kl_elements(node->outline);
}

/* Returns a node's values: a sparse matrix if they can be one, and otherwise a computed array. */
static kl_value *values_of(calculation *in, const kl_node *node, kl_dtype dtype)
{
    kl_compiled compiled;
    if (kl_compile(in->job, in->text, node, in->kept, &compiled) != KL_OK) return NULL;
    kl_value *sparse = kl_evaluate_sparse(in->job, &compiled, dtype, &in->undefined);
    return sparse ? sparse : kl_expression_array(in->job, &compiled, node->outline, dtype);
}

/* Returns whether any cell was missing. */
static bool reduce_columns(const calculation *in, kl_node *node, kl_value *from)
{
    const int64_t columns = kl_columns(from);
    node->array = keep(in, kl_matrix(in->job, KL_FLOAT64, 1, columns));
    if (!node->array) return false;
    double *results = node->array->data;
    if (node->reduction == KL_MEDIAN) return kl_column_medians(in->job, from, results) > 0;
    kl_moments *moments = kl_moments_of(in->job, from, columns, NULL, 1);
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
static bool reduce_rows(const calculation *in, kl_node *node, kl_value *from)
{
    const kl_row_pass pass = {node->reduction == KL_ROWSUM ? KL_ROW_SUM : KL_ROW_NORM, KL_WRITE_STATISTIC,
                              .dtype = KL_FLOAT64};
    node->array =
        keep(in, kl_evaluated(in->job, kl_reduced_rows(in->job, from, kl_columns(from), pass), NULL));
    kl_extent extent = {0};
    if (node->array) kl_find_extent(in->job, node->array, &extent);
    return extent.flags & KL_HAS_MISSING;
}

static void reduce(calculation *in, kl_node *node)
{
    for (int c = 0; c < node->child_count; c++) reduce(in, node->children[c]);
    if (in->job->status != KL_OK || node->kind != KL_REDUCTION_NODE) return;
    const kl_node *argument = node->children[0];
    const bool is_plain = argument->kind == KL_ARRAY_NODE && !argument->array->symbols;
    const kl_stage outer = kl_begin_stage(in->job, 0.4);
    kl_value *from = is_plain ? kl_retain(argument->array) : values_of(in, argument, KL_FLOAT64);
    const bool has_missing = from && (is_of_rows(node) ? reduce_rows : reduce_columns)(in, node, from);
    if (has_missing && !is_plain && kl_is_computed_on_device(from))
        in->undefined += kl_findings_of(in->job, from).count;
    kl_end_stage(in->job, outer);
    kl_release(from);
    node->kind = KL_ARRAY_NODE;
    node->child_count = 0;
}

kl_status kl_calc(kl_job *job, const char *expression, kl_scope scope, kl_value **out)
{
    kl_arena arena = {.job = job};
    calculation in = {job, expression, scope, kl_container(job, KL_LIST), .dtype = KL_DTYPES};
    kl_node *tree = kl_parse_expression(&arena, expression);
    if (tree) bind(&in, tree);
    if (tree && kl_choose_device(job, in.work) == KL_OK) reduce(&in, tree);
    kl_begin_step(job, 1);
    kl_value *made = tree && job->status == KL_OK
                         ? values_of(&in, tree, in.dtype == KL_FLOAT32 ? KL_FLOAT32 : KL_FLOAT64)
                         : NULL;
    kl_findings found = {0};
    if (made && kl_is_computed_on_device(made)) made = kl_evaluated(job, made, &found);
    in.undefined += found.count;
    if (made && in.undefined > 0)
        kl_note(job, "%s %s undefined, like log(-1) or 0/0, and so missing",
                kl_format_count((int64_t)in.undefined).text, in.undefined > 1 ? "values are" : "value is");
    kl_release(in.kept);
    kl_arena_free(&arena);
    return kl_deliver(job, made, out);
}
