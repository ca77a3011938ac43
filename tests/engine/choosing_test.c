/* Refinement, the other metrics, the gap, and agreement. */
#include "tests/support/reference.h"
#include "tests/support/support.h"

static const char *const metrics[] = {"euclidean", "cityblock", "cosine"};

/* Tight clusters on a square grid, in which plain k-means++ nearly always leaves some two sharing a centroid.
 */
static void new_grid(int side, int64_t rows)
{
    kl_value *points = new_array("x", KL_FLOAT32, rows, 2);
    for (int64_t i = 0; i < 2 * rows; i++)
        set_element(points, i, 8 * (double)random_below(side) + random_normal());
}

TEST(refinement_finds_the_true_k_and_makes_no_fit_worse)
{
    for (int trial = 0; trial < 3; trial++) {
        int64_t rows = trial ? 1500 : 20000; /* which is searched on a sample */
        new_grid(5, rows);
        run("s = sweep x k=20..28,31 seed=%d; plain = sweep x k=20..28,31 seed=%d refine=no; r = kmeans x "
            "k=25 seed=%d",
            trial, trial, trial);
        const double *refined = value_of("s.inertia")->data, *plain = value_of("plain.inertia")->data;
        assert_int_equal(number_of("s.best_k"), 25);
        assert_near(number_of("r.inertia") / (double)rows, 2, 0.06);
        assert_true(refined[5] < 0.9 * plain[5]);
        for (int i = 0; i < 10; i++)
            assert_true(refined[i] <= plain[i] && (i == 0 || refined[i] <= refined[i - 1]));
    }
}

TEST(inertia_falls_with_k_on_shapeless_data)
{
    for (int trial = 0; trial < 4; trial++) {
        const kl_value *points = new_blobs("x", KL_FLOAT64, trial ? 40 : 17000, 6, 1, 1, 0);
        run("s = sweep x k=1..%d,39 iterations=%d seed=%d; r = pick s k=7", trial ? 30 : 9,
            trial % 2 ? 300 : 1, trial);
        const kl_value *inertia = value_of("s.inertia");
        for (int64_t i = 1; i < kl_elements(inertia); i++)
            assert_true(kl_real_at(inertia, i) <= kl_real_at(inertia, i - 1));
        int32_t *labels = scratch(kl_rows(points), sizeof *labels);
        assert_near(number_of("r.inertia"),
                    reference_assign(points, value_of("r.centroids")->data, 7, labels), 1e-9);
        assert_memory_equal(value_of("r.labels")->data, labels, (size_t)kl_rows(points) * sizeof *labels);
    }
}

/* Checks the silhouette of x under the labels l, and of each row, against the reference. */
static void assert_labels_scored(const kl_value *points, int k, const char *metric)
{
    int64_t rows = kl_rows(points);
    const int32_t *labels = value_of("l")->data;
    reference_scoring wanted = {metric, 0, scratch(rows, sizeof(double)), NULL};
    run("r = silhouette x l metric=%s singleton=0 ignore=-1", metric);
    assert_near(number_of("r.silhouette"), reference_silhouette(points, labels, k, wanted), 1e-6);
    const double *values = value_of("r.values")->data;
    for (int64_t row = 0; row < rows; row++) assert_near(values[row], wanted.values[row], 1e-5);
}

/* Checks the silhouettes of x under random labels, some of which leave their rows out. */
static void assert_scored(const kl_value *points, int k, const char *metric)
{
    int32_t *labels = new_array("l", KL_INT32, kl_rows(points), 0)->data;
    for (int64_t row = 0; row < kl_rows(points); row++)
        labels[row] = (int32_t)(row < k ? row : row % 11 ? random_below(k) : -1);
    assert_labels_scored(points, k, metric);
}

/* Binds x to rows around four centres, and l to each row's centre. The centres are the corners of a
 * tetrahedron, about `separation` times as far from each other as two rows of one cluster are. */
static kl_value *new_clusters(kl_dtype dtype, int64_t rows, int64_t columns, double separation)
{
    const int k = 4;
    kl_value *points = new_array("x", dtype, rows, columns);
    int32_t *labels = new_array("l", KL_INT32, rows, 0)->data;
    double *centres = scratch(k * columns, sizeof *centres);
    for (int64_t i = 0; i < k * columns; i++)
        centres[i] =
            __builtin_parityll((uint64_t)(i / columns & (i % columns % 3 + 1))) ? -separation : separation;
    for (int64_t row = 0; row < rows; row++) {
        labels[row] = (int32_t)(row < k ? row : random_below(k));
        for (int64_t j = 0; j < columns; j++)
            set_element(points, row * columns + j, centres[labels[row] * columns + j] + random_normal());
    }
    return points;
}

