/* What libkloupe-arrow.so exports, as the symbol kl_arrow. It alone links Apache Arrow, and is loaded on
 * first use, so that no other command waits for that library. */
#pragma once

#include <stdbool.h>

#include "formats/arrow/interface.h"

enum { KL_ARROW_VERSION = 1 }; /* of this interface */

typedef struct {
    bool lacks_memory;
    char message[400];
} kl_arrow_error;

typedef struct {
    int descriptor;
    const bool *wanted; /* a flag for each of the file's columns, or NULL for all */
    int threads;
} kl_arrow_request;

typedef struct {
    /* The caller makes room for a stream for each wanted column, or for one if `wanted` is NULL. */
    struct ArrowArrayStream *streams;
    int64_t stream_count;
    int64_t rows; /* -1 if the file does not say */
} kl_arrow_reply;

/* Each function returns false if it fails, and leaves the descriptor open. */
typedef struct {
    int version;

    /* Opens Parquet, or Arrow IPC as a file or a stream. Each wanted column of Parquet gets its own stream,
     * and these may be read on different threads. No data is decoded until a batch is asked for. */
    bool (*read)(kl_arrow_request request, kl_arrow_reply *reply, kl_arrow_error *error);

    /* Writes each batch as a row group, and releases the stream. */
    bool (*write_parquet)(int descriptor, struct ArrowArrayStream *stream, kl_arrow_error *error);
} kl_arrow_module;
