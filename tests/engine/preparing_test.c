/* describe, scale, select and transpose against plain references, and where their results are kept. */
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"
#include "tests/support/matrices.h"

typedef struct {
    double count, low, high;
    long double mean, deviation;
} summary;

/* Two passes in long double, about the first value. `groups` may be NULL. */
static summary summarise(const kl_value *x, int64_t column, const kl_value *groups, double group)
{
    summary made = {.low = (double)INFINITY, .high = -(double)INFINITY};
    long double origin = 0, mean = 0, squares = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t row = 0; row < kl_rows(x); row++) {
            const double value = kl_real_at(x, row * kl_columns(x) + column);
            if (isnan(value) || (groups && kl_real_at(groups, row) != group)) continue;
            if (made.count == 0) origin = value;
            if (pass == 0) mean += value - origin;
            else squares += (value - origin - mean) * (value - origin - mean);
            made = (summary){made.count + !pass, fmin(made.low, value), fmax(made.high, value), 0, 0};
        }
        if (pass == 0) mean /= made.count;
    }
    made.mean = origin + mean;
    made.deviation = sqrtl(squares / (made.count - 1));
    return made;
}

static const int64_t shapes[][2] = {{2, 1}, {5003, 1}, {1501, 3}, {2200, 37}, {300, 257}, {9, 700}};

TEST(columns_are_described_at_any_offset_and_by_groups)
{
    for (int i = 0; i < 3 * KL_LENGTH(shapes); i++) {
        const int64_t rows = shapes[i / 3][0], columns = shapes[i / 3][1], groups = i % 2 && rows > 9 ? 5 : 1;
        const kl_dtype dtype = (const kl_dtype[]){KL_FLOAT32, KL_FLOAT64, KL_INT16}[i % 3];
        kl_value *x = new_correlated("x", dtype, rows, columns, dtype == KL_FLOAT64 ? -1e13 : 9),
                 *by = new_array("g", KL_INT8, rows, 0);
        for (int64_t row = 0; row < rows; row++) set_element(by, row, (double)random_below(groups));
        for (int n = 0; n < 4 && kl_is_float(dtype) && rows > 9; n++)
            set_element(x, random_below(rows * columns), (double)NAN);
        run(groups > 1 ? "d = describe x by=g" : "d = describe x");
        const kl_value *found = value_of("d");
        for (int64_t at = 0, group = 0; at < groups * columns; group = ++at / columns) {
            const summary wanted = summarise(x, at % columns, by, (double)group);
            assert_near(kl_real_at(kl_get(found, "count"), at), wanted.count, 0);
            assert_near(kl_real_at(kl_get(found, "min"), at), wanted.low, 0);
            assert_near(kl_real_at(kl_get(found, "max"), at), wanted.high, 0);
            assert_near(kl_real_at(kl_get(found, "mean"), at), (double)wanted.mean, 3e-16);
            assert_near(kl_real_at(kl_get(found, "std"), at), (double)wanted.deviation, 1e-15);
        }
    }
}

TEST(extreme_columns_are_described)
{
    VECTOR("v", 1e-300, 3e-300, (double)NAN, 5e-300);
    run("d = describe v");
    assert_near(number_of("d.std") * 1e300, 2, 1e-15);
    VECTOR("v", 1e15, -1e15, 1);
    run("d = describe v");
    assert_near(number_of("d.mean"), 1.0 / 3, 1e-16);
    VECTOR("v", 1, (double)INFINITY);
    run("d = describe v");
    assert_true(number_of("d.mean") == (double)INFINITY && isnan(number_of("d.std")));
    VECTOR("v", (double)NAN);
    assert_json("describe v", "mean", "[null]");
}