/* Under random labels a row is as far from its own cluster as from any other, so an error of one sign in the
 * distances cancels. Under true labels it does not. */
TEST(separated_and_overlapping_clusters_keep_the_promise)
{
    static const char *const every_metric[] = {"sqeuclidean", "euclidean", "cityblock", "cosine"};
    static const struct {
        double separation, least, most; /* the last two bound the silhouette under every metric */
    } layouts[] = {{1, 0.02, 0.7}, {5, 0.5, 1}, {300, 0.99, 1}};
    static const int64_t widths[] = {3, 12, 70};
    for (int i = 0; i < 2 * KL_LENGTH(layouts) * KL_LENGTH(widths); i++) {
        int layout = i / 2 % KL_LENGTH(layouts);
        const kl_value *points = new_clusters(i % 2 ? KL_FLOAT32 : KL_FLOAT64, testing_gpu() ? 750 : 200,
                                              widths[i / 2 / KL_LENGTH(layouts)], layouts[layout].separation);
        for (int m = 0; m < KL_LENGTH(every_metric); m++) {
            assert_labels_scored(points, 4, every_metric[m]);
            double score = number_of("r.silhouette");
            assert_true(score >= layouts[layout].least && score <= layouts[layout].most);
        }
    }
}

TEST(every_metric_scores_each_row_at_awkward_sizes)
{
    static const int64_t sizes[][3] = {{3, 2, 2},    {257, 2, 3},  {700, 3, 400},
                                       {513, 32, 7}, {300, 33, 2}, {70, 784, 5}};
    for (int i = 0; i < 6 * KL_LENGTH(sizes); i++)
        assert_scored(
            new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, sizes[i / 6][0], sizes[i / 6][1], 4, 1, 0),
            (int)sizes[i / 6][2], metrics[i / 2 % 3]);
}

TEST(near_rows_far_away_duplicates_and_outliers_keep_the_promise)
{
    for (int i = 0; i < 2; i++) {
        assert_scored(new_blobs("x", KL_FLOAT64, 400, 3, 3, 1e-3, 1.7e9), 3, metrics[i]);
        kl_value *twins = new_blobs("x", KL_FLOAT32, 600, 24, 2, 1, 50);
        for (int64_t at = 24 * 20; at < kl_elements(twins); at++)
            set_element(twins, at, kl_real_at(twins, at % (24 * 20)) + (at % 3 ? 0 : 1e-4 * random_normal()));
        assert_scored(twins, 250, metrics[i]);
        assert_scored(new_blobs("x", KL_FLOAT32, 400, 3, 3, 1e30, 1e33), 3, metrics[i]);
        assert_scored(new_blobs("x", KL_FLOAT32, 400, 3, 3, 1e-35, 0), 3, metrics[i]);
        assert_scored(new_blobs("x", KL_INT16, 2000, 2, 2, 0.3, 900), 2, metrics[i]);
        kl_value *points = new_blobs("x", KL_FLOAT32, 400, 2, 3, 1e-3, 0);
        set_element(points, 0, 9.97e36);
        assert_scored(points, 4, metrics[i]);
    }
}

/* A GPU takes these by dot products in float16 halves, about a centre and at a zoom that follow the rows. */
TEST(wide_float32_rows_keep_the_promise_at_any_spread)
{
    static const double spreads[][2] = {{1, 0}, {1e-4, 0}, {1, 1e6}, {1e30, 1e33}, {1e-30, 0}, {0, 3}};
    int64_t rows = testing_gpu() ? 1500 : 150;
    for (int i = 0; i < KL_LENGTH(spreads); i++) {
        kl_value *points =
            new_blobs("x", KL_FLOAT32, rows + i, i % 2 ? 12 : 70, 3, spreads[i][0], spreads[i][1]);
        assert_scored(points, 3, "euclidean");
        set_element(points = new_blobs("x", KL_FLOAT32, rows, 40, 3, 1, 0), 0, pow(30, i + 1));
        assert_scored(points, 1 + 8 * (i + 1), "euclidean");
    }
    kl_value *line = new_array("x", KL_FLOAT32, rows, 300);
    for (int64_t at = 0; at < kl_elements(line); at++)
        set_element(line, at, fmod(floor((double)at / 300), 97) + random_normal());
    assert_scored(line, 2, "euclidean");
}

/* Two pairs of clusters lie about as far apart as a GPU still takes by dot products, whose error is
 * one-sided. */
