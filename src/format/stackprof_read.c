/* Stackprof's results as JSON. `raw` has each run of samples with one stack: its depth, its frames
 * from the root, and its count. From 0.2.26 on, `raw_lines` has their lines at the same places. */
#include <math.h>

#include "base/clock.h"
#include "base/map.h"
#include "format/json_profiles.h"
#include "format/lines.h"
#include "profile/heap.h"

#define MICROSECOND 1e3

struct reader {
	const struct tk_json_reading *in;
	TK_VEC(struct tk_frame) frames;
	struct tk_map by_id;     /* to an index of those, plus 1 */
	struct tk_map locations; /* by that and a line */
	tk_last_stack last;
	struct tk_json_numbers raw, lines, steps;
	double time_us;
	struct tk_sample model; /* what all samples have in common */
};

static void reader_clear(struct reader *r)
{
	tk_vec_clear(&r->frames);
	tk_map_clear(&r->by_id);
	tk_map_clear(&r->locations);
	tk_vec_clear(&r->last);
}

/* The one line on which it was ever seen, or else the one that it starts on. */
static uint32_t usual_line(const struct tk_json *frame)
{
	const struct tk_json *lines = tk_json_get(frame, "lines");
	struct tk_json_member line = { 0 };

	if (tk_json_next_member(lines, &line) && !tk_json_next_member(lines, &line))
		return tk_given_id((double)strtoull(line.key, NULL, 10));
	return tk_given_id(tk_json_real_in(frame, "line"));
}

static struct tk_frame frame_of(struct tk_profile *profile, const struct tk_json *json)
{
	struct tk_given_frame frame = { .name = tk_json_string_in(json, "name"),
		                            .file = tk_json_string_in(json, "file"),
		                            .line = usual_line(json),
		                            .kind = TK_KIND_RUBY };

	if (tk_slice_is(frame.name, "(garbage collection)"))
		frame = (struct tk_given_frame){ tk_slice_of("[garbage collection]") };
	else if (tk_slice_is(frame.name, "(marking)") || tk_slice_is(frame.name, "(sweeping)"))
		frame = (struct tk_given_frame){ frame.name, .kind = TK_KIND_RUNTIME_STATE };
	else if (!frame.file.len || tk_slice_is(frame.file, "<cfunc>"))
		frame = (struct tk_given_frame){ frame.name, tk_slice_of(TK_BUILT_IN), .kind = frame.kind };
	return tk_given_frame(profile, frame);
}

static void list_frames(struct reader *r)
{
	struct tk_profile *profile = r->in->profile;
	const struct tk_json *frames = tk_json_get(r->in->root, "frames");

	for (struct tk_json_member frame = { 0 };
	     !profile->failed && tk_json_next_member(frames, &frame);) {
		uint64_t id = tk_given_amount((double)strtoull(frame.key, NULL, 10));

		profile->failed |= !tk_vec_push(&r->frames, frame_of(profile, frame.value)) ||
		                   !tk_map_put(&r->by_id, id, r->frames.len);
	}
}

static void add_metric(struct reader *r)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_slice mode = tk_json_string_in(r->in->root, "mode");
	uint64_t interval = tk_given_id(tk_json_real_in(r->in->root, "interval")) ?: 1;
	bool is_wall = tk_slice_is(mode, "wall");

	r->model.weight = 1;
	if (is_wall || tk_slice_is(mode, "cpu")) {
		r->model.weight = interval * (uint64_t)MICROSECOND;
		r->model.metric = tk_given_metric(
			profile, mode, TK_UNIT_TIME,
			(struct tk_metric){ .kind = is_wall ? TK_METRIC_WALL_TIME : TK_METRIC_CPU_TIME,
		                        .frequency_hz =
		                            (TK_SECOND + r->model.weight / 2) / r->model.weight });
	} else if (tk_slice_is(mode, "object")) {
		r->model.weight = interval;
		r->model.metric = tk_given_metric(
			profile, tk_slice_of(TK_METRIC_ALLOC_OBJECTS), TK_UNIT_EVENTS,
			(struct tk_metric){ .kind = TK_METRIC_COUNT, interval == 1, .period = interval });
	} else {
		r->model.metric = tk_given_metric_in(profile, tk_slice_of(""), TK_UNIT_EVENTS);
	}
}

