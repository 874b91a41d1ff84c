#include "format/script_scan.h"

#include "format/lines.h"

/* Generated code can have any number of addresses, so the memory of lines starts afresh here. */
#define MOST_KNOWN_BYTES (32 * TK_MIB)
#define NAME_WIDTH 16
#define RECENT_LINES 262144

enum place {
	OUTSIDE,
	IN_SAMPLE,
	AFTER_BLANK, /* a sample goes on after one, in text that was saved with double spacing */
};

struct scan {
	struct tk_script_scanner *scanner;
	struct tk_slice rest;
	enum place place;
	struct tk_heading heading;
	bool follows_frame;
	bool failed;
};

static bool is_comment(struct tk_slice line)
{
	return tk_slice_starts(line, "# ") || tk_slice_is(line, "#");
}

/* Where tabs were turned into spaces, or dropped, it takes more to be a frame. */
static bool is_frame(bool has_tabs, struct tk_slice line, struct tk_script_frame *frame)
{
	if (!line.len || (has_tabs && *line.at != '\t') || !tk_script_read_frame(line, frame))
		return false;
	if (*line.at == '\t')
		return true;
	struct tk_heading heading;
	tk_script_read_heading(line, true, &heading);
	return heading.rank == TK_HEADING_BARE &&
	       (tk_slice_ends(line, ")") || tk_slice_end(frame->address) - line.at > NAME_WIDTH + 1) &&
	       tk_script_frame_in(&heading).at <= frame->address.at + (heading.rest.len ? 0 : line.len);
}

/* Without call graphs, perf pads the thread's name on its left. */
static bool is_flat_sample(struct tk_slice line, const struct tk_heading *heading)
{
	return tk_script_frame_in(heading).len ||
	       (line.len >= NAME_WIDTH && *line.at == ' ' && line.at[NAME_WIDTH - 1] != ' ' &&
	        (line.len == NAME_WIDTH || line.at[NAME_WIDTH] == ' '));
}

struct tk_script_layout tk_script_layout_of(struct tk_slice head)
{
	size_t ranks[TK_HEADING_TIMED + 1] = { 0 };
	size_t frames[2] = { 0 };
	size_t tids[2] = { 0 };
	size_t flat = 0;

	for (size_t count = 0; head.len && count < TK_SNIFFED_LINES;) {
		struct tk_slice line = tk_line_clean(tk_slice_take(&head, '\n'));
		struct tk_script_frame frame;
		struct tk_heading heading;

		if (!line.len || is_comment(line))
			continue;
		count++;
		if (is_frame(false, line, &frame)) {
			frames[*line.at == '\t']++;
			continue;
		}
		tk_script_read_heading(line, true, &heading);
		ranks[heading.rank]++;
		flat += !heading.rank && is_flat_sample(line, &heading);
		tids[heading.tid.len > 0] += heading.rank > TK_HEADING_BARE;
	}
	size_t sure = ranks[TK_HEADING_EVENT] + ranks[TK_HEADING_TIMED];
	struct tk_script_layout layout = {
		.rank = ranks[TK_HEADING_TIMED] * 2 > ranks[TK_HEADING_EVENT] ? TK_HEADING_TIMED
		        : sure * 8 > ranks[TK_HEADING_BARE]                   ? TK_HEADING_EVENT
		                                                              : TK_HEADING_BARE,
		.has_tid = tids[true] >= tids[false],
		.has_tabs = frames[true] > frames[false],
		.has_frame_lines = frames[true] || frames[false] > flat + sure / 2,
	};
	layout.lines = sure + frames[true] + frames[false] + (layout.rank ? 0 : flat);
	return layout;
}

size_t tk_script_cut(const void *context, const char *text, size_t len)
{
	const struct tk_script_layout *layout = context;

	if (!layout->rank && !layout->has_frame_lines)
		return len;
	for (size_t end = len; end;) {
		const char *before = memrchr(text, '\n', end - 1);
		size_t start = before ? (size_t)(before + 1 - text) : 0;
		struct tk_slice line = tk_line_clean(tk_slice_between(text + start, text + end - 1));
		struct tk_heading heading;

		if (!layout->rank && !tk_script_without_extras(line).len)
			return end;
		if (layout->rank && line.len && *line.at != '\t' && !is_comment(line)) {
			tk_script_read_heading(line, true, &heading);
			if (heading.rank >= layout->rank)
				return start;
		}
		end = start;
	}
	return 0;
}

