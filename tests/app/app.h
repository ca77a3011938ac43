/* What the tests of rendering and of the workbench share. */
#pragma once

#include "tests/support/support.h"

int test_plots(void);

static inline int count_of(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

/* Returns a row of the cells as text, which lasts until the test ends. */
static inline const char *line_of(cell_canvas sheet, int row)
{
    char *line = scratch(sheet.canvas.width + 1, sizeof sheet.cells->text), *end = line;
    for (int x = 0; x < sheet.canvas.width; x++)
        end = stpcpy(end, sheet.cells[row * sheet.canvas.width + x].text);
    return line;
}
