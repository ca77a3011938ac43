/* What the operating system says of this process. */
#pragma once

#include <stdint.h>

/* Returns the bytes that can still be allocated without swapping, or exceeding the process's or its cgroup's
 * limit. */
int64_t kl_available_memory(void);
