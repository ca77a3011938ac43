/* Where fits start, and what refinement reports. */
#include "engine/core/compare.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

/* k-means++ the plain way, with one pass over the rows for each seed. */
static void assert_seeds_are_plain(const kl_value *points, int k, uint64_t seed)
{
    const int64_t rows = kl_rows(points), columns = kl_columns(points);
    const uint64_t stream = kl_stream(kl_stream(seed, 100), 0);
    run("r = kmeans x k=%d iterations=0 seed=%lu", k, seed);
    const double *seeds = value_of("r.centroids")->data;
    double *distances = scratch(rows, sizeof *distances);
    int64_t drawn = (int64_t)kl_below(kl_random(stream, 0), (uint64_t)rows);
    for (int c = 0; c < k; c++, seeds += columns) {
        for (int64_t j = 0; j < columns; j++)
            if (seeds[j] != kl_real_at(points, drawn * columns + j))
                fail_msg("seed %d of %d is not row %ld", c, k, drawn);
        double best = 0;
        for (int64_t row = 0; row < rows; row++) {
            double sum = 0;
            for (int64_t j = 0; j < columns; j++)
                sum = kl_distance_step(sum, kl_real_at(points, row * columns + j), 1, seeds[j]);
            distances[row] = c == 0 ? sum : fmin(distances[row], sum);
            const double key = distances[row] / kl_exponential(kl_stream(stream, (uint64_t)c + 1), row);
            if (key > best) drawn = row;
            best = fmax(best, key);
        }
    }
}

/* Distances fall slowly in many columns, quickly in one, and by leaps among tight clusters or beside an
 * outlier. */
TEST(lazy_seeding_draws_the_rows_that_plain_seeding_does)
{
    assert_seeds_are_plain(new_blobs("x", KL_FLOAT32, 900, 40, 5, 1, 0), 90, 1);
    assert_seeds_are_plain(new_blobs("x", KL_FLOAT64, 1500, 1, 3, 1, 1e9), 150, 2);
    assert_seeds_are_plain(new_blobs("x", KL_INT8, 70, 3, 4, 3, 0), 60, 3);
    kl_value *points = new_array("x", KL_FLOAT64, 1000, 2);
    for (int64_t i = 0; i < 2000; i++)
        set_element(points, i, pow(100, (double)random_below(6)) + 1e-3 * random_normal());
    assert_seeds_are_plain(points, 70, 4);
    points = new_blobs("x", KL_FLOAT32, 2000, 3, 3, 1, 0);
    for (int64_t i = 1; i < 400; i += 2) set_element(points, 3 * i, 1e6 * (double)(i % 7));
    assert_seeds_are_plain(points, 40, 5);
}

TEST(rows_too_close_for_a_distance_do_not_stall_seeding)
{
    VECTOR("x", 0, 1e-161, 1e-170, 1, 2, 3, 4, 5, 6);
    run("r = kmeans x k=9 iterations=0");
    assert_near(number_of("r.inertia"), 0, 0);
}

TEST(given_centroids_are_matched_by_name_or_else_by_position)
{
    write_text("t.csv", "a,b\n0,10\n1,11\n10,0\n11,1\n");
    write_text("swapped.csv", "b,a\n0,12\n");
    write_text("other.csv", "b,c\n0,12\n");
    run("load t.csv; load swapped.csv; load other.csv; c = select t rows=0,2; r = kmeans t k=2 init=c");
    assert_json("q = kmeans swapped k=2 init=r.centroids iterations=0; show q.labels", "values", "[1]");
    assert_null(strstr(printed(), "position"));
    assert_json("q = kmeans other k=2 init=r.centroids iterations=0; show q.labels", "values", "[0]");
    assert_holds(printed(), "matched by position");
    assert_json("show q.size", "values", "[1,0]");
    refused("kmeans other k=2 init=r.centroids", "only 1 row");
}

TEST(a_refined_fit_counts_the_iterations_that_led_to_it)
{
    new_blobs("x", KL_FLOAT32, 1500, 2, 20, 1, 0);
    run("plain = kmeans x k=20 refine=no; r = kmeans x k=20");
    assert_true(number_of("r.inertia") < number_of("plain.inertia"));
    assert_true(number_of("r.iterations") > number_of("plain.iterations"));
}

static bool always(void *owner)
{
    return owner != NULL;
}

static void keep_last_inertia(void *owner, kl_value *result)
{
    *(double *)owner = kl_real_at(kl_get(result, "inertia"), 1);
}

TEST(the_curve_follows_refinement)
{
    double shown = 0;
    new_blobs("x", KL_FLOAT32, 1500, 2, 20, 1, 0);
    run("plain = sweep x k=19..21 refine=no");
    tested->listener.observer =
        (kl_observer){.owner = &shown, .wants_partial = always, .partial = keep_last_inertia};
    run("s = sweep x k=19..21");
    assert_near(shown, kl_real_at(value_of("s.inertia"), 1), 0);
    assert_true(shown < kl_real_at(value_of("plain.inertia"), 1));
}

/* The first file is searched whole, and the second on a sample that has no room either. */
TEST(a_streamed_file_is_refined_as_it_is_in_memory)
{
    for (int rows = 9000; rows < 20000; rows *= 2) {
        run("set memory=0; x = generate blobs n=%d d=70 k=3; r = kmeans x k=3; save x x.npy overwrite=yes; "
            "drop x",
            rows);
        run("set memory=2M; x = load x.npy; q = kmeans x k=3");
        assert_holds(complained(), "file");
        assert_true(kl_values_agree(value_of("q.centroids"), value_of("r.centroids")));
        assert_near(number_of("q.inertia"), number_of("r.inertia"), 0);
    }
}

TEST(few_wide_rows_are_clustered_from_their_file)
{
    run("set gpu_memory=auto"); /* the centroids must fit */
    run("x = generate blobs n=100 d=30000 k=2; r = kmeans x k=2; save x x.npy; drop x");
    run("set memory=10M; x = load x.npy; q = kmeans x k=2");
    assert_holds(complained(), "file");
    assert_true(kl_values_agree(value_of("q.centroids"), value_of("r.centroids")));
}

int test_seeding(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(lazy_seeding_draws_the_rows_that_plain_seeding_does),
        LISTED(rows_too_close_for_a_distance_do_not_stall_seeding),
        LISTED(given_centroids_are_matched_by_name_or_else_by_position),
        LISTED(a_refined_fit_counts_the_iterations_that_led_to_it),
        LISTED(the_curve_follows_refinement),
        LISTED(a_streamed_file_is_refined_as_it_is_in_memory),
        LISTED(few_wide_rows_are_clustered_from_their_file),
    };
    return cmocka_run_group_tests_name("seeding", tests, NULL, NULL);
}
