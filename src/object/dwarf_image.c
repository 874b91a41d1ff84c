/* libdw gets a copy and never the file. That way it reads zstd sections, which 0.188 cannot; it
 * does not inflate the large ones about variables; and it follows no path that the file names. */
#include "object/dwarf.h"

static const char *const wanted[] = {
	".debug_info", ".debug_abbrev",      ".debug_line",   ".debug_line_str", ".debug_str",
	".debug_addr", ".debug_str_offsets", ".debug_ranges", ".debug_rnglists",
};

struct directory {
	Elf64_Shdr headers[TK_COUNT(wanted) + 2];
	uint16_t count;
	struct tk_buffer names;
};

static void align(struct tk_buffer *image)
{
	tk_buffer_add_uint(image, 0, -image->len & 7);
}

/* For the content from `start` to the end of the image. */
static void list_section(struct directory *directory, const char *name, uint32_t type, size_t start,
                         const struct tk_buffer *image)
{
	directory->headers[directory->count++] = (Elf64_Shdr){
		.sh_name = (uint32_t)directory->names.len,
		.sh_type = type,
		.sh_offset = start,
		.sh_size = image->len - start,
		.sh_addralign = 1,
	};
	tk_buffer_add(&directory->names, name, strlen(name) + 1);
}

static void finish(struct directory *directory, uint16_t machine, struct tk_buffer *image)
{
	size_t start = image->len;

	tk_buffer_add(image, directory->names.data, directory->names.len);
	tk_buffer_add(image, ".shstrtab", sizeof(".shstrtab"));
	list_section(directory, ".shstrtab", SHT_STRTAB, start, image);
	align(image);
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_type = ET_DYN,
		.e_machine = machine,
		.e_version = EV_CURRENT,
		.e_shoff = image->len,
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = directory->count,
		.e_shstrndx = (uint16_t)(directory->count - 1),
	};
	tk_buffer_add(image, directory->headers, directory->count * sizeof(Elf64_Shdr));
	image->failed |= directory->names.failed;
	if (!image->failed)
		memcpy(image->data, &header, sizeof(header));
}

bool tk_dwarf_image(const struct tk_elf *elf, struct tk_buffer *image, struct tk_error *err)
{
	struct directory directory = { .count = 1 };
	bool ok = true;

	tk_buffer_add(&directory.names, "", 1);
	tk_buffer_extend(image, sizeof(Elf64_Ehdr));
	for (size_t i = 0; ok && i < TK_COUNT(wanted); i++) {
		const struct tk_section *section = tk_elf_section(elf, wanted[i]);
		size_t start = image->len;

		if (!section)
			continue;
		ok = tk_elf_append_section(elf, section, image, err);
		list_section(&directory, wanted[i], SHT_PROGBITS, start, image);
		/* libdw 0.188 trusts the last string of a section to end. */
		tk_buffer_add_uint(image, 0, 8);
		align(image);
	}
	finish(&directory, elf->machine, image);
	tk_buffer_clear(&directory.names);
	return ok && (!image->failed || tk_fail_memory(err));
}
