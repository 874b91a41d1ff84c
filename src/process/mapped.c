#include "process/mapped.h"

#include <linux/fs.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>

#include "base/map.h"
#include "base/text.h"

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
