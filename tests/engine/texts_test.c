/* Gathering and sorting long lists of strings. */
#include <stdio.h>

#include "engine/core/texts.h"
#include "tests/support/support.h"

enum { ROWS = 400000, DISTINCT = 40000 };

static kl_texts *gathered(kl_job *job, const int32_t *numbers, int32_t *codes)
{
    kl_texts *texts = kl_texts_new(job);
    for (int64_t i = 0; i < ROWS; i++) {
        char text[32];
        codes[i] = kl_texts_gather(job, texts, text, snprintf(text, sizeof text, "number %05d", numbers[i]));
    }
    return texts;
}

TEST(gathered_strings_repeat_little_and_sort_to_their_ranks)
{
    static int32_t numbers[ROWS], codes[ROWS];
    enum { CYCLES, RUNS, SCATTERED };
    for (int pattern = CYCLES; pattern <= SCATTERED; pattern++) {
        for (int32_t i = 0; i < ROWS; i++)
            numbers[i] = pattern == RUNS                     ? i / (ROWS / DISTINCT)
                         : pattern == CYCLES || i < DISTINCT ? i % DISTINCT
                                                             : (int32_t)random_below(DISTINCT);
        kl_job job;
        kl_job_begin(&job, &tested->context);
        kl_texts *texts = gathered(&job, numbers, codes);
        assert_in_range(texts->count, DISTINCT, 2 * DISTINCT);
        assert_int_equal(kl_texts_sort(&job, texts, codes, ROWS), KL_OK);
        assert_int_equal(texts->count, DISTINCT);
        assert_memory_equal(codes, numbers, sizeof codes);
        assert_int_equal(kl_texts_find(texts, "number 31416"), 31416);
        kl_texts_release(texts);
        kl_job_free(&job);
    }
}

TEST(a_cancelled_sort_leaves_the_strings)
{
    static int32_t numbers[ROWS], codes[ROWS];
    for (int32_t i = 0; i < ROWS; i++) numbers[i] = 9999 - i % 10000;
    kl_job job;
    kl_job_begin(&job, &tested->context);
    kl_texts *texts = gathered(&job, numbers, codes);
    atomic_bool cancel = true;
    job.cancel = &cancel;
    assert_int_equal(kl_texts_sort(&job, texts, codes, ROWS), KL_CANCELLED);
    assert_string_equal(kl_text(texts, codes[0]), "number 09999");
    kl_texts_release(texts);
    kl_job_free(&job);
}

int test_texts(void)
{
    const struct CMUnitTest tests[] = {LISTED(gathered_strings_repeat_little_and_sort_to_their_ranks),
                                       LISTED(a_cancelled_sort_leaves_the_strings)};
    return cmocka_run_group_tests_name("texts", tests, NULL, NULL);
}
