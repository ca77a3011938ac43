#include "engine/core/compare.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

/* A card with slow float64 takes the squared Euclidean silhouette in pairs of floats, and keeps only the
 * promise. */
static double silhouette_tolerance(double usual)
{
    return testing_gpu() && tested->context.gpu.has_slow_float64 ? 1e-6 : usual;
}

static const int32_t *labels_of(const char *text)
{
    return value_of(text)->data;
}

static void assert_labels(const char *text, const int32_t *wanted, int64_t rows)
{
    const int32_t *got = labels_of(text);
    for (int64_t row = 0; row < rows; row++)
        if (got[row] != wanted[row])
            fail_msg("row %ld of %ld has label %d, not %d", row, rows, got[row], wanted[row]);
}

/* Checks that fit r's labels and inertia are what its centroids make them. */
static void assert_assigned(const kl_value *points)
{
    int32_t *wanted = scratch(kl_rows(points), sizeof *wanted);
    double inertia = reference_assign(points, value_of("r.centroids")->data, (int)number_of("r.k"), wanted);
    assert_labels("r.labels", wanted, kl_rows(points));
    if (inertia == 0) assert_near(number_of("r.inertia"), 0, 0);
    else assert_near(number_of("r.inertia") / inertia, 1, 1e-9);
}

/* Checks each fit of a sweep of x against the reference. Returns how many empty clusters those refilled. */
static int assert_sweep_is_lloyd(const kl_value *points, const char *ks, int iterations)
{
    int refills = 0;
    run("s = sweep x k=%s init=first iterations=%d tolerance=0", ks, iterations);
    for (int64_t i = 0; i < kl_elements(value_of("s.k")); i++) {
        int k = (int)kl_integer_at(value_of("s.k"), i);
        reference_fit fit = reference_lloyd(points, k, iterations);
        refills += fit.refills;
        run("r = pick s k=%d", k);
        assert_assigned(points);
        assert_labels("r.labels", fit.labels, kl_rows(points));
        assert_int_equal(number_of("r.iterations"), fit.iterations);
        const int32_t *labels = labels_of("r.labels");
        assert_near(kl_real_at(value_of("s.silhouette"), i),
                    reference_silhouette(points, labels, k, (reference_scoring){.singleton = 1}),
                    silhouette_tolerance(1e-9));
        assert_near(kl_real_at(value_of("s.calinski_harabasz"), i),
                    reference_calinski_harabasz(points, labels, k), 1e-9);
        assert_near(kl_real_at(value_of("s.davies_bouldin"), i), reference_davies_bouldin(points, labels, k),
                    1e-9);
    }
    return refills;
}

/* One cloud keeps its centroids creeping, so that the bounds of either device skip most rows, and some
 * narrowly. */
TEST(long_fits_are_lloyd_while_rows_are_skipped)
{
    static const int64_t widths[] = {6, 32, 70};
    for (int i = 0; i < KL_LENGTH(widths); i++) {
        const kl_value *points = new_blobs("x", i % 2 ? KL_FLOAT64 : KL_FLOAT32, 3001, widths[i], 1, 1, 0);
        run("s = sweep x k=1..5,19 init=first iterations=60 tolerance=0 check=no");
        for (int place = 0; place < 6; place++) {
            const int k = (int)kl_integer_at(value_of("s.k"), place);
            const reference_fit fit = reference_lloyd(points, k, 60);
            run("r = pick s k=%d", k);
            assert_labels("r.labels", fit.labels, kl_rows(points));
            assert_int_equal(number_of("r.iterations"), fit.iterations);
        }
        assert_true(number_of("r.iterations") > 15);
    }
}

TEST(a_sweep_is_lloyd_at_awkward_sizes)
{
    static const struct {
        int64_t rows, columns;
        const char *ks;
    } sizes[] = {{3, 1, "1..2"},       {33, 2, "1..9"},      {1001, 1, "2,7"},      {1500, 3, "2,8,9,33"},
                 {777, 16, "3,17"},    {900, 17, "5,24,25"}, {1025, 32, "2,16,32"}, {500, 33, "4,40"},
                 {803, 50, "2,11,65"}, {300, 64, "6"},       {257, 65, "2,3,19"},   {700, 4, "3,40"},
                 {200, 130, "2..6"},   {90, 1500, "2..9"},   {130, 784, "2,10,35"}, {150, 300, "7,70"},
                 {90, 9, "1..36"}};
    for (int i = 0; i < KL_LENGTH(sizes); i++)
        for (kl_dtype dtype = KL_FLOAT32; dtype <= KL_FLOAT64; dtype++)
            assert_sweep_is_lloyd(new_blobs("x", dtype, sizes[i].rows, sizes[i].columns, 5, 1, 0),
                                  sizes[i].ks, 8);
}

