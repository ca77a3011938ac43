/* assign, and the steps that it repeats. */
#include "tests/support/matrices.h"

static void load_members(void)
{
    FILE *file = fopen("t.csv", "w");
    fputs("id,a,b,c,plan,joined\n", file);
    for (int row = 0; row < 120; row++) {
        const int group = row % 3;
        fprintf(file, "%d,%.3f,%.3f,%s,%s,%02d/%02d/2020\n", row, 50 + 20 * group + 4 * random_normal(),
                exp(group + random_uniform()), row % 11 ? formatted("%ld", 1 + random_below(9)).text : "",
                (const char *[]){"basic", "plus", "pro"}[random_below(3)], 1 + row % 28, 1 + row % 12);
    }
    fclose(file);
    run("load t.csv");
}

/* Assigning some of `raw`'s rows by themselves must give what the fit `r` gave them, as rows of `x`. */
static void assert_assigned_as_fitted(const char *raw, int64_t first, int64_t last)
{
    run("new = select %s rows=%ld..%ld; q = assign new model=r; numbers = add x 0", raw, first, last);
    const kl_value *x = value_of("numbers"), *centroids = value_of("r.centroids"),
                   *fitted = value_of("r.labels"), *labels = value_of("q.labels"),
                   *distances = value_of("q.distance");
    const int64_t columns = kl_columns(centroids);
    int64_t *sizes = scratch(kl_rows(centroids), sizeof *sizes);
    assert_int_equal(kl_elements(labels), last - first + 1);
    for (int64_t row = first; row <= last; row++) {
        const int64_t label = kl_integer_at(fitted, row);
        double distance = label < 0 ? NAN : 0;
        for (int64_t j = 0; label >= 0 && j < columns; j++)
            distance += pow(kl_real_at(x, row * columns + j) - kl_real_at(centroids, label * columns + j), 2);
        assert_int_equal(kl_integer_at(labels, row - first), label);
        assert_near(kl_real_at(distances, row - first), distance, 1e-11);
        if (label >= 0) sizes[label]++;
    }
    assert_memory_equal(value_of("q.size")->data, sizes, (size_t)kl_rows(centroids) * sizeof *sizes);
}

TEST(new_rows_go_through_every_kind_of_step)
{
    static const char *const preparations[] = {
        "x = select t columns=b,a",
        "x = derive t c=\"fill(c, median(c))\" age=\"date(joined) - mean(date(joined))\"; x = encode x; x = "
        "scale x",
        "x = scale t method=minmax; x = select x columns=plan,b,a; x = encode x",
        "x = select t columns=a,b,c; x = scale x method=total; x = select x columns=a",
        "x = scale t; x = pca x; x = derive x far=pc1^2; x = select x without=pc2",
        "part = select t columns=a,b; m = calc mean(part); x = derive t share=t.b/rowsum(part) lead=a-m.a",
        "x = select t without=c; m = calc mean(x); x = calc \"(x - m) / std(x) / rownorm(x)\"; x = pca x "
        "dims=3",
        "x = calc \"log(t.b) - mean(t.a)\"; x = scale x",
        "z = scale t; x = table z.b z.a",
        "x = derive t level=\"if(a > median(a), plan, 'low')\"; x = select x columns=level,b; x = encode x"};
    load_members();
    for (int i = 0; i < KL_LENGTH(preparations); i++) {
        run("%s; r = kmeans x k=3 missing=skip", preparations[i]);
        assert_assigned_as_fitted("t", 0, 11); /* whose dates would not settle their own order */
        assert_assigned_as_fitted("t", 13, 13);
        assert_assigned_as_fitted("t", 22, 22); /* which has a missing cell */
    }
    run("z = scale t; x = select z columns=a; s = sweep z.a k=2..4; r = pick s k=4");
    assert_assigned_as_fitted("t", 5, 60);
}

TEST(arrays_are_matched_by_position)
{
    new_correlated("raw", KL_FLOAT32, 3000, 40, 100);
    run("x = select raw columns=5..36; x = scale x; r = kmeans x k=7 iterations=3");
    assert_assigned_as_fitted("raw", 0, 2999);
    run("r = kmeans x k=300 iterations=1 init=first");
    assert_assigned_as_fitted("raw", 100, 2000);
    refused("new = select raw columns=0..8; assign new model=r", "needs 40 columns", "have 9");
    new_sparse("thin", "dense", KL_FLOAT64, 500, 80, 0.05);
    run("x = calc log1p(thin); r = kmeans x k=4 iterations=3");
    assert_assigned_as_fitted("thin", 0, 499);
    run("x = pca x dims=4; r = kmeans x k=4");
    assert_assigned_as_fitted("thin", 0, 99);
    assert_assigned_as_fitted("dense", 0, 99);
    run("r = kmeans raw k=5 metric=cosine; q = assign raw model=r");
    assert_json("agreement q.labels r.labels", "accuracy", "1");
    run("d = describe q.distance");
    assert_near(number_of("d.mean") * 3000, number_of("r.inertia"), 1e-9);
}

