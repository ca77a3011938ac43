#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/core/lazy.h"

#define TEMPORARY_PREFIX ".kloupe-"
#define TEMPORARY_SUFFIX ".part"

static kl_status cannot_write(kl_job *job, const char *path)
{
    return kl_fail(job, KL_FILE_ERROR, "cannot write %s: %s", path, strerror(errno));
}

static kl_status exists_already(kl_job *job, const char *path)
{
    return kl_fail(job, KL_FILE_ERROR, "%s exists already. To replace it, add overwrite=yes", path);
}

kl_status kl_check_target(kl_job *job, const char *path, bool overwrite)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return kl_fail(job, KL_FILE_ERROR, "%s is not an ordinary file. Name another", path);
    if (lstat(path, &status) == 0 && !overwrite) return exists_already(job, path);
    return access(path, W_OK) != 0 && errno == EACCES ? cannot_write(job, path) : job->status;
}

kl_status kl_output_open(kl_job *job, const char *path, bool overwrite, kl_output *output)
{
    *output = (kl_output){.path = path, .overwrite = overwrite};
    if (kl_check_target(job, path, overwrite) != KL_OK) return job->status;
    output->target = realpath(path, NULL); /* so that a symlink is not replaced */
    if (!output->target) output->target = strdup(path);
    if (!output->target) return cannot_write(job, path);

    const char *slash = strrchr(output->target, '/');
    int folder_length = slash ? (int)(slash + 1 - output->target) : 0;
    char *name;
    if (asprintf(&name, "%.*s" TEMPORARY_PREFIX "%d-%lx" TEMPORARY_SUFFIX, folder_length, output->target,
                 getpid(), kl_mix(kl_bits_of(kl_now_ms()))) < 0)
        return cannot_write(job, path);
    output->file = fopen(name, "wbxe");
    if (!output->file) {
        cannot_write(job, path);
        free(name);
        return job->status;
    }
    output->temporary = name;
    struct stat old;
    if (stat(output->target, &old) == 0) fchmod(fileno(output->file), old.st_mode & 0777);
    return KL_OK;
}

static bool put_in_place(const kl_output *output)
{
    if (!output->overwrite) {
        if (renameat2(AT_FDCWD, output->temporary, AT_FDCWD, output->target, RENAME_NOREPLACE) == 0)
            return true;
        if (errno != EINVAL && errno != ENOSYS)
            return false; /* those two mean that the file system lacks the flag */
    }
    return rename(output->temporary, output->target) == 0;
}

/* Syncs the file's folder, so that the rename outlives a power cut. Some file systems cannot, which is no
 * failure. */
static void sync_folder(char *file)
{
    int folder = open(dirname(file), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

kl_status kl_output_close(kl_job *job, kl_output *output)
{
    if (output->file) {
        if (kl_check(job) == KL_OK &&
            (fflush(output->file) != 0 || ferror(output->file) || fsync(fileno(output->file)) != 0))
            cannot_write(job, output->path);
        if (job->status == KL_OK && !put_in_place(output))
            (errno == EEXIST ? exists_already : cannot_write)(job, output->path);
        if (job->status != KL_OK) unlink(output->temporary);
        else sync_folder(output->temporary);
        fclose(output->file); /* last, so that kl_remove_temporary_files finds it as long as it exists */
    }
    free(output->temporary);
    free(output->target);
    return job->status;
}

/* The files are found among the open descriptors, which saves a list that threads and a handler would share.
 */
void kl_remove_temporary_files(void)
{
    enum { DESCRIPTORS = 4096 };
    char link[] = "/proc/self/fd/0000", path[PATH_MAX];
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        char *digit = strrchr(link, '/') + 1;
        for (int place = 1000; place > 0; place /= 10)
            if (descriptor >= place || place == 1) *digit++ = (char)('0' + descriptor / place % 10);
        *digit = '\0';
        ssize_t length = readlink(link, path, sizeof path - 1);
        path[KL_MAX(length, 0)] = '\0';
        const char *name = strrchr(path, '/');
        if (name && strstr(name, "/" TEMPORARY_PREFIX) && strstr(name, TEMPORARY_SUFFIX) &&
            (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY)
            unlink(path);
    }
}

kl_status kl_write_elements(kl_job *job, FILE *file, const kl_value *array)
{
    for (kl_walk at = kl_walk_over(job, array, kl_all_elements(array)); kl_walk_on(&at);) {
        kl_advance(job, (double)at.first / (double)at.end);
        if (fwrite(at.data, (size_t)kl_dtype_size(array->dtype), (size_t)at.count, file) != (size_t)at.count)
            at.end = 0;
    }
    return job->status;
}
