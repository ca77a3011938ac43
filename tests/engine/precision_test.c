/* The error bounds, against the worst errors that are seen. Each test prints what it saw. */
#define KL_ISA base
#include "kernels/cpu/cluster/filter.h"
#include "tests/gpu/rounding.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

/* A bound that no input comes near would test nothing. */
static void assert_within_bound(const char *what, double share)
{
    print_message("%s: the worst error is %.2g of its bound\n", what, share);
    assert_true(share > 1e-3 && share <= 1);
}

TEST(the_cards_instructions_round_within_their_bounds)
{
    if (!testing_gpu()) skip();
#ifdef KL_HAS_CUDA
    const rounding_errors worst = measure_rounding();
    assert_within_bound("three products", worst.split_tile);
    assert_within_bound("one product", worst.rounded_tile);
    assert_within_bound("mma.sync", worst.single_mma);
    assert_within_bound("square root", worst.square_root);
#endif
}

/* The worst error of the CPU's filter for rows near their centroids, with columns so alike that errors add
 * up. */
static double worst_filter_error(int64_t columns)
{
    const double *origin = scratch(columns, sizeof *origin);
    double *centroids = scratch(TILE_N * columns, sizeof *centroids),
           *rows = scratch(TILE_M * columns, sizeof *rows), worst = 0;
    const double level = 32 * (1 + random_uniform()) / sqrt((double)columns);
    int32_t numbers[TILE_M];
    for (int r = 0; r < TILE_M; r++) {
        const double value = level * (1 + 0.05 * random_normal());
        numbers[r] = r;
        for (int64_t j = 0; j < columns; j++) rows[r * columns + j] = value;
        for (int64_t j = 0; r < TILE_N && j < columns; j++) centroids[r * columns + j] = value * 1.001;
    }
    const kl_set set = {TILE_N, 0, 0};
    const kl_assign_pass pass = {{&set, &set, 1, TILE_N}, 1, centroids, origin, .gain = 1};
    const packed_centroids all = VARIANT(pack_centroids)(&tested->context.cpu, 1, columns, &pass);
    tile packed = {.transposed = kl_cpu_scratch(&tested->context.cpu, 4 * columns * TILE_M)};
    floats scores[TILE_N][VECTORS];
    VARIANT(pack_rows)(&packed, (kl_block){rows, KL_FLOAT64, TILE_M, columns, 0}, numbers, TILE_M, &pass);
    VARIANT(estimate)(scores, &packed, &all, numbers);

    /* The row's own norm is common to all its estimates, so its error cannot change the argmin. */
    for (int c = 0; c < TILE_N; c++) {
        for (int r = 0; r < TILE_M; r++) {
            const double x = rows[r * columns], centroid = centroids[c * columns],
                         norm = packed.norms[r / FLOAT_LANES][r % FLOAT_LANES],
                         exact = (double)columns * centroid * (centroid - 2 * x) + norm;
            worst = fmax(worst, fabs(scores[c][r / FLOAT_LANES][r % FLOAT_LANES] - exact) /
                                    (error_of(all.bound, (float)exact, (float)norm) / 2.1));
        }
    }
    free(packed.transposed);
    free(all.coordinates);
    free(all.norms);
    return worst;
}

TEST(the_cpus_filter_errs_within_its_bound)
{
    double worst = 0;
    for (int trial = 0; trial < 200; trial++)
        worst = fmax(worst, worst_filter_error(1 + random_below(trial % 2 ? 40 : 2000)));
    assert_within_bound("the CPU's filter", worst);
}

enum { MAX_DISTINCT = 6, MAX_CLUSTERS = 4 };

/* Rows that are all copies of a few, so that the silhouette has a closed form and no rounding error averages
 * out. */
typedef struct {
    int distinct, k;
    double sizes[MAX_CLUSTERS], copies[MAX_CLUSTERS][MAX_DISTINCT];
    kl_value *points;
} repeated_rows;

