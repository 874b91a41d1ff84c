/* One process's perf map and jitdump file, read as they grow, and those of its ancestors. One
 * thread at a time. */
#pragma once

#include "process/remote.h"
#include "process/root.h"
#include "runtime/jit/ancestry.h"
#include "runtime/jit/register.h"

struct tk_jit_file {
	size_t (*parse)(struct tk_jit_register *names, struct tk_reader bytes, uint64_t since_ns);
	int fd;
	uint64_t file_off; /* UINT64_MAX once it cannot be understood */
	struct tk_buffer rest;
	ino_t inode;
};

struct tk_jit_files {
	struct tk_remote remote; /* its pid is 0 if the process is long gone */
	struct tk_jit_register names;
	uint64_t born_unix_ns;

	struct tk_root root;
	struct tk_opener recorded_files; /* zeroed if the process is live */
	char map_path[64];
	struct tk_jit_file map;
	struct tk_jit_file dump;
	uint64_t read_ns;
	uint64_t looked_ns;
	struct tk_ancestry *ancestry;
	struct tk_jit_register inherited; /* each is copied to `names` as it is needed */
	bool has_read_inherited;
};

/* It borrows the ancestry. `recorded` is zeroed, unless the process is long gone: its files are
 * then whole, and come from that opener. */
void tk_jit_files_open(struct tk_jit_files *files, pid_t pid, struct tk_ancestry *ancestry,
                       struct tk_opener recorded);
void tk_jit_files_close(struct tk_jit_files *files);

/* The path is the process's own. */
void tk_jit_files_add_dump(struct tk_jit_files *files, const char *path);

/* Reads what is new. False if that was done after time_ns. */
bool tk_jit_files_catch_up(struct tk_jit_files *files, uint64_t time_ns);

/* As tk_jit_register_find() in `names`, but it also looks among the ancestors' names. */
uint32_t tk_jit_files_find(struct tk_jit_files *files, uint64_t mem_addr, uint64_t time_ns);
