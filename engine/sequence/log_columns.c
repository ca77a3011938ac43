#include "engine/sequence/log_columns.h"

#include <ctype.h>
#include <strings.h>

#include "engine/core/memory.h"
#include "engine/data/radix_sort.h"

/* Whether one of a name's words is among `words`, in any case. Names are cut as in user_id, "Case ID" and
 * caseId. */
static bool has_word(const char *name, const char *const *words)
{
    for (size_t length; *name; name += KL_MAX(length, 1)) {
        for (length = 0; isalpha((unsigned char)name[length]); length++)
            if (length > 0 && islower((unsigned char)name[length - 1]) &&
                isupper((unsigned char)name[length]))
                break;
        for (const char *const *word = words; *word; word++)
            if (strlen(*word) == length && strncasecmp(name, *word, length) == 0) return true;
    }
    return false;
}

/* Whether the first rows have more than one value, and some value twice. */
static bool repeats(kl_job *job, const kl_value *column)
{
    enum { SAMPLE = 1 << 14 };
    const int64_t count = KL_MIN(kl_elements(column), SAMPLE);
    kl_keyed_row *rows = kl_allocate(job, 2 * count, sizeof *rows);
    if (!rows) return false;
    kl_keyed_rows list = {rows, rows + count, count};
    for (int64_t i = 0; i < count; i++)
        rows[i].key = kl_is_float(column->dtype) ? kl_bits_of(kl_real_at(column, i))
                                                 : (uint64_t)kl_integer_at(column, i);
    const kl_outer_step outer = kl_begin_inner_step(job);
    kl_radix_sort(job, &list);
    kl_end_inner_step(job, outer);
    int64_t distinct = 1;
    for (int64_t i = 1; i < count; i++) distinct += list.rows[i].key != list.rows[i - 1].key;
    kl_free(rows);
    return distinct > 1 && distinct < count;
}

/* A word for whose events they are is a surer sign than "id", which a product has too. */
static const char *const id_signs[2][16] = {{"case", "caseid", "trace", "session", "sessionid", "user",
                                             "userid", "visitor", "visitorid", "customer", "client",
                                             "patient", "player", "subject", "participant"},
                                            {"id", "uid", "uuid"}};

bool kl_is_named_like_id(const char *name)
{
    return has_word(name, id_signs[0]) || has_word(name, id_signs[1]);
}

const char *kl_id_column(kl_job *job, const kl_value *table, const char *states)
{
    for (int sign = 0; sign < KL_LENGTH(id_signs); sign++)
        for (const kl_field *column = table->fields; column < table->fields + table->field_count; column++)
            if (strcmp(column->name, states) != 0 && has_word(column->name, id_signs[sign]) &&
                repeats(job, column->value))
                return column->name;
    return NULL;
}

const char *kl_time_column(const kl_value *table, const char *states)
{
    static const char *const signs[] = {"time", "timestamp", "date", "datetime", "ts", "at", NULL};
    for (const kl_field *column = table->fields; column < table->fields + table->field_count; column++)
        if (strcmp(column->name, states) != 0 && has_word(column->name, signs)) return column->name;
    return NULL;
}
