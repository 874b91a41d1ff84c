/* The copies of DWARF sections that libdw is handed. Any thread. */
#pragma once

#include "base/spill.h"
#include "object/elf.h"

/* So many zeros follow each section of an image. */
#define TK_DWARF_PADDING 32

/* An ELF image that holds only the sections that tk_dwarf_source() reads, uncompressed. Their names
 * end with the suffix. It fills an empty spill, and returns its bytes or NULL. */
uint8_t *tk_dwarf_image(const struct tk_elf *elf, const char *suffix, struct tk_spill *image,
                        struct tk_error *err);

/* A section of such an image. It is empty if there is none. */
struct tk_reader tk_dwarf_image_section(const uint8_t *image_bytes, const char *name);

struct tk_dwarf_part {
	const char *name;
	struct tk_reader bytes;
};

/* An image like the given one, of no more sections than that can have. */
uint8_t *tk_dwarf_image_of_parts(const uint8_t *image_bytes, const struct tk_dwarf_part *parts,
                                 size_t count, struct tk_spill *image);
