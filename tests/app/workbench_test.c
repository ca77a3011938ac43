/* The workbench's parts that need no terminal. tests/program/terminal_test.sh drives the whole. */
#include "app/render/page.h"
#include "app/tui/expression_names.h"
#include "app/tui/panes.h"
#include "tests/app/app.h"

TEST(panes_cover_any_screen_exactly_once)
{
    for (int size = 0; size < 130 * 50 * VIEWS; size++) {
        layout_request asked = {1 + size % 130,      1 + size / 130 % 50, (view)(size / 130 / 50),
                                1 + size % 7 * 3,    size % 11,           size % 8,
                                size % 8 + size % 13};
        screen_layout placed = lay_out_screen(asked);
        const pane panes[] = {placed.status,     placed.plot, placed.values, placed.timing,
                              placed.transcript, placed.keys, placed.prompt, placed.hint};
        char covered[50][130] = {0};
        int cells = 0;
        for (const pane *at = panes; at < panes + KL_LENGTH(panes); at++) {
            assert_true(at->height >= 0 && at->x >= 0 && at->y >= 0 && at->x + at->width <= asked.width &&
                        at->y + at->height <= asked.height);
            for (int i = 0; i < at->width * at->height; i++)
                cells += covered[at->y + i / at->width][at->x + i % at->width]++ ? 1 << 16 : 1;
        }
        assert_int_equal(cells, asked.width * asked.height);
        assert_true(placed.prompt.height > 0);
        assert_true(placed.plot.height > 0 || asked.view == VIEW_TRANSCRIPT || asked.height < 12 ||
                    asked.width < 20);
    }
}

TEST(the_transcript_keeps_its_last_lines_and_the_start_of_long_ones)
{
    transcript *lines = scratch(1, sizeof *lines);
    for (int i = 0; i < MAX_LINES + 5; i++)
        transcript_write(lines, formatted("%05d\n", i).text, 6, INK_PLAIN);
    assert_string_equal(transcript_line_back(lines, MAX_LINES - 1)->text, "00005");
    assert_null(transcript_line_back(lines, MAX_LINES));
    for (int i = 0; i < LONGEST_LINE; i++) transcript_write(lines, "abc", 3, INK_PLAIN);
    transcript_write(lines, "\n\nend", 5, INK_BOLD);
    assert_int_equal(strlen(transcript_line_back(lines, 2)->text), LONGEST_LINE);
    assert_string_equal(transcript_line_back(lines, 1)->text, "");
    assert_string_equal(transcript_line_back(lines, 0)->text, "end");
    transcript_free(lines);
}

TEST(a_busy_workbench_is_drawn_at_any_size_with_its_cursor_on_screen)
{
    shared_state *shared = scratch(1, sizeof *shared);
    run("x = generate blobs n=200; a_name_that_goes_on_and_on = sweep x");
    figure_of_timeline("sweep", &tested->timings[1].timeline, &shared->timing);
    shared->has_timing = true;
    shared->partial = &shared->timing;
    shared->running = shared->device = formatted("%0100d", 0);
    transcript_write(&shared->transcript, printed(), strlen(printed()), INK_PLAIN);
    viewpoint from = {.values = take_inventory(&tested->workspace),
                      .prompt = "kloupe> ",
                      .line = "sweep 日本\ne\xcc\x81\t\x01 k=2"};
    for (int size = 0; size < 45 * 30; size++) {
        cell_canvas sheet;
        assert_true(cells_open(&sheet, 1 + size % 45 * 2, 1 + size / 45, (look){size % 2, size % 3}));
        from.point = size % 2 ? (int)strlen(from.line) : 9;
        from.scroll = size % 50;
        draw_workbench(&sheet, shared, &from);
        assert_in_range(from.cursor_x, 0, sheet.canvas.width - 1);
        assert_in_range(from.cursor_y, 0, sheet.canvas.height - 1);
        cells_close(&sheet);
    }
    inventory_free(&from.values);
    transcript_free(&shared->transcript);
}

TEST(the_values_take_the_room_that_the_timing_leaves)
{
    layout_request asked = {160, 48, VIEW_ALL, 1, .value_count = 3, .timing_rows = 2, .max_timing_rows = 9};
    assert_int_equal(lay_out_screen(asked).timing.height, 9 + 2);
    asked.value_count = 40;
    screen_layout placed = lay_out_screen(asked);
    assert_int_equal(placed.timing.height, 2 + 2);
    assert_int_equal(placed.values.height, placed.plot.height - placed.timing.height);
}

