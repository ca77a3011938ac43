/* kl_run, and what a caller gets through it: files, plots, tables, callbacks and borrowed memory. */
#include <dlfcn.h>

#include "app/shell/command.h"
#include "tests/support/library.h"

#define ARGUMENTS(...) ((const kl_argument[]){__VA_ARGS__, {0}})

static kl_value *ran(const char *command_text, const kl_argument *arguments, const kl_option *options)
{
    return succeeded(kl_run(library, command_text, arguments, options, next()));
}

static const char *text_in(kl_value *value, const char *field, int64_t index)
{
    const char *text = NULL;
    succeeded(kl_value_text(value, field, index, &text));
    return text;
}

static double number_in(kl_value *value, const char *field)
{
    double number = (double)NAN;
    succeeded(kl_value_read(value, field, KL_TYPE_FLOAT64, &number, 1));
    return number;
}

static kl_value *timing_of_last_run(void)
{
    kl_value *report = succeeded(kl_session_report(library, next()));
    return succeeded(kl_value_field(report, "timing", next()));
}

TEST(a_value_keeps_the_timing_of_its_run)
{
    kl_value *made = ran("generate blobs n=1000", NULL, NULL);
    const double total = number_in(timing_of_last_run(), "total_ms");
    kl_value *later = ran("kmeans k=2", ARGUMENTS({.value = made}), NULL);
    ran("show", ARGUMENTS({.value = made}), NULL);
    assert_true(total > 0 && number_in(succeeded(kl_value_timing(made, next())), "total_ms") == total);
    kl_value *untimed = NULL;
    assert_int_equal(kl_value_timing(succeeded(kl_value_field(later, "size", next())), &untimed), KL_INVALID);
    assert_null(untimed);
}

TEST(the_listed_table_is_the_shells)
{
    kl_command_info listed;
    kl_option_info form;
    int count = 0;
    for (; kl_list_command(count, &listed); count++) {
        assert_string_equal(listed.name, command_at(count)->name);
        int options = 0;
        while (kl_list_option(listed.name, options, &form)) {
            assert_string_equal(form.name, option_at(command_at(count), options++)->name);
            assert_true(form.type && form.help);
        }
        assert_null(option_at(command_at(count), options));
    }
    assert_true(count >= 38 && !command_at(count));
    assert_true(kl_list_option("generate integers", 2, &form));
    assert_string_equal(
        formatted("%s %s %s %s", form.name, form.type, form.default_text, form.choices[1]).text,
        "distribution choice uniform zipf");
    assert_false(kl_list_option("sweep", -1, &form) || kl_list_option("nothing", 0, &form) ||
                 kl_list_command(-1, &listed));
}

TEST(a_table_is_built_saved_loaded_and_read)
{
    kl_value *names = succeeded(
                 kl_value_new_text(library, 3, (const char *const[]){"Zo\xc3\xab", NULL, "a=b"}, next())),
             *ages = matrix(KL_TYPE_FLOAT64, 3, 1, KL_ROW_MAJOR, (double[]){7.5, 36, 80}),
             *table =
                 ran("table",
                     ARGUMENTS({.name = "full name", .value = names}, {.name = "age, years", .value = ages}),
                     NULL);
    assert_string_equal(
        text_in(ran("save", ARGUMENTS({.value = table}, {.text = "x=1 2.csv"}), NULL), "saved", 0),
        "x=1 2.csv");
    kl_value *loaded = ran("load", ARGUMENTS({.text = "x=1 2.csv"}), NULL);
    assert_string_equal(kl_value_kind(loaded), "table");
    assert_string_equal(kl_value_column_name(loaded, 1), "age, years");
    assert_null(kl_value_field_name(loaded, 2));
    assert_string_equal(text_in(loaded, "full name", 0), "Zo\xc3\xab");
    assert_null(text_in(loaded, "full name", 1));
    kl_type type;
    succeeded(kl_value_shape(loaded, "full name", &type, NULL, NULL));
    assert_int_equal(type, KL_TYPE_TEXT);
    assert_refused(kl_value_read(loaded, "full name", KL_TYPE_INT32, (int32_t[3]){0}, 3), "kl_value_text");

    kl_value *wanted = succeeded(kl_value_new_text(library, 1, (const char *const[]){"age, years"}, next())),
             *chosen = ran("select", ARGUMENTS({.value = loaded}),
                           (const kl_option[]){{"where", .text = "age, years>8"},
                                               {"where", .text = "age, years<50"},
                                               {"columns", .array = wanted},
                                               {0}});
    assert_near(number_in(chosen, "age, years"), 36, 0);
    assert_int_equal(kl_run(library, "load absent.csv", NULL, NULL, next()), KL_FILE_ERROR);
}

