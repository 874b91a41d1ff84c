/* V8's .cpuprofile, which is Profiler.Profile in the Chrome DevTools Protocol: a call tree, and for
 * each sample its node and the microseconds since the one before. */
#include <math.h>

#include "base/clock.h"
#include "base/map.h"
#include "format/json_profiles.h"

#define MICROSECOND 1e3
/* A prime, so that steps of it visit each of a node's hits once. */
#define STRIDE UINT64_C(2654435761)

struct node {
	const struct tk_json *json;
	uint32_t parent; /* an index plus 1, as are all that name a node */
	uint32_t stack;
	bool is_placed;
	bool is_pending;
	bool is_idle;
	/* V8 counts a node's hits on each line, and does not say which sample each was. */
	uint32_t first_line;
	uint32_t line_count;
	uint32_t samples_seen;
};

struct line {
	uint64_t hits_end; /* the sum of the node's hits, up to and with this line's */
	uint32_t stack;
};

struct timed_node {
	uint64_t time_ns;
	uint64_t node;
};

struct reader {
	const struct tk_json_reading *in;
	TK_VEC(struct node) nodes;
	TK_VEC(struct line) lines;
	TK_VEC(struct timed_node) samples;
	TK_VEC(uint32_t) pending;
	struct tk_map by_id;
	struct tk_buffer path;
};

static void reader_clear(struct reader *r)
{
	tk_vec_clear(&r->nodes);
	tk_vec_clear(&r->lines);
	tk_vec_clear(&r->samples);
	tk_vec_clear(&r->pending);
	tk_map_clear(&r->by_id);
	tk_buffer_clear(&r->path);
}

static uint32_t node_with(const struct reader *r, double id)
{
	return id >= 0 ? (uint32_t)tk_map_get(&r->by_id, tk_given_amount(id)) : 0;
}

static bool list_nodes(struct reader *r)
{
	const struct tk_json *nodes = tk_json_get(r->in->root, "nodes");

	if (!tk_vec_resize(&r->nodes, tk_json_count(nodes)))
		return false;
	for (uint32_t i = 0; i < r->nodes.len; i++) {
		r->nodes.at[i].json = tk_json_at(nodes, i);
		if (!tk_map_put(&r->by_id, tk_given_amount(tk_json_real_in(r->nodes.at[i].json, "id")),
		                i + 1))
			return false;
	}
	for (uint32_t i = 0; i < r->nodes.len; i++) {
		struct node *node = &r->nodes.at[i];
		struct tk_json_numbers children =
			tk_json_numbers_of(r->in->document, tk_json_get(node->json, "children"));

		node->parent = node->parent ?: node_with(r, tk_json_real_in(node->json, "parent"));
		for (double id; tk_json_next_number(&children, &id);) {
			if (node_with(r, id))
				r->nodes.at[node_with(r, id) - 1].parent = i + 1;
		}
	}
	return true;
}

static struct tk_slice path_of(struct reader *r, struct tk_slice url)
{
	if (!tk_slice_drop_prefix(&url, "file://"))
		return url;
	r->path.len = 0;
	for (size_t i = 0; i < url.len; i++) {
		uint64_t byte = (uint8_t)url.at[i];

		if (byte == '%' && i + 2 < url.len && tk_is_hex_digit(url.at[i + 1]) &&
		    tk_is_hex_digit(url.at[i + 2])) {
			byte = strtoul((char[]){ url.at[i + 1], url.at[i + 2], 0 }, NULL, 16);
			i += 2;
		}
		tk_buffer_add_uint(&r->path, byte, 1);
	}
	r->in->profile->failed |= r->path.failed;
	return tk_slice_of(tk_buffer_string(&r->path));
}

/* With the names that a recording gives. V8 counts lines from 0 here, and builtins have none. */
static struct tk_frame frame_of(struct reader *r, const struct tk_json *call)
{
	struct tk_given_frame frame = {
		.name = tk_json_string_in(call, "functionName"),
		.file = path_of(r, tk_json_string_in(call, "url")),
		.line = tk_given_id(tk_json_real_in(call, "lineNumber") + 1),
		.kind = TK_KIND_JAVASCRIPT,
	};
	char name[sizeof("(anonymous:4294967295)")];

	if (tk_slice_is(frame.name, "(garbage collector)")) {
		frame.name = tk_slice_of("[garbage collection]");
	} else if (tk_slice_is(frame.name, "(program)") || tk_slice_is(frame.name, "(idle)")) {
		frame.kind = TK_KIND_RUNTIME_STATE;
	} else if (!frame.name.len && frame.line == 1 && tk_json_real_in(call, "columnNumber") == 0) {
		frame.name = tk_slice_of("(top level)");
	} else if (!frame.name.len) {
		snprintf(name, sizeof(name), "(anonymous:%u)", frame.line);
		frame.name = tk_slice_of(name);
	} else if (!frame.file.len && !frame.line) {
		frame.binary = tk_slice_of(TK_BUILT_IN);
	}
	return tk_given_frame(r->in->profile, frame);
}

