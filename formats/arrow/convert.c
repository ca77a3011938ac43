/* Turns a gathered Arrow column into kloupe's types. Dates and times become text, durations seconds, and
 * decimals the nearest float64. Integers with nulls among them become float64, or text if that would round
 * them. */
#include <stdio.h>
#include <utf8proc.h>

#include "engine/core/grid.h"
#include "engine/core/memory.h"
#include "engine/core/parallel.h"
#include "engine/core/text_column.h"
#include "formats/arrow/column.h"
#include "formats/dates.h"
#include "formats/decimal.h"

typedef kl_small_string speller(const kl_arrow_column *column, int64_t element);

static bool is_null(const kl_arrow_column *column, int64_t element)
{
    return column->is_null && column->is_null[element];
}

/* The numbers of recent elements among the distinct ones, each plus 1, by their low bits. A column of days
 * has so few that this spares nearly every look in the hash table. */
enum { RECENT = 4096 };
typedef struct {
    int64_t element;
    int32_t number;
} recent_element;

typedef struct {
    const kl_arrow_column *column;
    speller *spell;
    kl_texts *elements;       /* the bytes of each that has been spelled */
    kl_text_column spellings; /* a row for each of those */
    recent_element recent[RECENT];
} spelling;

/* Returns the row of the spellings for an element, and adds that if need be. An empty spelling is missing. */
static int32_t spelling_of(spelling *all, int64_t row, const void *element, int64_t size)
{
    kl_job *job = all->column->job;
    const int32_t number = kl_texts_gather(job, all->elements, element, size);
    if (number < all->spellings.count) return number;
    const kl_small_string spelled = all->spell(all->column, row);
    kl_add_text(job, &all->spellings, spelled.text[0] ? spelled.text : NULL, (int64_t)strlen(spelled.text));
    return number;
}

static void spell_rows(spelling *all, int64_t first, int64_t end, int32_t *numbers)
{
    const kl_value *array = all->column->array;
    const char *data = array->data;
    const kl_dtype dtype = array->dtype;
    const int64_t decimal_size = array->ndim == 2 ? array->shape[1] : 0;
    for (int64_t row = first; row < end; row++) {
        if (is_null(all->column, row)) {
            numbers[row] = -1;
        } else if (decimal_size) {
            numbers[row] = spelling_of(all, row, data + row * decimal_size, decimal_size);
        } else {
            const int64_t element =
                dtype == KL_INT32 ? ((const int32_t *)data)[row] : kl_read_integer(data, dtype, row);
            recent_element *seen = &all->recent[element & (RECENT - 1)];
            if (seen->element != element || !seen->number) {
                seen->element = element;
                seen->number = spelling_of(all, row, &seen->element, sizeof element) + 1;
            }
            numbers[row] = seen->number - 1;
        }
    }
}

static kl_value *as_text(const kl_arrow_column *column, speller *spell)
{
    enum { BLOCK = 4096 };
    kl_job *job = column->job;
    const int64_t rows = column->rows;
    spelling all = {column, spell, .elements = kl_texts_new(job)};
    kl_value *texts = kl_unset_array(job, KL_INT32, 1, &rows);
    for (int64_t row = 0; row < rows && kl_check(job) == KL_OK; row += BLOCK)
        spell_rows(&all, row, KL_MIN(row + BLOCK, rows), texts->data);
    kl_texts_release(all.elements);
    kl_value *sorted = kl_finish_text_column(job, &all.spellings);
    if (!sorted) return texts;
    kl_renumber(job, texts->data, rows, sorted->data);
    texts->symbols = kl_texts_retain(sorted->symbols);
    kl_release(sorted);
    return texts;
}

typedef struct {
    const kl_arrow_column *column;
    double (*real_at)(const kl_arrow_column *, int64_t); /* NULL for the integers as they are */
    double *reals;
} real_task;

static void convert_to_reals(void *state, int64_t first, int64_t end)
{
    const real_task task = *(const real_task *)state;
    const void *data = task.column->array->data;
    const kl_dtype dtype = task.column->array->dtype;
    const bool *nulls = task.column->is_null;
    for (int64_t i = first; i < end; i++) {
        /* Indexing spares a branch that nulls would make unpredictable. */
        const double either[] = {task.real_at ? task.real_at(task.column, i) : kl_read_real(data, dtype, i),
                                 (double)NAN};
        task.reals[i] = either[nulls && nulls[i]];
    }
}

