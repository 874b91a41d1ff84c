/* The threads of the Firefox Profiler's processed format, with their samples and markers. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "format/firefox_tables.h"
#include "profile/labels.h"

enum phase {
	INSTANT,
	INTERVAL,
};

struct reader {
	const struct tk_json_reading *in;
	struct tk_firefox_tables tables;
	uint64_t negative; /* samples */
};

static void reader_clear(struct reader *r)
{
	tk_firefox_tables_clear(&r->tables);
}

static uint64_t time_of(double time_ms)
{
	return tk_given_time(time_ms * (double)TK_MS);
}

/* It is a number, or a string that starts with one. */
static uint32_t id_in(const struct tk_json *thread, const char *key)
{
	return tk_given_id(tk_json_real_in(thread, key))
	           ?: tk_given_id((double)strtoull(tk_json_string_in(thread, key).at, NULL, 10));
}

/* takibi gives a further event tracks called "THREAD, EVENT", whose ids have a hyphen. */
static struct tk_slice take_event(const struct tk_json *thread, struct tk_slice *name)
{
	struct tk_slice tid = tk_json_string_in(thread, "tid");
	struct tk_slice whole = *name;

	for (size_t i = tid.len && tk_is_digit(*tid.at) && tk_slice_find(tid, "-") ? whole.len : 0;
	     i > 1; i--) {
		if (whole.at[i - 2] == ',' && whole.at[i - 1] == ' ') {
			name->len = i - 2;
			return tk_slice_between(whole.at + i, tk_slice_end(whole));
		}
	}
	return tk_slice_of("");
}

static struct tk_json_numbers column_of(const struct reader *r, const struct tk_json *table,
                                        const char *key)
{
	return tk_json_numbers_of(r->in->document, tk_json_get(table, key));
}

static bool read_samples(struct reader *r, const struct tk_json *table, uint32_t thread,
                         struct tk_slice event, struct tk_error *err)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_slice type = tk_json_string_in(table, "weightType");
	bool is_time = tk_slice_is(type, "tracing-ms");
	bool is_count = !is_time && !tk_slice_is(type, "bytes");
	const char *unit = is_time ? TK_UNIT_TIME : is_count ? TK_UNIT_EVENTS : TK_UNIT_BYTES;
	bool has_steps = !tk_json_get(table, "time");
	struct tk_json_numbers stacks = column_of(r, table, "stack");
	struct tk_json_numbers times = column_of(r, table, has_steps ? "timeDeltas" : "time");
	struct tk_json_numbers weights = column_of(r, table, "weight");
	bool has_weights = weights.rest.len;
	struct tk_sample sample = { .thread = thread };
	double time_ms = 0;

	for (double stack, time, weight = 1;
	     !profile->failed && tk_json_next_number(&stacks, &stack);) {
		if (!tk_json_next_number(&times, &time) ||
		    (has_weights && !tk_json_next_number(&weights, &weight)))
			return tk_fail(err, 0, "a thread has more samples than times or weights");
		if (!isnan(stack) && !tk_is_index(stack, r->tables.stacks.len))
			return tk_fail(err, 0, "a sample is of stack %.0f, which is not there", stack);
		time_ms = has_steps ? time_ms + time : time;
		r->negative += weight < 0;
		sample.metric = sample.metric ?: tk_given_metric_in(profile, event, unit);
		sample.time_ns = time_of(time_ms);
		sample.weight = tk_given_amount(is_time ? weight * (double)TK_MS : weight);
		sample.ticks = is_count ? sample.weight : 1;
		sample.stack = isnan(stack) ? 0 : r->tables.stacks.at[(size_t)stack];
		profile->failed |= sample.weight && !tk_vec_push(&profile->samples, sample);
	}
	return true;
}

/* Those that come as a start and an end in two rows are left out. */
static void read_markers(struct reader *r, const struct tk_json *table, uint32_t thread)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_json_numbers names = column_of(r, table, "name");
	struct tk_json_numbers phases = column_of(r, table, "phase");
	struct tk_json_numbers starts = column_of(r, table, "startTime");
	struct tk_json_numbers ends = column_of(r, table, "endTime");
	double name, phase, start, end;

	for (uint32_t i = 0; !profile->failed && tk_json_next_number(&names, &name) &&
	                     tk_json_next_number(&phases, &phase) &&
	                     tk_json_next_number(&starts, &start) && tk_json_next_number(&ends, &end);
	     i++) {
		struct tk_slice title = tk_json_string(tk_json_at(r->tables.strings, name));
		struct tk_slice detail =
			tk_json_string_in(tk_json_at(tk_json_get(table, "data"), i), "name");
		struct tk_marker marker = { time_of(start), phase == INTERVAL ? time_of(end - start) : 0,
			                        thread };

		tk_slice_drop_prefix(&detail, TK_LABEL_DETAIL "=");
		if ((phase == INSTANT || phase == INTERVAL) && title.len <= TK_LONGEST_GIVEN_NAME)
			tk_profile_add_marker(profile, marker, title.at, detail.at);
	}
}

static bool read_thread(struct reader *r, const struct tk_json *json, struct tk_error *err)
{
	struct tk_slice name = tk_json_string_in(json, "name");
	struct tk_slice event = take_event(json, &name);
	uint32_t thread = tk_given_thread(r->in->profile, name, id_in(json, "tid"),
	                                  tk_json_string_in(json, "processName"), id_in(json, "pid"));

	if (tk_json_get(json, "stackTable") && !tk_firefox_tables_read(&r->tables, r->in, json, err))
		return false;
	read_markers(r, tk_json_get(json, "markers"), thread);
	return read_samples(r, tk_json_get(json, "samples"), thread, event, err);
}

static bool check_version(const struct tk_json *meta, struct tk_error *err)
{
	double version = tk_json_real_in(meta, "preprocessedProfileVersion");

	if (isnan(version))
		return tk_fail(err, 0,
		               "it is in Gecko's raw format, which takibi does not read\nOpen it in "
		               "profiler.firefox.com, and download it from there.");
	return version <= TK_FIREFOX_NEWEST ||
	       tk_fail(err, 0, "it has version %.0f, and the newest that takibi reads is %d", version,
	               TK_FIREFOX_NEWEST);
}

bool tk_firefox_read(const struct tk_json_reading *in, struct tk_error *err)
{
	tk_auto(reader_clear) struct reader r = { in };
	const struct tk_json *meta = tk_json_get(in->root, "meta");
	const struct tk_json *threads = tk_json_get(in->root, "threads");
	uint64_t zero_unix_ns = time_of(tk_json_real_in(meta, "startTime"));

	if (!check_version(meta, err) ||
	    !tk_firefox_tables_read(&r.tables, in, tk_json_get(in->root, "shared"), err))
		return false;
	for (uint32_t i = 0; i < tk_json_count(threads); i++) {
		if (!read_thread(&r, tk_json_at(threads, i), err))
			return false;
	}
	if (r.negative)
		tk_buffer_printf(in->notes, "samples with a negative weight are left out: %s\n",
		                 tk_grouped(r.negative).text);
	if (tk_json_real_in(meta, "symbolicated") == 0)
		tk_buffer_add_string(in->notes,
		                     "it was saved before its addresses had names; profiler.firefox.com "
		                     "adds those, and can download it with them\n");
	tk_profile_set_text(in->profile, TK_FACT_TARGET, tk_json_string_in(meta, "product").at);
	return tk_given_finish(
		in->profile,
		(struct tk_given_period){ .is_dated = zero_unix_ns, .zero_unix_ns = zero_unix_ns }, err);
}
