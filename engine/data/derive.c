/* A step keeps its expression's `text`, what that `fitted`, and its `operands`, which say what each name
 * meant:
 *
 *     a text, flagged KL_COLUMN      the column of that name
 *     a result                       a matrix of the columns that it names, or if it names none, of all
 *     any other array                itself, as a constant */
#include "engine/data/derive.h"

#include "engine/core/lazy.h"
#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"

static kl_formula recording(kl_job *job, const char *text, kl_scope scope, kl_value *subject)
{
    return (kl_formula){text, scope, subject, kl_result(job, KL_PLAIN_RESULT),
                        .operands = kl_result(job, KL_PLAIN_RESULT)};
}

static void close_recording(kl_formula *formula)
{
    kl_release(formula->fitted);
    kl_release(formula->operands);
}

static kl_value *expression_step(kl_job *job, kl_step_kind kind, const kl_formula *formula)
{
    kl_value *step = kl_new_step(job, kind, NULL);
    kl_add_field(job, step, "text", kl_string(job, formula->text), 0);
    kl_add_field(job, step, "fitted", kl_retain(formula->fitted), 0);
    kl_add_field(job, step, "operands", kl_result(job, KL_PLAIN_RESULT), 0);
    if (step) step->column_names = kl_texts_new(job);
    return kl_delivered(job, step);
}

static void note_read(kl_job *job, kl_value *step, const char *column)
{
    if (kl_step_reads(step)) kl_texts_intern(job, kl_step_reads(step), column, (int64_t)strlen(column));
}

static void add_column_operand(kl_job *job, kl_value *step, const char *name, const char *column)
{
    kl_add_field(job, kl_get(step, "operands"), name, kl_string(job, column), KL_COLUMN);
    note_read(job, step, column);
}

static void add_matrix_operand(kl_job *job, kl_value *step, const char *name, kl_value *value)
{
    if (value->kind == KL_TABLE && value->field_count == 1) {
        add_column_operand(job, step, name, value->fields->name);
        return;
    }
    const kl_value *matrix = value->kind == KL_TABLE ? kl_table_matrix(job, value) : value;
    kl_value *columns = kl_result(job, KL_PLAIN_RESULT);
    if (!columns) return;
    columns->column_names = kl_column_names(job, matrix);
    for (int64_t j = 0; columns->column_names && j < columns->column_names->count; j++)
        note_read(job, step, kl_text(columns->column_names, j));
    if (!columns->column_names && !kl_get(step, "width")) {
        kl_texts_release(step->column_names);
        step->column_names = NULL;
        kl_add_field(job, step, "width", kl_integer(job, kl_is_vector(matrix) ? 1 : kl_columns(matrix)), 0);
    }
    kl_add_field(job, kl_get(step, "operands"), name, columns, 0);
}

/* The constant is a copy, which leaves behind the value's own steps and fields. */
static void add_constant_operand(kl_job *job, kl_value *step, const char *name, kl_value *array)
{
    kl_value *copy = kl_with_names_of(array, kl_array(job, array->dtype, array->ndim, array->shape));
    if (!copy) return;
    kl_fetch_elements(job, array, 0, kl_elements(array), copy->data);
    copy->symbols = kl_texts_retain(array->symbols);
    kl_add_field(job, kl_get(step, "operands"), name, copy, 0);
}

/* Tables share their columns' memory, so that is how a column is known under another name. */
static bool is_same_column(const kl_value *column, const kl_value *value)
{
    return column && value->kind == KL_ARRAY && value->data == column->data &&
           value->dtype == column->dtype && kl_elements(value) == kl_elements(column);
}

static const char *column_name_in(const kl_value *table, const char *name, const kl_value *value)
{
    if (kl_get(table, name)) return name;
    for (int i = 0; i < table->field_count; i++)
        if (is_same_column(table->fields[i].value, value)) return table->fields[i].name;
    return NULL;
}

static bool is_part_of(const kl_value *table, const kl_value *value)
{
    for (int i = 0; value->kind == KL_TABLE && i < value->field_count; i++)
        if (!is_same_column(kl_get(table, value->fields[i].name), value->fields[i].value)) return false;
    return value->kind == KL_TABLE;
}

static kl_value *derive_step(kl_job *job, const kl_formula *formula)
{
    const char *name = formula->name;
    kl_value *step = expression_step(job, KL_DERIVE_STEP, formula);
    if (!step) return NULL;
    step->row_names = kl_one_name(job, name);
    for (int i = 0; job->status == KL_OK && i < formula->operands->field_count; i++) {
        const kl_field operand = formula->operands->fields[i];
        const char *column = column_name_in(formula->subject, operand.name, operand.value);
        if (column) add_column_operand(job, step, operand.name, column);
        else if (is_part_of(formula->subject, operand.value))
            add_matrix_operand(job, step, operand.name, operand.value);
        else if (kl_has_elements(operand.value) && kl_elements(operand.value) == 1)
            add_constant_operand(job, step, operand.name, operand.value);
        else
            kl_with_obstacle(job, step,
                             "derive made %.100s from %.100s, which is not one of its table's columns", name,
                             operand.name);
    }
    return step;
}

