/* Resolves a text like `r.labels` to the value that it names. */
#include "app/render/table.h"
#include "app/shell/mistakes.h"
#include "engine/core/lazy.h"
#include "engine/data/steps.h"
#include "engine/data/tables.h"

/* A prepared table's column remembers the table's steps. */
static kl_value *column_of(call *in, kl_value *table, const kl_field *field)
{
    kl_job *job = &in->job;
    kl_value *column = kl_with_names_of(field->value, kl_view(job, field->value, 0, kl_rows(table))),
             *step = kl_new_step(job, KL_COLUMN_STEP, NULL);
    if (step) step->column_names = kl_one_name(job, field->name);
    return hold(in, kl_remember(job, column, table, step));
}

/* Returns the number of a matrix's column, or -1. */
static int64_t column_named(call *in, const kl_value *value, const char *name)
{
    const bool has_names = value->kind == KL_ARRAY && value->column_names && value->ndim == 2;
    return has_names && kl_texts_index(&in->job, value->column_names)
               ? kl_texts_find(value->column_names, name)
               : -1;
}

static bool has_named_fields(const kl_value *value)
{
    return value->kind == KL_TABLE || value->kind == KL_RESULT ||
           (value->kind == KL_ARRAY && value->field_count > 0);
}

static kl_value *field_of(call *in, kl_value *container, const char *owner, const char *name)
{
    if (column_named(in, container, name) >= 0) return hold(in, kl_find_column(&in->job, container, name));
    const bool has_fields = has_named_fields(container);
    const kl_field *field = has_fields ? kl_find_field(container, name) : NULL;
    if (field && container->kind == KL_TABLE && container->steps) return column_of(in, container, field);
    if (is_nameable(field)) return hold(in, kl_read_field(&in->job, field));
    kl_suggestion nearest = {.misspelt = name};
    char names[500] = "";
    for (int i = 0; has_fields && i < container->field_count; i++) {
        if (!is_nameable(&container->fields[i])) continue;
        kl_consider(&nearest, container->fields[i].name);
        kl_append_to_list(names, sizeof names, container->fields[i].name);
    }
    kl_fail(&in->job, KL_INVALID, "%s has no %s called %s.%s It %s %s", owner,
            container->kind == KL_TABLE ? "column" : "field", name, nearest.text, has_fields ? "has:" : "is",
            has_fields ? names : summary_of(container).text);
    return NULL;
}

static kl_value *in_memory(call *in, kl_value *value)
{
    if (!value || !kl_is_lazy(value) || (in->command && in->command->flags & BY_BLOCKS)) return value;
    bool shared = in->job.shares_rows;
    in->job.shares_rows = true; /* so that each rank reads only its own rows */
    kl_value *read = hold(in, kl_in_memory(&in->job, value));
    in->job.shares_rows = shared;
    return kl_remember(&in->job, read, value, NULL);
}

kl_status check_name(kl_job *job, const char *name)
{
    if (!*name || name[name_length(name)])
        return kl_fail(job, KL_INVALID,
                       "\"%s\" cannot be a name. Use letters, digits and _, and no digit first", name);
    return strcmp(name, "all") == 0 ? kl_fail(job, KL_INVALID, "the name all is reserved. Choose another")
                                    : job->status;
}

/* Looks up the part of a text before any dot. */
static const kl_binding *binding_of(call *in, const char *text)
{
    const char *name = copied(in, text, strcspn(text, "."));
    if (!name) return NULL;
    const kl_binding *binding = kl_look_up(&in->session->arguments, name);
    return binding ? binding : kl_look_up(&in->session->workspace, name);
}

kl_value *root_of(call *in, const char *text)
{
    const kl_binding *binding = binding_of(in, text);
    return binding ? binding->value : NULL;
}

bool names_field(call *in, const char *text)
{
    const char *name = field_name(text);
    const kl_value *root = name ? root_of(in, text) : NULL;
    return root && (column_named(in, root, name) >= 0 ||
                    (has_named_fields(root) && is_nameable(kl_find_field(root, name))));
}

kl_value *find_value(call *in, const char *text)
{
    size_t length = strcspn(text, ".");
    char *name = copied(in, text, length);
    if (kl_check(&in->job) != KL_OK) return NULL;
    const kl_binding *binding = binding_of(in, name);
    if (!binding) refuse_value(in, text, name);
    else if (binding->spoiled)
        kl_fail(&in->job, KL_INVALID, "the command that was to make %s failed, so this one cannot run", name);
    kl_value *value = binding && !binding->spoiled ? binding->value : NULL;
    return value && text[length] ? field_of(in, value, name, text + length + 1) : value;
}

kl_value *named_value(call *in, const char *text)
{
    return in_memory(in, find_value(in, text));
}

kl_value *labels_option(call *in, const char *name)
{
    const char *text = option_of(in, name)->text;
    const kl_binding *binding = text && field_name(text) ? binding_of(in, text) : NULL;
    const kl_value *fit = binding && !binding->spoiled ? binding->value : NULL;
    const kl_field *field = fit && fit->kind == KL_RESULT ? kl_find_field(fit, field_name(text)) : NULL;
    const kl_value *clusters = field && field->flags & KL_NARROWED
                                   ? kl_get(fit, kl_get(fit, "centroids") ? "centroids" : "size")
                                   : NULL;
    if (!clusters || kl_rows(clusters) > INT8_MAX + 1) return value_option(in, name);

    /* Read as signed, the byte for no label is -1. */
    kl_value *labels = hold(in, kl_view(&in->job, field->value, 0, kl_elements(field->value)));
    if (labels) labels->dtype = KL_INT8;
    return labels;
}

/* A name that is not a plain word is offered in backquotes. */
static void refuse_operand(call *in, const char *name, const kl_value *subject)
{
    const kl_workspace *workspace = &in->session->workspace;
    kl_texts *columns = kl_column_names(&in->job, subject);
    kl_suggestion nearest = {.misspelt = name};
    char names[400] = "";
    for (int64_t j = 0; columns && j < columns->count; j++) {
        const char *column = kl_text(columns, j);
        const kl_suggestion before = nearest;
        kl_consider(&nearest, column);
        if (column[name_length(column)] && strcmp(before.text, nearest.text) != 0)
            snprintf(nearest.text, sizeof nearest.text, " Did you mean `%.100s`?", column);
        kl_append_to_list(names, sizeof names, column);
    }
    for (int i = 0; i < workspace->count; i++) kl_consider(&nearest, workspace->bindings[i].name);
    kl_fail(&in->job, KL_INVALID, "there is no column or value called %s.%s%s%s", name, nearest.text,
            nearest.text[0] || !names[0] ? "" : " Text goes in single quotes. The columns are: ",
            nearest.text[0] ? "" : names);
    kl_texts_release(columns);
}

static kl_value *find_operand(void *owner, const char *name, const kl_value *subject)
{
    call *in = owner;
    if (subject && !root_of(in, name)) refuse_operand(in, name, subject);
    kl_value *value = find_value(in, name);
    if (value && value->kind == KL_SEQUENCES)
        kl_fail(&in->job, KL_INVALID, "%s is sequences, and an expression takes arrays and tables", name);
    return in->job.status == KL_OK ? value : NULL;
}

kl_scope scope_of(call *in)
{
    return (kl_scope){in, find_operand};
}
