/* One ELF file's headers, and checked reads of its content.
 *
 * Bytes are copied out with pread and never mapped: a mapped file that its owner truncates would
 * kill us with SIGBUS. A file that is rewritten in place fails every later read, unless its size
 * and build-id are as before, so new content is never taken for the old. Any thread may read it. */
#pragma once

#include <elf.h>

#include "base/text.h"
#include "base/util.h"
#include "base/vec.h"

#define TK_BUILD_ID_HEX_SIZE 129
#define TK_LARGEST_SECTION (4096 * TK_MIB)

struct tk_section {
	const char *name;
	uint32_t type;
	uint32_t link;
	uint64_t flags;
	uint64_t elf_addr;
	uint64_t file_off;
	uint64_t size;
};

struct tk_segment {
	uint32_t type;
	uint32_t flags;
	uint64_t file_off;
	uint64_t elf_addr;
	uint64_t file_size;
	uint64_t memory_size;
};

struct tk_elf {
	uint16_t machine;
	uint8_t word_size; /* 4 or 8 */
	uint64_t entry_elf_addr;
	char build_id[TK_BUILD_ID_HEX_SIZE]; /* hex, or "" */
	TK_VEC(struct tk_segment) segments;
	TK_VEC(struct tk_section) sections;
	/* The loader needs no sections, so a program with a broken table of them still runs. */
	bool sections_damaged;
	/* It has no table of them, and these few were made up. A symbol's section means nothing. */
	bool has_derived_sections;
	uint64_t size;

	int fd;                 /* or -1, and then */
	struct tk_buffer image; /* holds the file */
	struct timespec modified;
	struct timespec changed; /* its ctime */
	uint64_t build_id_file_off;
	struct tk_buffer section_names;
};

/* Takes fd, or the image's bytes. The message does not name the file. */
struct tk_elf *tk_elf_open(int fd, struct tk_error *err);
struct tk_elf *tk_elf_from_image(struct tk_buffer *image, struct tk_error *err);
void tk_elf_free(struct tk_elf *elf);
TK_DEFINE_AUTO(tk_elf_free, struct tk_elf)

/* In elf_dynamic.c, for opening a file without sections. */
void tk_elf_derive_sections(struct tk_elf *elf);

bool tk_elf_was_rewritten(const struct tk_elf *elf);

/* Tells a file that has no build-id from any other, and from itself once it has changed. */
struct tk_short_text tk_elf_stamp(const struct tk_elf *elf);

/* For one whose fd was closed. Takes fd, if it is of the same content. */
bool tk_elf_reopen(struct tk_elf *elf, int fd);

/* Whether the file has so many bytes there. */
bool tk_elf_check_range(const struct tk_elf *elf, uint64_t file_off, uint64_t len,
                        struct tk_error *err);

/* Replaces out's content with exactly len bytes of the file. */
bool tk_elf_read(const struct tk_elf *elf, uint64_t file_off, uint64_t len, struct tk_buffer *out,
                 struct tk_error *err);

/* Replaces out's content with up to max_len loaded bytes: fewer where their segment ends. */
bool tk_elf_read_loaded(const struct tk_elf *elf, uint64_t elf_addr, uint64_t max_len,
                        struct tk_buffer *out, struct tk_error *err);

/* A section that has content in this file, or NULL. ".debug_x" also finds ".zdebug_x". */
const struct tk_section *tk_elf_section(const struct tk_elf *elf, const char *name);
const struct tk_section *tk_elf_section_of_type(const struct tk_elf *elf, uint32_t type);
/* The section that `section` links to, or NULL. */
const struct tk_section *tk_elf_linked(const struct tk_elf *elf, const struct tk_section *section);

/* The first of that type, or NULL. */
const struct tk_segment *tk_elf_segment_of_type(const struct tk_elf *elf, uint32_t type);

/* The loaded segment with file content at elf_addr, or NULL. */
const struct tk_segment *tk_elf_segment_at(const struct tk_elf *elf, uint64_t elf_addr);

/* Finds the address of the code at a file offset. The two differ by segment, under lld and mold. */
bool tk_elf_code_address(const struct tk_elf *elf, uint64_t file_off, uint64_t *elf_addr);

/* What was added to its addresses, given where a mapping of its code starts. */
bool tk_elf_bias(const struct tk_elf *elf, uint64_t mem_addr, uint64_t file_off, uint64_t *bias);
