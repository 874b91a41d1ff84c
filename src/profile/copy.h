/* Copies single threads, stacks and sets of labels from one profile into another, with all that
 * they name. One thread at a time. */
#pragma once

#include "base/map.h"
#include "profile/schema.h"

/* Starts as { into, from }. */
struct tk_copier {
	struct tk_profile *into;
	const struct tk_profile *from; /* whose locations all have their names */
	uint32_t *location_frames;
	struct tk_map copies; /* by table and id */
};

void tk_copier_clear(struct tk_copier *copier);

/* The id of the row's copy. A location keeps its name, and loses its address. */
uint32_t tk_copy_row(struct tk_copier *copier, enum tk_table_id table, uint32_t id);
