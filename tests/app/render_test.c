#include "tests/app/app.h"

TEST(each_format_renders_the_same_result)
{
    VECTOR("x", 3, 3, 10);
    run("r = count x");
    assert_string_equal(
        printed(),
        "value  count\n    3      2\n   10      1\nr: total 3   distinct 2   outside 0   missing 0\n");
    run("set format=csv; y = generate moves; r = count x");
    assert_string_equal(printed(), "value,count\n3,2\n10,1\n");
    run("set format=json; r = count x");
    assert_holds(printed(),
                 "{\"command\":\"count\",\"name\":\"r\",\"value\":[3,10],\"count\":[2,1],\"total\":3,");
    refused("count nothing", "test.kl:1:");
    assert_holds(printed(), "{\"command\":\"count\",\"error\":\"there is no value");
}

TEST(json_numbers_round_trip_and_long_fields_are_kept_back)
{
    kl_value *x = new_array("x", KL_FLOAT64, 500, 0);
    for (int i = 0; i < 500; i++)
        set_element(x, i, random_normal() * pow(10, (double)random_below(500) - 250));
    const json_t *values = json_object_get(json_of("show x"), "values");
    for (size_t i = 0; i < 500; i++)
        assert_near(json_number_value(json_array_get(values, i)), kl_real_at(x, (int64_t)i), 0);
    VECTOR("y", (double)INFINITY, (double)NAN, 1, 2);
    assert_json("show y limit=3", "values", "[null,null,1]");
    assert_json("b = generate blobs n=9; kmeans b k=2", "labels", "");
}

TEST(a_large_table_shows_its_corners)
{
    run("m = generate integers shape=1000x1000 range=7..7; show m");
    assert_holds(printed(), "... 980 more rows");
    assert_holds(printed(), "...  999\n");
    for (const char *line = printed(); *line; line += strcspn(line, "\n") + 1)
        assert_true(strcspn(line, "\n") <= 100);
}

TEST(quiet_prints_only_what_show_and_plot_ask_for)
{
    tested->quiet = true;
    run("x = generate moves n=2 states=1; r = count x; list");
    assert_string_equal(printed(), "");
    run("show r.total; plot r");
    assert_holds(printed(), "2\nx: counts of 2 values\n");
}

TEST(names_from_files_stay_text)
{
    write_text("t.csv", "\"a\x1b[2J\xc2\x9b\"\n\"<b>&\x07\"\n\"\xe2\x80\xae\"\n");
    static const char *const commands[] = {
        "load t.csv; show t", "r = count t; plot r",    "transitions t; plot", "kmeans t k=1",
        "show t.x",           "set format=json; show t"};
    for (int i = 0; i < KL_LENGTH(commands); i++) {
        try_running(commands[i]);
        assert_null(strpbrk(printed(), "\x1b\x07\x9b\xae"));
        assert_null(strpbrk(complained(), "\x1b\x07\x9b\xae"));
    }
    run("plot r out=r.svg");
    assert_holds(file_text("r.svg"), ">&#60;b&#62;&#38;\\x07</text>");
    refused("plot r out=r.svg", "overwrite=yes");
}

TEST(a_column_keeps_its_name_when_taken_alone)
{
    write_text("t.csv", "kind,spend,age\na,1,5\nb,2,6\nb,4,8\n");
    run("load t.csv; r = kmeans t k=2");
    assert_json("describe t.spend", "column", "['spend']");
    assert_json("describe t.spend by=t.kind", "column", "['spend','spend']");
    assert_json("describe r.labels", "column", "['labels']");
    assert_json("describe r.centroids", "column", "['spend','age']");
    run("plot t.spend");
    assert_holds(printed(), "\nspend\n");
}

TEST(one_of_a_thing_is_singular)
{
    run("x = generate blobs n=1 d=1 k=1; m = generate moves n=21; similarity x x top=1; plot; plot x; show "
        "m");
    assert_holds(printed(), "the best match for 1 row\n");
    assert_holds(printed(), "\nx: 1 row\n");
    assert_holds(printed(), "... 1 more row\n");
}