/* Binds x and l. Row i is a copy of row i % distinct. The columns may repeat too. */
static repeated_rows new_repeated_rows(kl_dtype dtype, int64_t rows, int64_t columns)
{
    repeated_rows made = {2 + (int)random_below(MAX_DISTINCT - 1), 2 + (int)random_below(MAX_CLUSTERS - 1),
                          .points = new_array("x", dtype, rows, columns)};
    int32_t *labels = new_array("l", KL_INT32, rows, 0)->data;
    const int64_t period = random_below(2) ? 1 + random_below(3) : columns,
                  size = kl_dtype_size(dtype) * columns;
    const double mixing = random_uniform();
    for (int64_t at = 0; at < made.distinct * columns; at++)
        set_element(made.points, at,
                    at % columns < period ? 0.1 * (double)random_below(100)
                                          : kl_real_at(made.points, at - period));
    for (int64_t row = 0; row < rows; row++) {
        memmove((char *)made.points->data + row * size,
                (char *)made.points->data + row % made.distinct * size, (size_t)size);
        labels[row] = (int32_t)(row < 2 * made.k            ? row / 2
                                : random_uniform() < mixing ? random_below(made.k)
                                                            : row % made.distinct % made.k);
        made.sizes[labels[row]]++;
        made.copies[labels[row]][row % made.distinct]++;
    }
    return made;
}

static double silhouette_of_copy(const repeated_rows *of, int row, int label, bool cityblock)
{
    const int64_t columns = kl_columns(of->points);
    double sums[MAX_CLUSTERS] = {0}, b = (double)INFINITY;
    for (int other = 0; other < of->distinct; other++) {
        double sum = 0;
        for (int64_t j = 0; j < columns; j++) {
            const double difference =
                kl_real_at(of->points, row * columns + j) - kl_real_at(of->points, other * columns + j);
            sum += cityblock ? fabs(difference) : difference * difference;
        }
        for (int c = 0; c < of->k; c++) sums[c] += of->copies[c][other] * (cityblock ? sum : sqrt(sum));
    }
    for (int c = 0; c < of->k; c++) b = c == label ? b : fmin(b, sums[c] / of->sizes[c]);
    const double a = sums[label] / (of->sizes[label] - 1);
    return a + b > 0 ? (b - a) / fmax(a, b) : 0;
}

TEST(repeated_rows_keep_the_promise)
{
    static const int64_t widths[] = {1, 2, 11, 12, 32, 70, 300, 1024, 1500};
    const kl_settings *settings = &tested->context.settings;
    const bool is_thorough = testing_gpu() && !settings->block_rows && !settings->gpu_memory;
    for (int w = 0; w < KL_LENGTH(widths) && (widths[w] < 1000 || !settings->gpu_memory); w++) {
        double worst = 0, worst_row = 0;
        for (int trial = 0; trial < (is_thorough ? 60 : widths[w] < 3 ? 12 : 3); trial++) {
            const int64_t rows = is_thorough     ? 300 + random_below(1200)
                                 : widths[w] < 3 ? 700
                                                 : 1600 / (int64_t)sqrt((double)widths[w]);
            const repeated_rows made =
                new_repeated_rows(trial % 4 == 3 ? KL_FLOAT64 : KL_FLOAT32, rows, widths[w]);
            const bool cityblock = trial % 3 == 2;
            run("r = silhouette x l metric=%s", cityblock ? "cityblock" : "euclidean");
            const double *values = value_of("r.values")->data;
            const int32_t *labels = value_of("l")->data;
            double wanted[MAX_DISTINCT][MAX_CLUSTERS], mean = 0;
            for (int i = 0; i < made.distinct * made.k; i++)
                wanted[i / made.k][i % made.k] = silhouette_of_copy(&made, i / made.k, i % made.k, cityblock);
            for (int64_t row = 0; row < rows; row++) {
                mean += wanted[row % made.distinct][labels[row]] / (double)rows;
                worst_row = fmax(worst_row, fabs(values[row] - wanted[row % made.distinct][labels[row]]));
            }
            assert_true(fabs(number_of("r.silhouette")) <= 1);
            worst = fmax(worst, fabs(number_of("r.silhouette") - mean));
        }
        print_message("%ld columns: the worst error is %.2g, and %.2g in a row\n", widths[w], worst,
                      worst_row);
        assert_true(worst <= 1e-6 && worst_row <= 1e-5);
    }
}

