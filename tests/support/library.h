/* A session of kloupe.h for one test, which frees its values when the test ends. */
#pragma once

#include "tests/support/support.h"

#define OPTIONS(...)                                                                                         \
    ((const kl_option[]){{"device", .text = testing_gpu() ? "gpu" : "cpu"}, __VA_ARGS__, {0}})
#define DEFAULTS OPTIONS({0})

/* Lists a test that starts with a new session. */
#define CLOSING(name) cmocka_unit_test_setup_teardown(name, open_library, close_library)
int open_library(void **state);
int close_library(void **state);

extern kl_session *library;

/* A place for a call's `out`, and the value in the last such place. */
kl_value **next(void);
kl_value *last_made(void);

/* Fails the test unless the call succeeded. Returns last_made(). */
kl_value *succeeded(kl_status status);

void assert_refused(kl_status status, const char *text);

kl_value *matrix(kl_type type, int64_t rows, int64_t columns, kl_order order, const void *data);
