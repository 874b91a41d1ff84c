/* The samples of a view, as paths of calls: what the call tree is summed from. A call is a caption
 * and the call that it lies under. One thread at a time. */
#pragma once

#include "profile/trie.h"
#include "profile/view.h"

/* What a call shows. Many calls share one. */
struct tk_caption {
	uint32_t name;       /* in `names` */
	uint32_t short_name; /* likewise: for people, if the view parts namesakes */
	uint32_t frame;      /* one of the profile's that it stands for; 0 for a thread */
	uint32_t function;   /* of that frame */
	uint32_t kind;
};

typedef TK_VEC(struct tk_caption) tk_captions;

/* Call 0 is the whole profile. Below it are the view's groups, of the kind TK_KIND_THREAD: labels,
 * containers and threads, in that order. Below those are the roots of stacks. */
struct tk_calls {
	struct tk_strings names;
	tk_captions captions;
	struct tk_trie paths; /* its entries are the calls, and their values are captions */
	tk_bits not_inlined;  /* in some sample */
	tk_bits ends;         /* the groups, and the calls that samples end at */
	/* For each of the view's samples the call that it ends at, or 0 if it counts for nothing. */
	uint32_t *leaves;
};

/* Fills a zeroed one. False when memory runs out. */
bool tk_calls_build(struct tk_calls *calls, const struct tk_lens *lens);
void tk_calls_clear(struct tk_calls *calls);
