#include "unwind/paths.h"

#include "base/util.h"

#define MAX_STEPS 20000

void tk_paths_clear(struct tk_paths *paths)
{
	tk_map_clear(&paths->seen);
	tk_buffer_clear(&paths->forks);
	tk_vec_clear(&paths->gaps);
	tk_buffer_clear(&paths->at_switch);
}

bool tk_paths_visit(struct tk_paths *paths, uint64_t elf_addr)
{
	return paths->steps++ < MAX_STEPS && !tk_map_get(&paths->seen, elf_addr) &&
	       tk_map_put(&paths->seen, elf_addr, 1);
}

static void copy_path(const struct tk_paths *paths, void *to, const void *from, uint64_t elf_addr)
{
	memcpy(to, from, paths->path_size);
	memcpy(to, &elf_addr, sizeof(elf_addr));
}

void tk_paths_fork(struct tk_paths *paths, const void *path, uint64_t elf_addr)
{
	uint8_t *room = tk_buffer_extend(&paths->forks, paths->path_size);

	if (room)
		copy_path(paths, room, path, elf_addr);
}

void tk_paths_note_gap(struct tk_paths *paths, uint64_t elf_addr)
{
	(void)tk_vec_push(&paths->gaps, elf_addr);
}

void tk_paths_note_switch(struct tk_paths *paths, const void *path)
{
	if (!paths->at_switch.len)
		tk_buffer_add(&paths->at_switch, path, paths->path_size);
}

bool tk_paths_next(struct tk_paths *paths, void *path)
{
	if (paths->steps >= MAX_STEPS)
		return false;
	if (paths->forks.len) {
		paths->forks.len -= paths->path_size;
		memcpy(path, paths->forks.data + paths->forks.len, paths->path_size);
		return true;
	}
	if (!paths->at_switch.len || !paths->gaps.len)
		return false;
	copy_path(paths, path, paths->at_switch.data, paths->gaps.at[--paths->gaps.len]);
	return true;
}
