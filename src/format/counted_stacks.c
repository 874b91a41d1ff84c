/* The stacks that tracers print as they end: a frame on each line, innermost first, and a count.
 *
 *   bpftrace              bcc                          DTrace
 *   @name[shop,               parse                      shop
 *       parse+4               main                             shop`parse+0x4
 *       main+48               -       shop (4100)              shop`main+0x30
 *   ]: 30                         30                             30
 *
 * A key of bpftrace's can have several stacks, with other values between them. */
#include "base/blobs.h"
#include "base/clock.h"
#include "format/counted_line.h"
#include "format/script_line.h"
#include "format/text_read.h"
#include "profile/labels.h"

#define MICROSECOND 1000

struct reader {
	struct tk_profile *profile;
	struct tk_blobs known; /* frames' lines: their locations in user space and in the kernel */
	struct tk_skipped skipped;
	uint64_t line_number;
	bool is_bpftrace;
	bool is_kernel_only;
	struct tk_sample model; /* what one count is worth, as the heading says */
	struct tk_buffer name;
	struct tk_map kernel_is_second; /* by metric */
	struct tk_map other_readings;   /* by sample: its stack, if that is so */

	/* The entry that is being read. */
	bool is_open;
	tk_ids frames;        /* in `known` */
	size_t first_len;     /* of the first of two stacks, or 0 */
	size_t kernel_end;    /* after the last frame that is surely the kernel's */
	struct tk_buffer key; /* its other values */
	uint32_t thread;
};

static void reader_clear(struct reader *r)
{
	tk_blobs_clear(&r->known);
	tk_buffer_clear(&r->name);
	tk_map_clear(&r->kernel_is_second);
	tk_map_clear(&r->other_readings);
	tk_vec_clear(&r->frames);
	tk_buffer_clear(&r->key);
}

static void forget_entry(struct reader *r)
{
	r->is_open = false;
	r->frames.len = r->first_len = r->kernel_end = r->key.len = r->thread = 0;
}

static void add_frame(struct reader *r, struct tk_slice line)
{
	enum {
		IN_USER_SPACE = 1,
		IN_KERNEL
	};
	uint32_t id = tk_blobs_intern(&r->known, line.at, line.len);

	if ((r->profile->failed |= !id || !tk_vec_push(&r->frames, id)))
		return;
	struct tk_blob *known = tk_blob_at(&r->known, id);
	if (!known->link)
		known->link = tk_counted_frame(line, &r->name).kind ? IN_KERNEL : IN_USER_SPACE;
	r->kernel_end = known->link == IN_KERNEL ? r->frames.len : r->kernel_end;
}

static uint32_t descend(struct reader *r, uint32_t stack, size_t first, size_t end, bool is_kernel)
{
	while (end-- > first) {
		struct tk_blob *known = tk_blob_at(&r->known, r->frames.at[end]);
		uint32_t location = (uint32_t)(known->value >> 32 * is_kernel);

		if (!location) {
			struct tk_given_frame frame =
				tk_counted_frame((struct tk_slice){ known->bytes, known->len }, &r->name);

			frame.kind = is_kernel ? TK_KIND_KERNEL : TK_KIND_NATIVE;
			location = tk_given_location(r->profile, tk_given_frame(r->profile, frame));
			known->value |= (uint64_t)location << 32 * is_kernel;
		}
		stack = tk_profile_intern(r->profile, stacks, stack, location);
	}
	return stack;
}

/* The kernel's frames come first, unless a key of bpftrace's has them second. Stacks that it has
 * cut short may not show which they are. Then the map's other entries decide, in the end. */
static uint32_t take_stack(struct reader *r, uint32_t metric)
{
	size_t len = r->frames.len;
	size_t split = r->first_len < len ? r->first_len : 0;

	if (r->is_bpftrace && split && (r->kernel_end > split || !r->kernel_end)) {
		uint32_t stack = descend(r, descend(r, 0, 0, split, false), split, len, true);

		r->profile->failed |=
			!(r->kernel_end ? tk_map_put(&r->kernel_is_second, metric, true)
		                    : tk_map_put(&r->other_readings, r->profile->samples.len, stack));
		if (r->kernel_end)
			return stack;
	}
	if (!split)
		split = r->is_kernel_only || (r->is_bpftrace && r->kernel_end) ? len : r->kernel_end;
	return descend(r, descend(r, 0, split, len, false), 0, split, r->kernel_end || !r->is_bpftrace);
}