TEST(integers_of_every_type_are_clustered)
{
    for (kl_dtype dtype = KL_INT8; dtype <= KL_UINT64; dtype++)
        assert_sweep_is_lloyd(new_blobs("x", dtype, 900, 5, 4, 3, kl_is_signed(dtype) ? 0 : 120), "3,6", 5);
}

TEST(labels_past_a_byte_are_kept)
{
    const kl_value *points = new_blobs("x", KL_FLOAT32, 1500, 3, 50, 1, 0);
    assert_sweep_is_lloyd(points, "2,255", 2);
    assert_sweep_is_lloyd(points, "2,256,1100", 2);
    assert_sweep_is_lloyd(new_blobs("x", KL_FLOAT32, 600, 6, 50, 1, 0), "3,300", 2);
}

/* On a CPU, a row whose centroid has not moved is compared only with those that have. Whole numbers make ties
 * among them. */
TEST(a_large_k_that_settles_is_still_lloyd)
{
    for (int i = 0; i < 2; i++) {
        kl_value *points = new_blobs("x", KL_FLOAT32, i ? 700 : 1500, i ? 33 : 2, 20, 4, 0);
        for (int64_t at = 0; at < kl_elements(points); at++)
            set_element(points, at, round(kl_real_at(points, at)));
        assert_sweep_is_lloyd(points, i ? "130" : "3,150", 15);
    }
}

/* On a CPU, a lone fit with a large k goes by margins, and a fit in a sweep does not. The rows lie along a
 * helix, so that centroids slide far and most of them are out of a group's reach. */
TEST(margins_change_no_label)
{
    enum { PLAIN, TIED, OUTLYING, INCOMPLETE, KINDS, ROWS = 4200, COLUMNS = 32 };
    for (int kind = PLAIN; kind < KINDS; kind++) {
        kl_value *points = new_array("x", kind % 2 ? KL_FLOAT32 : KL_FLOAT64, ROWS, COLUMNS);
        for (int64_t row = 0; row < ROWS; row++) {
            const double along = (double)random_below(row < 200 ? 300 : 3000) / 300;
            for (int j = 0; j < COLUMNS; j++) {
                const double value = 9 * sin(along * (1 + j % 3) + j) + along + 0.1 * random_normal();
                set_element(points, row * COLUMNS + j, kind == TIED ? round(value) : value);
            }
        }
        if (kind >= OUTLYING) set_element(points, 999 * COLUMNS, kind == OUTLYING ? 1e30 : NAN);
        const char *options = "init=first iterations=12 tolerance=0 missing=skip";
        run("s = sweep x k=2,256 check=no %s; r = pick s k=256; lone = kmeans x k=256 %s", options, options);
        assert_int_equal(number_of("lone.iterations"), 12);
        assert_labels("lone.labels", labels_of("r.labels"), ROWS);
    }
}

TEST(ties_go_to_the_lowest_label)
{
    for (int64_t columns = 1; columns <= 81; columns *= 3) {
        kl_value *points = new_array("x", KL_FLOAT32, 2000, columns),
                 *centroids = new_array("c", KL_FLOAT64, 40, columns);
        for (int64_t i = 0; i < kl_elements(points); i++)
            set_element(points, i, (double)random_below(columns == 1 ? 99 : 5));
        for (int64_t i = 0; i < kl_elements(centroids); i++)
            set_element(centroids, i, 2 * (double)random_below(columns == 1 ? 50 : 3));
        run("r = kmeans x k=40 init=c iterations=0");
        assert_assigned(points);
    }
}