TEST(every_method_scales_as_its_definition)
{
    for (int i = 0; i < 3 * KL_LENGTH(shapes); i++) {
        const int64_t rows = shapes[i / 3][0], columns = shapes[i / 3][1];
        const kl_dtype dtype = (const kl_dtype[]){KL_FLOAT32, KL_FLOAT64, KL_UINT8}[i % 3];
        kl_value *x = new_correlated("x", dtype, rows, columns, 100);
        if (kl_is_float(dtype) && rows > 9) set_element(x, 7, (double)NAN);
        run("z = scale x; m = scale x method=minmax; u = scale x method=unit; t = scale x method=total");
        const kl_value *z = value_of("z"), *m = value_of("m"), *u = value_of("u"), *t = value_of("t");
        const double tolerance = dtype == KL_FLOAT32 ? 1e-7 : 1e-14;
        for (int64_t j = 0; j < columns; j++) {
            const summary of = summarise(x, j, NULL, 0);
            for (int64_t at = j; at < rows * columns && of.high > of.low; at += columns) {
                assert_near(kl_real_at(z, at), (double)((kl_real_at(x, at) - of.mean) / of.deviation),
                            tolerance);
                assert_near(kl_real_at(m, at), (kl_real_at(x, at) - of.low) / (of.high - of.low), tolerance);
            }
        }
        for (int64_t first = 0; first < rows * columns; first += columns) {
            double sum = 0, squares = 0;
            for (int64_t at = first; at < first + columns; at++) {
                const double value = isnan(kl_real_at(x, at)) ? 0 : kl_real_at(x, at);
                sum += value;
                squares += value * value;
            }
            for (int64_t at = first; at < first + columns; at++) {
                assert_near(kl_real_at(u, at), kl_real_at(x, at) / sqrt(squares), tolerance);
                assert_near(kl_real_at(t, at), kl_real_at(x, at) / sum, tolerance);
            }
        }
    }
    write_text("r.csv", "a,b\n3e300,4e300\n0,0\n1,-1\n");
    assert_json("load r.csv; scale r method=unit; select ans rows=1; show ans", "values", "[[0,0]]");
    run("u = scale r method=unit; t = scale r method=total");
    assert_near(number_of("u.a"), 0.6, 1e-15);
    assert_true(isnan(kl_real_at(value_of("t.a"), 2)));
}

TEST(rows_and_columns_are_gathered_and_transposed)
{
    for (kl_dtype dtype = 0; dtype < KL_DTYPES; dtype++) {
        const int64_t rows = 1100 + dtype, columns = 70;
        kl_value *x = new_correlated("x", dtype, rows, columns, 60);
        if (kl_is_float(dtype)) set_element(x, 12 * columns + 5, (double)NAN);
        run("t = transpose x; y = transpose t; s = select y rows=1099,3,10..1050 columns=69,0..67 "
            "missing=drop");
        const kl_value *t = value_of("t"), *s = value_of("s");
        for (int64_t i = 0; i < rows * columns; i++)
            assert_near(kl_real_at(t, i % columns * rows + i / columns), kl_real_at(x, i), 0);
        assert_int_equal(kl_rows(s), 1043 - kl_is_float(dtype));
        for (int64_t i = 0; i < kl_elements(s); i++) {
            const int64_t listed = i / 69, row = listed < 2 ? (listed ? 3 : 1099)
                                                            : listed + 8 + (kl_is_float(dtype) && listed > 3);
            assert_near(kl_real_at(s, i), kl_real_at(x, row * columns + (i % 69 ? i % 69 - 1 : 69)), 0);
        }
    }
}

TEST(a_sparse_matrix_gives_its_dense_twins_answers_and_stays_sparse)
{
    static const char *const keep_it_sparse[] = {"scale %s method=unit",
                                                 "scale %s method=total",
                                                 "select %s rows=700,3..500 columns=90..140,2..60",
                                                 "transpose %s",
                                                 "multiply %s 3",
                                                 "calc \"log1p(%s * 1e4 / (rowsum(abs(d)) + 1)) * std(s)\"",
                                                 "calc \"%s * (s > 4)\""};
    static const char *const fill_it[] = {"scale %s", "add %s 1",
                                          "calc \"%s - mean(s) + median(s) + rownorm(s * 2)\"",
                                          "calc \"%s / rowsum(s > 8)\""};
    new_sparse("s", "d", KL_FLOAT32, 900, 150, 0.04);
    for (int i = 0; i < KL_LENGTH(keep_it_sparse) + KL_LENGTH(fill_it); i++) {
        const bool stays = i < KL_LENGTH(keep_it_sparse);
        const char *form = stays ? keep_it_sparse[i] : fill_it[i - KL_LENGTH(keep_it_sparse)];
        run("got = %s; wanted = %s", formatted(form, "s").text, formatted(form, "d").text);
        assert_int_equal(kl_sparse_of(bound_to("got")) != NULL, stays);
        assert_arrays_near("got", "wanted", 1e-7);
    }
    run("g = calc \"rowsum(d) %% 4\"; got = describe s by=g; wanted = describe d by=g");
    static const char *const fields[] = {"count", "missing", "min", "max", "mean", "std"};
    for (int i = 0; i < KL_LENGTH(fields); i++)
        assert_arrays_near(formatted("got.%s", fields[i]).text, formatted("wanted.%s", fields[i]).text, 0);
}

