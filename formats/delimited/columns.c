#include "formats/delimited/columns.h"

#include <stdio.h>
#include <stdlib.h>

#include "engine/core/suggestion.h"

/* A column with no name, or with one that is taken, is told apart by its position. */
static void add_name(kl_job *job, kl_texts *names, kl_text_cell cell)
{
    int64_t position = names->count;
    bool is_named = cell.start != cell.end;
    if (is_named) kl_texts_intern(job, names, cell.start, cell.end - cell.start);
    for (int64_t number = position; job->status == KL_OK && names->count == position; number++) {
        char name[256];
        int length =
            snprintf(name, sizeof name, "%s_%ld", is_named ? kl_cell_excerpt(cell).text : "column", number);
        kl_texts_intern(job, names, name, length);
    }
}

kl_texts *kl_name_columns(const kl_survey *survey)
{
    kl_job *job = survey->job;
    const kl_dialect *dialect = &survey->dialect;
    const char *header = dialect->header;
    char *unquoted = NULL;
    kl_texts *names = kl_texts_new(job);
    if (header && dialect->has_row_names && !dialect->header_is_short)
        kl_next_cell(&header, dialect->separator);
    for (int64_t j = dialect->has_row_names; j < dialect->columns && job->status == KL_OK; j++) {
        kl_text_cell cell = header ? kl_next_cell(&header, dialect->separator) : (kl_text_cell){0};
        add_name(job, names, kl_unquote(job, cell, &unquoted));
    }
    kl_free(unquoted);
    return names;
}

/* Says why a column that looks numeric is text, and warns where NA may be Namibia or North America. */
static void note_words(const kl_survey *survey, const kl_column_survey *found, const char *name,
                       int64_t numbers)
{
    kl_text_cell word = found->first_word;
    kl_small_string excerpt = kl_cell_excerpt(word);
    bool has_unit = kl_is_number_with_unit(word, survey->dialect.decimal);
    if (found->kinds[KL_NOT_AVAILABLE] && word.end - word.start == 2 &&
        strspn(word.start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2)
        kl_note(survey->job,
                "in column %s, NA is taken for missing. If it is a code like %s, quote it and add text=%s",
                name, excerpt.text, name);
    if (survey->job->note_count < KL_MAX_NOTES && (has_unit || numbers >= found->kinds[KL_WORD]))
        kl_note(survey->job,
                "column %s is read as text, because of \"%s\" on line %ld (%s such of %s cells)%s", name,
                excerpt.text, kl_line_of(&survey->text, word.start),
                kl_format_count(found->kinds[KL_WORD]).text, kl_format_count(survey->rows).text,
                has_unit ? ". Save the numbers without their signs or units"
                : kl_is_number(kl_parse_cell(word, survey->dialect.decimal == '.' ? ',' : '.', false).kind)
                    ? ". If that is its decimal mark, add decimal="
                    : "");
}

static kl_dtype type_of(const kl_survey *survey, const kl_column_survey *found, const char *name)
{
    const int64_t *kinds = found->kinds;
    int64_t numbers = kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] + kinds[KL_HUGE_INTEGER] + kinds[KL_REAL];
    if (kinds[KL_WORD]) note_words(survey, found, name, numbers);
    if (kinds[KL_WORD] || (found->placeholders && !numbers)) return KL_DTYPES;
    if (kinds[KL_INTEGER] == survey->rows) return KL_INT64;
    if (kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] == survey->rows && !found->has_negative) return KL_UINT64;
    bool would_round = found->has_long || kinds[KL_LARGE_INTEGER] || kinds[KL_HUGE_INTEGER];
    if (would_round && !kinds[KL_REAL]) {
        kl_note(survey->job,
                "column %s is read as text, since no numeric type holds all its long integers exactly", name);
        return KL_DTYPES;
    }
    if (would_round)
        kl_note(survey->job,
                "column %s is float64, which rounds its long integers. To keep them exact, add text=%s", name,
                name);
    kl_text_cell first = found->first_placeholder;
    if (found->placeholders && survey->job->note_count < KL_MAX_NOTES)
        kl_note(survey->job,
                "in column %s, \"%s\" on line %ld is taken for a missing number (%s such). If it is not, add "
                "text=%s",
                name, kl_cell_excerpt(first).text, kl_line_of(&survey->text, first.start),
                kl_format_count(found->placeholders).text, name);
    return KL_FLOAT64;
}

/* Returns the column that an option names or numbers, or -1, with the job failed, if there is none. */
static int64_t find_column(const kl_survey *survey, const kl_texts *names, const char *option,
                           const char *wanted)
{
    int64_t j = kl_texts_find(names, wanted);
    if (j < 0 && wanted[0] && !wanted[strspn(wanted, "0123456789")]) j = strtoll(wanted, NULL, 10);
    if (j >= 0 && j < names->count) return j;
    char listed[400] = "";
    kl_suggestion nearest = {.misspelt = wanted};
    for (j = 0; j < names->count; j++) {
        kl_consider(&nearest, kl_text(names, j));
        kl_append_to_list(listed, sizeof listed, kl_text(names, j));
    }
    kl_fail(survey->job, KL_INVALID, "%s= names %s, which is none of the %ld columns of %s: %s%s%s", option,
            wanted, names->count, survey->path, listed, nearest.text[0] ? "." : "", nearest.text);
    return -1;
}

const kl_column_type *kl_type_columns(kl_survey *survey, const kl_texts *names,
                                      const kl_delimited_options *options)
{
    kl_column_type *types = kl_arena_alloc(&survey->arena, names->count, sizeof *types);
    if (!types) return NULL;
    for (int i = 0; i < options->text_column_count; i++) {
        int64_t j = find_column(survey, names, "text", options->text_columns[i]);
        if (j >= 0) types[j] = (kl_column_type){KL_DTYPES, .is_forced = true};
    }
    int64_t prose = options->prose_column ? find_column(survey, names, "column", options->prose_column) : -1;
    if (prose >= 0) types[prose] = (kl_column_type){KL_DTYPES, .is_forced = true, .is_prose = true};
    for (int64_t j = 0; j < names->count; j++)
        if (!types[j].is_forced) types[j].dtype = type_of(survey, &survey->columns[j], kl_text(names, j));
    return survey->job->status == KL_OK ? types : NULL;
}