static void settle_order(struct reader *r)
{
	for (size_t i = 1; i < r->profile->samples.len; i++) {
		struct tk_sample *sample = &r->profile->samples.at[i];

		if (tk_map_get(&r->kernel_is_second, sample->metric))
			sample->stack = (uint32_t)tk_map_get(&r->other_readings, i) ?: sample->stack;
	}
}

static void end_entry(struct reader *r, uint64_t count)
{
	struct tk_profile *profile = r->profile;
	struct tk_sample sample = r->model;

	sample.metric = sample.metric ?: tk_given_metric_in(profile, tk_slice_of(""), TK_UNIT_EVENTS);
	sample.ticks = sample.state ? 1 : count;
	if (__builtin_mul_overflow(count, sample.weight ?: 1, &sample.weight))
		sample.weight = UINT64_MAX;
	sample.thread = r->thread;
	sample.stack = count ? take_stack(r, sample.metric) : 0;
	if (r->key.len)
		sample.labels = tk_profile_relabel(profile, 0, tk_profile_string(profile, "key"),
		                                   tk_profile_string(profile, tk_buffer_string(&r->key)));
	profile->failed |=
		r->key.failed || r->name.failed || (count && !tk_vec_push(&profile->samples, sample));
	forget_entry(r);
}

/* The first that is no number is taken for the thread's name, as `comm` gives it. */
static void take_values(struct reader *r, struct tk_slice values)
{
	for (uint64_t number; values.len;) {
		const char *comma = tk_slice_find(values, ", ");
		struct tk_slice value = comma ? tk_slice_between(values.at, comma) : values;

		values = tk_slice_between(tk_slice_end(value) + (comma ? 2 : 0), tk_slice_end(values));
		tk_slice_drop_suffix(&value, ",");
		if (value.len && !r->thread && !tk_counted_number(value, &number))
			r->thread = tk_given_thread(r->profile, value, 0, value, 0);
		else if (value.len)
			tk_buffer_printf(&r->key, "%s%.*s", r->key.len ? ", " : "", TK_SLICE_ARGS(value));
	}
}

static bool take_bpftrace_line(struct reader *r, struct tk_slice line)
{
	struct tk_slice map;
	uint64_t count;
	bool opens = tk_counted_take_map(&line, &map);

	if (opens) {
		forget_entry(r);
		r->is_open = true;
		r->model.metric = tk_given_metric_in(r->profile, map, TK_UNIT_EVENTS);
	}
	if (!r->is_open)
		return tk_counted_is_message(line) || *line.at == '@';
	bool closes = tk_counted_take_count(&line, &count);
	if (opens || closes || *line.at == ',') {
		r->first_len = r->first_len ?: r->frames.len;
		take_values(r, line);
	} else if (tk_slice_starts(line, "]:")) {
		forget_entry(r);
		return false;
	} else {
		add_frame(r, line);
	}
	if (closes)
		end_entry(r, count);
	return true;
}

static void take_heading(struct reader *r, struct tk_slice line)
{
	struct tk_profile *profile = r->profile;
	const char *seconds = tk_slice_ends(line, " secs.") ? tk_slice_find(line, " for ") : NULL;

	r->is_kernel_only |= tk_slice_find(line, " by kernel stack") != NULL;
	if (seconds)
		tk_profile_replace_number(profile, TK_FACT_DURATION,
		                          (uint32_t)strtoul(seconds + strlen(" for "), NULL, 10) *
		                              TK_SECOND);
	if (tk_slice_starts(line, "Tracing off-CPU time (us)")) {
		struct tk_metric metric = { .kind = TK_METRIC_WAITING, true, .has_mixed_rates = true };

		r->model = (struct tk_sample){ .weight = MICROSECOND,
			                           .metric = tk_given_metric(profile, tk_slice_of("off-cpu"),
			                                                     TK_UNIT_TIME, metric),
			                           .state = TK_STATE_BLOCKED };
	} else if (tk_slice_drop_prefix(&line, "Sampling at ") && tk_slice_find(line, " Hertz ")) {
		struct tk_metric metric = { .kind = TK_METRIC_CPU_TIME,
			                        .frequency_hz = tk_script_decimal(line) ?: 1 };

		r->model = (struct tk_sample){ .weight = TK_SECOND / metric.frequency_hz,
			                           .metric = tk_given_metric(profile, tk_slice_of("cpu-clock"),
			                                                     TK_UNIT_TIME, metric) };
	}
}

