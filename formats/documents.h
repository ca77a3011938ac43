/* Documents from a table that another reader has made. */
#pragma once

#include "formats/reader.h"

/* Cuts the column that the options name into terms. Takes over `table`, which is NULL if the job has failed.
 */
kl_status kl_documents_of_table(kl_job *job, const kl_input *input, const kl_load_options *options,
                                kl_value *table, kl_value **out);
