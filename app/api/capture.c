#include "app/api/capture.h"

#include <stdlib.h>

FILE *open_capture(kl_job *job, capture *opened)
{
    *opened = (capture){0};
    opened->file = open_memstream(&opened->text, &opened->length);
    if (!opened->file) kl_fail(job, KL_NO_MEMORY, "not enough memory");
    return opened->file;
}

void close_capture(kl_job *job, capture *closed, kl_value *result, const char *field)
{
    if (closed->file && (fclose(closed->file) != 0 || !closed->text))
        kl_fail(job, KL_NO_MEMORY, "not enough memory");
    if (result && closed->length > 0 && job->status == KL_OK)
        kl_add_field(job, result, field, kl_string(job, closed->text), 0);
    free(closed->text);
}
