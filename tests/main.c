/* kloupe_tests SUITE [VARIANT [PATTERN]] */
#include "tests/support/support.h"

enum { SKIPPED = 77 };

int main(int count, char **words)
{
    const char *suite = count > 1 ? words[1] : "";
    if (count > 3) cmocka_set_test_filter(words[3]);
    if (!open_test_session(count > 2 ? words[2] : "cpu")) {
        puts("skipped: this machine cannot run the variant");
        return SKIPPED;
    }
    int failed = 1;
    if (strcmp(suite, "engine") == 0)
        failed = test_counting() + test_clustering() + test_choosing_k() + test_shaping() + test_data() +
                 test_jobs() + test_stored_labels() + test_similarity() + test_library();
    else if (strcmp(suite, "formats") == 0)
        failed = test_binary_files() + test_text_files() + test_saving() + test_word_files();
    else if (strcmp(suite, "app") == 0)
        failed = test_shell() + test_rendering() + test_timing() + test_workbench();
    else puts("usage: kloupe_tests engine|formats|app [VARIANT [PATTERN]]");
    close_test_session();
    return failed != 0;
}