/* A GPU's blocks finish in any order. */
TEST(pairwise_silhouettes_have_the_same_bits_on_every_run)
{
    if (!testing_gpu() || tested->context.settings.block_rows) skip();
    for (int i = 0; i < 4; i++) {
        kl_value *points = new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, 6000, i < 2 ? 3 : 20, 3, 1, 0);
        for (int64_t at = 0; at < kl_elements(points); at += 1999)
            set_element(points, at, pow(10, 12 * random_uniform() * (i % 2)));
        run("l = generate moves n=6000; r = silhouette x l metric=euclidean; q = silhouette x l "
            "metric=euclidean");
        assert_memory_equal(value_of("r.values")->data, value_of("q.values")->data, 6000 * sizeof(double));
    }
}

/* Pairs of floats cannot tell these rows apart, so a GPU must fall back on float64. */
TEST(tight_clusters_close_together_and_far_from_the_rest_keep_the_promise)
{
    for (int power = 3; power < 15; power += 2) {
        kl_value *points = new_blobs("x", KL_FLOAT64, 200, power % 4 == 1 ? 2 : 13, 2, 1, 0);
        int32_t *labels = new_array("l", KL_INT32, 200, 0)->data;
        for (int64_t at = 0; at < kl_elements(points); at++) {
            const int32_t label = labels[at / kl_columns(points)] = (int32_t)(at / kl_columns(points) % 4);
            set_element(points, at, kl_real_at(points, at) + label % 2 * pow(10, power) / 3);
        }
        run("r = silhouette x l metric=euclidean");
        assert_near(number_of("r.silhouette"),
                    reference_silhouette(points, labels, 4, (reference_scoring){"euclidean", 1, NULL, NULL}),
                    1e-6);
    }
}

/* So large a fit takes the one-product filter. Clusters that overlap keep it going, and distant ones make it
 * give up. */
TEST(large_fits_of_wide_rows_have_the_cpus_labels)
{
    if (!testing_gpu() || tested->context.settings.gpu_memory || tested->context.settings.block_rows) skip();
    for (int i = 0; i < 4; i++) {
        const int64_t rows = 70001, columns = i % 2 ? 130 : 200;
        run("x = generate blobs n=%ld d=%ld k=9 spread=%d seed=%d", rows, columns, i < 2 ? 30 : 1, i);
        const char *fit = i % 2 ? "kmeans x k=300" : "sweep x k=2..20:3";
        assert_holds(json_of(formatted("r = %s iterations=6 refine=no", fit).text) ? printed() : "",
                     "estimate");
        run("q = %s iterations=6 refine=no device=cpu", fit);
        assert_memory_equal(value_of("r.labels")->data, value_of("q.labels")->data, (size_t)rows * 4);
        assert_memory_equal(value_of("r.inertia")->data, value_of("q.inertia")->data,
                            (size_t)kl_bytes(value_of("q.inertia")));
    }
}

/* A card with slow float64 estimates each score, and must still give the canonical bits. */
TEST(cosines_have_the_cpus_bits)
{
    if (!testing_gpu()) skip();
    static const int64_t widths[] = {1, 17, 300};
    for (int i = 0; i < 2 * KL_LENGTH(widths); i++) {
        new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, 333, widths[i / 2], 5, i % 2 ? 1e30 : 1e-200, 0);
        run("r = similarity x; q = similarity x device=cpu");
        assert_memory_equal(value_of("r.score")->data, value_of("q.score")->data, 333 * 333 * sizeof(double));
    }
}

int test_precision(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(the_cards_instructions_round_within_their_bounds),
        LISTED(the_cpus_filter_errs_within_its_bound),
        LISTED(repeated_rows_keep_the_promise),
        LISTED(pairwise_silhouettes_have_the_same_bits_on_every_run),
        LISTED(tight_clusters_close_together_and_far_from_the_rest_keep_the_promise),
        LISTED(large_fits_of_wide_rows_have_the_cpus_labels),
        LISTED(cosines_have_the_cpus_bits),
    };
    return cmocka_run_group_tests_name("precision", tests, NULL, NULL);
}
