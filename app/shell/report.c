/* Prints what a command made, as a table, CSV or JSON. */
#include <stdlib.h>

#include "app/render/table.h"
#include "app/render/text.h"
#include "app/render/timing_result.h"
#include "app/shell/call.h"
#include "formats/csv.h"
#include "formats/json.h"

enum { RESULT_ROWS = 40, LONG_RESULT_ROWS = 12, NAMED_RESULT_ROWS = 20 };

static const kl_value *fields_to_print(const call *ended)
{
    const outcome *made = &ended->made;
    return made->report ? made->report : made->value && made->value->kind == KL_RESULT ? made->value : NULL;
}

static int plot_width(const console *to)
{
    return to->is_width_given ? to->width : KL_MIN(to->width, USUAL_WIDTH);
}

static void json_key(FILE *out, const char *key, const char *text)
{
    fprintf(out, "%s\"%s\":", strcmp(key, "command") == 0 ? "{" : ",", key);
    kl_write_json_string(out, text);
}

static void json_figure(const call *ended)
{
    const console *to = &ended->session->console;
    char *text = NULL;
    size_t length;
    FILE *memory = open_memstream(&text, &length);
    if (memory) print_figure(memory, ended->made.figure, plot_width(to), (look){to->look.ascii, false});
    if (memory && fclose(memory) == 0) json_key(to->out, "text", text);
    free(text);
}

static void print_json(call *ended)
{
    kl_job *job = &ended->job;
    FILE *out = ended->session->console.out;
    const kl_value *fields = fields_to_print(ended);
    kl_timeline told = fields && is_one_timing(fields) ? timeline_of(fields) : job->timeline;
    kl_value *timing = timing_result(job, &told);
    if (!timing) return;
    json_key(out, "command", ended->word);
    if (ended->name) json_key(out, "name", ended->name);
    if (fields) kl_write_json_fields(job, out, fields);
    if (kl_check(job) != KL_OK) json_key(out, "error", "the values above are cut short");
    if (ended->made.text) json_key(out, "text", ended->made.text);
    else if (ended->made.figure && !fields) json_figure(ended);
    fputs(",\"notes\":[", out);
    for (int i = 0; i < job->note_count; i++) {
        if (i > 0) fputc(',', out);
        kl_write_json_string(out, job->notes[i]);
    }
    fputs("],\"timing\":", out);
    kl_write_json_value(job, out, timing);
    fputs("}\n", out);
    kl_release(timing);
}

/* Writes a value as CSV. A result with no table is written as one row of its scalar fields. */
static void write_csv(kl_job *job, FILE *out, const kl_value *value)
{
    kl_value *singles = kl_container(job, KL_TABLE);
    for (int i = 0; value->kind == KL_RESULT && i < value->field_count; i++) {
        const kl_field *field = &value->fields[i];
        if (kl_is_scalar(field->value)) kl_add_field(job, singles, field->name, kl_retain(field->value), 0);
    }
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK && grid.column_count == 0) {
        kl_grid_free(&grid);
        kl_grid_of(job, singles, &grid);
    }
    if (job->status == KL_OK && grid.column_count > 0) kl_write_csv_grid(job, out, &grid, true);
    kl_grid_free(&grid);
    kl_release(singles);
}

static void print_csv(call *ended, const kl_value *value)
{
    const console *to = &ended->session->console;
    char *text = NULL;
    size_t length;
    FILE *memory = to->is_terminal ? open_memstream(&text, &length) : NULL;
    if (memory || !to->is_terminal) write_csv(&ended->job, memory ? memory : to->out, value);
    if (memory && fclose(memory) == 0) put_text(to->out, text, true);
    free(text);
}

static void print_description(const call *ended, const kl_value *value)
{
    const console *to = &ended->session->console;
    fprintf(to->out, "%s: %s\n", ended->name, summary_of(value).text);
    const kl_value *explained = kl_get(ended->made.report, "explained");
    for (int64_t i = 0; explained && i < kl_elements(explained); i++)
        fprintf(to->out, "%s%.1f%%%s", i ? ", " : "  variance explained: ", 100 * kl_real_at(explained, i),
                i + 1 < kl_elements(explained) ? "" : "\n");
    for (int of_text = 0; value->kind == KL_TABLE && of_text < 2; of_text++) {
        char names[400] = "";
        for (int i = 0; i < value->field_count; i++)
            if (of_text == (value->fields[i].value->symbols != NULL))
                kl_append_to_list(names, sizeof names, fitted(value->fields[i].name, 40).text);
        if (names[0])
            put_wrapped(to->out, names, fprintf(to->out, of_text ? "  text:    " : "  numbers: "), 11,
                        to->width);
    }
}

/* A long result that is given a name is kept for later, so it prints only its ends. A sweep's rows are all
 * its point. */
