/* A call tree as it is printed: from some of its nodes, towards their callees or their callers,
 * with the ways that read alike added up. One thread at a time. */
#pragma once

#include "profile/tree.h"

/* So much of the cost has come as far as that node. */
struct tk_flow {
	uint64_t key; /* for sorting */
	uint32_t node;
	uint64_t value;
};

typedef TK_VEC(struct tk_flow) tk_flows;

struct tk_branch {
	uint32_t caption;
	uint32_t depth; /* from 0 */
	uint64_t value;
	uint64_t rest; /* of that, what goes no further */
};

/* In preorder, the widest first. */
typedef TK_VEC(struct tk_branch) tk_branches;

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

/* Adds the flows that go one step on from this one. */
bool tk_flow_on(const struct tk_branching *how, struct tk_flow flow, tk_flows *next);

/* Fills an empty list, whose first level is these flows' own nodes. It takes the flows. */
bool tk_branches_build(tk_branches *branches, const struct tk_branching *how, tk_flows *flows);
