/* The evidence on which a dialect is guessed: a file's first records, and what they show. */
#pragma once

#include "formats/delimited/records.h"

enum { KL_SAMPLED_RECORDS = 1000, KL_MAX_TITLES = 30 };

typedef struct {
    const char *start;
    int64_t cells, filled, numbers, words;
    bool first_is_empty, last_is_empty;
} kl_record_facts;

kl_record_facts kl_facts_of_record(const kl_syntax *syntax, const char *start);

static inline bool kl_is_all_words(const kl_record_facts *record)
{
    return record->words > 0 && record->words == record->filled;
}

/* The first records, as one syntax cuts them. */
typedef struct {
    kl_record_facts records[KL_SAMPLED_RECORDS];
    int count;
    const char *end;
    int64_t cells; /* the commonest number in a record */
    double score;  /* for the separator: higher if records have one length, and if cells are numbers */
} kl_sample;

void kl_take_sample(const kl_syntax *syntax, const char *text, kl_sample *sample);

/* What the columns below say of a record that might be a header. */
typedef struct {
    bool word_over_numbers, number_over_numbers, word_recurs;
    bool counts_up; /* 0, 1, 2..., as pandas names columns; a lone 0 counts only over fractions */
    bool is_scale;  /* rising integers that are years, or that stand over fractions */
} kl_header_signs;

kl_header_signs kl_compare_with_body(const kl_syntax *syntax, const kl_sample *sample, int top);

/* A cell that is a number with one decimal mark and not with the other is evidence. 1,234 and 1.234 are
 * doubtful. The pointers are to the first cells of their kinds, or NULL. */
typedef struct {
    int64_t for_point, for_comma;
    const char *comma, *doubtful_comma, *doubtful_point;
} kl_mark_evidence;

/* Goes through the records from `start` to `end`, or until a sample's worth has shown a point. */
kl_mark_evidence kl_weigh_marks(kl_job *job, const kl_syntax *syntax, const char *start, const char *end);

static inline bool kl_is_decisive(const kl_mark_evidence *marks)
{
    return marks->for_point + marks->for_comma > 0;
}
