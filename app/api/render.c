/* A value as text and as HTML, for a caller that shows it. */
#include <stdlib.h>

#include "app/api/capture.h"
#include "app/api/session.h"
#include "app/render/html.h"
#include "app/shell/subject.h"
#include "engine/core/sequences.h"

enum { RESULT_ROWS = 40, DATA_ROWS = 10, MAX_PLOTTED_ELEMENTS = 1 << 24 };

static void write_text(kl_job *job, FILE *out, const kl_value *value)
{
    if (value->kind == KL_RESULT) {
        print_result(job, out, NULL, value, RESULT_ROWS, USUAL_WIDTH);
        return;
    }
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK)
        print_grid(out, &grid, DATA_ROWS, USUAL_WIDTH, has_numbered_rows(value, &grid));
    kl_grid_free(&grid);
}

static void write_html(kl_job *job, FILE *out, kl_value *value)
{
    write_html_table(job, out, value, value->kind == KL_RESULT ? RESULT_ROWS : DATA_ROWS);
    if (value->kind != KL_RESULT) return;
    write_html_scalars(out, value);
    figure *drawn = figure_or_none(&kl_session_of(value)->shell, value, "", MAX_PLOTTED_ELEMENTS);
    if (drawn) write_svg(out, drawn);
    free(drawn);
}

kl_status kl_value_render(kl_value *value, kl_value **out)
{
    if (!value) return KL_INVALID;
    api_call rendering;
    kl_job *job = begin_api_call(&rendering, kl_session_of(value), false);
    if (value->kind == KL_LIST) kl_fail(job, KL_INVALID, "a list has no table. Render its entries");
    kl_value *shown =
                 value->kind == KL_SEQUENCES ? kl_spelled_sequences(job, value, DATA_ROWS) : kl_retain(value),
             *result = kl_result(job, KL_PLAIN_RESULT);
    capture text, html;
    if (open_capture(job, &text) && job->status == KL_OK) {
        if (value->kind != KL_RESULT) fprintf(text.file, "%s\n", summary_of(value).text);
        write_text(job, text.file, shown);
    }
    close_capture(job, &text, result, "text");
    if (open_capture(job, &html) && job->status == KL_OK) {
        if (value->kind != KL_RESULT) write_html_paragraph(html.file, "summary", summary_of(value).text);
        write_html(job, html.file, shown);
    }
    close_capture(job, &html, result, "html");
    kl_release(shown);
    return end_api_call_with(&rendering, result, out);
}
