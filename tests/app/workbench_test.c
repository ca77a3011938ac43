/* The workbench's parts that need no terminal. tests/program/terminal_test.sh drives the whole. */
#include "app/tui/panes.h"
#include "tests/support/support.h"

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

int test_workbench(void)
{
    const struct CMUnitTest tests[] = {
        LISTED(panes_cover_any_screen_exactly_once),
        LISTED(the_transcript_keeps_its_last_lines_and_the_start_of_long_ones),
        LISTED(a_busy_workbench_is_drawn_at_any_size_with_its_cursor_on_screen),
    };
    return cmocka_run_group_tests_name("workbench", tests, NULL, NULL);
}