/* Rows sit beside the planes halfway between twin centroids, at distances that span the screen's margin. */
TEST(near_ties_are_decided_as_float64_decides_them)
{
    static const struct {
        int64_t columns, twins;
    } sizes[] = {{2, 6}, {16, 8}, {16, 45}, {32, 6}, {50, 6}, {51, 20}, {200, 6}};
    for (int i = 0; i < 2 * KL_LENGTH(sizes); i++) {
        int64_t columns = sizes[i / 2].columns, twins = sizes[i / 2].twins, half = twins * columns,
                rows = 6000;
        kl_value *points = new_array("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, rows, columns),
                 *centroids = new_array("c", KL_FLOAT64, 2 * twins, columns);
        for (int64_t j = 0; j < 2 * half; j++)
            set_element(centroids, j,
                        j < half ? 20 * random_normal() : kl_real_at(centroids, j - half) + random_normal());
        for (int64_t row = 0; row < rows; row++) {
            int64_t twin = random_below(twins) * columns;
            double lean = 0.5 + random_normal() * pow(10, -1 - (row < rows / 2 ? 11 * random_uniform()
                                                                : row % 16     ? 0
                                                                               : 5));
            for (int64_t j = 0; j < columns; j++)
                set_element(points, row * columns + j,
                            lean * kl_real_at(centroids, twin + j) +
                                (1 - lean) * kl_real_at(centroids, half + twin + j));
        }
        run("r = kmeans x k=%ld init=c iterations=0", 2 * twins);
        assert_assigned(points);
    }
}

/* On a CPU, a tile of rows skips the centroids that are far from its pivot. On a GPU, few changes are sorted
 * at once. */
TEST(long_runs_of_clustered_rows_are_assigned_as_short_ones)
{
    static const double strays[] = {0, 40, 3e3, 1e30, (double)NAN};
    for (int i = 0; i < KL_LENGTH(strays); i++) {
        kl_value *points =
            new_blobs("x", i % 2 ? KL_FLOAT64 : KL_FLOAT32, testing_gpu() ? 70001 : 2500, 8 + i, 4, 0.2, 1e3);
        for (int64_t at = i; at < kl_elements(points); at += 2999)
            set_element(points, at, kl_real_at(points, at) + strays[i]);
        run("s = sweep x k=3..10 init=first iterations=4 missing=skip");
        for (int k = 3; k <= 10; k++) {
            run("r = pick s k=%d", k);
            assert_assigned(points);
        }
    }
}

TEST(a_wild_outlier_spoils_no_other_cluster)
{
    static const double outliers[] = {1e4, 1e9, 9.97e36, -1e100};
    for (int i = 0; i < KL_LENGTH(outliers); i++) {
        kl_value *points = new_blobs("x", fabs(outliers[i]) < 1e38 && i % 2 == 0 ? KL_FLOAT32 : KL_FLOAT64,
                                     3000, 4, 3, 1e-3, 0);
        set_element(points, 5, outliers[i]);
        assert_sweep_is_lloyd(points, "4,5", 6);
    }
    set_element(new_blobs("x", KL_FLOAT64, 100, 2, 3, 1, 0), 0, 1.7e308);
    refused("kmeans x k=3", "1.7e+308", "NaN");
}

TEST(tight_clusters_far_apart_keep_their_inertia)
{
    VECTOR("x", 1e12 - 0.25, 1e12 + 0.25, -1e12 - 0.125, -1e12 + 0.125);
    run("r = kmeans x k=2");
    assert_near(number_of("r.inertia"), 2 * 0.0625 + 2 * 0.015625, 0);
    VECTOR("x", 0.1, 0.1, 0.1, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7, 0.7);
    run("r = kmeans x k=2");
    assert_near(number_of("r.inertia"), 0, 0);
}

/* Binds l, and gives its labels. */
static int32_t *new_labels(int64_t rows, int k)
{
    int32_t *labels = new_array("l", KL_INT32, rows, 0)->data;
    for (int64_t row = 0; row < rows; row++) labels[row] = (int32_t)(row < k ? row : random_below(k));
    return labels;
}

static void assert_rows_scored(const kl_value *points, const int32_t *labels, int k, double singleton,
                               const char *options)
{
    int64_t rows = kl_rows(points);
    reference_scoring wanted = {NULL, singleton, scratch(rows, sizeof(double)),
                                scratch(rows, sizeof(int32_t))};
    run("r = silhouette x l singleton=%g %s", singleton, options);
    assert_near(number_of("r.silhouette"), reference_silhouette(points, labels, k, wanted),
                silhouette_tolerance(1e-9));
    const double *values = value_of("r.values")->data;
    for (int64_t row = 0; row < rows; row++)
        assert_near(values[row], wanted.values[row], silhouette_tolerance(1e-9));
    assert_labels("r.neighbor", wanted.neighbors, rows);
}

TEST(each_row_has_its_silhouette_and_neighbor)
{
    static const int64_t sizes[][3] = {{2, 1, 2},    {65, 2, 60},   {1000, 3, 7}, {801, 32, 12},
                                       {400, 33, 3}, {900, 2, 700}, {100, 784, 9}};
    for (int i = 0; i < KL_LENGTH(sizes); i++) {
        const kl_value *points =
            new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, sizes[i][0], sizes[i][1], 4, 1, 0);
        assert_rows_scored(points, new_labels(sizes[i][0], (int)sizes[i][2]), (int)sizes[i][2], i % 2, "");
    }
}

