/* A read-only driver that differs from libhdf5's default in two ways.
 *
 * It checks each global heap, where strings are kept, before libhdf5 parses it. Heaps have no checksum, and
 * libhdf5 loops for ever on one that holds a run of zeros, out of reach of any signal or timeout.
 *
 * It does without a lock where the file system has none, whatever error that answers with. */
#include "formats/hdf5/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#define PUSH_ERROR(minor, ...)                                                                               \
    (H5Epush2(H5E_DEFAULT, __FILE__, __func__, __LINE__, H5E_ERR_CLS, H5E_VFL, minor, __VA_ARGS__), -1)

typedef struct {
    H5FD_t base;
    kl_input input;
    struct stat status;
    int length_size;
    haddr_t end_of_addresses;
} driven_file;

/* The superblock may follow a user block of 512 bytes, or twice that, and so on. */
kl_hdf5_superblock kl_hdf5_superblock_of(const kl_input *input)
{
    for (int64_t at = 0; at + 8 <= input->size; at = KL_MAX(512, 2 * at)) {
        uint8_t start[16] = {0};
        if (kl_peek(input, start, at, KL_MIN(16, input->size - at)) &&
            memcmp(start, "\x89HDF\r\n\x1a\n", 8) == 0)
            return (kl_hdf5_superblock){start[8], start[start[8] < 2 ? 14 : 10]};
    }
    return (kl_hdf5_superblock){.version = -1};
}

/* The header of a heap, and that of each object in it, is 8 bytes and then a length, padded to 16. */
enum { HEAP_HEADER = 16 };

static int64_t length_in(const driven_file *file, const uint8_t *header)
{
    uint64_t length = 0;
    memcpy(&length, header + 8, (size_t)KL_MIN(file->length_size, 8));
    return (int64_t)KL_MIN(length, (uint64_t)file->input.size);
}

/* Whether a heap's objects follow one another to its end. Object 0 is free space, whose length includes its
 * header. */
static bool is_heap_sound(const driven_file *file, int64_t start, const uint8_t *header)
{
    uint8_t window[4096];
    int64_t end = start + length_in(file, header), window_start = 0, window_end = 0;
    for (int64_t at = start + HEAP_HEADER, step; at + HEAP_HEADER <= end; at += step) {
        if (at + HEAP_HEADER > window_end) {
            window_start = at;
            window_end = KL_MIN(end, at + (int64_t)sizeof window);
            if (!kl_peek(&file->input, window, at, window_end - at)) return false;
        }
        const uint8_t *object = window + (at - window_start);
        int64_t length = length_in(file, object);
        bool is_free = object[0] == 0 && object[1] == 0;
        if (is_free ? length < HEAP_HEADER : at + HEAP_HEADER + length > end) return false;
        step = is_free ? length : HEAP_HEADER + kl_round_up(length, 8);
    }
    return true;
}

/* libhdf5 asks for a global heap as if it were raw data, so a heap is known by its signature. */
static herr_t read_bytes(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                         void *to)
{
    (void)type;
    (void)transfer;
    const driven_file *file = (const driven_file *)base;
    if (!kl_peek(&file->input, to, (int64_t)address, (int64_t)size))
        return PUSH_ERROR(H5E_READERROR, "%zu bytes at byte %ld cannot be read", size, (int64_t)address);
    if (size >= HEAP_HEADER && memcmp(to, "GCOL\1", 5) == 0 && !is_heap_sound(file, (int64_t)address, to))
        return PUSH_ERROR(H5E_READERROR, "the heap of strings at byte %ld is broken", (int64_t)address);
    return 0;
}

static herr_t refuse_write(H5FD_t *base, H5FD_mem_t type, hid_t transfer, haddr_t address, size_t size,
                           const void *from)
{
    (void)base, (void)type, (void)transfer, (void)address, (void)size, (void)from;
    return PUSH_ERROR(H5E_WRITEERROR, "the file is open only for reading");
}

static herr_t close_file(H5FD_t *base)
{
    kl_input_close(&((driven_file *)base)->input);
    free(base);
    return 0;
}