TEST(plots_help_and_reports_come_back_as_results)
{
    kl_value *x = ran("generate blobs n=500 d=4 k=3", NULL, NULL),
             *sweep = ran("sweep k=2..5", ARGUMENTS({.value = x}), DEFAULTS),
             *plot = ran("plot", ARGUMENTS({.value = sweep}), NULL);
    assert_holds(text_in(plot, "text", 0), "best k = 3");
    assert_holds(text_in(plot, "svg", 0), "<svg");
    assert_near(
        number_in(ran("pick", ARGUMENTS({.value = sweep}), (const kl_option[]){{"k", .number = 4}, {0}}),
                  "k"),
        4, 0);
    assert_holds(text_in(ran("help", ARGUMENTS({.text = "sweep"}), NULL), "text", 0), "max_k");
    assert_true(number_in(ran("bench runs=1",
                              ARGUMENTS({.name = "threads", .text = "1,2"}, {.text = "kmeans"}, {.value = x},
                                        {.name = "k", .text = "3"}),
                              NULL),
                          "agrees"));

    int64_t shape[8];
    assert_int_equal(kl_value_dimensions(ran("pca dims=1", ARGUMENTS({.value = x}), NULL), shape), 2);
    assert_true(shape[0] == 500 && shape[1] == 1);
    assert_true(number_in(succeeded(kl_session_report(library, next())), "explained") > 0.25);
    assert_true(number_in(timing_of_last_run(), "total_ms") > 0);
    assert_string_equal(text_in(ran("timing", NULL, NULL), "of", 0), "pca");
}

TEST(names_last_and_arguments_do_not)
{
    succeeded(kl_session_set(library, "a", matrix(KL_TYPE_INT8, 1, 1, KL_ROW_MAJOR, "\2")));
    kl_value *five = matrix(KL_TYPE_INT8, 1, 1, KL_ROW_MAJOR, "\5");
    assert_near(number_in(ran("c = subtract", ARGUMENTS({.value = five}, {.text = "a"}), DEFAULTS), NULL), 3,
                0);
    assert_near(number_in(succeeded(kl_session_get(library, "c", next())), NULL), 3, 0);
    assert_refused(kl_session_get(library, "ans", next()), "There are: a, c");
    assert_refused(kl_session_set(library, "all", five), "reserved");
    assert_refused(kl_run(library, "list; list", NULL, NULL, NULL), "one command");
    assert_refused(kl_run(library, " ", NULL, NULL, NULL), "no command");
    assert_refused(kl_run(library, "swep", NULL, NULL, NULL), "Did you mean sweep");

    write_text("good.kl", "r = count a range=0..3\nshow r.total\n");
    write_text("bad.kl", "list\nload absent.csv\n");
    assert_holds(text_in(ran("source good.kl", NULL, NULL), "text", 0), "total 1");
    assert_near(number_in(succeeded(kl_session_get(library, "r.total", next())), NULL), 1, 0);
    assert_int_equal(kl_run(library, "source bad.kl", NULL, NULL, NULL), KL_FILE_ERROR);
    assert_holds(kl_session_error(library), "bad.kl:2: ");
}

TEST(the_memory_limit_holds)
{
    ran("set", NULL, (const kl_option[]){{"memory", .number = 8 << 20}, {0}});
    assert_int_equal(kl_run(library, "generate floats n=1e7", NULL, NULL, NULL), KL_NO_MEMORY);
    assert_holds(kl_session_error(library), "memory=8 MiB");
}

typedef struct {
    double done, cancels_at;
    int partials;
} watcher;

static void on_progress(void *owner, double done)
{
    watcher *watching = owner;
    assert_true(done >= watching->done && done <= 1);
    watching->done = done;
    if (done >= watching->cancels_at) kl_session_cancel(library);
}

static void on_partial(void *owner, kl_value *result)
{
    double ks[3];
    assert_int_equal(kl_value_read(result, "k", KL_TYPE_FLOAT64, ks, 3), KL_OK);
    assert_near(ks[2], 4, 0);
    assert_refused(kl_run(library, "list", NULL, NULL, NULL), "callback");
    ((watcher *)owner)->partials++;
}

