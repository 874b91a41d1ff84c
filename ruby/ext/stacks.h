/* Stacks as Ruby's public API gives them, in a tree. Reading one allocates no object, so any hook
 * may do it. Frames get their names later, when a stack is first put into an event. Everything here
 * needs the GVL, and nothing lets another thread run. */
#pragma once

#include "extension.h"

/* A frame as rb_profile_frames() gives it or, with a method, a class whose method is called. */
struct tk_rb_code {
	VALUE frame;
	ID method;
};

struct tk_rb_names {
	uint32_t name; /* ids in `texts` */
	uint32_t file;
	bool is_known;
};

struct tk_rb_node {
	struct tk_rb_code code;
	uint32_t line;
	uint32_t caller;
};

/* Zeroed but for the first two members, it is empty. A stack is the id of its innermost node. */
struct tk_rb_stacks {
	const char *own_folder; /* borrowed */
	bool gives_ids;
	bool failed; /* memory has run out */
	TK_TABLE(struct tk_rb_node) nodes;
	TK_TABLE(struct tk_rb_code) codes;
	TK_VEC(struct tk_rb_names) names; /* by code */
	TK_VEC(uint32_t) ids;             /* by node, as in struct tk_named_stack; 0 until it is sent */
	uint32_t last_id;
	struct tk_strings texts;
	TK_VEC(uint32_t) last_read; /* its nodes, root first */
	/* Room to work in. */
	TK_VEC(VALUE) frames;
	TK_VEC(int) lines;
	TK_VEC(struct tk_named_frame) named;
};

void tk_rb_stacks_clear(struct tk_rb_stacks *stacks);
/* For the collector, which must neither free nor move what they name. */
void tk_rb_stacks_keep_alive(const struct tk_rb_stacks *stacks);

/* That thread's stack as it is now, or 0. Before Ruby 3.3 only the calling thread has one. */
uint32_t tk_rb_stacks_read(struct tk_rb_stacks *stacks, VALUE thread);
/* The stack with a call of a C method on top, which is announced before it has a frame. */
uint32_t tk_rb_stacks_call(struct tk_rb_stacks *stacks, uint32_t stack, VALUE class, ID method);

/* Fills in the frames and ids of `named`, which are valid until the next call and must be sent.
 * False for a stack that is the gem's own. It allocates objects. */
bool tk_rb_stacks_name(struct tk_rb_stacks *stacks, uint32_t stack, struct tk_named_stack *named);

/* The id in `texts` of a string, or 0 for anything else. */
uint32_t tk_rb_stacks_text(struct tk_rb_stacks *stacks, VALUE text);
