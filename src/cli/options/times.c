#include "cli/options/times.h"

#include <math.h>

#include "base/clock.h"
#include "cli/options/options.h"

/* Between these, a number is a date: from 2001, to before 64 bits of nanoseconds run out. */
#define FIRST_UNIX_SECOND 1000000000
#define LAST_UNIX_SECOND 9000000000

enum day {
	DAY_GIVEN,
	DAY_TODAY,
	DAY_YESTERDAY,
	DAY_NEAREST,
};

/* A fraction of a second and a zone may follow. */
static const struct form {
	const char *format;
	enum day day;
} forms[] = {
	{ "%FT%T", DAY_GIVEN },
	{ "%FT%R", DAY_GIVEN },
	{ "%F %T", DAY_GIVEN },
	{ "%F %R", DAY_GIVEN },
	{ "%F", DAY_GIVEN },
	{ "today %T", DAY_TODAY },
	{ "today %R", DAY_TODAY },
	{ "today", DAY_TODAY },
	{ "yesterday %T", DAY_YESTERDAY },
	{ "yesterday %R", DAY_YESTERDAY },
	{ "yesterday", DAY_YESTERDAY },
	{ "%T", DAY_NEAREST },
	{ "%R", DAY_NEAREST },
};

/* Seconds since 1970, or -1. `rest` is what follows the time: nothing, or a zone. */
static time_t seconds_of(struct tm when, const char *rest)
{
	struct tm zone = { 0 };

	when.tm_isdst = -1;
	if (!*rest)
		return mktime(&when);
	rest += *rest == ' ';
	rest = strcmp(rest, "UTC") == 0 ? "" : strptime(rest, "%z", &zone);
	return rest && !*rest ? timegm(&when) - zone.tm_gmtoff : -1;
}

/* strptime() takes the 30th of February. */
static bool is_real_day(struct tm when)
{
	struct tm day = { .tm_year = when.tm_year, .tm_mon = when.tm_mon, .tm_mday = when.tm_mday };

	timegm(&day);
	return day.tm_mday == when.tm_mday;
}

/* Without a day, it is the first such time after `after_ns`, or else the last before now. */
static bool parse_form(const char *text, const struct form *form, uint64_t now_ns,
                       uint64_t after_ns, uint64_t *unix_ns)
{
	bool has_day = form->day != DAY_NEAREST;
	time_t around = (time_t)((has_day || !after_ns ? now_ns : after_ns) / TK_SECOND);
	int step = after_ns ? 1 : -1;
	struct tm when;

	localtime_r(&around, &when);
	when.tm_hour = when.tm_min = when.tm_sec = 0;
	char *rest = strptime(text, form->format, &when);
	double fraction = rest && *rest == '.' ? strtod(rest, &rest) : 0;
	if (!rest || fraction >= 1 || !is_real_day(when))
		return false;
	/* The search starts two days off, which covers any zone. */
	when.tm_mday -= has_day ? form->day == DAY_YESTERDAY : 2 * step;
	for (;; when.tm_mday += step) {
		time_t seconds = seconds_of(when, rest);

		if (seconds <= 0 || seconds > LAST_UNIX_SECOND)
			return false;
		*unix_ns = (uint64_t)seconds * TK_SECOND + (uint64_t)llround(fraction * TK_SECOND);
		if (has_day || (after_ns ? *unix_ns > after_ns : *unix_ns <= now_ns))
			return true;
	}
}

static bool parse_time(const char *text, uint64_t now_ns, uint64_t after_ns, uint64_t *unix_ns,
                       struct tk_error *err)
{
	char *rest;
	long double seconds = strtold(text, &rest);
	size_t len = strlen(text) - (tk_ends_with(text, " ago") ? strlen(" ago") : 0);
	char span[32];

	if (!*rest && seconds >= FIRST_UNIX_SECOND && seconds <= LAST_UNIX_SECOND)
		return (*unix_ns = (uint64_t)(seconds * TK_SECOND));
	if (strcmp(text, "now") == 0)
		return (*unix_ns = now_ns);
	snprintf(span, sizeof(span), "%.*s", (int)len - (*text == '-'), text + (*text == '-'));
	if (*rest && tk_parse_duration(span, unix_ns, NULL) && *unix_ns < now_ns)
		return (*unix_ns = now_ns - *unix_ns);
	for (size_t i = 0; i < TK_COUNT(forms); i++) {
		if (parse_form(text, &forms[i], now_ns, after_ns, unix_ns))
			return true;
	}
	return tk_fail(err, 0, "'%s' is not a time such as 15m, 03:12 or 2026-03-01T03:12Z", text);
}

bool tk_parse_period(const char *since, const char *until, struct tk_period *period,
                     struct tk_error *err)
{
	uint64_t now_ns = tk_clock_ns(CLOCK_REALTIME);

	*period = (struct tk_period){ 0 };
	if ((since && *since && !parse_time(since, now_ns, 0, &period->since_unix_ns, err)) ||
	    (until && *until &&
	     !parse_time(until, now_ns, period->since_unix_ns, &period->until_unix_ns, err)))
		return false;
	return !period->until_unix_ns || period->since_unix_ns < period->until_unix_ns ||
	       tk_fail(err, 0, "the start, %s, must come before the end, %s",
	               tk_time_of_day(period->since_unix_ns).text,
	               tk_time_of_day(period->until_unix_ns).text);
}

static struct tk_short_text local_text(uint64_t unix_ns, const char *format)
{
	time_t seconds = (time_t)(unix_ns / TK_SECOND);
	struct tk_short_text result = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), format, &local);
	return result;
}

struct tk_short_text tk_time_of_day(uint64_t unix_ns)
{
	return local_text(unix_ns, "%Y-%m-%d %H:%M:%S");
}

struct tk_short_text tk_time_zone(uint64_t unix_ns)
{
	return local_text(unix_ns, "%Z");
}
