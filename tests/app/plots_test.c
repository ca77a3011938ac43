/* Plots: every number, label and colour must be true of what it marks. */
#include "tests/app/app.h"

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
            draw_figure(drawn, &sheet.canvas, &(viewport){0});
            bool has_ink = false;
            for (int at = 0; at < sheet.canvas.width * sheet.canvas.height; at++)
                has_ink |= strcmp(sheet.cells[at].text, " ") != 0;
            assert_true(has_ink || sheet.canvas.width < 10);
            cells_close(&sheet);
        }
        free(drawn);
    }
}

/* Draws a value's figure on cells, which last until the test ends. */
static cell_canvas drawn_on_cells(const char *name, figure_options options, int width, int height,
                                  viewport *page)
{
    kl_job job;
    kl_job_begin(&job, &tested->context);
    figure *drawn = figure_of(&job, value_of(name), options);
    assert_non_null(drawn);
    kl_job_free(&job);
    cell_canvas sheet;
    assert_true(cells_open(&sheet, width, height, (look){.coloured = true}));
    draw_figure(drawn, &sheet.canvas, page);
    free(drawn);
    cell_canvas kept = sheet;
    kept.cells =
        memcpy(scratch(width * height, sizeof(cell)), sheet.cells, (size_t)(width * height) * sizeof(cell));
    cells_close(&sheet);
    return kept;
}

TEST(a_tall_heat_map_is_paged_and_each_number_is_its_cells_own)
{
    run("m = generate moves n=3000 states=4; t = transitions m order=3");
    const kl_value *chances = value_of("t.probability");
    for (int height = 5; height < 70; height += 8) {
        int64_t next = 0;
        for (viewport page = {0}; next < 64; page.row += page.rows) {
            cell_canvas sheet = drawn_on_cells("t", (figure_options){0}, 46, height, &page);
            assert_int_equal(page.has_more, height < 67);
            for (int i = 0; i < page.rows; i++) {
                char *at = (char *)line_of(sheet, 1 + i);
                int64_t context = 0;
                for (int place = 0; place < 3; place++) context = 4 * context + strtol(at, &at, 10);
                assert_int_equal(context, page.row + i);
                for (int j = 0; j < 4; j++)
                    assert_near(strtod(at, &at), kl_real_at(chances, 4 * context + j), 0.00051);
                next += context == next;
            }
        }
    }
    run("plot t; plot t out=t.svg");
    assert_int_equal(count_of(printed(), "0."), 256 + 1); /* and the colour bar's end */
    assert_int_equal(count_of(file_text("t.svg"), ">0."), 256 + 1);
}

TEST(merged_cells_have_no_numbers_and_say_so)
{
    run("m = generate moves n=9000 states=2; t = transitions m order=9");
    for (int height = 4; height < 300; height *= 2) {
        cell_canvas sheet = drawn_on_cells("t", (figure_options){0}, 120, height, &(viewport){0});
        int notes = 0;
        for (int row = 0; row < height; row++) {
            assert_null(strstr(line_of(sheet, row), " 0.5"));
            notes += count_of(line_of(sheet, row), "each shade is the largest of");
        }
        assert_int_equal(notes, 1);
    }
    new_array("x", KL_INT32, 1000, 1000);
    run("plot x kind=heatmap");
    assert_holds(printed(), "the largest of 20x16 cells");
    assert_holds(printed(), "\n980..999\n");
}

