#include "engine/core/compare.h"
#include "engine/core/operand.h"
#include "tests/support/support.h"

TEST(arithmetic_is_right_for_every_pair_of_types)
{
    for (int pair = 0; pair < KL_DTYPES * KL_DTYPES; pair++) {
        int64_t count = pair % 7 ? 37 : 2051;
        kl_value *a = new_array("a", (kl_dtype)(pair / KL_DTYPES), count, 0),
                 *b = new_array("b", (kl_dtype)(pair % KL_DTYPES), count, 0);
        for (int64_t i = 0; i < count; i++) {
            set_element(a, i, (double)(6 + random_below(10)));
            set_element(b, i, (double)(1 + random_below(6)));
        }
        run("sum = add a b; difference = subtract a b; product = multiply a b; quotient = divide a b");
        const kl_value *sum = value_of("sum"), *difference = value_of("difference"),
                       *product = value_of("product"), *quotient = value_of("quotient");
        for (int64_t i = 0; i < count; i++) {
            double x = kl_real_at(a, i), y = kl_real_at(b, i);
            assert_near(kl_real_at(sum, i), x + y, 0);
            assert_near(kl_real_at(difference, i), x - y, 0);
            assert_near(kl_real_at(product, i), x * y, 0);
            assert_near(kl_real_at(quotient, i),
                        quotient->dtype == KL_FLOAT32 ? (double)(float)(x / y) : x / y, 0);
        }
    }
}

TEST(result_types_are_numpys)
{
    static const kl_dtype cases[][3] = {
        {KL_INT8, KL_UINT8, KL_INT16},       {KL_INT32, KL_UINT16, KL_INT32},
        {KL_INT8, KL_UINT32, KL_INT64},      {KL_INT8, KL_UINT64, KL_FLOAT64},
        {KL_UINT8, KL_UINT32, KL_UINT32},    {KL_INT16, KL_FLOAT32, KL_FLOAT32},
        {KL_UINT32, KL_FLOAT32, KL_FLOAT64}, {KL_FLOAT32, KL_FLOAT32, KL_FLOAT32}};
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        assert_int_equal(kl_promote(cases[i][0], cases[i][1]), cases[i][2]);
        assert_int_equal(kl_promote(cases[i][1], cases[i][0]), cases[i][2]);
    }
    new_array("a", KL_INT8, 3, 2);
    new_array("f", KL_FLOAT32, 3, 2);
    assert_json("add a 100", "dtype", "'int8'");
    assert_json("add a 1.0", "dtype", "'float64'");
    assert_json("divide a 2", "dtype", "'float64'");
    assert_json("multiply f 0.1", "dtype", "'float32'");
    refused("add a 200", "overflow", "int8");
    new_array("t", KL_INT8, 2, 3);
    refused("add a t", "3x2", "2x3");
}

TEST(integer_overflow_names_its_first_row)
{
    for (kl_dtype dtype = KL_INT8; dtype <= KL_UINT64; dtype++) {
        int bits = 8 * (int)kl_dtype_size(dtype) - kl_is_signed(dtype);
        kl_value *a = new_array("a", dtype, 1000, 3);
        kl_write_integer(a->data, dtype, 2405, (int64_t)(UINT64_MAX >> (64 - bits)));
        kl_write_integer(a->data, dtype, 2900, (int64_t)(UINT64_MAX >> (64 - bits)));
        run("c = multiply a 1; c = subtract a a");
        refused("c = add a 1", "overflows", "row 801");
        refused("c = multiply a 2", "row 801");
        refused(kl_is_signed(dtype) ? "subtract a -1" : "subtract c a", "row 801");
    }
}

TEST(generated_data_depends_on_the_seed_alone)
{
    static const char *const kinds[] = {"blobs n=40000 d=5", "integers shape=900x900 distribution=zipf",
                                        "floats", "moves n=7e5"};
    for (int i = 0; i < KL_LENGTH(kinds); i++) {
        run("set threads=1; a = generate %s seed=3; set threads=3; b = generate %s seed=3; c = generate %s "
            "seed=4",
            kinds[i], kinds[i], kinds[i]);
        assert_true(kl_values_agree(value_of("a"), value_of("b")));
        assert_false(kl_values_agree(value_of("a"), value_of("c")));
    }
}

TEST(generated_data_has_its_distribution)
{
    tested->context.settings.block_rows = 0;
    run("z = generate integers shape=1000x400 range=-2..7 distribution=zipf; r = count z");
    for (int rank = 1; rank <= 10; rank++)
        assert_near(kl_real_at(value_of("r.count"), rank - 1) / 4e5, 1 / 2.928968 / rank, 0.003);
    run("f = generate floats n=4e5; r = histogram f bins=4 range=0..1");
    for (int bin = 0; bin < 4; bin++) assert_near(kl_real_at(value_of("r.count"), bin) / 4e5, 0.25, 0.003);
    run("x = generate blobs n=20000 d=3 k=4 spread=0.5; s = sweep x k=2..7 replicates=4; r = pick s k=4");
    assert_int_equal(number_of("s.best_k"), 4);
    assert_near(number_of("r.inertia") / 60000, 0.25, 0.005);
}

int test_data(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(arithmetic_is_right_for_every_pair_of_types), LISTED(result_types_are_numpys),
        LISTED(integer_overflow_names_its_first_row),        LISTED(generated_data_depends_on_the_seed_alone),
        LISTED(generated_data_has_its_distribution),
    };
    return cmocka_run_group_tests_name("data", tests, NULL, NULL);
}