void tk_script_scanner_clear(struct tk_script_scanner *scanner)
{
	tk_blobs_clear(&scanner->known);
	free(tk_move(scanner->recent));
	tk_vec_clear(&scanner->frames);
}

static void end_sample(struct scan *scan)
{
	struct tk_script_scanner *scanner = scan->scanner;

	if (scan->place == OUTSIDE || scanner->frames.len > TK_DEEPEST_STACK)
		return;
	scanner->samples++;
	scan->failed |= !scanner->sink->sample(scanner->context, &scan->heading, &scanner->frames);
	scanner->frames.len = 0;
	scan->place = OUTSIDE;
}

static void add_frame(struct scan *scan, uint32_t number)
{
	scan->failed |= !number || !tk_vec_push(&scan->scanner->frames, number);
	scan->follows_frame = !scan->failed;
}

static uint32_t learn(struct scan *scan, struct tk_slice text, const struct tk_script_frame *frame)
{
	struct tk_script_scanner *scanner = scan->scanner;
	uint32_t id = tk_blobs_intern(&scanner->known, text.at, text.len);

	if (id && !tk_blob_at(&scanner->known, id)->value)
		tk_blob_at(&scanner->known, id)->value = scanner->sink->frame(scanner->context, frame);
	scan->failed |= !id;
	return id;
}

static void begin_sample(struct scan *scan, const struct tk_heading *heading)
{
	end_sample(scan);
	/* --show-mmap-events and its like, and -F metric. */
	if (tk_slice_starts(tk_slice_trim(heading->rest), "PERF_RECORD_") ||
	    tk_slice_starts(heading->event, "PERF_RECORD_") || tk_slice_is(heading->event, "metric"))
		return;
	scan->heading = *heading;
	scan->place = IN_SAMPLE;

	struct tk_slice text = heading->rest.len ? tk_script_frame_in(heading) : heading->rest;
	struct tk_script_frame frame;
	struct tk_slice after = scan->rest;
	if (!text.len ||
	    (scan->scanner->layout->has_frame_lines &&
	     is_frame(false, tk_line_clean(tk_slice_take(&after, '\n')), &frame)) ||
	    !tk_script_read_frame(text, &frame))
		return;
	uint32_t id = learn(scan, text, &frame);
	if (id)
		add_frame(scan, (uint32_t)tk_blob_at(&scan->scanner->known, id)->value);
}

/* A frame's line starts with its address, which tells it from nearly all others. Where all
 * addresses are 0, its length and the start of its name mostly do. */
static uint32_t *recent_for(const struct tk_script_scanner *scanner, struct tk_slice line)
{
	uint64_t words[4];

	if (line.len < sizeof(words))
		return &scanner->recent[tk_hash_bytes(line.at, line.len) % RECENT_LINES];
	memcpy(words, line.at, sizeof(words));
	uint64_t hash =
		tk_hash_u64(((words[0] * 31 + words[2]) * 31 + words[3]) * 31 + words[1] + line.len);
	return &scanner->recent[hash % RECENT_LINES];
}

static void take_frame_line(struct scan *scan, struct tk_slice raw,
                            const struct tk_script_frame *frame)
{
	struct tk_script_scanner *scanner = scan->scanner;
	uint32_t id = *recent_for(scanner, raw) = learn(scan, raw, frame);

	scan->place = IN_SAMPLE;
	scanner->has_call_graphs = true;
	if (id)
		add_frame(scan, (uint32_t)tk_blob_at(&scanner->known, id)->value);
}

/* Takes the next lines for as long as their addresses find them. Finding one does not wait for the
 * one before, so the CPU fetches several from memory at once. */
static void take_recent(struct scan *scan)
{
	struct tk_script_scanner *scanner = scan->scanner;
	struct tk_slice rest = scan->rest;
	size_t first = scanner->frames.len;

	while (rest.len && *rest.at != '\n') {
		size_t len = (size_t)((const char *)memchr(rest.at, '\n', rest.len) + 1 - rest.at);
		uint32_t id = *recent_for(scanner, (struct tk_slice){ rest.at, len });
		const struct tk_blob *line = id ? tk_blob_at(&scanner->known, id) : NULL;

		if (!line || line->len != len || memcmp(line->bytes, rest.at, len) != 0 ||
		    !tk_vec_push(&scanner->frames, (uint32_t)line->value))
			break;
		rest = (struct tk_slice){ rest.at + len, rest.len - len };
	}
	scan->rest = rest;
	scan->follows_frame |= scanner->frames.len > first;
	scanner->has_call_graphs |= scanner->frames.len > first;
	scanner->lines += scanner->frames.len - first;
}