static H5FD_t *open_file(const char *name, unsigned flags, hid_t access, haddr_t max_address)
{
    (void)flags, (void)access, (void)max_address;
    driven_file *file = calloc(1, sizeof *file);
    if (file) file->input.descriptor = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (!file || file->input.descriptor < 0 || fstat(file->input.descriptor, &file->status) != 0) {
        (void)PUSH_ERROR(H5E_CANTOPENFILE, "%s", strerror(errno));
        if (file) close_file(&file->base);
        return NULL;
    }
    file->input.size = file->status.st_size;
    file->length_size = kl_hdf5_superblock_of(&file->input).length_size;
    return &file->base;
}

/* libhdf5 shares its cache among files that compare equal, so a file that has changed counts as another. */
static int compare_files(const H5FD_t *a, const H5FD_t *b)
{
    uint64_t keys[2][4];
    for (int i = 0; i < 2; i++) {
        const struct stat *status = &((const driven_file *)(i ? b : a))->status;
        memcpy(keys[i],
               (uint64_t[]){status->st_dev, status->st_ino, (uint64_t)status->st_mtim.tv_sec,
                            (uint64_t)status->st_mtim.tv_nsec},
               sizeof keys[i]);
    }
    return memcmp(keys[0], keys[1], sizeof keys[0]);
}

/* Given a descriptor, libhdf5 resolves the file's name. A pipe's copy has no name that resolves. */
static herr_t query_features(const H5FD_t *base, unsigned long *flags)
{
    bool is_named = base && ((const driven_file *)base)->status.st_nlink > 0;
    *flags =
        H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_DATA_SIEVE | (is_named ? H5FD_FEAT_POSIX_COMPAT_HANDLE : 0);
    return 0;
}

static herr_t get_descriptor(H5FD_t *base, hid_t access, void **descriptor)
{
    (void)access;
    *descriptor = &((driven_file *)base)->input.descriptor;
    return 0;
}

static haddr_t get_end_of_addresses(const H5FD_t *base, H5FD_mem_t type)
{
    (void)type;
    return ((const driven_file *)base)->end_of_addresses;
}

static herr_t set_end_of_addresses(H5FD_t *base, H5FD_mem_t type, haddr_t address)
{
    (void)type;
    ((driven_file *)base)->end_of_addresses = address;
    return 0;
}

static haddr_t get_end_of_file(const H5FD_t *base, H5FD_mem_t type)
{
    (void)type;
    return (haddr_t)((const driven_file *)base)->input.size;
}

/* Only a writer's lock is a failure. Closing the file drops this one. */
static herr_t lock_file(H5FD_t *base, hbool_t for_writing)
{
    (void)for_writing;
    if (flock(((driven_file *)base)->input.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return PUSH_ERROR(H5E_CANTLOCK, "unable to lock the file");
    return 0;
}

static const H5FD_class_t driver = {
#ifdef H5FD_CLASS_VERSION
    .version = H5FD_CLASS_VERSION,
    .value = 511, /* the last of those kept for drivers that The HDF Group has not registered */
#endif
    .name = "kloupe",
    .maxaddr = INT64_MAX,
    .fc_degree = H5F_CLOSE_WEAK,
    .open = open_file,
    .close = close_file,
    .cmp = compare_files,
    .query = query_features,
    .get_eoa = get_end_of_addresses,
    .set_eoa = set_end_of_addresses,
    .get_eof = get_end_of_file,
    .get_handle = get_descriptor,
    .read = read_bytes,
    .write = refuse_write,
    .lock = lock_file,
    .fl_map = H5FD_FLMAP_DICHOTOMY};

/* The driver stays registered, since libhdf5 would free it before closing its last file. */
hid_t kl_hdf5_read_access(void)
{
    static _Atomic hid_t registered = H5I_INVALID_HID;
    if (H5Iget_type(registered) != H5I_VFL) registered = H5FDregister(&driver);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_driver(access, registered, NULL);
    return access;
}
