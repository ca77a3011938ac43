#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "engine/core/compare.h"
#include "engine/core/lazy.h"
#include "engine/core/sparse.h"
#include "engine/core/text_column.h"
#include "tests/support/support.h"

TEST(arrays_come_back_exactly)
{
    for (kl_dtype dtype = 0; dtype < KL_DTYPES; dtype++) {
        kl_value *array = new_array("x", dtype, 50, 3);
        for (int64_t i = 0; i < kl_bytes(array); i++) ((uint8_t *)array->data)[i] = (uint8_t)random_bits();
        run("save x x.npy overwrite=yes; save x x.RAW overwrite=yes; save x x.csv overwrite=yes");
        run("a = load x.npy; b = load x.RAW dtype=%s shape=50x3; c = load x.csv", kl_dtype_names[dtype]);
        assert_true(kl_values_agree(value_of("a"), array));
        assert_true(kl_values_agree(value_of("b"), array));
        for (int64_t i = 0; i < 150; i++) assert_near(kl_real_at(value_of("c"), i), kl_real_at(array, i), 0);
    }
}

TEST(text_stays_text_in_a_spreadsheet)
{
    write_text("t.csv", ",=name,n\nr1,=1+1,-1\nr2,\"a,b\",NA\nr3,-5,3\n");
    run("load t.csv; save t u.csv");
    assert_holds(complained(), "guard=no");
    assert_string_equal(file_text("u.csv"), ",'=name,n\nr1,'=1+1,-1\nr2,\"a,b\",NaN\nr3,-5,3\n");
    run("save t v.csv guard=no; v = load v.csv");
    assert_true(kl_values_agree(value_of("v"), value_of("t")));
}

TEST(a_result_is_saved_as_its_main_table)
{
    VECTOR("x", 0, 1, 1, 0, 1);
    run("h = histogram x bins=2; save h h.csv; t = transitions x order=2; save t t.csv");
    assert_string_equal(file_text("h.csv"), "from,to,count\n0,0.5,2\n0.5,1,3\n");
    assert_string_equal(file_text("t.csv"), ",0,1\n\"0 0\",0,0\n\"0 1\",0,1\n\"1 0\",0,1\n\"1 1\",1,0\n");
    refused("save h h.npy", "edges, count");
    refused("save x x.xyz", ".npy");
}

TEST(a_failed_save_leaves_the_old_file_whole)
{
    write_text("old.dat", "precious");
    run("x = generate floats n=1e5");
    refused("save x old.dat", "overwrite=yes");
    refused("save x no/such/folder.dat", "No such file");

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100000, before.rlim_max});
    exit_status status = try_running("save x old.dat overwrite=yes");
    setrlimit(RLIMIT_FSIZE, &before);
    assert_int_equal(status, EXIT_FAILED);
    assert_holds(complained(), "too large");
    assert_string_equal(file_text("old.dat"), "precious");
    glob_t left;
    assert_int_equal(glob(".kloupe*", 0, NULL, &left), GLOB_NOMATCH);
    globfree(&left);
}

static void define_fixtures(void)
{
    static const char *here[] = {"HERE=" KLOUPE_SOURCE "/tests/formats/workspace"};
    tested->defined = (definitions){here, 1};
}

static void assert_same_texts(const kl_texts *a, const kl_texts *b)
{
    assert_int_equal(a ? a->count : -1, b ? b->count : -1);
    for (int64_t i = 0; a && i < a->count; i++) assert_string_equal(kl_text(a, i), kl_text(b, i));
}

static void assert_identical(const kl_value *a, const kl_value *b)
{
    assert_int_equal(!a, !b);
    if (!a) return;
    assert_true(kl_values_agree(a, b));
    if (a->kind == KL_RESULT) assert_int_equal(a->result.type, b->result.type);
    if (kl_has_elements(a)) {
        assert_true(a->is_flag == b->is_flag && a->is_vectors == b->is_vectors);
        if (!a->lazy && !b->lazy) assert_memory_equal(a->data, b->data, (size_t)kl_bytes(a));
        assert_int_equal(!kl_sparse_of(a), !kl_sparse_of(b));
        assert_same_texts(a->symbols, b->symbols);
    }
    assert_same_texts(a->row_names, b->row_names);
    assert_same_texts(a->column_names, b->column_names);
    assert_identical(kl_documents(a), kl_documents(b));
    assert_identical(a->origin, b->origin);
    assert_identical(a->steps, b->steps);
    for (int i = 0; i < a->field_count; i++) {
        assert_int_equal(a->fields[i].flags, b->fields[i].flags);
        assert_identical(a->fields[i].value, b->fields[i].value);
    }
}

