/* Gives each name in an expression's tree its array, and each node its shape. */
#pragma once

#include "engine/data/calc.h"
#include "engine/data/expression.h"

/* One evaluation of a formula. */
typedef struct {
    kl_job *job;
    const kl_formula *formula;
    kl_value *kept; /* a list of what the nodes refer to */
    kl_dtype dtype; /* of the result; KL_DTYPES until an array is met */
    double work;
    uint64_t undefined;
} kl_calculation;

void kl_bind_tree(kl_calculation *in, kl_node *tree);

/* Takes over a value for as long as the calculation lasts. Returns it, or NULL if the job has failed. */
kl_value *kl_keep(const kl_calculation *in, kl_value *value);

/* What was fitted for a node earlier, or NULL; and a way to store that, which takes over the value. */
kl_value *kl_fitted_for(const kl_calculation *in, const kl_node *node);
void kl_store_fitted(const kl_calculation *in, const kl_node *node, kl_value *value);

static inline bool kl_is_of_rows(const kl_node *reduction)
{
    return reduction->reduction >= KL_ROWSUM;
}
