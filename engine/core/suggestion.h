/* The candidate nearest to a misspelt word, as " Did you mean X?", or an empty text if none is near. */
#pragma once

typedef struct {
    const char *misspelt;
    int distance;
    char text[120];
} kl_suggestion;

void kl_consider(kl_suggestion *best, const char *candidate);

/* Suggests `meant` in preference to any candidate, whatever its edit distance. */
void kl_suggest(kl_suggestion *best, const char *meant);
