/* Scans any bytes as one of the pickled lists in pandas' stores. */
#include "formats/pickle.h"

#include "tests/fuzz/loading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kl_context context;
    kl_job job;
    begin_fuzzed_job(&job, &context);
    end_fuzzed_job(&job, kl_unpickle_list(&job, (const char *)data, (int64_t)size));
    return 0;
}
