/* crosstab and profile, against their definitions. */
#include "tests/support/matrices.h"

TEST(crosstab_counts_each_pair_of_labels)
{
    write_text("t.csv", "truth,guess,far\nb,1,-9000000000000000000\na,-1,5\nb,1,5\nc,,5\n,7,5\na,1,5\n");
    run("load t.csv; c = crosstab t.truth t.guess");
    assert_json("show c", "rows", "['a','b']");
    assert_json("show c", "columns", "[-1,1]");
    assert_json("show c", "count", "[[1,1],[0,2]]");
    assert_json("show c", "total", "4");
    assert_json("show c", "missing", "2");
    assert_near(number_of("c.cramers_v"), sqrt(1 / 3.0), 1e-15);
    assert_json("crosstab t.far t.truth", "count", "[[0,1,0],[2,1,1]]");
    assert_json("crosstab t.far t.truth", "rows", "[-9000000000000000000,5]");
    assert_json("one = select t where=far==5; crosstab one.far one.truth", "cramers_v", "null");
    assert_json("none = select t if=0; crosstab none.truth none.guess", "total", "0");
    refused("crosstab t.truth one.truth", "6 rows", "5 labels");
    refused("half = calc t.guess/2; crosstab half t.truth", "row 0 is 0.5");
}

TEST(crosstab_of_many_rows_is_exact)
{
    enum { ROWS = 20000, HEIGHT = 7, WIDTH = 40 };
    kl_value *a = new_array("a", KL_INT8, ROWS, 0), *b = new_array("b", KL_FLOAT32, 1, ROWS);
    int64_t *wanted = scratch((int64_t)HEIGHT * WIDTH, sizeof *wanted);
    for (int64_t row = 0; row < ROWS; row++) {
        const int64_t i = random_below(HEIGHT), j = random_below(WIDTH);
        set_element(a, row, (double)(3 * i - 9));
        set_element(b, row, (double)(1000 * j));
        wanted[i * WIDTH + j]++;
    }
    run("c = crosstab a b");
    assert_memory_equal(value_of("c.count")->data, wanted, sizeof(int64_t) * HEIGHT * WIDTH);
}

typedef struct {
    double mean, rest, effect;
} contrast;

static contrast contrast_of(const kl_value *x, const kl_value *labels, double label, int64_t column)
{
    long double counts[2] = {0}, sums[2] = {0}, squares = 0;
    const long double origin = fmax(kl_real_at(x, column), 0);
    for (int round = 0; round < 2; round++)
        for (int64_t row = 0; row < kl_rows(x); row++) {
            const long double value = kl_real_at(x, row * kl_columns(x) + column) - origin,
                              apart = round ? value - (sums[0] + sums[1]) / (counts[0] + counts[1]) : 0;
            if (isnan(value)) continue;
            squares += apart * apart;
            counts[kl_real_at(labels, row) == label] += !round;
            sums[kl_real_at(labels, row) == label] += round ? 0 : value;
        }
    const long double mean = sums[1] / counts[1], rest = sums[0] / counts[0];
    return (contrast){(double)(mean + origin), (double)(rest + origin),
                      (double)((mean - rest) / sqrtl(squares / (counts[0] + counts[1] - 1)))};
}

static int64_t example_of(const kl_value *x, const kl_value *labels, double label)
{
    double *means = scratch(kl_columns(x), sizeof *means), least = INFINITY;
    for (int64_t j = 0; j < kl_columns(x); j++) means[j] = contrast_of(x, labels, label, j).mean;
    int64_t nearest = -1;
    for (int64_t row = 0; row < kl_rows(x); row++) {
        double distance = 0;
        for (int64_t j = 0; j < kl_columns(x); j++)
            distance += pow(kl_real_at(x, row * kl_columns(x) + j) - means[j], 2);
        if (kl_real_at(labels, row) == label && distance < least) least = distance, nearest = row;
    }
    return nearest;
}

