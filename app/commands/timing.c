#include "app/commands/commands.h"
#include "app/render/text.h"
#include "app/render/timing_result.h"
#include "engine/core/collectives.h"
#include "formats/csv.h"
#include "formats/formats.h"
#include "formats/output.h"

static const option timing_file_options[] = {
    {"out", OPTION_FILE,
     .help = "Write to this file: .csv for a table, or .json for a trace that Perfetto opens."},
    {"append", OPTION_FLAG, "no",
     .help = "Add rows to the .csv file. Its header is written once, and another header is refused."},
    {"tag", OPTION_TEXT, "", .help = "Text for the file's tag column, to tell runs apart."},
    {0}};

void check_timing_file(call *in)
{
    const char *path = option_of(in, "out")->text;
    bool append = integer_option(in, "append");
    if (!path && (append || option_of(in, "tag")->given))
        kl_fail(&in->job, KL_INVALID, "append= and tag= are for a file, so add out=FILE.csv");
    if (!path || !kl_is_root(in->job.context)) return;
    if (!kl_has_extension(path, append ? ".csv" : ".csv .json"))
        kl_fail(&in->job, KL_INVALID,
                append ? "append=yes needs a .csv file, not %s"
                       : "out=%s must end in .csv, for a table, or .json, for a trace",
                path);
    if (in->job.status == KL_OK &&
        kl_check_target(&in->job, path, append || integer_option(in, "overwrite")) != KL_OK &&
        kl_has_extension(path, ".csv"))
        strncat(in->job.message, "; to add to it, append=yes",
                sizeof in->job.message - strlen(in->job.message) - 1);
}

static kl_value *repeated_text(kl_job *job, const char *text, int64_t count)
{
    kl_value *vector = kl_vector(job, KL_INT32, count);
    if (vector) vector->symbols = kl_texts_new(job);
    if (vector) kl_texts_add(job, vector->symbols, text, (int64_t)strlen(text));
    return vector;
}

void write_timings(call *in, const kl_value *result, const char *command_name, const timed_command *timelines,
                   int count)
{
    kl_job *job = &in->job;
    const char *path = option_of(in, "out")->text, *tag = option_of(in, "tag")->text;
    if (!path || job->status != KL_OK || !kl_is_root(job->context)) return;
    if (kl_has_extension(path, ".json")) {
        kl_output output;
        if (kl_output_open(job, path, integer_option(in, "overwrite"), &output) == KL_OK)
            write_json_trace(output.file, timelines, count, tag);
        kl_output_close(job, &output);
        return;
    }
    int64_t rows = kl_rows(result->fields[0].value);
    kl_value *table = hold(in, kl_container(job, KL_TABLE));
    kl_add_field(job, table, "tag", repeated_text(job, tag, rows), 0);
    kl_add_field(job, table, "command",
                 command_name ? repeated_text(job, command_name, rows) : kl_retain(kl_get(result, "of")), 0);
    kl_add_field(job, table, "device", kl_retain(kl_get(result, "device")), 0);
    for (const kl_field *field = result->fields;
         job->status == KL_OK && field < result->fields + result->field_count; field++)
        if (field->flags & KL_COLUMN && !kl_get(table, field->name) && strcmp(field->name, "of") != 0)
            kl_add_field(job, table, field->name, kl_retain(field->value), 0);
    if (job->status != KL_OK) return;
    if (integer_option(in, "append")) kl_append_csv(job, table, path);
    else kl_save(job, table, path, (kl_save_options){integer_option(in, "overwrite"), .guard = true});
}

