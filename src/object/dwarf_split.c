#include "object/dwarf_split.h"

#include <limits.h>
#include <sys/mman.h>

#include "base/file.h"

void tk_split_dwarf_clear(struct tk_split_dwarf *split)
{
	tk_dwarf_package_clear(&split->package);
}

static struct tk_elf *open_file(const struct tk_split_dwarf *split, const char *path)
{
	int fd = path && split->files->open ? split->files->open(split->files->context, path) : -1;

	return fd < 0 ? NULL : tk_elf_open(fd, NULL);
}

static void seek_package(struct tk_split_dwarf *split)
{
	static const char *const folders[] = { "", "/usr/lib/debug" };

	split->has_sought_package = true;
	for (size_t i = 0; !split->package.bytes && i < TK_COUNT(folders); i++) {
		char path[2 * PATH_MAX];

		snprintf(path, sizeof(path), "%s%s.dwp", folders[i], split->binary_path);
		tk_auto(tk_elf_free_local) struct tk_elf *elf = open_file(split, path);
		if (elf && !tk_dwarf_package_load(&split->package, elf))
			tk_dwarf_package_clear(&split->package);
	}
}

int tk_split_dwarf_copy(struct tk_split_dwarf *split, uint64_t id, const char *dwo_path)
{
	tk_auto(tk_spill_clear) struct tk_spill image = { 0 };

	if (!split->has_sought_package)
		seek_package(split);
	const uint8_t *bytes = tk_dwarf_package_unit(&split->package, id, &image);
	tk_auto(tk_elf_free_local) struct tk_elf *elf =
		tk_spill_len(&image) ? NULL : open_file(split, dwo_path);

	bytes = elf ? tk_dwarf_image(elf, ".dwo", &image, NULL) : bytes;
	tk_auto_close int copy = bytes ? memfd_create("dwo", MFD_CLOEXEC) : -1;

	return copy >= 0 && tk_write_all(copy, bytes, tk_spill_len(&image)) ? tk_move_fd(&copy) : -1;
}