TEST(of_two_clusters_as_near_the_first_is_the_neighbor)
{
    kl_value *points = new_array("x", KL_FLOAT32, 27, 2);
    int32_t *labels = new_labels(27, 9);
    for (int64_t row = 0; row < 27; row++) {
        labels[row] = (int32_t)(row / 3);
        for (int j = 0; j < 2; j++)
            set_element(points, 2 * row + j, (1 + 2 * j) * (double)(10 * labels[row] + row % 3));
    }
    run("r = silhouette x l");
    for (int c = 1; c < 8; c++) assert_int_equal(labels_of("r.neighbor")[3 * c + 1], c - 1);
}

/* Dot products about any one centre would cancel. */
TEST(tight_groups_far_apart_keep_their_silhouettes)
{
    for (int power = 1; power < 13; power++) {
        kl_value *points = new_blobs("x", KL_FLOAT64, 200, 11, 3, 1, 0);
        int32_t *labels = new_labels(200, 6);
        for (int64_t i = 0; i < kl_elements(points); i++)
            set_element(points, i, kl_real_at(points, i) + labels[i / 11] % 2 * pow(10, power));
        assert_rows_scored(points, labels, 6, 1, "");
    }
}

TEST(row_order_translation_scale_and_relabelling_change_no_score)
{
    for (int trial = 0; trial < 12; trial++) {
        int64_t rows = 50 + random_below(1500), columns = 1 + random_below(40);
        int k = 2 + (int)random_below(9);
        kl_value *points = new_blobs("x", KL_FLOAT64, rows, columns, k, 100, 0);
        for (int64_t i = 0; i < rows * columns; i++)
            set_element(points, i, round(kl_real_at(points, i))); /* so that moving them is exact */
        const int32_t *labels = new_labels(rows, k);
        run("r = silhouette x l");

        kl_value *moved = new_array("y", KL_FLOAT64, rows, columns),
                 *renamed = new_array("m", KL_INT64, rows, 0);
        double offset = (const double[]){0, 1.7e9, -4e15}[trial % 3],
               scale = (const double[]){1, 0x1p700, 0x1p-900, 0x1p-20}[trial % 4];
        for (int64_t row = 0, turn = random_below(rows); row < rows; row++) {
            int64_t from = (rows - row + turn) % rows;
            for (int64_t j = 0; j < columns; j++)
                set_element(moved, row * columns + j,
                            (kl_real_at(points, from * columns + j) + offset) * scale);
            ((int64_t *)renamed->data)[row] = (int64_t)kl_mix((uint64_t)labels[from] + 1);
        }
        run("t = silhouette y m");
        assert_near(number_of("t.silhouette"), number_of("r.silhouette"), silhouette_tolerance(1e-12));
    }
}

TEST(extreme_scales_give_the_same_fit)
{
    const kl_value *points = new_blobs("x", KL_FLOAT64, 1200, 3, 4, 1, 0);
    run("s = sweep x k=2..6");
    for (int power = -1000; power <= 1000; power += 500) {
        kl_value *scaled = new_array("y", KL_FLOAT64, 1200, 3);
        for (int64_t i = 0; i < kl_elements(points); i++)
            set_element(scaled, i, ldexp(kl_real_at(points, i), power));
        run("t = sweep y k=2..6");
        assert_labels("t.labels", labels_of("s.labels"), 1200);
        for (int i = 0; i < 5; i++)
            assert_near(kl_real_at(value_of("t.silhouette"), i), kl_real_at(value_of("s.silhouette"), i),
                        silhouette_tolerance(1e-9));
    }
}

