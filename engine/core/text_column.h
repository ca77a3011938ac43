/* Builds arrays of text, and takes them apart. Functions that return a pointer return NULL if the job
 * fails. */
#pragma once

#include "engine/core/value.h"

/* A growing vector of text. Initialise it to zeros. */
typedef struct {
    kl_texts *symbols;
    int32_t *codes;
    int64_t count;
    char *recoded;
} kl_text_column;

/* Appends one string. A NULL `text` appends a missing value. */
void kl_add_text(kl_job *job, kl_text_column *column, const char *text, int64_t length);

/* Adds text in UTF-8, UTF-16 or UTF-32, whose units have 1, 2 or 4 bytes. It ends early at a NUL, and is
 * missing if it is empty. */
void kl_add_code_units(kl_job *job, kl_text_column *column, const void *units, int64_t size, int64_t count);

/* Returns the finished vector, and frees the column's buffers. */
kl_value *kl_finish_text_column(kl_job *job, kl_text_column *column);

kl_value *kl_vector_of_names(kl_job *job, const kl_texts *names);

/* Returns a vector's elements as a list of strings. */
kl_texts *kl_names_of_vector(kl_job *job, const kl_value *vector);
