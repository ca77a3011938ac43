#include "app/commands/commands.h"
#include "app/render/text.h"
#include "engine/core/system.h"
#include "formats/output.h"

enum { DEEPEST_SOURCE = 32, MAX_GPUS = 64 };

static void run_drop(call *in)
{
    kl_workspace *workspace = &in->session->workspace;
    bool all = false;
    for (int i = 0; i < in->argument_count; i++) {
        const char *name = in->arguments[i]->text;
        all |= strcmp(name, "all") == 0;
        if (strcmp(name, "all") != 0 && !kl_look_up(workspace, name) && named_value(in, name))
            kl_fail(&in->job, KL_INVALID, "%s is part of a value, and only a whole value can be dropped",
                    name);
    }
    for (int i = 0; in->job.status == KL_OK && i < in->argument_count; i++)
        kl_unbind(workspace, in->arguments[i]->text);
    if (in->job.status == KL_OK && all) kl_workspace_free(workspace);
    kl_free_spares(&in->session->context.spares);
}

static const char *const unlimited[] = {"auto", NULL};

static const option set_options[] = {
    {"device", OPTION_DEVICE,
     .help = "With auto, the GPU if there is one; a job too small to repay starting it stays on the CPU."},
    {"threads", OPTION_INTEGER, .help = "CPU threads.", .min = 1, .max = KL_MAX_THREADS},
    {"format", OPTION_CHOICE, .help = "The form of results.", .choices = format_names},
    {"timing", OPTION_FLAG, .help = "Print each command's time breakdown."},
    {"journal", OPTION_FLAG,
     .help = "Keep each command's table and plot for report. It starts as yes, but in Python as no."},
    {"memory", OPTION_SIZE,
     .help = "The most that arrays may take, like 512M. With auto, what is available. A larger one is read "
             "from its file by blocks.",
     .choices = unlimited},
    {"gpu_memory", OPTION_SIZE,
     .help = "The most to take on the GPU. Idle arrays make way first, and what does not fit is streamed.",
     .choices = unlimited},
    {0}};

static kl_value *settings_report(kl_job *job, const session *at)
{
    const kl_settings *settings = &at->context.settings;
    kl_value *report = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, report, "device",
                 kl_string(job, formatted(settings->device.ordinal ? "%s:%d" : "%s",
                                          kl_device_names[settings->device.kind], settings->device.ordinal)
                                    .text),
                 0);
    kl_add_field(job, report, "threads", kl_integer(job, settings->threads), 0);
    kl_add_field(job, report, "format", kl_string(job, format_names[at->format]), 0);
    kl_add_field(job, report, "print_timing", kl_flag(job, at->prints_timing), 0);
    kl_add_field(job, report, "journal", kl_flag(job, !at->journal.is_off), 0);
    kl_add_field(job, report, "memory",
                 settings->memory ? kl_integer(job, settings->memory) : kl_string(job, "auto"), 0);
    kl_add_field(job, report, "gpu_memory",
                 settings->gpu_memory ? kl_integer(job, settings->gpu_memory) : kl_string(job, "auto"), 0);
    return report;
}

static void run_set(call *in)
{
    session *at = in->session;
    kl_settings *settings = &at->context.settings;
    const option_value *device = option_of(in, "device");
    in->job.choice = device->device;
    if (device->given && device->device.kind == KL_DEVICE_GPU && kl_choose_device(&in->job, 0) != KL_OK)
        return;
    if (device->given) settings->device = device->device;
    if (option_of(in, "threads")->given) settings->threads = (int)integer_option(in, "threads");
    if (option_of(in, "format")->given) at->format = (output_format)integer_option(in, "format");
    if (option_of(in, "timing")->given) at->prints_timing = integer_option(in, "timing");
    if (option_of(in, "journal")->given) at->journal.is_off = !integer_option(in, "journal");
    if (option_of(in, "memory")->given) settings->memory = integer_option(in, "memory");
    if (settings->memory) kl_free_spares(&at->context.spares);
    if (option_of(in, "gpu_memory")->given) settings->gpu_memory = integer_option(in, "gpu_memory");
    if (settings->gpu_memory && at->context.resident && at->context.gpu.memory_used > settings->gpu_memory)
        kl_evict_all(&at->context);

    bool changed = false;
    for (const option *setting = set_options; setting->name; setting++)
        changed |= option_of(in, setting->name)->given;
    if (!changed || at->format == FORMAT_JSON) in->made.report = settings_report(&in->job, at);
}