/* Builds a table with a row for each command, from the scalar fields of its timing_result. */
static kl_value *timings_table(call *in, const timed_command *timings, int count)
{
    kl_job *job = &in->job;
    const char **texts = kl_arena_alloc(&in->arena, 2 * (int64_t)count, sizeof *texts);
    kl_value *table = kl_result(job, KL_TIMING_RESULT), *form = hold(in, timing_result(job, &job->timeline));
    for (int i = 0; texts && i < count; i++) {
        texts[i] = timings[i].command;
        texts[count + i] = timings[i].timeline.device;
    }
    if (job->status != KL_OK) return table;
    kl_add_field(job, table, "of", kl_text_vector(job, texts, count), KL_COLUMN);
    kl_add_field(job, table, "device", kl_text_vector(job, texts + count, count), KL_COLUMN);
    for (const kl_field *field = form->fields; field < form->fields + form->field_count; field++)
        if (kl_is_scalar(field->value) && !field->value->symbols)
            kl_add_field(job, table, field->name, kl_vector(job, field->value->dtype, count), KL_COLUMN);
    for (int i = 0; i < count && job->status == KL_OK; i++) {
        kl_value *one = timing_result(job, &timings[i].timeline);
        for (int j = 2; job->status == KL_OK && j < table->field_count; j++)
            memcpy((int64_t *)table->fields[j].value->data + i, kl_get(one, table->fields[j].name)->data,
                   sizeof(int64_t));
        kl_release(one);
    }
    return table;
}

kl_value *last_timing(call *in)
{
    kl_job *job = &in->job;
    if (in->session->timing_count == 0) {
        kl_fail(job, KL_INVALID, "nothing has been timed yet. First load, generate or compute something");
        return NULL;
    }
    timed_command last = in->session->timings[in->session->timing_count - 1];
    kl_value *result = timing_result(job, &last.timeline);
    kl_add_field(job, result, "of", kl_string(job, last.command), 0);
    return result;
}

static void run_timing(call *in)
{
    const session *at = in->session;
    bool all = in->argument_count > 0;
    if (all && strcmp(in->arguments[0]->text, "all") != 0)
        kl_fail(&in->job, KL_INVALID, "timing takes all or nothing, not %s", in->arguments[0]->text);
    check_timing_file(in);
    in->made.value = all ? timings_table(in, at->timings, at->timing_count) : last_timing(in);
    if (in->job.status != KL_OK) return;

    int count = all ? at->timing_count : 1;
    const timed_command *first = count ? at->timings + at->timing_count - count : NULL;
    in->made.max_rows = count;
    if (option_of(in, "out")->given) {
        write_timings(in, all ? in->made.value : hold(in, timings_table(in, first, 1)), NULL, first, count);
        if (at->format != FORMAT_JSON) in->made.report = file_report(&in->job, option_of(in, "out")->text);
    } else if (!all) {
        in->made.figure = figure_of(&in->job, in->made.value, (figure_options){0});
    }
}

static const option bench_options[] = {
    {"runs", OPTION_INTEGER, "5", "How many times to run each variant.", .min = 1, .max = 10000}, {0}};

const command timing_commands[] = {
    {"timing", "[all]", "Show where the last command's time went, or every command's",
     "GPU times come from CUDA events. On the CPU, kernel is the time in the compute loops, and there are no "
     "transfers. See help phases.",
     "timing all out=timings.csv", MAY_BE_NAMED, run_timing,
     .options = {timing_file_options, overwrite_options}},
    {"bench", "[OPTION=V1,V2...] COMMAND...", "Compare a command's speed across an option's values",
     "Runs COMMAND for each value, or each mix of several options' values, uploading its data afresh every "
     "time. One more run goes first, and counts only as init. Its own options go before "
     "COMMAND. Fields: the lists variant, device, the medians upload_ms, kernel_ms, download_ms and "
     "total_ms, gb_per_s (the bytes that the "
     "kernels must read and write, over their time) and bandwidth_share (that, over the card's rating); and "
     "agrees, which says whether all results match.",
     "bench strategy=per-value,per-tile,auto count m",
     MAKES_VALUE | IS_TIMED | TAKES_ANY_WORDS | RUNS_COMMAND | SCALES_OUT, run_bench,
     .options = {bench_options, timing_file_options, overwrite_options}},
    {0}};
