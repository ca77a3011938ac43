#include "app/shell/journal.h"

#include <stdlib.h>

#include "app/render/html.h"
#include "app/render/text.h"
#include "app/shell/subject.h"

/* Every command pays for its entry, so an entry reads little: a larger result is drawn only by `plot`, and
 * tabled only by `show`. */
enum { MAX_BYTES = 32 << 20, MAX_ELEMENTS = 1 << 18, RESULT_ROWS = 60, PREVIEW_ROWS = 6 };

static bool has_small_table(const kl_value *result)
{
    for (int i = 0; i < result->field_count; i++) {
        const kl_field *field = &result->fields[i];
        bool is_tabled = !(field->flags & (KL_LONG | KL_HIDDEN)) || strcmp(field->name, "score") == 0;
        if (is_tabled && kl_has_elements(field->value) &&
            (field->value->lazy || kl_elements(field->value) > MAX_ELEMENTS))
            return false;
    }
    return true;
}

static void write_outcome(kl_job *job, FILE *out, const call *ended)
{
    enum { MAX_PREVIEW_COLUMNS = 1000 };
    const outcome *made = &ended->made;
    const kl_value *value = made->shown ? made->shown : made->value ? made->value : made->report;
    if (!value || (kl_is_result(value, KL_TIMING_RESULT) && made->figure)) return;
    if (value->kind == KL_RESULT) {
        if (made->shown || has_small_table(value))
            write_html_table(job, out, value, KL_MAX(made->shown ? made->max_rows : 0, RESULT_ROWS));
        else
            write_html_paragraph(out, "summary",
                                 "The table is too long to keep. Use show or plot to add some of it.");
        write_html_scalars(out, value);
    } else if (made->shown) {
        write_html_table(job, out, value, made->max_rows);
    } else {
        write_html_paragraph(
            out, "summary",
            formatted("%s: %s", ended->name ? ended->name : "value", summary_of(value).text).text);
        if (value->kind == KL_TABLE && value->field_count <= MAX_PREVIEW_COLUMNS)
            write_html_preview(job, out, value, PREVIEW_ROWS);
    }
}

/* Returns the call's tables and notes as HTML, or NULL. It uses a job of its own, so that it fails no
 * command. */
static char *html_of(const call *ended)
{
    char *html = NULL;
    size_t length;
    FILE *memory = open_memstream(&html, &length);
    if (!memory) return NULL;
    kl_job job;
    kl_job_begin(&job, ended->job.context);
    write_outcome(&job, memory, ended);
    for (int i = 0; i < ended->job.note_count; i++) write_html_paragraph(memory, "note", ended->job.notes[i]);
    bool is_whole = fclose(memory) == 0 && job.status == KL_OK;
    kl_job_free(&job);
    if (is_whole) return html;
    free(html);
    return NULL;
}

static figure *figure_for(const call *ended)
{
    if (!ended->made.figure) return figure_or_none(ended->session, ended->made.value, NULL, MAX_ELEMENTS);
    figure *copy = malloc(sizeof *copy);
    return copy ? memcpy(copy, ended->made.figure, sizeof *copy) : NULL;
}

static void entry_free(journal_entry *freed)
{
    if (!freed) return;
    free(freed->command);
    free(freed->html);
    free(freed->figure);
    free(freed);
}

static void drop_oldest(journal *from)
{
    journal_entry *oldest = from->first;
    from->first = oldest->next;
    from->bytes -= oldest->bytes;
    from->left_out++;
    entry_free(oldest);
}

void add_to_journal(journal *to, call *ended, char *text)
{
    journal_entry *added = calloc(1, sizeof *added);
    if (!added) free(text);
    else *added = (journal_entry){.command = text, .html = html_of(ended), .figure = figure_for(ended)};
    if (!added || !added->command || !added->html) {
        entry_free(added);
        to->left_out++;
        return;
    }
    if (ended->command->flags & IS_TIMED) added->device = formatted("%s", ended->job.timeline.device);
    added->total_ms = ended->job.timeline.total_ms;
    added->kernel_ms = ended->job.timeline.ms[KL_KERNEL];
    added->bytes =
        (int64_t)(sizeof *added + strlen(text) + strlen(added->html) + (added->figure ? sizeof(figure) : 0));
    *(to->first ? &to->last->next : &to->first) = added;
    to->last = added;
    to->bytes += added->bytes;
    while (to->bytes > MAX_BYTES && to->first != added) drop_oldest(to);
}

void journal_free(journal *freed)
{
    while (freed->first) drop_oldest(freed);
    *freed = (journal){0};
}

/* Whether a later command draws the same, as `plot s` does after `s = sweep x`. */
static bool is_drawn_later(const journal_entry *entry)
{
    for (const journal_entry *later = entry->next; later; later = later->next)
        if (later->figure && is_same_figure(later->figure, entry->figure)) return true;
    return false;
}

static void write_entry(FILE *out, const journal_entry *entry)
{
    fputs("<section>\n<header><code>", out);
    put_markup_text(out, entry->command);
    fprintf(out, "</code><span>%s</span></header>\n%s",
            entry->device.text[0] ? kl_format_time(entry->total_ms).text : "", entry->html);
    if (entry->figure && (!entry->html[0] || !is_drawn_later(entry))) {
        fputs("<figure>\n", out);
        write_svg(out, entry->figure);
        fputs("</figure>\n", out);
    }
    fputs("</section>\n", out);
}

static void write_timings(FILE *out, const journal *written)
{
    double total = 0;
    for (const journal_entry *entry = written->first; entry; entry = entry->next)
        if (entry->device.text[0]) total += entry->total_ms;
    if (total == 0) return;
    fputs("<h2>Timings</h2>\n<div class=\"table\"><table>\n<tr><th class=\"text\">command</th><th "
          "class=\"text\">device</th><th>kernels</th><th>in all</th><th class=\"text\">share</th></tr>\n",
          out);
    for (const journal_entry *entry = written->first; entry; entry = entry->next) {
        if (!entry->device.text[0]) continue;
        fputs("<tr>", out);
        write_html_cell(out, "td", true, fitted(entry->command, 56).text);
        write_html_cell(out, "td", true, entry->device.text);
        write_html_cell(out, "td", false, kl_format_time(entry->kernel_ms).text);
        write_html_cell(out, "td", false, kl_format_time(entry->total_ms).text);
        fprintf(out, "<td class=\"share\"><div style=\"width:%.1f%%\"></div></td></tr>\n",
                100 * entry->total_ms / total);
    }
    fputs("</table></div>\n", out);
}

void write_report(FILE *out, const journal *written, const char *title)
{
    int64_t count = 0;
    for (const journal_entry *entry = written->first; entry; entry = entry->next) count++;
    open_html_page(out, title);
    write_html_paragraph(out, "byline",
                         formatted("%s, run by kloupe " KL_VERSION, counted(count, "command").text).text);
    if (written->left_out)
        write_html_paragraph(
            out, "note",
            formatted("the report had no room for %s", counted(written->left_out, "earlier command").text)
                .text);
    for (const journal_entry *entry = written->first; entry; entry = entry->next) write_entry(out, entry);
    write_timings(out, written);
    close_html_page(out);
}
