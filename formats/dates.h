/* Dates and times as ISO 8601 text, in UTC. A tick is 10^-digits seconds, and a fraction of a second is
 * written only if it is not 0. */
#pragma once

#include "engine/core/job.h"
#include "engine/core/small_string.h"

/* Days or ticks since 1970-01-01. The text is empty if the calendar does not reach so far. */
kl_small_string kl_day_text(int64_t days);                 /* 2024-02-29 */
kl_small_string kl_moment_text(int64_t ticks, int digits); /* 2024-02-29 12:30:00.250 */

/* Ticks since midnight, which are not negative. The hours may pass 23. */
kl_small_string kl_clock_text(int64_t ticks, int digits); /* 12:30:00.250 */

int64_t kl_ticks_a_second(int digits);

/* Says how a column's time zone, or pandas' periods, are loaded. */
void kl_note_calendar(kl_job *job, bool has_zone, bool has_periods);
