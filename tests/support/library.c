#include "tests/support/library.h"

kl_session *library;
enum { MAX_MADE = 64 };
static kl_value *made[MAX_MADE];
static int made_count;

int open_library(void **state)
{
    library = kl_session_open();
    return reset_test_session(state);
}

int close_library(__attribute__((unused)) void **state)
{
    kl_session_close(library); /* before its values, as a caller may */
    while (made_count) kl_value_free(made[--made_count]);
    library = NULL;
    return 0;
}

kl_value **next(void)
{
    assert_true(made_count < MAX_MADE);
    made[made_count] = NULL;
    return &made[made_count++];
}

kl_value *last_made(void)
{
    return made_count ? made[made_count - 1] : NULL;
}

kl_value *succeeded(kl_status status)
{
    if (status != KL_OK) fail_msg("%s", kl_session_error(library));
    return last_made();
}

void assert_refused(kl_status status, const char *text)
{
    assert_int_equal(status, KL_INVALID);
    assert_holds(kl_session_error(library), text);
}

kl_value *matrix(kl_type type, int64_t rows, int64_t columns, kl_order order, const void *data)
{
    return succeeded(kl_value_new(library, type, rows, columns, order, data, next()));
}
