/* Evaluates an expression over named arrays, with broadcasting. Every device gives the same bits. */
#pragma once

#include "engine/core/value.h"

typedef struct {
    void *owner;

    /* Returns the value that a name stands for, which must outlast the call, or NULL with the job failed. */
    kl_value *(*find)(void *owner, const char *name);
} kl_scope;

/* The result is float32 if every array in the expression is, and otherwise float64. */
kl_status kl_calc(kl_job *job, const char *expression, kl_scope scope, kl_value **out);
