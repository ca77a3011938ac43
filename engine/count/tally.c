#include "engine/count/tally.h"

#include "engine/core/small_string.h"
#include "engine/core/wording.h"

/* The plain strategies are slow by design, so their blocks are short. */
static kl_cost cost_of(const kl_count_pass *pass, bool on_gpu)
{
    double bins = pass->slots;
    switch (pass->strategy) {
    case KL_PER_VALUE_NAIVE: return (kl_cost){.work = on_gpu ? 2e4 : 8 * bins};
    case KL_PER_VALUE: return (kl_cost){.work = on_gpu ? bins : 3 * bins};
    case KL_PER_TILE_NAIVE:
        return (kl_cost){.work = (on_gpu ? 64 : 2) * bins + 64, .granule = pass->width * KL_TILE_SIZE};
    case KL_PER_TILE: return (kl_cost){.work = 64, .granule = pass->width * KL_TILE_SIZE};
    default: break;
    }
    kl_cost cost = {.work = bins > 1 << 22 ? 256 : 16};
    if (pass->kind == KL_BY_WINDOW) {
        cost.work += 8 * pass->rule.window.order;
        cost.reach = pass->rule.window.order - 1 + pass->rule.window.lag;
    }
    return cost;
}

static kl_status refuse_fraction(kl_job *job, const kl_value *array)
{
    kl_flagged first = kl_first_flagged(job, array, KL_HAS_FRACTION);
    return kl_fail(job, KL_INVALID,
                   "%s holds %.9g, and only whole numbers can be counted. For fractions, use histogram",
                   kl_format_place(job, array, first.index).text, first.value);
}

const uint64_t *kl_fill_table(kl_arena *arena, kl_value *array, kl_count_pass pass, kl_tally_hooks hooks)
{
    enum { MAX_SHOWN_SLOTS = 1 << 16 };
    kl_job *job = arena->job;
    kl_source source = kl_source_of_elements(arena, array);
    kl_mirror table = kl_mirror_alloc(arena, pass.slots, sizeof(uint64_t));
    if (job->status != KL_OK) return NULL;
    pass.table = table.device;
    kl_begin_step(job, 1);
    for (kl_cursor at = kl_blocks(&source, cost_of(&pass, job->device->is_gpu)); kl_next_block(&at);) {
        job->device->backend->count(job->device, at.block, &pass);
        bool showable = hooks.summarise && kl_ranks(job) == 1 &&
                        pass.slots <= MAX_SHOWN_SLOTS + KL_EXTRA_SLOTS && !kl_is_last_block(&at);
        if (showable && kl_wants_partial(job) && kl_download(job, table) == KL_OK)
            kl_publish(job, hooks.summarise(job, table.host, hooks.plan));
    }
    if (kl_download(job, table) == KL_OK && hooks.amend) hooks.amend(job, table.host, hooks.plan);
    return kl_allreduce_sum(job, table.host, pass.slots) == KL_OK ? table.host : NULL;
}

kl_value *kl_tally(kl_job *job, kl_value *array, kl_count_pass pass, kl_tally_hooks hooks)
{
    kl_arena arena = {.job = job};
    const uint64_t *table = kl_fill_table(&arena, array, pass, hooks);
    if (table && table[pass.slots - KL_EXTRA_SLOTS + KL_SLOT_FRACTION]) refuse_fraction(job, array);
    kl_value *result = job->status == KL_OK ? hooks.summarise(job, table, hooks.plan) : NULL;
    kl_arena_free(&arena);
    return result;
}

kl_status kl_check_bins(kl_job *job, double bins, double bytes_each, const char *option)
{
    if (kl_fits_in_memory(job, bins * bytes_each, "its table") && bins > (double)KL_MAX_BINS)
        kl_fail(job, KL_NO_MEMORY, "its table needs %s of memory, and has more than the 2^30 entries allowed",
                kl_format_size(bins * bytes_each).text);
    kl_explain(job, "%s asks for %s counts: ", option, kl_format_large_count(bins).text);
    return job->status;
}

static kl_int128 integer_of_key(uint64_t key, kl_dtype dtype)
{
    if (kl_is_float(dtype)) return (int64_t)kl_key_real(key);
    return dtype == KL_UINT64 ? (kl_int128)key : (kl_int128)(int64_t)kl_integer_key(key, dtype);
}

kl_status kl_settle_range(kl_job *job, kl_value *array, kl_range *range)
{
    if (array->symbols && range->given)
        return kl_fail(job, KL_INVALID, "range= is for numbers, and this is text. Leave it out");
    if (array->symbols) *range = (kl_range){false, 0, array->symbols->count - 1};
    if (array->symbols || range->given) return job->status;

    kl_extent extent;
    kl_begin_step(job, 0.1);
    if (kl_find_extent(job, array, &extent) != KL_OK) return job->status;
    if (extent.flags & KL_HAS_FRACTION) return refuse_fraction(job, array);
    if (extent.flags & KL_HAS_INFINITY)
        return kl_fail(job, KL_INVALID,
                       "%s holds an infinity, which is no whole number. Give %s to count it as "
                       "outside, or use histogram",
                       kl_format_place(job, array, kl_first_flagged(job, array, KL_HAS_INFINITY).index).text,
                       kl_format_option(job, "range", "A..B").text);
    *range = (kl_range){false, 0, -1};
    if (extent.low > extent.high) return KL_OK;
    double low = kl_extent_low(extent, array->dtype), high = kl_extent_high(extent, array->dtype);
    if (kl_is_float(array->dtype) && (low < -0x1p63 || high >= 0x1p63))
        return kl_fail(
            job, KL_INVALID,
            "%g is too large for a 64-bit integer. Give %s to count it as outside, or use histogram",
            low < -0x1p63 ? low : high, kl_format_option(job, "range", "A..B").text);
    *range = (kl_range){false, integer_of_key(extent.low, array->dtype),
                        integer_of_key(extent.high, array->dtype)};
    return KL_OK;
}

kl_range kl_clip_range(kl_range range, kl_dtype dtype)
{
    if (kl_is_float(dtype)) dtype = KL_INT64;
    kl_int128 values = (kl_int128)1 << (8 * kl_dtype_size(dtype)),
              min = kl_is_signed(dtype) ? -values / 2 : 0;
    kl_range clipped = {range.given, KL_MAX(range.low, min), KL_MIN(range.high, min + values - 1)};
    return clipped.low <= clipped.high ? clipped : (kl_range){range.given, range.low, range.low - 1};
}

kl_value *kl_value_list(kl_job *job, const kl_value *array, kl_range range, int64_t length)
{
    kl_value *list = kl_vector(job, range.high > INT64_MAX ? KL_UINT64 : KL_INT64, length);
    if (list) list->symbols = kl_texts_retain(array->symbols);
    return list;
}