TEST(a_workspace_comes_back_exactly)
{
    define_fixtures();
    run("source $HERE/make.kl; none = select x where=k.labels>9; turned = transpose v; far = generate moves "
        "n=2 seed=9223372036854775807; save all w.h5");
    int count = tested->workspace.count;
    const kl_value **before = scratch(count, sizeof(kl_value *));
    for (int i = 0; i < count; i++) before[i] = value_of(tested->workspace.bindings[i].name);
    run("x = generate moves; other = generate moves; restore w.h5");
    assert_int_equal(tested->workspace.count, count + 1);
    for (int i = 0; i < count; i++) {
        assert_ptr_not_equal(before[i], tested->workspace.bindings[i].value);
        assert_identical(before[i], tested->workspace.bindings[i].value);
    }
    refused("save all w.mat", ".h5");
}

TEST(a_version_1_workspace_opens)
{
    define_fixtures();
    run("restore $HERE/version1.h5; plot ti; plot b; plot s; plot si; plot m; plot n");
    run("source $HERE/use.kl");
    assert_string_equal(printed(), file_text(KLOUPE_SOURCE "/tests/formats/workspace/version1.txt"));
    run("q = assign x model=k");
    assert_holds(complained(), "version 1 workspace");
    assert_true(kl_values_agree(value_of("q.labels"), value_of("k.labels")));
}

static kl_texts *names_of(kl_job *job, const char *const *names, int64_t count)
{
    kl_value *vector = kl_text_vector(job, names, count);
    kl_texts *texts = kl_names_of_vector(job, vector);
    kl_release(vector);
    return texts;
}

static void copy_doubles(kl_job *job, const kl_value *base, const kl_value *facts, const void *from,
                         int64_t first, int64_t count, void *to)
{
    (void)job, (void)base, (void)facts, (void)first;
    memcpy(to, from, (size_t)count * sizeof(double));
}

/* Returns a float64 array that is computed on demand, and takes over `base`. */
static kl_value *lazy_copy(kl_job *job, kl_value *base)
{
    kl_value *copy = kl_mapped_lazily(job, base, KL_FLOAT64, 1, copy_doubles, NULL);
    kl_release(base);
    return copy;
}

/* Binds two values of version2.h5: `thin`, a sparse matrix, and `p`, a lazy array with fields. That file is
 * what `save all` wrote after this and steps.kl, and may not be made again: every later kloupe must open it.
 */
static void bind_version_2_values(void)
{
    kl_job job;
    kl_job_begin(&job, &tested->context);
    kl_sparse entries = {kl_vector_from(&job, KL_INT64, 4, (int64_t[]){0, 2, 2, 4}),
                         kl_vector_from(&job, KL_INT32, 4, (int32_t[]){1, 99, 0, 7}),
                         kl_vector_from(&job, KL_FLOAT32, 4, (float[]){1.5F, -2, -0.0F, 4})};
    kl_value *thin = kl_matrix_of_entries(&job, entries, 100), *scores = kl_matrix(&job, KL_FLOAT64, 3, 2),
             *loadings = kl_matrix(&job, KL_FLOAT64, 2, 3);
    thin->row_names = names_of(&job, (const char *[]){"a", "b", "c"}, 3);
    for (int i = 0; i < 6; i++) {
        set_element(scores, i, i - 2.5);
        set_element(loadings, i, i / 8.0);
    }
    scores->row_names = kl_texts_retain(thin->row_names);
    scores->column_names = names_of(&job, (const char *[]){"pc1", "pc2"}, 2);
    loadings->row_names = kl_texts_retain(scores->column_names);
    loadings->column_names = names_of(&job, (const char *[]){"x", "y", "z"}, 3);
    kl_value *p = lazy_copy(&job, scores);
    kl_add_field(&job, p, "explained", kl_vector_from(&job, KL_FLOAT64, 2, (double[]){0.75, 0.125}), 0);
    kl_add_field(&job, p, "loadings", lazy_copy(&job, loadings), KL_LONG);
    kl_bind(&job, &tested->workspace, "thin", thin);
    kl_bind(&job, &tested->workspace, "p", p);
    assert_int_equal(job.status, KL_OK);
    kl_release(thin);
    kl_release(p);
    kl_job_free(&job);
}

