/* Loads any bytes as the format FUZZED, and reads every cell of what comes of them. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/core/grid.h"
#include "formats/formats.h"

static void read_cells(kl_job *job, const kl_value *value)
{
    kl_grid grid;
    if (kl_grid_of(job, value, &grid) == KL_OK && grid.column_count > 0) {
        for (int64_t at = 0; at < grid.rows * grid.column_count; at++) {
            kl_cell cell = kl_grid_cell(&grid, at / grid.column_count, at % grid.column_count);
            if (cell.kind == KL_CELL_TEXT && cell.text && strlen(cell.text) > 1 << 26) abort();
        }
        if (value->kind != KL_SEQUENCES && grid.row_names && grid.row_names->count != grid.rows) abort();
    }
    kl_grid_free(&grid);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("fuzzed", 0);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    if (write(file, data, size) != (ssize_t)size) abort();
    kl_context context;
    kl_context_open(&context);
    context.settings.threads = 1;
    context.settings.memory = 64 << 20;

    /* The size chooses the options, so that any file is a seed as it is. */
    kl_job job;
    kl_value *value = NULL;
    kl_job_begin(&job, &context);
    kl_load_options options = {size % 5 == 0 ? KL_ANY_FORMAT : FUZZED, .limit = size % 3 == 0 ? 2 : 0};
    if (kl_load(&job, path, &options, &value) == KL_OK) read_cells(&job, value);
    else if (value || !job.message[0]) abort();
    kl_release(value);
    kl_job_free(&job);
    if (context.array_bytes != 0) abort();
    kl_context_close(&context);
    close(file);
    return 0;
}
