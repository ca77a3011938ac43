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

int test_saving(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(arrays_come_back_exactly),
        LISTED(text_stays_text_in_a_spreadsheet),
        LISTED(a_result_is_saved_as_its_main_table),
        LISTED(a_failed_save_leaves_the_old_file_whole),
    };
    return cmocka_run_group_tests_name("saving", tests, NULL, NULL);
}
