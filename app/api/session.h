/* What the functions of kloupe.h share. A kl_session is the shell's session, with no console and a caller's
 * callbacks. */
#pragma once

#include <locale.h>

#include "app/shell/call.h"

struct kl_session {
    session shell; /* first, so that a value's context is its session */
    atomic_bool cancel;
    kl_callbacks callbacks;
    double partial_ms, progress_ms; /* when each callback was last called */
    locale_t c_locale;
    bool is_running;

    kl_job last_run;    /* holds only its notes and its timeline's totals */
    kl_value *reported; /* what the last run said of the value that it made; or NULL */
    char error[KL_MESSAGE_SIZE];
    int64_t handles; /* the caller's to its values, and to the session itself */
};

static inline kl_session *kl_session_of(const kl_value *value)
{
    return (kl_session *)value->context;
}

/* One function of kloupe.h in progress. It runs in the C locale, and leaves the thread's locale and CUDA
 * context as it found them. */
typedef struct {
    call call;
    locale_t caller_locale;
    void *caller_context;
    bool has_caller_context;
} api_call;

/* `may_start_gpu` is for a function that could be the first to use CUDA. Returns the call's job. */
kl_job *begin_api_call(api_call *begun, kl_session *in, bool may_start_gpu);

/* Ends the call, and keeps its message if it failed. */
kl_status end_api_call(api_call *ended);

/* Also hands `made` to the caller, or releases it if the call has failed. */
kl_status end_api_call_with(api_call *ended, kl_value *made, kl_value **out);

/* Whether a value is of the job's session. If not, fails the job, calling the value `role`. */
bool is_own_value(kl_job *job, const kl_value *value, const char *role);

kl_status check_numeric_type(kl_job *job, kl_type type);
