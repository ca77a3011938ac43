#include "formats/delimited/sample.h"

enum { MAX_BYTES = 1 << 20, COLUMNS_COMPARED = 256 };

static kl_cell_kind kind_with(char decimal, const kl_syntax *syntax, kl_text_cell cell)
{
    kl_notation notation = syntax->notation;
    notation.decimal = decimal;
    return kl_parse_cell_in(&notation, cell, false).kind;
}

static kl_cell_kind kind_either_way(const kl_syntax *syntax, kl_text_cell cell)
{
    kl_cell_kind kind = kind_with('.', syntax, cell);
    if (kind == KL_WORD && kl_is_placeholder(cell)) return KL_NOT_AVAILABLE;
    return kind == KL_WORD ? kind_with(',', syntax, cell) : kind;
}

kl_record_facts kl_facts_of_record(const kl_syntax *syntax, const char *start)
{
    kl_record_facts found = {.start = start};
    for (kl_text_cell cell = {0}; !cell.last; found.cells++) {
        cell = kl_next_cell(syntax, &start);
        kl_cell_kind kind = kind_either_way(syntax, cell);
        found.filled += kind != KL_EMPTY;
        found.numbers += kl_is_number(kind);
        found.words += kind == KL_WORD;
        found.last_is_empty = kind == KL_EMPTY;
        if (found.cells == 0) found.first_is_empty = kind == KL_EMPTY;
    }
    return found;
}

static void score(char separator, kl_sample *taken)
{
    int max_alike = 0, cut = 0;
    double numbers = 0, filled = 0;
    for (int i = 0; i < taken->count; i++) {
        const kl_record_facts *one = &taken->records[i];
        numbers += (double)one->numbers;
        filled += (double)one->filled;
        if (one->cells == 1) continue;
        cut++;
        int alike = 0;
        for (int j = i; i < 4 * KL_MAX_TITLES && j < taken->count; j++)
            alike += taken->records[j].cells == one->cells;
        bool ties_with_a_title =
            alike == max_alike && i > 0 && taken->records[i - 1].numbers == 0 && one->cells > taken->cells;
        if (alike <= max_alike && !ties_with_a_title) continue;
        max_alike = alike;
        taken->cells = one->cells;
    }
    bool is_plausible = 2 * cut >= taken->count - 2 && cut > 0 &&
                        (separator != ' ' || (2 * cut >= taken->count && numbers > 0));
    if (is_plausible)
        taken->score =
            2.0 * max_alike / taken->count + numbers / KL_MAX(filled, 1) - (separator == ' ' ? 0.3 : 0);
}

void kl_take_sample(const kl_syntax *syntax, const char *text, kl_sample *sample)
{
    *sample = (kl_sample){.cells = 1};
    const char *at = text;
    for (; sample->count < KL_SAMPLED_RECORDS && (at - text < MAX_BYTES || sample->count < 3) &&
           *(at = kl_skip_to_record(syntax, at));
         at = kl_end_of_record(syntax, at))
        sample->records[sample->count++] = kl_facts_of_record(syntax, at);
    sample->end = at;
    score(syntax->separator, sample);
}

static bool same_text(kl_text_cell a, kl_text_cell b)
{
    return a.end - a.start == b.end - b.start && memcmp(a.start, b.start, (size_t)(a.end - a.start)) == 0;
}

kl_header_signs kl_compare_with_body(const kl_syntax *syntax, const kl_sample *sample, int top)
{
    kl_text_cell heads[COLUMNS_COMPARED];
    int balance[COLUMNS_COMPARED] = {0}, count = (int)KL_MIN(sample->records[top].cells, COLUMNS_COMPARED);
    bool recurs[COLUMNS_COMPARED] = {0}, has_other_words[COLUMNS_COMPARED] = {0};
    kl_header_signs signs = {.counts_up = true, .is_scale = count > 1};
    int fractions = 0;
    const char *at = sample->records[top].start;
    for (int j = 0; j < count; j++) heads[j] = kl_next_cell(syntax, &at);
    for (int i = top + 1; i < sample->count; i++) {
        at = sample->records[i].start;
        for (int j = 0; j < KL_MIN(count, sample->records[i].cells); j++) {
            kl_text_cell cell = kl_next_cell(syntax, &at);
            kl_cell_kind kind = kl_parse_cell_in(&syntax->notation, cell, false).kind;
            const bool is_word = kind == KL_WORD && !kl_is_placeholder(cell);
            balance[j] += kl_is_number(kind) - is_word;
            fractions += (kind == KL_REAL) - (kind == KL_INTEGER);
            if (kind == KL_WORD && same_text(cell, heads[j])) signs.word_recurs = recurs[j] = true;
            else has_other_words[j] |= is_word;
        }
    }
    bool unnamed = sample->records[top].first_is_empty;
    uint64_t before = 0;
    for (int j = unnamed; j < count; j++) {
        kl_number number = kl_parse_cell_in(&syntax->notation, heads[j], false);
        const bool is_category = recurs[j] && has_other_words[j]; /* as 6+ is, among 0 and 1-5 */
        signs.word_over_numbers |= number.kind == KL_WORD && !kl_is_placeholder(heads[j]) && balance[j] > 0 &&
                                   !is_category && !(*heads[j].start == '0' && heads[j].end[-1] <= '9');
        signs.number_over_numbers |= kl_is_number(number.kind) && balance[j] > 0;
        signs.counts_up &= number.kind == KL_INTEGER && number.bits == (uint64_t)(j - unnamed);
        signs.is_scale &= number.kind == KL_INTEGER && number.bits > before &&
                          (fractions > 0 || (number.bits >= 1900 && number.bits <= 2100));
        before = number.bits;
    }
    signs.counts_up &= count > 1 || fractions > 0;
    return signs;
}

static void weigh_cell(const kl_syntax *syntax, const char *start, kl_text_cell cell, kl_mark_evidence *marks)
{
    bool has_comma = memchr(cell.start, ',', (size_t)(cell.end - cell.start));
    if (!has_comma && !memchr(cell.start, '.', (size_t)(cell.end - cell.start))) return;
    bool with_point = kl_is_number(kind_with('.', syntax, cell)),
         with_comma = kl_is_number(kind_with(',', syntax, cell));
    const char **doubtful = has_comma ? &marks->doubtful_comma : &marks->doubtful_point;
    marks->for_point += with_point && !with_comma;
    if (with_comma && !with_point && marks->for_comma++ == 0) marks->comma = start;
    if (with_point && with_comma && !*doubtful) *doubtful = start;
}

kl_mark_evidence kl_weigh_marks(kl_job *job, const kl_syntax *syntax, const char *start, const char *end)
{
    kl_mark_evidence marks = {0};
    const char *at = start;
    for (int64_t row = 1; (at = kl_skip_to_record(syntax, at)) < end; row++) {
        for (kl_text_cell cell = {0}; !cell.last;) {
            const char *cell_start = at;
            cell = kl_next_cell(syntax, &at);
            weigh_cell(syntax, cell_start, cell, &marks);
        }
        if (row % KL_SAMPLED_RECORDS == 0 && (marks.for_point > marks.for_comma || kl_check(job) != KL_OK))
            break;
    }
    return marks;
}
