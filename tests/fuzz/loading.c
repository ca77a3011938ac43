#include "tests/fuzz/loading.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/core/grid.h"

void begin_fuzzed_job(kl_job *job, kl_context *context)
{
    kl_context_open(context);
    context->settings.threads = 1;
    context->settings.memory = 4 << 20;
    kl_job_begin(job, context);
}

/* A few bytes may declare a vast sparse matrix, so only so many cells are read. */
static void read_cells(kl_job *job, const kl_value *value)
{
    enum { MAX_CELLS = 1 << 12 };
    if (value->kind == KL_ARRAY && kl_columns(value) > MAX_CELLS) return;
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK && grid.column_count > 0) {
        for (int64_t at = 0; at < KL_MIN(grid.rows * grid.column_count, MAX_CELLS); at++) {
            kl_cell cell = kl_grid_cell(&grid, at / grid.column_count, at % grid.column_count);
            if (cell.kind == KL_CELL_TEXT && cell.text && strlen(cell.text) > 1 << 26) abort();
        }
        if (value->kind != KL_SEQUENCES && grid.row_names && grid.row_names->count != grid.rows) abort();
    }
    kl_grid_free(&grid);
}

void end_fuzzed_job(kl_job *job, kl_value *value)
{
    kl_context *context = job->context;
    if (job->status != KL_OK && (value || !job->message[0])) abort();
    if (value) read_cells(job, value);
    kl_release(value);
    kl_job_free(job);
    if (context->array_bytes != 0) abort();
    kl_context_close(context);
}

kl_value *load_bytes(kl_job *job, const void *bytes, size_t size, kl_load_options options)
{
    int file = memfd_create("fuzzed", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (write(file, bytes, size) != (ssize_t)size) abort();
    kl_value *value = NULL;
    if (kl_load(job, path, &options, &value) == KL_OK && !value) abort();
    close(file);
    return value;
}
