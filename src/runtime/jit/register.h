/* The names that a JIT compiler has published for its code, in a perf map or a jitdump file. An
 * address can be used again, so each name has a time. The files are untrusted. One thread at a
 * time. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/table.h"
#include "base/util.h"

#define TK_JIT_LARGEST_CODE (16 * TK_MIB)

struct tk_jit_line {
	uint64_t code_offset; /* from the start of its entry, which can move */
	uint32_t line;
};

struct tk_jit_entry {
	uint64_t mem_addr;
	uint64_t size;
	uint64_t time_ns; /* it was not there before then */
	uint32_t name;    /* in the register's strings */
	uint32_t file;    /* likewise, or 0 */
	uint32_t line;
	uint32_t first_line; /* a run of the register's lines */
	uint32_t line_count;
	uint64_t serial; /* set as it is added; no other of the register has had it */
};

/* Zeroed, it is empty. Entries are named by their index plus 1. */
struct tk_jit_register {
	struct tk_strings strings;
	TK_VEC(struct tk_jit_entry) entries;
	TK_VEC(struct tk_jit_line) lines;
	struct tk_map pages; /* to the newest link for each */
	TK_VEC(struct tk_jit_link) links;
	uint64_t last_serial;
	uint64_t full_ns; /* from when names had to be left out, plus 1; or 0 */
	/* Of a jitdump file. */
	bool has_header;
	bool has_own_clock;
	uint32_t line_shift;           /* what its writer adds to the address of each line */
	struct tk_jit_entry announced; /* the lines for the next code */
};

void tk_jit_register_clear(struct tk_jit_register *names);

/* Gives the entry the name of len bytes, without the marks and the source that V8 and CPython add.
 */
void tk_jit_register_add(struct tk_jit_register *names, struct tk_jit_entry entry, const char *name,
                         size_t len);

/* Adds an entry of another register, as one that has always been there. 0 on failure. */
uint32_t tk_jit_register_copy(struct tk_jit_register *names, const struct tk_jit_register *from,
                              uint32_t id);

/* Leaves out the entries whose code had been wholly replaced by that time. `ids` has a place for
 * each id. An entry whose place is not 0 stays in any case, and each place gets the new id, or 0.
 * False, with nothing else changed, when memory runs out. */
bool tk_jit_register_compact(struct tk_jit_register *names, uint64_t time_ns, uint32_t *ids);

/* The newest that was there at that time, or else the oldest that came later. 0 if there is none,
 * or one that was left out may have replaced it. */
uint32_t tk_jit_register_find(const struct tk_jit_register *names, uint64_t mem_addr,
                              uint64_t time_ns);
uint32_t tk_jit_register_line(const struct tk_jit_register *names, uint32_t id, uint64_t mem_addr);

/* These take the next bytes of a file, which were written after since_ns, and return how many they
 * used. The rest must come again. SIZE_MAX says that no more can be understood. */
size_t tk_jit_read_perf_map(struct tk_jit_register *names, struct tk_reader bytes,
                            uint64_t since_ns);
size_t tk_jit_read_jitdump(struct tk_jit_register *names, struct tk_reader bytes,
                           uint64_t since_ns);
