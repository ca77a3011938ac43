/* Runs a command for each combination of some options' values, and compares the times and the results. */
#include <stdlib.h>

#include "app/commands/commands.h"
#include "app/render/text.h"
#include "app/shell/subject.h"
#include "engine/core/compare.h"

enum { MAX_VARIED = 8, MAX_VARIANTS = 1000 };
enum { UPLOAD, KERNEL, DOWNLOAD, TOTAL, RATE, SHARE, MEASURES };

static const char *const measure_names[MEASURES] = {"upload_ms", "kernel_ms", "download_ms",
                                                    "total_ms",  "gb_per_s",  "bandwidth_share"};

typedef struct {
    call *in;
    int varied_count, word_count, runs;
    const word *varied[MAX_VARIED];
    option_value values[MAX_VARIED];
    int64_t variant_count;
    word *words;     /* the command's, and then one for each varied option */
    double *samples; /* [MEASURES][runs] */
    kl_value *first_result;
    bool agrees;
    kl_value *medians[MEASURES];
    const char **labels, **devices;
} benchmark;

static kl_status plan(benchmark *run)
{
    call *in = run->in;
    kl_job *job = &in->job;
    run->variant_count = 1;
    for (const char *sign;
         run->varied_count < in->argument_count && (sign = option_sign(in->arguments[run->varied_count]));
         run->varied_count++) {
        const word *varied = in->arguments[run->varied_count];
        ptrdiff_t skipped = sign + 1 - varied->text;
        if (run->varied_count == MAX_VARIED)
            return kl_fail(job, KL_INVALID, "bench varies %d options at most", MAX_VARIED);
        run->varied[run->varied_count] = varied;
        const option form = {"", OPTION_COLUMNS, .help = ""};
        if (skipped == (ptrdiff_t)strlen(varied->text))
            return kl_fail(job, KL_INVALID, "%s needs values after it, with commas between", varied->text);
        if (parse_option(&in->arena, &form, (word){varied->text + skipped, varied->origin + skipped},
                         &run->values[run->varied_count]) != KL_OK)
            return job->status;
        run->variant_count *= run->values[run->varied_count].count;
        if (run->variant_count > MAX_VARIANTS)
            return kl_fail(job, KL_INVALID, "bench takes %d variants at most", MAX_VARIANTS);
    }
    run->word_count = in->argument_count - run->varied_count;
    if (run->word_count == 0)
        return kl_fail(job, KL_INVALID, "bench needs a command to run, as in: %s", in->command->example);

    run->words = kl_arena_alloc(&in->arena, in->argument_count, sizeof *run->words);
    run->samples = kl_arena_alloc(&in->arena, (int64_t)MEASURES * run->runs, sizeof *run->samples);
    run->labels = kl_arena_alloc(&in->arena, run->variant_count, sizeof *run->labels);
    run->devices = kl_arena_alloc(&in->arena, run->variant_count, sizeof *run->devices);
    for (int measure = 0; measure < MEASURES; measure++)
        run->medians[measure] = hold(in, kl_vector(job, KL_FLOAT64, run->variant_count));
    for (int i = 0; job->status == KL_OK && i < run->word_count; i++)
        run->words[i] = *in->arguments[run->varied_count + i];
    return job->status;
}

static char *kept(benchmark *run, kl_small_string words)
{
    return copied(run->in, words.text, strlen(words.text));
}

/* Appends one variant's OPTION=VALUE words to the command's own. The last option varies fastest. */
static kl_status choose_variant(benchmark *run, int64_t variant)
{
    kl_small_string label = {""}, origin = {""};
    memset(origin.text, TYPED, sizeof origin.text - 1);
    for (int64_t i = run->varied_count - 1, rest = variant; i >= 0; rest /= run->values[i--].count) {
        const word *varied = run->varied[i];
        kl_small_string text = formatted("%.*s=%s", (int)name_length(varied->text), varied->text,
                                         run->values[i].texts[rest % run->values[i].count]);
        run->words[run->word_count + i] = (word){kept(run, text), kept(run, origin)};
        label = formatted("%s%s%s", text.text, label.text[0] ? " " : "", label.text);
    }
    run->labels[variant] = kept(run, label.text[0] ? label : formatted("%s", run->words[0].text));
    return run->in->job.status;
}

/* Reports the current run's progress and times to bench's observer, as part of the whole benchmark. */
static void relay_progress(void *owner, const kl_job *inner)
{
    kl_job *job = owner;
    kl_timeline finished = job->timeline, in_hand = inner->timeline;
    in_hand.span_count = 0;
    kl_timeline_absorb(&job->timeline, &in_hand);
    kl_advance(job, inner->progress);
    job->timeline = finished;
}

static void open_run(benchmark *run, call *inner)
{
    call *in = run->in;
    call_open(inner, in->session, in->place);
    inner->job.needs_gpu = true;
    inner->job.observer = (kl_observer){.owner = &in->job, .progress = relay_progress};
    if (call_bind(inner, run->words, run->word_count + run->varied_count) == KL_OK &&
        (!(inner->command->flags & MAKES_VALUE) || inner->command->flags & RUNS_COMMAND))
        kl_fail(&inner->job, KL_INVALID, "bench runs a command that loads or computes, and %s is not one",
                inner->command->name);
}

static void close_run(benchmark *run, call *inner)
{
    if (inner->job.status != KL_OK) kl_fail(&run->in->job, inner->job.status, "%s", inner->job.message);
    for (int i = 0; i < inner->job.note_count; i++) kl_note(&run->in->job, "%s", inner->job.notes[i]);
    call_close(inner);
}