static kl_value *as_reals(const kl_arrow_column *column, double (*real_at)(const kl_arrow_column *, int64_t))
{
    kl_value *reals =
        kl_unset_array(column->job, KL_FLOAT64, column->type.is_list ? 2 : 1, column->array->shape);
    if (reals)
        kl_in_parallel(column->job, kl_elements(reals), 2, convert_to_reals,
                       &(real_task){column, real_at, reals->data});
    return reals;
}

static kl_small_string spell_time(const kl_arrow_column *column, int64_t element)
{
    const int64_t ticks = kl_integer_at(column->array, element), day = column->type.ticks_a_day;
    if (column->type.kind == KL_ARROW_DAYS) return kl_day_text(ticks / day - (ticks % day < 0));
    if (column->type.kind == KL_ARROW_MOMENTS) return kl_moment_text(ticks, column->type.digits);
    return ticks < 0 ? (kl_small_string){""} : kl_clock_text(ticks, column->type.digits);
}

static double seconds_at(const kl_arrow_column *column, int64_t element)
{
    return kl_real_at(column->array, element) / (double)kl_ticks_a_second(column->type.digits);
}

static kl_small_string spell_integer(const kl_arrow_column *column, int64_t element)
{
    return kl_cell_of(column->array, element).spelled;
}

static bool has_long_integer(const kl_arrow_column *column)
{
    const uint64_t *integers = column->array->data, most = UINT64_C(1) << 53,
                   shift = kl_is_signed(column->array->dtype) ? most : 0;
    for (int64_t i = 0, count = kl_elements(column->array); i < count; i++)
        if (integers[i] + shift > most + shift && !is_null(column, i)) return true;
    return false;
}

static kl_value *with_gaps(const kl_arrow_column *column)
{
    const bool would_round = kl_dtype_size(column->array->dtype) == 8 && has_long_integer(column);
    if (would_round && column->type.is_list)
        kl_fail(column->job, KL_FILE_ERROR,
                "column %s has nulls among integers that float64 would round. Fill them", column->name);
    if (!would_round) return as_reals(column, NULL);
    kl_note(column->job, "column %s is text, since it has nulls among integers that float64 would round",
            column->name);
    return as_text(column, spell_integer);
}

/* A decimal is stored as an integer of up to 256 bits, in two's complement. */
typedef struct {
    bool is_negative;
    uint32_t limbs[8]; /* of its magnitude, the lowest first */
} wide_integer;

static wide_integer wide_integer_at(const kl_arrow_column *column, int64_t element)
{
    const int64_t size = column->type.encoding.size;
    const int8_t *bytes = (const int8_t *)column->array->data + element * size;
    wide_integer number = {.is_negative = bytes[size - 1] < 0};
    memset(number.limbs, -number.is_negative, sizeof number.limbs);
    memcpy(number.limbs, bytes, (size_t)size);
    for (int i = 0, carry = 1; number.is_negative && i < KL_LENGTH(number.limbs); i++)
        carry = __builtin_add_overflow(~number.limbs[i], carry, &number.limbs[i]);
    return number;
}

/* Returns the magnitude, or UINT64_MAX if it is no less. */
static uint64_t magnitude_of(const wide_integer *number)
{
    for (int i = 2; i < KL_LENGTH(number->limbs); i++)
        if (number->limbs[i]) return UINT64_MAX;
    return (uint64_t)number->limbs[1] << 32 | number->limbs[0];
}

/* Spells the stored integer, without its scale. */
static kl_small_string spell_decimal(const kl_arrow_column *column, int64_t element)
{
    wide_integer number = wide_integer_at(column, element);
    char digits[80] = "", *first = digits + sizeof digits - 1;
    do {
        uint64_t rest = 0;
        for (int i = KL_LENGTH(number.limbs); i-- > 0; rest %= 10) {
            rest = rest << 32 | number.limbs[i];
            number.limbs[i] = (uint32_t)(rest / 10);
        }
        *--first = (char)('0' + rest);
    } while (magnitude_of(&number));
    kl_small_string spelled;
    snprintf(spelled.text, sizeof spelled.text, "%s%s", number.is_negative ? "-" : "", first);
    return spelled;
}

