/* From timelines and benchmarks to figures. */
#include "app/render/kinds.h"
#include "app/render/text.h"
#include "app/render/timing_result.h"

static ink phase_ink(kl_phase phase)
{
    return series_ink((const int[KL_PHASES]){3, 4, 1, 0, 2}[phase]);
}

static kl_small_string format_rate(double ms, int64_t bytes)
{
    return formatted(bytes && ms > 0 ? "%-8s %.4g GB/s" : "%s", kl_format_time(ms).text,
                     ms > 0 ? round((double)bytes / ms / 1e5) / 10 : 0);
}

void figure_of_timeline(const char *command, const kl_timeline *timeline, figure *into)
{
    *into = (figure){.title = formatted("%s on %s: %s%s", command, timeline->device,
                                        kl_format_time(timeline->total_ms).text,
                                        timeline->spares_gpu ? ", quicker than starting CUDA" : "")};
    for (int phase = 0; phase < KL_PHASES; phase++) {
        double ms = timeline->ms[phase];
        bool is_kernel = phase == KL_KERNEL, is_transfer = phase == KL_UPLOAD || phase == KL_DOWNLOAD;
        if (ms == 0 && !(is_transfer && timeline->on_gpu)) continue;
        kl_small_string note =
            is_transfer
                ? formatted("%-8s %s", kl_format_time(ms).text,
                            kl_format_size((double)timeline->bytes[phase]).text)
                : format_rate(ms, is_kernel && timeline->kernel_count > 1 ? 0 : timeline->bytes[phase]);
        add_row(into, kl_phase_name((kl_phase)phase), ms, note.text, phase_ink((kl_phase)phase));
        for (int i = 0; is_kernel && timeline->kernel_count > 1 && i < timeline->kernel_count; i++) {
            kl_kernel_time kernel = timeline->kernels[i];
            add_row(
                into, formatted("  %s", kernel.name).text, kernel.ms,
                formatted("%-8s %s", kl_format_time(kernel.ms).text, counted(kernel.calls, "call").text).text,
                INK_FAINT);
        }
    }
    add_row(into, "host", kl_timeline_host_ms(timeline), kl_format_time(kl_timeline_host_ms(timeline)).text,
            series_ink(6));
    if (timeline->overlap_ms > 0)
        add_row(into, "overlap", timeline->overlap_ms,
                formatted("%-8s kernels beside copies", kl_format_time(timeline->overlap_ms).text).text,
                INK_FAINT);
}

bool varies_idle_block(const char *variant, const char *device)
{
    return strcmp(device, "cpu") == 0 && strstr(variant, "block=");
}

static kl_small_string variant_label(const char *variant, const char *device)
{
    if (!varies_idle_block(variant, device)) return formatted("%s", variant);
    const char *block = strstr(variant, "block=");
    return formatted("%.*sany block%s", (int)(block - variant), variant, block + strcspn(block, " "));
}

static bool has_row(const figure_rows *rows, const char *label)
{
    for (int i = 0; i < rows->count; i++)
        if (strcmp(rows->each[i].label, label) == 0) return true;
    return false;
}

/* One bar for each variant of a benchmark, or each command of a history. */
void stacked_bars_figure(const kl_value *result, const char *label_field, figure *into)
{
    static const kl_phase phases[STACKED] = {KL_UPLOAD, KL_KERNEL, KL_DOWNLOAD};
    const kl_value *labels = kl_get(result, label_field), *devices = kl_get(result, "device"),
                   *rates = kl_get(result, "gb_per_s");
    bool any_gpu = false, alike = true;
    into->kind = FIGURE_OF_ROWS;
    into->rows.left_out = KL_MAX(0, kl_elements(labels) - FIGURE_ROWS);
    for (int64_t i = into->rows.left_out; i < kl_elements(labels); i++) {
        any_gpu |= strcmp(kl_text_at(devices, i), "cpu") != 0;
        alike &= strcmp(kl_text_at(devices, i), kl_text_at(devices, 0)) == 0;
        double share = rates ? kl_real_at(kl_get(result, "bandwidth_share"), i) : (double)NAN;
        kl_small_string kernel = kl_format_time(kl_real_at(kl_get(result, "kernel_ms"), i));
        kl_small_string note =
            !rates ? formatted("%s in all", kl_format_time(kl_real_at(kl_get(result, "total_ms"), i)).text)
            : isnan(share) ? formatted("%-8s %.3g GB/s", kernel.text, kl_real_at(rates, i))
                           : formatted("%-8s %.2g%% of bandwidth", kernel.text, 100 * share);
        kl_small_string variant = variant_label(kl_text_at(labels, i), kl_text_at(devices, i));
        const char *label = variant.text, *sign = strchr(label, '=');
        bool speaks_for_itself =
            sign && !strchr(label, ' ') && sign[1] >= 'a'; /* like per-tile, but not 256 */
        if (speaks_for_itself) label = sign + 1;
        if (strstr(label, "any block") && has_row(&into->rows, label)) continue;
        add_row(into, label, 0, note.text, INK_SERIES);
        for (int part = 0; part < STACKED; part++)
            into->rows.each[into->rows.count - 1].parts[part] =
                kl_real_at(kl_get(result, formatted("%s_ms", kl_phase_name(phases[part])).text), i);
    }
    for (int part = 0; part < STACKED; part++) {
        into->rows.legend[part] = any_gpu || phases[part] == KL_KERNEL ? kl_phase_name(phases[part]) : NULL;
        into->rows.inks[part] = phase_ink(phases[part]);
    }
    into->title = formatted("%s on %s", rates ? "medians, with kernel time," : "each command's time",
                            alike && kl_elements(labels) ? kl_text_at(devices, 0) : "each device");
}

void timing_figure(const kl_value *result, figure *into)
{
    if (is_one_timing(result)) {
        kl_timeline timeline = timeline_of(result);
        figure_of_timeline(kl_get(result, "of") ? text_field(result, "of") : "the command", &timeline, into);
    } else {
        stacked_bars_figure(result, "of", into);
    }
}
