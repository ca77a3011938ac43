/* The limits of control groups, read from mock trees of /proc and /sys. */
#include <stdio.h>
#include <sys/stat.h>

#include "engine/core/system.h"
#include "tests/support/support.h"

enum { MAX_PATHS = 40 };

static char made[MAX_PATHS][120];
static int made_count;

static void put(const char *path, const char *text)
{
    for (const char *end = path; (end = strchr(end + 1, '/'));) {
        snprintf(made[made_count], sizeof *made, "%.*s", (int)(end - path), path);
        made_count += mkdir(made[made_count], 0700) == 0;
    }
    snprintf(made[made_count++], sizeof *made, "%s", path);
    write_text(path, text);
}

static void remove_tree(void)
{
    while (made_count > 0) remove(made[--made_count]);
}

/* Slurm limits the job, and runs each task in a cgroup below it. */
TEST(version_1_limits_are_found_above_the_process)
{
    put("proc/self/cgroup", "5:cpuset:/other\n4:memory:/slurm/job_7/step_0\n2:cpuacct,cpu:/docker/3f\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    put("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 900000\n");
    put("sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "5000\n");
    put("sys/fs/cgroup/memory/slurm/job_7/memory.stat", "rss 0\ntotal_rss_huge 7\ntotal_rss 1000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(kl_cgroup_memory_left("."), 4000);
    assert_int_equal(kl_cgroup_cpus("."), INT64_MAX);
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "250000\n"); /* a container's own cgroup is its root */
    assert_int_equal(kl_cgroup_cpus("."), 3);
    remove_tree();
}

TEST(the_tightest_version_2_limit_holds)
{
    assert_int_equal(kl_cgroup_memory_left("."), INT64_MAX);
    put("proc/self/cgroup", "0::/pods/one\n");
    put("sys/fs/cgroup/pods/one/memory.max", "max\n");
    put("sys/fs/cgroup/pods/one/cpu.max", "max 100000\n");
    put("sys/fs/cgroup/pods/memory.max", "800\n");
    put("sys/fs/cgroup/pods/memory.stat", "anon 300\nfile 450\n");
    put("sys/fs/cgroup/pods/cpu.max", "50000 100000\n");
    put("sys/fs/cgroup/cpu.max", "400000 100000\n");
    assert_int_equal(kl_cgroup_memory_left("."), 500);
    assert_int_equal(kl_cgroup_cpus("."), 1);
    remove_tree();
}

TEST(a_released_arrays_pages_serve_the_next_and_never_add_to_the_peak)
{
    enum { BYTES = 3 * KL_LARGE_BYTES };
    kl_spare_pages spares = {0};
    char *first = memset(kl_obtain(&spares, BYTES, false), 7, BYTES);
    kl_keep_spare(&spares, first, BYTES);
    if (spares.count == 0) skip(); /* under AddressSanitizer */
    char *second = kl_obtain(&spares, BYTES - 9, false);
    assert_true(second[BYTES - 10] == 7 && spares.bytes == 0);
    kl_keep_spare(&spares, second, BYTES);
    char *zeroed = kl_obtain(&spares, BYTES, true);
    assert_true(zeroed[0] == 0 && spares.count == 0);
    zeroed[BYTES - 1] = 1;
    zeroed = kl_lengthen(&spares, zeroed, INT64_C(2) * BYTES);
    assert_true(zeroed[BYTES - 1] == 1 && zeroed[BYTES] == 0);
    kl_keep_spare(&spares, zeroed, BYTES);
    assert_int_equal(spares.count, 0);
}

int test_system(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(a_released_arrays_pages_serve_the_next_and_never_add_to_the_peak),
        LISTED(version_1_limits_are_found_above_the_process), LISTED(the_tightest_version_2_limit_holds)};
    return cmocka_run_group_tests_name("system", tests, NULL, NULL);
}
