/* What the operating system says of this process. */
#pragma once

#include <stdint.h>

/* The bytes that can still be had without swapping or passing the control group's limit. */
int64_t kl_available_memory(void);
