/* All that is known about an address in a binary, worked out when a stack first passes through it:
 * how to find its caller, and whether it can be a return address. One thread at a time. */
#pragma once

#include "base/map.h"
#include "base/table.h"
#include "process/space.h"
#include "unwind/arch/arch.h"

enum tk_method {
	TK_METHOD_NONE,  /* only the stack can tell */
	TK_METHOD_ENTRY, /* it has no caller */
	TK_METHOD_TABLE, /* the rule comes from CFI, or from the ABI */
	TK_METHOD_GO,
	TK_METHOD_ANALYSIS, /* from its machine code */
	TK_METHOD_FRAME_POINTER,
};

struct tk_site {
	struct tk_module *module; /* NULL for code that no file backs */
	/* For a return address, inside its call. A file offset, if the module has no `elf`. */
	uint64_t elf_addr;
	uint64_t next_elf_addr; /* of the instruction that runs next */
	uint32_t rule;
	uint8_t method;
	struct tk_call call; /* for a return address */
	bool can_be_returned_to;
	bool is_unread; /* its code has not been looked at, so the two above are guesses */
	bool entry_if_child;
	bool has_frame_pointer;
	bool calls_generated_code; /* it has been proved to */
	bool is_frameless;         /* it is Go's, and has left its caller's frame pointer as it was */
	bool has_switched_stack;   /* it is Go's, and its sp is on another stack than its frame */
	uint32_t function_offset;  /* from its function's start to next_elf_addr, or 0 if unknown */
};

/* Sites are named by id. Site 0 is unmapped memory. */
#define TK_SITE_ANONYMOUS 1

struct tk_sites {
	const struct tk_arch *arch;
	TK_VEC(struct tk_site) list;
	TK_TABLE(struct tk_rule) rules;
	struct tk_map ids;
	struct tk_code code;
};

/* False when memory runs out. */
bool tk_sites_init(struct tk_sites *sites, const struct tk_arch *arch);
void tk_sites_clear(struct tk_sites *sites);

/* The site of a pc, or of a return address, in this mapping. 0 when memory runs out. It may move
 * `list` and `rules`. */
uint32_t tk_sites_find(struct tk_sites *sites, const struct tk_mapping *mapping, uint64_t mem_addr,
                       bool is_return);

/* The site of a return address, with its code read. CFI is trusted to lead to real ones, which
 * saves a read for most sites; anything else has to be checked with this. */
const struct tk_site *tk_sites_checked(struct tk_sites *sites, uint32_t id);