static double decimal_at(const kl_arrow_column *column, int64_t element)
{
    const wide_integer number = wide_integer_at(column, element);
    double real;
    if (magnitude_of(&number) < UINT64_MAX &&
        kl_quick_decimal(magnitude_of(&number), -column->type.digits, &real))
        return number.is_negative ? -real : real;
    char text[sizeof(kl_small_string) + 16];
    snprintf(text, sizeof text, "%se%d", spell_decimal(column, element).text, -column->type.digits);
    return strtod(text, NULL);
}

/* Databases keep ids as decimals with no fraction, which must stay exact. */
static kl_value *from_decimals(kl_arrow_column *column)
{
    if (column->type.digits != 0) return as_reals(column, decimal_at);
    kl_value *integers = kl_vector(column->job, KL_INT64, column->rows);
    for (int64_t row = 0; integers && row < column->rows; row++) {
        const wide_integer number = is_null(column, row) ? (wide_integer){0} : wide_integer_at(column, row);
        if (magnitude_of(&number) > INT64_MAX) {
            kl_release(integers);
            kl_note(column->job, "column %s is text, since no type holds its integers exactly", column->name);
            return as_text(column, spell_decimal);
        }
        ((int64_t *)integers->data)[row] = (number.is_negative ? -1 : 1) * (int64_t)magnitude_of(&number);
    }
    kl_release(column->array);
    column->array = integers;
    return integers && column->is_null ? with_gaps(column) : kl_retain(integers);
}

static bool are_all_text(const kl_texts *strings, bool is_binary)
{
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)strings->bytes;
    const int64_t size = strings->starts[strings->count];
    int64_t nuls = 0;
#pragma omp simd reduction(+ : nuls)
    for (int64_t at = 0; at < size; at++) nuls += !bytes[at];
    if (nuls > strings->count) return false;
    for (int64_t at = 0, length; is_binary && at < size; at += length)
        if ((length = utf8proc_iterate(bytes + at, size - at, &(utf8proc_int32_t){0})) < 0) return false;
    return true;
}

/* A NUL would end a string early, so in text it becomes a space. */
static kl_value *without_nuls(const kl_arrow_column *column)
{
    const kl_texts *strings = column->array->symbols;
    for (int64_t i = 0; i < strings->count; i++)
        for (int64_t at = strings->starts[i]; at < strings->starts[i + 1] - 1; at++)
            if (!strings->bytes[at]) strings->bytes[at] = ' ';
    kl_text_column texts = {0};
    for (int64_t row = 0; row < column->rows; row++) {
        const char *text = kl_text_at(column->array, row);
        kl_add_text(column->job, &texts, text, text ? (int64_t)strlen(text) : 0);
    }
    kl_note(column->job, "in column %s, each NUL is read as a space", column->name);
    return kl_finish_text_column(column->job, &texts);
}

/* Older writers store text as binary. */
static kl_value *from_strings(const kl_arrow_column *column)
{
    kl_value *array = column->array;
    if (!are_all_text(array->symbols, column->type.is_binary))
        return column->type.is_binary ? NULL : without_nuls(column);
    kl_texts_sort(column->job, array->symbols, array->data, column->rows);
    return kl_retain(array);
}

static kl_value *converted(kl_arrow_column *column)
{
    kl_note_calendar(column->job, column->type.has_zone, column->type.is_period);
    switch (column->type.kind) {
    case KL_ARROW_DAYS:
    case KL_ARROW_MOMENTS:
    case KL_ARROW_CLOCKS: return as_text(column, spell_time);
    case KL_ARROW_DURATIONS:
        kl_note(column->job, "durations are read as seconds");
        return as_reals(column, seconds_at);
    case KL_ARROW_DECIMALS: return from_decimals(column);
    default:
        return column->array->symbols ? from_strings(column)
               : column->is_null      ? with_gaps(column)
                                      : kl_retain(column->array);
    }
}

kl_value *kl_finish_arrow_column(kl_arrow_column *column)
{
    if (!column->array) kl_append_arrow_rows(column, NULL, 0, 0); /* a stream may have no batch */
    kl_value *array = column->job->status == KL_OK ? converted(column) : NULL;
    kl_release(column->array);
    kl_free(column->is_null);
    kl_free(column->codes_of_entries);
    kl_free(column->dictionary);
    return kl_delivered(column->job, array);
}