static bool precedes_frame(const struct scan *scan)
{
	struct tk_slice after = scan->rest;
	struct tk_script_frame frame;

	return is_frame(scan->scanner->layout->has_tabs, tk_line_clean(tk_slice_take(&after, '\n')),
	                &frame);
}

static bool is_heading(const struct scan *scan, struct tk_slice line,
                       const struct tk_heading *heading)
{
	const struct tk_script_layout *layout = scan->scanner->layout;

	if (heading->rank && heading->rank >= layout->rank)
		return true;
	if (!layout->rank && !layout->has_frame_lines)
		return is_flat_sample(line, heading);
	return scan->place != IN_SAMPLE && (heading->rank || !layout->rank) && precedes_frame(scan);
}

/* Under a frame, -F can put its source line; and under the last, more about the sample. */
static void take_addition(struct scan *scan, struct tk_slice line)
{
	struct tk_script_scanner *scanner = scan->scanner;
	struct tk_slice text = tk_script_without_extras(line);

	if (text.len < 3 || text.at[1] != ' ' || text.at[2] == ' ') {
		end_sample(scan);
	} else {
		uint32_t *last = &scanner->frames.at[scanner->frames.len - 1];

		*last = scanner->sink->source(scanner->context, *last, tk_slice_trim(text));
		scan->failed |= !*last;
	}
}

static void take_line(struct scan *scan, struct tk_slice raw, bool follows_frame)
{
	struct tk_script_scanner *scanner = scan->scanner;
	const struct tk_script_layout *layout = scanner->layout;
	struct tk_slice line = tk_line_clean((struct tk_slice){ raw.at, raw.len - 1 });
	struct tk_script_frame frame;
	struct tk_heading heading;

	if (!line.len) {
		if (!layout->rank)
			end_sample(scan);
		scan->place = scan->place == OUTSIDE ? OUTSIDE : AFTER_BLANK;
		return;
	}
	if ((layout->rank || layout->has_frame_lines) && is_frame(layout->has_tabs, line, &frame)) {
		if (scan->place == OUTSIDE && layout->rank) {
			tk_skipped_add(&scanner->skipped, scanner->lines, line);
			return;
		}
		if (scan->place == OUTSIDE)
			tk_script_read_heading((struct tk_slice){ line.at, 0 }, false, &scan->heading);
		take_frame_line(scan, raw, &frame);
		return;
	}
	/* -F srccode starts its lines with a bar. */
	if (is_comment(line) || *line.at == '|')
		return;
	tk_script_read_heading(line, layout->has_tid, &heading);
	if (is_heading(scan, line, &heading)) {
		begin_sample(scan, &heading);
	} else if (*line.at == ' ' && follows_frame) {
		take_addition(scan, line);
	} else if (tk_script_without_extras(line).len &&
	           !(*line.at == ' ' && scan->place == IN_SAMPLE)) {
		tk_skipped_add(&scanner->skipped, scanner->lines, line);
		/* It may be a heading that was garbled, whose frames are not the last sample's. */
		if (scan->place == AFTER_BLANK)
			end_sample(scan);
	} else if (!layout->rank) {
		end_sample(scan);
	}
}

bool tk_script_scan(struct tk_script_scanner *scanner, struct tk_slice text, struct tk_error *err)
{
	struct scan scan = { scanner, text };

	if (scanner->known.arena.len > MOST_KNOWN_BYTES) {
		tk_blobs_clear(&scanner->known);
		free(tk_move(scanner->recent));
	}
	if (!(scanner->recent = scanner->recent ?: calloc(RECENT_LINES, sizeof(*scanner->recent))))
		return tk_fail_memory(err);
	while (scan.rest.len && !scan.failed && scanner->frames.len <= TK_DEEPEST_STACK) {
		struct tk_slice raw = tk_slice_take(&scan.rest, '\n');
		bool follows_frame = scan.follows_frame;

		raw.len++;
		scanner->lines++;
		scan.follows_frame = false;
		take_line(&scan, raw, follows_frame);
		if (scan.place == IN_SAMPLE && !scan.failed)
			take_recent(&scan);
	}
	if (scanner->frames.len > TK_DEEPEST_STACK)
		return tk_fail_too_deep(err);
	if (!scan.failed)
		end_sample(&scan);
	return !scan.failed || tk_fail_memory(err);
}