/* `p` must list every column of `x` for each group. */
static void assert_profile(const kl_value *x, const kl_value *labels)
{
    const kl_value *p = value_of("p"), *groups = kl_get(p, "group"), *effects = kl_get(p, "effect");
    const int64_t columns = kl_columns(x);
    assert_int_equal(kl_elements(groups), kl_elements(kl_get(p, "example")) * columns);
    for (int64_t i = 0; i < kl_elements(groups); i++) {
        const double label = kl_real_at(groups, i);
        const contrast wanted = contrast_of(x, labels, label, kl_integer_at(kl_get(p, "feature"), i));
        assert_near(kl_real_at(kl_get(p, "mean"), i), wanted.mean, 1e-14);
        assert_near(kl_real_at(kl_get(p, "rest"), i), wanted.rest, 1e-13);
        assert_near(kl_real_at(effects, i), wanted.effect, 1e-12);
        if (i % columns)
            assert_true(fabs(kl_real_at(effects, i)) <= fabs(kl_real_at(effects, i - 1)) + 1e-10);
        else assert_int_equal(kl_integer_at(kl_get(p, "example"), i / columns), example_of(x, labels, label));
    }
}

TEST(a_profile_is_its_definition_at_any_offset)
{
    enum { ROWS = 3000 };
    kl_value *labels = new_array("labels", KL_FLOAT64, ROWS, 0);
    for (int64_t row = 0; row < ROWS; row++)
        set_element(labels, row, row % 50 ? (double)(random_below(4) * 5 - 1) : (double)NAN);
    static const struct {
        kl_dtype dtype;
        int columns;
        double offset;
    } cases[] = {{KL_FLOAT32, 33, 0}, {KL_FLOAT64, 3, 1.7e9}, {KL_FLOAT64, 1, 0}};
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        kl_value *x = new_correlated("x", cases[i].dtype, ROWS, cases[i].columns, cases[i].offset);
        for (int64_t at = 100; at < kl_elements(x); at += 97) set_element(x, at, NAN);
        run("p = profile x by=labels top=99");
        assert_profile(x, labels);
    }
    assert_json("show p", "group", "[-1,4,9,14]");
}

TEST(a_profile_takes_a_fits_labels_and_sparse_rows)
{
    new_sparse("thin", "x", KL_FLOAT32, 900, 60, 0.04);
    run("points = generate blobs n=900 k=5; r = kmeans points k=5; p = profile x by=r.labels top=99");
    assert_profile(value_of("x"), value_of("r.labels"));
    run("p = profile thin by=r.labels top=99");
    assert_profile(value_of("x"), value_of("r.labels"));
    run("r = kmeans points k=130 init=first iterations=1; p = profile points by=r.labels");
    assert_profile(value_of("points"), value_of("r.labels"));
}

TEST(a_profile_counts_levels_and_leaves_out_constants)
{
    write_text("t.csv",
               "n,flat,colour,side\n1,5,red,a\n2,5,blue,a\n2,5,blue,a\n8,5,red,b\n8,5,,b\n8,5,red,b\n");
    run("load t.csv; u = select t without=side; p = profile u by=t.side");
    assert_json("show p", "feature", "['n','colour=blue','colour=red','n','colour=blue','colour=red']");
    assert_near(kl_real_at(value_of("p.effect"), 1), 2 / 3.0 / sqrt(4 / 15.0), 1e-14);
    assert_json("show p.example", "values", "[1,3]");
    assert_json("profile u by=t.side top=1", "group", "['a','b']");
    refused("profile u", "needs by=");
    refused("profile u by=t.flat", "only one group");
    refused("v = derive u n=1/(n-1); profile v by=t.side", "row 0", "infinity");
}

TEST(a_profile_of_documents_lists_only_the_terms_that_they_use_more)
{
    write_text("d.csv", "text,topic\ncat dog,pets\ncat,pets\ntax,money\n");
    run("d = load d.csv column=text; x = terms d");
    assert_json("profile d by=d.topic", "feature", "['tax','cat','dog']");
    assert_json("profile x by=d.topic", "feature", "['tax','cat','dog']");
}

int test_explaining(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(crosstab_counts_each_pair_of_labels),
        LISTED(crosstab_of_many_rows_is_exact),
        LISTED(a_profile_is_its_definition_at_any_offset),
        LISTED(a_profile_takes_a_fits_labels_and_sparse_rows),
        LISTED(a_profile_counts_levels_and_leaves_out_constants),
        LISTED(a_profile_of_documents_lists_only_the_terms_that_they_use_more),
    };
    return cmocka_run_group_tests_name("explaining", tests, NULL, NULL);
}
