#include <fnmatch.h>

#include "cli/commands/commands.h"
#include "cli/say.h"
#include "source/tracepoints.h"
#include "stat/meter.h"

static const char usage[] = "Usage: takibi list [sw|hw|cache|tracepoint|PATTERN]...\n\n"
							"Lists the events that record -e and stat -e take on this machine: "
							"all, or those of a kind, or\n"
							"those whose names hold a pattern.";

static const char *const examples[] = {
	"list",
	"list 'sched:*'",
	NULL,
};

struct kind {
	const char *short_name;
	const char *name;
	const char *caption;
};

static const struct kind kinds[] = {
	[PERF_TYPE_HARDWARE] = { "hw", "hardware", "Hardware event" },
	[PERF_TYPE_SOFTWARE] = { "sw", "software", "Software event" },
	[PERF_TYPE_TRACEPOINT] = { "tracepoint", "tracepoint", "Tracepoint event" },
	[PERF_TYPE_HW_CACHE] = { "cache", "hwcache", "Hardware cache event" },
};
static const struct kind memory = { "memory", "memory", "Memory, for record" };

static bool is_kind(const char *word, const struct kind *kind)
{
	return strcmp(word, kind->short_name) == 0 || strcmp(word, kind->name) == 0;
}

static bool names_a_kind(const char *word)
{
	for (size_t i = 0; i < TK_COUNT(kinds); i++) {
		if (is_kind(word, &kinds[i]))
			return true;
	}
	return is_kind(word, &memory);
}

/* Without a name, whether any event of the kind could be wanted. */
static bool is_wanted(char **words, const struct kind *kind, const char *name)
{
	for (char **word = words; *word; word++) {
		if (names_a_kind(*word) ? is_kind(*word, kind)
		                        : !name || strcasestr(name, *word) || !fnmatch(*word, name, 0))
			return true;
	}
	return !*words;
}

static bool show(char **words, const struct kind *kind, const char *name, const char *alias)
{
	char names[256];

	if (!is_wanted(words, kind, name) && !(alias && is_wanted(words, kind, alias)))
		return false;
	snprintf(names, sizeof(names), "%s%s%s", name, alias ? " OR " : "", alias ?: "");
	printf("  %-50s [%s]\n", names, kind->caption);
	return true;
}

static bool is_countable(const struct tk_counter *counter, struct tk_error *why)
{
	struct tk_meter meter = { *counter };
	bool works = tk_meter_add(&meter, 0, false, why);

	tk_meter_close(&meter);
	return works;
}

static void say_missing(const char *what, struct tk_error *why)
{
	fflush(stdout);
	tk_say("note: no %s are listed: %.*s", what, (int)strcspn(why->message, "\n"), why->message);
}

static size_t list_counters(char **words)
{
	struct tk_error why = { 0 };
	const struct tk_counter *counter;
	const char *alias;
	bool has_hardware = false;
	size_t shown = 0;

	for (size_t i = 0; (counter = tk_counter_at(i, &alias)); i++) {
		bool is_hardware = counter->type != PERF_TYPE_SOFTWARE;

		if (is_hardware && (!is_wanted(words, &kinds[counter->type], counter->name) ||
		                    !is_countable(counter, &why)))
			continue;
		has_hardware |= is_hardware;
		shown += show(words, &kinds[counter->type], counter->name, alias);
	}
	shown += show(words, &memory, TK_COUNTER_ALLOC.name, NULL);
	if (has_hardware)
		shown += show(words, &kinds[PERF_TYPE_HARDWARE], "rHEX", NULL);
	else if (*why.message)
		say_missing("hardware events", &why);
	return shown;
}

static size_t list_tracepoints(char **words)
{
	tk_auto(tk_strings_clear) struct tk_strings names = { 0 };
	const struct kind *kind = &kinds[PERF_TYPE_TRACEPOINT];
	struct tk_error why = { 0 };
	size_t shown = 0;

	if (is_wanted(words, kind, NULL) && !tk_tracepoints_list(&names, &why))
		say_missing("tracepoints", &why);
	for (uint32_t id = 1; id < tk_strings_count(&names); id++)
		shown += show(words, kind, tk_strings_get(&names, id), NULL);
	return shown;
}

static int run(struct tk_invocation *call)
{
	if (!tk_parse_options(call, (struct tk_option_group[]){ { 0 } }))
		return tk_exit_early(call);
	size_t shown = list_counters(call->words);
	shown += list_tracepoints(call->words);
	if (!tk_flush_results(&call->err))
		return tk_exit_with(&call->err, TK_EXIT_FAILURE);
	if (!shown)
		tk_say("no event matches");
	return shown ? TK_EXIT_OK : TK_EXIT_FAILURE;
}

const struct tk_command tk_command_list = {
	"list", "list the events that can be sampled and counted here", run, usage, examples,
};
