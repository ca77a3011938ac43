#include "engine/core/system.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/dtype.h"

/* Returns the number after `key` at the start of a line of a /proc or /sys file, or -1. */
static int64_t reported(const char *folder, const char *name, const char *key)
{
    char line[600];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file) return -1;
    int64_t number = -1;
    while (number < 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *end;
        int64_t found = strtoll(line + strlen(key), &end, 10);
        if (end != line + strlen(key)) number = found;
    }
    fclose(file);
    return number;
}

/* The page cache counts against a cgroup's limit but is reclaimable, so only anonymous memory is
 * subtracted. */
static int64_t left_in_group(const char *folder, const char *limit_name, const char *used_key)
{
    int64_t limit = reported(folder, limit_name, ""), used = reported(folder, "memory.stat", used_key);
    return limit < 0 || used < 0 ? INT64_MAX : KL_MAX(0, limit - used);
}

/* A limit may be set on any cgroup from the process's own up to the root. */
static int64_t left_in_groups(void)
{
    int64_t left = left_in_group("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ");
    char line[400], folder[500] = "/sys/fs/cgroup";
    size_t root = strlen(folder);
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, "0::", 3) == 0)
            snprintf(folder + root, sizeof folder - root, "%.*s", (int)strcspn(line + 3, "\n"), line + 3);
    if (file) fclose(file);
    for (char *end = folder + strlen(folder); end && end >= folder + root; end = strrchr(folder, '/')) {
        *end = '\0';
        int64_t here = left_in_group(folder, "memory.max", "anon ");
        left = KL_MIN(left, here);
    }
    return left;
}

int64_t kl_available_memory(void)
{
    int64_t kibibytes = reported("/proc", "meminfo", "MemAvailable:"), in_groups = left_in_groups();
    int64_t available = kibibytes >= 0 ? kibibytes * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < INT64_MAX)
        available = KL_MIN(available, KL_MAX(0, (int64_t)limit.rlim_cur -
                                                    1024 * reported("/proc/self", "status", "VmSize:")));
    return KL_MIN(available, in_groups);
}
