/* Drains Arrow C streams into their columns. Streams that hold different columns of the same rows are decoded
 * on all threads. */
#pragma once

#include "formats/arrow/column.h"

/* Set `stream`, and leave the other members 0. */
typedef struct {
    struct ArrowArrayStream *stream;
    struct ArrowSchema schema;
    kl_arrow_column *columns; /* one for each of the schema's; one whose `job` is NULL is not wanted */
    struct ArrowArray *held;  /* batches that were fetched to be counted */
    int64_t held_count, held_taken;
    struct ArrowArray batch; /* the latest */
    int64_t rows_done;
    int error;
} kl_arrow_stream;

/* Gets the stream's schema. In all these functions, `name` is for messages. */
kl_status kl_open_arrow_stream(kl_job *job, const char *name, kl_arrow_stream *from);

/* Fetches and holds batches to the stream's end, or until they have `limit` rows if that is not 0. Returns
 * their rows. */
int64_t kl_count_arrow_rows(kl_job *job, const char *name, kl_arrow_stream *from, int64_t limit);

/* Appends the first `rows` rows of each stream to its columns. */
kl_status kl_drain_arrow_streams(kl_job *job, const char *name, kl_arrow_stream *streams, int64_t count,
                                 int64_t rows);

/* Releases the stream, its schema and any batches. */
void kl_close_arrow_stream(kl_arrow_stream *from);

/* Fails the job for a message of Arrow's. */
void kl_fail_in_arrow(kl_job *job, const char *name, bool lacks_memory, const char *message);
