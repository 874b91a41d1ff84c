/* The state of one walk up a stack, shared by the files of this folder and by guides. */
#pragma once

#include "unwind/sites.h"
#include "unwind/step.h"

struct tk_unwinder;
struct tk_guide;
struct tk_generated;

struct tk_cursor {
	struct tk_regs regs;
	uint32_t site;
	bool is_return;
};

struct tk_walk {
	struct tk_unwinder *unwinder;
	struct tk_sites *sites;
	const struct tk_arch *arch;
	const struct tk_space *space;
	const struct tk_snapshot *snapshot;
	struct tk_guide *guide;           /* may be NULL */
	const struct tk_mapping *mapping; /* the last one used */
	uint64_t address_mask; /* takes the signature of pointer authentication off a return address */
};

/* Valid until the next look-up. */
static inline struct tk_site *tk_walk_site(const struct tk_walk *walk, uint32_t id)
{
	return &walk->sites->list.at[id];
}

/* The address may be signed. */
uint32_t tk_walk_find_site(struct tk_walk *walk, uint64_t mem_addr, bool is_return);

/* Takes a step by the rule, and checks that it leads to a place that a call can return to. */
enum tk_stop tk_walk_try(struct tk_walk *walk, const struct tk_rule *rule,
                         const struct tk_cursor *frame, struct tk_cursor *caller);

/* The same along the frame pointer. */
enum tk_stop tk_walk_try_frame_pointer(struct tk_walk *walk, const struct tk_cursor *frame,
                                       struct tk_cursor *caller);

/* Finds the caller of a frame that has no rule, or whose rule led nowhere. */
enum tk_stop tk_walk_recover(struct tk_walk *walk, const struct tk_cursor *frame,
                             struct tk_cursor *caller);

/* The same for a frame whose CFI needs a frame pointer that is unknown, as in a sleeping thread. */
enum tk_stop tk_walk_without_frame_pointer(struct tk_walk *walk, const struct tk_cursor *frame,
                                           struct tk_cursor *caller);

/* The same for a function that has its return address only in the link register, which a sleeping
 * thread does not show. It adds the frame of that function's caller, and finds the next. */
enum tk_stop tk_walk_without_link(struct tk_walk *walk, const struct tk_cursor *frame,
                                  struct tk_cursor *caller);

/* For a frame that was found through its callee's frame pointer. With a link register, it raises sp
 * to where the frame's own record says. False if that record cannot be proved. */
bool tk_walk_settle_sp(struct tk_walk *walk, struct tk_cursor *frame);

/* For a walk's address_mask. */
uint64_t tk_walk_address_mask(const struct tk_arch *arch, const struct tk_space *space);

/* Finds the caller of code that has no file to read. */
enum tk_stop tk_walk_leave_generated(struct tk_walk *walk, struct tk_generated *generated,
                                     const struct tk_cursor *frame, struct tk_cursor *caller);

/* False if the call before that return address is known not to lead to the site's function. */
bool tk_walk_may_call(struct tk_walk *walk, uint32_t return_site, uint32_t site);

/* These two are for precise snapshots. The first moves the innermost frame on to where its
 * registers are, if it can. The result is TK_EFFECT_RETURNS if that is the caller's frame. The
 * second notes the callers that the walk has found. */
enum tk_effect tk_walk_pass_instruction(struct tk_walk *walk, struct tk_cursor *frame);
void tk_walk_learn_callers(struct tk_walk *walk);
