/* Expressions as trees, and their parser. The grammar and precedence are Python's, with ^ for its **. */
#pragma once

#include "engine/core/memory.h"
#include "engine/core/value.h"

enum { KL_MAX_NESTING = 64, KL_MAX_NODES = 1000 };

typedef enum {
    KL_NUMBER_NODE,
    KL_TEXT_NODE,
    KL_NAME_NODE,
    KL_OPERATION_NODE, /* of each element */
    KL_REDUCTION_NODE,
    KL_DATE_NODE, /* its children are text, and perhaps a format */
    KL_ARRAY_NODE /* what a name or a reduction becomes, once it has its value */
} kl_node_kind;

typedef enum { KL_SUM, KL_MEAN, KL_MEDIAN, KL_STD, KL_ROWSUM, KL_ROWNORM } kl_reduction;

typedef struct kl_node kl_node;

/* The middle of a chain like a < b < c is the child of two nodes. */
struct kl_node {
    kl_node_kind kind;
    const char *place; /* in the expression's text */
    kl_opcode opcode;
    kl_reduction reduction;
    kl_node *children[3];
    int child_count;

    const char *text; /* a name, or a text without its quotes */
    double number;
    bool is_integer; /* and then `integer` is the number, exactly */
    __int128_t integer;

    /* The parser leaves these for whoever gives the names their values. */
    kl_value *array;   /* for a date, the days of each of its text's symbols */
    kl_value *outline; /* a bare array with the shape and the names of the node's result */
    bool is_text, is_reduced;
};

/* Returns the tree, which lasts as long as the arena, or NULL if the job fails. */
kl_node *kl_parse_expression(kl_arena *arena, const char *text);

/* Returns the name of a function, or NULL past the last. */
const char *kl_function_name(int index);

/* Puts a place in the expression in front of the job's failure message. */
void kl_point_to(kl_job *job, const char *text, const char *place);