static void place_node(struct reader *r, struct node *node)
{
	struct tk_profile *profile = r->in->profile;
	const struct tk_json *call = tk_json_get(node->json, "callFrame");
	const struct tk_json *lines = tk_json_get(node->json, "positionTicks");
	struct tk_slice name = tk_json_string_in(call, "functionName");
	uint32_t caller = node->parent ? r->nodes.at[node->parent - 1].stack : 0;
	uint64_t hits = 0;

	node->is_placed = true;
	node->is_idle = tk_slice_is(name, "(idle)");
	if (!node->parent && tk_slice_is(name, "(root)"))
		return;
	struct tk_frame frame = frame_of(r, call);
	node->stack = tk_stack_with(profile, caller, frame, false);
	node->first_line = (uint32_t)r->lines.len;
	for (uint32_t i = 0; frame.line && i < tk_json_count(lines); i++) {
		struct tk_frame at = frame;
		uint32_t ticks = tk_given_id(tk_json_real_in(tk_json_at(lines, i), "ticks"));

		at.line = tk_given_id(tk_json_real_in(tk_json_at(lines, i), "line"));
		struct line line = { hits += ticks, tk_stack_with(profile, caller, at, false) };
		profile->failed |= ticks && !tk_vec_push(&r->lines, line);
	}
	node->line_count = (uint32_t)r->lines.len - node->first_line;
}

/* Its callers go first. False if it is one of them itself. */
static bool place_with_callers(struct reader *r, uint32_t id)
{
	for (; id && !r->nodes.at[id - 1].is_placed; id = r->nodes.at[id - 1].parent) {
		if (r->nodes.at[id - 1].is_pending)
			return false;
		r->nodes.at[id - 1].is_pending = true;
		r->in->profile->failed |= !tk_vec_push(&r->pending, id);
	}
	while (r->pending.len)
		place_node(r, &r->nodes.at[r->pending.at[--r->pending.len] - 1]);
	return true;
}

/* Deals the node's lines out over its samples, mixed, so that they make no phases in time. */
static uint32_t next_stack(const struct reader *r, struct node *node)
{
	if (!node->line_count)
		return node->stack;
	struct tk_raw_vec lines = { r->lines.at + node->first_line, node->line_count };
	uint64_t hits = r->lines.at[node->first_line + node->line_count - 1].hits_end;
	uint64_t hit = node->samples_seen++ * STRIDE % hits;

	return r->lines.at[node->first_line + tk_raw_vec_rank(&lines, sizeof(struct line), hit)].stack;
}

/* A step can be negative, since V8 takes samples on more than one thread. */
static bool list_samples(struct reader *r, struct tk_error *err)
{
	const struct tk_json_reading *in = r->in;
	struct tk_json_numbers ids = tk_json_numbers_of(in->document, tk_json_get(in->root, "samples"));
	struct tk_json_numbers steps =
		tk_json_numbers_of(in->document, tk_json_get(in->root, "timeDeltas"));
	double time_us = tk_json_real_in(in->root, "startTime");

	for (double id, step; tk_json_next_number(&ids, &id);) {
		uint32_t node = node_with(r, id);

		if (!tk_json_next_number(&steps, &step))
			return tk_fail(err, 0, "it has more samples than times");
		if (!node)
			return tk_fail(err, 0, "a sample is of node %.0f, which is not there", id);
		if (!place_with_callers(r, node))
			return tk_fail(err, 0, "its call tree has a loop");
		time_us += step;
		if (!tk_vec_push(&r->samples,
		                 (struct timed_node){ tk_given_time(time_us * MICROSECOND), node }))
			return tk_fail_memory(err);
	}
	return tk_vec_sort_by_key(&r->samples) || tk_fail_memory(err);
}

/* As in DevTools, a sample lasts until the next, and the last one as long as the mean. */
static uint64_t length_of(const struct reader *r, size_t i)
{
	const struct timed_node *at = r->samples.at;

	if (i + 1 < r->samples.len)
		return at[i + 1].time_ns - at[i].time_ns ?: 1;
	return i ? (at[i].time_ns - at[0].time_ns) / i ?: 1 : TK_MS;
}

static void add_samples(struct reader *r)
{
	struct tk_profile *profile = r->in->profile;
	struct tk_slice name = tk_slice_of("JavaScript");
	uint32_t thread = tk_given_thread(profile, name, 0, name, 0);
	uint32_t busy = tk_given_metric_in(profile, tk_slice_of("cpu"), TK_UNIT_TIME);
	uint32_t idle =
		tk_given_metric(profile, tk_slice_of("idle"), TK_UNIT_TIME,
	                    (struct tk_metric){ .kind = TK_METRIC_WAITING, .has_mixed_rates = true });
	uint32_t waits = tk_profile_label_wait(profile, 0, TK_REASON_IDLE, "", "");

	for (size_t i = 0; i < r->samples.len && !profile->failed; i++) {
		struct node *node = &r->nodes.at[r->samples.at[i].node - 1];

		tk_profile_append(profile, samples, r->samples.at[i].time_ns, length_of(r, i), 1, thread,
		                  next_stack(r, node), node->is_idle ? waits : 0,
		                  node->is_idle ? idle : busy,
		                  node->is_idle ? TK_STATE_BLOCKED : TK_STATE_RUNNING);
	}
}

bool tk_cpuprofile_read(const struct tk_json_reading *in, struct tk_error *err)
{
	tk_auto(reader_clear) struct reader r = { in };
	struct tk_given_period period = {
		tk_given_time(tk_json_real_in(in->root, "startTime") * MICROSECOND),
		tk_given_time(tk_json_real_in(in->root, "endTime") * MICROSECOND),
	};

	if (!list_nodes(&r))
		return tk_fail_memory(err);
	if (!list_samples(&r, err))
		return false;
	add_samples(&r);
	return tk_given_finish(in->profile, period, err);
}