TEST(new_documents_get_the_fitted_terms_and_weights)
{
    write_text("d.txt", "cat dog\ncat cat pet\ntax law\ntax pet rate\ndog pet\n");
    run("d = load d.txt format=documents; x = terms d weight=tfidf; r = kmeans x k=2");
    assert_assigned_as_fitted("d", 1, 2);
    write_text("n.txt", "zebra tax law\n");
    run("n = load n.txt format=documents; other = assign n model=r");
    assert_near(number_of("other.distance"), kl_real_at(value_of("q.distance"), 1), 1e-15);
    refused("n = load n.txt format=documents case=keep; assign n model=r", "case=fold");
}

TEST(new_rows_need_only_the_columns_that_reach_the_centroids)
{
    load_members();
    run("fit = kmeans t k=2 missing=skip; u = derive t unused=id*c old=fit.labels b=log(b); u = encode u; z "
        "= scale u");
    run("x = select z columns=b,plan=*; r = kmeans x k=3");
    write_text("n.csv", "plan,extra,b\npro,x,3\ngold,y,3\n,z,3\npro,w,\n");
    run("load n.csv; q = assign n model=r");
    assert_holds(complained(),
                 "1 row has a level of plan that the model has not seen, and so all zeros for it: gold");
    assert_holds(complained(), "label -1: 1 of them");
    assert_near(kl_real_at(value_of("q.distance"), 1), kl_real_at(value_of("q.distance"), 2), 0);
    refused("m = select n without=b; m = derive m B=1; assign m model=r", "lack: b.", "Did you mean B?");
    refused("m = derive n b=extra; assign m model=r", "repeating derive", "text");
    assert_json("m = select n if=0; assign m model=r", "size", "[0,0,0]");
}

TEST(steps_are_neither_skipped_nor_taken_twice)
{
    load_members();
    run("u = derive t b=log(b); u = select u columns=a,b; x = scale u; r = kmeans x k=3");
    refused("assign x model=r", "themselves scaled", "prepare=no");
    refused("p = pca u; assign p model=r", "themselves projected");
    refused("again = derive t b=log(b); assign again model=r", "prepared by derive");
    assert_assigned_as_fitted("u", 0, 119);
    assert_json(
        "turned = select x columns=b,a; q = assign turned model=r prepare=no; agreement q.labels r.labels",
        "accuracy", "1");
    refused("v = derive u old=r.labels; other = kmeans v k=2; assign t model=other", "cannot be repeated",
            "r.labels");
    refused("v = multiply u 2; other = kmeans v k=2; assign t model=other", "cannot be repeated", "multiply");
    refused("v = table x t.id; other = kmeans v k=2; assign t model=other", "cannot be repeated", "table");
    refused("v = calc x*u; other = kmeans v k=2; assign t model=other", "both x and u");
    refused("assign t model=x", "has no centroids");
    refused("assign t", "needs model=");
}

TEST(steps_come_back_from_a_workspace)
{
    load_members();
    run("x = derive t c=\"fill(c, mean(c))\" when=date(joined); x = encode x; x = scale x; x = pca x dims=3");
    run("s = sweep x k=2..4; save all w.h5; drop all; restore w.h5; r = pick s k=4");
    assert_assigned_as_fitted("t", 0, 11);
}

TEST(assigning_and_profiling_work_within_a_memory_cap)
{
    run("raw = generate blobs n=150000 d=16 k=4; save raw raw.npy; x = scale raw; r = kmeans x k=4 "
        "iterations=2 refine=no");
    run("wanted = assign raw model=r; p = profile raw by=r.labels; save wanted.distance d.npy; drop raw x "
        "wanted");
    run("set memory=4M; raw = load raw.npy; q = assign raw model=r; other = profile raw by=q.labels; save "
        "q.distance e.npy");
    assert_true(kl_is_lazy(bound_to("raw")));
    run("set memory=auto; d = load d.npy; e = load e.npy");
    assert_arrays_near("e", "d", 0);
    assert_arrays_near("q.size", "r.size", 0);
    assert_arrays_near("other.effect", "p.effect", 0);
    assert_arrays_near("other.example", "p.example", 0);
}

int test_assigning(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(new_rows_go_through_every_kind_of_step),
        LISTED(arrays_are_matched_by_position),
        LISTED(new_documents_get_the_fitted_terms_and_weights),
        LISTED(new_rows_need_only_the_columns_that_reach_the_centroids),
        LISTED(steps_are_neither_skipped_nor_taken_twice),
        LISTED(steps_come_back_from_a_workspace),
        LISTED(assigning_and_profiling_work_within_a_memory_cap),
    };
    return cmocka_run_group_tests_name("assigning", tests, NULL, NULL);
}
