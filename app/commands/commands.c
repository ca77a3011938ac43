#include "app/commands/commands.h"

const command_group command_groups[] = {{"Files", file_commands},
                                        {"Making data", data_commands},
                                        {"Shaping data", shaping_commands},
                                        {"Tables", table_commands},
                                        {"Counting", counting_commands},
                                        {"Sequences", sequence_commands},
                                        {"Clustering", clustering_commands},
                                        {"Groups of any shape", shape_commands},
                                        {"Explaining and reusing", explaining_commands},
                                        {"Similarity", similarity_commands},
                                        {"Looking", looking_commands},
                                        {"Timing", timing_commands},
                                        {"The session", session_commands},
                                        {0}};

const option seed_options[] = {
    {"seed", OPTION_INTEGER, "0", .help = "The same seed gives the same result, on any device."}, {0}};

const option block_options[] = {
    {"block", OPTION_INTEGER,
     .help = "Threads in each GPU block, a multiple of 32. It changes nothing on the CPU.", .min = 32,
     .max = 1024},
    {0}};

const option overwrite_options[] = {{"overwrite", OPTION_FLAG, "no", .help = "Replace a file that exists."},
                                    {0}};

const char *first_given(const call *in, const option *group)
{
    while (group->name && !option_of(in, group->name)->given) group++;
    return group->name;
}

void need_option(call *in, const char *name)
{
    if (!option_of(in, name)->given)
        kl_fail(&in->job, KL_INVALID, "%s needs %s=, as in: %s", in->command->name, name,
                in->command->example);
}

kl_value *column_option(call *in, const char *name, const kl_value *table)
{
    const option_value *named = option_of(in, name);
    kl_value *column = named->given && table && table->kind == KL_TABLE ? kl_get(table, named->text) : NULL;
    return column ? column : value_option(in, name);
}

kl_value *groups_option(call *in, const char *name, const kl_value *table)
{
    const char *text = option_of(in, name)->text;
    return text && !root_of(in, text) ? column_option(in, name, table) : labels_option(in, name);
}

void expect_bytes(call *in, double bytes)
{
    kl_context *context = &in->session->context;
    if (in->session->expects_compute && (bytes >= 1e9 || context->settings.device.kind == KL_DEVICE_GPU))
        kl_context_warm(context);
    in->job.prefetches = in->session->expects_compute && context->gpu_state != KL_GPU_UNTRIED &&
                         context->settings.device.kind != KL_DEVICE_CPU;
}

int block_threads(call *in)
{
    int64_t threads = integer_option(in, "block");
    if (threads % 32 != 0)
        kl_fail(&in->job, KL_INVALID,
                "block=%ld will not do: it takes a multiple of 32, the threads in a warp", threads);
    in->job.needs_gpu |= threads > 0;
    return (int)threads;
}

FILE *open_text(call *in)
{
    FILE *memory = open_memstream(&in->made.text, &in->made.text_length);
    if (!memory) kl_fail(&in->job, KL_NO_MEMORY, "not enough memory");
    return memory;
}

kl_value *file_report(kl_job *job, const char *path)
{
    kl_value *report = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, report, "saved", kl_string(job, path), 0);
    return report;
}
