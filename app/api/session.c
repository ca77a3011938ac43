#include "app/api/session.h"

#include <stdlib.h>

#include "app/render/timing_result.h"

const char *kl_version(void)
{
    return KL_VERSION;
}

kl_job *begin_api_call(api_call *begun, kl_session *in, bool may_start_gpu)
{
    call_open(&begun->call, &in->shell, (script_place){0});
    begun->call.job.cancel = NULL; /* only a run can be cancelled */
    begun->caller_locale = uselocale(in->c_locale);
    begun->has_caller_context = may_start_gpu || in->shell.context.gpu_state != KL_GPU_UNTRIED;
    if (begun->has_caller_context) begun->caller_context = kl_gpu_current_context();
    return &begun->call.job;
}

static void restore_caller(const api_call *ended)
{
    if (ended->has_caller_context) kl_gpu_restore_context(ended->caller_context);
    uselocale(ended->caller_locale);
}

kl_status end_api_call(api_call *ended)
{
    kl_job *job = &ended->call.job;
    kl_status status = kl_job_end(job);
    if (status != KL_OK) memcpy(((kl_session *)job->context)->error, job->message, KL_MESSAGE_SIZE);
    call_close(&ended->call);
    restore_caller(ended);
    return status;
}

kl_status end_api_call_with(api_call *ended, kl_value *made, kl_value **out)
{
    kl_job *job = &ended->call.job;
    if (!out) kl_fail(job, KL_INVALID, "out is NULL, so the result has nowhere to go");
    if (kl_job_end(job) == KL_OK) kl_session_of(made)->handles++;
    kl_deliver(job, made, out);
    return end_api_call(ended);
}

bool is_own_value(kl_job *job, const kl_value *value, const char *role)
{
    if (!value) kl_fail(job, KL_INVALID, "%s is NULL", role);
    else if (value->context != job->context) kl_fail(job, KL_INVALID, "%s belongs to another session", role);
    return job->status == KL_OK;
}

kl_session *kl_session_open(void)
{
    kl_session *opened = calloc(1, sizeof *opened);
    if (opened) opened->c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!opened || !opened->c_locale) {
        free(opened);
        return NULL;
    }
    session_open(&opened->shell, &opened->cancel);
    kl_job_begin(&opened->last_run, &opened->shell.context);
    opened->handles = 1;
    return opened;
}

/* Gives up one of the caller's handles, and with it `value`, which may be NULL. The last handle frees the
 * session. */
static void release_handle(kl_session *in, kl_value *value)
{
    api_call releasing;
    begin_api_call(&releasing, in, false);
    kl_release(value);
    call_close(&releasing.call);
    bool is_last = --in->handles == 0;
    if (is_last) {
        kl_release(in->reported);
        kl_job_free(&in->last_run);
        session_close(&in->shell);
    }
    restore_caller(&releasing);
    if (!is_last) return;
    freelocale(in->c_locale);
    free(in);
}

void kl_session_close(kl_session *api_session)
{
    if (api_session) release_handle(api_session, NULL);
}

void kl_value_free(kl_value *value)
{
    if (value) release_handle(kl_session_of(value), value);
}

void kl_session_watch(kl_session *api_session, const kl_callbacks *callbacks)
{
    if (api_session) api_session->callbacks = callbacks ? *callbacks : (kl_callbacks){0};
}

void kl_session_cancel(kl_session *api_session)
{
    if (api_session) atomic_store(&api_session->cancel, true);
}

void kl_session_set_wording(kl_session *api_session, kl_wording wording)
{
    if (api_session) api_session->shell.context.settings.wording = wording;
}

kl_status kl_session_set(kl_session *api_session, const char *name, kl_value *value)
{
    if (!api_session) return KL_INVALID;
    api_call setting;
    kl_job *job = begin_api_call(&setting, api_session, false);
    if (check_name(job, name ? name : "") == KL_OK && is_own_value(job, value, "value"))
        kl_bind(job, &api_session->shell.workspace, name, value);
    return end_api_call(&setting);
}

kl_status kl_session_get(kl_session *api_session, const char *name, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call getting;
    begin_api_call(&getting, api_session, false);
    return end_api_call_with(&getting, kl_retain(find_value(&getting.call, name ? name : "")), out);
}

const char *kl_session_error(const kl_session *api_session)
{
    return api_session ? api_session->error : "there is no session";
}

const char *kl_session_note(const kl_session *api_session, int index)
{
    return api_session && index >= 0 && index < api_session->last_run.note_count
               ? api_session->last_run.notes[index]
               : NULL;
}

const char *kl_session_device(const kl_session *api_session)
{
    return api_session ? api_session->last_run.timeline.device : "cpu";
}

kl_status kl_value_timing(kl_value *value, kl_value **out)
{
    if (!value) return KL_INVALID;
    api_call reporting;
    kl_job *job = begin_api_call(&reporting, kl_session_of(value), false);
    if (!value->timeline) kl_fail(job, KL_INVALID, "no run returned this value, so it has no timing");
    return end_api_call_with(&reporting, value->timeline ? timing_result(job, value->timeline) : NULL, out);
}

kl_status kl_session_report(kl_session *api_session, kl_value **out)
{
    if (!api_session) return KL_INVALID;
    api_call reporting;
    kl_job *job = begin_api_call(&reporting, api_session, false);
    kl_value *report = kl_result(job, KL_PLAIN_RESULT);
    for (int i = 0; api_session->reported && i < api_session->reported->field_count; i++)
        kl_add_field(job, report, api_session->reported->fields[i].name,
                     kl_retain(api_session->reported->fields[i].value), 0);
    kl_add_field(job, report, "timing", timing_result(job, &api_session->last_run.timeline), 0);
    return end_api_call_with(&reporting, report, out);
}