static double timed(const char *field)
{
    return number_of(formatted("took.%s", field).text);
}

TEST(results_stay_on_the_gpu_until_they_are_read_or_evicted)
{
    if (!testing_gpu()) skip();
    const double bytes = (double)kl_bytes(new_correlated("x", KL_FLOAT32, 8000, 24, 0));
    static const char *const steps[] = {"y = calc \"z * z\"", "y = add y z", "p = pca y dims=9",
                                        "r = kmeans p k=3 refine=no"};
    run("z = scale x");
    for (int i = 0; i < KL_LENGTH(steps); i++) {
        run("%s; took = timing", steps[i]);
        assert_true(timed("upload_bytes") + timed("download_bytes") < bytes / 2);
    }
    assert_true(kl_is_only_on_gpu(bound_to("p")) && kl_is_only_on_gpu(bound_to("z")));
    run("set gpu_memory=1M; wanted = scale x device=cpu");
    assert_false(kl_is_lazy(bound_to("z")) || kl_is_on_gpu(bound_to("z")));
    assert_arrays_near("z", "wanted", 0);
}

TEST(results_that_do_not_fit_are_computed_when_they_are_read)
{
    static const char script[] =
        "z = scale x; y = calc \"exp(z) / rowsum(abs(z))\"; y = subtract y z; "
        "y = select y columns=1..19; p = pca y dims=3; r = kmeans y k=2 refine=no iterations=2";
    new_correlated("x", KL_FLOAT64, 9000, 20, 5);
    run("%s; wanted = calc p; labels = calc r.labels; drop z y p r; set memory=3M gpu_memory=8M; %s", script,
        script);
    assert_true(kl_is_streamed(bound_to("y")));
    assert_arrays_near("p", "wanted", 0);
    assert_arrays_near("r.labels", "labels", 0);
}

static uint64_t hash_of(uint64_t hash, const char *name)
{
    const kl_value *array = value_of(name);
    for (int64_t i = 0; i < kl_elements(array); i++) hash = kl_mix(hash ^ kl_bits_of(kl_real_at(array, i)));
    return hash;
}

/* Every device and instruction set must give each step's stored hash. */
TEST(every_device_gives_the_same_bits)
{
    static const struct {
        const char *script, *name;
        uint64_t hash;
    } steps[] = {
        {"d = describe x", "d.std", 0x4fac02138fe144b4},
        {"z = scale x", "z", 0x7f8a9370ca09a50d},
        {"y = scale w method=unit", "y", 0x581fc2ae0959f5f2},
        {"y = calc \"log(abs(w)) + log1p(w * w) * exp(w / 9) - abs(w)^(w / 7) + log2(w) * log10(w) % 3\"",
         "y", 0xf1fb78eddac304a3},
        {"p = pca z dims=9", "p.loadings", 0x4e5941b628c36c82},
        {"list", "p", 0xff4ae6a930e6c0f2},
        {"r = sweep p k=2..5 refine=no; r = pick r k=5", "r.labels", 0x867f3c8468f705f4},
        {"p = pca w dims=4", "p", 0x69b6ee3695b34233},
        {"p = pca s dims=4", "p", 0x72252f829be0009e}};
    new_correlated("x", KL_FLOAT32, 2100, 75, 30);
    new_correlated("w", KL_FLOAT64, 40, 333, 0);
    new_sparse("s", "twin", KL_INT32, 800, 300, 0.05);
    int failures = 0;
    for (int i = 0; i < KL_LENGTH(steps); i++) {
        run("%s", steps[i].script);
        const uint64_t hash = hash_of(0, steps[i].name);
        if (hash != steps[i].hash)
            print_error("%s: %s has the hash 0x%lx\n", steps[i].script, steps[i].name, hash);
        failures += hash != steps[i].hash;
    }
    assert_int_equal(failures, 0);
}

int test_preparing(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(columns_are_described_at_any_offset_and_by_groups),
        LISTED(extreme_columns_are_described),
        LISTED(every_method_scales_as_its_definition),
        LISTED(rows_and_columns_are_gathered_and_transposed),
        LISTED(a_sparse_matrix_gives_its_dense_twins_answers_and_stays_sparse),
        LISTED(results_stay_on_the_gpu_until_they_are_read_or_evicted),
        LISTED(results_that_do_not_fit_are_computed_when_they_are_read),
        LISTED(every_device_gives_the_same_bits),
    };
    return cmocka_run_group_tests_name("preparing", tests, NULL, NULL);
}
