#include "engine/sequence/chain.h"

#include "engine/core/operand.h"
#include "engine/core/sequences.h"
#include "engine/sequence/event_log.h"

/* A column of nothing but empty cells loads as numbers. */
static bool holds_numbers(const kl_value *column)
{
    if (column->symbols) return false;
    for (int64_t row = 0; row < kl_elements(column); row++)
        if (!isnan(kl_real_at(column, row))) return true;
    return false;
}

static bool is_table_of_text_states(const kl_value *value)
{
    if (value->kind != KL_TABLE || value->field_count < 2 || kl_documents(value) ||
        kl_numeric_columns(value) == value->field_count)
        return false;
    for (int j = 0; j < value->field_count; j++)
        if (holds_numbers(value->fields[j].value)) return false;
    return true;
}

kl_value *kl_as_sequences(kl_job *job, kl_value *value, kl_log_keys log, double work)
{
    if (job->status != KL_OK) return NULL;
    if (log.ids || log.times) return kl_sequences_of_log(job, value, log, work);
    kl_value *sequences =
        is_table_of_text_states(value) ? kl_text_matrix(job, value) : kl_retain(kl_as_symbols(job, value));
    if (sequences) kl_choose_device(job, work * (double)kl_elements(sequences));
    return kl_delivered(job, sequences);
}

kl_sequence_bounds kl_bounds_of(const kl_value *sequences)
{
    if (sequences->kind == KL_SEQUENCES)
        return (kl_sequence_bounds){kl_get(sequences, "starts")->data, .count = kl_rows(sequences)};
    if (kl_is_vector(sequences)) return (kl_sequence_bounds){.count = 1, .width = kl_elements(sequences)};
    return (kl_sequence_bounds){.count = kl_rows(sequences), .width = kl_columns(sequences)};
}

kl_status kl_chain_of(kl_job *job, kl_value *sequences, kl_chain *chain)
{
    *chain = (kl_chain){.sequences = sequences};
    const kl_outer_step outer = kl_begin_inner_step(job);
    kl_value *counted = NULL;
    if (kl_count(job, sequences, (kl_count_options){0}, &counted) == KL_OK) {
        chain->states = kl_retain(kl_get(counted, "value"));
        const uint64_t *values = chain->states->data, count = (uint64_t)kl_elements(chain->states);
        const bool has_gaps = count == 0 || count > INT32_MAX || values[count - 1] - values[0] != count - 1;
        chain->codes = has_gaps ? kl_codes_among(job, sequences, chain->states) : kl_retain(sequences);
        chain->rule = (kl_value_rule){has_gaps ? 0 : values[0], (uint32_t)count};
    }
    kl_end_inner_step(job, outer);
    kl_release(counted);
    return job->status;
}

void kl_chain_free(kl_chain *chain)
{
    kl_release(chain->sequences);
    kl_release(chain->states);
    kl_release(chain->codes);
}
