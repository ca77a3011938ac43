/* Neighbours, pairs above a threshold and spanning trees, against brute force in float64. */
#include "engine/neighbors/spanning_tree.h"
#include "tests/support/reference.h"
#include "tests/support/support.h"

static double squared_distance(const kl_value *a, int64_t i, const kl_value *b, int64_t j, double scale)
{
    const int64_t columns = kl_columns(a);
    double sum = 0;
    for (int64_t c = 0; c < columns; c++)
        sum += pow(scale * kl_real_at(a, i * columns + c) - scale * kl_real_at(b, j * columns + c), 2);
    return sum;
}

/* Each listed row must be the nearest of those not yet listed, ties by index. */
static void assert_nearest(const char *of, const char *among, int top, double scale)
{
    run("n = neighbors %s %s top=%d", of, among ? among : "", top);
    const kl_value *a = value_of(of), *b = among ? value_of(among) : a, *index = value_of("n.index"),
                   *distance = value_of("n.distance");
    double *squares = scratch(kl_rows(b), sizeof *squares);
    for (int64_t i = 0; i < kl_rows(a); i += 1 + kl_rows(a) / 150) {
        for (int64_t j = 0; j < kl_rows(b); j++)
            squares[j] = !among && i == j ? KL_INFINITY : squared_distance(a, i, b, j, scale);
        for (int64_t at = i * top; at < (i + 1) * top; at++) {
            int64_t best = 0;
            for (int64_t j = 1; j < kl_rows(b); j++) best = squares[j] < squares[best] ? j : best;
            assert_int_equal(kl_integer_at(index, at), best);
            assert_near(kl_real_at(distance, at) * scale, sqrt(squares[best]), 1e-14);
            squares[best] = KL_INFINITY;
        }
    }
}

/* Small whole numbers, so that most distances tie and many rows repeat. */
static kl_value *new_lattice(const char *name, kl_dtype dtype, int64_t rows, int64_t columns, double offset)
{
    kl_value *points = new_array(name, dtype, rows, columns);
    for (int64_t i = 0; i < rows * columns; i++)
        set_element(points, i,
                    offset + (double)(i % columns < 4 ? random_below(4) : 0) + (double)(i / columns % 3 * 9));
    return points;
}

TEST(neighbours_are_exact_in_any_number_of_columns)
{
    static const int widths[] = {1, 2, 3, 8, 9, 15, 16, 33, 130};
    for (int i = 0; i < KL_LENGTH(widths); i++) {
        new_blobs("x", i % 2 ? KL_FLOAT32 : KL_FLOAT64, 290 + 31 * i, widths[i], 3, 1, i % 2 ? 0 : 1.7e9);
        assert_nearest("x", NULL, 1 + i * i / 2, 1);
    }
    new_blobs("x", KL_FLOAT32, 1300, 12, 4, 1, 0);
    assert_nearest("x", NULL, 3, 1);
    new_blobs("y", KL_FLOAT64, 7, 12, 1, 3, 0);
    assert_nearest("y", "x", 200, 1);
    assert_nearest("x", "y", 7, 1);
}

TEST(neighbours_tie_by_index)
{
    for (int columns = 2; columns < 30; columns += 18) {
        new_lattice("x", KL_INT16, 600, columns, 0);
        assert_nearest("x", NULL, 20, 1);
        new_lattice("x", KL_FLOAT64, 300, columns, 1e15);
        assert_nearest("x", "x", 4, 1);
    }
}

/* The filter's margin is on the sphere, where far rows crowd at the pole and tight clusters are points. */
TEST(neighbours_hold_at_any_scale_and_beside_outliers)
{
    for (int columns = 3; columns < 30; columns += 17) {
        kl_value *points = new_blobs("x", KL_FLOAT64, 400, columns, 3, 1, 0);
        for (int64_t i = 0; i < 200 * columns; i++)
            set_element(points, i, kl_real_at(points, i) * pow(10, (double)(i / columns % 5 * 3)));
        for (int64_t i = 0; i < 30 * columns; i++) set_element(points, i, 5 + 1e-9 * random_normal());
        assert_nearest("x", NULL, 5, 1);
        new_blobs("x", KL_FLOAT64, 300, columns, 3, 0x1p700, 0);
        assert_nearest("x", NULL, 2, 0x1p-700);
        new_blobs("x", KL_FLOAT64, 300, columns, 3, 0x1p-700, 0);
        assert_nearest("x", NULL, 2, 0x1p700);
    }
}

