/* Puts new rows through the steps (steps.h) that prepared a fit's own, with the numbers that were fitted
 * then. */
#pragma once

#include "engine/core/value.h"

/* Returns the rows as a matrix with the columns of `centroids`, matched by name where those have names. `fit`
 * has the steps; if it is NULL, the rows are only matched. */
kl_value *kl_prepare_like(kl_job *job, kl_value *rows, const kl_value *fit, const kl_value *centroids);