static void print_result_briefly(call *ended, const kl_value *result)
{
    const console *to = &ended->session->console;
    bool is_named = ended->made.value && ended->name && strcmp(ended->name, "ans") != 0,
         is_tally = kl_is_result(result, KL_COUNT_RESULT) || kl_is_result(result, KL_HISTOGRAM_RESULT) ||
                    kl_is_result(result, KL_KMERS_RESULT);
    int64_t rows = ended->made.max_rows ? ended->made.max_rows : RESULT_ROWS, length = 0;
    kl_grid grid;
    if (kl_grid_of(&ended->job, result, &grid) == KL_OK) length = grid.rows;
    kl_grid_free(&grid);
    bool is_brief = is_named && length > NAMED_RESULT_ROWS && !kl_is_result(result, KL_SWEEP_RESULT) &&
                    !kl_is_result(result, KL_BENCH_RESULT);
    if (is_brief || (is_tally && !ended->made.max_rows && length > RESULT_ROWS)) rows = LONG_RESULT_ROWS;
    print_result(&ended->job, to->out, ended->name, result, rows, to->width);
    if (is_brief) fprintf(to->out, "show %s limit=%ld prints every row\n", ended->name, length);
}

static void print_table(call *ended)
{
    kl_job *job = &ended->job;
    const console *to = &ended->session->console;
    const outcome *made = &ended->made;
    const kl_value *result = made->shown ? made->shown : fields_to_print(ended);
    if (made->shown && made->shown->kind != KL_RESULT) {
        kl_grid grid;
        if (kl_grid_of(job, made->shown, &grid) == KL_OK)
            print_grid(to->out, &grid, made->max_rows, to->width, has_numbered_rows(made->shown, &grid));
        kl_grid_free(&grid);
    } else if (made->value && made->value->kind != KL_RESULT) {
        print_description(ended, made->value);
    } else if (result && !(kl_is_result(result, KL_TIMING_RESULT) && made->figure)) {
        print_result_briefly(ended, result);
    }
}

static void print_for_people(call *ended)
{
    const session *in = ended->session;
    const outcome *made = &ended->made;
    const kl_value *tabled = made->shown                                     ? made->shown
                             : made->value && made->value->kind != KL_RESULT ? NULL
                                                                             : fields_to_print(ended);
    if (tabled && in->format == FORMAT_CSV && kl_get(tabled, "saved")) return;
    if (made->text) put_text(in->console.out, made->text, true);
    else if (in->format == FORMAT_TABLE) print_table(ended);
    else if (tabled) print_csv(ended, tabled);
    bool is_only_output = !tabled || (in->format == FORMAT_TABLE && kl_is_result(tabled, KL_TIMING_RESULT));
    if (made->figure && !(tabled && kl_get(tabled, "saved")) &&
        (in->listener.shows_figures ? tabled && is_only_output
                                    : in->format == FORMAT_TABLE || is_only_output))
        print_figure(in->console.out, made->figure, plot_width(&in->console), in->console.look);
}

/* A verdict that has just ended the table on a terminal is not said twice. */
static void print_notes(const call *ended)
{
    const session *in = ended->session;
    const char *said = in->format == FORMAT_TABLE && (in->console.is_terminal || in->listener.shows_figures)
                           ? verdict_of(ended->made.value)
                           : NULL;
    for (int i = 0; i < ended->job.note_count && !in->quiet; i++) {
        if (said && strcmp(said, ended->job.notes[i]) == 0) continue;
        fputs("note: ", in->console.err);
        put_text(in->console.err, ended->job.notes[i], false);
        fputc('\n', in->console.err);
    }
}

void print_outcome(call *ended)
{
    const session *in = ended->session;
    if (!in->quiet || ended->command->flags & ALWAYS_PRINTS)
        (in->format == FORMAT_JSON ? print_json : print_for_people)(ended);
    if (fflush(in->console.out) != 0 || ferror(in->console.out))
        kl_fail(&ended->job, KL_FILE_ERROR,
                "the result could not be written to standard output. Is the disk full?");
    clearerr(in->console.out);
    if (kl_check(&ended->job) != KL_OK) return;
    print_notes(ended);
    if (in->prints_timing && ended->command->flags & IS_TIMED) {
        figure timing;
        figure_of_timeline(ended->word, &ended->job.timeline, &timing);
        print_figure(in->console.err, &timing, KL_MIN(in->console.width, 72),
                     (look){in->console.look.ascii, false});
    }
    fflush(in->console.err);
}

static void print_place(FILE *err, const script_place *at)
{
    put_text(err, at->file, false);
    fprintf(err, at->line ? ":%d: " : ": ", at->line);
}

void print_failure(call *failed)
{
    const console *to = &failed->session->console;
    if (failed->session->format == FORMAT_JSON) {
        json_key(to->out, "command", failed->word);
        json_key(to->out, "error", failed->job.message);
        fputs("}\n", to->out);
    }
    fflush(to->out);
    if (failed->place.file) print_place(to->err, &failed->place);
    else if (failed->job.status != KL_CANCELLED) fputs("error: ", to->err);
    put_text(to->err, failed->job.message, false);
    fputc('\n', to->err);
    const script_place *caller = failed->place.caller;
    for (int told = 0; caller && caller->file; caller = caller->caller) {
        if (++told > 3 && caller->caller) continue;
        print_place(to->err, caller);
        fputs("sourced from here\n", to->err);
    }
    fflush(to->err);
}
