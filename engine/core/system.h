/* What the operating system says of this process. */
#pragma once

#include <stdint.h>

/* Returns the bytes that can still be allocated without swapping, or exceeding the process's or its cgroup's
 * limit. */
int64_t kl_available_memory(void);

/* Returns the threads for each of `sharers` processes that share `cores` and one cgroup's CPU quota.
 * OMP_NUM_THREADS overrules both. */
int kl_threads_for(int cores, int sharers);

/* The tightest limits of the process's cgroups, in version 1 or 2, or INT64_MAX where there is none. `root`
 * is put before the paths in /proc and /sys. */
int64_t kl_cgroup_memory_left(const char *root);
int64_t kl_cgroup_cpus(const char *root);
