/* Times of day, as people give them. Any thread. */
#pragma once

#include "base/text.h"
#include "store/read.h"

/* Either text may be NULL or empty. They are like 15m (ago), 03:12, "yesterday 03:12:30",
 * 2026-03-01, 2026-03-01T03:12:00Z, or seconds since 1970. A time of day alone is the last such
 * time or, for the end of a period, the first after its start. */
bool tk_parse_period(const char *since, const char *until, struct tk_period *period,
                     struct tk_error *err);

/* "2026-03-01 03:12:00", in local time. */
struct tk_short_text tk_time_of_day(uint64_t unix_ns);
/* The local zone then, such as "CET". */
struct tk_short_text tk_time_zone(uint64_t unix_ns);
