/* libdw gets a copy and never the file. That way it reads zstd sections, which 0.188 cannot; it
 * does not inflate the large ones about variables; and it follows no path that the file names. */
#include "object/dwarf_image.h"

#include "object/sections.h"

static const char *const wanted[] = {
	".debug_info", ".debug_abbrev",      ".debug_line",   ".debug_line_str", ".debug_str",
	".debug_addr", ".debug_str_offsets", ".debug_ranges", ".debug_rnglists", ".debug_aranges",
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

static void end_section(struct directory *directory, const char *name, size_t start,
                        struct tk_spill *image)
{
	list_section(directory, name, SHT_PROGBITS, start, image);
	/* libdw 0.188 trusts the last string of a section to end. */
	tk_buffer_add(&image->tail, (uint8_t[TK_DWARF_PADDING]){ 0 }, TK_DWARF_PADDING);
	align(image);
}

static void begin(struct directory *directory, struct tk_spill *image)
{
	*directory = (struct directory){ .count = 1 };
	tk_buffer_add(&directory->names, "", 1);
	tk_buffer_add(&image->tail, &(Elf64_Ehdr){ 0 }, sizeof(Elf64_Ehdr));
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

uint8_t *tk_dwarf_image(const struct tk_elf *elf, const char *suffix, struct tk_spill *image,
                        struct tk_error *err)
{
	struct directory directory;
	bool ok = true;

	begin(&directory, image);
	for (size_t i = 0; ok && i < TK_COUNT(wanted); i++) {
		size_t start = tk_spill_len(image);
		char name[32];

		snprintf(name, sizeof(name), "%s%s", wanted[i], suffix);
		const struct tk_section *section = tk_elf_section(elf, name);
		if (!section)
			continue;
		ok = tk_elf_spill_section(elf, section, image, err);
		end_section(&directory, name, start, image);
	}
	uint8_t *bytes = ok ? finish(&directory, elf->machine, image, err) : NULL;
	tk_buffer_clear(&directory.names);
	return bytes;
}

/* The headers are our own, and aligned. */
struct tk_reader tk_dwarf_image_section(const uint8_t *image_bytes, const char *name)
{
	const Elf64_Ehdr *header = (const void *)image_bytes;
	const Elf64_Shdr *sections = (const void *)(image_bytes + header->e_shoff);
	const char *names = (const char *)image_bytes + sections[header->e_shstrndx].sh_offset;

	for (size_t i = 1; i < header->e_shstrndx; i++) {
		if (strcmp(names + sections[i].sh_name, name) == 0)
			return tk_reader_of(image_bytes + sections[i].sh_offset, sections[i].sh_size);
	}
	return tk_reader_of(NULL, 0);
}

uint8_t *tk_dwarf_image_of_parts(const uint8_t *image_bytes, const struct tk_dwarf_part *parts,
                                 size_t count, struct tk_spill *image)
{
	const Elf64_Ehdr *header = (const void *)image_bytes;
	struct directory directory;

	begin(&directory, image);
	for (size_t i = 0; i < count; i++) {
		size_t start = tk_spill_len(image);

		if (!parts[i].bytes.len)
			continue;
		tk_buffer_add(&image->tail, parts[i].bytes.data, parts[i].bytes.len);
		end_section(&directory, parts[i].name, start, image);
	}
	uint8_t *bytes = finish(&directory, header->e_machine, image, NULL);
	tk_buffer_clear(&directory.names);
	return bytes;
}
