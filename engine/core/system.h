/* What the operating system says of this process. */
#pragma once

#include <stdint.h>

/* The bytes that can still be had without swapping or passing a limit of the process or its control group. */
int64_t kl_available_memory(void);
