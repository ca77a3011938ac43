#include "engine/core/system.h"

#include <limits.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "kernels/dtype.h"

/* Reads up to two numbers after `key` at the start of a line of a /proc or /sys file. Returns the first, or
 * -1. `second` may be NULL. */
static int64_t reported(const char *folder, const char *name, const char *key, int64_t *second)
{
    char line[PATH_MAX + NAME_MAX];
    snprintf(line, sizeof line, "%s/%s", folder, name);
    FILE *file = fopen(line, "re");
    if (!file) return -1;
    int64_t number = -1;
    while (number < 0 && fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        char *end;
        int64_t found = strtoll(line + strlen(key), &end, 10);
        if (end != line + strlen(key)) number = found;
        if (second) *second = strtoll(end, NULL, 10);
    }
    fclose(file);
    return number;
}

/* Returns one cgroup's own limit, or INT64_MAX. */
typedef int64_t limit_reader(const char *folder, bool is_version_2);

/* The page cache counts against a cgroup's limit but is reclaimable, so only anonymous memory is
 * subtracted. */
static int64_t memory_left(const char *folder, bool is_version_2)
{
    int64_t limit = reported(folder, is_version_2 ? "memory.max" : "memory.limit_in_bytes", "", NULL),
            used =
                limit < 0 ? -1 : reported(folder, "memory.stat", is_version_2 ? "anon " : "total_rss ", NULL);
    return used < 0 ? INT64_MAX : KL_MAX(0, limit - used);
}

static int64_t cpus_of_quota(const char *folder, bool is_version_2)
{
    int64_t period = 0, quota = reported(folder, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", "", &period);
    if (quota > 0 && !is_version_2) period = reported(folder, "cpu.cfs_period_us", "", NULL);
    return quota > 0 && period > 0 ? kl_divide_up(quota, period) : INT64_MAX;
}

static bool lists(char *controllers, const char *wanted)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), wanted) == 0) return true;
    return false;
}

/* A limit may be set on any cgroup from the process's own up to the root. A container may have only its own
 * mounted, as the root. Each line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH, with no controllers in
 * version 2. */
static int64_t tightest(const char *root, const char *controller, limit_reader *limit_of)
{
    int64_t least = INT64_MAX;
    char line[PATH_MAX / 2], folder[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    while (file && fgets(line, sizeof line, file)) {
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        const bool is_version_2 = path && !*controllers;
        if (!path || (!is_version_2 && !lists(controllers, controller))) continue;
        const int mount =
            snprintf(folder, sizeof folder / 2, "%s/sys/fs/cgroup/%s", root, is_version_2 ? "." : controller);
        snprintf(strchr(folder, 0), sizeof folder / 2, "%.*s", (int)strcspn(path, "\n"), path);
        for (char *end = strchr(folder, 0); end && end - folder >= mount; end = strrchr(folder, '/')) {
            *end = '\0';
            const int64_t here = limit_of(folder, is_version_2);
            least = KL_MIN(least, here);
        }
    }
    if (file) fclose(file);
    return least;
}

int64_t kl_cgroup_memory_left(const char *root)
{
    return tightest(root, "memory", memory_left);
}

int64_t kl_cgroup_cpus(const char *root)
{
    return tightest(root, "cpu", cpus_of_quota);
}

int kl_threads_for(int cores, int sharers)
{
    if (getenv("OMP_NUM_THREADS")) return omp_get_max_threads();
    const int64_t quota = kl_cgroup_cpus("");
    return KL_MAX(1, (int)KL_MIN(cores, quota) / sharers);
}

int64_t kl_available_memory(void)
{
    int64_t kibibytes = reported("/proc", "meminfo", "MemAvailable:", NULL),
            in_groups = kl_cgroup_memory_left("");
    int64_t available = kibibytes >= 0 ? kibibytes * 1024 : sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < INT64_MAX)
        available =
            KL_MIN(available, KL_MAX(0, (int64_t)limit.rlim_cur -
                                            1024 * reported("/proc/self", "status", "VmSize:", NULL)));
    return KL_MIN(available, in_groups);
}
