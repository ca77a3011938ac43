
#include "tests/support/support.h"

static kl_value *new_integers(kl_dtype dtype, int64_t rows, int64_t columns, int64_t low, int64_t high)
{
    kl_value *array = new_array("x", dtype, rows, columns);
    for (int64_t i = 0; i < kl_elements(array); i++)
        kl_write_integer(array->data, dtype, i, low + random_below(random_below(3) ? high - low + 1 : 2));
    return array;
}

static void assert_counted(const kl_value *array, int64_t low, int64_t high, const char *options)
{
    int64_t *wanted = scratch(high - low + 1, sizeof *wanted), outside = 0, missing = 0, distinct = 0;
    for (int64_t i = 0; i < kl_elements(array); i++) {
        double value = kl_real_at(array, i);
        if (isnan(value)) missing++;
        else if (value < (double)low || value > (double)high) outside++;
        else distinct += wanted[(int64_t)value - low]++ == 0;
    }
    run("r = count x range=%ld..%ld %s", low, high, options);
    assert_int_equal(kl_elements(value_of("r.count")), high - low + 1);
    assert_memory_equal(value_of("r.count")->data, wanted, (size_t)(high - low + 1) * sizeof *wanted);
    assert_int_equal(kl_integer_at(value_of("r.value"), high - low), high);
    assert_int_equal(number_of("r.total"), kl_elements(array) - outside - missing);
    assert_int_equal(number_of("r.outside"), outside);
    assert_int_equal(number_of("r.missing"), missing);
    assert_int_equal(number_of("r.distinct"), distinct);
}

TEST(every_type_is_counted_at_awkward_lengths)
{
    static const int64_t lengths[] = {0, 1, 15, 17, 1023, 70001};
    for (kl_dtype dtype = 0; dtype < KL_DTYPES; dtype++) {
        for (int i = 0; i < KL_LENGTH(lengths); i++) {
            bool has_sign = kl_is_signed(dtype) || kl_is_float(dtype);
            const kl_value *array =
                new_integers(dtype, lengths[i], 0, has_sign ? -128 : 0, has_sign ? 127 : 255);
            assert_counted(array, -3, 90, "");
            assert_counted(array, -300, 300, "");
            assert_counted(array, 70000, 70001, "");
        }
    }
}

TEST(tables_of_every_size_count_alike)
{
    static const int64_t sizes[] = {2, 257, 4000, 12284, 12285, 16384, 58000, 65536, 1 << 20};
    run("set gpu_memory=auto"); /* a table must fit */
    for (int i = 0; i < KL_LENGTH(sizes); i++)
        assert_counted(new_integers(KL_INT32, sizes[i] < 100000 ? 90001 : 5001, 0, -5, sizes[i]), 0,
                       sizes[i] - 1, "");
}

/* A GPU partitions these tables. Values in strides overfill a few partitions, and the last table is too
 * large. */
TEST(large_tables_count_crowded_values_in_any_block)
{
    run("set gpu_memory=auto");
    for (int trial = 0; trial < 6; trial++) {
        const kl_dtype dtype = (const kl_dtype[]){KL_UINT16, KL_INT64, KL_FLOAT32}[trial % 3];
        const int64_t high = dtype == KL_UINT16 ? 65535 : trial == 5 ? 1 << 22 : 300000;
        kl_value *array = new_integers(dtype, 60001, 0, 0, high);
        for (int64_t i = 0; trial >= 3 && i < kl_elements(array); i++)
            kl_write_integer(array->data, dtype, i, kl_integer_at(array, i) & ~2000);
        assert_counted(array, 0, high, (const char *[]){"", "block=32", "block=1024", "block=96"}[trial % 4]);
    }
}

TEST(the_strategies_agree_on_any_shape)
{
    static const int64_t shapes[][2] = {{1, 1},   {16, 16},  {17, 33}, {100, 45},
                                        {3, 700}, {5000, 0}, {40, 600}};
    for (int i = 0; i < KL_LENGTH(shapes); i++) {
        kl_dtype dtype = (const kl_dtype[]){KL_INT32, KL_INT16, KL_FLOAT32, KL_INT64}[i % 4];
        kl_value *array = new_integers(dtype, shapes[i][0], shapes[i][1], -2, i % 2 ? 1100 : 40);
        if (kl_is_float(dtype)) set_element(array, 7, (double)NAN);
        for (kl_strategy strategy = 0; strategy < KL_STRATEGIES; strategy++)
            assert_counted(
                array, 0, i % 2 ? 1023 : 36,
                formatted("strategy=%s%s", kl_strategy_name(strategy), i % 3 == 2 ? " block=96" : "").text);
    }
    assert_counted(new_integers(KL_INT32, 32, 32, 0, 2047), 0, 2047, "strategy=per-tile");
    refused("count x range=0..2048 strategy=per-tile", "2048", "strategy=auto");
}

