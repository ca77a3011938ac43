/* Splits a value into the named arrays that are saved for other programs. */
#include "engine/core/sequences.h"
#include "engine/core/text_column.h"
#include "formats/reader.h"

kl_value *kl_parts_to_save(kl_job *job, kl_value *value, const char *name, const kl_value *origin)
{
    kl_value *parts = kl_result(job, KL_PLAIN_RESULT);
    const kl_texts *rows = value->row_names;
    if (value->kind == KL_SEQUENCES) kl_add_field(job, parts, name, kl_spelled_sequences(job, value, 0), 0);
    else if (kl_has_elements(value)) kl_add_field(job, parts, name, kl_retain(value), 0);
    for (int i = 0; !kl_has_elements(value) && i < value->field_count; i++) {
        const kl_field *field = &value->fields[i];
        if (field->flags & KL_HIDDEN) continue;
        kl_add_field(job, parts, field->name, kl_read_field(job, field), 0);
        if (!rows && field->flags & KL_LONG) rows = field->value->row_names;
    }
    if (rows && parts) {
        char own[] = "____row_names", *unused = strchr(own, 'r');
        while (unused > own && kl_get(parts, unused)) unused--;
        kl_add_field(job, parts, unused, kl_vector_of_names(job, rows), KL_EXPORT_ONLY);
    }
    if (value->column_names)
        kl_add_field(job, parts, "column_names", kl_vector_of_names(job, value->column_names), 0);
    for (int i = 0; origin && value->kind == KL_RESULT && i < origin->field_count; i++)
        kl_add_field(job, parts, origin->fields[i].name, kl_retain(origin->fields[i].value), 0);
    if (value->kind == KL_SEQUENCES)
        kl_note(
            job,
            "each sequence is saved as one string. To bring them back as sequences, use: save all FILE.h5");
    if (kl_documents(value))
        kl_note(job, "the documents' columns are saved. To keep their terms too, use: save all FILE.h5");
    return kl_delivered(job, parts);
}
