/* Compiles an expression's tree for the stack machine of kernels/data/expression.h. */
#pragma once

#include "engine/data/expression.h"

/* A program, and the array that each of its operands reads, or NULL. */
typedef struct {
    kl_program program;
    kl_value *arrays[KL_MAX_OPERANDS];
    kl_texts *symbols; /* if it gives text, which is then ranks among these. They last as long as `kept`. */
} kl_compiled;

/* Compiles a tree whose nodes all have their outlines, and whose names and reductions have become arrays.
 * `kept`, a list, receives the arrays that this makes. `text` is the expression, for messages. */
kl_status kl_compile(kl_job *job, const char *text, const kl_node *tree, kl_value *kept, kl_compiled *into);

/* Like kl_compile, for a tree that is text. */
kl_status kl_compile_text(kl_job *job, const char *text, const kl_node *tree, kl_value *kept,
                          kl_compiled *into);