TEST(accuracy_is_doubted_where_the_numberings_are_unrelated)
{
    VECTOR("a", 0, 0, 0, 1, 1, 1, 2, 2);
    VECTOR("renumbered", 0, 0, 0, 2, 2, 2, 1, 1);
    VECTOR("guessed", 0, 0, 1, 1, 1, 2, 2, 2);
    run("agreement a renumbered");
    assert_holds(complained(), "do not number their groups alike");
    run("agreement a guessed");
    assert_string_equal(complained(), "");
}

TEST(criteria_disagree_only_if_one_clearly_prefers_another_k)
{
    kl_value *x = new_array("x", KL_FLOAT64, 400, 2);
    for (int i = 0; i < 800; i++) set_element(x, i, random_normal());
    run("a = sweep x k=2..9; b = sweep x k=2..9 criterion=davies_bouldin");
    assert_true(number_of("a.best_k") != number_of("b.best_k"));
    assert_null(strstr(complained(), "disagree"));
}

TEST(a_long_named_result_prints_only_its_ends)
{
    run("x = generate blobs n=9 d=200");
    run("d = describe x");
    assert_int_equal(count_of(printed(), "\n"), 1 + 12 + 2);
    assert_holds(printed(), "show d limit=200 prints every row");
    run("show d limit=200");
    assert_int_equal(count_of(printed(), "\n"), 1 + 200);
}

TEST(a_report_keeps_what_succeeded_and_no_values)
{
    journal_free(&tested->journal);

    int64_t bytes = tested->context.array_bytes;
    run("x = generate blobs n=90 k=3; s = sweep x k=2..3; plot s; help; plot x out=x.svg; drop all");
    assert_int_equal(tested->context.array_bytes, bytes);
    refused("count nothing", "nothing");
    run("report out=r.html");
    const char *page = file_text("r.html");
    assert_holds(page, "5 commands, run by kloupe");
    assert_holds(page, "<dt>best_k</dt><dd>3</dd>");
    assert_holds(page, "<p class=\"note\">the best k, 3, is the largest tried");
    assert_int_equal(count_of(page, "<svg"), 2); /* the sweep's curve is drawn once */
    assert_int_equal(count_of(page, "<td class=\"share\">"), 2);
    refused("report out=r.html", "overwrite=yes");
    refused("report out=r.pdf", ".html");
    refused("report", "out=report.html");
}

TEST(a_report_of_a_long_session_says_what_it_left_out)
{
    run("m = generate moves n=9");
    for (int i = 0; i < 200; i++) run("c%d = count m", i);
    run("report out=r.html");
    assert_holds(file_text("r.html"), "the report had no room for");
    assert_holds(file_text("r.html"), "<code>c199 = count m</code>");
    assert_null(strstr(file_text("r.html"), "<code>c0 = "));
}

int test_rendering(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(each_format_renders_the_same_result),
        LISTED(json_numbers_round_trip_and_long_fields_are_kept_back),
        LISTED(a_large_table_shows_its_corners),
        LISTED(quiet_prints_only_what_show_and_plot_ask_for),
        LISTED(names_from_files_stay_text),
        LISTED(a_column_keeps_its_name_when_taken_alone),
        LISTED(one_of_a_thing_is_singular),
        LISTED(a_long_named_result_prints_only_its_ends),
        LISTED(a_report_keeps_what_succeeded_and_no_values),
        LISTED(a_report_of_a_long_session_says_what_it_left_out),
        LISTED(accuracy_is_doubted_where_the_numberings_are_unrelated),
        LISTED(criteria_disagree_only_if_one_clearly_prefers_another_k),
    };
    return cmocka_run_group_tests_name("rendering", tests, NULL, NULL) + test_plots();
}