TEST(products_that_nearly_cancel_keep_the_promise)
{
    static const double reaches[] = {2, 2.5, 2.8, 4};
    static const int64_t widths[] = {12, 32, 1024};
    enum { ROWS = 120 };
    for (int i = 0; i < KL_LENGTH(reaches) * (testing_gpu() ? KL_LENGTH(widths) : 1); i++) {
        int64_t columns = widths[i / KL_LENGTH(reaches)];
        kl_value *points = new_array("x", KL_FLOAT32, ROWS, columns);
        int32_t *labels = new_array("l", KL_INT32, ROWS, 0)->data;
        for (int64_t at = 0; at < kl_elements(points); at++) {
            int32_t label = labels[at / columns] = (int32_t)(at / columns % 4);
            double centre =
                (label < 2 ? -1 : 1) * reaches[i % KL_LENGTH(reaches)] + (label % 2 == at % 2 ? -0.7 : 0.7);
            set_element(points, at, centre + random_normal());
        }
        run("r = silhouette x l metric=euclidean");
        assert_near(number_of("r.silhouette"),
                    reference_silhouette(points, labels, 4, (reference_scoring){"euclidean", 1, NULL, NULL}),
                    5e-7);
    }
}

TEST(one_pass_scores_every_k_of_a_sweep)
{
    for (int i = 0; i < KL_LENGTH(metrics); i++) {
        const kl_value *points = new_blobs("x", i ? KL_FLOAT64 : KL_FLOAT32, 500, i ? 5 : 21, 4, 1, 0);
        run("s = sweep x k=1..35 metric=%s refine=no", metrics[i]);
        assert_near(number_of("s.silhouette"), (double)NAN, 0);
        for (int k = 2; k <= 35; k += 3) {
            run("r = pick s k=%d", k);
            assert_near(kl_real_at(value_of("s.silhouette"), k - 1),
                        reference_silhouette(points, value_of("r.labels")->data, k,
                                             (reference_scoring){metrics[i], 1, NULL, NULL}),
                        1e-6);
        }
    }
    const double *centroid = value_of("r.centroids")->data;
    assert_near(hypot(hypot(hypot(centroid[0], centroid[1]), hypot(centroid[2], centroid[3])), centroid[4]),
                1, 1e-14);
    memset(new_blobs("x", KL_FLOAT64, 9, 2, 2, 1, 0)->data, 0, 16);
    refused("kmeans x k=2 metric=cosine", "row 0", "zero");
}

/* Checks that a sweep of x scores each k as `silhouette` scores its labels alone. */
static void assert_scored_as_alone(int last_k, const char *metric, double tolerance)
{
    run("s = sweep x k=2..%d metric=%s init=first iterations=2 check=no", last_k, metric);
    for (int k = 2; k <= last_k; k++) {
        run("fit = pick s k=%d; r = silhouette x fit.labels metric=%s", k, metric);
        assert_near(kl_real_at(value_of("s.silhouette"), k - 2), number_of("r.silhouette"), tolerance);
    }
}

/* A GPU divides the sets among its blocks once the rows outgrow its L2 cache. */
TEST(many_wide_rows_are_scored_as_for_one_k)
{
    const bool is_large = testing_gpu() && !tested->context.settings.gpu_memory;
    new_blobs("x", KL_FLOAT64, is_large ? 20000 : 200, is_large ? 500 : 50, 5, 1, 0);
    assert_scored_as_alone(24, "sqeuclidean", 1e-9);
}

/* The tight clusters' distances are below the first limb of a GPU's sums. */
TEST(tight_clusters_beside_a_far_one_keep_their_distances)
{
    kl_value *points = new_clusters(KL_FLOAT32, 600, 16, 1);
    const int32_t *labels = value_of("l")->data;
    for (int64_t at = 0; at < kl_elements(points); at++)
        set_element(points, at, kl_real_at(points, at) * (labels[at / 16] == 3 ? 1e3 : 1e-10));
    assert_labels_scored(points, 4, "euclidean");
    assert_scored_as_alone(9, "euclidean", 1e-6);
}

TEST(a_sample_is_exact_for_its_rows_and_knows_its_error)
{
    new_blobs("x", KL_FLOAT32, 3000, 4, 3, 1, 0);
    run("s = sweep x k=3 metric=euclidean sample=300; a = silhouette x s.labels metric=euclidean; r = "
        "silhouette x s.labels metric=euclidean sample=300");
    const double *all = value_of("a.values")->data, *some = value_of("r.values")->data;
    int scored = 0;
    for (int row = 0; row < 3000; row++) {
        scored += !isnan(some[row]);
        if (!isnan(some[row])) assert_near(some[row], all[row], 1e-6);
    }
    assert_int_equal(scored, 300);
    assert_near(number_of("s.silhouette"), number_of("r.silhouette"), 1e-6);
    assert_near(number_of("r.silhouette"), number_of("a.silhouette"), 4 * number_of("r.standard_error"));
    assert_true(number_of("r.standard_error") > 0.001 && number_of("r.standard_error") < 0.02);
}

