/* Tests put values into a session, run commands on it as a script would, and read the values that come out.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>
#include <jansson.h>

#include "app/render/text.h"
#include "app/shell/session.h"

int test_counting(void), test_clustering(void), test_choosing_k(void), test_shaping(void),
    test_preparing(void), test_pca(void), test_calc(void), test_tables(void), test_explaining(void),
    test_assigning(void), test_data(void), test_jobs(void), test_stored_labels(void), test_similarity(void),
    test_library(void), test_run(void);
int test_seeding(void), test_precision(void), test_system(void), test_texts(void), test_neighbors(void),
    test_groups(void), test_sequences(void);
int test_binary_files(void), test_text_files(void), test_saving(void), test_word_files(void);
int test_shell(void), test_rendering(void), test_timing(void), test_workbench(void);

/* Declares a test, and lists one so that it starts from an empty session in an empty folder. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define LISTED(name) cmocka_unit_test_setup(name, reset_test_session)

extern session *const tested;

/* False if the variant needs a GPU or an instruction set that is not here, after printing which. */
bool open_test_session(const char *variant);
void close_test_session(void);
int reset_test_session(void **state);
bool testing_gpu(void);

/* Runs commands that must succeed. */
__attribute__((format(printf, 1, 2))) void run(const char *format, ...);

/* Runs commands that must fail with all these texts in the message. */
#define refused(commands, ...) refused_with(commands, (const char *const[]){__VA_ARGS__, NULL})
void refused_with(const char *commands, const char *const *texts);

exit_status try_running(const char *commands);

/* What the last run printed. */
const char *printed(void);
const char *complained(void);

/* Runs a command with JSON output and gives its last object, which lasts until the next such call. */
json_t *json_of(const char *commands);

/* Whether a field of that object is this JSON, in which ' stands for ". */
void assert_json(const char *commands, const char *field, const char *wanted);

/* Binds a new array of zeros. With `columns` 0 it is a vector. */
kl_value *new_array(const char *name, kl_dtype dtype, int64_t rows, int64_t columns);
kl_value *new_vector(const char *name, const double *values, int64_t count);
#define VECTOR(name, ...)                                                                                    \
    new_vector(name, (const double[]){__VA_ARGS__}, KL_LENGTH(((const double[]){__VA_ARGS__})))

void set_element(kl_value *array, int64_t index, double value);

/* The value that a text like "r.labels" names. It lasts until the test ends. */
kl_value *value_of(const char *text);

static inline double number_of(const char *text)
{
    return kl_real_at(value_of(text), 0);
}

/* Zeroed, and freed when the test ends. */
void *scratch(int64_t count, size_t size);

void write_file(const char *path, const void *bytes, size_t length);
void write_text(const char *path, const char *text);
const char *file_text(const char *path);

/* Seeded afresh for each test. */
uint64_t random_bits(void);
int64_t random_below(int64_t limit);
double random_uniform(void);
double random_normal(void);

/* Relative where the wanted value is above 1. NaN fails, unless NaN is wanted. */
#define assert_near(got, wanted, tolerance) assert_near_at(got, wanted, tolerance, #got, __FILE__, __LINE__)
void assert_near_at(double got, double wanted, double tolerance, const char *what, const char *file,
                    int line);

#define assert_holds(text, part) assert_holds_at(text, part, __FILE__, __LINE__)
void assert_holds_at(const char *text, const char *part, const char *file, int line);