static kl_value *with_derived(kl_job *job, const kl_value *table, const kl_formula *formula)
{
    const char *name = formula->name;
    kl_value *column = kl_calc_column(job, formula, kl_rows(table), KL_AS_COLUMN);
    if (job->status == KL_INVALID) kl_explain(job, "in %s=, ", kl_excerpt(name, (int64_t)strlen(name)).text);
    kl_value *added = kl_table_like(job, table);
    kl_add_column(job, added, name, column);
    kl_value *made = kl_with_columns(job, table, added);
    kl_release(added);
    kl_release(column);
    return made;
}

kl_status kl_derive(kl_job *job, kl_value *value, const kl_derivation *columns, int count, kl_scope scope,
                    kl_value **out)
{
    kl_value *table = kl_as_table(job, value);
    for (int i = 0; i < count && kl_check(job) == KL_OK; i++) {
        const kl_stage outer = kl_begin_stage(job, 1.0 / (count - i));
        kl_formula formula = recording(job, columns[i].expression, scope, table);
        formula.name = columns[i].name;
        kl_value *made = with_derived(job, table, &formula);
        kl_remember(job, made, table, derive_step(job, &formula));
        close_recording(&formula);
        kl_release(table);
        table = made;
        kl_end_stage(job, outer);
    }
    return kl_deliver(job, table, out);
}

/* Whether an operand has something for each of the result's rows. */
static bool gives_rows(const kl_value *operand, const kl_value *made)
{
    if (operand->kind == KL_TABLE) return true;
    if (kl_is_vector(made)) return kl_elements(operand) > 1;
    return operand->ndim == made->ndim && kl_rows(operand) > 1;
}

/* Returns the table or matrix of which a name like t.mass is a column, or NULL. */
static kl_value *owner_of(kl_job *job, kl_scope scope, const char *name)
{
    const char *dot = strchr(name, '.');
    char *before = dot ? kl_allocate(job, dot - name + 1, 1) : NULL;
    kl_value *owner =
        before ? scope.find(scope.owner, memcpy(before, name, (size_t)(dot - name)), NULL) : NULL;
    kl_free(before);
    return owner && (owner->kind == KL_TABLE ||
                     (owner->column_names && kl_texts_find(owner->column_names, dot + 1) >= 0))
               ? owner
               : NULL;
}

static void remember_calc(kl_job *job, const kl_formula *formula, kl_value *made)
{
    kl_value *step = expression_step(job, KL_CALC_STEP, formula);
    const kl_value *source = NULL;
    const char *source_name = NULL;
    for (int i = 0; job->status == KL_OK && i < formula->operands->field_count; i++) {
        const kl_field operand = formula->operands->fields[i];
        if (!gives_rows(operand.value, made)) {
            add_constant_operand(job, step, operand.name, operand.value);
            continue;
        }
        const kl_value *owner = owner_of(job, formula->scope, operand.name),
                       *whole = owner ? owner : operand.value;
        if (owner) add_column_operand(job, step, operand.name, strchr(operand.name, '.') + 1);
        else add_matrix_operand(job, step, operand.name, operand.value);
        if (source && source != whole)
            kl_with_obstacle(job, step, "calc took its rows from both %.100s and %.100s", source_name,
                             operand.name);
        if (!source || !source->steps) source = whole, source_name = operand.name;
    }
    if (source) kl_remember(job, made, source, step);
    else kl_release(step);
}

kl_status kl_calc_and_remember(kl_job *job, const char *expression, kl_scope scope, kl_value **out)
{
    kl_formula formula = recording(job, expression, scope, NULL);
    kl_value *made = NULL;
    if (kl_calc(job, &formula, &made) == KL_OK) remember_calc(job, &formula, made);
    close_recording(&formula);
    return kl_deliver(job, made, out);
}

typedef struct {
    kl_job *job;
    const kl_value *operands;
    kl_value *rows, *found; /* the second is a result, which keeps each name's new value */
} repetition;

static kl_value *find_again(void *owner, const char *name, const kl_value *subject)
{
    (void)subject;
    const repetition *own = owner;
    kl_job *job = own->job;
    const kl_field *meant = kl_find_field(own->operands, name);
    if (meant && kl_has_elements(meant->value) && !meant->flags) return meant->value;
    if (meant && !kl_get(own->found, name))
        kl_add_field(job, own->found, name,
                     meant->flags ? kl_find_column(job, own->rows, kl_text_at(meant->value, 0))
                     : meant->value->column_names
                         ? kl_matrix_of_columns(job, own->rows, meant->value->column_names)
                         : kl_retain(own->rows),
                     0);
    if (!kl_get(own->found, name)) kl_fail(job, KL_INVALID, "the new rows have nothing for %s", name);
    return kl_get(own->found, name);
}

kl_value *kl_repeat_expression(kl_job *job, const kl_value *step, kl_value *rows)
{
    const bool derives = kl_kind_of_step(step) == KL_DERIVE_STEP;
    repetition again = {job, kl_get(step, "operands"), derives ? kl_as_table(job, rows) : kl_retain(rows),
                        kl_result(job, KL_PLAIN_RESULT)};
    const kl_formula formula = {kl_text_at(kl_get(step, "text"), 0),
                                {&again, find_again},
                                .fitted = kl_get(step, "fitted"),
                                .name = derives ? kl_text(kl_step_writes(step), 0) : NULL};
    kl_value *made = NULL;
    if (job->status == KL_OK && derives) made = with_derived(job, again.rows, &formula);
    else kl_calc(job, &formula, &made);
    kl_release(again.rows);
    kl_release(again.found);
    return made;
}