static void run_once(benchmark *run, int64_t variant, int number)
{
    call inner;
    kl_evict_all(&run->in->session->context);
    run->in->session->context.cache_epoch++;
    open_run(run, &inner);
    if (call_run(&inner) == KL_OK) {
        const kl_timeline *took = &inner.job.timeline;
        double rate = (double)took->bytes[KL_KERNEL] / took->ms[KL_KERNEL] / 1e6;
        const double measures[MEASURES] = {took->ms[KL_UPLOAD],
                                           took->ms[KL_KERNEL],
                                           took->ms[KL_DOWNLOAD],
                                           took->total_ms - took->ms[KL_INIT],
                                           rate,
                                           took->gb_per_s > 0 ? rate / took->gb_per_s : (double)NAN};
        for (int measure = 0; measure < MEASURES; measure++)
            run->samples[measure * run->runs + number] = measures[measure];
        if (number == 0) run->devices[variant] = kept(run, formatted("%s", took->device));
        kl_timeline_absorb(&run->in->job.timeline, took);
        if (!run->first_result) run->first_result = hold(run->in, kl_retain(inner.made.value));
        else run->agrees &= kl_values_agree(run->first_result, inner.made.value);
    }
    close_run(run, &inner);
}

/* Runs the first variant once, unmeasured, and books its time as init. A first run does work that later ones
 * find done, such as finding an array's extent, and that would count against whichever variant came first. */
static void warm_up(benchmark *run)
{
    kl_job *job = &run->in->job;
    call inner;
    if (choose_variant(run, 0) != KL_OK) return;
    kl_begin_step(job, 1 / (double)(run->variant_count * run->runs + 1));
    open_run(run, &inner);
    if (call_run(&inner) == KL_OK) job->timeline.ms[KL_INIT] += inner.job.timeline.total_ms;
    close_run(run, &inner);
}

static void run_variant(benchmark *run, int64_t variant)
{
    kl_job *job = &run->in->job;
    choose_variant(run, variant);
    for (int number = 0; number < run->runs && job->status == KL_OK; number++) {
        kl_begin_step(job, 1 / (double)((run->variant_count - variant) * run->runs - number));
        run_once(run, variant, number);
    }
    for (int measure = 0; measure < MEASURES; measure++) {
        double *samples = run->samples + (ptrdiff_t)measure * run->runs;
        qsort(samples, (size_t)run->runs, sizeof *samples, kl_rising_reals);
        ((double *)run->medians[measure]->data)[variant] =
            (samples[(run->runs - 1) / 2] + samples[run->runs / 2]) / 2;
    }
}

static void note_idle_block(const benchmark *run)
{
    for (int64_t variant = 0; variant < run->variant_count; variant++)
        if (varies_idle_block(run->labels[variant], run->devices[variant]))
            kl_note(&run->in->job, "block= does nothing on the CPU, so there its variants differ only by "
                                   "chance, and share one bar");
}

/* Builds the result table for the first `count` variants. */
static kl_value *result_of(const benchmark *run, int64_t count)
{
    kl_job *job = &run->in->job;
    kl_value *result = kl_result(job, KL_BENCH_RESULT);
    kl_add_field(job, result, "variant", kl_text_vector(job, run->labels, count), KL_COLUMN);
    for (int measure = 0; measure < MEASURES; measure++) {
        bool is_for_gpu = measure == UPLOAD || measure == DOWNLOAD || measure == SHARE;
        kl_add_field(job, result, measure_names[measure],
                     kl_vector_from(job, KL_FLOAT64, count, run->medians[measure]->data),
                     KL_COLUMN | (is_for_gpu && !job->timeline.on_gpu ? KL_EXPORT_ONLY : 0));
    }
    kl_add_field(job, result, "device", kl_text_vector(job, run->devices, count), KL_COLUMN | KL_EXPORT_ONLY);
    kl_add_field(job, result, "agrees", kl_flag(job, run->agrees), 0);
    return result;
}

void run_bench(call *in)
{
    kl_job *job = &in->job;
    benchmark run = {.in = in, .runs = (int)integer_option(in, "runs"), .agrees = true};
    check_timing_file(in);
    if (job->status != KL_OK || plan(&run) != KL_OK) return;

    /* Check every variant's options first, so that a mistake in the last is reported before any runs. */
    for (int64_t variant = 0; variant < run.variant_count && choose_variant(&run, variant) == KL_OK;
         variant++) {
        call inner;
        open_run(&run, &inner);
        close_run(&run, &inner);
    }
    warm_up(&run);
    for (int64_t variant = 0; variant < run.variant_count && job->status == KL_OK; variant++) {
        run_variant(&run, variant);
        if (kl_wants_partial(job)) kl_publish(job, result_of(&run, variant + 1));
    }
    in->made.value = result_of(&run, run.variant_count);
    if (job->status != KL_OK) return;
    note_idle_block(&run);
    in->made.figure =
        figure_of(job, in->made.value,
                  (figure_options){.subject = subject_of_words(run.words, run.word_count, " ").text});
    in->made.max_rows = run.variant_count;
    timed_command whole = {"bench", job->timeline};
    whole.timeline.total_ms = kl_now_ms() - whole.timeline.start_ms;
    write_timings(in, in->made.value, run.words[0].text, &whole, 1);
}
