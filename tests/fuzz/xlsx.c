/* Loads a workbook whose parts are the input's first four lines: the workbook, the styles, the strings and a
 * sheet. They are zipped here, since nearly any change to an archive would fail its checksums. */
#include <stdlib.h>
#include <zip.h>

#include "tests/fuzz/loading.h"

#define LINK(kind) "<Relationship Id='" kind "' Type='/" kind "' Target='" kind "'/>"

static void add_part(zip_t *zip, const char *name, const void *bytes, size_t size)
{
    const zip_int64_t index = zip_file_add(zip, name, zip_source_buffer(zip, bytes, size, 0), 0);
    if (index < 0 || zip_set_file_compression(zip, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0) abort();
}

/* Returns an archive for free. */
static char *zipped(const uint8_t *data, size_t size, size_t *length)
{
    static const char *const parts[] = {"officeDocument", "styles", "sharedStrings", "worksheet"};
    static const char links[] =
        "<a>" LINK("officeDocument") LINK("styles") LINK("sharedStrings") LINK("worksheet") "</a>";
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_t *zip = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    zip_source_keep(memory);
    add_part(zip, "_rels/.rels", links, sizeof links - 1);
    add_part(zip, "_rels/officeDocument.rels", links, sizeof links - 1);
    for (size_t i = 0, at = 0; i < KL_LENGTH(parts) && at < size; i++) {
        const uint8_t *end = memchr(data + at, '\n', size - at);
        const size_t line = end ? (size_t)(end - data) - at : size - at;
        add_part(zip, parts[i], data + at, line);
        at += line + 1;
    }
    const size_t room = size + 4096;
    char *archive = malloc(room);
    if (!archive || zip_close(zip) != 0 || zip_source_open(memory) != 0) abort();
    *length = (size_t)zip_source_read(memory, archive, room);
    zip_source_close(memory);
    zip_source_free(memory);
    return archive;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length;
    char *archive = zipped(data, size, &length);
    kl_context context;
    kl_job job;
    begin_fuzzed_job(&job, &context);
    end_fuzzed_job(
        &job, load_bytes(&job, archive, length, (kl_load_options){KL_XLSX, .limit = size % 3 == 0 ? 2 : 0}));
    free(archive);
    return 0;
}