TEST(column_labels_stay_apart_and_zeros_have_no_shade)
{
    write_text("t.csv", "step\nRegistration\nLeucocytes\nAntibiotics\nTriage\nAdmission\nRelease\nTriage\n");
    run("load t.csv header=yes; r = transitions t.step; plot r out=r.svg");
    assert_int_equal(count_of(file_text("r.svg"), "rotate(-45)"), 6);
    cell_canvas sheet = drawn_on_cells("r", (figure_options){0}, 60, 12, &(viewport){0});
    kl_small_string header = formatted("%s %s ", line_of(sheet, 0), line_of(sheet, 1));
    for (int i = 0; i < 6; i++)
        assert_holds(header.text, formatted(" %s ", kl_text_at(value_of("r.states"), i)).text);
    int shaded = 0;
    for (int at = 2 * 60; at < 8 * 60; at++) shaded += sheet.cells[at].shade != NO_SHADE;
    assert_int_equal(shaded, 6 * 7); /* six pairs occur, and a patch is seven cells wide */
}

TEST(twenty_groups_have_their_own_colours_and_the_rest_are_other)
{
    kl_value *x = new_array("x", KL_FLOAT64, 45, 2), *labels = new_array("labels", KL_INT32, 45, 0);
    for (int i = 0; i < 45; i++) { /* groups 0 to 4 have one row, and 5 to 24 have two */
        int group = i < 25 ? i : i - 20;
        set_element(labels, i, group);
        set_element(x, 2 * i, group);
    }
    cell_canvas sheet = drawn_on_cells("x", (figure_options){.by = labels}, 120, 24, &(viewport){0});
    ink dots[25], *dot = dots;
    for (int at = 0; at < 120 * 24; at++)
        if (sheet.cells[at].dots && dot < dots + 25) *dot++ = sheet.cells[at].ink;
    assert_true(dot == dots + 25);
    for (int group = 0; group < 25; group++) {
        int row = 1 + (group < 5 ? 20 : group - 5);
        const cell *mark = sheet.cells + row * 120;
        while (strcmp(mark->text, "●") != 0) mark++;
        assert_int_equal(mark->ink, dots[group]);
        assert_holds(line_of(sheet, row), group < 5 ? "● other" : formatted("● %d ", group).text);
        for (int before = 4; before < group; before++)
            assert_int_not_equal(terminal_colour(dots[before]), terminal_colour(dots[group]));
    }
}

TEST(a_square_of_like_units_is_drawn_square)
{
    kl_value *x = new_array("x", KL_FLOAT64, 2, 2);
    set_element(x, 2, 7);
    set_element(x, 3, 7);
    run("plot x out=x.svg");
    const char *first = strstr(file_text("x.svg"), "<circle"), *second = strstr(first + 1, "<circle");
    double across = atof(strstr(second, "cx=") + 4) - atof(strstr(first, "cx=") + 4),
           up = atof(strstr(first, "cy=") + 4) - atof(strstr(second, "cy=") + 4);
    assert_true(up > 300);
    assert_near(across, up, 1e-3);
}

TEST(titles_name_the_data_and_what_is_left_out)
{
    write_text("t.csv", "kind,spend,age\na,1,5\nb,2,6\nb,4,\nc,9,3\n");
    run("load t.csv; c = count t.kind top=2; plot c log=yes; plot t x=age y=spend by=kind");
    assert_holds(printed(), "t.kind: counts of 4 values, the 2 commonest of 3 kinds (log scale)\n");
    assert_holds(printed(), "t by kind: 4 rows, less 1 with a missing value\nspend\n");
    assert_holds(printed(), " age\n");
    refused("plot t x=kind y=age", "x=kind is text");
    refused("plot t x=spnd y=age", "spend");
    refused("plot t x=age", "needs y=");
    refused("plot t x=2 y=age", "same column");
    run("m = generate integers shape=99x99; c = count m");
    assert_holds(line_of(drawn_on_cells("c", (figure_options){.log = true}, 50, 6, &(viewport){0}), 0),
                 "count (log scale), each bar the tallest of");
}

TEST(a_fit_shows_its_sizes_and_centroids)
{
    write_text("t.csv", "spend,age\n1000,20\n1200,21\n9000,60\n");
    tested->console.look.ascii = true;
    run("load t.csv; r = kmeans t k=2 init=first; plot r; plot r kind=sizes");
    assert_holds(printed(), "t: sizes and centroids of 2 clusters");
    assert_holds(printed(), "   size      2           1\n");
    assert_holds(printed(), "  spend     1100        9000\n");
    assert_holds(printed(), "    age     20.5        60.0\n");
    assert_holds(printed(), "t: rows in each of 2 clusters");
}

