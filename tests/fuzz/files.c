/* Loads any bytes as the format FUZZED. */
#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The size chooses the options, so that any file is a seed as it is. */
    const kl_load_options options = {size % 5 == 0 ? KL_ANY_FORMAT : FUZZED,
                                     FUZZED == KL_LIBSVM && size % 2 ? "labels" : NULL,
                                     .limit = size % 3 == 0 ? 2 : 0};
    kl_context context;
    kl_job job;
    begin_fuzzed_job(&job, &context);
    end_fuzzed_job(&job, load_bytes(&job, data, size, options));
    return 0;
}
