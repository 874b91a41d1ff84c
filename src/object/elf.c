#include "object/elf.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"

#define MAX_SEGMENTS 1024
#define MAX_SECTIONS (1U << 20)
#define MAX_NOTE_SIZE (64 * TK_KIB)

struct table_place {
	uint64_t file_off;
	uint64_t entry_size;
	uint64_t count;
};

static bool has_same_build_id(const struct tk_elf *elf, int fd)
{
	uint8_t id[TK_BUILD_ID_HEX_SIZE / 2];
	char hex[TK_BUILD_ID_HEX_SIZE] = "";
	ssize_t len = pread(fd, id, strlen(elf->build_id) / 2, (off_t)elf->build_id_file_off);

	tk_format_hex(hex, tk_reader_of(id, (size_t)TK_MAX(len, 0)));
	return strcmp(hex, elf->build_id) == 0;
}

static bool has_changed(const struct tk_elf *elf, int fd)
{
	struct stat now;

	if (fstat(fd, &now) != 0 || (uint64_t)now.st_size != elf->size)
		return true;
	/* `cp -p` can put the old mtime back. A write always moves ctime, but so does a rename. */
	if (*elf->build_id)
		return tk_timespec_ns(now.st_ctim) != tk_timespec_ns(elf->changed) &&
		       !has_same_build_id(elf, fd);
	return tk_timespec_ns(now.st_mtim) != tk_timespec_ns(elf->modified);
}

struct tk_short_text tk_elf_stamp(const struct tk_elf *elf)
{
	struct tk_short_text stamp;

	snprintf(stamp.text, sizeof(stamp.text), "%" PRIx64 "-%" PRIx32, tk_timespec_ns(elf->changed),
	         (uint32_t)elf->size);
	return stamp;
}

bool tk_elf_was_rewritten(const struct tk_elf *elf)
{
	return elf->fd >= 0 && has_changed(elf, elf->fd);
}

bool tk_elf_reopen(struct tk_elf *elf, int fd)
{
	if (has_changed(elf, fd) || !has_same_build_id(elf, fd))
		return false;
	elf->fd = fd;
	return true;
}

bool tk_elf_check_range(const struct tk_elf *elf, uint64_t file_off, uint64_t len,
                        struct tk_error *err)
{
	return (file_off <= elf->size && len <= elf->size - file_off && len <= TK_LARGEST_SECTION) ||
	       tk_fail(err, 0, "it is damaged: a header points beyond the end of the file");
}

bool tk_elf_read(const struct tk_elf *elf, uint64_t file_off, uint64_t len, struct tk_buffer *out,
                 struct tk_error *err)
{
	out->len = 0;
	if (!tk_elf_check_range(elf, file_off, len, err))
		return false;
	if (elf->fd < 0 && !elf->image.len)
		return tk_fail(err, EBADF, "it cannot be read");
	uint8_t *to = tk_buffer_extend(out, len);
	if (!to)
		return tk_fail_memory(err);
	if (elf->image.len) {
		if (len)
			memcpy(to, elf->image.data + file_off, len);
		return true;
	}
	uint64_t done = 0;
	for (ssize_t got = 1; done < len && got > 0; done += (uint64_t)TK_MAX(got, 0))
		got = TEMP_FAILURE_RETRY(pread(elf->fd, to + done, len - done, (off_t)(file_off + done)));
	int code = errno;
	bool rewritten = tk_elf_was_rewritten(elf);
	if (done == len && !rewritten)
		return true;
	out->len = 0;
	return rewritten ? tk_fail(err, 0, "it was overwritten while in use")
	                 : tk_fail(err, code, "it cannot be read");
}

const struct tk_segment *tk_elf_segment_of_type(const struct tk_elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		if (elf->segments.at[i].type == type)
			return &elf->segments.at[i];
	}
	return NULL;
}

const struct tk_segment *tk_elf_segment_at(const struct tk_elf *elf, uint64_t elf_addr)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct tk_segment *segment = &elf->segments.at[i];

		if (segment->type == PT_LOAD && elf_addr - segment->elf_addr < segment->file_size)
			return segment;
	}
	return NULL;
}

bool tk_elf_code_address(const struct tk_elf *elf, uint64_t file_off, uint64_t *elf_addr)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct tk_segment *segment = &elf->segments.at[i];

		if (segment->type == PT_LOAD && file_off - segment->file_off < segment->file_size) {
			*elf_addr = file_off - segment->file_off + segment->elf_addr;
			return true;
		}
	}
	return false;
}

bool tk_elf_bias(const struct tk_elf *elf, uint64_t mem_addr, uint64_t file_off, uint64_t *bias)
{
	for (size_t i = 0; i < elf->segments.len; i++) {
		const struct tk_segment *segment = &elf->segments.at[i];

		if (segment->type == PT_LOAD && segment->flags & PF_X &&
		    file_off < segment->file_off + segment->file_size) {
			*bias = mem_addr - file_off + segment->file_off - segment->elf_addr;
			return true;
		}
	}
	return false;
}

