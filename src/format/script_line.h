/* The lines that `perf script` prints, with whatever fields -F chose. A sample is a heading and
 * then a line for each frame; without call graphs, its one frame ends the heading. All results
 * point into the line. Any thread. */
#pragma once

#include "format/lines.h"

/* How surely a line is a heading, and not a stray message. */
enum tk_heading_rank {
	TK_HEADING_BARE,  /* only its place can tell */
	TK_HEADING_EVENT, /* it has a number and then an event */
	TK_HEADING_TIMED,
};

/* What was not printed is empty, or 0. */
struct tk_heading {
	enum tk_heading_rank rank;
	struct tk_slice thread;
	struct tk_slice pid;
	struct tk_slice tid;
	struct tk_slice time;
	uint64_t period;
	struct tk_slice event;
	struct tk_slice rest; /* with the spaces before it */
};

struct tk_script_frame {
	struct tk_slice address;
	struct tk_slice symbol; /* "[unknown]" if there is none */
	struct tk_slice offset; /* into the symbol, in hex; may be empty */
	struct tk_slice module; /* "[unknown]" if there is none */
	bool is_inlined;
};

/* Any line has a reading as a heading. Unless has_tid, a number stays in the thread's name. */
void tk_script_read_heading(struct tk_slice line, bool has_tid, struct tk_heading *heading);

/* The part of heading->rest that is a frame, or nothing. */
struct tk_slice tk_script_frame_in(const struct tk_heading *heading);

bool tk_script_read_frame(struct tk_slice line, struct tk_script_frame *frame);

/* Without the registers, branches and instruction bytes that can follow a frame. */
struct tk_slice tk_script_without_extras(struct tk_slice line);

/* These stop at the first other character. */
uint64_t tk_script_decimal(struct tk_slice digits);
uint64_t tk_script_hex(struct tk_slice digits);
uint64_t tk_script_time_ns(struct tk_slice time);
