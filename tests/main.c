/* kloupe_tests SUITE [VARIANT [PATTERN...]] */
#include "tests/support/support.h"

enum { CANNOT_RUN = 77 }; /* a skip to CTest, and a failure to tests/gpu/run.sh */

/* Returns the number of tests that failed. */
static int run_suite(const char *suite)
{
    if (strcmp(suite, "engine") == 0)
        return test_counting() + test_clustering() + test_stored_labels() + test_choosing_k() +
               test_seeding() + test_precision() + test_system() + test_shaping() + test_preparing() +
               test_pca() + test_calc() + test_tables() + test_explaining() + test_assigning() + test_data() +
               test_jobs() + test_similarity() + test_library() + test_run() + test_texts() +
               test_neighbors() + test_groups() + test_sequences();
    if (strcmp(suite, "formats") == 0)
        return test_binary_files() + test_text_files() + test_saving() + test_word_files();
    if (strcmp(suite, "app") == 0) return test_shell() + test_rendering() + test_timing() + test_workbench();
    puts("usage: kloupe_tests engine|formats|app [VARIANT [PATTERN...]]");
    return 1;
}

int main(int count, char **words)
{
    const char *suite = count > 1 ? words[1] : "";
    if (!open_test_session(count > 2 ? words[2] : "cpu")) return CANNOT_RUN;
    int failed = count > 3 ? 0 : run_suite(suite);
    for (int i = 3; i < count; i++) {
        cmocka_set_test_filter(words[i]);
        failed += run_suite(suite);
    }
    close_test_session();
    return failed != 0;
}
