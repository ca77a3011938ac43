/* Groups of any shape: hdbscan, hierarchy, the sweep's verdict, stability and cluster. */
#include "tests/support/reference.h"
#include "tests/support/support.h"

/* Binds x to two rings, one within the other, padded with columns of noise, and `truth` to each row's ring.
 */
static void new_rings(int64_t rows, int64_t columns)
{
    kl_value *points = new_array("x", KL_FLOAT64, rows, columns),
             *truth = new_array("truth", KL_INT32, rows, 0);
    for (int64_t row = 0; row < rows; row++) {
        const double angle = 2 * M_PI * (double)row / (double)rows, radius = row % 2 ? 1 : 3;
        for (int64_t j = 0; j < columns; j++)
            set_element(points, row * columns + j,
                        0.05 * random_normal() + (j > 1 ? 0 : radius * (j ? sin(angle) : cos(angle))));
        set_element(truth, row, (double)(row % 2));
    }
}

/* Binds x to Gaussians of deviation 1, whose centres are `apart` from each other, or along a line. */
static void new_gaussians(int64_t rows, int64_t columns, int count, double apart, bool is_line)
{
    kl_value *points = new_array("x", KL_FLOAT32, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        const int64_t centre = i / columns % count, j = i % columns;
        set_element(points, i,
                    random_normal() + (is_line       ? (j ? 0 : apart * (double)centre)
                                       : j == centre ? apart / sqrt(2)
                                                     : 0));
    }
}

static void assert_same_labels(const char *a, const char *b)
{
    run("alike = agreement %s %s", a, b);
    assert_near(number_of("alike.accuracy"), 1, 0);
}

TEST(hdbscan_numbers_clusters_by_their_first_rows_and_leaves_noise)
{
    VECTOR("x", 100, 20, 0, 21, 1, 22.5, 2.5, 24.5, 4.5, -40);
    assert_json("h = hdbscan x min_size=3 min_samples=1", "size", "[4,4]");
    assert_json("show h.labels", "values", "[-1,0,1,0,1,0,1,0,1,-1]");
    assert_json("show h.probability", "values", "[0,1,1,1,1,1,1,0.75,0.75,0]");
    assert_near(number_of("h.noise"), 2, 0);
    assert_json("h = hdbscan x min_size=3 min_samples=1 noise=nearest", "noise", "0");
    assert_json("show h.labels", "values", "[0,0,1,0,1,0,1,0,1,1]");
    run("h = hdbscan x noise=nearest");
    assert_holds(complained(), "all are noise");
    assert_near(number_of("h.noise"), 10, 0);
    refused("hdbscan x min_samples=11", "only 10 rows");
}

TEST(rings_are_found_in_few_columns_and_in_many)
{
    for (int columns = 2; columns < 30; columns += 18) {
        new_rings(500, columns);
        run("h = hdbscan x noise=nearest; g = hierarchy x k=2; s = hierarchy x k=2 linkage=single; c = "
            "cluster x");
        assert_holds(complained(), "This gives the same: hdbscan x min_size=15 noise=nearest");
        for (const char *name = "hgsc"; *name; name++)
            assert_same_labels(formatted("%c.labels", *name).text, "truth");
    }
}

TEST(hdbscan_by_cosine_goes_by_direction)
{
    kl_value *points = new_array("x", KL_FLOAT32, 200, 3), *truth = new_array("truth", KL_INT32, 200, 0);
    for (int64_t i = 0; i < 600; i++) {
        set_element(points, i,
                    (0.05 * random_normal() + (i % 3 == i / 3 % 2)) * pow(1.1, floor((double)i / 3)));
        set_element(truth, i / 3, (double)(i / 3 % 2));
    }
    run("h = hdbscan x metric=cosine noise=nearest; y = multiply x 7; a = assign y model=h");
    assert_same_labels("h.labels", "truth");
    assert_same_labels("a.labels", "truth");
}

