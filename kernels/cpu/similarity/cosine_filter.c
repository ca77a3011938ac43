/* The cosine's low-precision filter (see kernels/similarity/cosine.h), as an int16 GEMM, which multiplies
 * twice as fast as float32. A register tile is 4 or 8 rows by two vectors of columns.
 *
 * Packed rows come in groups of two vectors' lanes. A group is [pair of columns][row], so that one load gives
 * many rows' next two columns, and one broadcast gives one row's. */
#include "kernels/cpu/dot.h"
#include "kernels/cpu/simd.h"

enum { GROUP = 2 * FLOAT_LANES, STRIP = VECTOR_REGISTERS / 4, TASK_ROWS = 128, TASK_COLUMNS = 4096 };

static const double UNIT = 32000;

static int64_t pairs_in(const kl_pair_operand *rows)
{
    return kl_divide_up(rows->columns, 2);
}

static int32_t *packed_row(const kl_pair_operand *rows, int64_t row)
{
    return (int32_t *)rows->packed + row / GROUP * GROUP * pairs_in(rows) + row % GROUP;
}

KL_INLINE void prepare_row(kl_dtype dtype, const kl_pair_operand *rows, int64_t row)
{
    enum { PIECE = 64 };
    const void *data = kl_operand_row(rows, row);
    double largest = 0;
    for (int64_t j = 0; dtype == KL_FLOAT64 && j < rows->columns; j++)
        largest = KL_MAX(largest, fabs(((const double *)data)[j]));
    double scale = dtype == KL_FLOAT64 ? kl_scale_for(largest) : 1;
    double length = sqrt(canonical_dot(dtype, data, scale, data, scale, rows->columns));
    rows->lengths[row] = (kl_length){scale, length};
    if (!rows->packed || !(length > 0) || isinf(length)) return;

    int32_t *packed = packed_row(rows, row);
    for (int64_t first = 0; first < rows->columns; first += PIECE) {
        int16_t piece[PIECE] = {0};
        int64_t count = KL_MIN(PIECE, rows->columns - first);
        for (int64_t j = 0; j < count; j++)
            piece[j] = (int16_t)rint(kl_scaled(dtype, data, first + j, scale) * (UNIT / length));
        for (int64_t j = 0; j < count; j += 2) memcpy(&packed[(first + j) / 2 * GROUP], &piece[j], 4);
    }
}

void VARIANT(pack_unit_rows)(kl_device *device, const kl_pair_operand *rows)
{
    double start = kl_now_ms();
#pragma omp parallel for num_threads(kl_cpu_threads(device, rows->count * rows->columns))                    \
    schedule(static, 1024)
    for (int64_t row = 0; row < rows->count; row++) {
        if (rows->dtype == KL_FLOAT32) prepare_row(KL_FLOAT32, rows, row);
        else prepare_row(KL_FLOAT64, rows, row);
    }
    kl_cpu_record(device, "directions", start, (kl_block){NULL, rows->dtype, rows->count, rows->columns, 0},
                  1);
}

/* A row's threshold in the integer products' units, less the error bound. Rounding moves a unit row by at
 * most half a step in each column. */
static int32_t integer_threshold(const kl_cosine_filter_pass *pass, int64_t row)
{
    double moved = sqrt((double)pass->range.a.columns) / 2 / UNIT, margin = moved * (2 + moved) + 1e-8;
    return (int32_t)fmax((kl_threshold_of(pass, row) - margin) * UNIT * UNIT, INT32_MIN);
}

/* The microkernel: filters STRIP rows against a group of columns. */
KL_INLINE void filter_strip(bool by_vnni, const kl_cosine_filter_pass *pass, const int32_t *thresholds,
                            int64_t row, int64_t column)
{
    const kl_pair_range *range = &pass->range;
    const int32_t *rows = packed_row(&range->a, row);
    const ints *columns = (const ints *)packed_row(&range->b, column);
    ints sums[STRIP][2];
    UNROLLED for (int i = 0; i < STRIP; i++) sums[i][0] = sums[i][1] = (ints){0};
    for (int64_t pair = 0, pairs = pairs_in(&range->a); pair < pairs; pair++) {
        UNROLLED for (int i = 0; i < STRIP; i++)
        {
            ints both = rows[pair * GROUP + i] + (ints){0};
            sums[i][0] = add_products_of_pairs(sums[i][0], both, columns[2 * pair], by_vnni);
            sums[i][1] = add_products_of_pairs(sums[i][1], both, columns[2 * pair + 1], by_vnni);
        }
    }
    UNROLLED for (int i = 0; i < STRIP; i++)
    {
        uint32_t bitmap = lanes_set(sums[i][0] >= thresholds[i]) | lanes_set(sums[i][1] >= thresholds[i])
                                                                       << FLOAT_LANES;
        int64_t place = row + i - range->first_row, from = column - range->first_column;
        if (!bitmap || place < 0 || place >= range->rows) continue;
        bitmap &= kl_range_mask(range, row + i, column);
        pass->bitmap[place * kl_bitmap_words(range->columns) + from / 32] |= bitmap << from % 32;
        __atomic_fetch_add(&pass->counts[place], __builtin_popcount(bitmap), __ATOMIC_RELAXED);
    }
}

/* A group of columns stays in L1 while the task's rows, which stay in L2, pass by. */
static void filter_task(const kl_cosine_filter_pass *pass, int64_t first_row, int64_t first_column)
{
    const kl_pair_range *range = &pass->range;
    int32_t thresholds[TASK_ROWS];
    for (int i = 0; i < TASK_ROWS; i++) thresholds[i] = integer_threshold(pass, first_row + i);
    int64_t row_end = KL_MIN(first_row + TASK_ROWS, range->first_row + range->rows),
            column_end = KL_MIN(first_column + TASK_COLUMNS, range->first_column + range->columns);
    if (range->below_diagonal) column_end = KL_MIN(column_end, row_end);
    const kl_column_span skipped = kl_excluded_by_all(range, first_row, row_end);
    for (int64_t column = first_column; column < column_end; column += GROUP) {
        if (column >= skipped.first && column + GROUP <= skipped.end) continue;
        for (int64_t row = first_row; row < row_end; row += STRIP)
            if (has_vnni()) filter_strip(true, pass, thresholds + (row - first_row), row, column);
            else filter_strip(false, pass, thresholds + (row - first_row), row, column);
    }
}

void VARIANT(cosine_filter)(kl_device *device, const kl_cosine_filter_pass *pass)
{
    double start = kl_now_ms();
    const kl_pair_range *range = &pass->range;
    int64_t first_row = range->first_row / STRIP * STRIP,
            down = kl_divide_up(range->first_row + range->rows - first_row, TASK_ROWS),
            across = kl_divide_up(range->columns, TASK_COLUMNS);
#pragma omp parallel for num_threads(                                                                        \
    kl_cpu_threads(device, range->rows * range->columns * range->a.columns / 16)) schedule(dynamic)
    for (int64_t task = 0; task < down * across; task++)
        filter_task(pass, first_row + task % down * TASK_ROWS,
                    range->first_column + task / down * TASK_COLUMNS);
    kl_cpu_record(device, "screen", start,
                  (kl_block){NULL, KL_INT16, range->rows + range->columns, range->a.columns, 0}, 1);
}
