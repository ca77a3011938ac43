/* Documents from a table that is already in memory. */
#pragma once

#include "formats/reader.h"

/* Cuts the column that the options name into terms. Takes over `table`, which nothing else may hold, and
 * which is NULL if the job has failed. `path` is for messages. */
kl_status kl_documents_of_table(kl_job *job, const char *path, kl_documents_options options, kl_value *table,
                                kl_value **out);
