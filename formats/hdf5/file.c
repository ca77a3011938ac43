#include "formats/hdf5/file.h"

#include <errno.h>
#include <lzf.h>

#include "engine/core/memory.h"
#include "formats/hdf5/driver.h"

void kl_hdf5_close(const hid_t *id)
{
    if (*id >= 0) H5Idec_ref(*id);
}

/* Decodes h5py's lzf filter, whose third setting is a chunk's size. */
static size_t decompress_lzf(unsigned flags, size_t count, const unsigned *settings, size_t bytes,
                             size_t *size, void **buffer)
{
    for (size_t room = count > 2 && settings[2] ? settings[2] : *size + 1;
         flags & H5Z_FLAG_REVERSE && room <= UINT32_MAX; room *= 2) {
        void *unpacked = H5allocate_memory(room, false);
        size_t length = unpacked ? lzf_decompress(*buffer, (unsigned)bytes, unpacked, (unsigned)room) : 0;
        bool needs_more = unpacked && length == 0 && errno == E2BIG;
        H5free_memory(length ? *buffer : unpacked);
        if (length) {
            *buffer = unpacked;
            *size = room;
        }
        if (!needs_more) return length;
    }
    return 0;
}

void kl_hdf5_start(void)
{
    H5dont_atexit(); /* libhdf5's exit handler crashes over a file that it failed to close */
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, KL_LZF_FILTER, 0, 1, "lzf", NULL, NULL, decompress_lzf});
}

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *kept)
{
    if (depth > 0 || !error->desc) return 0;
    kl_small_string *reason = kept;
    const char *system = strstr(error->desc, "error message = '");
    const char *text = system && !strstr(error->desc, "lock") ? strchr(system, '\'') + 1 : error->desc;
    snprintf(reason->text, sizeof reason->text, "%.*s", (int)strcspn(text, text == error->desc ? "\n" : "'"),
             text);
    return 0;
}

kl_small_string kl_hdf5_reason(void)
{
    kl_small_string reason = {"no reason given"};
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &reason);
    return reason;
}

static bool is_unknown_version(const char *reason)
{
    return strstr(reason, "bad superblock version") || strstr(reason, "fail if unknown") ||
           (strstr(reason, "version number") && strstr(reason, "message"));
}

/* From superblock version 2 on, structures have checksums, which rule out damage. */
bool kl_hdf5_is_too_new(const kl_hdf5_file *file)
{
    return is_unknown_version(kl_hdf5_reason().text) && kl_hdf5_superblock_of(file->input).version >= 2;
}

kl_status kl_hdf5_fail(const kl_hdf5_file *file, const char *what)
{
    const kl_input *input = file->input;
    kl_small_string reason = kl_hdf5_reason();
    const char *declared = strstr(reason.text, "stored_eof = ");
    if (declared)
        return kl_fail(file->job, KL_FILE_ERROR,
                       "%s is cut short: it should have %s bytes, and it has %ld. Fetch or save it again",
                       input->path, declared + strlen("stored_eof = "), input->size);
    if (strstr(reason.text, "to lock") || strstr(reason.text, "already open for write"))
        return kl_fail(file->job, KL_FILE_ERROR,
                       "%s is locked by a program that is writing it. Close it there first", input->path);
    if (is_unknown_version(reason.text))
        return kl_fail(file->job, KL_FILE_ERROR,
                       "%s is %stoo new for HDF5 %d.%d.%d, which this kloupe uses (%s). Build kloupe with a "
                       "later HDF5, or save the file with libver=\"v108\" in h5py",
                       input->path, kl_hdf5_is_too_new(file) ? "" : "either damaged or ", H5_VERS_MAJOR,
                       H5_VERS_MINOR, H5_VERS_RELEASE, reason.text);
    return kl_fail(file->job, KL_FILE_ERROR, "%s %s: it is damaged, cut short or not HDF5 (%s)", what,
                   input->path, reason.text);
}

static herr_t find_unreadable(unsigned depth, const H5E_error2_t *error, void *found)
{
    (void)depth;
    *(bool *)found |= error->min_num == H5E_CANTPROTECT || error->min_num == H5E_CANTDECODE;
    return 0;
}

static herr_t on_error(hid_t stack, void *file)
{
    bool is_unreadable = false;
    H5Ewalk2(stack, H5E_WALK_UPWARD, find_unreadable, &is_unreadable);
    if (is_unreadable) kl_hdf5_fail(file, "cannot read");
    return 0;
}

const kl_hdf5_file *kl_hdf5_watch(const kl_hdf5_file *file)
{
    H5E_auto2_t handler = NULL;
    void *before = NULL;
    H5Eget_auto2(H5E_DEFAULT, &handler, &before);
    H5Eset_auto2(H5E_DEFAULT, file ? on_error : NULL, (void *)file);
    return handler == on_error ? before : NULL;
}

bool kl_is_hdf5(const kl_input *input)
{
    return kl_hdf5_superblock_of(input).version >= 0;
}

