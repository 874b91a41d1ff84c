#include "cli/options/sampling.h"

#include <string.h>

enum {
	DELAY = TK_OPTION_SAMPLER + 1,
	MODE,
	WAKERS,
	JAVA_INLINING,
	NO_JAVA_INLINING,
};

static const struct tk_option options[] = {
	{ MODE, "mode", "cpu|wall|offcpu", "which threads to sample (default: those on the cpu)" },
	{ WAKERS, "wakers", NULL, "also record who ends each wait; implies wall mode, and needs bpf" },
	{ 'd', "duration", "SECONDS", "stop sampling after this long; a command runs on" },
	{ DELAY, "delay", "SECONDS", "wait this long before sampling" },
	{ 'e', "event", "EVENT[,EVENT]",
	  "cpu-clock (the default), alloc, or any of 'takibi list'; :u or :k after it" },
	{ 'c', "count", "N", "sample one event in N, in place of -F" },
	{ TK_OPTION_SAMPLER, "sampler", "auto|bpf|perf|ptrace", "by default, the best that works" },
	{ 0 },
};

static const struct tk_option java_options[] = {
	{ JAVA_INLINING, "java-inlining", NULL,
	  "have each JVM that the command starts tell what it inlines" },
	{ NO_JAVA_INLINING, "no-java-inlining", NULL, "add no flag to a java command" },
	{ 0 },
};

static bool take_event(struct tk_sampling *sampling, char *argument, struct tk_error *err)
{
	struct tk_modifiers modifiers = tk_counter_modifiers(argument);
	bool has_modifiers = argument[modifiers.name_len];

	argument[modifiers.name_len] = '\0';
	sampling->skips_kernel = modifiers.skips_kernel;
	sampling->skips_user = modifiers.skips_user;
	if (strcmp(argument, TK_COUNTER_ALLOC.name) == 0) {
		sampling->counter = TK_COUNTER_ALLOC;
		return !has_modifiers || tk_fail(err, 0, "alloc takes no modifier");
	}
	if (tk_counter_find(&sampling->counter, argument, err))
		return true;
	if (!strchr(argument, ':'))
		tk_error_advise(err, "For memory there is alloc, which also gives live and peak.");
	return false;
}

/* The list is one of the program's arguments, and the name of a raw event is kept in it. */
static bool take_events(struct tk_record_options *wanted, const char *list, struct tk_error *err)
{
	for (char *rest = (char *)list; rest; wanted->event_count++) {
		if (wanted->event_count == TK_MOST_EVENTS)
			return tk_fail(err, 0, "takibi samples at most %d events at once", TK_MOST_EVENTS);
		struct tk_sampling *event = &wanted->events[wanted->event_count];

		if (!take_event(event, strsep(&rest, ","), err))
			return false;
		for (const struct tk_sampling *other = wanted->events; other < event; other++) {
			if (strcmp(other->counter.name, event->counter.name) == 0 ||
			    (tk_counter_is_time(&other->counter) && tk_counter_is_time(&event->counter)))
				return tk_fail(err, 0, "%s and %s are the same event", other->counter.name,
				               event->counter.name);
		}
	}
	return true;
}

static bool take_frequency(struct tk_record_options *wanted, const char *text, struct tk_error *err)
{
	wanted->wants_highest_rate = strcmp(text, "max") == 0;
	wanted->frequency_hz = TK_MOST_FREQUENCY_HZ;
	return wanted->wants_highest_rate ||
	       tk_parse_count(text, 1, TK_MOST_FREQUENCY_HZ, &wanted->frequency_hz, err);
}

bool tk_sampling_take(void *context, int id, const char *argument, struct tk_error *err)
{
	struct tk_record_options *wanted = context;

	switch (id) {
	case MODE:
		return tk_parse_mode(argument, &wanted->mode, err);
	case WAKERS:
		return wanted->wants_wakers = true;
	case 'F':
		return take_frequency(wanted, argument, err);
	case 'c':
		return tk_parse_count(argument, 1, INT64_MAX, &wanted->period, err);
	case 'd':
		return tk_parse_span(argument, &wanted->duration_ns, err);
	case DELAY:
		return tk_parse_duration(argument, &wanted->delay_ns, err);
	case 'e':
		return take_events(wanted, argument, err);
	default:
		wanted->sampler = NULL;
		return strcmp(argument, "auto") == 0 || (wanted->sampler = tk_sampler_named(argument, err));
	}
}

static bool take_java(void *context, int id, __attribute__((unused)) const char *argument,
                      __attribute__((unused)) struct tk_error *err)
{
	struct tk_java_launch *java = context;

	java->inlining = id == JAVA_INLINING ? TK_INLINING_EVERYWHERE : TK_INLINING_NEVER;
	return true;
}

struct tk_option_group tk_sampling_options(struct tk_record_options *wanted)
{
	return (struct tk_option_group){ options, tk_sampling_take, wanted };
}

struct tk_option_group tk_sampling_java_options(struct tk_java_launch *java)
{
	return (struct tk_option_group){ java_options, take_java, java };
}

bool tk_sampling_settle(struct tk_record_options *wanted, bool wants_time, struct tk_error *err)
{
	bool has_time = !wanted->event_count;

	for (size_t i = 0; i < wanted->event_count; i++)
		has_time |= tk_counter_is_time(&wanted->events[i].counter);
	if (wanted->wants_wakers && wanted->mode == TK_MODE_CPU)
		wanted->mode = TK_MODE_WALL;
	if (wanted->frequency_hz && wanted->period)
		return tk_fail(err, 0, "give either -F or -c");
	if ((wanted->frequency_hz || wanted->period) && wanted->event_count == 1 &&
	    tk_samples_memory(wanted))
		return tk_fail(err, 0, "the rate of alloc is set with --alloc-interval, not -F or -c");
	if ((wanted->mode != TK_MODE_CPU || wants_time) && !has_time)
		return tk_fail(err, 0, "--mode and --weight time are about time, not %s",
		               wanted->events[0].counter.name);
	return true;
}
