/* The paths that a walk through machine code has yet to follow, and the addresses that it has been
 * to. What a path knows of the registers is the CPU's own: here it is a struct whose first member
 * is the uint64_t address of its next instruction. One thread at a time. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vec.h"

/* Zeroed but for the first, it is ready. */
struct tk_paths {
	size_t path_size;
	struct tk_map seen;
	struct tk_buffer forks;
	/* A switch's cases can only be guessed at: they start where other code has ended. */
	TK_VEC(uint64_t) gaps;
	struct tk_buffer at_switch;
	int steps;
};

void tk_paths_clear(struct tk_paths *paths);

/* False if some path has been there, or the walk has used up its steps. */
bool tk_paths_visit(struct tk_paths *paths, uint64_t elf_addr);

/* Keeps a copy of the path, to go on at that address. */
void tk_paths_fork(struct tk_paths *paths, const void *path, uint64_t elf_addr);

/* The instruction before that address does not lead to it. */
void tk_paths_note_gap(struct tk_paths *paths, uint64_t elf_addr);

/* The path jumps to some case of a switch. The first such path goes on at each gap. */
void tk_paths_note_switch(struct tk_paths *paths, const void *path);

/* Replaces the path with the next one to follow. False if there is none. */
bool tk_paths_next(struct tk_paths *paths, void *path);
