/* Makes a table of an Arrow C stream, whether that comes from a file or from a data frame. */
#pragma once

#include "engine/core/value.h"
#include "formats/arrow/interface.h"

typedef struct {
    const char *name;                 /* for messages */
    struct ArrowArrayStream *streams; /* one, or several that hold different columns of the same rows */
    int64_t stream_count;
    int64_t rows;  /* of the whole stream; or -1, and then all its batches are held until they are counted */
    int64_t limit; /* rows to take; 0 takes all */
} kl_arrow_source;

/* Returns a table of the columns that are not nested, with pandas' unnamed index as its row names. A stream
 * whose only column is of lists of numbers gives a matrix. Releases the streams. NULL if the job fails. */
kl_value *kl_import_arrow(kl_job *job, kl_arrow_source source);

/* Sets a flag for each column that kl_import_arrow would take, so that a reader need decode no other. Notes
 * those that are left out, and fails the job if all are. */
void kl_choose_arrow_columns(kl_job *job, const char *name, const struct ArrowSchema *schema, bool *wanted);

static inline const char *kl_arrow_name(const struct ArrowSchema *column)
{
    return column->name ? column->name : "";
}

static inline bool kl_is_pandas_index(const struct ArrowSchema *column)
{
    return strcmp(kl_arrow_name(column), KL_PANDAS_INDEX) == 0;
}
