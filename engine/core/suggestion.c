#include "engine/core/suggestion.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "kernels/dtype.h"

/* Levenshtein distance, with a swap of adjacent letters counting as one edit. */
static int edit_distance(const char *a, const char *b)
{
    enum { LONGEST = 40 };
    int rows = (int)strnlen(a, LONGEST), columns = (int)strnlen(b, LONGEST), cost[LONGEST + 1][LONGEST + 1];
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0) continue;
            int replaced =
                cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
            cost[i][j] = KL_MIN(replaced, KL_MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = KL_MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void kl_suggest(kl_suggestion *best, const char *meant)
{
    best->distance = 0;
    snprintf(best->text, sizeof best->text, " Did you mean %.100s?", meant);
}

void kl_consider(kl_suggestion *best, const char *candidate)
{
    int length = (int)strlen(best->misspelt), distance = edit_distance(best->misspelt, candidate);
    if (length >= 3 && strncmp(best->misspelt, candidate, (size_t)length) == 0) distance = 1;
    if (distance > KL_MAX(1, (length + 1) / 3) || distance >= length + (length == 1) ||
        (best->text[0] && distance >= best->distance))
        return;
    kl_suggest(best, candidate);
    best->distance = distance;
}
