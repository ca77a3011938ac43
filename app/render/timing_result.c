#include "app/render/timing_result.h"

#include "app/render/text.h"

kl_value *timing_result(kl_job *job, const kl_timeline *timeline)
{
    kl_value *result = kl_result(job, KL_TIMING_RESULT), *kernels = kl_container(job, KL_LIST);
    kl_add_field(job, result, "device", kl_string(job, timeline->device), 0);
    kl_add_field(job, result, "total_ms", kl_real(job, timeline->total_ms), 0);
    for (int phase = 0; phase < KL_PHASES; phase++)
        kl_add_field(job, result, formatted("%s_ms", kl_phase_name((kl_phase)phase)).text,
                     kl_real(job, timeline->ms[phase]), 0);
    kl_add_field(job, result, "host_ms", kl_real(job, kl_timeline_host_ms(timeline)), 0);
    kl_add_field(job, result, "upload_bytes", kl_integer(job, timeline->bytes[KL_UPLOAD]), 0);
    kl_add_field(job, result, "download_bytes", kl_integer(job, timeline->bytes[KL_DOWNLOAD]), 0);
    kl_add_field(job, result, "overlap_ms", kl_real(job, timeline->overlap_ms), 0);
    for (const kl_kernel_time *kernel = timeline->kernels;
         kernel < timeline->kernels + timeline->kernel_count; kernel++) {
        kl_value *entry = kl_result(job, KL_PLAIN_RESULT);
        kl_add_field(job, entry, "name", kl_string(job, kernel->name), 0);
        kl_add_field(job, entry, "calls", kl_integer(job, kernel->calls), 0);
        kl_add_field(job, entry, "ms", kl_real(job, kernel->ms), 0);
        kl_add_field(job, entry, "bytes", kl_integer(job, kernel->bytes), 0);
        kl_add_field(job, kernels, "", entry, 0);
    }
    if (timeline->spares_gpu)
        kl_add_field(job, result, "why", kl_string(job, "quicker than starting CUDA"), 0);
    kl_add_field(job, result, "kernels", kernels, 0);
    kl_add_field(job, result, "bytes", kl_vector_from(job, KL_INT64, KL_PHASES, timeline->bytes), KL_HIDDEN);
    return result;
}

bool is_one_timing(const kl_value *result)
{
    return kl_is_result(result, KL_TIMING_RESULT) && kl_get(result, "bytes");
}

kl_timeline timeline_of(const kl_value *result)
{
    const kl_value *kernels = kl_get(result, "kernels");
    kl_timeline timeline = {.total_ms = kl_real_at(kl_get(result, "total_ms"), 0),
                            .overlap_ms = kl_real_at(kl_get(result, "overlap_ms"), 0)};
    snprintf(timeline.device, sizeof timeline.device, "%s", kl_text_at(kl_get(result, "device"), 0));
    timeline.on_gpu = strcmp(timeline.device, "cpu") != 0;
    timeline.spares_gpu = kl_get(result, "why");
    for (int phase = 0; phase < KL_PHASES; phase++) {
        timeline.ms[phase] =
            kl_real_at(kl_get(result, formatted("%s_ms", kl_phase_name((kl_phase)phase)).text), 0);
        timeline.bytes[phase] = kl_integer_at(kl_get(result, "bytes"), phase);
    }
    while (timeline.kernel_count < KL_MIN(kernels->field_count, KL_MAX_KERNELS)) {
        const kl_value *kernel = kernels->fields[timeline.kernel_count].value;
        timeline.kernels[timeline.kernel_count++] =
            (kl_kernel_time){kl_text_at(kl_get(kernel, "name"), 0), kl_integer_at(kl_get(kernel, "calls"), 0),
                             kl_integer_at(kl_get(kernel, "bytes"), 0), kl_real_at(kl_get(kernel, "ms"), 0)};
    }
    return timeline;
}
