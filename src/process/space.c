#include "process/space.h"

bool tk_space_map(struct tk_space *space, const struct tk_mapping *mapping)
{
	if (mapping->start_mem_addr >= mapping->end_mem_addr)
		return true;
	if (!tk_vec_reserve(&space->mappings, space->mappings.len + 2))
		return false;

	/* Those from `first` up to `last` overlap, and give way to their outer parts and the new one.
	 */
	struct tk_mapping *at = space->mappings.at;
	size_t last = tk_vec_rank(&space->mappings, mapping->end_mem_addr - 1);
	size_t first = last;
	struct tk_mapping parts[3];
	size_t count = 0;

	while (first && at[first - 1].end_mem_addr > mapping->start_mem_addr)
		first--;
	if (first < last && at[first].start_mem_addr < mapping->start_mem_addr) {
		parts[count] = at[first];
		parts[count++].end_mem_addr = mapping->start_mem_addr;
	}
	parts[count++] = *mapping;
	if (first < last && at[last - 1].end_mem_addr > mapping->end_mem_addr) {
		parts[count] = at[last - 1];
		parts[count].file_off += mapping->end_mem_addr - at[last - 1].start_mem_addr;
		parts[count++].start_mem_addr = mapping->end_mem_addr;
	}
	for (size_t i = 0; i < count; i++)
		tk_module_hold(parts[i].module);
	for (size_t i = first; i < last; i++)
		tk_module_release(at[i].module);
	memmove(at + first + count, at + last, (space->mappings.len - last) * sizeof(*at));
	memcpy(at + first, parts, count * sizeof(*at));
	space->mappings.len = space->mappings.len + count - (last - first);
	return true;
}

bool tk_space_copy(struct tk_space *to, const struct tk_space *from)
{
	tk_space_clear(to);
	if (!tk_vec_resize(&to->mappings, from->mappings.len))
		return false;
	for (size_t i = 0; i < from->mappings.len; i++) {
		to->mappings.at[i] = from->mappings.at[i];
		tk_module_hold(to->mappings.at[i].module);
	}
	return true;
}

void tk_space_clear(struct tk_space *space)
{
	for (size_t i = 0; i < space->mappings.len; i++)
		tk_module_release(space->mappings.at[i].module);
	tk_vec_clear(&space->mappings);
}

void tk_space_unmap_files(struct tk_space *space)
{
	size_t kept = 0;

	for (size_t i = 0; i < space->mappings.len; i++) {
		if (space->mappings.at[i].module)
			tk_module_release(space->mappings.at[i].module);
		else
			space->mappings.at[kept++] = space->mappings.at[i];
	}
	space->mappings.len = kept;
}

const struct tk_mapping *tk_space_find(const struct tk_space *space, uint64_t mem_addr)
{
	size_t rank = tk_vec_rank(&space->mappings, mem_addr);

	if (!rank || !tk_mapping_has(&space->mappings.at[rank - 1], mem_addr))
		return NULL;
	return &space->mappings.at[rank - 1];
}