/* DTrace puts the other values of a key above the stack, two spaces in. */
static bool take_other_line(struct reader *r, struct tk_slice raw)
{
	struct tk_slice line = tk_slice_trim(raw);
	struct tk_slice name;
	uint64_t number;

	if (tk_counted_is_message(line)) {
		take_heading(r, line);
	} else if (line.at == raw.at) {
		return false;
	} else if (tk_counted_number(line, &number)) {
		end_entry(r, number);
	} else if (tk_counted_thread(line, &name, &number)) {
		r->thread = tk_given_thread(r->profile, name, 0, name, (uint32_t)number);
	} else if (tk_slice_is(line, "--")) {
		r->first_len = r->kernel_end = r->frames.len;
	} else {
		const struct tk_blob *above =
			r->frames.len == 1 && !r->thread ? tk_blob_at(&r->known, *r->frames.at) : NULL;

		if (above && r->is_open && line.at - raw.at > 2) {
			name = tk_slice_of(above->bytes);
			name = tk_slice_take(&name, ' ');
			r->thread = tk_given_thread(r->profile, name, 0, name, 0);
			r->frames.len = r->kernel_end = 0;
		}
		r->is_open = line.at - raw.at == 2 && *raw.at == ' ' && !tk_slice_find(line, "`");
		add_frame(r, line);
	}
	return true;
}

/* Such as a count for each process, beside the map of stacks. */
static void drop_maps_without_stacks(struct tk_profile *profile)
{
	tk_auto_free bool *has_stacks = calloc(profile->metrics.len, sizeof(*has_stacks));
	size_t kept = 1;

	if ((profile->failed |= !has_stacks))
		return;
	for (size_t i = 1; i < profile->samples.len; i++)
		has_stacks[profile->samples.at[i].metric] |= profile->samples.at[i].stack != 0;
	for (size_t i = 1; i < profile->samples.len; i++) {
		if (has_stacks[profile->samples.at[i].metric])
			profile->samples.at[kept++] = profile->samples.at[i];
	}
	profile->samples.len = kept;
	tk_given_drop_unused_metrics(profile);
}

bool tk_counted_stacks_read(struct tk_profile *empty, struct tk_stream *text,
                            struct tk_read_options *options, struct tk_error *err)
{
	struct tk_slice head = tk_text_of(tk_stream_peek(text, TK_SNIFFED_SIZE));
	tk_auto(reader_clear) struct reader r = { empty, .is_bpftrace = tk_counted_style_of(head) ==
		                                                            TK_COUNTED_BPFTRACE };
	tk_auto(tk_buffer_clear) struct tk_buffer block = { 0 };

	while (!empty->failed && tk_stream_take_lines(text, &block, NULL, NULL)) {
		for (struct tk_slice rest = tk_text_of(tk_buffer_reader(&block)); rest.len;) {
			struct tk_slice line = tk_line_clean(tk_slice_take(&rest, '\n'));

			r.line_number++;
			tk_slice_drop_prefix(&line, "^C");
			if (line.len && *line.at != '#' &&
			    !(r.is_bpftrace ? take_bpftrace_line(&r, tk_slice_trim(line))
			                    : take_other_line(&r, line)))
				tk_skipped_add(&r.skipped, r.line_number, line);
			if (r.frames.len > TK_DEEPEST_STACK)
				return tk_fail_too_deep(err);
		}
	}
	tk_skipped_tell(&r.skipped, &options->notes);
	if (r.frames.len)
		tk_buffer_add_string(&options->notes, "its last stack has no count, and is left out\n");
	settle_order(&r);
	drop_maps_without_stacks(empty);
	if (empty->samples.len < 2 && !empty->failed)
		return tk_fail(err, 0, "it looks like a tracer's stacks, but none has a plain count");
	return tk_given_finish(
		empty,
		(struct tk_given_period){ .end_ns = tk_profile_fact_number(empty, TK_FACT_DURATION) }, err);
}
