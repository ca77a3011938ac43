/* pca against the definition of an eigenvector, and on spectra that are known. tests/interop compares it with
 * an SVD. */
#include "engine/core/sparse.h"

#include "tests/support/matrices.h"

/* Checks that p is x's centred rows times orthonormal eigenvectors of their scatter, with the shares it
 * reports. */
static void assert_components(const kl_value *x)
{
    const int64_t rows = kl_rows(x), columns = kl_columns(x), dims = kl_columns(value_of("p"));
    const double *p = value_of("p")->data, *loadings = value_of("p.loadings")->data,
                 *shares = value_of("p.explained")->data;
    double *centred = scratch(rows * columns, sizeof *centred), trace = 0;
    for (int64_t j = 0; j < columns; j++) {
        double mean = 0;
        for (int64_t i = 0; i < rows; i++)
            mean += centred[i * columns + j] = kl_real_at(x, i * columns + j) - kl_real_at(x, j);
        for (int64_t i = 0; i < rows; i++) trace += pow(centred[i * columns + j] -= mean / (double)rows, 2);
    }
    for (int64_t c = 0; c < dims; c++) {
        const double *vector = loadings + c * columns;
        double *image = scratch(columns, sizeof *image), largest = 0;
        for (int64_t i = 0; i < rows; i++) {
            double along = 0;
            for (int64_t j = 0; j < columns; j++) along += centred[i * columns + j] * vector[j];
            for (int64_t j = 0; j < columns; j++) image[j] += centred[i * columns + j] * along / trace;
            assert_near((p[i * dims + c] - along) / sqrt(trace), 0, 1e-13);
        }
        for (int64_t j = 0; j < columns; j++) {
            assert_near(image[j], shares[c] * vector[j], 1e-12);
            largest = fabs(vector[j]) > fabs(largest) * (1 + 1e-9) ? vector[j] : largest;
        }
        assert_true(largest > 0 && (c == 0 || shares[c] <= shares[c - 1]));
        for (int64_t other = 0; other <= c; other++) {
            double product = 0;
            for (int64_t j = 0; j < columns; j++) product += vector[j] * loadings[other * columns + j];
            assert_near(product, other == c, 1e-12);
        }
    }
}

TEST(components_of_any_shape_are_eigenvectors_at_any_offset)
{
    static const int64_t sizes[][3] = {{1537, 5, 5}, {1100, 65, 7}, {140, 261, 3},
                                       {30, 700, 6}, {5, 300, 8},   {100, 80, 70}};
    for (int i = 0; i < KL_LENGTH(sizes); i++) {
        const kl_dtype dtype = (const kl_dtype[]){KL_FLOAT64, KL_FLOAT32, KL_INT32}[i % 3];
        const kl_value *x =
            new_correlated("x", dtype, sizes[i][0], sizes[i][1], dtype == KL_FLOAT64 ? 1e12 : 1e3);
        run("p = pca x dims=%ld", sizes[i][2]);
        assert_components(x);
    }
}

TEST(sparse_components_are_the_dense_ones)
{
    new_sparse("s", "d", KL_FLOAT64, 700, 200, 0.05);
    run("p = pca s dims=5; q = pca d dims=5");
    assert_components(value_of("d"));
    assert_arrays_near("p.explained", "q.explained", 1e-14);

    /* Column 0 becomes far from the origin, and then one cell missing. */

    kl_value *first = new_array("first", KL_FLOAT64, 1, 200);
    set_element(first, 0, 1e12);
    run("d = calc \"d + first\"");
    const kl_value *dense = value_of("d");
    bind_sparse_twin("s", dense);
    run("p = pca s dims=3");
    assert_components(dense);
    run("s = calc \"if(s == 9, log(-s), s)\"; d = calc \"if(d == 9, log(-d), d)\"; p = pca s; q = pca d");
    assert_non_null(kl_sparse_of(bound_to("s")));
    assert_arrays_near("p", "q", 1e-9);
}

/* Binds x to rows that are plus and minus each axis, times these lengths, so that the axes are its
 * components. */
static void new_axes(const double *lengths, int64_t count)
{
    kl_value *x = new_array("x", KL_FLOAT64, 2 * count, count);
    for (int64_t row = 0; row < 2 * count; row++)
        set_element(x, row * count + row / 2, row % 2 ? lengths[row / 2] : -lengths[row / 2]);
}

TEST(repeated_values_are_all_found)
{
    enum { COUNT = 200, REPEATS = 5 };
    double lengths[COUNT];
    for (int j = 0; j < COUNT; j++) lengths[j] = j % (COUNT / REPEATS) == 3 ? 3 : 1 + (double)j / COUNT;
    new_axes(lengths, COUNT);
    run("p = pca x dims=6");
    const double *shares = value_of("p.explained")->data;
    for (int c = 0; c < 6; c++)
        assert_near(shares[c] / shares[0], c < REPEATS ? 1 : pow(lengths[COUNT - 1] / 3, 2), 1e-13);
    assert_components(value_of("x"));
    new_array("x", KL_FLOAT32, 9, 4);
    assert_json("pca x dims=3", "explained", "[0,0,0]");
}

TEST(small_columns_keep_their_components_beside_large_ones)
{
    new_axes((const double[]){2e-9, 1e150, 3, 1e-9, 1e141, 1}, 6);
    run("p = pca x dims=2");
    assert_near(kl_real_at(value_of("p.explained"), 1) * 1e18, 1, 1e-12);
    new_axes((const double[]){2e-3, 1e9, 3, 1e-3, 1}, 5);
    run("p = pca x dims=5");
    static const double wanted[] = {1, 9e-18, 1e-18, 4e-24, 1e-24};
    for (int c = 0; c < 5; c++) assert_near(kl_real_at(value_of("p.explained"), c) / wanted[c], 1, 1e-6);
}

TEST(the_fields_are_named_and_survive_a_workspace)
{
    write_text("t.csv", "a,b,c\n1,2,0\n2,4,1\n4,5,0\n7,1,1\n");
    run("load t.csv; p = pca t; wanted = calc p.loadings; save all w.h5; drop p; restore w.h5");
    assert_arrays_near("p.loadings", "wanted", 0);
    assert_string_equal(kl_text(value_of("p.loadings")->column_names, 2), "c");
    assert_json("show p.pc2 limit=1", "shape", "[4,1]");
    refused("show p.loading", "Did you mean loadings?");
}

int test_pca(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(components_of_any_shape_are_eigenvectors_at_any_offset),
        LISTED(sparse_components_are_the_dense_ones),
        LISTED(repeated_values_are_all_found),
        LISTED(small_columns_keep_their_components_beside_large_ones),
        LISTED(the_fields_are_named_and_survive_a_workspace),
    };
    return cmocka_run_group_tests_name("pca", tests, NULL, NULL);
}
