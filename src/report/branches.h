/* A call tree as it is printed: from some of its calls, towards their callees or their callers,
 * with the ways that read alike added up. One thread at a time. */
#pragma once

#include "report/listing.h"

/* So much of the cost has come as far as that call, of that node. */
struct tk_flow {
	uint64_t key; /* for sorting */
	uint32_t node;
	uint32_t call;
	uint64_t value;
};

typedef TK_VEC(struct tk_flow) tk_flows;

struct tk_branch {
	uint32_t caption;
	uint32_t depth; /* from 0 */
	uint64_t value;
	uint64_t rest; /* of that, what goes no further */
};

struct tk_branching {
	const struct tk_tree *tree;
	/* Towards the callers it takes the nodes' parents. Otherwise it takes their ends, and what each
	 * counts for, or NULL for its total. */
	const uint32_t *parents;
	const uint32_t *ends;
	const uint64_t *values;
	uint64_t least_value;
	size_t depth; /* the number of levels */
};

/* Adds the flows that go one call on from this one. */
bool tk_flow_on(const struct tk_branching *how, struct tk_flow flow, tk_flows *next);

/* Hands each branch to `visit`, in preorder and the widest first. The first level is these flows'
 * own calls. False when memory runs out. */
bool tk_branches_walk(const struct tk_branching *how, const tk_flows *flows,
                      void (*visit)(void *context, const struct tk_branch *branch), void *context);

/* The least value that the listing shows, of that whole. */
uint64_t tk_branch_least(const struct tk_listing *listing, uint64_t whole);
/* Ends a row, of which so many columns are taken, with the name indented for its depth. */
void tk_branch_print_name(const struct tk_listing *listing, int taken, uint32_t depth,
                          const char *name);
