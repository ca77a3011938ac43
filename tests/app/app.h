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