bool tk_elf_read_loaded(const struct tk_elf *elf, uint64_t elf_addr, uint64_t max_len,
                        struct tk_buffer *out, struct tk_error *err)
{
	const struct tk_segment *segment = tk_elf_segment_at(elf, elf_addr);

	out->len = 0;
	if (!segment)
		return tk_fail(err, 0, "it is damaged: an address lies outside its segments");
	uint64_t skip = elf_addr - segment->elf_addr;
	return tk_elf_read(elf, segment->file_off + skip, TK_MIN(max_len, segment->file_size - skip),
	                   out, err);
}

const struct tk_section *tk_elf_section(const struct tk_elf *elf, const char *name)
{
	for (size_t i = 0; i < elf->sections.len; i++) {
		const struct tk_section *section = &elf->sections.at[i];
		size_t skip = tk_starts_with(section->name, ".zdebug") ? 2 : 1;

		if (section->type != SHT_NOBITS && section->size && section->name[0] == name[0] &&
		    strcmp(section->name + skip, name + 1) == 0)
			return section;
	}
	return NULL;
}

const struct tk_section *tk_elf_section_of_type(const struct tk_elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->sections.len; i++) {
		if (elf->sections.at[i].type == type)
			return &elf->sections.at[i];
	}
	return NULL;
}

const struct tk_section *tk_elf_linked(const struct tk_elf *elf, const struct tk_section *section)
{
	return section->link && section->link < elf->sections.len ? &elf->sections.at[section->link]
	                                                          : NULL;
}

static bool read_segments(struct tk_elf *elf, struct table_place place, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (place.count > MAX_SEGMENTS)
		return tk_fail(err, 0, "it is damaged: it claims too many segments");
	if (!tk_elf_read(elf, place.file_off, place.count * place.entry_size, &bytes, err))
		return false;
	struct tk_reader table = tk_buffer_reader(&bytes);
	for (uint64_t i = 0; i < place.count; i++) {
		struct tk_reader r = tk_read_slice(&table, place.entry_size);
		struct tk_segment segment = { .type = tk_read_u32(&r) };

		if (elf->word_size == 8)
			segment.flags = tk_read_u32(&r);
		segment.file_off = tk_read_uint(&r, elf->word_size);
		segment.elf_addr = tk_read_uint(&r, elf->word_size);
		tk_reader_skip(&r, elf->word_size);
		segment.file_size = tk_read_uint(&r, elf->word_size);
		segment.memory_size = tk_read_uint(&r, elf->word_size);
		if (elf->word_size == 4)
			segment.flags = tk_read_u32(&r);
		if (r.bad)
			return tk_fail(err, 0, "it is damaged: its program headers are too short");
		if (!tk_vec_push(&elf->segments, segment))
			return tk_fail_memory(err);
	}
	return true;
}

static struct tk_section parse_section(const struct tk_elf *elf, struct tk_reader r)
{
	struct tk_reader names = tk_buffer_reader(&elf->section_names);
	struct tk_section section = { .name = tk_peek_string(&names, tk_read_u32(&r)) };

	section.type = tk_read_u32(&r);
	section.flags = tk_read_uint(&r, elf->word_size);
	section.elf_addr = tk_read_uint(&r, elf->word_size);
	section.file_off = tk_read_uint(&r, elf->word_size);
	section.size = tk_read_uint(&r, elf->word_size);
	section.link = tk_read_u32(&r);
	return section;
}

static bool read_sections(struct tk_elf *elf, struct table_place place, uint32_t names_index)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (place.entry_size != (elf->word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)) ||
	    !tk_elf_read(elf, place.file_off, place.entry_size, &bytes, NULL))
		return false;
	/* Numbers too large for the file header stand in section 0 (gABI, "Sections"). */
	struct tk_section first = parse_section(elf, tk_buffer_reader(&bytes));
	uint64_t count = place.count ?: first.size;
	if (names_index == SHN_XINDEX)
		names_index = first.link;
	if (count > MAX_SECTIONS || names_index >= count ||
	    !tk_elf_read(elf, place.file_off, count * place.entry_size, &bytes, NULL))
		return false;
	struct tk_reader table = tk_buffer_reader(&bytes);
	struct tk_section names =
		parse_section(elf, tk_reader_at(&table, names_index * place.entry_size));
	if (!tk_elf_read(elf, names.file_off, names.size, &elf->section_names, NULL))
		return false;
	for (uint64_t i = 0; i < count; i++) {
		if (!tk_vec_push(&elf->sections,
		                 parse_section(elf, tk_read_slice(&table, place.entry_size))))
			return false;
	}
	return true;
}