static void run_devices(call *in)
{
    kl_job *job = &in->job;
    const kl_context *context = &in->session->context;
    kl_device *found = kl_arena_alloc(&in->arena, MAX_GPUS + 1, sizeof *found);
    if (!found) return;
    kl_small_string ids[MAX_GPUS + 1] = {{"cpu"}}, cpu = formatted("%s, %s", context->cpu.detail,
                                                                   counted(job->threads, "thread").text);
    const char *id_texts[MAX_GPUS + 1] = {"cpu"}, *names[MAX_GPUS + 1] = {"cpu"},
                                    *details[MAX_GPUS + 1] = {cpu.text};
    int64_t memory[MAX_GPUS + 1] = {kl_available_memory()};
    int count = 1;
    for (; count <= MAX_GPUS && kl_gpu_describe(&found[count], count - 1); count++) {
        ids[count] = formatted("gpu:%d", count - 1);
        id_texts[count] = ids[count].text;
        names[count] = found[count].name;
        details[count] = found[count].detail;
        memory[count] = found[count].memory;
    }
    if (count == 1) kl_note(job, "there is no GPU to use: %s", found[1].fault_text);
    kl_value *report = in->made.report = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, report, "device", kl_text_vector(job, id_texts, count), KL_COLUMN);
    kl_add_field(job, report, "model", kl_text_vector(job, names, count), KL_COLUMN);
    kl_add_field(job, report, "detail", kl_text_vector(job, details, count), KL_COLUMN);
    kl_add_field(job, report, "memory", kl_vector_from(job, KL_INT64, count, memory), KL_COLUMN);
}

static void run_source(call *in)
{
    const char *path = input_argument(in, 0);
    char *text = NULL;
    if (in->place.depth == DEEPEST_SOURCE)
        kl_fail(&in->job, KL_INVALID, "scripts are nested %d deep. Does %s source itself?", DEEPEST_SOURCE,
                path);
    else if (read_script(&in->job, path, &text) == KL_OK)
        in->made.inner =
            run_text(in->session, text, (script_place){path, 0, in->place.depth + 1, &in->place});
    kl_free(text);
}

static const option history_options[] = {{"out", OPTION_FILE, .help = "Write them to this script."}, {0}};

static void run_history(call *in)
{
    const char *path = option_of(in, "out")->text;
    kl_output output = {0};
    if (path) kl_output_open(&in->job, path, integer_option(in, "overwrite"), &output);
    FILE *out = path ? output.file : open_text(in);
    for (int i = 0; out && i < in->session->history_count; i++) fprintf(out, "%s\n", in->session->history[i]);
    if (!path && out) fclose(out);
    if (path && kl_output_close(&in->job, &output) == KL_OK) in->made.report = file_report(&in->job, path);
}

static void run_quit(call *in)
{
    in->session->quitting = true;
}

const command session_commands[] = {
    {"drop", "NAME...", "Forget values, and free their memory", "drop all forgets them all.", "drop c",
     .run = run_drop, .synonyms = "clear del delete rm"},
    {"set", "", "Show or change the settings", "With no option it shows them.", "set threads=2 timing=no", 0,
     run_set, .options = {set_options}},
    {"devices", "", "List the CPU and the GPUs",
     "Memory is in bytes: what is available on the host, and all of a GPU's.", "devices", .run = run_devices},
    {"source", "FILE", "Run a script", "Its values stay. Scripts may be nested 32 deep.",
     "source $SAMPLES/clusters.kl", NOT_REPLAYED, .run = run_source, .synonyms = "run"},
    {"history", "", "List the commands that succeeded, or write them as a script",
     "Each $NAME has its value, and a sourced script's commands stand in its place. A command that made a "
     "file "
     "gains overwrite=yes, so the script replaces that file each time it runs.",
     "history out=analysis.kl", NOT_REPLAYED | ROOT_ONLY, run_history,
     .options = {history_options, overwrite_options}},
    {"help", "[TOPIC...]", "Explain a command or a topic", "With no topic it lists them.", "help sweep",
     NOT_REPLAYED, .run = run_help, .synonyms = "? man"},
    {"quit", "", "Leave", "So does Ctrl-D at an empty prompt.", "quit", NOT_REPLAYED, .run = run_quit,
     .synonyms = "exit q"},
    {0}};
