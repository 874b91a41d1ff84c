#include "process/mapped.h"

#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "base/text.h"

#define SMALLEST_PAGE 4096
#define PARTS 4
#define PART_SIZE 256

static bool is_same_file(const struct tk_region *a, const struct tk_region *b)
{
	return a->inode && a->inode == b->inode && a->device == b->device;
}

/* Its inode is 0 if there is none. */
static struct tk_region infer(const struct tk_region *before, const struct tk_region *code,
                              const struct tk_region *after)
{
	uint64_t size = code->end_mem_addr - code->start_mem_addr;
	struct tk_region region = *after;

	region.start_mem_addr = code->start_mem_addr;
	region.end_mem_addr = code->end_mem_addr;
	region.is_inferred = true;
	if (after->start_mem_addr != code->end_mem_addr || is_same_file(code, after))
		return (struct tk_region){ 0 };
	if (!after->is_data && after->file_off >= size)
		region.file_off -= size;
	else if (!is_same_file(before, after) || before->end_mem_addr != code->start_mem_addr ||
	         before->is_writable)
		region.inode = 0;
	else if (before->is_data)
		region.file_off = TK_START_OF_CODE;
	else
		region.file_off = before->file_off + before->end_mem_addr - before->start_mem_addr;
	return region;
}

bool tk_regions_parse(char *text, tk_regions *regions)
{
	struct tk_region before = { 0 };
	struct tk_region middle = { .is_data = true };

	for (bool has_more = true; has_more;) {
		struct tk_region after;

		if (!(has_more = tk_proc_next_mapping(&text, &after)))
			after = (struct tk_region){ 0 };
		if (!middle.is_data) {
			struct tk_region inferred = infer(&before, &middle, &after);

			if ((inferred.inode && !tk_vec_push(regions, inferred)) ||
			    !tk_vec_push(regions, middle))
				return false;
		}
		before = middle;
		middle = after;
	}
	return true;
}

uint64_t tk_region_file_off(const struct tk_region *region, const struct tk_elf *elf)
{
	for (size_t i = 0; region->file_off == TK_START_OF_CODE && elf && i < elf->segments.len; i++) {
		const struct tk_segment *segment = &elf->segments.at[i];

		if (segment->type == PT_LOAD && segment->flags & PF_X)
			return segment->file_off - segment->file_off % (uint64_t)getpagesize();
	}
	return region->file_off;
}

static enum tk_likeness compare(const struct tk_remote *remote, uint64_t mem_addr, size_t len,
                                const struct tk_elf *elf, uint64_t file_off)
{
	tk_auto(tk_buffer_clear) struct tk_buffer expected = { 0 };
	uint8_t found[SMALLEST_PAGE];

	if (!tk_remote_read(remote, mem_addr, found, len))
		return TK_LIKENESS_UNKNOWN;
	return len && tk_elf_read(elf, file_off, len, &expected, NULL) &&
	               memcmp(found, expected.data, len) == 0
	           ? TK_LIKENESS_SAME
	           : TK_LIKENESS_DIFFERENT;
}

enum tk_likeness tk_compare_code(const struct tk_remote *remote, uint64_t mem_addr, uint64_t size,
                                 const struct tk_elf *elf, uint64_t file_off)
{
	uint64_t start = file_off;
	uint64_t end = file_off;
	int different = 0;

	for (size_t i = 0; i < elf->segments.len && start >= end; i++) {
		const struct tk_segment *segment = &elf->segments.at[i];

		if (segment->type != PT_LOAD || !(segment->flags & PF_X))
			continue;
		start = TK_MAX(file_off, segment->file_off);
		end = TK_MIN(file_off + size, segment->file_off + segment->file_size);
	}
	if (start >= end)
		return TK_LIKENESS_DIFFERENT;
	for (uint64_t i = 0, step = (end - start) / PARTS; i < PARTS; i++) {
		uint64_t at = start + i * step;
		enum tk_likeness part =
			compare(remote, mem_addr + at - file_off, TK_MIN(step, PART_SIZE), elf, at);

		if (part == TK_LIKENESS_UNKNOWN)
			return part;
		different += part == TK_LIKENESS_DIFFERENT;
	}
	return different > 1 ? TK_LIKENESS_DIFFERENT : TK_LIKENESS_SAME;
}

enum tk_likeness tk_region_compare(const struct tk_region *region, const struct tk_remote *remote,
                                   const struct tk_elf *elf)
{
	const struct tk_segment *first = tk_elf_segment_of_type(elf, PT_LOAD);
	uint64_t file_off = tk_region_file_off(region, elf);
	uint64_t skip = sizeof(Elf64_Ehdr);
	uint64_t bias;

	if (!first || first->file_size <= skip ||
	    !tk_elf_bias(elf, region->start_mem_addr, file_off, &bias))
		return TK_LIKENESS_DIFFERENT;
	enum tk_likeness headers =
		compare(remote, bias + first->elf_addr + skip,
	            TK_MIN(first->file_size, SMALLEST_PAGE) - skip, elf, first->file_off + skip);
	return headers == TK_LIKENESS_SAME
	           ? tk_compare_code(remote, region->start_mem_addr,
	                             region->end_mem_addr - region->start_mem_addr, elf, file_off)
	           : headers;
}

struct tk_slice tk_region_path(const struct tk_region *region)
{
	struct tk_slice path = tk_slice_of(region->path);

	tk_slice_drop_suffix(&path, " (deleted)");
	return path;
}

bool tk_is_jitdump(const char *path)
{
	return tk_starts_with(tk_basename(path), "jit-") && tk_ends_with(path, ".dump");
}

bool tk_is_shared_memory(const char *path)
{
	return tk_starts_with(path, "/memfd:") || tk_starts_with(path, "/dev/zero") ||
	       tk_starts_with(path, "/anon_hugepage") || tk_starts_with(path, "/SYSV");
}

bool tk_region_has_inode_of(const struct tk_region *region, int fd, struct stat *file)
{
	long generation = 0;

	return fstat(fd, file) == 0 && file->st_ino == region->inode &&
	       (!region->generation || ioctl(fd, FS_IOC_GETVERSION, &generation) != 0 ||
	        (uint32_t)generation == (uint32_t)region->generation);
}

struct tk_elf *tk_region_own_vdso(const struct tk_region *region)
{
	const Elf64_Ehdr *own = tk_map_pointer(getauxval(AT_SYSINFO_EHDR));
	tk_auto(tk_buffer_clear) struct tk_buffer image = { 0 };

	if (!own || region->start_mem_addr <= UINT32_MAX)
		return NULL;
	tk_buffer_add(&image, own, own->e_shoff + (size_t)own->e_shnum * own->e_shentsize);
	return tk_elf_from_image(&image, NULL);
}
