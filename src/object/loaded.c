#include "object/loaded.h"

#include <sys/mman.h>

#define HEADERS_SIZE (4 * TK_KIB)
#define PIECE_SIZE TK_MIB
#define MOST_BYTES (512 * TK_MIB)

struct copy {
	const struct tk_loaded *loaded;
	uint64_t bias;
	int fd;
	uint64_t budget;
	uint8_t *piece;
};

/* It has only the headers, and those say that there are no sections. */
static struct tk_elf *read_headers(const struct tk_loaded *loaded)
{
	tk_auto(tk_buffer_clear) struct tk_buffer bytes = { 0 };

	if (!tk_buffer_extend(&bytes, HEADERS_SIZE) ||
	    !loaded->read(loaded->context, loaded->header_mem_addr, bytes.data, bytes.len) ||
	    bytes.data[EI_CLASS] != ELFCLASS64)
		return NULL;
	memset(bytes.data + offsetof(Elf64_Ehdr, e_shoff), 0, sizeof(Elf64_Off));
	return tk_elf_from_image(&bytes, NULL);
}

/* glibc adds the bias to these addresses in place, and musl does not. */
static void undo_relocation(const struct copy *copy, size_t len)
{
	for (size_t at = 0; at + sizeof(Elf64_Dyn) <= len; at += sizeof(Elf64_Dyn)) {
		Elf64_Dyn entry;

		memcpy(&entry, copy->piece + at, sizeof(entry));
		if ((entry.d_tag == DT_SYMTAB || entry.d_tag == DT_STRTAB || entry.d_tag == DT_HASH ||
		     entry.d_tag == DT_GNU_HASH) &&
		    entry.d_un.d_ptr >= copy->bias)
			entry.d_un.d_ptr -= copy->bias;
		memcpy(copy->piece + at, &entry, sizeof(entry));
	}
}

static bool copy_segment(struct copy *copy, const struct tk_segment *segment)
{
	if (segment->file_size > copy->budget || segment->file_off > TK_LARGEST_SECTION)
		return false;
	copy->budget -= segment->file_size;
	for (uint64_t done = 0; done < segment->file_size; done += PIECE_SIZE) {
		size_t len = TK_MIN(PIECE_SIZE, segment->file_size - done);

		if (!copy->loaded->read(copy->loaded->context, copy->bias + segment->elf_addr + done,
		                        copy->piece, len))
			return false;
		if (segment->type == PT_DYNAMIC)
			undo_relocation(copy, len);
		if (pwrite(copy->fd, copy->piece, len, (off_t)(segment->file_off + done)) != (ssize_t)len)
			return false;
	}
	return true;
}

/* Data is the program's own, and of no use here. But patchelf moves the symbols' tables to a
 * further writable segment. */
static bool is_wanted(const struct tk_segment *segment, uint64_t first_data_elf_addr)
{
	return segment->type == PT_LOAD && (!(segment->flags & PF_W) || segment->flags & PF_X ||
	                                    (segment->elf_addr > first_data_elf_addr &&
	                                     segment->file_size == segment->memory_size));
}

/* The copy is a file in memory, so that closing it frees its space as it does for any other. */
struct tk_elf *tk_elf_from_loaded(const struct tk_loaded *loaded)
{
	tk_auto(tk_elf_free_local) struct tk_elf *headers = read_headers(loaded);
	const struct tk_segment *first = headers ? tk_elf_segment_of_type(headers, PT_LOAD) : NULL;
	tk_auto_free uint8_t *piece = first ? malloc(PIECE_SIZE) : NULL;
	tk_auto_close int fd = piece ? memfd_create("binary", MFD_CLOEXEC) : -1;
	uint64_t first_data_elf_addr = UINT64_MAX;

	if (fd < 0)
		return NULL;
	struct copy copy = { loaded, loaded->header_mem_addr - first->elf_addr + first->file_off, fd,
		                 MOST_BYTES, piece };
	for (size_t i = 0; i < headers->segments.len; i++) {
		const struct tk_segment *segment = &headers->segments.at[i];

		if (is_wanted(segment, first_data_elf_addr) && !copy_segment(&copy, segment))
			return NULL;
		if (segment->type == PT_LOAD && segment->flags & PF_W)
			first_data_elf_addr = TK_MIN(first_data_elf_addr, segment->elf_addr);
	}
	const struct tk_segment *dynamic = tk_elf_segment_of_type(headers, PT_DYNAMIC);
	if ((dynamic && !copy_segment(&copy, dynamic)) ||
	    pwrite(fd, headers->image.data, sizeof(Elf64_Ehdr), 0) != sizeof(Elf64_Ehdr))
		return NULL;
	return tk_elf_open(tk_move_fd(&fd), NULL);
}
