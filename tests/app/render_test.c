#include "tests/support/support.h"

static int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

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
    assert_holds(printed(), "2\ncounts of 2 values\n");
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

TEST(grouping_bins_hides_no_spike)
{
    for (int spike = 0; spike < 1024; spike += 93) {
        kl_value *x = new_array("x", KL_INT32, 2024, 0);
        for (int i = 0; i < 2024; i++) set_element(x, i, i < 1024 ? i : spike);
        run("r = count x");
        run("plot r");
        assert_int_equal(count_of(printed(), "█"), 12);
        assert_holds(printed(), "1000 ┤");
        assert_holds(printed(), "the tallest of");
    }
}

TEST(plots_name_what_they_show_in_unicode_or_ascii)
{
    static const char *const plots[][2] = {{"s", "silhouette (sqeuclidean) by k"},
                                           {"s", "best k = 3"},
                                           {"s kind=inertia log=yes", "inertia (log scale)"},
                                           {"t", "from \\ to"},
                                           {"t", " 0.33"},
                                           {"h", "histogram of 600 values"},
                                           {"b", "\nper-tile "},
                                           {"timing", "host"},
                                           {"x by=s.labels", "300 rows"},
                                           {"wide", "component 2"},
                                           {"knives", "silhouettes (cityblock), mean 0."}};
    run("x = generate blobs n=300 k=3; s = sweep x k=1..6; m = generate moves; t = transitions m; h = "
        "histogram x; b = bench runs=1 strategy=per-tile,auto count m");
    run("wide = generate blobs d=5; knives = silhouette x s.labels metric=cityblock");
    for (int i = 0; i < 2 * KL_LENGTH(plots); i++) {
        tested->console.look.ascii = i % 2;
        run("plot %s", plots[i / 2][0]);
        assert_holds(printed(), plots[i / 2][1]);
        assert_int_equal(strchr(printed(), '\xe2') == NULL, i % 2);
    }
    refused("plot s kind=elbow", "inertia");
}

TEST(every_figure_can_be_drawn_at_any_size)
{
    static const char *const names[] = {"s",    "one", "t",    "wide", "h", "c",     "few",
                                        "none", "r",   "time", "x",    "m", "knives"};
    run("x = generate blobs n=300; s = sweep x; one = sweep x k=1; r = pick s k=4; m = generate moves n=900 "
        "states=200; wide = transitions m");
    VECTOR("nothing", (double)NAN);
    run("knives = silhouette x r.labels");
    run("t = transitions r.labels; h = histogram x bins=9000; c = count m; few = count m top=70; none = "
        "count nothing; time = timing");
    for (int i = 0; i < 2 * KL_LENGTH(names); i++) {
        kl_job job;
        kl_job_begin(&job, &tested->context);
        figure *drawn = figure_of(&job, value_of(names[i / 2]), (figure_options){.log = i % 2});
        assert_non_null(drawn);
        for (int size = 0; size < 144; size++) {
            cell_canvas sheet;
            assert_true(cells_open(&sheet, size / 12 * (size / 12) + 1, size % 12 * (size % 12) / 3 + 1,
                                   (look){.coloured = size % 2}));
            draw_figure(drawn, &sheet.canvas);
            bool has_ink = false;
            for (int at = 0; at < sheet.canvas.width * sheet.canvas.height; at++)
                has_ink |= strcmp(sheet.cells[at].text, " ") != 0;
            assert_true(has_ink || sheet.canvas.width < 10);
            cells_close(&sheet);
        }
        free(drawn);
    }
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
    assert_holds(printed(), "\n1 row\n");
    assert_holds(printed(), "... 1 more row\n");
}

int test_rendering(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(each_format_renders_the_same_result),
        LISTED(json_numbers_round_trip_and_long_fields_are_kept_back),
        LISTED(a_large_table_shows_its_corners),
        LISTED(quiet_prints_only_what_show_and_plot_ask_for),
        LISTED(names_from_files_stay_text),
        LISTED(grouping_bins_hides_no_spike),
        LISTED(plots_name_what_they_show_in_unicode_or_ascii),
        LISTED(every_figure_can_be_drawn_at_any_size),
        LISTED(a_column_keeps_its_name_when_taken_alone),
        LISTED(one_of_a_thing_is_singular),
    };
    return cmocka_run_group_tests_name("rendering", tests, NULL, NULL);
}
