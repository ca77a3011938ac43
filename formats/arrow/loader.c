#include "formats/arrow/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char module_name[] = "libkloupe-arrow.so";

/* Finds the folder of the program or shared library that holds this code. */
static bool find_own_folder(char folder[PATH_MAX])
{
    struct link_map *own = NULL;
    if (!dladdr1(module_name, &(Dl_info){0}, (void **)&own, RTLD_DL_LINKMAP) ||
        !realpath(own->l_name[0] ? own->l_name : "/proc/self/exe", folder))
        return false;
    *strrchr(folder, '/') = '\0';
    return true;
}

/* The module lies beside a library, and beside a program until that is installed. For a program that links
 * libkloupe.a, the dynamic linker's own search finds it. */
static void *open_module(void)
{
    static const char *const places[] = {".", LIBRARIES_FROM_PROGRAM};
    char folder[PATH_MAX], path[2 * PATH_MAX];
    const bool has_folder = find_own_folder(folder);
    for (int i = 0; has_folder && i < KL_LENGTH(places); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", folder, places[i], module_name);
        if (access(path, F_OK) == 0) return dlopen(path, RTLD_LAZY);
    }
    return dlopen(module_name, RTLD_LAZY);
}

const kl_arrow_module *kl_load_arrow_module(kl_job *job, const char *path)
{
    void *library = open_module();
    const kl_arrow_module *module = library ? dlsym(library, "kl_arrow") : NULL;
    if (module && module->version == KL_ARROW_VERSION) return module;
    kl_fail(
        job, KL_FILE_ERROR,
        "%s needs kloupe's module for Parquet and Feather, which cannot be loaded (%s). To get it, install "
        "Apache Arrow or pyarrow, and build kloupe again; ./run build and ./run install do both",
        path, module ? "it is of another version" : dlerror());
    return NULL;
}
