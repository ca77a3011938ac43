#include "engine/similarity/term_matrix.h"

#include "engine/core/operand.h"
#include "engine/core/small_string.h"
#include "engine/similarity/pair_search.h"

/* COO entries are copied and stored as pairs of int64. */
enum { ENTRY_WORDS = sizeof(kl_coo_entry) / sizeof(int64_t) };

typedef struct {
    kl_arena arena;
    kl_term_weighting rule;
    kl_block *pieces; /* on the device */
    int64_t piece_count, count;
} coo_builder;

/* Projects the matrix's size from the entries so far, so that a threshold that keeps too many is refused
 * early. */
static void check_memory(const coo_builder *at, const kl_pair_range *rows)
{
    enum { MIN_ROWS_TO_PROJECT = 4096 };
    kl_job *job = at->arena.job;
    double done = (double)(rows->first_row + rows->rows), all = (double)rows->a.count;
    double projected =
        (double)at->count * KL_MAX(1, done < MIN_ROWS_TO_PROJECT ? 1 : all * all / (done * done) / 2);
    if (projected >= INT32_MAX) kl_fail(job, KL_NO_MEMORY, "the term matrix can hold 2^31 pairs at most");
    kl_fits_in_memory(job, projected * (sizeof(kl_coo_entry) + sizeof(int32_t)), "the term matrix");
    kl_explain(job,
               "threshold=%g keeps %s pairs among the first %s of %s terms. Raise it: ", at->rule.threshold,
               kl_format_count(at->count).text, kl_format_count((int64_t)done).text,
               kl_format_count(rows->a.count).text);
}

static void keep_piece(void *state, const kl_pair_range *rows, const kl_coo_entry *entries, int32_t count)
{
    coo_builder *at = state;
    kl_job *job = at->arena.job;
    if (count == 0) return;
    at->count += count;
    check_memory(at, rows);
    kl_block piece = {entries, KL_INT64, count, ENTRY_WORDS, at->count - count};
    void *kept = kl_device_alloc(&at->arena, count, sizeof *entries);
    if (!kept || !kl_grow(job, &at->pieces, at->piece_count + 1, sizeof piece)) return;
    job->device->backend->convert(job->device, piece, kept, KL_INT64);
    piece.data = kept;
    at->pieces[at->piece_count++] = piece;
}

/* Returns each row's threshold for the low-precision filter. With `rule.squared`, a pair's threshold depends
 * on both rows' norms, so each row takes the lowest that any of its pairs could have. */
static double *row_thresholds(kl_arena *arena, kl_measured_rows rows, kl_term_weighting rule)
{
    double *thresholds = kl_arena_alloc(arena, rows.on_device.count, sizeof *thresholds),
           min_norm = (double)INFINITY, max_norm = 0;
    for (int64_t i = 0; thresholds && i < rows.on_device.count; i++) {
        thresholds[i] = rows.lengths[i].length / rows.lengths[i].scale;
        if (thresholds[i] > 0) min_norm = KL_MIN(min_norm, thresholds[i]);
        max_norm = KL_MAX(max_norm, thresholds[i]);
    }
    for (int64_t i = 0; thresholds && i < rows.on_device.count; i++)
        thresholds[i] =
            rule.threshold * (rule.squared ? thresholds[i] * (rule.threshold > 0 ? min_norm : max_norm) : 1);
    return thresholds;
}

static void gather_entries(coo_builder *into, kl_value *vectors, const int32_t *vector_rows, int32_t first,
                           int32_t terms)
{
    kl_job *job = into->arena.job;
    kl_arena arena = {.job = job};
    int32_t *picks = kl_arena_alloc(&arena, terms, sizeof *picks),
            *names = kl_arena_alloc(&arena, terms, sizeof *names);
    int64_t count = 0, known = 0;
    for (int32_t term = 0; names && term < terms; term++) {
        if (vector_rows[term] < 0) continue;
        picks[count] = vector_rows[term];
        names[count++] = term;
        known += term < first;
    }
    if (count > known) {
        kl_measured_rows rows =
            kl_measure_rows(&arena, vectors, kl_promote(vectors->dtype, KL_FLOAT32), picks, count, true);
        kl_pair_range range = {rows.on_device, rows.on_device,        known, count - known, 0,
                               count,          .below_diagonal = true};
        kl_pair_search search = {
            .filter = {range, kl_uploaded(&arena, row_thresholds(&arena, rows, into->rule), count * 8),
                       .threshold_stride = 1},
            .terms = kl_uploaded(&arena, names, count * 4),
            .rule = into->rule,
            .take = keep_piece,
            .state = into};
        kl_find_pairs(job, search);
    }
    kl_arena_free(&arena);
}

static kl_coo_matrix coo_from(const kl_value *coo, void *const arrays[4])
{
    return (kl_coo_matrix){(int32_t)kl_elements(kl_get(coo, "row_starts")) - 1,
                           (int32_t)kl_rows(kl_get(coo, "links")),
                           arrays[0],
                           arrays[1],
                           arrays[2],
                           arrays[3]};
}

kl_coo_matrix kl_coo_on_host(const kl_value *coo)
{
    void *arrays[4];
    for (int i = 0; i < KL_LENGTH(arrays); i++) arrays[i] = coo->fields[i].value->data;
    return coo_from(coo, arrays);
}

kl_coo_matrix kl_coo_on_device(kl_job *job, const kl_value *coo)
{
    void *arrays[4];
    if (job->status != KL_OK) return (kl_coo_matrix){0};
    for (int i = 0; i < KL_LENGTH(arrays); i++)
        arrays[i] = (void *)kl_whole_on_device(job, coo->fields[i].value);
    return coo_from(coo, arrays);
}

static void join_and_index(kl_job *job, const coo_builder *from, kl_value *coo)
{
    kl_mirror arrays[4];
    for (int i = 0; i < KL_LENGTH(arrays); i++) arrays[i] = kl_resident_output(job, coo->fields[i].value);
    kl_coo_matrix entries = kl_coo_on_device(job, coo);
    if (job->status != KL_OK) return;
    for (int64_t i = 0; i < from->piece_count; i++)
        job->device->backend->convert(job->device, from->pieces[i],
                                      (kl_coo_entry *)arrays[0].device + from->pieces[i].first_row, KL_INT64);
    job->device->backend->index_coo(job->device, &entries);
    for (int i = 0; i < KL_LENGTH(arrays); i++) kl_download(job, arrays[i]);
}

kl_value *kl_build_term_matrix(kl_job *job, kl_value *vectors, const int32_t *vector_rows, int32_t first,
                               int32_t terms, kl_term_weighting rule)
{
    coo_builder found = {.arena.job = job, .rule = rule};
    if (vectors) gather_entries(&found, vectors, vector_rows, first, terms);
    kl_value *coo = kl_result(job, KL_PLAIN_RESULT);
    kl_add_field(job, coo, "links", kl_matrix(job, KL_INT64, found.count, ENTRY_WORDS), 0);
    kl_add_field(job, coo, "row_starts", kl_vector(job, KL_INT32, terms + 1), 0);
    kl_add_field(job, coo, "column_starts", kl_vector(job, KL_INT32, terms + 1), 0);
    kl_add_field(job, coo, "by_column", kl_vector(job, KL_INT32, found.count), 0);
    if (job->status == KL_OK) join_and_index(job, &found, coo);
    kl_free(found.pieces);
    kl_arena_free(&found.arena);
    return kl_delivered(job, coo);
}
