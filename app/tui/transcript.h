/* The lines that commands have printed. Only the last MAX_LINES are kept, and only the start of a very long
 * one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "app/render/canvas.h"

typedef struct {
    char *text;
    ink ink;
} transcript_line;

enum { MAX_LINES = 10000, LONGEST_LINE = 1 << 14 };

typedef struct {
    transcript_line lines[MAX_LINES]; /* a ring buffer */
    int64_t count;                    /* of all lines ever written */
    size_t open_length;               /* of the last line, while it lacks its end */
    bool is_open;
} transcript;

void transcript_write(transcript *to, const char *bytes, size_t length, ink colour);

/* Returns the line `back` lines before the last, or NULL past the oldest that is kept. */
const transcript_line *transcript_line_back(const transcript *of, int64_t back);

void transcript_free(transcript *freed);