TEST(genie_takes_in_the_outlier_that_single_linkage_leaves_alone)
{
    VECTOR("x", 0, 1, 2, 3, 10, 11, 12, 13, 40);
    assert_json("hierarchy x k=2 linkage=single", "size", "[8,1]");
    assert_json("hierarchy x k=2", "size", "[4,5]");
    assert_json("hierarchy x k=2 gini=0.5", "size", "[8,1]");
    assert_json("hierarchy x k=9", "k", "9");
    assert_json("hierarchy x k=1", "size", "[9]");
    refused("hierarchy x k=10", "only 9");
    refused("hierarchy x", "needs k=");
    refused("hierarchy x k=2 gini=2", "1 at most");
}

TEST(a_fit_with_no_centroids_assigns_by_its_nearest_row_even_when_restored)
{
    write_text("t.csv", "a,b\n0,0\n1,0\n2,0\n20,100\n21,100\n22,100\n-90,900\n");
    write_text("new.csv", "b,a\n100,19\n,1\n800,-80\n0,2\n");
    run("load t.csv; z = scale t; h = hdbscan z min_size=3 min_samples=2; save all w.h5; drop all; restore "
        "w.h5");
    assert_json("load new.csv; a = assign new model=h", "size", "[1,1]");
    assert_json("show a.labels", "values", "[1,-1,-1,0]");
    assert_near(kl_real_at(value_of("a.distance"), 3), 0, 1e-12);
    assert_true(isnan(kl_real_at(value_of("a.distance"), 1)));
}

static void assert_groups(int groups)
{
    assert_json("s = sweep x", "groups", formatted("%d", groups).text);
    assert_json("cluster x", "k", formatted("%d", groups).text);
}

TEST(one_cloud_is_one_group_however_it_is_shaped_or_rounded)
{
    static const char *const forms[] = {"g",        "exp(g)",          "g + rowsum(g)",
                                        "round(g)", "(g > 0.5) * 3.7", "g * g * g"};
    for (int i = 0; i < KL_LENGTH(forms); i++) {
        new_gaussians(400, 1 + i * i % 7, 1, 0, false);
        run("g = calc x; x = calc \"%s\"", forms[i]);
        assert_groups(1);
    }
    run("sweep x");
    assert_holds(printed(), "try cluster.\n");
    assert_holds(complained(), "try cluster");
}

TEST(gaussians_six_deviations_apart_are_separate_groups)
{
    for (int columns = 3; columns < 40; columns *= 3) {
        new_gaussians(300, columns, 3, 6, false);
        assert_groups(3);
    }
    run("s = sweep x; c = cluster x; r = kmeans x k=3");
    assert_holds(printed(), "The 3 clusters are separate groups");
    assert_same_labels("c.labels", "r.labels");
    assert_null(json_object_get(json_of("sweep x check=no"), "groups"));
    assert_json("sweep x k=7", "groups", "3");
    assert_json("sweep x k=1", "groups", "1");
}

/* The silhouette prefers to cut the middle one in two. */
TEST(the_verdict_names_a_runner_up_whose_clusters_are_separate)
{
    new_gaussians(300, 25, 3, 6, true);
    run("s = sweep x k=2..4");
    assert_near(number_of("s.best_k"), 2, 0);
    assert_holds(complained(), "But k=3 shows 3 separate groups");
    assert_json("cluster x", "k", "3");
}

TEST(a_few_rows_are_not_judged)
{
    VECTOR("x", 0, 1, 2, 10, 11, 12);
    run("sweep x k=2..3; c = cluster x");
    assert_holds(printed(), "too few sampled rows to judge");
    assert_holds(complained(), "too few to show groups");
    VECTOR("x", 7);
    assert_json("cluster x", "size", "[1]");
    new_array("x", KL_FLOAT32, 80, 3);
    assert_json("cluster x", "size", "[80]");
}

