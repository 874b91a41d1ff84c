/* `perf script` text as a profile. */
#include "format/perf_names.h"
#include "format/script_scan.h"
#include "format/text_read.h"
#include "profile/events.h"

#define MOST_EVENTS 4096

/* One printed frame. It has several functions where they are joined by arrows. */
struct printed {
	uint64_t address;
	uint32_t first_function; /* in the reader's list, outermost first */
	uint32_t function_count;
	uint32_t file;
	uint32_t line;
	uint64_t is_inlined; /* a row has no padding */
};

struct reader {
	struct tk_profile *profile;
	struct tk_script_scanner scanner;
	TK_TABLE(struct printed) printed;
	tk_ids functions;
	struct tk_map steps; /* from a stack and a printed frame to the stack with it */
	struct tk_buffer text;
	struct tk_map metrics; /* by name, and by whether it is time */
};

static void reader_clear(struct reader *r)
{
	tk_map_clear(&r->metrics);
	tk_script_scanner_clear(&r->scanner);
	tk_table_clear(&r->printed);
	tk_vec_clear(&r->functions);
	tk_map_clear(&r->steps);
	tk_buffer_clear(&r->text);
}

static uint32_t take_text(struct reader *r)
{
	uint32_t string = tk_profile_string(r->profile, tk_buffer_string(&r->text));

	r->profile->failed |= r->text.failed;
	r->text.len = 0;
	return string;
}

static enum tk_kind kind_of(const struct tk_script_frame *frame)
{
	struct tk_slice module = frame->module;

	if (tk_perf_module_is_jit(module))
		return TK_KIND_JIT;
	if (tk_slice_is(module, "[unknown]") || tk_slice_is(module, "[vsyscall]"))
		return TK_KIND_NATIVE;
	return tk_script_hex(frame->address) >> 63 || tk_perf_module_is_kernel(module) ? TK_KIND_KERNEL
	                                                                               : TK_KIND_NATIVE;
}

static uint32_t add_function(struct reader *r, const struct tk_script_frame *frame,
                             struct tk_slice name)
{
	struct tk_profile *profile = r->profile;
	enum tk_kind kind = kind_of(frame);
	bool has_module = !tk_slice_is(frame->module, "[unknown]") && frame->module.len;
	/* So that it compares with a recording's. */
	struct tk_slice module =
		tk_slice_is(frame->module, "[kernel.kallsyms]") ? tk_slice_of("[kernel]") : frame->module;
	uint32_t path = has_module ? tk_profile_slice(profile, module) : 0;
	uint32_t binary = path ? tk_profile_intern(profile, binaries, .path = path, .kind = kind) : 0;

	if (kind == TK_KIND_JIT && tk_slice_starts(name, "L") && memchr(name.at, ';', name.len))
		tk_slice_drop_prefix(&name, "L");
	tk_perf_add_symbol(&r->text, tk_slice_trim(name));
	bool is_unnamed = !r->text.len || tk_slice_is(name, "[unknown]");
	if (is_unnamed) {
		struct tk_slice file = tk_slice_basename(frame->module);

		r->text.len = 0;
		tk_buffer_printf(&r->text, tk_slice_starts(file, "[") ? "%.*s" : "[%.*s]",
		                 TK_SLICE_ARGS(file));
	}
	return tk_profile_intern(profile, functions, take_text(r), binary, tk_kind_of_label(name, kind),
	                         is_unnamed ? TK_FUNCTION_UNNAMED : 0);
}

static uint32_t take_frame(void *context, const struct tk_script_frame *frame)
{
	struct reader *r = context;
	struct printed printed = { tk_script_hex(frame->address), (uint32_t)r->functions.len,
		                       .is_inlined = frame->is_inlined };

	for (struct tk_slice rest = frame->symbol; rest.len; printed.function_count++) {
		if (!tk_vec_push(&r->functions, add_function(r, frame, tk_perf_take_function(&rest))))
			return 0;
	}
	return tk_table_intern(&r->printed, &printed);
}

static uint32_t take_source(void *context, uint32_t frame, struct tk_slice line)
{
	struct reader *r = context;
	struct printed printed = r->printed.at[frame];

	printed.is_inlined |= tk_slice_drop_suffix(&line, " (inlined)");
	const char *colon = memrchr(line.at, ':', line.len);
	printed.line =
		colon ? (uint32_t)tk_script_decimal(tk_slice_between(colon + 1, tk_slice_end(line))) : 0;
	if (printed.line)
		printed.file = tk_profile_slice(r->profile, tk_slice_between(line.at, colon));
	return tk_table_intern(&r->printed, &printed);
}

/* perf also marks a function as inlined when its symbol has another name, but then no frame at its
 * address follows. */
static uint32_t descend(struct reader *r, uint32_t stack, uint32_t frame, uint32_t caller)
{
	const struct printed *printed = &r->printed.at[frame];
	bool joins = caller && printed->is_inlined && printed->address == r->printed.at[caller].address;
	uint64_t key = tk_map_pair(stack, frame << 1 | joins);
	uint32_t known = (uint32_t)tk_map_get(&r->steps, key);

	if (known)
		return known;
	for (uint32_t i = 0; i < printed->function_count; i++) {
		bool is_last = i + 1 == printed->function_count;
		struct tk_frame row = { r->functions.at[printed->first_function + i],
			                    is_last ? printed->file : 0, is_last ? printed->line : 0 };

		stack = tk_stack_with(r->profile, stack, row, i || joins);
	}
	r->profile->failed |= !stack || !tk_map_put(&r->steps, key, stack);
	return stack;
}

