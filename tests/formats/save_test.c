#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "engine/core/compare.h"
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
        assert_memory_equal(a->data, b->data, (size_t)kl_bytes(a));
        assert_same_texts(a->symbols, b->symbols);
    }
    assert_same_texts(a->row_names, b->row_names);
    assert_same_texts(a->column_names, b->column_names);
    assert_identical(kl_documents(a), kl_documents(b));
    assert_identical(a->origin, b->origin);
    for (int i = 0; i < a->field_count; i++) {
        assert_int_equal(a->fields[i].flags, b->fields[i].flags);
        assert_identical(a->fields[i].value, b->fields[i].value);
    }
}

TEST(a_workspace_comes_back_exactly)
{
    define_fixtures();
    run("source $HERE/make.kl; none = select x where=k.labels>9; turned = transpose v; save all w.h5");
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
        LISTED(a_failed_save_leaves_the_old_file_whole),
        LISTED(a_column_is_saved_under_its_name),
    };
    return cmocka_run_group_tests_name("saving", tests, NULL, NULL);
}
