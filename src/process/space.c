#include "process/space.h"

#include "base/clock.h"
#include "process/mapped.h"

#define MOST_COVERED 16
#define CHECKS_OF_COVERED 256
/* A review takes time for each mapping, so a large space waits for a part of its size. */
#define ADDED_BEFORE_REVIEW 64
#define PARTS_BEFORE_REVIEW 4

static bool has_binary(const struct tk_mapping *mapping)
{
	return mapping->module && mapping->module->elf;
}

static void forget_covered(struct tk_space *space, uint64_t start_mem_addr, uint64_t end_mem_addr)
{
	for (size_t i = space->covered.len; i--;) {
		struct tk_mapping *covered = &space->covered.at[i];

		if (covered->start_mem_addr < end_mem_addr && covered->end_mem_addr > start_mem_addr) {
			tk_module_release(covered->module);
			*covered = space->covered.at[--space->covered.len];
		}
	}
}

static void note_covered(struct tk_space *space, struct tk_mapping old, const struct tk_mapping *by)
{
	uint64_t start_mem_addr = TK_MAX(old.start_mem_addr, by->start_mem_addr);

	old.is_gone = false;
	old.file_off += start_mem_addr - old.start_mem_addr;
	old.start_mem_addr = start_mem_addr;
	old.end_mem_addr = TK_MIN(old.end_mem_addr, by->end_mem_addr);
	if (has_binary(&old) && space->covered.len < MOST_COVERED &&
	    tk_vec_push(&space->covered, old)) {
		tk_module_hold(old.module);
		space->checks_left = CHECKS_OF_COVERED;
	}
}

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
	if (has_binary(mapping))
		forget_covered(space, mapping->start_mem_addr, mapping->end_mem_addr);
	for (size_t i = first; i < last; i++) {
		if (!has_binary(mapping))
			note_covered(space, at[i], mapping);
		tk_module_release(at[i].module);
	}
	memmove(at + first + count, at + last, (space->mappings.len - last) * sizeof(*at));
	memcpy(at + first, parts, count * sizeof(*at));
	space->mappings.len = space->mappings.len + count - (last - first);
	space->added_count += count - TK_MIN(count, last - first);
	return true;
}

bool tk_space_copy(struct tk_space *to, const struct tk_space *from)
{
	tk_space_clear(to);
	if (!tk_vec_resize(&to->mappings, from->mappings.len))
		return false;
	for (size_t i = 0; i < from->mappings.len; i++) {
		to->mappings.at[i] = from->mappings.at[i];
		to->mappings.at[i].is_gone = false;
		tk_module_hold(to->mappings.at[i].module);
	}
	for (size_t i = 0; i < from->covered.len; i++)
		note_covered(to, from->covered.at[i], &from->covered.at[i]);
	return true;
}

void tk_space_clear(struct tk_space *space)
{
	for (size_t i = 0; i < space->mappings.len; i++)
		tk_module_release(space->mappings.at[i].module);
	tk_vec_clear(&space->mappings);
	forget_covered(space, 0, UINT64_MAX);
	tk_vec_clear(&space->covered);
	*space = (struct tk_space){ 0 };
}

static void remove_gone(struct tk_space *space)
{
	size_t kept = 0;

	for (size_t i = 0; i < space->mappings.len; i++) {
		if (space->mappings.at[i].is_gone)
			tk_module_release(space->mappings.at[i].module);
		else
			space->mappings.at[kept++] = space->mappings.at[i];
	}
	space->mappings.len = kept;
	space->reviewed_ns = 0;
}

void tk_space_unmap_files(struct tk_space *space)
{
	size_t before = space->mappings.len;

	for (size_t i = 0; i < before; i++)
		space->mappings.at[i].is_gone = space->mappings.at[i].module;
	remove_gone(space);
	space->added_count -= TK_MIN(space->added_count, before - space->mappings.len);
	forget_covered(space, 0, UINT64_MAX);
}

/* A file's code is still there if any code is, since it may have been moved to huge pages.
 * Anonymous code may be data for a moment. */
static void find_gone(struct tk_space *space, pid_t pid)
{
	tk_auto(tk_buffer_clear) struct tk_buffer maps = { 0 };
	struct tk_mapping *at = space->mappings.at;
	struct tk_region region;

	space->added_count = 0;
	if (!tk_proc_read_maps(pid, &maps) || !*tk_buffer_string(&maps))
		return;
	space->reviewed_ns = tk_now_ns();
	for (size_t i = 0; i < space->mappings.len; i++)
		at[i].is_gone = true;
	for (char *text = (char *)maps.data; tk_proc_next_mapping(&text, &region);) {
		for (size_t i = tk_vec_rank(&space->mappings, region.end_mem_addr - 1);
		     i-- && at[i].end_mem_addr > region.start_mem_addr;)
			at[i].is_gone &= region.is_data && at[i].module;
	}
}

void tk_space_review(struct tk_space *space, pid_t pid, uint64_t time_ns)
{
	if (space->reviewed_ns && time_ns > space->reviewed_ns)
		remove_gone(space);
	if (!space->reviewed_ns &&
	    space->added_count >=
	        TK_MAX(space->mappings.len / PARTS_BEFORE_REVIEW, ADDED_BEFORE_REVIEW))
		find_gone(space, pid);
}

/* A library may have been unloaded first, but a program never is. */
static bool is_program(const struct tk_elf *elf)
{
	return tk_elf_segment_of_type(elf, PT_INTERP) || !tk_elf_segment_of_type(elf, PT_DYNAMIC);
}

void tk_space_uncover(struct tk_space *space, const struct tk_remote *remote)
{
	for (size_t i = 0; i < space->covered.len; i++) {
		struct tk_mapping covered = space->covered.at[i];
		enum tk_likeness likeness = tk_compare_code(remote, covered.start_mem_addr,
		                                            covered.end_mem_addr - covered.start_mem_addr,
		                                            covered.module->elf, covered.file_off);

		/* Mapping it puts another in its place in the list. */
		if ((likeness == TK_LIKENESS_SAME ||
		     (likeness == TK_LIKENESS_UNKNOWN && is_program(covered.module->elf))) &&
		    tk_space_map(space, &covered))
			i--;
	}
	if (space->covered.len && !--space->checks_left)
		forget_covered(space, 0, UINT64_MAX);
}

const struct tk_mapping *tk_space_find(const struct tk_space *space, uint64_t mem_addr)
{
	size_t rank = tk_vec_rank(&space->mappings, mem_addr);

	if (!rank || !tk_mapping_has(&space->mappings.at[rank - 1], mem_addr))
		return NULL;
	const struct tk_mapping *mapping = &space->mappings.at[rank - 1];
	if (mapping->module && !mapping->module->is_sampled)
		mapping->module->is_sampled = true;
	return mapping;
}