TEST(the_gap_tells_one_cluster_from_several)
{
    run("one = generate blobs n=400 k=1; a = sweep one k=1..4 criterion=gap references=8");
    run("three = generate blobs n=400 k=3; b = sweep three k=1..5 criterion=gap references=8");
    assert_int_equal(number_of("a.best_k"), 1);
    assert_int_equal(number_of("b.best_k"), 3);
    assert_true(number_of("b.gap_error") > 0 && kl_real_at(value_of("b.gap"), 2) > 1);
}

TEST(what_stands_out_is_noted)
{
    kl_value *points = new_array("x", KL_FLOAT64, 600, 2);
    for (int64_t i = 0; i < 600; i++) {
        set_element(points, 2 * i, (const double[]){0, 3000, 400000}[i % 3] + 100 * random_normal());
        set_element(points, 2 * i + 1, random_normal());
    }
    run("sweep x k=2..3 criterion=calinski_harabasz");
    assert_holds(complained(), "the best k, 3, is the largest tried");
    assert_holds(complained(), "silhouette picks k=2, calinski_harabasz picks k=3");
    assert_holds(complained(), "column scales differ");
}

TEST(agreement_has_its_textbook_values)
{
    VECTOR("a", 0, 0, 0, 1, 1, 1, (double)NAN);
    VECTOR("b", 0, 0, 1, 1, 2, 2, 5);
    run("r = agreement a b; same = agreement b b");
    assert_near(number_of("r.adjusted_rand"), 8.0 / 33, 1e-12);
    assert_near(number_of("r.normalized_mutual_information"), 4.0 / 3 * log(2) / log(6), 1e-12);
    assert_near(number_of("r.accuracy"), 0.5, 0);
    assert_near(number_of("r.count"), 6, 0);
    assert_near(number_of("same.adjusted_rand") + number_of("same.normalized_mutual_information"), 2, 1e-12);
    write_text("t.csv", "p,q\ncat,dog\ndog,dog\ndog,eel\ndog,dog\n");
    assert_json("load t.csv header=yes; agreement t.p t.q", "accuracy", "0.5");
    refused("agreement a t.p", "7", "4");
}

TEST(very_many_clusters_of_two_rows_are_scored)
{
    enum { CLUSTERS = 33000 }; /* rows times clusters is past 2^31 */
    if (!testing_gpu() || tested->context.settings.block_rows || tested->context.settings.gpu_memory ||
        getenv("KLOUPE_UNDER_SANITIZER"))
        skip();
    kl_value *points = new_array("x", KL_FLOAT32, 2 * CLUSTERS, 0),
             *labels = new_array("l", KL_INT32, 2 * CLUSTERS, 0);
    for (int64_t row = 0; row < 2 * CLUSTERS; row++) {
        int64_t cluster = row / 2;
        set_element(points, row, (double)(10 * cluster + row % 2));
        set_element(labels, row, (double)cluster);
    }
    run("r = silhouette x l metric=euclidean; q = silhouette x l");
    assert_near(number_of("r.silhouette"), 1 - (2 / 10.5 + (2 * CLUSTERS - 2) / 9.5) / (2 * CLUSTERS), 1e-6);
    assert_near(number_of("q.silhouette"), 1 - (2 / 110.5 + (2 * CLUSTERS - 2) / 90.5) / (2 * CLUSTERS),
                tested->context.gpu.has_slow_float64 ? 1e-6 : 1e-9);
}

int test_choosing_k(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(refinement_finds_the_true_k_and_makes_no_fit_worse),
        LISTED(inertia_falls_with_k_on_shapeless_data),
        LISTED(separated_and_overlapping_clusters_keep_the_promise),
        LISTED(every_metric_scores_each_row_at_awkward_sizes),
        LISTED(near_rows_far_away_duplicates_and_outliers_keep_the_promise),
        LISTED(wide_float32_rows_keep_the_promise_at_any_spread),
        LISTED(products_that_nearly_cancel_keep_the_promise),
        LISTED(one_pass_scores_every_k_of_a_sweep),
        LISTED(many_wide_rows_are_scored_as_for_one_k),
        LISTED(tight_clusters_beside_a_far_one_keep_their_distances),
        LISTED(a_sample_is_exact_for_its_rows_and_knows_its_error),
        LISTED(the_gap_tells_one_cluster_from_several),
        LISTED(what_stands_out_is_noted),
        LISTED(agreement_has_its_textbook_values),
        LISTED(very_many_clusters_of_two_rows_are_scored),
    };
    return cmocka_run_group_tests_name("choosing k", tests, NULL, NULL);
}
