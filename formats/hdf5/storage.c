/* Reading a dataset through libhdf5, and the checks that libhdf5 does not make itself. */
#include <limits.h>
#include <sys/stat.h>

#include "formats/hdf5/driver.h"
#include "formats/hdf5/read.h"

static void check_filters(kl_job *job, hid_t dataset, hid_t creation)
{
    for (int i = 0; i < H5Pget_nfilters(creation); i++) {
        char name[64] = "";
        size_t settings = 0;
        H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)i, NULL, &settings, NULL, sizeof name, name, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            kl_fail(job, KL_FILE_ERROR,
                    "%s needs the HDF5 filter %s (%d), which is not installed. Put its plugin on "
                    "HDF5_PLUGIN_PATH, or save the data with gzip",
                    kl_hdf5_name(dataset).text, name, filter);
    }
}

/* libhdf5 looks for a virtual dataset's source beside the file that names it, and then from the working
 * folder. */
static bool source_is_there(hid_t dataset, const char *file, const char *name)
{
    char own[PATH_MAX] = "", beside[2 * PATH_MAX];
    H5Fget_name(dataset, own, sizeof own);
    const char *slash = strrchr(own, '/'), *base = file[0] == '/' ? strrchr(file, '/') + 1 : file;
    snprintf(beside, sizeof beside, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own, base);
    const char *places[] = {strcmp(file, ".") == 0 ? own : file[0] == '/' ? file : beside, beside, base};
    KL_SCOPED access = kl_hdf5_read_access();
    for (int i = 0; i < KL_LENGTH(places); i++) {
        KL_SCOPED source = H5Fopen(places[i], H5F_ACC_RDONLY, access);
        KL_SCOPED found = H5Dopen2(source, name, H5P_DEFAULT);
        if (source >= 0) return found >= 0;
    }
    return false;
}

/* Refuses a virtual dataset or external storage whose files are missing, since that would be read as
 * zeros. */
static void check_other_files(kl_job *job, hid_t dataset, hid_t creation)
{
    size_t sources = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL) H5Pget_virtual_count(creation, &sources);
    for (size_t i = 0; i < sources && job->status == KL_OK; i++) {
        char file[PATH_MAX] = "", name[1024] = "";
        H5Pget_virtual_filename(creation, i, file, sizeof file);
        H5Pget_virtual_dsetname(creation, i, name, sizeof name);
        if (!source_is_there(dataset, file, name))
            kl_fail(job, KL_FILE_ERROR,
                    "%s is a virtual dataset, and its source %s in %s cannot be found. Put that file beside "
                    "this one",
                    kl_hdf5_name(dataset).text, name, file);
    }
    hsize_t left = H5Dget_storage_size(dataset), size = 0;
    for (int i = 0; i < H5Pget_external_count(creation); i++, left -= KL_MIN(left, size)) {
        char file[PATH_MAX] = "";
        off_t offset = 0;
        struct stat status;
        H5Pget_external(creation, (unsigned)i, sizeof file - 1, file, &offset, &size);
        if (left > 0 &&
            (stat(file, &status) != 0 || (hsize_t)status.st_size < (hsize_t)offset + KL_MIN(left, size)))
            kl_fail(job, KL_FILE_ERROR,
                    "%s is kept in the file %s, which is absent or cut short. Its path starts from the "
                    "working folder",
                    kl_hdf5_name(dataset).text, file);
    }
}

kl_status kl_hdf5_check_storage(const kl_hdf5_file *file, hid_t dataset)
{
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    KL_SCOPED space = H5Dget_space(dataset);
    check_filters(file->job, dataset, creation);
    check_other_files(file->job, dataset, creation);
    if (H5Pget_layout(creation) != H5D_VIRTUAL && H5Sget_simple_extent_npoints(space) != 0 &&
        H5Dget_storage_size(dataset) == 0)
        kl_note(file->job, "%s was never written, so it holds only its fill value",
                kl_hdf5_name(dataset).text);
    return file->job->status;
}

int64_t kl_hdf5_band_rows(hid_t dataset, hid_t type)
{
    const double band_bytes = 8 << 20;
    KL_SCOPED creation = H5Dget_create_plist(dataset);
    KL_SCOPED space = H5Dget_space(dataset);
    hsize_t dimensions[H5S_MAX_RANK], chunk[H5S_MAX_RANK] = {1};
    double row_bytes = (double)H5Tget_size(type);
    for (int i = H5Sget_simple_extent_dims(space, dimensions, NULL) - 1; i > 0; i--)
        row_bytes *= (double)dimensions[i];
    if (H5Pget_layout(creation) == H5D_CHUNKED) H5Pget_chunk(creation, H5S_MAX_RANK, chunk);
    return kl_round_up((int64_t)ceil(band_bytes / KL_MAX(row_bytes, 1)), (int64_t)KL_MAX(chunk[0], 1));
}

kl_status kl_hdf5_read_band(const kl_hdf5_file *file, hid_t dataset, hid_t type, int64_t first, int64_t rows,
                            void *to)
{
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, count[H5S_MAX_RANK];
    KL_SCOPED in_file = H5Dget_space(dataset);
    int ndim = H5Sget_simple_extent_dims(in_file, count, NULL);
    count[0] = (hsize_t)rows;
    KL_SCOPED in_memory = H5Screate_simple(KL_MAX(ndim, 1), count, NULL);
    if (file->job->status == KL_OK &&
        ((ndim > 0 && H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) < 0) ||
         H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, to) < 0))
        kl_hdf5_fail(file, "cannot read");
    return file->job->status;
}
