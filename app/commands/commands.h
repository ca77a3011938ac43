/* The command table's groups, each defined in its own file, and the helpers that they share. */
#pragma once

#include "app/shell/call.h"
#include "engine/cluster/cluster.h"
#include "engine/data/column_choice.h"
#include "formats/formats.h"

extern const command file_commands[], data_commands[], shaping_commands[], table_commands[],
    explaining_commands[], counting_commands[], sequence_commands[], clustering_commands[], shape_commands[],
    similarity_commands[], looking_commands[], timing_commands[], session_commands[];

extern const option seed_options[], block_options[], overwrite_options[], select_options[], k_options[],
    documents_options[];

kl_documents_options documents_options_of(const call *in);

/* The name of the first option of the group that was given, or NULL. */
const char *first_given(const call *in, const option *group);

/* Fails the job unless the option was given. */
void need_option(call *in, const char *name);

static inline kl_column_words columns_option(const call *in, const char *name)
{
    return (kl_column_words){option_of(in, name)->texts, option_of(in, name)->count};
}

/* Returns what an option names: a column of `table`, which may be any value or NULL; or else a value. */
kl_value *column_option(call *in, const char *name, const kl_value *table);

/* Like labels_option, but a name that no value has may be one of the table's columns. */
kl_value *groups_option(call *in, const char *name, const kl_value *table);

/* Returns the k= of k_options, and fails the job if it was not given. */
const int64_t *needed_k(call *in);

/* Has the call's fit remember the steps that prepared its rows, for assign. */
void remember_fit(call *in, const kl_value *rows, kl_metric metric);

/* Returns the name of a value's element type, or for a result the command that made it. */
const char *type_name_of(const kl_value *value);

/* The fields that `load` prints: kind, shape, dtype, and a table's columns. */
kl_value *description_of(kl_job *job, const kl_value *value);

/* Makes a new array or table the call's value, and describes it. */
void made_data(call *in, kl_value *value);

/* Starts CUDA in the background while `bytes` of data are loaded or generated, if a later command will want
 * the GPU, and lets the job upload them as they come. */
void expect_bytes(call *in, double bytes);

/* Returns the block= option, or 0. Giving it makes the job use the GPU if there is one. */
int block_threads(call *in);

/* Opens a stream whose contents become the call's text when it is closed. Returns NULL, with the job failed,
 * if it cannot. */
FILE *open_text(call *in);

/* Returns the report of a command that wrote `path`. */
kl_value *file_report(kl_job *job, const char *path);

/* The last timed command's breakdown. */
kl_value *last_timing(call *in);

/* For commands with timing's out=, append= and tag= options. check_timing_file validates them before any work
 * is done. write_timings writes the result's columns as CSV, or the timelines as a trace; with `command_name`
 * NULL, it takes the names from the result's `of` field. */
void check_timing_file(call *in);
void write_timings(call *in, const kl_value *result, const char *command_name, const timed_command *timelines,
                   int count);

void run_bench(call *in);
void run_help(call *in);
void run_select(call *in);

/* Every command and topic, as a man page. */
void write_reference(FILE *out);

typedef struct {
    const char *name, *summary, *text;
} help_topic;

/* Ends in an entry with no name. */
extern const help_topic help_topics[];