static int rising_keys(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Checks `count` of the scattered values in x against a sort, and then `count top=` against that. */
static void assert_listed_in_order(const kl_value *array)
{
    uint64_t *keys = scratch(kl_elements(array), sizeof *keys);
    int64_t kept = 0, at = 0, most = 0;
    for (int64_t i = 0; i < kl_elements(array); i++)
        if (!isnan(kl_real_at(array, i)))
            keys[kept++] = kl_integer_key((uint64_t)kl_integer_at(array, i), array->dtype);
    qsort(keys, (size_t)kept, sizeof *keys, rising_keys);
    run("r = count x; t = count x top=20");
    const kl_value *values = value_of("r.value"), *counts = value_of("r.count");
    for (int64_t i = 0; i < kl_elements(values); i++) {
        const uint64_t key = kl_integer_key((uint64_t)kl_integer_at(values, i), array->dtype);
        const int64_t first = at;
        while (at < kept && keys[at] == key) at++;
        assert_true(at > first);
        assert_int_equal(kl_integer_at(counts, i), at - first);
        most = KL_MAX(most, at - first);
    }
    assert_int_equal(at, kept);
    assert_int_equal(number_of("r.missing"), kl_elements(array) - kept);

    const kl_value *top_values = value_of("t.value"), *top_counts = value_of("t.count");
    for (int64_t count = most, listed = 0; listed < 20 && count > 0; count--) {
        for (int64_t i = 0; i < kl_elements(values) && listed < 20; i++) {
            if (kl_integer_at(counts, i) != count) continue;
            assert_int_equal(kl_integer_at(top_values, listed), kl_integer_at(values, i));
            assert_int_equal(kl_integer_at(top_counts, listed++), count);
        }
    }
    assert_int_equal(number_of("t.distinct"), kl_elements(values));
    assert_int_equal(number_of("t.missing"), kl_elements(array) - kept);
    assert_int_equal(number_of("t.total"), kept);
}

TEST(scattered_values_are_listed_in_order)
{
    static const kl_dtype types[] = {KL_UINT64, KL_INT32, KL_UINT32, KL_FLOAT64, KL_INT64, KL_INT64};
    for (int trial = 0; trial < KL_LENGTH(types); trial++) {
        const int64_t count = trial == 3 || trial == 5 ? 90000 : 19000;
        kl_value *array = new_array("x", types[trial], count, 0);
        for (int64_t i = 0; i < count; i++) {
            int64_t value = (int64_t)kl_mix((uint64_t)random_below(trial % 2 ? count : 50));
            if (trial >= 3) value >>= trial == 5 ? 20 + random_below(3) * 20 : 12;
            kl_write_integer(array->data, array->dtype, i, trial == 0 && i % 7 == 0 ? -1 : value);
            if (kl_is_float(array->dtype) && i % 9 == 0) set_element(array, i, (double)NAN);
        }
        assert_listed_in_order(array);
    }
}

/* These outgrow a GPU's hash table. Some share their first 40 bits: in threes, and then by the thousand. */
TEST(the_top_of_ids_that_never_repeat_is_the_lowest)
{
    kl_value *array = new_array("x", KL_FLOAT64, 30000, 0);
    for (int64_t i = 0; i < 30000; i++)
        set_element(array, i, i % 9 ? (double)((int64_t)kl_mix((uint64_t)i) >> 12) : (double)NAN);
    assert_listed_in_order(array);
}

TEST(millions_of_ids_are_listed_in_order_whatever_bits_they_share)
{
    const int64_t count = tested->context.settings.block_rows ? 19000 : 2200000;
    for (int64_t sharing = 3; sharing <= 3000; sharing *= 1000) {
        int64_t *ids = new_array("x", KL_INT64, count, 0)->data;
        for (int64_t i = 0; i < count; i++)
            ids[i] = i < 9000 ? (int64_t)kl_mix((uint64_t)(i / sharing)) ^ random_below(2 * sharing)
                              : (int64_t)kl_mix((uint64_t)random_below(8 * count));
        assert_listed_in_order(value_of("x"));
    }
}

TEST(the_ends_of_64_bits_are_counted)
{
    int64_t *values = new_array("x", KL_INT64, 3, 0)->data;
    values[0] = values[2] = INT64_MAX;
    values[1] = INT64_MIN;
    assert_json("count x", "value", "[-9223372036854775808,9223372036854775807]");
    assert_json("count x range=9223372036854775806..9223372036854775807", "count", "[0,2]");
    *(uint64_t *)new_array("u", KL_UINT64, 1, 0)->data = UINT64_MAX;
    run("count u range=18446744073709551614..18446744073709551615");
    assert_holds(printed(), "18446744073709551615      1");
}

TEST(top_lists_the_most_frequent_first_and_ties_by_value)
{
    VECTOR("x", 9, 4, 1, 9, 4, 20, 7, 7, 7, -3);
    assert_json("count x top=4", "value", "[7,4,9,-3]");
    assert_json("count x top=4", "total", "10");
    assert_json("count x top=99", "count", "[3,2,2,1,1,1]");
}

TEST(what_is_no_whole_number_is_refused)
{
    VECTOR("x", 1, 2, 2.5);
    refused("count x", "row 2", "2.5", "histogram");
    refused("count x range=0..1", "histogram");
    refused("transitions x range=0..1", "histogram");
    VECTOR("x", 1, (double)INFINITY);
    refused("count x", "row 1", "range=");
    assert_json("count x range=0..1", "outside", "1");
    VECTOR("x", (double)NAN);
    assert_json("count x", "missing", "1");
}

TEST(a_table_too_large_is_refused_with_its_size)
{
    VECTOR("x", 1, 2, 3);
    refused("count x range=0..1e12", "range=", "TiB", "memory");
    refused("histogram x bins=1e12", "bins=", "TiB", "memory");
    refused("transitions x order=40", "order=", "memory");
}

static void assert_binned(const kl_value *array, const char *options)
{
    run("r = histogram x %s", options);
    const double *edges = value_of("r.edges")->data;
    int64_t bins = kl_elements(value_of("r.count")), *wanted = scratch(bins, sizeof *wanted), below = 0,
            above = 0, missing = 0;
    for (int64_t i = 0; i < kl_elements(array); i++) {
        double value = kl_real_at(array, i);
        int64_t bin = 0;
        while (bin + 1 < bins && value >= edges[bin + 1]) bin++;
        ++*(isnan(value)          ? &missing
            : value < edges[0]    ? &below
            : value > edges[bins] ? &above
                                  : &wanted[bin]);
    }
    for (int64_t i = 0; i < bins; i++)
        assert_near(edges[i], (double)i * ((edges[bins] - edges[0]) / (double)bins) + edges[0], 0);
    assert_memory_equal(value_of("r.count")->data, wanted, (size_t)bins * sizeof *wanted);
    assert_int_equal(number_of("r.below"), below);
    assert_int_equal(number_of("r.above"), above);
    assert_int_equal(number_of("r.missing"), missing);
}

TEST(values_on_and_beside_the_edges_fall_as_the_edges_say)
{
    for (int trial = 0; trial < 24; trial++) {
        int64_t bins = 1 + random_below(300);
        double first = trial % 3 ? random_normal() * pow(10, trial % 11) : 0,
               last = first + (trial % 2 ? 1 : 0.001 + random_uniform());
        kl_value *array = new_array("x", trial % 4 ? KL_FLOAT64 : KL_FLOAT32, 3000, 0);
        for (int64_t i = 0; i < 3000; i++) {
            double edge = (double)(random_below(bins + 3) - 1) * ((last - first) / (double)bins) + first;
            set_element(array, i,
                        i < 3 ? (const double[]){(double)NAN, (double)INFINITY, -(double)INFINITY}[i]
                              : nextafter(edge, edge + (double)(i % 3 - 1)));
        }
        assert_binned(array, formatted("bins=%ld range=%.17g..%.17g", bins, first, last).text);
    }
}

TEST(a_histogram_finds_its_own_range)
{
    for (kl_dtype dtype = 0; dtype < KL_DTYPES; dtype++) {
        bool has_sign = kl_is_signed(dtype) || kl_is_float(dtype);
        assert_binned(new_integers(dtype, 5000, 0, has_sign ? -100 : 3, 120), "bins=7");
        assert_near(number_of("r.edges"), has_sign ? -100 : 3, 0);
        assert_near(kl_real_at(value_of("r.edges"), 7), 120, 0);
    }
    assert_binned(new_integers(KL_INT32, 300, 0, 0, 99999), "bins=70000");
    VECTOR("x", 4, 4);
    assert_json("histogram x bins=2", "edges", "[3.5,4,4.5]");
    VECTOR("x", 1e17, 1e17 + 16);
    refused("histogram x", "fewer bins");
}

static void assert_transitions(const kl_value *array, int64_t low, int64_t high, int order, int64_t lag)
{
    int64_t states = high - low + 1, size = (int64_t)pow((double)states, order + 1),
            *wanted = scratch(size, sizeof *wanted);
    int64_t length = kl_is_vector(array) ? kl_elements(array) : kl_columns(array);
    for (int64_t i = 0; i < kl_elements(array); i++) {
        int64_t code = i % length + order - 1 + lag < length ? 0 : -1;
        for (int place = 0; place <= order && code >= 0; place++) {
            double value = kl_real_at(array, i + (place < order ? place : order - 1 + lag));
            code = value >= (double)low && value <= (double)high ? code * states + (int64_t)value - low : -1;
        }
        if (code >= 0) wanted[code]++;
    }
    run("r = transitions x range=%ld..%ld order=%d lag=%ld", low, high, order, lag);
    assert_int_equal(kl_elements(value_of("r.count")), size);
    assert_memory_equal(value_of("r.count")->data, wanted, (size_t)size * sizeof *wanted);
}

TEST(transitions_skip_gaps_and_never_span_rows)
{
    static const int64_t shapes[][2] = {{1, 0}, {2, 0}, {9001, 0}, {700, 2}, {300, 17}, {1, 900}};
    for (int trial = 0; trial < 30; trial++) {
        kl_value *array =
            new_integers((kl_dtype)(trial % KL_DTYPES), shapes[trial % 6][0], shapes[trial % 6][1], 0, 4);
        for (int64_t i = 5; kl_is_float(array->dtype) && i < kl_elements(array); i += 11)
            set_element(array, i, (double)NAN);
        assert_transitions(array, 0, 3, 1, 1);
        assert_transitions(array, -1, 4, 1 + trial % 3, 1 + trial % 4 * 3);
    }
    assert_transitions(new_integers(KL_INT16, 20000, 0, 0, 300), 0, 299, 1, 1);
}

TEST(transitions_are_over_the_states_that_occur)
{
    VECTOR("x", 5, 1e12, 5, 5, (double)NAN, -7);
    assert_json("transitions x", "states", "[-7,5,1000000000000]");
    assert_json("transitions x", "probability", "[[null,null,null],[0,0.5,0.5],[0,1,0]]");
    VECTOR("x", 0, 2, 0);
    assert_json("transitions x", "count", "[[0,1],[1,0]]");
}

TEST(pooled_columns_are_noted)
{
    write_text("t.csv", "kind,a b,c\nx,1,2\ny,3,4\n");
    run("load t.csv; count t");
    assert_holds(complained(), "count t.\"a b\"");
    run("u = select t columns=c,1; histogram u");
    assert_holds(complained(), "histogram u.c");
    assert_json("count t.c", "notes", "[]");
}

int test_counting(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(every_type_is_counted_at_awkward_lengths),
        LISTED(tables_of_every_size_count_alike),
        LISTED(the_strategies_agree_on_any_shape),
        LISTED(large_tables_count_crowded_values_in_any_block),
        LISTED(scattered_values_are_listed_in_order),
        LISTED(the_top_of_ids_that_never_repeat_is_the_lowest),
        LISTED(millions_of_ids_are_listed_in_order_whatever_bits_they_share),
        LISTED(the_ends_of_64_bits_are_counted),
        LISTED(top_lists_the_most_frequent_first_and_ties_by_value),
        LISTED(what_is_no_whole_number_is_refused),
        LISTED(a_table_too_large_is_refused_with_its_size),
        LISTED(values_on_and_beside_the_edges_fall_as_the_edges_say),
        LISTED(a_histogram_finds_its_own_range),
        LISTED(transitions_skip_gaps_and_never_span_rows),
        LISTED(transitions_are_over_the_states_that_occur),
        LISTED(pooled_columns_are_noted),
    };
    return cmocka_run_group_tests_name("counting", tests, NULL, NULL);
}
