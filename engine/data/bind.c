#include "engine/data/bind.h"

#include <stdio.h>

#include "engine/core/operand.h"
#include "engine/data/rows.h"
#include "engine/data/tables.h"

enum { NODE_WORK = 16 };

kl_value *kl_keep(const kl_calculation *in, kl_value *value)
{
    kl_add_field(in->job, in->kept, "", value, 0);
    return in->job->status == KL_OK ? value : NULL;
}

static kl_small_string offset_of(const kl_calculation *in, const kl_node *node)
{
    kl_small_string offset;
    snprintf(offset.text, sizeof offset.text, "%td", node->place - in->formula->text);
    return offset;
}

kl_value *kl_fitted_for(const kl_calculation *in, const kl_node *node)
{
    return in->formula->fitted ? kl_get(in->formula->fitted, offset_of(in, node).text) : NULL;
}

void kl_store_fitted(const kl_calculation *in, const kl_node *node, kl_value *value)
{
    kl_add_field(in->job, in->formula->fitted, offset_of(in, node).text, value, 0);
}

static kl_value *outline(const kl_calculation *in, int ndim, const int64_t *shape)
{
    return kl_keep(in, kl_bare_array(in->job, KL_FLOAT64, ndim, shape));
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

static void become_array(kl_node *node, kl_value *array)
{
    *node = (kl_node){KL_ARRAY_NODE, node->place, .array = array, .outline = array,
                      .is_text = array && array->symbols};
}

/* `is_operand` says that no column function lies between the name and the result. */
static void bind_name(kl_calculation *in, kl_node *node, bool is_operand)
{
    kl_job *job = in->job;
    const kl_formula *formula = in->formula;
    kl_value *value =
        formula->subject ? kl_keep(in, kl_find_column(job, formula->subject, node->text)) : NULL;
    if (!value && job->status == KL_OK)
        value = formula->scope.find(formula->scope.owner, node->text, formula->subject);
    if (value && kl_documents(value))
        kl_fail(job, KL_INVALID,
                "%s is documents, and an expression needs numbers. Make their matrix with terms, as in: x = "
                "terms %s",
                node->text, node->text);
    if (value && is_operand && formula->operands && !kl_get(formula->operands, node->text))
        kl_add_field(job, formula->operands, node->text, kl_retain(value), 0);
    become_array(node, value ? kl_as_symbols(job, value) : NULL);
    if (node->array && node->array->ndim > 0)
        in->dtype = in->dtype == KL_FLOAT64 ? KL_FLOAT64 : kl_real_dtype(node->array);
}

static void outline_reduction(const kl_calculation *in, kl_node *node)
{
    const kl_value *from = node->children[0]->outline;
    const int ndim = KL_MAX(from->ndim, 2);
    int64_t shape[KL_MAX_DIMENSIONS];
    for (int i = 0; i < ndim; i++)
        shape[i] = i < from->ndim && (i == 0) == kl_is_of_rows(node) ? from->shape[i] : 1;
    node->outline = outline(in, ndim, shape);
    if (node->outline && kl_is_of_rows(node)) node->outline->row_names = kl_texts_retain(from->row_names);
    else if (node->outline) node->outline->column_names = kl_texts_retain(from->column_names);
}

static void outline_date(const kl_calculation *in, kl_node *node)
{
    const kl_node *text = node->children[0];
    if (!text->is_text && text->kind != KL_ARRAY_NODE)
        kl_fail(in->job, KL_INVALID,
                "date takes a column, or a text in single quotes, as in: date('2024-01-31')");
    if (node->child_count > 1 && node->children[1]->kind != KL_TEXT_NODE)
        kl_fail(in->job, KL_INVALID, "date's format goes in single quotes, as in: date(day, '%%d/%%m/%%Y')");
    node->outline = text->outline;
}

/* These give text if the values that they choose between are text. */
static bool chooses_text(const kl_node *node)
{
    const bool chooses = node->opcode == KL_OP_IF || node->opcode == KL_OP_FILL ||
                         node->opcode == KL_OP_MIN || node->opcode == KL_OP_MAX;
    return chooses && node->children[node->child_count - 1]->is_text &&
           node->children[node->child_count - 2]->is_text;
}

static void bind(kl_calculation *in, kl_node *node, bool is_operand)
{
    if (node->outline) return;
    const bool is_of_columns = node->kind == KL_REDUCTION_NODE && !kl_is_of_rows(node);
    if (is_of_columns && kl_fitted_for(in, node)) become_array(node, kl_fitted_for(in, node));
    for (int c = 0; c < node->child_count && in->job->status == KL_OK; c++)
        bind(in, node->children[c], is_operand && !is_of_columns);
    if (in->job->status != KL_OK || node->outline) return;
    if (node->kind == KL_NAME_NODE) {
        bind_name(in, node, is_operand);
    } else if (node->kind == KL_REDUCTION_NODE) {
        outline_reduction(in, node);
    } else if (node->kind == KL_DATE_NODE) {
        outline_date(in, node);
    } else if ((node->outline = outline(in, 0, NULL))) {
        for (int c = 0; c < node->child_count; c++)
            broadcast(in->job, node->outline, node->children[c]->outline);
        for (int c = 0; c < node->child_count; c++) take_names(node->outline, node->children[c]->outline);
        node->is_text = node->kind == KL_TEXT_NODE || chooses_text(node);
    }
    if (in->job->status == KL_INVALID) kl_point_to(in->job, in->formula->text, node->place);
    else if (node->outline) in->work += NODE_WORK * (double)kl_elements(node->outline);
}

void kl_bind_tree(kl_calculation *in, kl_node *tree)
{
    bind(in, tree, true);
}
