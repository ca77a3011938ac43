/* Evaluates an expression over named arrays, with broadcasting. Every device gives the same bits. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    void *owner;

    /* Returns the value that a name stands for, which must outlast the call, or NULL with the job failed. It
     * is not asked for a column of `subject`, which it may offer as what was meant. */
    kl_value *(*find)(void *owner, const char *name, const kl_value *subject);
} kl_scope;

/* Only `text` and `scope` are needed. */
typedef struct {
    const char *text;
    kl_scope scope;
    kl_value *subject; /* a table or a matrix, whose columns come before the scope's values */

    /* A result that holds what the expression fits to its data: each column function's numbers and each
     * date's order, named by their offsets in the text. One that is there already is used as it is. */
    kl_value *fitted;

    /* A result that receives the value of each name, but for those that only a column function reads. */
    kl_value *operands;

    const char *name; /* of the column that it makes, for messages */
} kl_formula;

/* The result is text, or float32 if every array in the expression is, or else float64. */
kl_status kl_calc(kl_job *job, const kl_formula *formula, kl_value **out);

/* Returns a vector in memory with one result for each of so many rows. A bare name keeps its type. Other
 * numbers are float64, unless they are only tested against 0, and float32 serves for that. */
typedef enum { KL_AS_COLUMN, KL_AS_CONDITION } kl_column_use;

kl_value *kl_calc_column(kl_job *job, const kl_formula *formula, int64_t rows, kl_column_use use);
