#include "app/render/html.h"

#include "app/render/text.h"

static const char style_sheet[] =
    "body { max-width: 54rem; margin: 2.5rem auto; padding: 0 1rem; background: #fff; color: #222;\n"
    "  font: 15px/1.45 Helvetica, Arial, sans-serif; }\n"
    "h1 { margin: 0; font-size: 1.8rem; overflow-wrap: anywhere; }\n"
    "h2 { margin: 2.5rem 0 0; font-size: 1.2rem; }\n"
    "section { margin: 1.4rem 0; }\n"
    "header { display: flex; justify-content: space-between; gap: 1rem; padding: .4rem .7rem;\n"
    "  border-left: 3px solid #0072b2; background: #f1f5f9; break-after: avoid; }\n"
    "header code { font: 13px/1.6 Menlo, Consolas, monospace; white-space: pre-wrap; overflow-wrap: "
    "anywhere; }\n"
    "header span { white-space: nowrap; font-size: 13px; }\n"
    "header span, summary, dt, .byline, .gap { color: #666; }\n"
    "section > :not(header) { margin: .6rem 0 0 .9rem; }\n"
    ".byline { margin: .3rem 0 2rem; }\n"
    ".note { padding: .3rem .6rem; background: #fff6e0; font-size: 14px; overflow-wrap: anywhere; }\n"
    ".note::before { content: 'Note: '; font-weight: bold; }\n"
    "summary { cursor: pointer; font-size: 13px; }\n"
    ".table { overflow-x: auto; }\n"
    "table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }\n"
    "th, td { padding: .2rem .6rem; border-bottom: 1px solid #e6e6e6; text-align: right; white-space: pre; "
    "}\n"
    "th { border-bottom-color: #888; }\n"
    ".text, .gap { text-align: left; }\n"
    ".share { width: 8rem; }\n"
    ".share div { min-width: 1px; height: .7rem; background: #0072b2; }\n"
    "dl { display: flex; flex-wrap: wrap; gap: .4rem 1.8rem; }\n"
    "dt { font-size: 12px; }\n"
    "dd { margin: 0; font-weight: bold; }\n"
    "figure { break-inside: avoid; }\n"
    "svg { max-width: 100%; height: auto; }\n"
    "svg text { white-space: pre; }\n";

static void write_element(FILE *out, const char *tag, const char *style, const char *text)
{
    fprintf(out, style ? "<%s class=\"%s\">" : "<%s>", tag, style);
    put_markup_text(out, text);
    fprintf(out, "</%s>", tag);
}

void open_html_page(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
          "'unsafe-inline'\">\n",
          out);
    write_element(out, "title", NULL, title);
    fprintf(out, "\n<style>\n%s</style>\n</head>\n<body>\n", style_sheet);
    write_element(out, "h1", NULL, title);
    fputc('\n', out);
}

void close_html_page(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}

void write_html_paragraph(FILE *out, const char *style, const char *text)
{
    write_element(out, "p", style, text);
    fputc('\n', out);
}

void write_html_cell(FILE *out, const char *tag, bool is_text, const char *text)
{
    write_element(out, tag, is_text ? "text" : NULL, text);
}

static void write_row(FILE *out, const grid_layout *plan, int64_t row)
{
    fputs("<tr>", out);
    for (const placed_column *at = plan->columns; at < plan->columns + plan->count; at++)
        write_html_cell(out, row < 0 ? "th" : "td", at->is_text, format_cell(plan, *at, row).text);
    fputs("</tr>\n", out);
}

static void write_gap(FILE *out, const grid_layout *plan)
{
    fprintf(out, "<tr><td class=\"gap\" colspan=\"%d\">... %s</td></tr>\n", plan->count,
            counted(plan->tail - plan->head, "more row").text);
}

void write_html_table(kl_job *job, FILE *out, const kl_value *value, int64_t max_rows)
{
    enum { MAX_ROWS = 1000, WIDTH = 600 }; /* the table scrolls sideways */
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK && grid.column_count > 0) {
        grid_layout plan =
            lay_out_grid(&grid, KL_MIN(max_rows, MAX_ROWS), WIDTH, has_numbered_rows(value, &grid));
        fputs("<div class=\"table\"><table>\n", out);
        print_rows(out, &plan, write_row, write_gap);
        fputs("</table></div>\n", out);
    }
    kl_grid_free(&grid);
}

void write_html_preview(kl_job *job, FILE *out, const kl_value *table, int64_t max_rows)
{
    if (table->field_count == 0) return;
    fputs("<details><summary>First and last rows</summary>\n", out);
    write_html_table(job, out, table, max_rows);
    fputs("</details>\n", out);
}

void write_html_scalars(FILE *out, const kl_value *result)
{
    int count = 0;
    for (int i = 0; i < result->field_count; i++) {
        const kl_field *field = &result->fields[i];
        if (!kl_is_scalar(field->value) || field->flags & KL_HIDDEN) continue;
        fputs(count++ ? "<div>" : "<dl>\n<div>", out);
        write_element(out, "dt", NULL, field->name);
        write_element(out, "dd", NULL, format_scalar(field->value).text);
        fputs("</div>\n", out);
    }
    if (count) fputs("</dl>\n", out);
    if (verdict_of(result)) write_element(out, "p", NULL, verdict_of(result));
}