TEST(neighbours_take_each_metric_and_refuse_what_has_none)
{
    write_text("t.csv", "a,b\n3,4\n6,8\n0,5\n-3,-4\n");
    run("load t.csv; n = neighbors t top=9 metric=sqeuclidean");
    assert_holds(complained(), "more than the 3 rows");
    assert_json("show n.distance limit=1", "values", "[[10,25,100]]");
    run("n = neighbors t top=3 metric=cosine");
    assert_json("show n.distance limit=1", "values", "[[0,0.2,2]]");
    assert_json("show n.index limit=3", "values", "[[1,2,3],[0,2,3],[0,1,3]]");
    VECTOR("q", 0, 4);
    run("n = neighbors q t top=1");
    assert_json("show n.index", "values", "[[2]]");
    VECTOR("zero", 0, 0);
    refused("neighbors zero t metric=cosine", "row 0 of X is all zero");
    VECTOR("gap", 1, KL_NAN, 3);
    refused("neighbors gap", "row 1", "select with missing=drop");
    refused("neighbors gap t", "X has 1 columns and Y has 2");
    VECTOR("one", 1);
    refused("neighbors one", "only one row");
}

static void assert_pairs_above(const char *operands, double threshold, bool is_with_itself)
{
    run("all_of = similarity %s; r = similarity %s above=%.17g", operands, operands, threshold);
    const kl_value *all = value_of("all_of.score"), *rows = value_of("r.row"),
                   *columns = value_of("r.column"), *scores = value_of("r.score");
    int64_t count = 0;
    for (int64_t i = 0; i < kl_rows(all); i++) {
        for (int64_t j = is_with_itself ? i + 1 : 0; j < kl_columns(all); j++) {
            const double score = kl_real_at(all, i * kl_columns(all) + j);
            if (score <= threshold) continue;
            assert_true(count < kl_elements(rows));
            assert_int_equal(kl_integer_at(rows, count), i);
            assert_int_equal(kl_integer_at(columns, count), j);
            assert_near(kl_real_at(scores, count++), score, 1e-12);
        }
    }
    assert_near(number_of("r.pairs"), (double)count, 0);
    assert_true(count > 0 || threshold == 1);
}

TEST(pairs_above_a_score_are_those_of_the_whole_matrix)
{
    new_lattice("x", KL_FLOAT32, 530, 6, -9);
    new_blobs("y", KL_FLOAT64, 40, 6, 2, 1, 0);
    assert_pairs_above("x", 0.99, true);
    assert_pairs_above("x", 1, true);
    assert_pairs_above("x y", -0.1, false);
    write_text("d.txt", "red apple\ngreen apple pie\nred pie\nsky\nred apple\n");
    run("d = load d.txt format=documents");
    assert_pairs_above("d", 0, true);
    assert_pairs_above("d d", 0.5, false);
    assert_holds(printed(), "red apple");
    refused("similarity x above=0.5 top=3", "Give one");
}

static bool is_lighter(kl_tree_edge a, kl_tree_edge b)
{
    return a.weight != b.weight ? a.weight < b.weight : a.low != b.low ? a.low < b.low : a.high < b.high;
}

static int lighter_first(const void *a, const void *b)
{
    return is_lighter(*(const kl_tree_edge *)a, *(const kl_tree_edge *)b) ? -1 : 1;
}

static double *core_distances(const kl_value *points, int min_samples)
{
    const int64_t rows = kl_rows(points);
    double *cores = scratch(rows, sizeof *cores), *squares = scratch(rows, sizeof *squares);
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < rows; j++) squares[j] = squared_distance(points, i, points, j, 1);
        for (int taken = 0; taken < min_samples; taken++) {
            int64_t best = 0;
            for (int64_t j = 1; j < rows; j++) best = squares[j] < squares[best] ? j : best;
            cores[i] = squares[best];
            squares[best] = KL_INFINITY;
        }
    }
    return cores;
}