TEST(callbacks_see_progress_and_partial_results_and_can_cancel)
{
    kl_value *x = ran("generate blobs n=2000 spread=9", NULL, NULL), *out = NULL;
    watcher watching = {.cancels_at = 0.1};
    kl_session_watch(library, &(kl_callbacks){&watching, on_progress, .partial = on_partial});
    assert_int_equal(kl_run(library, "sweep k=2..4", ARGUMENTS({.value = x}), DEFAULTS, &out), KL_CANCELLED);
    assert_true(!out && watching.done < 1);
    watching = (watcher){.cancels_at = 2};
    ran("sweep k=2..4", ARGUMENTS({.value = x}), DEFAULTS);
    assert_near(watching.done, 1, 1e-9);
    assert_true(watching.partials >= 2);
}

TEST(matlabs_wording_counts_from_one)
{
    kl_value *x = matrix(KL_TYPE_FLOAT64, 2, 2, KL_ROW_MAJOR, (double[]){1, 2, (double)NAN, 4});
    assert_refused(kl_run(library, "kmeans k=1", ARGUMENTS({.value = x}), NULL, NULL),
                   "row 1 has a missing value (NaN), in column 0. To leave such rows out, add missing=skip");
    kl_session_set_wording(library, KL_WORDING_MATLAB);
    assert_refused(
        kl_run(library, "kmeans k=1", ARGUMENTS({.value = x}), NULL, NULL),
        "row 2 has a missing value (NaN), in column 1. To leave such rows out, add 'missing', 'skip'");
}

static void count_release(void *releases)
{
    ++*(int *)releases;
}

TEST(host_memory_is_borrowed_until_its_last_user_is_freed)
{
    float numbers[] = {0, 1, 10, 11};
    int releases = 0;
    kl_value *x = NULL;
    kl_lent_array lent = {numbers,           KL_HOST_MEMORY, KL_TYPE_FLOAT32, 2,
                          (int64_t[]){4, 1}, count_release,  &releases};
    succeeded(kl_value_borrow(library, &lent, &x));
    assert_ptr_equal(x->data, numbers);
    assert_near(number_in(ran("kmeans k=2", ARGUMENTS({.value = x}), DEFAULTS), "inertia"), 1, 1e-12);
    succeeded(kl_session_set(library, "x", x));
    kl_value_free(x);
    assert_int_equal(releases, 0);
    ran("drop x", NULL, NULL);
    assert_int_equal(releases, 1);

    lent.memory = KL_CUDA_MEMORY;
    assert_refused(kl_value_borrow(library, &lent, next()), "not in the memory of a CUDA device");
    lent = (kl_lent_array){(char *)numbers + 1, KL_HOST_MEMORY, KL_TYPE_FLOAT32, .release = count_release,
                           &releases};
    assert_refused(kl_value_borrow(library, &lent, next()), "aligned");
    assert_int_equal(releases, 1);
}

TEST(a_lent_array_outlasts_its_value)
{
    kl_value *texts = NULL;
    kl_lent_array lent;
    kl_storage storage;
    succeeded(kl_value_new_text(library, 3, (const char *const[]){"b", NULL, "a"}, &texts));
    succeeded(kl_value_lend(texts, KL_HOST_MEMORY, &lent));
    assert_true(kl_value_storage(texts, &storage) && storage.type == KL_TYPE_TEXT && storage.gpu == -1);
    assert_int_equal(lent.type, KL_TYPE_INT32);
    const int32_t *codes = lent.data;
    assert_string_equal(kl_value_symbol(texts, codes[2]), "a");
    assert_null(kl_value_symbol(texts, codes[1]));
    assert_holds(text_in(succeeded(kl_value_render(texts, next())), "html", 0), "<td class=\"text\">b</td>");
    kl_value_free(texts);
    assert_true(lent.shape[0] == 3 && codes[1] < 0);
    lent.release(lent.owner);
}

TEST(a_sparse_matrix_is_made_of_its_vectors_and_gives_them_back)
{
    kl_value *starts = matrix(KL_TYPE_INT32, 3, 1, KL_ROW_MAJOR, (const int32_t[]){0, 0, 3}),
             *indices = matrix(KL_TYPE_INT32, 3, 1, KL_ROW_MAJOR, (const int32_t[]){70, 5, 70}),
             *entries = matrix(KL_TYPE_FLOAT32, 3, 1, KL_ROW_MAJOR, (const float[]){1, 2, 4});
    kl_value *sparse = succeeded(kl_value_new_sparse(starts, indices, entries, 100, next()));
    kl_value *doubled = ran("calc", ARGUMENTS({.text = "2 * x"}, {.value = sparse, .name = "x"}), NULL);
    float stored[2];
    succeeded(
        kl_value_read(succeeded(kl_value_entries(doubled, next())), "entries", KL_TYPE_FLOAT32, stored, 2));
    assert_true(stored[0] == 4 && stored[1] == 10);
    assert_int_equal(kl_value_new_sparse(starts, indices, entries, 70, next()), KL_INVALID);
    assert_refused(kl_value_entries(starts, next()), "not a sparse matrix");
}

