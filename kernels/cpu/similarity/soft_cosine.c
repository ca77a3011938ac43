/* The soft cosine's passes (see kernels/similarity/soft_cosine.h). The main one is an SpMM of CSR documents
 * by 32 dense queries at a time, with a query in each lane. */
#include "kernels/cpu/passes.h"
#include "kernels/cpu/simd.h"

static kl_block entries_of(const kl_csr *csr, int64_t first, int64_t count)
{
    return (kl_block){NULL, KL_INT32, csr->starts[first + count] - csr->starts[first], 3, 0};
}

void VARIANT(index_coo)(kl_device *device, const kl_coo_matrix *pairs)
{
    double start = kl_now_ms();
    int32_t *rows = pairs->row_starts, *columns = pairs->column_starts;
    memset(rows, 0, ((size_t)pairs->terms + 1) * sizeof *rows);
    memset(columns, 0, ((size_t)pairs->terms + 1) * sizeof *columns);
    for (int32_t i = 0; i < pairs->count; i++) {
        rows[pairs->entries[i].row + 1]++;
        columns[pairs->entries[i].column]++;
    }
    for (int32_t term = 0; term < pairs->terms; term++) {
        rows[term + 1] += rows[term];
        columns[term + 1] += columns[term];
    }
    /* Each column's end offset counts down to its start. */
    for (int32_t i = 0; i < pairs->count; i++) pairs->by_column[--columns[pairs->entries[i].column]] = i;
    kl_cpu_record(device, "index", start, (kl_block){NULL, KL_INT64, pairs->count, 2, 0}, 2);
}

/* A document's soft product with itself. `held` is a dense scratch row, all zeros before and after. */
static double self_product(const kl_inverse_norms_pass *pass, int64_t row, double *held)
{
    const int32_t *terms = pass->csr.terms + pass->csr.starts[row];
    const double *weights = pass->csr.weights + pass->csr.starts[row];
    int32_t length = (int32_t)(pass->csr.starts[row + 1] - pass->csr.starts[row]);
    double product = 0;
    for (int32_t i = 0; i < length; i++) {
        int32_t count;
        const kl_coo_entry *below = kl_lower_entries(&pass->matrix, terms[i], &count);
        double shared = 0;
        if (count / 16 > i) shared = kl_sparse_dot(below, count, terms, weights, i);
        else
            for (const kl_coo_entry *entry = below; entry < below + count; entry++)
                if (held[entry->column] != 0) shared = fma(entry->value, held[entry->column], shared);
        product += kl_self_product_term(weights[i], shared);
        held[terms[i]] = weights[i];
    }
    for (int32_t i = 0; i < length; i++) held[terms[i]] = 0;
    return product;
}

void VARIANT(inverse_norms)(kl_device *device, const kl_inverse_norms_pass *pass)
{
    double start = kl_now_ms();
    kl_block entries = entries_of(&pass->csr, pass->first, pass->count);
    int threads = kl_cpu_threads(device, entries.rows * 16);
    int64_t terms = KL_MAX(pass->matrix.own.terms, pass->matrix.added.terms);
    double *held = kl_cpu_scratch(device, threads * terms * 8);
    if (!held) return;
#pragma omp parallel for num_threads(threads) schedule(dynamic, 16)
    for (int64_t row = pass->first; row < pass->first + pass->count; row++)
        pass->inverse_norms[row] =
            kl_inverse_root(self_product(pass, row, held + omp_get_thread_num() * terms));
    free(held);
    kl_cpu_record(device, "units", start, entries, 1);
}

/* Scores a document against the `width` queries from `row` on, which are expanded as [term][width]. */
KL_INLINE uint32_t score_document(int width, const kl_soft_cosine_pass *pass, const double *expanded,
                                  int64_t row, int64_t document)
{
    enum { VECTORS = KL_QUERY_GROUP / DOUBLE_LANES };
    const kl_csr *csr = &pass->documents;
    doubles sums[VECTORS];
    UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] = (doubles){0};
    double single = 0, raw[KL_QUERY_GROUP];
    for (int64_t at = csr->starts[document]; at < csr->starts[document + 1]; at++) {
        const double *line = expanded + (int64_t)csr->terms[at] * width;
        if (width == 1) single = fma(*line, csr->weights[at], single);
        else
            UNROLLED for (int v = 0; v < VECTORS; v++) sums[v] =
                fused(((const doubles *)line)[v], all_doubles(csr->weights[at]), sums[v]);
    }
    UNROLLED for (int v = 0; v < VECTORS; v++) memcpy(raw + v * DOUBLE_LANES, &sums[v], sizeof *sums);
    uint32_t clipped = 0;
    for (int64_t i = 0; i < KL_MIN(width, pass->rows - row); i++)
        pass->scores[(row + i) * csr->count + document] =
            kl_score_of(pass, width == 1 ? single : raw[i], pass->first_row + row + i, document, &clipped);
    return clipped;
}

void VARIANT(soft_cosines)(kl_device *device, const kl_soft_cosine_pass *pass)
{
    double start = kl_now_ms();
    int width = pass->rows < 4 ? 1 : KL_QUERY_GROUP;
    int64_t groups = kl_divide_up(pass->rows, width), group_size = (int64_t)pass->matrix.own.terms * width;
    kl_block entries = entries_of(&pass->documents, 0, pass->documents.count);
    double *expanded = kl_cpu_scratch(device, groups * group_size * 8);
    if (!expanded) return;
    uint64_t clipped = 0;
#pragma omp parallel num_threads(kl_cpu_threads(device, entries.rows * pass->rows)) reduction(+ : clipped)
    {
#pragma omp for
        for (int64_t row = 0; row < pass->rows; row++) {
            const int64_t *starts = pass->queries.starts + pass->first_row + row;
            for (int64_t at = starts[0]; at < starts[1]; at++)
                kl_expand_term(&pass->matrix, pass->queries.terms[at], pass->queries.weights[at],
                               expanded + row / width * group_size + row % width, width, 0, 1);
        }
        for (int64_t group = 0; group < groups; group++) {
            const double *own = expanded + group * group_size;
#pragma omp for schedule(dynamic, 256) nowait
            for (int64_t document = 0; document < pass->documents.count; document++)
                clipped += width == 1 ? score_document(1, pass, own, group, document)
                                      : score_document(KL_QUERY_GROUP, pass, own, group * width, document);
        }
    }
    *pass->clipped += clipped;
    free(expanded);
    kl_cpu_record(device, "products", start, entries, (int)groups);
}
