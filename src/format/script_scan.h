/* Finds the samples in `perf script` text, among comments, blank lines and stray warnings. Nearly
 * all lines are frames that have been seen before, so each distinct one is understood only once.
 * One thread for each scanner. */
#pragma once

#include "base/blobs.h"
#include "format/script_line.h"
#include "profile/view.h"

/* What the start of a text says about all of it. */
struct tk_script_layout {
	enum tk_heading_rank rank; /* of most headings */
	bool has_tid;
	bool has_tabs; /* before its frames */
	bool has_frame_lines;
	size_t lines; /* that are clearly perf's */
};

struct tk_script_layout tk_script_layout_of(struct tk_slice head);

/* A tk_text_cutter, for a layout: it cuts between samples. */
size_t tk_script_cut(const void *context, const char *text, size_t len);

/* Each of these gives 0 or false when memory runs out. */
struct tk_script_sink {
	/* A number that will stand for the frame. */
	uint32_t (*frame)(void *context, const struct tk_script_frame *frame);
	/* The same, for a frame and the source line under it. */
	uint32_t (*source)(void *context, uint32_t frame, struct tk_slice line);
	/* The frames are innermost first, and may be changed. */
	bool (*sample)(void *context, const struct tk_heading *heading, tk_ids *frames);
};

/* Zeroed but for the first three, it is ready. */
struct tk_script_scanner {
	const struct tk_script_layout *layout;
	const struct tk_script_sink *sink;
	void *context;

	uint64_t lines; /* so far */
	uint64_t samples;
	bool has_call_graphs;
	struct tk_skipped skipped;

	struct tk_blobs known; /* frames' lines, with the sink's numbers */
	uint32_t *recent;      /* of those, by a hash of their addresses */
	tk_ids frames;
};

void tk_script_scanner_clear(struct tk_script_scanner *scanner);

/* Takes whole samples, in whole lines. */
bool tk_script_scan(struct tk_script_scanner *scanner, struct tk_slice text, struct tk_error *err);