/* Turns to the page, summarises it, and draws it as the workbench would. */
static cell_canvas page_on_cells(figure *shown, const kl_value *value, viewport *page, int width, int height)
{
    kl_job job;
    kl_job_begin(&job, &tested->context);
    cell_canvas sheet;
    for (int pass = 0; pass < 3;
         pass++) { /* to move the view into range, to see what is in it, and to draw it */
        if (pass > 0) cells_close(&sheet);
        assert_true(cells_open(&sheet, width, height, (look){0}));
        draw_figure(shown, &sheet.canvas, page);
        if (!holds_page(shown, *page)) turn_page(&job, value, *page, shown);
        while (summarise_next_column(&job, value, *page, shown)) continue;
    }
    assert_int_equal(job.status, KL_OK);
    kl_job_free(&job);
    return sheet;
}

TEST(a_page_summarises_each_column_over_all_its_rows)
{
    write_text("t.csv", "kind,kids,spend\na,0,1.5\nb,0,\nb,2,12.25\n,0,13.5\n");
    run("load t.csv");
    figure *shown = start_pages("t", value_of("t"));
    cell_canvas sheet = page_on_cells(shown, value_of("t"), &(viewport){0}, 49, 8);
    static const char *const lines[] = {"   kind          kids           spend            ",
                                        "   text  25% NA  int64   0% NA  float64  25% NA  ",
                                        "   b        50%  ████    ▃▃▃▃   █         ██     ",
                                        "   a        25%  0          2   1.5     13.5     ",
                                        "0  a                         0             1.50  ",
                                        "1  b                         0              NaN  ",
                                        "2  b                         2            12.25  ",
                                        "3  NA                        0            13.50  "};
    for (int row = 0; row < 8; row++) assert_string_equal(line_of(sheet, row), lines[row]);
    cells_close(&sheet);
    free(shown);
}

TEST(every_page_shows_its_own_rows_and_columns)
{
    kl_value *x = new_array("x", KL_INT64, 1000, 60);
    for (int i = 0; i < 60000; i++) set_element(x, i, i);
    figure *shown = start_pages("x", x);
    for (int turn = 0; turn < 60; turn++) {
        viewport page = {.row = random_below(1200) - 100, .column = random_below(70) - 5};
        cell_canvas sheet = page_on_cells(shown, x, &page, 20 + 7 * turn, 7 + turn % 9);
        for (int i = 0; i < page.rows; i++) {
            char *at = (char *)line_of(sheet, 4 + i);
            assert_int_equal(strtol(at, &at, 10), page.row + i);
            for (int j = 0; j < page.columns; j++)
                assert_int_equal(strtol(at, &at, 10), (page.row + i) * 60 + page.column + j);
        }
        char *range = (char *)line_of(sheet, 3);
        for (int j = 0; j < 2 * page.columns; j++)
            assert_int_equal(strtol(range, &range, 10), page.column + j / 2 + j % 2 * 59940);
        cells_close(&sheet);
    }
    free(shown);
}

static void append_name(void *list, const char *text)
{
    kl_append_to_list(list, sizeof(kl_small_string), text);
}

TEST(an_expression_completes_columns_fields_and_functions)
{
    static const char *const cases[][2] = {{"1+lo", "loan, log(, log1p(, log2(, log10("},
                                           {"sqrt(Bo", "`Body Mass`"},
                                           {"2*`Body M", "Body Mass`"},
                                           {"(t.l", "t.loan"},
                                           {"t.`Bo", "Body Mass`"},
                                           {"loan == 'lo", ""},
                                           {"a<fi", "fit, fill("}};
    write_text("t.csv", "loan,Body Mass\n1,2\n");
    run("load t.csv; fit = kmeans t k=1");
    inventory values = take_inventory(&tested->workspace);
    for (int i = 0; i < KL_LENGTH(cases); i++) {
        kl_small_string list = {""};
        list_expression_names(&values, "t", cases[i][0], append_name, list.text);
        assert_string_equal(list.text, cases[i][1]);
    }
    inventory_free(&values);
}

int test_workbench(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(panes_cover_any_screen_exactly_once),
        LISTED(the_transcript_keeps_its_last_lines_and_the_start_of_long_ones),
        LISTED(a_busy_workbench_is_drawn_at_any_size_with_its_cursor_on_screen),
        LISTED(the_values_take_the_room_that_the_timing_leaves),
        LISTED(a_page_summarises_each_column_over_all_its_rows),
        LISTED(every_page_shows_its_own_rows_and_columns),
        LISTED(an_expression_completes_columns_fields_and_functions),
    };
    return cmocka_run_group_tests_name("workbench", tests, NULL, NULL);
}
