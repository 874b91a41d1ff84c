/* speedscope's own format. Each of its profiles becomes a thread. One is "sampled", with stacks and
 * their weights, or "evented", with the moments at which frames open and close. */
#include <math.h>

#include "format/json_profiles.h"
#include "format/lines.h"
#include "format/script_line.h"

struct reader {
	const struct tk_json_reading *in;
	TK_VEC(uint32_t) locations; /* by the file's index of a frame */
	tk_last_stack last;
	tk_reals amounts; /* of each sample, since they can be fractions */
	/* Of the profile that is being read. */
	struct tk_sample model;
	double unit_ns; /* or 0, unless it measures time */
};

static void reader_clear(struct reader *r)
{
	tk_vec_clear(&r->locations);
	tk_vec_clear(&r->last);
	tk_vec_clear(&r->amounts);
}

/* A frame's file is its source. takibi, which gives no lines, puts a native frame's binary there.
 */
static void list_frames(struct reader *r)
{
	struct tk_profile *profile = r->in->profile;
	const struct tk_json *frames = tk_json_get(tk_json_get(r->in->root, "shared"), "frames");

	for (uint32_t i = 0; i < tk_json_count(frames) && !profile->failed; i++) {
		const struct tk_json *json = tk_json_at(frames, i);
		struct tk_slice path = tk_json_string_in(json, "file");
		struct tk_given_frame frame = { .name = tk_json_string_in(json, "name"),
			                            .line = tk_given_id(tk_json_real_in(json, "line")),
			                            .kind = tk_kind_of_file(path) };

		*(frame.line || tk_kind_is_managed(frame.kind) ? &frame.file : &frame.binary) = path;
		uint32_t location = tk_given_location(profile, tk_given_frame(profile, frame));
		profile->failed |= !tk_vec_push(&r->locations, location);
	}
}

/* takibi calls a profile "THREAD (TID)", and adds ", EVENT" if there are several. */
static uint32_t split_name(struct tk_slice *name, struct tk_slice *event)
{
	const char *end = tk_slice_end(*name);

	for (const char *open = end; (open = memrchr(name->at, '(', (size_t)(open - name->at)));) {
		struct tk_slice rest = tk_slice_between(open + 1, end);
		uint32_t tid = (uint32_t)tk_script_decimal(rest);

		while (rest.len && tk_is_digit(*rest.at))
			rest = tk_slice_between(rest.at + 1, end);
		if (tk_slice_is(rest, ")") || tk_slice_starts(rest, "), ")) {
			*name = tk_slice_trim_end(tk_slice_between(name->at, open));
			*event = tk_slice_trim(tk_slice_between(rest.at + TK_MIN(rest.len, 2), end));
			return tid;
		}
	}
	return 0;
}

static bool begin_profile(struct reader *r, const struct tk_json *json, struct tk_error *err)
{
	static const struct {
		const char *name;
		const char *unit;
		double ns;
	} units[] = {
		{ "none", TK_UNIT_EVENTS },
		{ "bytes", TK_UNIT_BYTES },
		{ "nanoseconds", TK_UNIT_TIME, 1 },
		{ "microseconds", TK_UNIT_TIME, 1e3 },
		{ "milliseconds", TK_UNIT_TIME, 1e6 },
		{ "seconds", TK_UNIT_TIME, 1e9 },
	};
	struct tk_profile *profile = r->in->profile;
	struct tk_slice unit = tk_json_string_in(json, "unit");
	struct tk_slice name = tk_json_string_in(json, "name");
	struct tk_slice event = tk_slice_of("");
	bool is_own = tk_slice_is(tk_json_string_in(r->in->root, "exporter"), "takibi");
	uint32_t tid = is_own ? split_name(&name, &event) : 0;

	for (size_t i = 0; i < TK_COUNT(units); i++) {
		if (!tk_slice_is(unit, units[i].name))
			continue;
		r->unit_ns = units[i].ns;
		r->model.thread = tk_given_thread(profile, name, tid, tk_slice_of("speedscope"), 0);
		r->model.metric = tk_given_metric_in(profile, event, units[i].unit);
		return true;
	}
	return tk_fail(err, 0, "it has no such unit as '%.40s'", unit.at);
}

static void add_sample(struct reader *r, uint32_t stack, double start, double amount)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_sample sample = r->model;

	if (!(amount > 0))
		return;
	sample.stack = stack;
	sample.time_ns = tk_given_time(start * r->unit_ns);
	sample.duration_ns = tk_given_time(amount * r->unit_ns);
	profile->failed |= !tk_vec_push(&profile->samples, sample) ||
	                   !tk_vec_push(&r->amounts, r->unit_ns ? amount * r->unit_ns : amount);
}

