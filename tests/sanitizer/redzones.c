/* AddressSanitizer must see an access just outside any block of the engine's. This is a program of its own so
 * that the fuzzers' build, which is Clang's, can run it without compiling the suites. */
#include <sanitizer/asan_interface.h>

#include "engine/core/memory.h"
#include "tests/support/support.h"

static const int64_t sizes[] = {1, 13, 64, 4096, (2 << 20) - 1, 2 << 20, (5 << 20) + 3};
static kl_context context;

static void assert_guarded(char *block, int64_t bytes)
{
    assert_non_null(block);
    assert_null(__asan_region_is_poisoned(block, (size_t)bytes));
    for (int before = 1; before <= 72; before++) assert_true(__asan_address_is_poisoned(block - before));
    for (int after = 0; after < 8; after++) assert_true(__asan_address_is_poisoned(block + bytes + after));
}

TEST(underruns_overruns_and_use_after_free_are_seen_at_any_size)
{
    kl_job job;
    kl_job_begin(&job, &context);
    for (int i = 0; i < KL_LENGTH(sizes); i++) {
        char *block = kl_allocate(&job, sizes[i], 1);
        assert_guarded(block, sizes[i]);
        kl_free(block);
        assert_true(__asan_address_is_poisoned(block));
    }
    kl_job_free(&job);
}

TEST(a_block_stays_guarded_whether_or_not_it_has_to_grow)
{
    kl_job job;
    kl_job_begin(&job, &context);
    for (int i = 0; i < KL_LENGTH(sizes); i++) {
        char *block = kl_allocate(&job, sizes[i], 1);
        assert_true(kl_grow(&job, &block, sizes[i], 1));
        assert_guarded(block, sizes[i]);
        assert_true(kl_grow(&job, &block, 3 * sizes[i], 1));
        assert_guarded(block, 3 * sizes[i]);
        kl_free(block);
    }
    kl_job_free(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(underruns_overruns_and_use_after_free_are_seen_at_any_size),
        cmocka_unit_test(a_block_stays_guarded_whether_or_not_it_has_to_grow),
    };
    kl_context_open(&context);
    int failed = cmocka_run_group_tests_name("redzones", tests, NULL, NULL);
    kl_context_close(&context);
    return failed != 0;
}