/* Unlike value_of, it leaves a lazy array as it is. */
static kl_value *bound_to(const char *name)
{
    return kl_look_up(&tested->workspace, name)->value;
}

static void assert_restores_version_2_values(const char *path)
{
    kl_value *thin = kl_retain(bound_to("thin")), *p = kl_retain(bound_to("p"));
    run("drop all; restore %s", path);
    assert_non_null(kl_sparse_of(bound_to("thin")));
    assert_identical(bound_to("thin"), thin);
    assert_identical(bound_to("p"), p);
    kl_release(thin);
    kl_release(p);
}

TEST(a_workspace_keeps_sparse_matrices_and_the_fields_of_arrays)
{
    bind_version_2_values();
    run("save all w.h5");
    assert_restores_version_2_values("w.h5");
}

TEST(a_version_2_workspace_opens)
{
    define_fixtures();
    bind_version_2_values();
    assert_restores_version_2_values("$HERE/version2.h5");
    static const char *const models[][2] = {
        {"of_table", "t"}, {"of_column", "t"}, {"of_array", "x"}, {"of_words", "d"}};
    for (int i = 0; i < KL_LENGTH(models); i++) {
        run("q = assign %s model=%s; sum = calc sum(q.distance)", models[i][1], models[i][0]);
        assert_true(
            kl_values_agree(value_of("q.labels"), value_of(formatted("%s.labels", models[i][0]).text)));
        assert_near(number_of("sum"), number_of(formatted("%s.inertia", models[i][0]).text), 1e-9);
    }
    refused("assign x model=of_sum", "cannot be repeated", "add");
}

TEST(a_sparse_matrix_is_saved_and_described_by_its_entries)
{
    bind_version_2_values();
    run("save thin t.mtx; save thin t.npz; save p p.mtx; save p p.npz");
    assert_string_equal(
        file_text("t.mtx"),
        "%%MatrixMarket matrix coordinate real general\n3 100 4\n1 2 1.5\n1 100 -2\n3 1 -0\n3 8 4\n");
    assert_string_equal(file_text("p.mtx"),
                        "%%MatrixMarket matrix array real general\n3 2\n-2.5\n-0.5\n1.5\n-1.5\n0.5\n2.5\n");
    run("load t.npz");
    assert_string_equal(printed(), "t: 3x100 float32 sparse\n");
    assert_int_equal(kl_footprint(bound_to("t")), 4 * 8 + 4 * (4 + 4));
    assert_json("load t.npz", "storage", "'sparse'");
    assert_json("load p.npz", "storage", "'dense'");
}

TEST(a_column_is_saved_under_its_name)
{
    write_text("t.csv", "kind,\"mass, in g\",2020\nx,1.5,7\ny,NA,8\n");
    run("load t.csv; save t.kind a.csv; save t.'mass, in g' b.csv; save t.2020 c.csv");
    assert_string_equal(file_text("a.csv"), "kind\nx\ny\n");
    run("load a.csv; load b.csv");
    assert_true(kl_values_agree(value_of("a.kind"), value_of("t.kind")));
    assert_true(kl_values_agree(value_of("b.mass, in g"), value_of("t.mass, in g")));
    assert_json("load c.csv; show c", "values", "[[7],[8]]");
    write_text("n.csv", ",u,v\np,1,2\nq,3,4\n");
    run("load n.csv; save n.v d.csv");
    assert_string_equal(file_text("d.csv"), ",v\np,2\nq,4\n");
}

int test_saving(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(arrays_come_back_exactly),
        LISTED(text_stays_text_in_a_spreadsheet),
        LISTED(a_result_is_saved_as_its_main_table),
        LISTED(a_workspace_comes_back_exactly),
        LISTED(a_version_1_workspace_opens),
        LISTED(a_workspace_keeps_sparse_matrices_and_the_fields_of_arrays),
        LISTED(a_version_2_workspace_opens),
        LISTED(a_sparse_matrix_is_saved_and_described_by_its_entries),
        LISTED(a_failed_save_leaves_the_old_file_whole),
        LISTED(a_column_is_saved_under_its_name),
    };
    return cmocka_run_group_tests_name("saving", tests, NULL, NULL);
}
