#include "formats/dates.h"

#include <stdio.h>
#include <time.h>

#include "engine/data/date_text.h"

int64_t kl_ticks_a_second(int digits)
{
    int64_t ticks = 1;
    while (digits-- > 0) ticks *= 10;
    return ticks;
}

kl_small_string kl_day_text(int64_t days)
{
    kl_small_string day = {""};
    time_t seconds;
    struct tm parts;
    if (!__builtin_mul_overflow(days, KL_DAY_SECONDS, &seconds) && gmtime_r(&seconds, &parts))
        snprintf(day.text, sizeof day.text, "%04ld-%02d-%02d", parts.tm_year + 1900L, parts.tm_mon + 1,
                 parts.tm_mday);
    return day;
}

kl_small_string kl_clock_text(int64_t ticks, int digits)
{
    const int64_t seconds = ticks / kl_ticks_a_second(digits), fraction = ticks % kl_ticks_a_second(digits);
    kl_small_string clock;
    const int length = snprintf(clock.text, sizeof clock.text, "%02ld:%02ld:%02ld", seconds / 3600,
                                seconds / 60 % 60, seconds % 60);
    if (fraction)
        snprintf(clock.text + length, sizeof clock.text - (size_t)length, ".%0*ld",
                 KL_MIN(KL_MAX(digits, 0), 18), fraction);
    return clock;
}

kl_small_string kl_moment_text(int64_t ticks, int digits)
{
    const int64_t ticks_a_day = KL_DAY_SECONDS * kl_ticks_a_second(digits), rest = ticks % ticks_a_day;
    kl_small_string moment = kl_day_text(ticks / ticks_a_day - (rest < 0));
    const size_t length = strlen(moment.text);
    if (length)
        snprintf(moment.text + length, sizeof moment.text - length, " %.40s",
                 kl_clock_text(rest < 0 ? rest + ticks_a_day : rest, digits).text);
    return moment;
}

void kl_note_calendar(kl_job *job, bool has_zone, bool has_periods)
{
    if (has_zone) kl_note(job, "times that have a time zone are given in UTC");
    if (has_periods)
        kl_note(job, "periods are given by their numbers, counted from 1970. For dates, save the frame after "
                     "to_timestamp()");
}
