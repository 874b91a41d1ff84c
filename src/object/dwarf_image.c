/* libdw gets a copy and never the file. That way it reads zstd sections, which 0.188 cannot; it
 * does not inflate the large ones about variables; and it follows no path that the file names. */
#include "object/dwarf.h"

#define PIECE_SIZE (4 * TK_MIB)

static const char *const wanted[] = {
	".debug_info", ".debug_abbrev",      ".debug_line",   ".debug_line_str", ".debug_str",
	".debug_addr", ".debug_str_offsets", ".debug_ranges", ".debug_rnglists",
};

struct directory {
	Elf64_Shdr headers[TK_COUNT(wanted) + 2];
	uint16_t count;
	struct tk_buffer names;
};

static void align(struct tk_spill *image)
{
	tk_buffer_add_uint(&image->tail, 0, -tk_spill_len(image) & 7);
}

/* For the content from `start` to the end of the image. */
static void list_section(struct directory *directory, const char *name, uint32_t type, size_t start,
                         const struct tk_spill *image)
{
	directory->headers[directory->count++] = (Elf64_Shdr){
		.sh_name = (uint32_t)directory->names.len,
		.sh_type = type,
		.sh_offset = start,
		.sh_size = tk_spill_len(image) - start,
		.sh_addralign = 1,
	};
	tk_buffer_add(&directory->names, name, strlen(name) + 1);
}

static uint8_t *finish(struct directory *directory, uint16_t machine, struct tk_spill *image,
                       struct tk_error *err)
{
	size_t start = tk_spill_len(image);

	tk_buffer_add(&image->tail, directory->names.data, directory->names.len);
	tk_buffer_add(&image->tail, ".shstrtab", sizeof(".shstrtab"));
	list_section(directory, ".shstrtab", SHT_STRTAB, start, image);
	align(image);
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_shoff = tk_spill_len(image),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = directory->count,
		.e_shstrndx = (uint16_t)(directory->count - 1),
	};
	tk_buffer_add(&image->tail, directory->headers, directory->count * sizeof(Elf64_Shdr));
	image->tail.failed |= directory->names.failed;
	uint8_t *bytes = tk_spill_finish(image, err);
	return bytes ? memcpy(bytes, &header, sizeof(header)) : NULL;
}

/* Only a compressed one is ever in memory whole. */
static bool add_section(const struct tk_elf *elf, const struct tk_section *section,
                        struct tk_spill *image, struct tk_error *err)
{
	uint64_t step = tk_section_is_compressed(section) ? section->size : PIECE_SIZE;

	for (uint64_t done = 0; done < section->size; done += step) {
		struct tk_section piece = *section;

		piece.file_off += done;
		piece.size = TK_MIN(step, section->size - done);
		if (!tk_elf_append_section(elf, &piece, &image->tail, err) || !tk_spill_relieve(image, err))
			return false;
	}
	return true;
}

uint8_t *tk_dwarf_image(const struct tk_elf *elf, const char *suffix, struct tk_spill *image,
                        struct tk_error *err)
{
	struct directory directory = { .count = 1 };
	bool ok = true;

	tk_buffer_add(&directory.names, "", 1);
	tk_buffer_add(&image->tail, &(Elf64_Ehdr){ 0 }, sizeof(Elf64_Ehdr));
	for (size_t i = 0; ok && i < TK_COUNT(wanted); i++) {
		size_t start = tk_spill_len(image);
		char name[32];

		snprintf(name, sizeof(name), "%s%s", wanted[i], suffix);
		const struct tk_section *section = tk_elf_section(elf, name);
		if (!section)
			continue;
		ok = section->size <= TK_LARGEST_SECTION
		         ? add_section(elf, section, image, err)
		         : tk_fail(err, 0, "its %s is over 4 GiB, which is takibi's limit", name);
		list_section(&directory, name, SHT_PROGBITS, start, image);
		/* libdw 0.188 trusts the last string of a section to end. */
		tk_buffer_add(&image->tail, (uint8_t[TK_DWARF_PADDING]){ 0 }, TK_DWARF_PADDING);
		align(image);
	}
	uint8_t *bytes = ok ? finish(&directory, elf->machine, image, err) : NULL;
	tk_buffer_clear(&directory.names);
	return bytes;
}