/* An ordinary file is opened by its own path, because its external links are relative to that. */
kl_hdf5_file kl_hdf5_open(kl_job *job, const kl_input *input)
{
    kl_hdf5_start();
    KL_SCOPED access = kl_hdf5_read_access();
    kl_hdf5_file file = {
        job, input,
        H5Fopen(input->copied ? kl_name_to_reopen(input).text : input->path, H5F_ACC_RDONLY, access), 0,
        H5I_INVALID_HID};
    if (file.id < 0) kl_hdf5_fail(&file, "cannot open");
    return file;
}

kl_small_string kl_hdf5_name(hid_t object)
{
    kl_small_string name = {""};
    H5Iget_name(object, name.text, sizeof name.text);
    return name;
}

bool kl_hdf5_has(hid_t object, const char *attribute)
{
    return H5Aexists(object, attribute) > 0;
}

void kl_hdf5_add_strings(kl_job *job, kl_text_column *column, hid_t type, const char *data, int64_t stride,
                         int64_t count)
{
    bool is_variable = H5Tis_variable_str(type) > 0, is_spaced = H5Tget_strpad(type) == H5T_STR_SPACEPAD;
    size_t size = H5Tget_size(type);
    for (int64_t i = 0; i < count && job->status == KL_OK; i++) {
        const char *text = data + i * stride;
        if (is_variable) memcpy(&text, data + i * stride, sizeof(const char *));
        int64_t length = text ? (int64_t)strnlen(text, is_variable ? SIZE_MAX / 2 : size) : 0;
        while (is_spaced && length > 0 && text[length - 1] == ' ') length--;
        kl_add_text(job, column, length ? text : NULL, length);
    }
}

void kl_hdf5_reclaim(hid_t type, void *data, int64_t count)
{
    if (H5Tdetect_class(type, H5T_STRING) <= 0 && H5Tdetect_class(type, H5T_VLEN) <= 0) return;
    KL_SCOPED space = H5Screate_simple(1, &(hsize_t){(hsize_t)count}, NULL);
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type, space, H5P_DEFAULT, data);
#else
    H5Dvlen_reclaim(type, space, H5P_DEFAULT, data);
#endif
}

static hid_t open_attribute(hid_t object, const char *name, int64_t *count)
{
    hid_t attribute = kl_hdf5_has(object, name) ? H5Aopen(object, name, H5P_DEFAULT) : H5I_INVALID_HID;
    KL_SCOPED space = H5Aget_space(attribute);
    *count = H5Sget_simple_extent_npoints(space);
    return attribute;
}

kl_value *kl_hdf5_texts(kl_job *job, hid_t object, const char *attribute)
{
    int64_t count;
    KL_SCOPED id = open_attribute(object, attribute, &count);
    KL_SCOPED type = H5Aget_type(id);
    if (count < 0 || H5Tget_class(type) != H5T_STRING) return NULL;
    kl_text_column column = {0};
    char *data = kl_allocate(job, count, (int64_t)H5Tget_size(type));
    if (data && count > 0 && H5Aread(id, type, data) >= 0) {
        kl_hdf5_add_strings(job, &column, type, data, (int64_t)H5Tget_size(type), count);
        kl_hdf5_reclaim(type, data, count);
    }
    kl_free(data);
    return kl_finish_text_column(job, &column);
}

kl_small_string kl_hdf5_string(hid_t object, const char *attribute)
{
    int64_t count;
    kl_small_string word = {""};
    KL_SCOPED id = open_attribute(object, attribute, &count);
    KL_SCOPED type = H5Aget_type(id);
    char *text = NULL;
    if (count != 1 || H5Tget_class(type) != H5T_STRING) return word;
    if (H5Tis_variable_str(type) <= 0 && H5Tget_size(type) < sizeof word.text) H5Aread(id, type, word.text);
    else if (H5Tis_variable_str(type) > 0 && H5Aread(id, type, &text) >= 0 && text)
        snprintf(word.text, sizeof word.text, "%s", text);
    H5free_memory(text);
    return word;
}

int kl_hdf5_numbers(hid_t object, const char *attribute, double *numbers, int max_count)
{
    int64_t count;
    KL_SCOPED id = open_attribute(object, attribute, &count);
    return count > 0 && count <= max_count && H5Aread(id, H5T_NATIVE_DOUBLE, numbers) >= 0 ? (int)count : 0;
}

hid_t kl_hdf5_native(kl_dtype dtype)
{
    return (const hid_t[KL_DTYPES]){H5T_NATIVE_INT8,  H5T_NATIVE_INT16,  H5T_NATIVE_INT32,  H5T_NATIVE_INT64,
                                    H5T_NATIVE_UINT8, H5T_NATIVE_UINT16, H5T_NATIVE_UINT32, H5T_NATIVE_UINT64,
                                    H5T_NATIVE_FLOAT, H5T_NATIVE_DOUBLE}[dtype];
}
