/* The parts of an SVG flame graph, whatever its looks. The boxes are drawn into the file, so that
 * the picture shows where scripts do not run. The tree goes in as data too, for
 * viewer/flamegraph.js, which zooms and searches. Stream errors are left in `out`. One thread per
 * stream. */
#pragma once

#include "base/text.h"

/* In pixels. */
struct tk_layout {
	double width;
	double height;
	double margin;
	double row;
	double header;
	double footer;
	double char_width;
	double narrowest;
	/* It keeps its size, and the script moves the very boxes that were drawn: one for each node. */
	bool is_fixed;
	const char *ellipsis;
	const char *unit;
	const char *name_type; /* what the line of details starts with; may be NULL */
};

struct tk_box {
	double x;
	double y;
	double width;
	double height;
	const char *name;
	const char *figures; /* they follow the name in its tooltip */
	const char *fill;
	bool is_inlined;
	/* These may be NULL. The attributes are XML already. */
	const char *tooltip;
	const char *attributes;
	bool is_link;
};

/* The style is added to that of the controls. `encoding` may be NULL. */
void tk_picture_begin(FILE *out, const struct tk_layout *layout, const char *encoding,
                      const char *style);

/* For inside <g id="frames">. */
void tk_picture_write_box(FILE *out, const struct tk_layout *layout, const struct tk_box *box);

/* The data, in this order: the captions, each a JSON list of a name and perhaps a colour, a
 * remark and a full name; then the nodes, in preorder. `gap`, which only a fixed picture has, is
 * the room between a node and what is on its left. */
void tk_picture_begin_captions(FILE *out, const struct tk_layout *layout);
void tk_picture_write_node(FILE *out, uint64_t caption, bool is_inlined, uint32_t depth,
                           double total, const double *gap);
void tk_picture_end(FILE *out);