/* Prim's algorithm, with the same order of edges. */
static kl_tree_edge *reference_tree(const kl_value *points, int min_samples)
{
    const int32_t rows = (int32_t)kl_rows(points);
    const double *cores = core_distances(points, min_samples);
    kl_tree_edge *edges = scratch(rows, sizeof *edges), *lightest = scratch(rows, sizeof *lightest);
    bool *is_reached = scratch(rows, sizeof *is_reached);
    for (int32_t count = 0, last = 0; count < rows - 1; count++) {
        is_reached[last] = true;
        int32_t next = -1;
        for (int32_t j = 0; j < rows; j++) {
            if (is_reached[j]) continue;
            const kl_tree_edge edge = {
                fmax(squared_distance(points, last, points, j, 1), fmax(cores[last], cores[j])),
                KL_MIN(last, j), KL_MAX(last, j)};
            if (count == 0 || is_lighter(edge, lightest[j])) lightest[j] = edge;
            if (next < 0 || is_lighter(lightest[j], lightest[next])) next = j;
        }
        edges[count] = lightest[last = next];
    }
    qsort(edges, (size_t)rows - 1, sizeof *edges, lighter_first);
    return edges;
}

static void assert_tree_is_prims(kl_value *points, int min_samples)
{
    const kl_tree_edge *wanted = reference_tree(points, min_samples);
    kl_job job;
    kl_index index;
    kl_job_begin(&job, &tested->context);
    kl_index_open(&index, &job, points, NULL, KL_EUCLIDEAN);
    const kl_spanning_tree tree = kl_span_rows(&index, min_samples);
    assert_string_equal(job.message, "");
    for (int64_t i = 0; i < tree.rows - 1; i++) {
        assert_int_equal(tree.edges[i].low, wanted[i].low);
        assert_int_equal(tree.edges[i].high, wanted[i].high);
        assert_near(tree.edges[i].weight, wanted[i].weight, 1e-14);
    }
    kl_index_close(&index);
    kl_job_free(&job);
}

/* Clusters larger than a list of neighbours can be joined only by a search. */
TEST(the_spanning_tree_is_exact_with_ties_and_far_from_the_origin)
{
    for (int columns = 2; columns < 30; columns += 15) {
        assert_tree_is_prims(new_blobs("x", KL_FLOAT32, 700, columns, 14, 1, 0), 5);
        assert_tree_is_prims(new_blobs("x", KL_FLOAT64, 300, columns, 3, 1, 1e9), 1);
        assert_tree_is_prims(new_lattice("x", KL_FLOAT32, 500, columns, 1e6), 1);
        assert_tree_is_prims(new_lattice("x", KL_UINT8, 400, columns, 0), 25);
        assert_tree_is_prims(new_array("x", KL_FLOAT32, 100, columns), 5);
        assert_tree_is_prims(new_blobs("x", KL_FLOAT32, 2, columns, 1, 1, 0), 2);
    }
}

/* Two clusters so wide that whole tiles lie within one, and are skipped. */
TEST(tiles_within_a_component_are_skipped_and_the_rest_are_not)
{
    enum { ROWS = 6000, COLUMNS = 17 };
    if (tested->context.settings.block_rows || getenv("KLOUPE_UNDER_SANITIZER")) skip();
    kl_value *points = new_array("x", KL_FLOAT32, ROWS, COLUMNS);
    for (int64_t i = 0; i < (int64_t)ROWS * COLUMNS; i++)
        set_element(points, i, random_normal() + (i % (2 * COLUMNS) == 0 ? 20 : 0));
    run("even = select x rows=0..%d:2; odd = select x rows=1..%d:2; n = neighbors even odd top=1", ROWS - 1,
        ROWS - 1);
    double gap = KL_INFINITY;
    for (int64_t i = 0; i < ROWS / 2; i++) gap = fmin(gap, kl_real_at(value_of("n.distance"), i));
    run("h = hdbscan x min_size=2000");
    assert_near(kl_real_at(kl_get(value_of("h"), "tree"), 3), gap, 1e-14);
}

int test_neighbors(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(neighbours_are_exact_in_any_number_of_columns),
        LISTED(neighbours_tie_by_index),
        LISTED(neighbours_hold_at_any_scale_and_beside_outliers),
        LISTED(neighbours_take_each_metric_and_refuse_what_has_none),
        LISTED(pairs_above_a_score_are_those_of_the_whole_matrix),
        LISTED(the_spanning_tree_is_exact_with_ties_and_far_from_the_origin),
        LISTED(tiles_within_a_component_are_skipped_and_the_rest_are_not),
    };
    return cmocka_run_group_tests_name("neighbours", tests, NULL, NULL);
}
