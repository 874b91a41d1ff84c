#include "format/given.h"

#include <limits.h>
#include <math.h>

#include "base/text.h"
#include "profile/metrics.h"
#include "runtime/patterns.h"
#include "runtime/runtime.h"

enum tk_kind tk_kind_of_label(struct tk_slice name, enum tk_kind usual)
{
	static const char *const states[] = {
		"[garbage collection]", "[waiting for GVL]", "[waiting for GIL]",    "[fiber switch]",
		"[regular expression]", "[WebAssembly]",     "[frames on the heap]",
	};

	if (!tk_slice_starts(name, "["))
		return usual;
	for (size_t i = 0; i < TK_COUNT(states); i++) {
		if (tk_slice_is(name, states[i]))
			return TK_KIND_RUNTIME_STATE;
	}
	if (tk_slice_starts(name, "[incomplete: "))
		return TK_KIND_INCOMPLETE;
	return tk_slice_is(name, "[no user stack]") ? TK_KIND_NO_USER_STACK : usual;
}

enum tk_kind tk_kind_of_file(struct tk_slice path)
{
	static const struct {
		enum tk_kind kind;
		const char *start;
		const char *ends[8];
	} languages[] = {
		{ TK_KIND_KERNEL, "[kernel", { "vmlinux", ".ko" } },
		{ TK_KIND_RUBY, "<internal:", { ".rb", ".erb", ".rake", ".ru", ".haml", ".slim" } },
		{ TK_KIND_PYTHON, "<frozen ", { ".py", "<string>", "<stdin>" } },
		{ TK_KIND_JAVASCRIPT, "node:", { ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx" } },
		{ TK_KIND_JAVA, NULL, { ".java", ".class", ".kt", ".scala", ".groovy", ".clj" } },
	};

	for (size_t i = 0; i < TK_COUNT(languages); i++) {
		bool matches = languages[i].start && tk_slice_starts(path, languages[i].start);

		for (const char *const *end = languages[i].ends; *end; end++)
			matches |= tk_slice_ends(path, *end);
		if (matches)
			return languages[i].kind;
	}
	return TK_KIND_NATIVE;
}

static const struct tk_runtime *runtime_of(enum tk_kind kind)
{
	return kind == TK_KIND_RUBY     ? &tk_runtime_ruby
	       : kind == TK_KIND_PYTHON ? &tk_runtime_python
	       : kind == TK_KIND_JAVA   ? &tk_runtime_hotspot
	                                : &tk_runtime_v8;
}

static uint32_t add_path(struct tk_profile *profile, struct tk_slice path)
{
	return tk_profile_slice(profile, (struct tk_slice){ path.at, TK_MIN(path.len, PATH_MAX) });
}

static uint32_t add_binary(struct tk_profile *profile, uint32_t path, enum tk_kind kind)
{
	tk_auto(tk_buffer_clear) struct tk_buffer package = { 0 };
	struct tk_binary binary = { .path = path, .kind = kind };
	const char *text = tk_profile_text(profile, path);

	if (!path)
		return 0;
	if (strcmp(text, TK_BUILT_IN) == 0 || strcmp(tk_basename(text), "libjvm.so") == 0)
		binary.origin = TK_ORIGIN_VM;
	else if (tk_kind_is_managed(kind))
		binary.origin = runtime_of(kind)->place(text, &package);
	binary.package = tk_profile_string(profile, tk_buffer_string(&package));
	return tk_profile_checked(profile, tk_table_intern(&profile->binaries, &binary));
}

static bool is_address(struct tk_slice name)
{
	if (!tk_slice_drop_prefix(&name, "0x") || !name.len || name.len > 2 * sizeof(uint64_t))
		return false;
	while (name.len && tk_is_hex_digit(name.at[name.len - 1]))
		name.len--;
	return !name.len;
}

struct tk_frame tk_given_frame(struct tk_profile *profile, struct tk_given_frame given)
{
	struct tk_slice name = given.name.len && *given.name.at ? given.name : tk_slice_of("[unknown]");
	struct tk_function function = { .kind = tk_kind_of_label(name, given.kind) };
	uint32_t file = add_path(profile, given.file);
	uint32_t path = add_path(profile, given.binary);
	char stand_in[NAME_MAX + sizeof("+0x0123456789abcdef")];

	if (function.kind == TK_KIND_KERNEL && !path)
		path = tk_profile_string(profile, "[kernel]");
	function.binary =
		add_binary(profile, tk_kind_is_managed(function.kind) && file ? file : path, function.kind);
	if (is_address(name) || tk_slice_is(name, "[unknown]"))
		function.flags = TK_FUNCTION_UNNAMED;
	if (path && is_address(name)) {
		snprintf(stand_in, sizeof(stand_in), "%.*s+%.*s", NAME_MAX,
		         tk_basename(tk_profile_text(profile, path)), TK_SLICE_ARGS(name));
		name = tk_slice_of(stand_in);
	}
	name.len = TK_MIN(name.len, TK_LONGEST_GIVEN_NAME);
	function.name = tk_profile_slice(profile, name);
	function.parameters = tk_profile_slice(profile, given.parameters);
	return (struct tk_frame){ tk_profile_checked(profile,
		                                         tk_table_intern(&profile->functions, &function)),
		                      file, given.line };
}

uint32_t tk_given_location(struct tk_profile *profile, struct tk_frame frame)
{
	uint32_t id = tk_profile_checked(profile, tk_table_intern(&profile->frames, &frame));

	return tk_profile_intern(profile, locations, .frame = id);
}

uint32_t tk_stack_with(struct tk_profile *profile, uint32_t stack, struct tk_frame frame,
                       bool is_inlined)
{
	if (is_inlined && stack) {
		frame.inlined_into = profile->locations.at[profile->stacks.at[stack].location].frame;
		stack = profile->stacks.at[stack].caller;
	}
	uint32_t location = tk_given_location(profile, frame);
	return tk_profile_intern(profile, stacks, stack, location);
}

uint32_t tk_last_stack_step(struct tk_profile *profile, tk_last_stack *last, size_t depth,
                            uint32_t location)
{
	if (depth < last->len && profile->stacks.at[last->at[depth]].location == location)
		return last->at[depth];
	last->len = TK_MIN(depth, last->len);
	uint32_t stack =
		tk_profile_intern(profile, stacks, last->len ? last->at[last->len - 1] : 0, location);
	profile->failed |= !tk_vec_push(last, stack);
	return stack;
}

uint32_t tk_given_thread(struct tk_profile *profile, struct tk_slice name, uint32_t tid,
                         struct tk_slice program, uint32_t pid)
{
	uint32_t own = tk_profile_slice(profile, name) ?: tk_profile_string(profile, "[unknown]");
	uint32_t program_name = tk_profile_slice(profile, program) ?: own;
	uint32_t row = tk_profile_intern(profile, programs, .pid = pid, .name = program_name);

	return tk_profile_intern(profile, threads, row, tid, own);
}

uint32_t tk_given_metric(struct tk_profile *profile, struct tk_slice name, const char *unit,
                         struct tk_metric rest)
{
	rest.name = tk_profile_slice(profile, name);
	rest.unit = tk_profile_string(profile, unit);
	return tk_profile_checked(profile, tk_table_intern(&profile->metrics, &rest));
}

uint32_t tk_given_metric_in(struct tk_profile *profile, struct tk_slice name, const char *unit)
{
	bool is_time = strcmp(unit, TK_UNIT_TIME) == 0;
	bool is_count = strcmp(unit, TK_UNIT_EVENTS) == 0;
	const char *text = tk_profile_text(profile, tk_profile_slice(profile, name));
	enum tk_metric_kind kind = tk_metric_kind_of(text, unit);

	/* Any other kind of time would call for the states of threads. */
	if (is_time && kind != TK_METRIC_BLOCKING)
		kind = TK_METRIC_CPU_TIME;
	if (!*text)
		text = is_time ? "time" : is_count ? TK_METRIC_SAMPLES : unit;
	return tk_given_metric(profile, tk_slice_of(text), unit,
	                       (struct tk_metric){ .kind = kind, .has_mixed_rates = is_time });
}

void tk_given_drop_unused_metrics(struct tk_profile *profile)
{
	tk_auto_free uint32_t *ids = calloc(profile->metrics.len, sizeof(*ids));
	uint32_t kept = 1;

	if ((profile->failed |= !ids))
		return;
	for (size_t i = 1; i < profile->samples.len; i++)
		ids[profile->samples.at[i].metric] = 1;
	for (size_t id = 1; id < profile->metrics.len; id++) {
		if (ids[id])
			profile->metrics.at[ids[id] = kept++] = profile->metrics.at[id];
	}
	for (size_t i = 1; i < profile->samples.len; i++)
		profile->samples.at[i].metric = ids[profile->samples.at[i].metric];
	profile->metrics.len = kept;
	free(profile->metrics.table.index.slots);
	profile->metrics.table.index = (struct tk_index){ 0 };
}

/* A recorder knows these by their system calls, so the runtimes have no rules for them. */
static enum tk_reason reason_of(const struct tk_profile *profile, uint32_t function)
{
	/* clang-format off */
	static const char *const idle[] = {
		"sun.nio.ch.EPoll*.*[wW]ait", "sun.nio.ch.KQueue*.*[pP]oll*", "sun.nio.ch.*.accept*",
		"java.net.*.socketAccept", "sun.nio.fs.*WatchService.poll", "*futex_abstimed_wait*",
		"*pthread_cond_*wait*", "*epoll_*wait*", "accept", "*_accept", NULL,
	};
	/* clang-format on */
	static const char *const network[] = { "sun.nio.ch.Net.poll*", "java.net.*.socketRead0", NULL };
	static const char *const other[] = { "IO.select", "Kernel#select", "IO#wait*", NULL };
	const struct tk_wait_rule *rule = tk_wait_rule_for(profile, function);
	const char *name = tk_profile_function_name(profile, function);

	if (tk_matches_any(name, idle))
		return TK_REASON_IDLE;
	if (tk_matches_any(name, network))
		return TK_REASON_NETWORK;
	return rule || tk_matches_any(name, other) ? TK_REASON_OTHER : TK_REASON_NONE;
}

void tk_given_find_waits(struct tk_profile *profile, uint32_t metric, bool has_states)
{
	tk_auto_free uint8_t *reasons = calloc(profile->functions.len, 1); /* plus 1, once known */

	profile->failed |= !reasons;
	for (size_t i = 1; reasons && i < profile->samples.len; i++) {
		struct tk_sample *sample = &profile->samples.at[i];

		if (sample->metric != metric || !sample->stack || (has_states && !sample->state))
			continue;
		uint32_t frame = profile->locations.at[profile->stacks.at[sample->stack].location].frame;
		uint32_t function = profile->frames.at[frame].function;
		reasons[function] = reasons[function] ?: 1 + reason_of(profile, function);
		if (reasons[function] == 1 + TK_REASON_NONE)
			continue;
		sample->state = TK_STATE_BLOCKED;
		sample->labels =
			tk_profile_label_wait(profile, sample->labels, reasons[function] - 1, "", "");
	}
}

uint64_t tk_given_amount(double number)
{
	return number > 0 ? (uint64_t)round(fmin(number, 0x1p63)) : 0;
}

uint64_t tk_given_time(double time_ns)
{
	return time_ns > 0 ? tk_given_amount(fmin(time_ns, 0x1p62)) : 0;
}

uint32_t tk_given_id(double number)
{
	return number > 0 && number <= INT32_MAX ? (uint32_t)number : 0;
}

static void widen(struct tk_given_period *period, uint64_t time_ns, uint64_t duration_ns)
{
	period->start_ns = TK_MIN(period->start_ns, time_ns);
	period->end_ns = TK_MAX(period->end_ns, time_ns + duration_ns);
}

bool tk_given_finish(struct tk_profile *profile, struct tk_given_period period,
                     struct tk_error *err)
{
	if (profile->failed)
		return tk_fail_memory(err);
	if (profile->metrics.len - 1 > TK_MOST_GIVEN_EVENTS)
		return tk_fail(err, 0, "it has more than %s events, which is takibi's limit",
		               tk_grouped(TK_MOST_GIVEN_EVENTS).text);
	if (profile->samples.len < 2)
		return tk_fail(err, 0, "the profile has no samples");
	period.start_ns = period.end_ns ? period.start_ns : UINT64_MAX;
	for (size_t i = 1; i < profile->samples.len; i++) {
		const struct tk_sample *sample = &profile->samples.at[i];

		widen(&period, sample->time_ns, sample->duration_ns ?: sample->time_ns > 0);
	}
	for (size_t i = 1; i < profile->markers.len; i++)
		widen(&period, profile->markers.at[i].time_ns, profile->markers.at[i].duration_ns);
	for (size_t i = 1; i < profile->samples.len; i++)
		profile->samples.at[i].time_ns -= period.start_ns;
	for (size_t i = 1; i < profile->markers.len; i++)
		profile->markers.at[i].time_ns -= period.start_ns;
	if (period.is_dated)
		tk_profile_set_number(profile, TK_FACT_START_UNIX, period.zero_unix_ns + period.start_ns);
	tk_profile_set_number(profile, TK_FACT_DURATION, period.end_ns - period.start_ns);
	tk_profile_set_number(profile, TK_FACT_STACKS_AS_GIVEN, 1);
	tk_profile_explain_waits(profile);
	return !profile->failed || tk_fail_memory(err);
}
