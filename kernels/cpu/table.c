/* The back end for one instruction set. */
#include "kernels/cpu/passes.h"

#define ENTRY(name, ...) .name = VARIANT(name),

const kl_backend VARIANT(backend) = {
    .fill = kl_cpu_fill, .wait = kl_cpu_rest, .close = kl_cpu_rest, KL_EACH_PASS(ENTRY)};
