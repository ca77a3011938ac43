/* The table's groups, each from a file of its own, and what they share. */
#pragma once

#include "app/shell/call.h"

extern const command file_commands[], data_commands[], shaping_commands[], counting_commands[],
    clustering_commands[], similarity_commands[], looking_commands[], timing_commands[], session_commands[];

extern const option seed_options[], block_options[], overwrite_options[];

/* The name of the first option of the group that was given, or NULL. */
const char *first_given(const call *in, const option *group);

/* That of its elements, or for a result the command that made it. */
const char *type_name_of(const kl_value *value);

/* The fields that `load` prints: kind, shape, dtype, and a table's columns. */
kl_value *description_of(kl_job *job, const kl_value *value);

/* Makes a new array or table the call's value, and describes it. */
void made_data(call *in, kl_value *value);

/* Starts CUDA behind the making of so many bytes, if a command is coming that will want it. */
void expect_bytes(call *in, double bytes);

/* Reads block=, which asks for the GPU. */
int block_threads(call *in);

/* Takes what is written to it as the call's text, when it is closed. NULL, with the job failed, if it cannot.
 */
FILE *open_text(call *in);

/* Says that a file was written. */
kl_value *file_report(kl_job *job, const char *path);

/* The last timed command's breakdown. */
kl_value *last_timing(call *in);

/* For commands that take timing's out=, append= and tag=: checks them before any work is done, and afterwards
 * writes the result's columns as CSV, or the timelines as a trace. `command_name` NULL takes the result's
 * `of`. */
void check_timing_file(call *in);
void write_timings(call *in, const kl_value *result, const char *command_name, const timed_command *timelines,
                   int count);

void run_bench(call *in);
void run_help(call *in);

/* Every command and topic, as a man page. */
void write_reference(FILE *out);

typedef struct {
    const char *name, *summary, *text;
} help_topic;

/* Ends in an entry with no name. */
extern const help_topic help_topics[];