/* 0 if there is no such frame. */
static uint32_t location_of(struct reader *r, double id, uint32_t line)
{
	uint32_t place = (uint32_t)tk_map_get(&r->by_id, tk_given_amount(id));
	uint32_t location = (uint32_t)tk_map_get(&r->locations, tk_map_pair(place, line));

	if (!place || location)
		return location;
	struct tk_frame frame = r->frames.at[place - 1];
	frame.line = frame.file && line ? line : frame.line;
	location = tk_given_location(r->in->profile, frame);
	r->in->profile->failed |=
		location && !tk_map_put(&r->locations, tk_map_pair(place, line), location);
	return location;
}

static bool next_raw(struct reader *r, double *number, double *line)
{
	if (!tk_json_next_number(&r->lines, line)) {
		r->lines.rest.len = 0;
		*line = 0;
	}
	return tk_json_next_number(&r->raw, number);
}

/* Each sample that has a time gets a row, and the rest of the run shares one. */
static void add_run(struct reader *r, uint32_t stack, uint32_t count)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_sample sample = r->model;

	sample.stack = stack;
	for (double step; count && !profile->failed; count -= (uint32_t)sample.ticks) {
		bool has_time = tk_json_next_number(&r->steps, &step);

		r->steps.rest.len = has_time ? r->steps.rest.len : 0;
		r->time_us += has_time && step > 0 ? step : 0;
		sample.time_ns = tk_given_time(r->time_us * MICROSECOND);
		sample.ticks = has_time ? 1 : count;
		sample.weight = tk_given_amount((double)r->model.weight * (double)sample.ticks);
		profile->failed |= !tk_vec_push(&profile->samples, sample);
	}
}

static bool read_runs(struct reader *r, struct tk_error *err)
{
	struct tk_profile *profile = r->in->profile;

	for (double depth, number, line; !profile->failed && next_raw(r, &depth, &line);) {
		uint32_t stack = 0;

		if (depth > TK_DEEPEST_STACK)
			return tk_fail_too_deep(err);
		for (uint32_t i = 0; i < tk_given_id(depth); i++) {
			if (!next_raw(r, &number, &line))
				return tk_fail(err, 0, "its last stack is cut short");
			uint32_t location = location_of(r, number, tk_given_id(line));
			if (!location)
				return tk_fail(err, 0, "a stack has frame %.0f, which is not there", number);
			stack = tk_last_stack_step(profile, &r->last, i, location);
		}
		if (!next_raw(r, &number, &line))
			return tk_fail(err, 0, "its last stack is cut short");
		add_run(r, stack, tk_given_id(number));
	}
	return true;
}

bool tk_stackprof_read(const struct tk_json_reading *in, struct tk_error *err)
{
	struct tk_profile *profile = in->profile;
	tk_auto(reader_clear) struct reader r = {
		in,
		.raw = tk_json_numbers_of(in->document, tk_json_get(in->root, "raw")),
		.lines = tk_json_numbers_of(in->document, tk_json_get(in->root, "raw_lines")),
		.steps = tk_json_numbers_of(in->document, tk_json_get(in->root, "raw_timestamp_deltas")),
		.model.thread = tk_given_thread(profile, tk_slice_of("ruby"), 0, tk_slice_of(""), 0),
	};

	if (!tk_json_get(in->root, "raw") && tk_json_real_in(in->root, "samples") > 0)
		return tk_fail(
			err, 0,
			"it has totals, and no stacks\nRecord it with 'raw: true', or 'stackprof run "
			"--raw'.");
	list_frames(&r);
	add_metric(&r);
	if (!read_runs(&r, err))
		return false;
	if (profile->metrics.at[r.model.metric].kind == TK_METRIC_WALL_TIME) {
		tk_given_find_waits(profile, r.model.metric, false);
		tk_buffer_add_string(in->notes,
		                     "Stackprof does not say whether a thread ran, so all but calls such "
		                     "as sleep and IO.select count as running\n");
	}
	return tk_given_finish(profile, (struct tk_given_period){ 0 }, err);
}
