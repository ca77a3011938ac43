#include "app/shell/field_options.h"

#include "app/render/table.h"
#include "engine/core/grid.h"

typedef struct {
    char *text;
    int64_t length;
} growing_text;

static void append(kl_job *job, growing_text *to, const char *text, size_t length)
{
    if (!kl_grow(job, &to->text, to->length + (int64_t)length + 1, 1)) return;
    memcpy(to->text + to->length, text, length);
    to->length += (int64_t)length;
}

static void append_numbers(call *in, growing_text *to, const option *form, const char *name)
{
    kl_job *job = &in->job;
    const kl_value *value = find_value(in, name);
    if (!value) return;
    if (value->kind == KL_TABLE && value->field_count == 1) value = value->fields->value;
    const bool takes_many = form->type == OPTION_LIST;
    if (value->kind != KL_ARRAY || value->symbols || !kl_is_vector(value) || kl_elements(value) == 0 ||
        (kl_elements(value) > 1 && !takes_many))
        kl_fail(job, KL_INVALID, "%s= takes %s, and %s is %s", form->name,
                takes_many ? "numbers" : "one number", name, summary_of(value).text);
    for (int64_t i = 0; kl_check(job) == KL_OK && i < kl_elements(value); i++) {
        kl_cell element = kl_read_cell(job, value, i);
        const char *number = kl_cell_text(&element);
        append(job, to, ",", i > 0);
        append(job, to, number, strlen(number));
    }
}

/* The length of what comes before the next comma, colon or two dots. */
static size_t piece_length(const char *text)
{
    size_t length = 0;
    while (text[length] && !strchr(",:", text[length]) && strncmp(text + length, "..", 2) != 0) length++;
    return length;
}

word with_numbers_of_fields(call *in, const option *form, word text)
{
    if (form->type != OPTION_INTEGER && form->type != OPTION_NUMBER && form->type != OPTION_LIST &&
        form->type != OPTION_RANGE && form->type != OPTION_INTERVAL)
        return text;
    growing_text made = {0};
    for (const char *at = text.text; *at && in->job.status == KL_OK;) {
        const size_t length = piece_length(at), gap = strspn(at + length, ",:.");
        const char *name = name_length(at) ? copied(in, at, length) : NULL;
        if (name && root_of(in, name)) append_numbers(in, &made, form, name);
        else append(&in->job, &made, at, length);
        append(&in->job, &made, at + length, gap);
        at += length + gap;
    }
    char *whole = made.text ? copied(in, made.text, (size_t)made.length) : NULL;
    kl_free(made.text);
    return whole ? (word){whole, NULL} : text;
}
