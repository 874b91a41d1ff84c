/* Call frame information from .eh_frame or .debug_frame: which function covers an address, and
 * the rule there. Immutable once loaded, so any thread may use it. */
#pragma once

#include "object/elf.h"
#include "object/rule.h"

struct tk_cfi_entry {
	uint64_t start_elf_addr;
	uint64_t offset; /* of its FDE */
};

/* Zeroed, it covers nothing. */
struct tk_cfi {
	struct tk_buffer bytes;
	uint64_t elf_addr; /* of the bytes, for pc-relative pointers */
	bool is_debug_frame;
	uint8_t word_size;
	TK_VEC(struct tk_cfi_entry) index;
};

/* One function's entry, joined with its CIE. The readers span the section up to their ends. */
struct tk_fde {
	uint64_t start_elf_addr;
	uint64_t end_elf_addr;
	uint64_t code_align;
	int64_t data_align;
	uint64_t ra_reg;
	uint8_t pointer_encoding;
	bool signal_frame;
	struct tk_reader initial_program;
	struct tk_reader program;
};

/* These fill a zeroed struct. A file that has no such table is not an error. */
bool tk_cfi_load_eh_frame(struct tk_cfi *cfi, const struct tk_elf *elf, struct tk_error *err);
bool tk_cfi_load_debug_frame(struct tk_cfi *cfi, const struct tk_elf *elf, struct tk_error *err);

void tk_cfi_clear(struct tk_cfi *cfi);

bool tk_cfi_find(const struct tk_cfi *cfi, uint64_t elf_addr, struct tk_fde *fde);

/* Reads a DW_EH_PE pointer at r, a cursor over cfi->bytes. */
uint64_t tk_cfi_read_pointer(const struct tk_cfi *cfi, struct tk_reader *r, uint8_t encoding);

/* Runs the entry's program up to elf_addr. False if it is malformed. The rule points into cfi. */
bool tk_cfi_rule(const struct tk_cfi *cfi, const struct tk_fde *fde, uint64_t elf_addr,
                 struct tk_rule *rule);
