/* The functions of kloupe.h's first version, held against the commands of the same names. */
#include "tests/support/library.h"

static kl_value *copy_of(const char *name)
{
    const kl_value *array = value_of(name);
    return matrix((kl_type)array->dtype, kl_rows(array), kl_columns(array), KL_ROW_MAJOR, array->data);
}

/* Every field of numbers that the command's result shows. */
static void assert_like_command(kl_value *result, const char *command)
{
    run("r = %s", command);
    const kl_value *wanted = value_of("r");
    for (const kl_field *field = wanted->fields; field < wanted->fields + wanted->field_count; field++) {
        if (field->flags & KL_HIDDEN || kl_is_text(field->value)) continue;
        const kl_value *array = value_of(formatted("r.%s", field->name).text);
        kl_type type;
        int64_t rows, columns;
        succeeded(kl_value_shape(result, field->name, &type, &rows, &columns));
        assert_true((int)type == (int)array->dtype && rows == kl_rows(array) && columns == kl_columns(array));
        double *got = scratch(rows * columns, sizeof *got);
        succeeded(kl_value_read(result, field->name, KL_TYPE_FLOAT64, got, rows * columns));
        for (int64_t i = 0; i < rows * columns; i++) assert_near(got[i], kl_real_at(array, i), 1e-12);
    }
}

TEST(clustering_has_the_commands_defaults_and_options)
{
    run("x = generate blobs n=900 d=3 k=4 spread=6; start = select x rows=5..9");
    kl_value *x = copy_of("x"), *start = copy_of("start"),
             *ks = matrix(KL_TYPE_INT8, 1, 2, KL_ROW_MAJOR, "\5\3");
    assert_like_command(succeeded(kl_run_sweep(x, DEFAULTS, next())), "sweep x");
    assert_like_command(
        succeeded(kl_run_sweep(x,
                               OPTIONS({"k", .array = ks}, {"seed", .number = 7}, {"refine", .text = "no"},
                                       {"replicates", .number = 2}, {"metric", .text = "cityblock"},
                                       {"sample", .number = 100}),
                               next())),
        "sweep x k=3,5 seed=7 refine=no replicates=2 metric=cityblock sample=100");
    assert_like_command(succeeded(kl_run_sweep(x,
                                               OPTIONS({"max_k", .number = 3}, {"criterion", .text = "gap"},
                                                       {"references", .number = 3}, {"init", .text = "first"},
                                                       {"tolerance", .number = 0.1}),
                                               next())),
                        "sweep x max_k=3 criterion=gap references=3 init=first tolerance=0.1");
    assert_like_command(
        succeeded(kl_run_kmeans(
            x, OPTIONS({"k", .number = 5}, {"init", .array = start}, {"iterations", .number = 2}), next())),
        "kmeans x k=5 init=start iterations=2");

    run("fit = kmeans x k=3");
    kl_value *labels = copy_of("fit.labels");
    assert_like_command(succeeded(kl_run_silhouette(
                            x, labels, OPTIONS({"ignore", .number = 1}, {"singleton", .number = 0}), next())),
                        "silhouette x fit.labels ignore=1 singleton=0");
    assert_string_equal(kl_session_device(library), testing_gpu() ? tested->context.gpu.name : "cpu");
}

TEST(counts_and_sums_keep_all_64_bits)
{
    uint64_t numbers[] = {UINT64_MAX, UINT64_MAX - 2, UINT64_MAX}, got[3];
    kl_value *x = matrix(KL_TYPE_UINT64, 3, 1, KL_ROW_MAJOR, numbers),
             *range = matrix(KL_TYPE_UINT64, 1, 2, KL_ROW_MAJOR, numbers + 1),
             *counted = succeeded(kl_run_count(x, OPTIONS({"range", .array = range}), next()));
    succeeded(kl_value_read(counted, "count", KL_TYPE_UINT64, got, 3));
    assert_memory_equal(got, ((uint64_t[]){1, 0, 2}), sizeof got);
    assert_refused(kl_value_read(counted, "value", KL_TYPE_INT64, got, 3), "int64 cannot hold");
    assert_int_equal(got[0], 1);

    kl_value *one = matrix(KL_TYPE_INT64, 1, 1, KL_ROW_MAJOR, &(int64_t){1}),
             *bytes = matrix(KL_TYPE_INT8, 1, 3, KL_ROW_MAJOR, "abc");
    kl_type type;
    succeeded(kl_value_shape(succeeded(kl_run_add(bytes, one, DEFAULTS, next())), NULL, &type, NULL, NULL));
    succeeded(kl_value_read(last_made(), NULL, type, got, 3));
    assert_memory_equal(got, "bcd", 3);
    assert_refused(kl_run_add(x, one, DEFAULTS, next()), "overflows");
}

