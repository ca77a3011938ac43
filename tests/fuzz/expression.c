/* Reads any text as an expression, and derives a column of a small table from it. */
#include <stdlib.h>

#include "engine/core/operand.h"
#include "engine/data/derive.h"

static kl_value *small_table(kl_job *job)
{
    kl_value *table = kl_container(job, KL_TABLE);
    kl_add_field(job, table, "n", kl_vector_from(job, KL_FLOAT64, 3, (double[]){0, -2.5, NAN}), 0);
    kl_add_field(job, table, "a b", kl_vector_from(job, KL_FLOAT32, 3, (float[]){1, INFINITY, 3}), 0);
    kl_add_field(job, table, "id", kl_vector_from(job, KL_INT64, 3, (int64_t[]){INT64_MIN, 20240309, 1}), 0);
    kl_add_field(job, table, "kind", kl_text_vector(job, (const char *[]){"x", NULL, "y"}, 3), 0);
    kl_add_field(job, table, "day", kl_text_vector(job, (const char *[]){"2024-03-09", "1 May 99", "?"}, 3),
                 0);
    return table;
}

/* Any name that is not a column is the table's numbers. */
static kl_value *find_matrix(void *matrix, const char *name, const kl_value *subject)
{
    (void)name, (void)subject;
    return matrix;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kl_context context;
    kl_job job;
    kl_context_open(&context);
    kl_job_begin(&job, &context);
    job.choice.kind = KL_DEVICE_CPU;
    char *text = strndup((const char *)data, size);
    kl_value *table = small_table(&job), *made = NULL;
    kl_derive(&job, table, &(kl_derivation){"new", text}, 1,
              (kl_scope){kl_table_matrix(&job, table), find_matrix}, &made);
    if (made ? kl_elements(kl_get(made, "new")) != kl_rows(table) : job.status != KL_INVALID) abort();
    kl_release(made);
    kl_release(table);
    free(text);
    kl_job_end(&job);
    kl_job_free(&job);
    kl_context_close(&context);
    return 0;
}