TEST(crosstabs_profiles_and_assignments_have_plots)
{
    write_text("t.csv", "kind,kids,spend\na,0,1\na,0,1\na,1,1\nb,1,5\n");
    run("load t.csv; c = crosstab t.kind t.kids; p = profile t by=t.kind top=1; fit = kmeans t k=2 "
        "init=first; assign t model=fit; plot; plot c; plot p");
    assert_holds(printed(), "t: rows in each of 2 clusters");
    assert_holds(printed(), "t.kind, t.kids: counts of 4 pairs");
    assert_holds(printed(), "t by t.kind: what sets each group apart");
    cell_canvas counts = drawn_on_cells("c", (figure_options){0}, 15, 5, &(viewport){0});
    assert_string_equal(line_of(counts, 0), "       0    1  ");
    assert_string_equal(line_of(counts, 1), "   a   2    1  ");
    assert_string_equal(line_of(counts, 2), "   b   0    1  ");
    cell_canvas effects = drawn_on_cells("p", (figure_options){0}, 24, 5, &(viewport){0});
    assert_holds(line_of(effects, 1), " 2.00");
    assert_holds(line_of(effects, 1), "-2.00");
}

TEST(groups_of_any_shape_have_plots)
{
    VECTOR("x", 100, 20, 0, 21, 1, 22.5, 2.5, 24.5, 4.5, -40);
    run("h = hdbscan x min_size=3 min_samples=1; plot h");
    assert_holds(printed(), "x: 2 clusters in 10 rows");
    assert_holds(printed(), ".=noise");
    run("plot h kind=tree");
    assert_holds(printed(), "0: 4 rows");
    assert_holds(printed(), "1: 4 rows");
    run("y = generate blobs n=3000 k=12; many = hdbscan y min_size=4; none = hdbscan x; plot none kind=tree; "
        "plot none");
    for (int size = 1; size < 40; size += 3)
        drawn_on_cells("many", (figure_options){.kind = "tree"}, 2 * size, size, &(viewport){0});
    assert_holds(line_of(drawn_on_cells("many", (figure_options){.kind = "tree"}, 60, 12, &(viewport){0}), 0),
                 "splits not drawn");
    run("n = neighbors x top=2; plot n; s = stability x k=2..3 runs=2; plot s; p = similarity y above=1; "
        "plot p");
    assert_holds(printed(), "distance to neighbour 2, for 10 rows");
    assert_holds(printed(), "stability by k");
    assert_holds(printed(), "scores of 0 pairs");
    run("plot many x=1 y=0");
    assert_holds(printed(), "3,000 rows");
    refused("g = hierarchy x k=2; plot g kind=tree", "scatter, sizes");
}

int test_plots(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(grouping_bins_hides_no_spike),
        LISTED(plots_name_what_they_show_in_unicode_or_ascii),
        LISTED(every_figure_can_be_drawn_at_any_size),
        LISTED(a_tall_heat_map_is_paged_and_each_number_is_its_cells_own),
        LISTED(merged_cells_have_no_numbers_and_say_so),
        LISTED(column_labels_stay_apart_and_zeros_have_no_shade),
        LISTED(twenty_groups_have_their_own_colours_and_the_rest_are_other),
        LISTED(a_square_of_like_units_is_drawn_square),
        LISTED(titles_name_the_data_and_what_is_left_out),
        LISTED(a_fit_shows_its_sizes_and_centroids),
        LISTED(crosstabs_profiles_and_assignments_have_plots),
        LISTED(groups_of_any_shape_have_plots),
    };
    return cmocka_run_group_tests_name("plots", tests, NULL, NULL);
}
