/* Counts numbers into bins of equal width. */
#include "engine/core/operand.h"
#include "engine/count/tally.h"

static kl_value *summarise(kl_job *job, const uint64_t *table, const void *plan)
{
    kl_interval_rule rule = *(const kl_interval_rule *)plan;
    kl_value *edges = kl_vector(job, KL_FLOAT64, rule.bins + 1);
    int64_t total = 0;
    for (uint32_t bin = 0; edges && bin <= rule.bins; bin++) {
        ((double *)edges->data)[bin] = bin < rule.bins ? kl_edge(rule, bin) : rule.last;
        if (bin < rule.bins) total += (int64_t)table[bin];
    }
    kl_value *result = kl_result(job, KL_HISTOGRAM_RESULT);
    kl_add_field(job, result, "edges", edges, KL_COLUMN);
    kl_add_field(job, result, "count", kl_vector_from(job, KL_INT64, rule.bins, table), KL_COLUMN);
    kl_add_field(job, result, "total", kl_integer(job, total), 0);
    kl_add_field(job, result, "below", kl_integer(job, (int64_t)table[rule.bins + KL_SLOT_OUTSIDE]), 0);
    kl_add_field(job, result, "above", kl_integer(job, (int64_t)table[rule.bins + KL_SLOT_ABOVE]), 0);
    kl_add_field(job, result, "missing", kl_integer(job, (int64_t)table[rule.bins + KL_SLOT_MISSING]), 0);
    return result;
}

static kl_status make_rule(kl_job *job, kl_value *array, kl_histogram_options options, kl_interval_rule *rule)
{
    double first = options.first, last = options.last, bins = (double)options.bins;
    if (!options.has_range) {
        kl_extent extent;
        kl_begin_step(job, 0.2);
        if (kl_find_extent(job, array, &extent) != KL_OK) return job->status;
        first = extent.low <= extent.high ? kl_extent_low(extent, array->dtype) : 0;
        last = extent.low <= extent.high ? kl_extent_high(extent, array->dtype) : 1;
    }
    if (first == last) {
        first -= 0.5;
        last += 0.5;
    }
    *rule =
        (kl_interval_rule){first, last, (last - first) / bins, bins / (last - first), (uint32_t)options.bins};
    double largest = fmax(fabs(first), fabs(last)), spacing = largest - nextafter(largest, 0);
    if (!isfinite(last - first))
        return kl_fail(job, KL_INVALID,
                       "the range %g..%g is wider than float64 can hold. Give a narrower range=", first,
                       last);
    if (!isfinite(rule->per_step) || (options.bins > 1 && rule->step < 2 * spacing))
        return kl_fail(
            job, KL_INVALID,
            "float64 cannot tell %ld bins apart between %.17g and %.17g. Give fewer bins= or a wider range=",
            options.bins, first, last);
    return KL_OK;
}

kl_status kl_histogram(kl_job *job, kl_value *value, kl_histogram_options options, kl_value **out)
{
    kl_value *array = kl_as_numbers(job, value);
    kl_interval_rule rule = {0};
    if (!array || kl_check_bins(job, (double)options.bins, 24, "bins=") != KL_OK ||
        kl_choose_device(job, 24 * (double)kl_elements(array)) != KL_OK ||
        make_rule(job, array, options, &rule) != KL_OK)
        return job->status;

    kl_count_pass pass = {.kind = KL_BY_INTERVAL, .rule.interval = rule, .slots = rule.bins + KL_EXTRA_SLOTS};
    return kl_deliver(job, kl_tally(job, array, pass, (kl_tally_hooks){&rule, summarise, NULL}), out);
}