TEST(a_column_major_matrix_of_any_type_is_turned)
{
    enum { ROWS = 45, COLUMNS = 37 };
    int32_t got[ROWS][COLUMNS];
    for (kl_type type = KL_TYPE_INT8; type <= KL_TYPE_FLOAT64; type++) {
        kl_value *by_columns = new_array("turned", (kl_dtype)type, COLUMNS, ROWS);
        for (int i = 0; i < ROWS * COLUMNS; i++) set_element(by_columns, i, i % 127);
        succeeded(kl_value_read(matrix(type, ROWS, COLUMNS, KL_COLUMN_MAJOR, by_columns->data), NULL,
                                KL_TYPE_INT32, got, (int64_t)ROWS * COLUMNS));
        for (int i = 0; i < ROWS * COLUMNS; i++) assert_int_equal(got[i % ROWS][i / ROWS], i % 127);
    }
}

TEST(a_runs_notes_outlast_reading_its_result)
{
    int32_t best_k;
    kl_value *x = matrix(KL_TYPE_FLOAT64, 4, 1, KL_ROW_MAJOR, (double[]){0, 1, 10, 10});
    succeeded(
        kl_value_read(succeeded(kl_run_sweep(x, DEFAULTS, next())), "best_k", KL_TYPE_INT32, &best_k, 1));
    assert_holds(kl_session_note(library, 0), "k above 3 is left out");
    assert_null(kl_session_note(library, 99));
}

TEST(misuse_is_refused_with_its_cause)
{
    double numbers[] = {0, 1, 10, 11};
    kl_value *x = matrix(KL_TYPE_FLOAT64, 4, 1, KL_ROW_MAJOR, numbers), *out = NULL,
             *fit = succeeded(kl_run_kmeans(x, OPTIONS({"k", .number = 2}), next()));
    assert_refused(kl_run_kmeans(x, NULL, &out), "kmeans needs k=");
    assert_refused(kl_run_kmeans(x, OPTIONS({"k", .number = 2.5}), &out),
                   "k=2.5 will not do: it takes a whole number");
    assert_refused(kl_run_kmeans(x, OPTIONS({"k", .number = NAN}), &out), "it takes a whole number");
    assert_refused(kl_run_sweep(x, OPTIONS({"k", .text = "3..2"}), &out), "whole numbers, each 1 or more");
    assert_refused(kl_run_sweep(x, OPTIONS({"k", .number = 2}, {"max_k", .number = 2}), &out), "Keep one");
    assert_refused(kl_run_sweep(x, OPTIONS({"metrik", .text = "cosine"}), &out), "no option metrik");
    assert_refused(kl_run_sweep(x, OPTIONS({"metric", .text = "chebyshev"}), &out), "one of: sqeuclidean");
    assert_refused(kl_run_sweep(x, OPTIONS({"device", .text = "gpu:"}), &out), "gpu:N");
    assert_refused(kl_run_count(x, OPTIONS({"range", .array = x}), &out), "two whole numbers");
    assert_refused(kl_run_sweep(fit, NULL, &out), "a result is not an array");
    assert_refused(kl_run_silhouette(x, NULL, NULL, &out), "labels is NULL");
    assert_refused(kl_run_count(x, DEFAULTS, NULL), "out is NULL");
    assert_refused(kl_value_new(library, KL_TYPE_INT8, -1, 1, KL_ROW_MAJOR, "", &out), "-1x1");
    assert_refused(kl_value_new(library, (kl_type)10, 1, 1, KL_ROW_MAJOR, "", &out), "no kl_type");
    assert_refused(kl_value_read(fit, "label", KL_TYPE_FLOAT64, numbers, 4), "centroids, labels");
    assert_refused(kl_value_read(fit, "labels", KL_TYPE_FLOAT64, numbers, 3), "4 numbers to read");
    assert_refused(kl_value_read(fit, "centroids", KL_TYPE_INT64, numbers, 2), "cannot hold");
    assert_int_equal(kl_value_new(library, KL_TYPE_INT8, INT64_MAX, 9, KL_ROW_MAJOR, "", &out), KL_NO_MEMORY);
    assert_int_equal(kl_run_sweep(NULL, NULL, &out), KL_INVALID);
    assert_int_equal(kl_run_count(x, OPTIONS({"device", .text = "gpu:99"}), &out), KL_DEVICE_ERROR);
    assert_null(out);

    kl_session *other = kl_session_open();
    assert_int_equal(kl_value_new(other, KL_TYPE_INT8, 4, 1, KL_ROW_MAJOR, "abab", next()), KL_OK);
    assert_refused(kl_run_silhouette(x, last_made(), NULL, &out), "another session");
    kl_session_close(other);
}

int test_library(void)
{
    const struct CMUnitTest tests[] = {
        CLOSING(clustering_has_the_commands_defaults_and_options), CLOSING(counts_and_sums_keep_all_64_bits),
        CLOSING(a_column_major_matrix_of_any_type_is_turned),
        CLOSING(a_runs_notes_outlast_reading_its_result), CLOSING(misuse_is_refused_with_its_cause)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
