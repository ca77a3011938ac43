#include "formats/hdf5_file.h"

#include "engine/core/words.h"

enum { REASON_SIZE = 300 };

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *error, void *reason)
{
    if (depth == 0 && error->desc)
        snprintf(reason, REASON_SIZE, "%.*s", (int)strcspn(error->desc, "\n"), error->desc);
    return 0;
}

kl_status kl_hdf5_fail(kl_job *job, const kl_input *input, const char *what)
{
    char reason[REASON_SIZE] = "no reason given";
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, reason);
    const char *declared = strstr(reason, "stored_eof = ");
    if (declared)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s is cut short: it should have %s bytes, and it has %ld. Fetch or save it again",
                       input->path, declared + strlen("stored_eof = "), input->size);
    if (strstr(reason, "lock"))
        return kl_fail(job, KL_FILE_ERROR,
                       "%s is locked by a program that is writing it. Close it there first", input->path);
    return kl_fail(job, KL_FILE_ERROR, "%s %s: it is damaged, cut short or not HDF5 (%s)", what, input->path,
                   reason);
}

void kl_hdf5_close(hid_t id)
{
    if (id >= 0) H5Idec_ref(id);
}

hid_t kl_hdf5_open(kl_job *job, const kl_input *input)
{
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL); /* which holds for this thread only */
    char piped[32];
    snprintf(piped, sizeof piped, "/proc/self/fd/%d", input->descriptor);
    hid_t file = H5Fopen(input->copied ? piped : input->path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0) kl_hdf5_fail(job, input, "cannot open");
    return file;
}

static const char *name_of_class(H5T_class_t class)
{
    switch (class) {
    case H5T_STRING: return "text";
    case H5T_COMPOUND: return "compound";
    case H5T_REFERENCE: return "reference";
    case H5T_VLEN: return "ragged";
    case H5T_ARRAY: return "nested";
    default: return "opaque";
    }
}

static void describe_type(hid_t type, kl_hdf5_dataset *dataset)
{
    H5T_class_t class = H5Tget_class(type);
    size_t size = H5Tget_size(type);
    dataset->object.type = name_of_class(class);
    if (class == H5T_FLOAT) {
        dataset->dtype = size <= 4 ? KL_FLOAT32 : KL_FLOAT64;
        dataset->half = size == 2 && H5Tget_ebias(type) == 15 && H5Tget_order(type) == H5T_ORDER_LE;
    } else if ((class == H5T_INTEGER || class == H5T_ENUM) && size <= 8) {
        /* h5py stores a boolean as an enum of FALSE and TRUE. */
        bool is_boolean =
            class == H5T_ENUM && H5Tget_nmembers(type) == 2 && H5Tget_member_index(type, "TRUE") >= 0;
        int first = is_boolean || H5Tget_sign(type) == H5T_SGN_NONE ? KL_UINT8 : KL_INT8;
        dataset->dtype = (kl_dtype)(first + (size > 1) + (size > 2) + (size > 4));
    } else {
        return;
    }
    dataset->object.is_array = true;
    dataset->object.type = dataset->half ? "float16" : kl_dtype_names[dataset->dtype];
}

kl_hdf5_dataset kl_hdf5_describe(hid_t id)
{
    kl_hdf5_dataset dataset = {0};
    hid_t type = H5Dget_type(id), space = H5Dget_space(id);
    hsize_t sides[H5S_MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, sides, NULL);
    describe_type(type, &dataset);
    if (rank < 0 || rank > KL_MOST_DIMENSIONS)
        dataset.object = (kl_object){.type = rank < 0 ? "damaged" : "over 8 dimensions"};
    else if (H5Sget_simple_extent_type(space) == H5S_NULL) dataset.object.rank = 1;
    else
        for (int i = 0; i < rank; i++)
            dataset.object.shape[dataset.object.rank++] = (int64_t)KL_MIN(sides[i], (hsize_t)INT64_MAX);
    kl_hdf5_close(type);
    kl_hdf5_close(space);
    return dataset;
}

typedef struct {
    kl_job *job;
    kl_objects *objects;
} walk;

static herr_t visit(hid_t root, const char *name, const H5L_info_t *link, void *state)
{
    walk *at = state;
    char path[2048];
    snprintf(path, sizeof path, "/%s", name);
    hid_t id = link->type == H5L_TYPE_HARD ? H5Oopen(root, name, H5P_DEFAULT) : H5I_INVALID_HID;
    if (id < 0)
        kl_add_object(at->job, at->objects, path,
                      (kl_object){.type = link->type == H5L_TYPE_HARD ? "damaged" : "link"});
    else if (H5Iget_type(id) == H5I_DATASET)
        kl_add_object(at->job, at->objects, path, kl_hdf5_describe(id).object);
    kl_hdf5_close(id);
    return kl_check(at->job) == KL_OK ? 0 : 1;
}

kl_status kl_hdf5_walk(kl_job *job, const kl_input *input, hid_t file, kl_objects *objects)
{
    if (H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, visit, &(walk){job, objects}) < 0)
        kl_hdf5_fail(job, input, "cannot list");
    return job->status;
}

kl_status kl_list_hdf5(kl_job *job, const kl_input *input, kl_objects *objects)
{
    hid_t file = kl_hdf5_open(job, input);
    if (file >= 0) kl_hdf5_walk(job, input, file, objects);
    kl_hdf5_close(file);
    return job->status;
}
