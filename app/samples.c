#include "app/samples.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME "SAMPLES="

static char definition[sizeof NAME + PATH_MAX] = NAME;
static bool is_found;

/* Searches relative to the executable, so that an installed tree can be moved. */
const char *samples_folder(void)
{
    static const char *const places[] = {SAMPLES_FROM_PROGRAM, "sample_data", "../sample_data", NULL};
    char program[PATH_MAX] = "", path[2 * PATH_MAX], *folder = definition + strlen(NAME);
    if (is_found) return folder;
    if (readlink("/proc/self/exe", program, sizeof program - 1) <= 0) return NULL;
    *strrchr(program, '/') = '\0';
    for (const char *const *place = places; *place; place++) {
        snprintf(path, sizeof path, "%s/%s/demo.kl", program, *place);
        if (!realpath(path, folder)) continue;
        *strrchr(folder, '/') = '\0';
        is_found = true;
        return folder;
    }
    return NULL;
}

char *samples_definition(void)
{
    return definition;
}

exit_status say_samples_are_missing(void)
{
    fputs("kloupe: the sample data is not in " SAMPLES_FROM_PROGRAM
          " or sample_data, seen from the program's folder. "
          "To install kloupe with it, use cmake --install\n",
          stderr);
    return EXIT_FAILED;
}
