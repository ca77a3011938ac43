#include "formats/zip_archive.h"

#include <unistd.h>

zip_t *kl_open_zip(kl_job *job, const kl_input *input, const char *kind)
{
    int copy = dup(input->descriptor), code = 0;
    zip_t *zip = zip_fdopen(copy, 0, &code);
    if (zip) return zip;
    close(copy);
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    kl_fail(job, KL_FILE_ERROR, "%s is cut short, damaged or not %s (%s). Fetch or save it again",
            input->path, kind, zip_error_strerror(&error));
    zip_error_fini(&error);
    return NULL;
}
