/* The commands that evaluate expressions and remember them as steps (steps.h). */
#pragma once

#include "engine/data/calc.h"

typedef struct {
    const char *name, *expression;
} kl_derivation;

/* Adds or replaces columns of anything that kl_as_table takes. Each expression sees the columns before it. */
kl_status kl_derive(kl_job *job, kl_value *value, const kl_derivation *columns, int count, kl_scope scope,
                    kl_value **out);

/* kl_calc, whose result remembers the expression as a step from the value that gave it its rows. */
kl_status kl_calc_and_remember(kl_job *job, const char *expression, kl_scope scope, kl_value **out);

/* Repeats a step of either command on other rows. */
kl_value *kl_repeat_expression(kl_job *job, const kl_value *step, kl_value *rows);
