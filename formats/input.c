#include "formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "formats/compression.h"

bool kl_peek(const kl_input *input, void *to, int64_t offset, int64_t bytes)
{
    if (input->memory) {
        if (offset + bytes <= input->size) memcpy(to, input->memory + offset, (size_t)bytes);
        return offset + bytes <= input->size;
    }
    for (int64_t done = 0; done < bytes;) {
        ssize_t got = pread(input->descriptor, (char *)to + done, (size_t)(bytes - done), offset + done);
        if (got == 0 || (got < 0 && errno != EINTR)) return false;
        done += KL_MAX(got, 0);
    }
    return true;
}

kl_status kl_fail_to_read(kl_job *job, const kl_input *input)
{
    return kl_fail(job, KL_FILE_ERROR, "%s could not be read to its end. Did it change meanwhile?",
                   input->path);
}

typedef struct {
    const kl_input *input;
    char *to;
    int64_t offset, bytes;
    atomic_bool failed;
} read_task;

/* Each piece is a huge page, so that no two threads fault the same one in. */
enum { READ_PIECE = 2 << 20 };

static void read_pieces(void *state, int64_t first, int64_t end)
{
    read_task *task = state;
    int64_t from = first * READ_PIECE, to = KL_MIN(end * READ_PIECE, task->bytes);
    if (!kl_peek(task->input, task->to + from, task->offset + from, to - from)) task->failed = true;
}

kl_status kl_read_at(kl_job *job, const kl_input *input, void *to, int64_t offset, int64_t bytes)
{
    read_task task = {input, to, offset, bytes, false};
    kl_in_parallel(job, kl_divide_up(bytes, READ_PIECE), READ_PIECE, read_pieces, &task);
    return task.failed ? kl_fail_to_read(job, input) : job->status;
}

static void read_head(kl_input *input)
{
    input->head_length = (int)KL_MIN(input->size, (int64_t)sizeof input->head - 1);
    if (!kl_peek(input, input->head, 0, input->head_length)) input->head_length = 0;
    input->head[input->head_length] = '\0';
}

/* Replaces the input's file with one in memory, which holds what a pipe sends, or else what `packed` yields.
 */
static kl_status copy_to_memory(kl_job *job, kl_input *input, kl_decompressor *packed)
{
    int copy = memfd_create("kloupe", MFD_CLOEXEC);
    char buffer[1 << 16];
    int64_t size = 0;
    for (ssize_t got = 1; got != 0 && kl_check(job) == KL_OK;) {
        got = packed ? kl_decompress(packed, buffer, sizeof buffer)
                     : read(input->descriptor, buffer, sizeof buffer);
        if (got < 0 && errno == EINTR) continue;
        if (got < 0 || write(copy, buffer, (size_t)got) != got)
            kl_fail(job, KL_FILE_ERROR, "cannot read %s: %s", input->path, strerror(errno));
        if (size >> 26 != (size + got) >> 26)
            kl_fits_in_memory(job, (double)(size + got),
                              packed ? "decompressing it" : "holding what the pipe sends");
        size += got;
    }
    close(input->descriptor);
    *input = (kl_input){input->path, copy, .size = size, .copied = true};
    read_head(input);
    return job->status;
}

kl_status kl_input_decompress(kl_job *job, kl_input *input)
{
    kl_decompressor *packed = input->compression ? kl_decompressor_open(job, input) : NULL;
    if (!packed) return job->status;
    kl_begin_step(job, 0.8);
    copy_to_memory(job, input, packed);
    kl_begin_step(job, 1);
    kl_decompressor_close(packed);
    return job->status;
}

kl_status kl_input_open(kl_job *job, const char *path, kl_input *input)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (kl_input){.path = is_standard ? "standard input" : path};
    input->descriptor =
        is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (input->descriptor < 0 || fstat(input->descriptor, &status) != 0)
        return kl_fail(job, KL_FILE_ERROR, "cannot open %s: %s%s", path, strerror(errno),
                       errno == ENOENT && path[0] != '/' ? ". Paths start from the working folder" : "");
    input->is_folder = S_ISDIR(status.st_mode);
    if (input->is_folder) return KL_OK;
    if (isatty(input->descriptor))
        return kl_fail(job, KL_FILE_ERROR, "%s is a terminal. Name a file, or pipe the data in", input->path);
    if (S_ISCHR(status.st_mode) && !is_standard && read(input->descriptor, input->head, 1) != 0)
        return kl_fail(job, KL_FILE_ERROR,
                       "%s is a device, which may never end. Name a file, or pipe the data in", path);
    input->size = status.st_size;
    if (is_standard || !S_ISREG(status.st_mode)) copy_to_memory(job, input, NULL);
    else read_head(input);
    kl_decompress_head(job, input);
    return job->status;
}

void kl_input_in_memory(const char *path, const char *memory, int64_t size, kl_input *input)
{
    *input = (kl_input){path, -1, memory, .size = size};
    if (memory) read_head(input);
}

kl_small_string kl_name_to_reopen(const kl_input *input)
{
    kl_small_string name;
    snprintf(name.text, sizeof name.text, "/proc/self/fd/%d", input->descriptor);
    return name;
}

void kl_input_close(kl_input *input)
{
    if (input->descriptor >= 0) close(input->descriptor);
    input->descriptor = -1;
}