static void find_build_id(struct tk_elf *elf, uint64_t file_off, uint64_t size)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (*elf->build_id || !tk_elf_read(elf, file_off, TK_MIN(size, MAX_NOTE_SIZE), &bytes, NULL))
		return;
	for (struct tk_reader r = tk_buffer_reader(&bytes); tk_reader_left(&r);) {
		uint64_t name_size = tk_read_u32(&r);
		uint64_t id_size = tk_read_u32(&r);
		uint32_t type = tk_read_u32(&r);
		struct tk_reader name = tk_read_slice(&r, (name_size + 3) & ~UINT64_C(3));
		const uint8_t *id = tk_read_bytes(&r, id_size);

		tk_reader_skip(&r, -id_size & 3);
		if (!id || type != NT_GNU_BUILD_ID || strcmp(tk_read_string(&name), "GNU") != 0 ||
		    id_size * 2 >= sizeof(elf->build_id))
			continue;
		tk_format_hex(elf->build_id, tk_reader_of(id, id_size));
		elf->build_id_file_off = file_off + (uint64_t)(id - bytes.data);
		return;
	}
}

static void read_build_id(struct tk_elf *elf)
{
	const struct tk_section *section = tk_elf_section(elf, ".note.gnu.build-id");

	if (section)
		find_build_id(elf, section->file_off, section->size);
	for (size_t i = 0; i < elf->segments.len; i++) {
		if (elf->segments.at[i].type == PT_NOTE)
			find_build_id(elf, elf->segments.at[i].file_off, elf->segments.at[i].file_size);
	}
}

static bool read_headers(struct tk_elf *elf, struct tk_error *err)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };
	struct table_place segments;
	struct table_place sections;

	if (!tk_elf_read(elf, 0, TK_MIN(elf->size, sizeof(Elf64_Ehdr)), &bytes, err))
		return false;
	struct tk_reader r = tk_buffer_reader(&bytes);
	const uint8_t *ident = tk_read_bytes(&r, EI_NIDENT);
	if (!ident || memcmp(ident, ELFMAG, SELFMAG) != 0)
		return tk_fail(err, ENOEXEC, "it is not an ELF file");
	tk_reader_skip(&r, 2);
	elf->machine = tk_read_u16(&r);
	elf->word_size = ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
	tk_reader_skip(&r, 4);
	elf->entry_elf_addr = tk_read_uint(&r, elf->word_size);
	segments.file_off = tk_read_uint(&r, elf->word_size);
	sections.file_off = tk_read_uint(&r, elf->word_size);
	tk_reader_skip(&r, 6);
	segments.entry_size = tk_read_u16(&r);
	segments.count = tk_read_u16(&r);
	sections.entry_size = tk_read_u16(&r);
	sections.count = tk_read_u16(&r);
	uint16_t names_index = tk_read_u16(&r);
	if (r.bad)
		return tk_fail(err, 0, "it is damaged: it ends within its header");
	if (!read_segments(elf, segments, err))
		return false;
	elf->sections_damaged = sections.file_off && !read_sections(elf, sections, names_index);
	if (!sections.file_off)
		tk_elf_derive_sections(elf);
	read_build_id(elf);
	return true;
}

struct tk_elf *tk_elf_open(int fd, struct tk_error *err)
{
	tk_auto(tk_elf_free_local) struct tk_elf *elf = calloc(1, sizeof(*elf));
	struct stat status;

	if (!elf) {
		close(fd);
		tk_error_set(err, 0, "out of memory");
		return NULL;
	}
	elf->fd = fd;
	if (fstat(fd, &status) != 0) {
		tk_error_set(err, errno, "it cannot be read");
		return NULL;
	}
	elf->size = (uint64_t)status.st_size;
	elf->modified = status.st_mtim;
	elf->changed = status.st_ctim;
	return read_headers(elf, err) ? tk_move(elf) : NULL;
}

struct tk_elf *tk_elf_from_image(struct tk_buffer *image, struct tk_error *err)
{
	tk_auto(tk_elf_free_local) struct tk_elf *elf = calloc(1, sizeof(*elf));

	if (!elf) {
		tk_buffer_clear(image);
		tk_error_set(err, 0, "out of memory");
		return NULL;
	}
	elf->fd = -1;
	elf->image = *image;
	elf->size = image->len;
	*image = (struct tk_buffer){ 0 };
	return read_headers(elf, err) ? tk_move(elf) : NULL;
}

void tk_elf_free(struct tk_elf *elf)
{
	if (!elf)
		return;
	tk_close(&elf->fd);
	tk_buffer_clear(&elf->image);
	tk_buffer_clear(&elf->section_names);
	tk_vec_clear(&elf->segments);
	tk_vec_clear(&elf->sections);
	free(elf);
}