static uint32_t thread_of(struct tk_profile *profile, const struct tk_heading *heading)
{
	uint32_t name =
		tk_profile_slice(profile, heading->thread.len ? heading->thread : tk_slice_of("[unknown]"));
	uint32_t tid = (uint32_t)tk_script_decimal(heading->tid);
	uint32_t pid = heading->pid.len ? (uint32_t)tk_script_decimal(heading->pid) : tid;
	uint32_t program = tk_profile_intern(profile, programs, .pid = pid, .name = name);

	return tk_profile_intern(profile, threads, program, tid, name);
}

/* A listed event has its place from the start, and gets its unit and kind from its first sample. */
static uint32_t add_metric(struct tk_profile *profile, uint32_t name, bool is_time)
{
	struct tk_metric metric = { name,
		                        tk_profile_string(profile, is_time ? TK_UNIT_TIME : TK_UNIT_EVENTS),
		                        is_time ? TK_METRIC_CPU_TIME : TK_METRIC_COUNT };

	for (uint32_t id = 1; id < TK_MIN(profile->metrics.len, MOST_EVENTS + 1); id++) {
		if (profile->metrics.at[id].name == name && !profile->metrics.at[id].kind) {
			profile->metrics.at[id] = metric;
			return id;
		}
	}
	return tk_profile_checked(
		profile, tk_vec_push(&profile->metrics, metric) ? (uint32_t)profile->metrics.len - 1 : 0);
}

static uint32_t metric_of(struct reader *r, const struct tk_heading *heading)
{
	tk_perf_add_event(&r->text,
	                  heading->event.len ? heading->event : tk_slice_of(TK_METRIC_SAMPLES));
	bool is_time = heading->period && tk_perf_event_is_time(tk_buffer_string(&r->text));
	uint32_t name = take_text(r);
	uint32_t metric = (uint32_t)tk_map_get(&r->metrics, tk_map_pair(name, is_time));

	if (!metric && (metric = add_metric(r->profile, name, is_time)))
		r->profile->failed |= !tk_map_put(&r->metrics, tk_map_pair(name, is_time), metric);
	return metric;
}

static bool take_sample(void *context, const struct tk_heading *heading, tk_ids *frames)
{
	struct reader *r = context;
	struct tk_sample sample = { tk_script_time_ns(heading->time), heading->period ?: 1, 1,
		                        thread_of(r->profile, heading), .metric = metric_of(r, heading) };

	for (size_t i = frames->len; i-- && !r->profile->failed;)
		sample.stack =
			descend(r, sample.stack, frames->at[i], i + 1 < frames->len ? frames->at[i + 1] : 0);
	return !r->profile->failed && tk_vec_push(&r->profile->samples, sample);
}

/* `perf script --header` lists the events in lines of "# event : name = NAME, ...". A name can hold
 * commas, but no space. perf's own "dummy" event only carries side events. */
static void list_events(struct reader *r, struct tk_slice head)
{
	while (head.len && r->profile->metrics.len <= MOST_EVENTS) {
		struct tk_slice line = tk_line_clean(tk_slice_take(&head, '\n'));

		if (line.len && *line.at != '#')
			return;
		if (!tk_slice_drop_prefix(&line, "# event : name = "))
			continue;
		struct tk_slice listed = tk_slice_take(&line, ' ');
		tk_slice_drop_suffix(&listed, ",");
		tk_perf_add_event(&r->text, listed);
		uint32_t name = take_text(r);
		const char *text = tk_profile_text(r->profile, name);
		if (!tk_perf_event_is(text, "dummy") && !tk_profile_find_metric(r->profile, text))
			tk_profile_append(r->profile, metrics, .name = name);
	}
}

static void describe_unsampled_events(struct tk_profile *profile)
{
	for (size_t id = 1; id < profile->metrics.len; id++) {
		uint32_t name = profile->metrics.at[id].name;

		if (!profile->metrics.at[id].kind)
			add_metric(profile, name, tk_perf_event_is_time(tk_profile_text(profile, name)));
	}
}

bool tk_script_read(struct tk_profile *empty, struct tk_stream *text,
                    struct tk_read_options *options, struct tk_error *err)
{
	static const struct tk_script_sink sink = { take_frame, take_source, take_sample };
	struct tk_slice head = tk_text_of(tk_stream_peek(text, TK_SNIFFED_SIZE));
	struct tk_script_layout layout = tk_script_layout_of(head);
	tk_auto(reader_clear) struct reader r = { empty, { &layout, &sink, &r } };
	tk_auto(tk_buffer_clear) struct tk_buffer block = { 0 };

	list_events(&r, head);
	while (tk_stream_take_lines(text, &block, tk_script_cut, &layout)) {
		if (!tk_script_scan(&r.scanner, tk_text_of(tk_buffer_reader(&block)), err))
			return false;
	}
	if (empty->metrics.len - 1 > MOST_EVENTS)
		return tk_fail(err, 0, "it has more than %d events, which is takibi's limit", MOST_EVENTS);
	tk_skipped_tell(&r.scanner.skipped, &options->notes);
	if (!r.scanner.samples)
		return tk_fail(err, 0, "it looks like perf script text, but has no samples");
	if (!r.scanner.has_call_graphs)
		tk_buffer_add_string(&options->notes, TK_NO_CALL_GRAPHS "\n");
	describe_unsampled_events(empty);
	tk_profile_count_from_first_sample(empty);
	tk_profile_set_number(empty, TK_FACT_STACKS_AS_GIVEN, 1);
	return !empty->failed || tk_fail_memory(err);
}
