#include "base/numbering.h"

uint32_t tk_number_by(struct tk_numbering *numbering, uint64_t key, uint32_t id)
{
	uint64_t known = tk_map_get(&numbering->numbers, key);

	if (known)
		return (uint32_t)known - 1;
	if (tk_vec_push(&numbering->ids, id) &&
	    tk_map_put(&numbering->numbers, key, numbering->ids.len))
		return (uint32_t)numbering->ids.len - 1;
	numbering->failed = true;
	return 0;
}

void tk_numbering_clear(struct tk_numbering *numbering)
{
	tk_map_clear(&numbering->numbers);
	tk_vec_clear(&numbering->ids);
}
