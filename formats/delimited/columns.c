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
        kl_next_cell(&dialect->syntax, &header);
    for (int64_t j = dialect->has_row_names; j < dialect->columns && job->status == KL_OK; j++) {
        kl_text_cell cell = header ? kl_next_cell(&dialect->syntax, &header) : (kl_text_cell){0};
        add_name(job, names, kl_unquote(job, &dialect->syntax, cell, &unquoted));
    }
    kl_free(unquoted);
    return names;
}

static int64_t numbers_in(const kl_column_survey *found)
{
    const int64_t *kinds = found->kinds;
    return kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] + kinds[KL_HUGE_INTEGER] + kinds[KL_REAL];
}

static bool would_round(const kl_column_survey *found)
{
    return found->has_long || found->kinds[KL_LARGE_INTEGER] || found->kinds[KL_HUGE_INTEGER];
}

static kl_dtype type_of(const kl_column_survey *found, int64_t rows)
{
    const int64_t *kinds = found->kinds;
    if (kinds[KL_WORD] || (found->placeholders.count && !numbers_in(found))) return KL_DTYPES;
    if (kinds[KL_INTEGER] == rows) return KL_INT64;
    if (kinds[KL_INTEGER] + kinds[KL_LARGE_INTEGER] == rows && !found->has_negative) return KL_UINT64;
    return would_round(found) && !kinds[KL_REAL] ? KL_DTYPES : KL_FLOAT64;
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

const kl_column_type *kl_type_columns(kl_survey *survey, const kl_texts *names)
{
    const kl_delimited_options *options = &survey->options->delimited;
    kl_column_type *types = kl_arena_alloc(&survey->arena, names->count, sizeof *types);
    if (!types) return NULL;
    for (int i = 0; i < options->text_column_count; i++) {
        int64_t j = find_column(survey, names, "text", options->text_columns[i]);
        if (j >= 0) types[j] = (kl_column_type){KL_DTYPES, .is_forced = true};
    }
    int64_t prose = options->prose_column ? find_column(survey, names, "column", options->prose_column) : -1;
    if (prose >= 0) types[prose] = (kl_column_type){KL_DTYPES, .is_forced = true, .is_prose = true};
    for (int64_t j = 0; j < names->count; j++)
        if (!types[j].is_forced) types[j].dtype = type_of(&survey->columns[j], survey->rows_scanned);
    return survey->job->status == KL_OK ? types : NULL;
}

/* NA is doubtful among codes for places, and the other spellings among any words. */
static void note_missing_name(const kl_survey *survey, const kl_column_survey *found, const char *name)
{
    if (!found->first_name || survey->options->delimited.missing_words) return;
    kl_text_cell missing = kl_cell_at(&survey->dialect.syntax, found->first_name),
                 word = kl_cell_at(&survey->dialect.syntax, found->first_word);
    static const char *const regions[] = {"EMEA", "APAC", "LATAM"};
    bool is_code = (word.end - word.start == 2 && strspn(word.start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 2) ||
                   kl_is_among(word, regions, KL_LENGTH(regions));
    if (is_code || missing.start[1] != 'A')
        kl_note(
            survey->job,
            "in column %s, %s on line %ld is taken for missing. If it is a value like %s, add na=none; or "
            "quote it and add text=%s",
            name, kl_cell_excerpt(missing).text, kl_line_of(&survey->text, missing.start),
            kl_cell_excerpt(word).text, name);
}

/* Says why a column that looks numeric is text. */
static void note_words(const kl_survey *survey, const kl_column_survey *found, const char *name)
{
    const char decimal = survey->dialect.syntax.notation.decimal;
    kl_text_cell word = kl_cell_at(&survey->dialect.syntax, found->first_word);
    bool is_number = kl_is_number(kl_parse_cell(word, decimal, false).kind),
         has_unit = !is_number && kl_is_number_with_unit(word, decimal);
    if (has_unit || is_number || numbers_in(found) >= found->kinds[KL_WORD])
        kl_note(survey->job,
                "column %s is read as text, because of \"%s\" on line %ld (%s such of %s cells)%s", name,
                kl_cell_excerpt(word).text, kl_line_of(&survey->text, word.start),
                kl_format_count(found->kinds[KL_WORD]).text, kl_format_count(survey->rows).text,
                has_unit    ? ". Save the numbers without their signs or units"
                : is_number ? ". If it has a thousands mark, name that in thousands="
                : kl_is_number(kl_parse_cell(word, decimal == '.' ? ',' : '.', false).kind)
                    ? ". If that is its decimal mark, add decimal="
                    : "");
}

/* Notes cells that are taken for `what`, and could be text. */
static void note_taken(const kl_survey *survey, const char *name, kl_tally cells, const char *what)
{
    kl_note(survey->job,
            "in column %s, \"%s\" on line %ld is taken for %s (%s such). If it is not, add text=%s", name,
            kl_cell_excerpt(kl_cell_at(&survey->dialect.syntax, cells.first)).text,
            kl_line_of(&survey->text, cells.first), what, kl_format_count(cells.count).text, name);
}

void kl_note_columns(const kl_survey *survey, const kl_texts *names, const kl_column_type *types)
{
    kl_job *job = survey->job;
    for (int64_t j = 0; j < names->count && job->note_count < KL_MAX_NOTES; j++) {
        const kl_column_survey *found = &survey->columns[j];
        const char *name = kl_text(names, j);
        if (types[j].is_forced) continue;
        if (found->first_word) note_missing_name(survey, found, name);
        if (found->first_word) note_words(survey, found, name);
        else if (types[j].dtype == KL_DTYPES && would_round(found))
            kl_note(job,
                    "column %s is read as text, since no numeric type holds all its long integers exactly",
                    name);
        if (types[j].dtype != KL_FLOAT64) continue;
        if (would_round(found))
            kl_note(job,
                    "column %s is float64, which rounds its long integers. To keep them exact, add text=%s",
                    name, name);
        if (found->placeholders.count) note_taken(survey, name, found->placeholders, "a missing number");
        if (found->codes.count && found->codes.count == found->kinds[KL_REAL])
            note_taken(survey, name, found->codes, "a number with an exponent");
    }
}
