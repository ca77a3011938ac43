#include "formats/cell_ranger.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/core/memory.h"

/* Returns a name from each of the first `wanted` lines: the second cell, or else the only one. NULL unless
 * the file has `count` lines. */
static kl_texts *names_in(kl_job *job, const char *path, int64_t count, int64_t wanted)
{
    kl_text_file text;
    kl_texts *names = kl_read_text_at(job, path, &text) == KL_OK ? kl_texts_new(job) : NULL;
    int64_t lines = 0;
    for (const char *line = text.bytes; names && *line; line = strchr(line, '\n') + 1) {
        const char *tab = line + strcspn(line, "\t\n"), *name = *tab == '\t' ? tab + 1 : line;
        if (lines++ < wanted) kl_texts_add(job, names, name, (int64_t)strcspn(name, "\t\n"));
    }
    kl_free(text.bytes);
    if (job->status == KL_OK && lines == count) return names;
    kl_note(job, "%s has %s lines, and not %s, so its names are not used", path, kl_format_count(lines).text,
            kl_format_count(count).text);
    kl_texts_release(names);
    return NULL;
}

/* Reads the file whose path is the matrix's with `other` for "matrix.mtx", so that both share any prefix and
 * compression. Returns NULL if there is none. */
static kl_texts *names_beside(kl_job *job, const char *path, const char *other, int64_t count, int64_t wanted)
{
    const char *slash = strrchr(path, '/'), *own = strstr(slash ? slash : path, "matrix.mtx");
    char beside[PATH_MAX];
    if (!own) return NULL;
    snprintf(beside, sizeof beside, "%.*s%s%s", (int)(own - path), path, other, own + strlen("matrix.mtx"));
    return access(beside, F_OK) == 0 ? names_in(job, beside, count, wanted) : NULL;
}

void kl_name_from_cell_ranger(kl_job *job, const kl_input *input, const int64_t shape[2], kl_value *matrix)
{
    const char *path = input->path;
    matrix->row_names = names_beside(job, path, "features.tsv", shape[0], kl_rows(matrix));
    if (!matrix->row_names)
        matrix->row_names = names_beside(job, path, "genes.tsv", shape[0], kl_rows(matrix));
    matrix->column_names = names_beside(job, path, "barcodes.tsv", shape[1], shape[1]);
    if (matrix->column_names || strstr(input->head, "\n%metadata_json")) kl_note_genes_in_rows(job);
}

void kl_note_genes_in_rows(kl_job *job)
{
    kl_note(job, "its rows are genes, and its columns are cells. To cluster the cells, transpose it first");
}

void kl_refuse_cell_ranger_folder(kl_job *job, const char *folder)
{
    for (int is_gzipped = 0; is_gzipped < 2; is_gzipped++) {
        char matrix[PATH_MAX];
        snprintf(matrix, sizeof matrix, "%s%smatrix.mtx%s", folder,
                 folder[strlen(folder) - 1] == '/' ? "" : "/", is_gzipped ? ".gz" : "");
        if (access(matrix, F_OK) == 0)
            kl_fail(
                job, KL_FILE_ERROR,
                "%s is a folder that holds a matrix. Load %s, which takes its names from the files beside it",
                folder, matrix);
    }
}
