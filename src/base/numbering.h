/* Numbers things from 0 in the order that they are met, as a format's own tables want. Zeroed, it
 * is empty. One thread at a time. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct tk_numbering {
	struct tk_map numbers;
	TK_VEC(uint32_t) ids; /* by number */
	bool failed;
};

/* Things with one key get one number, and the first one's id. */
uint32_t tk_number_by(struct tk_numbering *numbering, uint64_t key, uint32_t id);
void tk_numbering_clear(struct tk_numbering *numbering);

static inline uint32_t tk_number(struct tk_numbering *numbering, uint32_t id)
{
	return tk_number_by(numbering, id, id);
}