/* Calls the CUDA driver, as a caller with its own CUDA code would. Every argument goes as a word. */
static void call_driver(const char *name, uintptr_t a, uintptr_t b, uintptr_t c)
{
    void *found = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name);
    int (*function)(uintptr_t, uintptr_t, uintptr_t);
    memcpy(&function, &found, sizeof function);
    assert_int_equal(function(a, b, c), 0);
}

static void assert_same_labels(const char *command_text, kl_value *on_host, kl_value *on_gpu,
                               const kl_option *options)
{
    enum { ROWS = 20000 };
    int32_t *wanted = scratch(ROWS, sizeof *wanted), *got = scratch(ROWS, sizeof *got);
    succeeded(kl_value_read(ran(command_text, ARGUMENTS({.value = on_host}), options), "labels",
                            KL_TYPE_INT32, wanted, ROWS));
    succeeded(kl_value_read(ran(command_text, ARGUMENTS({.value = on_gpu}), options), "labels", KL_TYPE_INT32,
                            got, ROWS));
    assert_memory_equal(got, wanted, ROWS * sizeof *got);
}

TEST(cuda_memory_is_borrowed_and_the_callers_context_is_kept)
{
    if (!testing_gpu()) skip();
    kl_value *on_host = ran("generate blobs n=20000 d=24 spread=8", NULL, NULL), *on_gpu = NULL;
    void *primary, *own, *current, *memory;
    call_driver("cuDevicePrimaryCtxRetain", (uintptr_t)&primary, 0, 0);
    call_driver("cuCtxSetCurrent", (uintptr_t)primary, 0, 0);
    call_driver("cuMemAlloc_v2", (uintptr_t)&memory, (uintptr_t)kl_bytes(on_host), 0);
    call_driver("cuMemcpyHtoD_v2", (uintptr_t)memory, (uintptr_t)on_host->data, (uintptr_t)kl_bytes(on_host));
    call_driver("cuCtxSynchronize", 0, 0, 0);
    call_driver("cuCtxCreate_v2", (uintptr_t)&own, 0, 0);

    kl_lent_array lent = {memory, KL_CUDA_MEMORY, KL_TYPE_FLOAT32, 2, .shape = on_host->shape};
    succeeded(kl_value_borrow(library, &lent, &on_gpu));
    assert_same_labels("kmeans k=7", on_host, on_gpu, NULL);
    ran("kmeans k=7 refine=no", ARGUMENTS({.value = on_gpu}), NULL);
    kl_value *timing = timing_of_last_run();
    assert_true(number_in(timing, "upload_bytes") + number_in(timing, "download_bytes") <
                (double)kl_bytes(on_host) / 2);
    assert_same_labels("sweep k=2..4 metric=cosine", on_host, on_gpu, NULL);
    assert_same_labels("sweep k=2..4 metric=euclidean", on_host, on_gpu, NULL);
    assert_same_labels("kmeans k=7 device=cpu", on_host, on_gpu, NULL);
    assert_same_labels("kmeans k=5", on_host, on_gpu, NULL);
    kl_value_free(on_gpu);

    call_driver("cuCtxGetCurrent", (uintptr_t)&current, 0, 0);
    assert_ptr_equal(current, own);
    call_driver("cuCtxDestroy_v2", (uintptr_t)own, 0, 0);
    call_driver("cuCtxSetCurrent", (uintptr_t)primary, 0, 0);
    call_driver("cuMemFree_v2", (uintptr_t)memory, 0, 0);
}

int test_run(void)
{
    const struct CMUnitTest tests[] = {
        CLOSING(the_listed_table_is_the_shells),
        CLOSING(a_value_keeps_the_timing_of_its_run),
        CLOSING(a_table_is_built_saved_loaded_and_read),
        CLOSING(plots_help_and_reports_come_back_as_results),
        CLOSING(names_last_and_arguments_do_not),
        CLOSING(the_memory_limit_holds),
        CLOSING(callbacks_see_progress_and_partial_results_and_can_cancel),
        CLOSING(matlabs_wording_counts_from_one),
        CLOSING(host_memory_is_borrowed_until_its_last_user_is_freed),
        CLOSING(a_lent_array_outlasts_its_value),
        CLOSING(a_sparse_matrix_is_made_of_its_vectors_and_gives_them_back),
        CLOSING(cuda_memory_is_borrowed_and_the_callers_context_is_kept),
    };
    return cmocka_run_group_tests_name("kl_run", tests, NULL, NULL);
}