static bool descend(struct reader *r, size_t depth, double frame, uint32_t *stack,
                    struct tk_error *err)
{
	if (!tk_is_index(frame, r->locations.len))
		return tk_fail(err, 0, "a stack has frame %.0f, which is not there", frame);
	if (depth == TK_DEEPEST_STACK)
		return tk_fail_too_deep(err);
	*stack = tk_last_stack_step(r->in->profile, &r->last, depth, r->locations.at[(size_t)frame]);
	return !r->in->profile->failed;
}

static bool read_sampled(struct reader *r, const struct tk_json *json, struct tk_error *err)
{
	struct tk_json_document *document = r->in->document;
	struct tk_json_numbers stacks = tk_json_numbers_of(document, tk_json_get(json, "samples"));
	struct tk_json_numbers weights = tk_json_numbers_of(document, tk_json_get(json, "weights"));
	double start = fmax(tk_json_real_in(json, "startValue"), 0);
	double number;

	while (tk_json_next_array(&stacks)) {
		uint32_t stack = 0;

		for (size_t depth = 0; tk_json_next_number(&stacks, &number); depth++) {
			if (!descend(r, depth, number, &stack, err))
				return false;
		}
		if (!tk_json_next_number(&weights, &number))
			return tk_fail(err, 0, "it has more samples than weights");
		if (!(number >= 0))
			return tk_fail(err, 0, "a sample has the weight %g", number);
		add_sample(r, stack, start, number);
		start += number;
	}
	return !tk_json_next_number(&weights, &number) ||
	       tk_fail(err, 0, "it has more weights than samples");
}

static bool read_evented(struct reader *r, const struct tk_json *json, struct tk_error *err)
{
	const struct tk_json *events = tk_json_get(json, "events");
	const struct tk_profile *profile = r->in->profile;
	double last = -INFINITY;
	uint32_t stack = 0;
	size_t depth = 0;

	for (uint32_t i = 0; i < tk_json_count(events); i++) {
		const struct tk_json *event = tk_json_at(events, i);
		double frame = tk_json_real_in(event, "frame");
		double at = tk_json_real_in(event, "at");

		if (!(at >= last))
			return tk_fail(err, 0, "event %u is out of order", i + 1);
		if (stack)
			add_sample(r, stack, last, at - last);
		last = at;
		if (tk_slice_is(tk_json_string_in(event, "type"), "O")) {
			if (!descend(r, depth++, frame, &stack, err))
				return false;
		} else if (stack && tk_is_index(frame, r->locations.len) &&
		           profile->stacks.at[stack].location == r->locations.at[(size_t)frame]) {
			stack = profile->stacks.at[stack].caller;
			depth--;
		} else {
			return tk_fail(err, 0, "event %u closes a frame that is not the innermost", i + 1);
		}
	}
	return !stack || tk_fail(err, 0, "it is cut short: a frame is never closed");
}

/* A plain count is taken for so many samples, as in folded stacks. */
static void weigh_samples(struct reader *r)
{
	struct tk_profile *profile = r->in->profile;
	uint32_t events = tk_profile_string(profile, TK_UNIT_EVENTS);
	struct tk_sample *samples = profile->samples.at + 1;
	double scale = 1;

	for (size_t i = 0; i < r->amounts.len; i++) {
		if (profile->metrics.at[samples[i].metric].unit == events &&
		    r->amounts.at[i] != floor(r->amounts.at[i]))
			scale = TK_FRACTION_SCALE;
	}
	if (scale > 1)
		tk_buffer_add_string(r->in->notes, TK_FRACTIONS_NOTE "\n");
	for (size_t i = 0; i < r->amounts.len; i++) {
		bool is_count = profile->metrics.at[samples[i].metric].unit == events;

		samples[i].weight = tk_given_amount(r->amounts.at[i] * (is_count ? scale : 1));
		samples[i].ticks = is_count ? samples[i].weight : 1;
	}
}

bool tk_speedscope_read(const struct tk_json_reading *in, struct tk_error *err)
{
	tk_auto(reader_clear) struct reader r = { in };
	const struct tk_json *profiles = tk_json_get(in->root, "profiles");

	list_frames(&r);
	for (uint32_t i = 0; i < tk_json_count(profiles) && !in->profile->failed; i++) {
		const struct tk_json *json = tk_json_at(profiles, i);
		bool is_evented = tk_slice_is(tk_json_string_in(json, "type"), "evented");

		if (!begin_profile(&r, json, err) ||
		    !(is_evented ? read_evented : read_sampled)(&r, json, err))
			return false;
	}
	if (!in->profile->failed)
		weigh_samples(&r);
	tk_profile_set_text(in->profile, TK_FACT_TARGET, tk_json_string_in(in->root, "name").at);
	return tk_given_finish(in->profile, (struct tk_given_period){ 0 }, err);
}
