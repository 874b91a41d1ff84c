#include "cli/options/times.h"

#include <ctype.h>

#include "base/clock.h"
#include "cli/options/options.h"

/* Between these, a number is a date: from 2001, to before 64 bits of nanoseconds run out. */
#define FIRST_UNIX_SECOND 1000000000
#define LAST_UNIX_SECOND 9000000000

/* Reads ".25", if that is there. */
static uint64_t read_fraction_ns(const char **text)
{
	uint64_t ns = 0;

	if (**text != '.')
		return 0;
	++*text;
	for (uint64_t unit = TK_SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
		ns += (uint64_t)(*(*text)++ - '0') * unit;
	return ns;
}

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

/* Sets the day. Returns what follows it, which is all of the text if it has none; or NULL. */
static const char *read_day(const char *text, struct tm *when)
{
	struct tm date = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &date);
	int day = date.tm_mday;

	if (tk_starts_with(text, "today"))
		return text + strlen("today");
	if (tk_starts_with(text, "yesterday")) {
		when->tm_mday--;
		return text + strlen("yesterday");
	}
	if (!rest)
		return text;
	*when = date;
	timegm(&date);
	return date.tm_mday == day ? rest : NULL;
}

/* Without a day, it is the first such time after `after_ns`, or else the last before now. */
static bool parse_date(const char *text, uint64_t now_ns, uint64_t after_ns, uint64_t *unix_ns)
{
	time_t around = (time_t)((after_ns ?: now_ns) / TK_SECOND);
	time_t now = (time_t)(now_ns / TK_SECOND);
	struct tm when;

	localtime_r(isdigit((unsigned char)*text) ? &around : &now, &when);
	when.tm_hour = when.tm_min = when.tm_sec = 0;
	const char *rest = read_day(text, &when);
	bool has_day = rest != text;
	if (rest && (*rest || !has_day)) {
		rest = strptime(rest + (has_day && *rest == 'T'), " %H:%M", &when);
		rest = rest && *rest == ':' ? strptime(rest, ":%S", &when) : rest;
	}
	if (!rest)
		return false;
	uint64_t fraction_ns = read_fraction_ns(&rest);
	/* Two days cover any zone. */
	int step = after_ns ? 1 : -1;
	for (when.tm_mday -= has_day ? 0 : 2 * step;; when.tm_mday += step) {
		time_t seconds = seconds_of(when, rest);

		if (seconds <= 0 || seconds > LAST_UNIX_SECOND)
			return false;
		*unix_ns = (uint64_t)seconds * TK_SECOND + fraction_ns;
		if (has_day || (after_ns ? *unix_ns > after_ns : *unix_ns <= now_ns))
			return true;
	}
}

static bool parse_time(const char *text, uint64_t now_ns, uint64_t after_ns, uint64_t *unix_ns,
                       struct tk_error *err)
{
	char *end;
	uint64_t seconds = strtoull(text, &end, 10);
	const char *rest = end;
	uint64_t fraction_ns = read_fraction_ns(&rest);
	size_t len = strlen(text) - (tk_ends_with(text, " ago") ? strlen(" ago") : 0);
	char span[32];

	if (!*rest && seconds >= FIRST_UNIX_SECOND && seconds <= LAST_UNIX_SECOND)
		return (*unix_ns = seconds * TK_SECOND + fraction_ns);
	if (strcmp(text, "now") == 0)
		return (*unix_ns = now_ns);
	snprintf(span, sizeof(span), "%.*s", (int)len - (*text == '-'), text + (*text == '-'));
	if (*rest && tk_parse_duration(span, unix_ns, NULL) && *unix_ns < now_ns)
		return (*unix_ns = now_ns - *unix_ns);
	return parse_date(text, now_ns, after_ns, unix_ns) ||
	       tk_fail(err, 0, "'%s' is not a time such as 15m, 03:12 or 2026-03-01T03:12Z", text);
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

struct tk_short_text tk_time_of_day(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / TK_SECOND);
	struct tk_short_text result = { "" };
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(result.text, sizeof(result.text), "%Y-%m-%d %H:%M:%S", &local);
	return result;
}
