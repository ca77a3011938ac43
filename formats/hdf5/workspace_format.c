#include "formats/hdf5/workspace_format.h"

#include <libdeflate.h>
#include <stdio.h>

#include "engine/core/lazy.h"

const char *const kl_workspace_kinds[KL_LIST + 1] = {"array", "sequences", "table", "result", "list"};
const char *const kl_text_roles[3] = {"symbols", "row_names", "column_names"};
const char *const kl_value_roles[2] = {"bags", "origin"};

kl_texts **kl_texts_in(const kl_value *value, int role)
{
    kl_value *own = (kl_value *)value;
    return (kl_texts * *const[]){kl_has_elements(own) ? &own->symbols : NULL, &own->row_names,
                                 &own->column_names}[role];
}

kl_value **kl_value_in(const kl_value *value, int role)
{
    kl_value *own = (kl_value *)value;
    return (kl_value * *const[]){own->kind == KL_TABLE ? &own->table.documents : NULL, &own->origin}[role];
}

void kl_add_to_crc(kl_archive *shared, const void *data, int64_t bytes)
{
    if (bytes > 0) shared->crc = libdeflate_crc32(shared->crc, data, (size_t)bytes);
}

void kl_add_entries_to_crc(kl_archive *shared, kl_sparse entries)
{
    kl_add_to_crc(shared, entries.starts->data, kl_bytes(entries.starts));
    kl_add_to_crc(shared, entries.indices->data, kl_bytes(entries.indices));
    kl_add_to_crc(shared, entries.values->data, kl_bytes(entries.values));
}

void kl_add_origin_to_crc(kl_archive *shared, const kl_value *origin)
{
    for (int i = 0; i < origin->field_count; i++) {
        const kl_value *part = origin->fields[i].value;
        const char *text = part->symbols ? kl_text_at(part, 0) : NULL;
        kl_add_to_crc(shared, text ? text : part->data, text ? (int64_t)strlen(text) + 1 : kl_bytes(part));
    }
}

void kl_add_value_to_crc(kl_job *job, kl_archive *shared, const kl_value *value, bool is_sparse)
{
    const kl_value *array = kl_has_elements(value) ? value : &(kl_value){0};
    int64_t facts[] = {value->kind,        value->kind == KL_RESULT ? value->result.type : 0,
                       array->is_flag,     array->is_vectors,
                       value->field_count, array->dtype,
                       array->ndim,        kl_documents(value) != NULL};
    kl_add_to_crc(shared, facts, sizeof facts);
    kl_add_to_crc(shared, array->shape, array->ndim * 8);
    if (kl_has_elements(value) && !is_sparse)
        for (kl_walk at = kl_walk_over(job, value, kl_all_elements(value)); kl_walk_on(&at);)
            kl_add_to_crc(shared, at.data, at.count * kl_dtype_size(value->dtype));
    for (int i = 0; i < value->field_count; i++) {
        kl_add_to_crc(shared, value->fields[i].name, (int64_t)strlen(value->fields[i].name) + 1);
        kl_add_to_crc(shared, &value->fields[i].flags, sizeof value->fields[i].flags);
    }
}

kl_small_string kl_numbered_name(const char *stem, int64_t number)
{
    kl_small_string words;
    snprintf(words.text, sizeof words.text, "%s%ld", stem, number);
    return words;
}
