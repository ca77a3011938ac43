/* Prints each row's top-k matches, under the start of the row's own text. */
#include "app/render/table.h"
#include "app/render/text.h"

/* Prints a row's name and the start of its text, on one line. */
static void print_opening(FILE *out, int room, const kl_texts *names, const kl_value *texts, int64_t row)
{
    const char *text = texts ? kl_text_at(texts, row) : NULL;
    kl_small_string opening =
        formatted("%s%s", names ? fitted(kl_text(names, row), 40).text : "", names && text ? ": " : "");
    for (size_t length = strlen(opening.text); text && *text && length + 1 < sizeof opening.text; text++) {
        bool is_blank = strchr(" \t\n", *text) != NULL;
        if (!is_blank || (length > 0 && opening.text[length - 1] != ' '))
            opening.text[length++] = (char)(is_blank ? ' ' : *text);
        opening.text[length] = '\0';
    }
    fprintf(out, "%s%s\n", opening.text[0] ? "  " : "", fitted(opening.text, KL_MAX(room - 2, 8)).text);
}

void print_matches(FILE *out, const kl_value *result, int64_t max_lines, int width)
{
    const kl_value *score = kl_get(result, "score"), *index = kl_get(result, "index"),
                   *predicted = kl_get(result, "predicted"), *others = kl_get(result, "b_rows");
    int64_t top = kl_columns(index), shown = KL_MIN(top, max_lines), largest = 0;
    int64_t rows = KL_MIN(kl_rows(index), KL_MAX(1, max_lines / (top + 1)));
    for (int64_t i = 0; i < rows * top; i++) largest = KL_MAX(largest, kl_integer_at(index, i));
    for (int64_t row = 0; row < rows; row++) {
        kl_cell label = predicted ? kl_cell_of(predicted, row) : (kl_cell){0};
        kl_small_string head =
            formatted(predicted ? "%ld [%s]" : "%ld", row, fitted(kl_cell_text(&label), 24).text);
        fputs(head.text, out);
        print_opening(out, width - text_width(head.text), index->row_names, kl_get(result, "a_texts"), row);
        for (int64_t at = row * top; at < row * top + shown; at++) {
            double value = kl_real_at(score, at);
            int used = fprintf(out, fabs(value) < 1e4 ? "%10.4f" : "%10.4g", value);
            used +=
                fprintf(out, "  %*ld", text_width(formatted("%ld", largest).text), kl_integer_at(index, at));
            print_opening(out, width - used, others ? others->row_names : NULL, kl_get(result, "b_texts"),
                          kl_integer_at(index, at));
        }
        if (shown < top) fprintf(out, "    ... %s more matches\n", kl_format_count(top - shown).text);
    }
    if (rows < kl_rows(index)) fprintf(out, "... %s\n", counted(kl_rows(index) - rows, "more row").text);
}
