/* Canonical cosines: of the pairs that a screen marked, or of every pair. */
#include "kernels/cpu/dot.h"

static double dot_of(const kl_window *window, int64_t row, int64_t column)
{
    const void *a = kl_direction(&window->a, row), *b = kl_direction(&window->b, column);
    if (window->a.dtype == KL_FLOAT32) return strands_dot(KL_FLOAT32, a, 1, b, 1, window->a.columns);
    return strands_dot(KL_FLOAT64, a, window->a.lengths[row].scale, b, window->b.lengths[column].scale,
                       window->a.columns);
}

static void list_marks(const kl_confirm_pass *pass, int64_t place)
{
    const kl_window *window = &pass->window;
    int64_t words = kl_mark_words(window->columns);
    kl_link *next = pass->links + pass->offsets[place];
    for (int64_t word = 0; word < words; word++)
        for (uint32_t marks = pass->marks[place * words + word]; marks; marks &= marks - 1)
            *next++ = (kl_link){(int32_t)(window->first_row + place),
                                (int32_t)(window->first_column + word * 32 + __builtin_ctz(marks)), 0};
}

void VARIANT(confirm)(kl_device *device, const kl_confirm_pass *pass)
{
    double start = kl_now_ms();
    const kl_window *window = &pass->window;
    kl_link *links = pass->links;
#pragma omp parallel num_threads(                                                                            \
    kl_cpu_threads(device, pass->count * window->a.columns + window->rows * kl_mark_words(window->columns)))
    {
#pragma omp for
        for (int64_t place = 0; place < window->rows; place++) list_marks(pass, place);
#pragma omp for
        for (int32_t i = 0; i < pass->count; i++)
            links[i] = kl_confirmed(pass, links[i], dot_of(window, links[i].row, links[i].column));
    }
    int32_t kept = 0;
    for (int32_t i = 0; i < pass->count; i++)
        if (links[i].row >= 0) links[kept++] = links[i];
    *pass->kept = kept;
    kl_cpu_record(device, "confirm", start,
                  (kl_block){NULL, window->a.dtype, pass->count, window->a.columns, 0}, 2);
}

void VARIANT(cosines)(kl_device *device, const kl_window *window, double *scores)
{
    enum { TILE = 64 };
    double start = kl_now_ms();
    int64_t across = kl_divide_up(window->columns, TILE), tiles = kl_divide_up(window->rows, TILE) * across;
#pragma omp parallel for num_threads(                                                                        \
    kl_cpu_threads(device, window->rows * window->columns * window->a.columns))
    for (int64_t tile = 0; tile < tiles; tile++) {
        for (int64_t i = tile / across * TILE; i < KL_MIN((tile / across + 1) * TILE, window->rows); i++) {
            for (int64_t j = tile % across * TILE; j < KL_MIN((tile % across + 1) * TILE, window->columns);
                 j++) {
                int64_t row = window->first_row + i, column = window->first_column + j;
                scores[i * window->columns + j] = kl_rounded_score(kl_cosine(
                    dot_of(window, row, column), window->a.lengths[row], window->b.lengths[column]));
            }
        }
    }
    kl_cpu_record(device, "cosines", start, (kl_block){NULL, KL_FLOAT64, window->rows, window->columns, 0},
                  1);
}