TEST(copies_of_rows_make_no_groups)
{
    kl_value *points = new_array("x", KL_FLOAT64, 1000, 2);
    for (int64_t i = 0; i < 2000; i++)
        set_element(points, i, i < 400 ? random_normal() : kl_real_at(points, i - 400));
    assert_groups(1);
}

TEST(a_stray_value_or_a_filled_mean_makes_no_gaps_between_steps)
{
    for (int levels = 2; levels <= 5; levels += 3) {
        for (int every = 25; every <= 2500; every *= 100) {
            kl_value *points = new_array("x", KL_FLOAT64, 1000, 2);
            for (int64_t i = 0; i < 2000; i++)
                set_element(points, i, i % every ? (double)random_below(levels) : 0.48 * (levels - 1));
            assert_groups(1);
        }
    }
}

TEST(the_verdict_says_that_a_flags_step_is_no_gap)
{
    new_gaussians(300, 2, 2, 30, true);
    run("t = select x columns=1; u = select x columns=0; u = calc \"(u > 15) * 30\"; t = table t u; sweep t "
        "k=2");
    assert_holds(printed(), "few values");
}

/* For some of these seeds, one fit of k = 2 cuts the large cloud instead. */
TEST(a_small_far_group_is_kept_by_the_last_fit)
{
    for (int round = 0; round < 3; round++) {
        kl_value *points = new_array("x", KL_FLOAT32, 3000, 2);
        for (int64_t i = 0; i < 6000; i++) set_element(points, i, random_normal() + (i >= 5980 ? 16 : 0));
        run("c = cluster x");
        const int64_t first = kl_integer_at(value_of("c.size"), 0);
        assert_int_equal(KL_MIN(first, 3000 - first), 10);
    }
}

TEST(a_fit_of_sparse_terms_assigns_documents)
{
    write_text("d.txt", "a b\na c\nd e\nd f\ng\nh\ni\nj\nk\nl\nm\nn\no\np\n");
    assert_json("d = load d.txt format=documents; t = terms d", "storage", "'sparse'");
    run("h = hierarchy t k=3; a = assign d model=h");
    assert_same_labels("a.labels", "h.labels");
}

TEST(only_the_true_k_is_stable)
{
    new_gaussians(600, 4, 3, 12, false);
    run("s = stability x k=1,3,8 runs=4");
    const double *means = value_of("s.stability")->data, *errors = value_of("s.stability_error")->data;
    assert_true(means[0] == 1 && means[1] == 1 && errors[1] == 0);
    assert_true(means[2] > 0.3 && means[2] < 0.9 && errors[2] > 0);
    VECTOR("x", 1, 2, 3, 4, 5);
    refused("stability x k=5", "in a sample of 80%", "k=5");
}

int test_groups(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(hdbscan_numbers_clusters_by_their_first_rows_and_leaves_noise),
        LISTED(rings_are_found_in_few_columns_and_in_many),
        LISTED(hdbscan_by_cosine_goes_by_direction),
        LISTED(genie_takes_in_the_outlier_that_single_linkage_leaves_alone),
        LISTED(a_fit_with_no_centroids_assigns_by_its_nearest_row_even_when_restored),
        LISTED(one_cloud_is_one_group_however_it_is_shaped_or_rounded),
        LISTED(gaussians_six_deviations_apart_are_separate_groups),
        LISTED(the_verdict_names_a_runner_up_whose_clusters_are_separate),
        LISTED(a_few_rows_are_not_judged),
        LISTED(copies_of_rows_make_no_groups),
        LISTED(a_stray_value_or_a_filled_mean_makes_no_gaps_between_steps),
        LISTED(the_verdict_says_that_a_flags_step_is_no_gap),
        LISTED(a_small_far_group_is_kept_by_the_last_fit),
        LISTED(a_fit_of_sparse_terms_assigns_documents),
        LISTED(only_the_true_k_is_stable),
    };
    return cmocka_run_group_tests_name("groups of any shape", tests, NULL, NULL);
}