TEST(labels_are_the_same_on_any_device_threads_and_blocks)
{
    static const int64_t sizes[][2] = {{20000, 2}, {9000, 32}, {3000, 50}, {800, 300}};
    for (int i = 0; i < KL_LENGTH(sizes); i++) {
        new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, sizes[i][0] / (testing_gpu() ? 1 : 4), sizes[i][1], 5,
                  1, 1000);
        run("s = sweep x k=2..12:2 seed=%d replicates=2 iterations=25 threads=3", i);
        int64_t block_rows = tested->context.settings.block_rows;
        tested->context.settings.block_rows = 0;
        run("t = sweep x k=2..12:2 seed=%d replicates=2 iterations=25 threads=1 device=cpu", i);
        tested->context.settings.block_rows = block_rows;
        assert_true(kl_values_agree(value_of("s"), value_of("t")));
        assert_memory_equal(value_of("s.inertia")->data, value_of("t.inertia")->data, 6 * sizeof(double));
    }
}

TEST(a_sweep_fits_each_k_as_kmeans_does)
{
    new_blobs("x", KL_FLOAT32, 3000, 4, 6, 1, 0);
    run("s = sweep x k=3..9 seed=5 refine=no; p = pick s k=7; r = kmeans x k=7 seed=5 refine=no; other = "
        "kmeans x k=7 seed=6 refine=no");
    assert_true(kl_values_agree(value_of("p"), value_of("r")));
    assert_false(kl_values_agree(value_of("other.labels"), value_of("r.labels")));
    refused("pick s k=12", "k=12", "3, 4, 5");
}

/* From any first seed among 0, 1 and 4, the chance of each second one is known. */
TEST(seeds_are_drawn_in_proportion_to_squared_distance)
{
    enum { TRIALS = 900 };
    static const double wanted[5] = {(1.0 / 10 + 16.0 / 25) / 3, (1.0 / 17 + 9.0 / 25) / 3, 0, 0,
                                     (16.0 / 17 + 9.0 / 10) / 3};
    double shares[5] = {0};
    VECTOR("x", 0, 1, 4);
    for (int seed = 0; seed < TRIALS; seed++) {
        run("r = kmeans x k=2 iterations=0 seed=%d", seed);
        shares[kl_integer_at(value_of("r.centroids"), 1)] += 1.0 / TRIALS;
    }
    for (int i = 0; i < 5; i++) assert_near(shares[i], wanted[i], 0.05);
}

TEST(replicates_keep_the_least_inertia)
{
    const kl_value *points = new_blobs("x", KL_FLOAT32, 2000, 2, 20, 1, 0);
    run("one = kmeans x k=20 refine=no; r = kmeans x k=20 replicates=12 refine=no");
    assert_assigned(points);
    assert_true(number_of("r.inertia") < number_of("one.inertia"));
}

TEST(the_tolerance_is_relative_to_the_mean_variance)
{
    VECTOR(
        "x", 0, 2, 4,
        10); /* variance 14; the first iteration shifts a centroid by 10/3, which squared is 0.794 of that */
    run("r = kmeans x k=2 init=first tolerance=0.8");
    assert_int_equal(number_of("r.iterations"), 1);
    assert_true(number_of("r.converged"));
    run("r = kmeans x k=2 init=first tolerance=0.79");
    assert_true(number_of("r.iterations") > 1);
    run("r = kmeans x k=2 init=first iterations=1 tolerance=0");
    assert_false(number_of("r.converged"));
}

TEST(an_empty_cluster_starts_again_from_the_farthest_row)
{
    const kl_value *points = VECTOR("x", 5, 5, 5, 5, 0, 1, 20, 21, 100);
    run("r = kmeans x k=4 init=first");
    assert_assigned(points);
    assert_json("show r.centroids", "values", "[[3.5],[100],[21],[20]]");
}

/* The first rows are copies of three rows, so all but three clusters are empty after the first assignment. */
TEST(emptied_clusters_are_refilled_as_the_reference_refills_them)
{
    static const int64_t widths[] = {2, 17, 50};
    for (int i = 0; i < 2 * KL_LENGTH(widths); i++) {
        int64_t columns = widths[i / 2];
        kl_value *points = new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, 800, columns, 5, 1, 0);
        for (int64_t at = 3 * columns; at < 20 * columns; at++)
            set_element(points, at, kl_real_at(points, at % (3 * columns)));
        assert_true(assert_sweep_is_lloyd(points, "4,20", 6) >= 1 + 17);
    }
}

/* Rows 3 and 4 are equally far, and go to clusters 1 and 2 in that order. */
TEST(of_two_rows_as_far_the_first_refills_first)
{
    assert_int_equal(assert_sweep_is_lloyd(VECTOR("x", 0, 0, 0, 9, -9, 1), "3", 5), 2);
    assert_json("show r.centroids", "values", "[[0.25],[9],[-9]]");
}

