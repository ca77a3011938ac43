/* The steps that prepared a value, kept so that `assign` can put new rows through them (replay.h). A value's
 * `steps` is a list of them, which it shares with the values made from it. Choosing rows is no step, and
 * neither is choosing columns that have names, since each step finds the columns that it reads by name.
 *
 * A step is a result, so a workspace keeps it like any value. kloupe-workspace(7) lists each kind's fields.
 */
#pragma once

#include "engine/core/value.h"

typedef enum {
    KL_SELECT_STEP, /* columns by position, of an array that has no names */
    KL_COLUMN_STEP, /* one column of a table, as a vector */
    KL_DERIVE_STEP,
    KL_CALC_STEP,
    KL_ENCODE_STEP,
    KL_TERMS_STEP,
    KL_SCALE_STEP,
    KL_PCA_STEP,
    KL_COSINE_STEP,  /* a fit's own scaling of its rows to length 1 */
    KL_UNKNOWN_STEP, /* whatever prepared a value of a workspace that kept no steps */
    KL_OTHER_STEP,   /* any command that cannot be repeated */
    KL_STEP_KINDS
} kl_step_kind;

enum { KL_MAX_STEPS = 1000 };

/* `matrix` is what the step reads as a whole, whose width and column names it keeps; or NULL. */
kl_value *kl_new_step(kl_job *job, kl_step_kind kind, const kl_value *matrix);

/* Marks a step, which may be NULL, as one that cannot be repeated, and says why. Returns it. */
__attribute__((format(printf, 3, 4))) kl_value *kl_with_obstacle(kl_job *job, kl_value *step,
                                                                 const char *format, ...);

/* Gives `made` the steps of `source`, and then `step`, which it takes over. Each of the three may be NULL.
 * Returns `made`. */
kl_value *kl_remember(kl_job *job, kl_value *made, const kl_value *source, kl_value *step);

/* kl_remember for a command that cannot be repeated. */
kl_value *kl_remember_unrepeatable(kl_job *job, kl_value *made, const kl_value *source, const char *command);

kl_step_kind kl_kind_of_step(const kl_value *step);
const char *kl_name_of_step(const kl_value *step);

static inline int kl_step_count(const kl_value *value)
{
    return value->steps ? value->steps->field_count : 0;
}

static inline kl_value *kl_step_at(const kl_value *value, int index)
{
    return value->steps->fields[index].value;
}

/* Returns a value's last step of one kind, or NULL. */
const kl_value *kl_last_step(const kl_value *value, kl_step_kind kind);

/* The names of the columns that a step reads, and of those that it makes. The first is NULL if it goes by
 * position. They are kept as the step's column names and row names. */
static inline kl_texts *kl_step_reads(const kl_value *step)
{
    return step->column_names;
}

static inline kl_texts *kl_step_writes(const kl_value *step)
{
    return step->row_names;
}

/* Returns a list of one name. */
kl_texts *kl_one_name(kl_job *job, const char *name);
