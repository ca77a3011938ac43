#include "formats/arrow/streams.h"

#include <errno.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"

void kl_fail_in_arrow(kl_job *job, const char *name, bool lacks_memory, const char *message)
{
    const int length = (int)KL_MIN(strcspn(message, "\n"), 300);
    if (lacks_memory)
        kl_fail(job, KL_NO_MEMORY, "there is not enough memory to read %s (%.*s)", name, length, message);
    else
        kl_fail(job, KL_FILE_ERROR,
                "%s is cut short, damaged, or more than Arrow can read (%.*s). Fetch or save it again", name,
                length, message);
}

static kl_status report_error(kl_job *job, const char *name, const kl_arrow_stream *from)
{
    const char *message = from->error ? from->stream->get_last_error(from->stream) : NULL;
    if (from->error)
        kl_fail_in_arrow(job, name, from->error == ENOMEM, message ? message : strerror(from->error));
    return job->status;
}

kl_status kl_open_arrow_stream(kl_job *job, const char *name, kl_arrow_stream *from)
{
    from->error = from->stream->get_schema(from->stream, &from->schema);
    if (report_error(job, name, from) == KL_OK && strcmp(from->schema.format, "+s") != 0)
        kl_fail(job, KL_INVALID, "%s is an Arrow array, not a table", name);
    return job->status;
}

int64_t kl_count_arrow_rows(kl_job *job, const char *name, kl_arrow_stream *from, int64_t limit)
{
    int64_t rows = 0;
    while (!(limit && rows >= limit) && kl_check(job) == KL_OK &&
           kl_grow(job, &from->held, from->held_count + 1, sizeof *from->held)) {
        from->error = from->stream->get_next(from->stream, &from->held[from->held_count]);
        if (report_error(job, name, from) != KL_OK || !from->held[from->held_count].release) break;
        if (__builtin_add_overflow(rows, from->held[from->held_count++].length, &rows))
            kl_fail_in_arrow(job, name, false, "it has too many rows");
    }
    return KL_MAX(rows, 0);
}

/* Appends the latest batch to the columns that lack it: to all of them, or to those that any thread may fill.
 */
static void append_batch(const kl_arrow_stream *from, bool is_job_thread)
{
    for (int64_t j = 0; j < from->schema.n_children; j++) {
        kl_arrow_column *column = &from->columns[j];
        const struct ArrowArray *part = from->batch.children[j];
        if (!column->job || column->row > from->rows_done) continue;
        if (is_job_thread ? column->job->status == KL_OK : kl_is_plain_copy(column, part))
            kl_append_arrow_rows(column, part, from->batch.offset,
                                 KL_MIN(from->batch.length, column->rows - column->row));
    }
}

typedef struct {
    kl_arrow_stream *streams;
    int64_t rows;
} drain_task;

/* The thread that decodes a batch also copies its numbers, while they are in its cache. */
static void fetch_batches(void *state, int64_t first, int64_t end)
{
    const drain_task *task = state;
    for (kl_arrow_stream *from = task->streams + first; from < task->streams + end; from++) {
        if (from->batch.release) from->batch.release(&from->batch);
        if (from->rows_done == task->rows) continue;
        if (from->held_taken < from->held_count) from->batch = from->held[from->held_taken++];
        else from->error = from->stream->get_next(from->stream, &from->batch);
        if (!from->error && from->batch.release) append_batch(from, false);
    }
}

kl_status kl_drain_arrow_streams(kl_job *job, const char *name, kl_arrow_stream *streams, int64_t count,
                                 int64_t rows)
{
    for (int64_t done = 0; done < rows && kl_advance(job, (double)done / (double)rows) == KL_OK;) {
        const kl_outer_step outer = kl_begin_inner_step(job);
        kl_in_parallel(job, count, INT32_MAX, fetch_batches, &(drain_task){streams, rows});
        kl_end_inner_step(job, outer);
        done = rows;
        for (kl_arrow_stream *from = streams; from < streams + count; from++) {
            if (from->rows_done < rows && report_error(job, name, from) == KL_OK && !from->batch.release)
                kl_fail_in_arrow(job, name, false, "it has fewer rows than it declares");
            if (from->rows_done == rows || job->status != KL_OK) continue;
            append_batch(from, true);
            from->rows_done += KL_MIN(from->batch.length, rows - from->rows_done);
            done = KL_MIN(done, from->rows_done);
        }
    }
    return job->status;
}

void kl_close_arrow_stream(kl_arrow_stream *from)
{
    for (int64_t i = from->held_taken; i < from->held_count; i++) from->held[i].release(&from->held[i]);
    kl_free(from->held);
    if (from->batch.release) from->batch.release(&from->batch);
    if (from->schema.release) from->schema.release(&from->schema);
    from->stream->release(from->stream);
}