TEST(missing_rows_are_refused_or_keep_their_place)
{
    kl_value *points = new_blobs("x", KL_FLOAT32, 1500, 40, 3, 1, 0);
    int32_t *labels = new_labels(1500, 4), *kept = scratch(1500, sizeof *kept);
    for (int64_t row = 0; row < 1500; row++) {
        kept[row] = row % 7 == 1 || labels[row] == 3 ? -1 : labels[row];
        if (row % 7 == 1) set_element(points, row * 40 + row % 40, (double)NAN);
    }
    refused("sweep x", "row 1 ", "missing=skip");
    run("r = kmeans x k=5 missing=skip");
    assert_assigned(points);
    assert_rows_scored(points, kept, 3, 1, "missing=skip ignore=3");
}

TEST(what_cannot_be_clustered_is_refused)
{
    VECTOR("x", 3, 3, 8, 8, 0.0, -0.0);
    refused("kmeans x k=4", "only 3 of the 6 rows are distinct");
    refused("sweep x k=7..9", "k=7");
    refused("kmeans x", "k=");
    run("s = sweep x max_k=1000");
    assert_int_equal(kl_elements(value_of("s.k")), 3);
    assert_holds(complained(), "distinct");

    VECTOR("y", 1, 2, (double)INFINITY);
    refused("kmeans y k=2 missing=skip", "row 2", "infinity");
    refused("kmeans x k=3 init=y", "row 2 of init=");
    refused("silhouette x y", "6 rows", "3 labels");
    VECTOR("l", 0, 1, 0.5, 0, 0, 0);
    refused("silhouette x l", "row 2", "0.5");
    new_array("e", KL_FLOAT32, 0, 3);
    refused("kmeans e k=1", "nothing to cluster");
}

TEST(degenerate_labellings_have_their_defined_scores)
{
    VECTOR("x", 5, 5, 5, 5);
    VECTOR("l", -1, -1, 1, 1);
    run("r = silhouette x l");
    assert_near(number_of("r.silhouette"), 0, 0);
    assert_holds(complained(), "ignore=-1");
    run("r = silhouette x l ignore=-1");
    assert_near(number_of("r.silhouette"), (double)NAN, 0);
    assert_near(kl_real_at(value_of("r.values"), 3), (double)NAN, 0);
}

int test_clustering(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(long_fits_are_lloyd_while_rows_are_skipped),
        LISTED(a_sweep_is_lloyd_at_awkward_sizes),
        LISTED(integers_of_every_type_are_clustered),
        LISTED(labels_past_a_byte_are_kept),
        LISTED(a_large_k_that_settles_is_still_lloyd),
        LISTED(margins_change_no_label),
        LISTED(ties_go_to_the_lowest_label),
        LISTED(near_ties_are_decided_as_float64_decides_them),
        LISTED(long_runs_of_clustered_rows_are_assigned_as_short_ones),
        LISTED(a_wild_outlier_spoils_no_other_cluster),
        LISTED(tight_clusters_far_apart_keep_their_inertia),
        LISTED(each_row_has_its_silhouette_and_neighbor),
        LISTED(row_order_translation_scale_and_relabelling_change_no_score),
        LISTED(of_two_clusters_as_near_the_first_is_the_neighbor),
        LISTED(tight_groups_far_apart_keep_their_silhouettes),
        LISTED(extreme_scales_give_the_same_fit),
        LISTED(labels_are_the_same_on_any_device_threads_and_blocks),
        LISTED(a_sweep_fits_each_k_as_kmeans_does),
        LISTED(seeds_are_drawn_in_proportion_to_squared_distance),
        LISTED(replicates_keep_the_least_inertia),
        LISTED(the_tolerance_is_relative_to_the_mean_variance),
        LISTED(an_empty_cluster_starts_again_from_the_farthest_row),
        LISTED(emptied_clusters_are_refilled_as_the_reference_refills_them),
        LISTED(of_two_rows_as_far_the_first_refills_first),
        LISTED(missing_rows_are_refused_or_keep_their_place),
        LISTED(what_cannot_be_clustered_is_refused),
        LISTED(degenerate_labellings_have_their_defined_scores),
    };
    return cmocka_run_group_tests_name("clustering", tests, NULL, NULL);
}
